"""Parallel FP-Growth on Spark: one shuffle sends each shard the prefixes that its items need."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from basket_spark.baskets import Baskets
from basket_spark.blocks import Blocks, Tables, shard_count, tally
from basket_spark.kernels.growth import new_quota
from basket_spark.kernels.shard import Miner, route
from basket_spark.mining.itemsets import Itemsets, packed
from basket_spark.vocabulary import Vocabulary

# More shards than cores would only repeat prefixes in the shuffle, as a shard bounds its own
# memory. This limit is for a task's share of local disk, and for the cost of a retry.
_LINES_PER_SHARD = 200_000_000


class Rung(NamedTuple):
    """What a threshold yields. `itemsets` counts all sizes, single items and pairs included."""

    min_count: int
    items: int
    pairs: int
    itemsets: int


@dataclass(frozen=True)
class Search:
    """The thresholds that kept within the limit, ascending, and the itemsets that meet them."""

    rungs: list[Rung]
    _blocks: Blocks
    _items: pa.Table

    def at(self, rung: Rung) -> Itemsets:
        """The itemsets of one of the rungs, which take over the duty to `release`."""
        kept = self._blocks
        if rung.min_count > 1:
            kept = kept.map(lambda block: block.filter(block["count"].to_numpy() >= rung.min_count))
        return Itemsets(kept, Vocabulary.by_id(self._items), rung.itemsets, (self._blocks,))

    def release(self) -> None:
        """Free the persisted itemsets."""
        self._blocks.release()


def search(
    baskets: Baskets,
    min_counts: np.ndarray,
    ladder: list[int],
    limit: int,
    max_length: int | None,
    *,
    keep: bool = True,
) -> Search:
    """Mine at the lowest threshold of `ladder` that yields at most `limit` itemsets, exactly.

    `min_counts` holds a further threshold for each row of `baskets.item_counts`. A task climbs
    the ladder as soon as its own itemsets pass the limit, so too low a threshold costs little.
    Without `keep` the itemsets are only counted.
    """
    items = baskets.item_counts.append_column("min_count", [min_counts])
    items = items.filter(items["count"].to_numpy() >= np.maximum(min_counts, ladder[0]))
    ranked = Vocabulary.by_count(items)
    floors = np.array(ranked["min_count"], np.int64)
    items = items.drop_columns("min_count")
    to_id_order = Vocabulary.by_id(items).codes(ranked.table)
    keys = Vocabulary(ranked.table.select([n for n in ("segment", "item") if ranked.has(n)]))
    shards = max(
        1, min(len(keys), shard_count(baskets.blocks.spark, baskets.size, _LINES_PER_SHARD))
    )
    turn = np.arange(len(keys), dtype=np.int32) % (2 * shards)
    owner = np.minimum(turn, 2 * shards - 1 - turn)  # dealt back and forth, to even the work

    def send(blocks: Tables) -> Iterator[tuple[int, pa.Table]]:
        for block in blocks:
            yield from route(keys.rows(block), owner)

    def mine(shard: int, prefixes: Tables) -> Tables:
        miner = Miner(floors, new_quota(ladder, limit))
        miner.mine(
            prefixes, np.flatnonzero(owner == shard), min(max_length or len(owner), len(owner))
        )
        tally(f"climbed {miner.quota.state[0]}", 1)
        for sizes, counts in miner.counts():
            cells = 3 * (np.searchsorted(ladder, counts, "right") - 1) + np.minimum(sizes, 3) - 1
            for cell, found in enumerate(np.bincount(cells)):
                tally(f"found {cell}", found)
        if keep:
            yield from (packed(*found, to_id_order, len(owner)) for found in miner.itemsets())

    blocks, tallies = baskets.blocks.exchange(shards, send, mine).persist()
    return Search(_rungs(ladder, limit, tallies), blocks, items)


def _rungs(ladder: list[int], limit: int, tallies: Counter[str]) -> list[Rung]:
    found = np.array([tallies[f"found {cell}"] for cell in range(3 * len(ladder))]).reshape(-1, 3)
    on_or_above = found[::-1].cumsum(axis=0)[::-1].tolist()
    highest = max((n for n in range(len(ladder) + 1) if tallies[f"climbed {n}"]), default=0)
    rungs = [Rung(n, row[0], row[1], sum(row)) for n, row in zip(ladder, on_or_above, strict=True)]
    return [rung for rung in rungs[highest:] if rung.itemsets <= limit]
