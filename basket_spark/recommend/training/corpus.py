"""The baskets that a model learns from, with what every method needs to know of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basket_spark.baskets import Baskets, compact, item_rows
from basket_spark.blocks import Blocks, Tables, shard_count
from basket_spark.errors import InputError
from basket_spark.inputs.grouping import merge
from basket_spark.kernels.arrays import plain, shard_of, split, unnest, whole
from basket_spark.kernels.pair_sums import ONE
from basket_spark.recommend.training.timeline import Clock, Timeline
from basket_spark.vocabulary import Vocabulary

_LINES_PER_SHARD = 4_000_000
_TYPES = {
    "customer": ("text or integers", (pa.types.is_string, pa.types.is_integer)),
    "time": ("dates or timestamps", (pa.types.is_date, pa.types.is_timestamp)),
}


@dataclass(frozen=True)
class Corpus:
    """`events` are baskets as they were read; the caller releases them, and calls `release`.

    With `pooled` they are the moments of a log, and all of a customer's make one basket.
    With `ratings` their weights are ratings, and otherwise the weights of actions.
    """

    events: Baskets
    catalog: pa.Table | None = None
    pooled: bool = False
    ratings: bool = False

    def __post_init__(self) -> None:
        for field in self.events.schema:
            wanted, tests = _TYPES.get(field.name, ("", ()))
            if tests and not any(test(field.type) for test in tests):
                raise InputError(f"The column {field.name!r} must hold {wanted}, not {field.type}.")

    @cached_property
    def baskets(self) -> Baskets:
        """The baskets in which pairs are counted."""
        if not self.pooled:
            return self.events
        return Baskets.keep(pool(self.events), self.events.schema)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """Every `item` with its `count`, the most frequent first and the unsold ones last."""
        items = self.baskets.item_counts.select(["item", "count"])
        if self.catalog is not None:
            listed = whole(self.catalog["item"])
            unsold = listed.filter(pc.invert(pc.is_in(listed, whole(items["item"]))))
            zeros = np.zeros(len(unsold), np.int64)
            items = pa.concat_tables([items, pa.table([unsold, zeros], schema=items.schema)])
        return Vocabulary.by_count(items)

    @cached_property
    def ties(self) -> np.ndarray:
        """For each code, its place in the order of the ids, from 1."""
        return plain(pc.rank(self.vocabulary["item"], tiebreaker="first"), np.int32)

    @cached_property
    def timeline(self) -> Timeline | None:
        """When the events were, if they say."""
        return Timeline.of(self.events.blocks) if self.events.has("time") else None

    @property
    def clock(self) -> Clock:
        """What ages are measured with."""
        return self.timeline.clock if self.timeline else Clock(0, 0)

    @cached_property
    def strongest(self) -> float:
        """The largest weight, by which all are divided; 1 without weights."""
        if not self.events.has("weights"):
            return 1.0

        def largest(block: pa.Table) -> pa.Table:
            return pa.table({"top": [float(np.abs(weights(block)).max(initial=0))]})

        tops = self.events.blocks.map(largest).reduce(pa.concat_tables)
        top = float(np.max(tops["top"].to_numpy())) if tops else 0.0
        if not np.isfinite(top):
            raise InputError("Some of the baskets' weights are null or not finite numbers.")
        return top or 1.0

    def item_sums(
        self, blocks: Blocks, terms: Callable[[pa.Table], list[tuple[np.ndarray, np.ndarray]]]
    ) -> np.ndarray:
        """A row of sums by code for each (codes, values up to 1) that `terms` makes of a block.

        The last column is for the code -1, which suits a grand total. Exact, in one Spark job.
        """
        size = len(self.vocabulary) + 1

        def of_block(block: pa.Table) -> pa.Table:
            found = terms(block)
            sums = np.zeros((len(found), size), np.int64)
            for row, (codes, values) in zip(sums, found, strict=True):
                np.add.at(row, codes, np.rint(values * ONE).astype(np.int64))
            return pa.table({"sums": sums.ravel()})

        total = blocks.map(of_block).total()
        if total is None:
            total = of_block(compact(self.events.schema.empty_table()))[0].to_numpy()
        return total.reshape(-1, size) / ONE

    def release(self) -> None:
        """Free what the corpus itself persisted."""
        if self.pooled and "baskets" in vars(self):
            self.baskets.release()


def coded_rows(block: pa.Table, vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
    """A block's baskets as ragged rows of codes, in the order of their weights."""
    offsets, local, ids = item_rows(block)
    return offsets, vocabulary.codes(pa.table({"item": ids}))[local]


def weights(block: pa.Table) -> np.ndarray:
    """The weight of each item of each basket, end to end; 1 where there are none."""
    if "weights" not in block.schema.names:
        return np.ones(len(unnest(block["items"])[1]))
    return plain(unnest(block["weights"])[1], np.float64)


def regroup(baskets: Baskets, keys: Callable[[pa.Table], pa.Array]) -> Blocks:
    """The same baskets, with all that have the same key in one block. Null keys are left out."""
    shards = shard_count(baskets.blocks.spark, baskets.size, _LINES_PER_SHARD)

    def route(blocks: Tables) -> Iterator[tuple[int, pa.Table]]:
        for block in blocks:
            key = keys(block)
            if key.null_count:
                block, key = block.filter(key.is_valid()), key.drop_null()
            for shard, part in split(block, shard_of(key, shards)):
                yield shard, compact(part)

    def finish(_: int, parts: Tables) -> list[pa.Table]:
        return [pa.concat_tables(parts).combine_chunks()]

    return baskets.blocks.exchange(shards, route, finish)


def by_customer(baskets: Baskets) -> Blocks:
    """The baskets of known customers, with all of a customer's in one block."""
    return regroup(baskets, lambda block: whole(block["customer"]))


def pool(events: Baskets) -> Blocks:
    """One basket a customer, with the time of their last event and each item's top weight."""

    def reverse_time(block: pa.Table) -> pa.Table:  # `merge` keeps the earliest
        time = pc.negate(block["time"].cast(pa.int64())).cast(block["time"].type)
        return block.set_column(block.schema.get_field_index("time"), "time", time)

    def pooled(block: pa.Table) -> pa.Table:
        merged = merge(reverse_time(block).append_column("basket", block["customer"]))
        return reverse_time(merged.drop_columns("basket"))

    return by_customer(events).map(pooled)
