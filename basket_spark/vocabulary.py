"""The numbering of items that turns baskets into rows of small integers."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basket_spark.baskets import keyed_rows
from basket_spark.ids import places
from basket_spark.kernels.arrays import encode, whole
from basket_spark.kernels.rows import relabel_sorted

LABELS = ("name", "category")


@dataclass(frozen=True)
class Vocabulary:
    """An item's code is its row in `table`, which is small enough to go to every task.

    The table has `item`, usually `count` and `basket_count`, and perhaps `name`, `category` and
    `segment`. An item in another segment is another item.
    """

    table: pa.Table

    @classmethod
    def by_count(cls, items: pa.Table) -> Vocabulary:
        """Within each segment the most frequent item first; ties break by id."""
        return cls._sorted(items, [("count", "descending"), ("item", "ascending")])

    @classmethod
    def by_id(cls, items: pa.Table) -> Vocabulary:
        """Within each segment in the order of the ids, so that sorted codes are sorted ids."""
        return cls._sorted(items, [("item", "ascending")])

    @classmethod
    def _sorted(cls, items: pa.Table, order: list[tuple[str, str]]) -> Vocabulary:
        first = [("segment", "ascending")] if "segment" in items.schema.names else []
        return cls(items.sort_by(first + order).combine_chunks())

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, column: str) -> pa.Array:
        return whole(self.table[column])

    def has(self, column: str) -> bool:
        """Whether the table has this optional column."""
        return column in self.table.schema.names

    def labelled(self, catalog: pa.Table | None) -> Vocabulary:
        """With the `name` and `category` that the catalogue has; null for items it lacks."""
        if catalog is None:
            return self
        table, found = self.table, pc.index_in(self["item"], whole(catalog["item"]))
        for label in LABELS:
            if label in catalog.schema.names:
                table = table.append_column(label, catalog[label].take(found))
        return Vocabulary(table)

    def codes(self, keys: pa.Table) -> np.ndarray:
        """The int32 code for each row of `item` (and `segment`), or -1 if it has none."""
        if not self.has("segment"):
            return places(keys["item"], self["item"])
        segments, items, own = self._segmented
        segment, item = places(keys["segment"], segments), places(keys["item"], items)
        wanted = np.where(np.minimum(segment, item) < 0, -1, segment * np.int64(len(items)) + item)
        return places(pa.array(wanted), own)

    def rows(self, block: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        """A block of baskets as ragged rows of ascending codes, less the unknown items."""
        offsets, local, keys = keyed_rows(block)
        return relabel_sorted(offsets, local, self.codes(keys), len(self))

    @cached_property
    def _segmented(self) -> tuple[pa.Array, pa.Array, pa.Array]:
        (segment, segments), (item, items) = encode(self["segment"]), encode(self["item"])
        return segments, items, pa.array(segment * np.int64(len(items)) + item)
