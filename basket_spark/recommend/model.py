"""What the recommender asks of a model, wherever the model is kept."""

from __future__ import annotations

import numbers
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from basket_spark.errors import InputError
from basket_spark.ids import tidy
from basket_spark.options.actions import ACTION_WEIGHTS, SEARCH_BONUS
from basket_spark.recommend.blend import Blend

Id = str | int

# Rows are runs of fixed-size records, so that gathering many rows is one join of bytes.
LINK = np.dtype([("item", "<i4"), ("source", "<i4"), ("score", "<f8")])
OWNED = np.dtype([("item", "<i4"), ("rating", "<f4"), ("weight", "<f8")])
BUYER = np.dtype([("customer", "<i4"), ("unit_weight", "<f4"), ("weight", "<f8")])
NO_HISTORY = np.empty(0, OWNED)


def id_text(value: object) -> str:
    """An id of a request as text: trimmed, in NFC, and 123 the same as "123"."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())
    if isinstance(value, float) and value.is_integer():  # as pandas makes of integers with gaps
        return str(int(value))
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return str(value)
    raise InputError(f"An id is text or a whole number, not {value!r}.")


class Items:
    """Every item of a model, from its `popular` table. An item's code is its place in id order."""

    def __init__(self, popular: pa.Table, merge_case: bool = False) -> None:
        self.table = popular.sort_by("item").combine_chunks()
        self.ids: list[Id] = self.table["item"].to_pylist()
        self.code_of = dict(zip(map(str, self.ids), range(len(self.ids)), strict=True))
        self._any_case = {t.lower(): code for t, code in self.code_of.items()} if merge_case else {}
        scores = self.table["score"].to_numpy()
        self.popularity = scores / (scores.max(initial=0) or 1)
        self.best_sellers = np.argsort(self.table["rank"].to_numpy(), kind="stable")
        self.sold = self.table["count"].to_numpy() > 0
        self.category = np.full(len(self.ids), -1)  # -1: none
        if "category" in popular.schema.names and self.ids:
            coded = self.table["category"].chunk(0).dictionary_encode()
            self.category[:] = coded.indices.fill_null(-1).to_numpy()
        self.categories = int(self.category.max(initial=-1)) + 1

    def code(self, item: object) -> int:
        """The item's code, or -1 if the model does not know it."""
        if type(item) is str or type(item) is int:
            code = self.code_of.get(str(item))
            if code is not None:
                return code
        text = id_text(item)
        text = text if text in self.code_of else tidy(text)
        return self.code_of.get(text, self._any_case.get(text.lower(), -1))

    def key(self, item: object) -> Id:
        """The one spelling of an id, known or not, in the type of the model's ids if it can be."""
        if (code := self.code(item)) >= 0:
            return self.ids[code]
        text, numbered = id_text(item), pa.types.is_integer(self.table["item"].type)
        return int(text) if numbered and re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) else text

    def codes(self, items: Iterable[object]) -> list[int]:
        """The codes of the known items, each once, in the order given."""
        return [code for code in dict.fromkeys(map(self.code, listed(items))) if code >= 0]

    def name(self, item: object) -> str | None:
        """The item's name in the catalogue, if it has one."""
        known = "name" in self.table.schema.names and (code := self.code(item)) >= 0
        return self.table["name"][code].as_py() if known else None

    def flags(self, items: Iterable[object]) -> np.ndarray:
        """For each code, whether it is one of these items."""
        flags = np.zeros(len(self.ids), bool)
        flags[self.codes(items)] = True
        return flags

    def best_sellers_in(self, categories: Iterable[int]) -> np.ndarray:
        """The sold items of one or more categories, best first."""
        rows = [self._places_by_category[category] for category in categories]
        return self.best_sellers[np.sort(np.concatenate(rows))]

    @cached_property
    def mean_ratings(self) -> np.ndarray:
        """Each item's mean rating; one that nobody rated has the mean of the others."""
        if "mean_rating" not in self.table.schema.names:
            raise InputError("This model has no ratings. Train it on input with a rating column.")
        means = self.table["mean_rating"].to_numpy()
        return np.where(np.isnan(means), np.nanmean(means), means)

    @cached_property
    def _places_by_category(self) -> list[np.ndarray]:
        categories = np.where(self.sold, self.category, -1)[self.best_sellers]
        order = np.argsort(categories, kind="stable")
        return np.split(order, np.searchsorted(categories[order], np.arange(self.categories)))[1:]


def listed(items: Any) -> Iterable[Any]:
    """Several ids. A lone id counts as a list of one, never as its letters."""
    return [items] if isinstance(items, str) or not isinstance(items, Iterable) else items


class Rows(NamedTuple):
    """The records of several rows, end to end, and how many each row has."""

    records: np.ndarray
    sizes: np.ndarray

    @classmethod
    def join(cls, rows: Sequence[bytes | memoryview], record: np.dtype) -> Rows:
        """Unpack rows of `record`s."""
        sizes = np.array([len(row) // record.itemsize for row in rows], np.intp)
        return cls(np.frombuffer(b"".join(rows), record), sizes)


class Settings(NamedTuple):
    """What scoring takes from the `model` entry of train.json."""

    blend: Blend
    repeats: bool
    action_weights: Mapping[str, float]  # for live events, as they were in training
    search_bonus: float
    merge_case: bool  # whether training took ids that differ only in letter case as one item

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> Settings:
        """Read the entry; what it lacks has its default."""
        return cls(
            Blend(**entry.get("blend", {})),
            entry.get("repeats", True),
            entry.get("action_weights", ACTION_WEIGHTS),
            entry.get("search_bonus", SEARCH_BONUS),
            entry.get("merge_case", False),
        )


class Model(Protocol):
    """One trained model. It never changes, so all look-ups in it belong to the same run."""

    items: Items
    settings: Settings
    sources: Sequence[str]  # the labels that a LINK's `source` numbers
    run_id: str  # of the `train` run

    def neighbors(self, kind: str, items: Sequence[int]) -> Rows:
        """A row of LINKs for each item, best first, ties by id."""

    def buyers(self, items: Sequence[int]) -> Rows:
        """A row of BUYERs for each item. Customers are numbered in id order."""

    def customer_ids(self, customers: Sequence[int]) -> list[Id | None]:
        """The ids of these customer numbers; None for one who has just been deleted."""


class Event(NamedTuple):
    """Something that a visitor did after the model was trained."""

    item: str
    weight: float
    hours_ago: int


class Visit(NamedTuple):
    """All that one request may know: the model of the moment, the visitor and the stock."""

    model: Model
    history: np.ndarray = NO_HISTORY  # OWNED records, heaviest first, ties by id
    events: Sequence[Event] = ()
    in_stock: np.ndarray | None = None  # a flag for each item; None: all are
    sold_out: frozenset[str] = frozenset()  # the same by id, unknown items included


class Source(Protocol):
    """Where the current model and its visitors are found: memory, a run folder or Redis."""

    def visit(self, customer: str | None = None, session: str | None = None) -> Visit:
        """Begin a request."""
