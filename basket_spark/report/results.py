"""What a run folder holds, with products and items numbered. `history` is never read."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basket_spark.errors import InputError
from basket_spark.ids import places as id_places
from basket_spark.report.ranking import ranks
from basket_spark.storage.run_folder import RunFolder
from basket_spark.storage.saved_run import SavedRun

# A pair is strong evidence with this many baskets and customers, and p < 0.001.
STRONG = {"baskets": 10, "customers": 5, "llr": 10.83}

Column: TypeAlias = pa.Array | pa.ChunkedArray


def numbers(column: Column) -> np.ndarray:
    """A column without nulls as a NumPy array."""
    return column.to_numpy(zero_copy_only=False)


def places(values: Column, among: Column) -> np.ndarray:
    """Like `ids.places`, for the ids of any two runs, wide enough to be combined into keys."""
    if values.type != among.type:  # one run read a typed source, and another read text
        values, among = values.cast(pa.string()), among.cast(pa.string())
    return id_places(values, among).astype(np.int64)


@dataclass(frozen=True)
class Products:
    """Every product that a table names, best-sellers first. `category` is a place, or -1."""

    ids: Column
    names: Column
    category: np.ndarray
    categories: list[str]

    @classmethod
    def of(cls, tables: list[pa.Table]) -> Products:
        """From the tables `items` and `popular`, whichever there are."""
        kinds = {table["item"].type for table in tables}
        kind = kinds.pop() if len(kinds) == 1 else pa.string()
        fields = {"item": kind, "name": pa.string(), "category": pa.string(), "count": pa.int64()}
        schema = pa.schema(fields)
        parts = [
            table.set_column(table.schema.get_field_index("item"), "item", table["item"].cast(kind))
            for table in tables
        ]
        rows = pa.concat_tables([schema.empty_table(), *parts], promote_options="default")
        sums = [("name", "min"), ("category", "min"), ("count", "sum")]
        rows = rows.group_by("item").aggregate(sums)
        rows = rows.sort_by([("count_sum", "descending"), ("item", "ascending")]).combine_chunks()
        categories = rows["category_min"].drop_null().unique().sort()
        names = pc.coalesce(rows["name_min"], rows["item"].cast(pa.string()))
        category = places(rows["category_min"], categories)
        return cls(rows["item"], names, category, categories.to_pylist())


@dataclass(frozen=True)
class Pairs:
    """The rows of `pairs`, in order of their two items' numbers."""

    one: np.ndarray
    other: np.ndarray
    count: np.ndarray
    customers: np.ndarray | None
    lift: np.ndarray
    llr: np.ndarray

    @cached_property
    def habit_rate(self) -> float:
        """Half the usual pair's known customers a basket. Low where most baskets are anonymous."""
        if self.customers is None or not len(self.count):
            return 0.0
        return float(np.median(self.customers / self.count)) / 2

    @cached_property
    def habit(self) -> np.ndarray:
        """Whether each pair has few customers, and fewer than anonymous baskets would explain."""
        if self.customers is None:
            return np.zeros(len(self.count), bool)
        enough = np.minimum(STRONG["customers"], self.count * self.habit_rate)
        return (self.customers > 0) & (self.customers < enough)

    @cached_property
    def strong(self) -> np.ndarray:
        """Whether each pair is neither a fluke nor the habit of a few customers."""
        return (self.count >= STRONG["baskets"]) & (self.llr >= STRONG["llr"]) & ~self.habit

    @cached_property
    def rank(self) -> np.ndarray:
        """Each row's place among its item's partners: strong pairs first, then by LLR."""
        return ranks(self.one, self.llr, self.strong)


