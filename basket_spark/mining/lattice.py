"""Bringing each itemset together with its subsets of one item fewer, in one shuffle.

Leave one item out of a sorted itemset, and the rest starts with its first item or its second. So
a shard owns the itemsets that start with its items, and also gets those whose second item is its.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from basket_spark.blocks import Blocks, Tables, shard_count
from basket_spark.errors import InputError
from basket_spark.kernels.arrays import split
from basket_spark.kernels.lattice import index_rows, subsets
from basket_spark.kernels.shard import Rows, rows_of
from basket_spark.mining.itemsets import Itemsets

ITEMSETS_PER_SHARD = 2_000_000
BATCH_ROWS = 65_536


class Links(NamedTuple):
    """Row `subset` is row `superset` without its value at position `gap`."""

    superset: np.ndarray
    subset: np.ndarray
    gap: np.ndarray


class Shard(NamedTuple):
    """A shard's itemsets, which of them it owns, and all links to the owned ones, in batches."""

    table: pa.Table
    rows: Rows
    owned: np.ndarray
    links: Iterator[Links]


def with_subsets(itemsets: Itemsets, finish: Callable[[Shard], Iterable[pa.Table]]) -> Blocks:
    """The tables that `finish` makes of each shard."""
    shards = shard_count(itemsets.blocks.spark, itemsets.total, ITEMSETS_PER_SHARD)

    def route(blocks: Tables) -> Iterator[tuple[int, pa.Table]]:
        for block in blocks:
            offsets, codes = rows_of(block)
            first = codes[offsets[:-1]] % shards
            second = codes[np.minimum(offsets[:-1] + 1, offsets[1:] - 1)] % shards
            yield from split(block, first)
            yield from split(block.filter(first != second), second[first != second])

    def gathered(shard: int, blocks: Tables) -> Iterable[pa.Table]:
        table = pa.concat_tables(blocks)
        offsets, codes = rows = rows_of(table)
        mine = np.append(codes % shards == shard, False)

        def owned_links() -> Iterator[Links]:
            index = index_rows(offsets, codes)
            for start in range(0, len(table), BATCH_ROWS):
                superset, gap = values_of_rows(offsets, start, start + BATCH_ROWS)
                rest = offsets[superset] + (gap == offsets[superset])
                wanted = mine[rest] & (rest < offsets[superset + 1])
                superset, gap = superset[wanted], gap[wanted]
                subset = subsets(offsets, codes, index, superset, gap)
                if (subset < 0).any():
                    raise incomplete()
                yield Links(superset, subset, gap)

        return finish(Shard(table, rows, mine[offsets[:-1]], owned_links()))

    return itemsets.blocks.exchange(shards, route, gathered)


def values_of_rows(offsets: np.ndarray, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
    """For every value in these rows, its row and its position."""
    ends = offsets[start : stop + 1]
    rows = np.repeat(np.arange(start, start + len(ends) - 1), np.diff(ends))
    return rows, np.arange(ends[0], ends[-1])


def incomplete() -> InputError:
    """The error for itemsets that lack some of their subsets."""
    return InputError(
        "The itemsets lack some of their own subsets, whose counts the measures need. "
        "Pass all the frequent itemsets, and filter the result instead."
    )


def flag_closed(itemsets: Itemsets, max_length: int | None) -> Itemsets:
    """The itemsets of up to `max_length` items, with the columns `closed` and `maximal`."""

    def finish(shard: Shard) -> Tables:
        counts = shard.table["count"].to_numpy()
        closed, maximal = np.ones((2, len(counts)), bool)
        for links in shard.links:
            maximal[links.subset] = False
            closed[links.subset[counts[links.subset] == counts[links.superset]]] = False
        table = shard.table.append_column("closed", [closed]).append_column("maximal", [maximal])
        table = table.filter(shard.owned & (np.diff(shard.rows[0]) <= (max_length or np.inf)))
        return (table.slice(start, BATCH_ROWS) for start in range(0, len(table), BATCH_ROWS))

    try:
        blocks, _ = with_subsets(itemsets, finish).persist()
    finally:
        itemsets.release()
    return replace(itemsets, blocks=blocks, held=(blocks,))
