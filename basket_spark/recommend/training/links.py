"""Scored links between item codes: tables of `item`, `neighbor` (both int32) and `score`.

Links are ranked when each item's are side by side in one table, best first and ties by id.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from basket_spark.blocks import Blocks, Output, Tables, gather, shard_count
from basket_spark.kernels.arrays import coded, plain, split
from basket_spark.kernels.rows import group_by, offsets_of
from basket_spark.kernels.topk import top_k
from basket_spark.tables.model import NEIGHBORS
from basket_spark.vocabulary import LABELS, Vocabulary

_LINKS_PER_SHARD = 8_000_000
_ROWS_AT_ONCE = 250_000


def best(links: pa.Table, ties: np.ndarray, k: int) -> pa.Table:
    """The best `k` links of each item, ranked, with any other columns."""
    items = plain(links["item"], np.int32)
    offsets, order = group_by(items, int(items.max(initial=0)) + 1)
    scores, neighbors = links["score"].to_numpy()[order], links["neighbor"].to_numpy()[order]
    return links.take(order[top_k(offsets, scores, neighbors, ties, k)[1]])


def by_item(links: Tables, shards: int) -> Iterator[tuple[int, pa.Table]]:
    """Route links to the shard of their item, in few tables."""
    for table in gather(links):
        yield from split(table, table["item"].to_numpy() % shards)


def link_shards(links: Blocks, most: int) -> int:
    """Enough shards for up to `most` links."""
    return shard_count(links.spark, most, _LINKS_PER_SHARD)


def ranked(links: Blocks, ties: np.ndarray, k: int) -> Blocks:
    """The best `k` of each item's links, wherever they are. One shuffle."""
    shards = link_shards(links, len(ties) * k)

    def finish(_: int, tables: Tables) -> Iterator[pa.Table]:
        kept: list[pa.Table] = []
        for table in gather(tables, 128 << 20):
            kept = [best(pa.concat_tables([*kept, table]), ties, k)]
        return iter(kept)

    return links.exchange(shards, lambda tables: by_item(tables, shards), finish)


def row_offsets(links: pa.Table) -> np.ndarray:
    """Where each item's ranked links start, and where the last end."""
    items, starts = links["item"].to_numpy(), np.ones(len(links) + 1, bool)
    starts[1:-1] = items[1:] != items[:-1]
    return np.flatnonzero(starts)


def ranks(links: pa.Table) -> np.ndarray:
    """The rank of each ranked link, from 1."""
    offsets = row_offsets(links)
    return np.arange(1, len(links) + 1) - offsets[:-1].repeat(np.diff(offsets))


def positions(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers from each start up to its end, as ragged rows."""
    offsets = offsets_of(ends - starts)
    return offsets, np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], ends - starts)


def spelled(links: pa.Table, vocabulary: Vocabulary, source: str) -> pa.Table:
    """Ranked links as rows of `neighbors`, with the vocabulary's labels. Text stays encoded."""
    first = np.zeros(len(links), np.int8)
    columns = {
        "kind": coded(first, pa.array(["similar" if source == "text" else "together"])),
        "score": links["score"],
        "rank": ranks(links),
        "source": coded(first, pa.array([source])),
    }
    for side in ("item", "neighbor"):
        codes = links[side].to_numpy()
        columns[side] = coded(codes, vocabulary["item"])
        for label in filter(vocabulary.has, LABELS):
            columns[f"{side}_{label}"] = coded(codes, vocabulary[label])
    return pa.table(columns)


def neighbors_output(links: Mapping[str, Blocks], vocabulary: Vocabulary) -> Output:
    """The `neighbors` table, from ranked links by their source."""

    def spell(source: str, tables: Tables) -> Tables:
        for table in gather(tables, 2 << 20):
            # Ids and names make rows many times larger, so cut the table, between two items.
            offsets = row_offsets(table)
            cuts = offsets.searchsorted([*range(0, len(table), _ROWS_AT_ONCE), len(table)])
            for start, end in pairwise(np.unique(offsets[cuts])):
                yield spelled(table.slice(start, end - start).combine_chunks(), vocabulary, source)

    labels = filter(vocabulary.has, LABELS)
    extras = [f"{side}_{label}" for label in labels for side in ("item", "neighbor")]
    schema = NEIGHBORS.schema(extras, item=vocabulary["item"].type)
    parts = [blocks.map_partitions(partial(spell, source)) for source, blocks in links.items()]
    return Output(parts, schema)
