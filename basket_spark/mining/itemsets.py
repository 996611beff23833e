"""Frequent itemsets in packed form, and their conversion to and from the `itemsets` table."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basket_spark.blocks import Blocks, Output
from basket_spark.kernels.arrays import nest
from basket_spark.kernels.rows import relabel_sorted
from basket_spark.kernels.shard import Rows, rows_of, table_of
from basket_spark.tables.mining import ITEMSETS
from basket_spark.tables.schema import Table, assemble
from basket_spark.vocabulary import Vocabulary

_OPTIONAL_COLUMNS = {
    "segment": ("segment",),
    "name": ("name", "names", "antecedent_names", "consequent_name", "item_1_name", "item_2_name"),
    "category": ("category", "item_1_category", "item_2_category"),
}


@dataclass(frozen=True)
class Itemsets:
    """Blocks with one row an itemset: `items`, as ascending codes, and `count`.

    The vocabulary is in the order of the ids and has `count` and `basket_count`. Every subset of
    an itemset is among the itemsets. `held` lists the persisted blocks that they rest on.
    """

    blocks: Blocks
    vocabulary: Vocabulary
    total: int
    held: tuple[Blocks, ...] = ()

    def schema(self, table: Table, extras: Iterable[str] = ()) -> pa.Schema:
        """The schema of one of the mining tables, with the columns that the vocabulary can fill."""
        known = [names for key, names in _OPTIONAL_COLUMNS.items() if self.vocabulary.has(key)]
        extras = {*extras, *(name for names in known for name in names)}
        return table.schema(extras, item=self.vocabulary["item"].type)

    def release(self) -> None:
        """Free the persisted blocks."""
        for blocks in self.held:
            blocks.release()


def packed(rows: Rows, counts: np.ndarray, codes: np.ndarray, distinct: int) -> pa.Table:
    """A block of itemsets from unsorted rows, whose values `codes` translates."""
    return table_of(relabel_sorted(*rows, codes, distinct), distinct).append_column(
        "count", [counts]
    )


def describe(vocabulary: Vocabulary, codes: np.ndarray, prefix: str = "") -> dict[str, Any]:
    """The vocabulary's columns for these codes, their names behind `prefix`."""
    taken = vocabulary.table.take(codes)
    return {prefix + name: taken[name] for name in taken.schema.names}


def shared(vocabulary: Vocabulary, codes: np.ndarray) -> dict[str, Any]:
    """The `basket_count` and `segment` of the rows that hold these codes."""
    names = (name for name in ("basket_count", "segment") if vocabulary.has(name))
    return {name: vocabulary[name].take(codes) for name in names}


def spelled(vocabulary: Vocabulary, rows: Rows, ids: str, names: str) -> dict[str, Any]:
    """Rows of codes as a column of id lists and, where known, a column of name lists."""
    items = vocabulary["item"].take(rows[1])
    columns = {ids: nest(rows[0], items)}
    if vocabulary.has("name"):  # BigQuery's arrays cannot hold nulls, so the id stands in
        known = vocabulary["name"].take(rows[1])
        columns[names] = nest(rows[0], pc.coalesce(known, items.cast(known.type)))
    return columns


def itemsets_output(itemsets: Itemsets, flags: Iterable[str] = ()) -> Output:
    """The `itemsets` table. `flags` names further columns that the blocks carry."""
    vocabulary, schema = itemsets.vocabulary, itemsets.schema(ITEMSETS, flags)

    def decode(block: pa.Table) -> pa.Table:
        offsets, codes = rows_of(block)
        columns = {name: block[name] for name in block.schema.names}
        columns |= shared(vocabulary, codes[offsets[:-1]])
        columns |= spelled(vocabulary, (offsets, codes), "items", "names")
        support = block["count"].to_numpy() / columns["basket_count"].to_numpy()
        return assemble(schema, columns | {"size": np.diff(offsets), "support": support})

    return Output([itemsets.blocks.map(decode)], schema)