class Mined:
    """A `mine` run. An *item* is a product in a segment; best-sellers get the lowest numbers."""

    def __init__(self, run: SavedRun, items: pa.Table, products: Products) -> None:
        self.run, self.products = run, products
        self.segmented = "segment" in items.schema.names
        if not self.segmented:
            items = items.append_column("segment", pa.repeat("", len(items)))
        sizes = items.group_by("segment").aggregate([("basket_count", "max")])
        sizes = sizes.sort_by([("basket_count_max", "descending"), ("segment", "ascending")])
        self.segments, self.baskets = sizes["segment"], numbers(sizes["basket_count_max"])

        segment, product = (
            places(items["segment"], self.segments),
            places(items["item"], products.ids),
        )
        order = np.lexsort((segment, product))
        standing = ranks(segment[order], numbers(items["count"])[order])
        order = order[np.lexsort((segment[order], standing))]
        self.items, self.segment, self.product = items.take(order), segment[order], product[order]
        self.count, self.category = numbers(self.items["count"]), products.category[self.product]
        self._keys = pa.array(self.segment * len(products.ids) + self.product)

    def segments_of(self, rows: pa.Table | pa.RecordBatch) -> np.ndarray:
        """The number of each row's segment."""
        if self.segmented:
            return places(rows["segment"], self.segments)
        return np.zeros(len(rows), np.int64)

    def find(self, ids: Column, segments: np.ndarray) -> np.ndarray:
        """The numbers of these items, or -1."""
        products = places(ids, self.products.ids)
        keys = np.where(products < 0, -1, segments * len(self.products.ids) + products)
        return places(pa.array(keys), self._keys)

    @cached_property
    def pairs(self) -> Pairs:
        """The whole `pairs` table, at about 40 bytes a row."""
        measures = ["pair_count", "customer_count", "lift", "llr"]
        rows = self.run.read("pairs", ["segment", "item_1", "item_2", *measures])
        segments = self.segments_of(rows)
        one, other = (self.find(rows[name], segments) for name in ("item_1", "item_2"))
        order = np.argsort(one * len(self.count) + other)
        count, lift, llr = (numbers(rows[name])[order] for name in ("pair_count", "lift", "llr"))
        known = "customer_count" in rows.schema.names
        customers = numbers(rows["customer_count"].fill_null(0))[order] if known else None
        return Pairs(one[order], other[order], count, customers, lift, llr)


class Results:
    """The complete runs of a folder, by verb. Raises `RunReplaced` if one goes while it is read."""

    def __init__(self, folder: RunFolder) -> None:
        verbs = ("mine", "train", "evaluate")
        self.runs = {run.verb: run for run in folder.runs() if run.verb in verbs}
        if not self.runs:
            raise InputError(
                f"{folder.url} holds no complete run of mine, train or evaluate. "
                f"Make one with: basket-spark mine INPUT --out {folder.url}"
            )
        mine, train = self.runs.get("mine"), self.runs.get("train")
        tables = [mine.read("items")] if mine else []
        tables += [train.read("popular", ["item", "name", "category", "count"])] if train else []
        self.products = Products.of(tables)
        self.mined = Mined(mine, tables[0], self.products) if mine else None

    def neighbors(self, kind: str, most: int) -> dict[str, Any]:
        """`product`, `neighbor`, `rank`, `score` and `source` of the first ranks, in order."""
        run, columns = self.runs["train"], ["item", "neighbor", "rank", "score", "source", "kind"]
        wanted = (pc.field("rank") <= most) & (pc.field("kind") == kind)
        parts = [
            pa.Table.from_batches([batch]).filter(wanted)
            for batch in run.batches("neighbors", columns)
        ]
        rows = pa.concat_tables(parts or [run.read("neighbors", columns)])
        product = places(rows["item"], self.products.ids)
        order = np.lexsort((numbers(rows["rank"]), product))
        rows = rows.take(order)
        return {
            "product": product[order],
            "neighbor": places(rows["neighbor"], self.products.ids),
            "rank": numbers(rows["rank"]),
            "score": numbers(rows["score"]),
            "source": rows["source"],
        }
