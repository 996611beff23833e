"""How many distinct customers bought each frequent pair."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from basket_spark.baskets import Baskets
from basket_spark.blocks import Tables, shard_count
from basket_spark.kernels.arrays import encode, shard_of, split
from basket_spark.kernels.buyers import pair_buyers
from basket_spark.kernels.shard import rows_of, table_of
from basket_spark.mining.itemsets import Itemsets
from basket_spark.mining.pairs import pairs_in

_LINES_PER_SHARD = 8_000_000


@dataclass(frozen=True)
class Buyers:
    """A count for each pair, by its sorted key."""

    keys: np.ndarray
    counts: np.ndarray

    def of(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The counts of the pairs with these codes."""
        return self.counts[np.searchsorted(self.keys, _key(low, high))]


def count_buyers(baskets: Baskets, itemsets: Itemsets) -> Buyers:
    """One shuffle of the baskets by customer. The driver holds 16 bytes for each frequent pair."""
    vocabulary = itemsets.vocabulary
    found = itemsets.blocks.map(
        lambda block: pa.table({"key": _key(*pairs_in(block)[:2])})
    ).collect()
    keys = np.sort(np.concatenate([np.zeros(0, np.int64), *(t["key"].to_numpy() for t in found)]))
    pair_offsets = np.searchsorted(keys >> 32, np.arange(len(vocabulary) + 1))
    partners = keys.astype(np.int32)
    shards = shard_count(baskets.blocks.spark, baskets.size, _LINES_PER_SHARD)

    def route(blocks: Tables) -> Iterator[tuple[int, pa.Table]]:
        for block in blocks:
            rows, customers = vocabulary.rows(block), block["customer"]
            table = table_of(rows, len(vocabulary)).append_column("customer", customers)
            table = table.filter(customers.is_valid().to_numpy() & (np.diff(rows[0]) > 1))
            yield from split(table, shard_of(table["customer"], shards))

    def count(_: int, tables: Tables) -> Tables:
        table = pa.concat_tables(tables)
        customers = encode(table["customer"])[0]
        order = np.argsort(customers)
        rows = rows_of(table.take(order))
        yield pa.table({"buyers": pair_buyers(*rows, customers[order], pair_offsets, partners)})

    summed = baskets.blocks.exchange(shards, route, count).total() if len(keys) else None
    return Buyers(keys, np.zeros_like(keys) if summed is None else summed)


def _key(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return high.astype(np.int64) << 32 | low
