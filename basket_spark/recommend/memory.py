"""A model held in memory, built from the tables that `train` writes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from basket_spark.errors import InputError
from basket_spark.ids import customer_spellings, places
from basket_spark.options.serving import KINDS
from basket_spark.recommend.model import (
    BUYER,
    LINK,
    OWNED,
    Id,
    Items,
    Rows,
    Settings,
    Visit,
)


class Packed:
    """Numbered rows of records. `records` must be sorted by `rows`, their row numbers."""

    def __init__(self, rows: np.ndarray, count: int, records: np.ndarray) -> None:
        self.records = records
        self.sizes = np.bincount(rows, minlength=count)
        self._starts = [0, *(np.cumsum(self.sizes) * records.itemsize).tolist()]
        self._bytes = records.view(np.uint8)

    def raw(self, rows: Sequence[int]) -> list[memoryview]:
        """The bytes of each of these rows."""
        data, starts = self._bytes.data, self._starts
        return [data[starts[row] : starts[row + 1]] for row in rows]

    def take(self, rows: Sequence[int]) -> Rows:
        """These rows."""
        return Rows.join(self.raw(rows), self.records.dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        count = len(self.sizes)
        return Packed, (np.repeat(np.arange(count), self.sizes), count, self.records)


class MemoryModel:
    """A `Model`, and the `Source` of itself. It can be pickled.

    `entry` is the `model` entry of train.json. The tables need only their required columns, and
    `neighbors` and `history` may hold any subset of their rows.
    """

    def __init__(
        self,
        neighbors: pa.Table,
        popular: pa.Table,
        history: pa.Table | None = None,
        entry: Mapping[str, Any] | None = None,
        run_id: str = "",
    ) -> None:
        self.entry, self.run_id = dict(entry or {}), run_id
        self.settings = Settings.of(self.entry)
        self.items = Items(popular, self.settings.merge_case)
        labels = _distinct(neighbors["source"])
        self.sources: Sequence[str] = labels.to_pylist()
        columns = (
            self._codes(neighbors["item"]),
            self._codes(neighbors["neighbor"]),
            places(neighbors["source"], labels),
            neighbors["score"].to_numpy(),
        )
        kinds = places(neighbors["kind"], pa.array(KINDS))
        self.links = {}
        for number, kind in enumerate(KINDS):
            own = kinds == number
            self.links[kind] = self._links(*(columns if own.all() else (c[own] for c in columns)))
        self.customers: list[Id] = []
        self._number_of: dict[str, int] = {}
        self.histories = Packed(np.zeros(0, np.intp), 0, np.zeros(0, OWNED))
        if history is not None:
            self._add_history(history)

    def with_history(self, history: pa.Table) -> MemoryModel:
        """The same model with these customers instead; the neighbors are shared, not copied."""
        other = copy(self)
        vars(other).pop("purchases", None)
        other._add_history(history)
        return other

    def without(self, customers: Sequence[int]) -> MemoryModel:
        """The same model with no history for these customer numbers."""
        rows = np.repeat(np.arange(len(self.customers)), self.histories.sizes)
        kept, other = ~np.isin(rows, customers), copy(self)
        vars(other).pop("purchases", None)
        other.histories = Packed(rows[kept], len(self.customers), self.histories.records[kept])
        return other

    def visit(self, customer: str | None = None, session: str | None = None) -> Visit:
        """Begin a request. Sessions exist only where events are recorded, so none is known."""
        for name in () if customer is None else customer_spellings(customer):
            if name in self._number_of:
                return Visit(self, self.histories.take([self._number_of[name]]).records)
        return Visit(self)

    def neighbors(self, kind: str, items: Sequence[int]) -> Rows:
        """A row of LINKs for each item, best first, ties by id."""
        return self.links[kind].take(items)

    def buyers(self, items: Sequence[int]) -> Rows:
        """A row of BUYERs for each item."""
        return self.purchases.take(items)

    def customer_ids(self, customers: Sequence[int]) -> list[Id | None]:
        """The ids of these customer numbers."""
        return [self.customers[number] for number in customers]

    @cached_property
    def purchases(self) -> Packed:
        """The histories turned around: a row of BUYERs for each item."""
        owned, sizes = self.histories.records, self.histories.sizes
        customer = np.repeat(np.arange(len(sizes)), sizes)
        norms = np.sqrt(np.bincount(customer, owned["weight"] ** 2))
        unit = owned["weight"] / np.maximum(norms, 1e-150)[customer]  # very old weights underflow
        order = np.argsort(owned["item"], kind="stable")
        records = _records(BUYER, order, customer, unit, owned["weight"])
        return Packed(owned["item"], len(self.items.ids), records)

    def _links(
        self, item: np.ndarray, neighbor: np.ndarray, source: np.ndarray, score: np.ndarray
    ) -> Packed:
        records = _records(LINK, _best_first(item, score, neighbor), neighbor, source, score)
        return Packed(item, len(self.items.ids), records)

    def _add_history(self, table: pa.Table) -> None:
        ids = _distinct(table["customer"])
        customer, item = places(table["customer"], ids), self._codes(table["item"])
        weight = table["weight"].to_numpy()
        rated = "rating" in table.schema.names
        rating = table["rating"].to_numpy() if rated else np.full(len(table), np.nan)
        records = _records(OWNED, _best_first(customer, weight, item), item, rating, weight)
        self.customers, self.histories = ids.to_pylist(), Packed(customer, len(ids), records)
        self._number_of = {str(name): number for number, name in enumerate(self.customers)}

    def _codes(self, ids: pa.ChunkedArray) -> np.ndarray:
        codes = places(ids, self.items.table["item"].combine_chunks())
        if codes.min(initial=0) < 0:
            stray = ids[int(codes.argmin())].as_py()
            raise InputError(f"The model's tables are not of one run: `popular` lacks {stray}.")
        return codes


def _distinct(column: pa.ChunkedArray) -> pa.Array:
    values = column.unique()
    return (values.dictionary_decode() if pa.types.is_dictionary(values.type) else values).sort()


def _best_first(row: np.ndarray, value: np.ndarray, code: np.ndarray) -> np.ndarray:
    """The order by row, falling value and code. Rows that are ranked already move as wholes."""
    new_row = row[1:] != row[:-1]
    follows = (value[:-1] > value[1:]) | ((value[:-1] == value[1:]) & (code[:-1] < code[1:]))
    starts = np.flatnonzero(np.append(True, new_row)[: len(row)])
    if not (new_row | follows).all() or np.bincount(row[starts]).max(initial=0) > 1:
        return np.lexsort((code, -value, row))
    order = row[starts].argsort()
    sizes = np.diff(starts, append=len(row))[order]
    return np.arange(len(row)) + np.repeat(starts[order] - (sizes.cumsum() - sizes), sizes)


def _records(record: np.dtype, order: np.ndarray, *fields: np.ndarray) -> np.ndarray:
    records = np.empty(len(order), record)
    for name, values in zip(record.names or (), fields, strict=True):
        records[name] = values[order]
    return records
