"""A shop's rules about what may be shown, and the list that fills up under them."""

from __future__ import annotations

import numbers
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

import numpy as np

from basket_spark.errors import InputError
from basket_spark.recommend.model import Id, Items, id_text, listed


class Filters(TypedDict, total=False):
    """The keywords that every list takes. All apply before the cut to k."""

    in_stock: Iterable[Id] | None  # only these may be shown
    block: Iterable[Id] | None  # these may not
    pins: Iterable[Id] | Mapping[Any, Iterable[Id]] | None  # first always, or for these anchors
    per_category: int | None  # most results from one category
    other_categories: bool  # none from the categories of the item or the cart


@dataclass(frozen=True)
class Rules:
    """Filters in the codes of one model's `items`."""

    items: Items
    allowed: np.ndarray
    pins: Mapping[Id | None, Sequence[int]] = field(default_factory=dict)  # None: any anchor
    per_category: int | None = None
    other_categories: bool = False
    stocked: frozenset[str] | None = None  # the lists as given, for items the model lacks
    blocked: tuple[frozenset[str], ...] = ()

    @classmethod
    def none(cls, items: Items) -> Rules:
        """Everything may be shown."""
        return cls(items, np.ones(len(items.ids), bool))

    def plus(self, filters: Filters, accepted: bool = False) -> Rules:
        """These rules and the filters as well; where both speak, the stricter holds.

        Filters that an earlier model has `accepted` must not stop a new one without categories.
        """
        if not filters:
            return self
        for name in filters.keys() - Filters.__annotations__.keys():
            raise InputError(f"No filter {name!r}. Known: {', '.join(Filters.__annotations__)}.")
        items, allowed = self.items, self.allowed.copy()
        stocked, blocked = self.stocked, self.blocked
        if (in_stock := filters.get("in_stock")) is not None:
            named = frozenset(map(id_text, listed(in_stock)))
            stocked = named if stocked is None else named & stocked
            allowed &= items.flags(named)
        if (block := filters.get("block")) is not None:
            blocked = (*blocked, frozenset(map(id_text, listed(block))))
            allowed[items.codes(blocked[-1])] = False
        cap = self.per_category
        if (asked := filters.get("per_category")) is not None:
            cap = min(positive("per_category", asked), cap or asked)
        others = self.other_categories or bool(filters.get("other_categories"))
        if (asked or filters.get("other_categories")) and not (items.categories or accepted):
            raise InputError(
                "This model knows no categories, so it cannot filter by them. "
                "Train it with a --catalog that has a category column."
            )
        pins = self._with_pins(filters.get("pins"))
        return Rules(items, allowed, pins, cap, others, stocked, blocked)

    def allows_unknown(self, item: str, sold_out: frozenset[str]) -> bool:
        """Whether an item that the model does not know may be shown."""
        stocked = self.stocked is None or item in self.stocked
        return stocked and not any(item in blocked for blocked in (*self.blocked, sold_out))

    def pinned(self, cart: Iterable[Id]) -> np.ndarray:
        """The items pinned for these, which the model need not know: each once, in order."""
        anchors = (None, *map(self.items.key, cart))
        codes = (code for anchor in anchors for code in self.pins.get(anchor, ()))
        return np.array([*dict.fromkeys(codes)], np.intp)

    def _with_pins(self, pins: object) -> Mapping[Id | None, Sequence[int]]:
        if pins is None:
            return self.pins
        merged = dict(self.pins)
        for anchor, pinned in pins.items() if isinstance(pins, Mapping) else [(None, pins)]:
            key = None if anchor is None else self.items.key(anchor)
            merged[key] = [*self.items.codes(listed(pinned)), *merged.get(key, ())]
        return merged


class Shelf:
    """A list of at most `k` items, filled from offers in order of preference."""

    def __init__(self, rules: Rules, k: int, anchors: Sequence[int], in_stock: np.ndarray | None):
        self.room, self._cap, self._category = k, rules.per_category, rules.items.category
        self.free = rules.allowed.copy() if in_stock is None else rules.allowed & in_stock
        self._taken: Counter[int] = Counter()
        self._open: np.ndarray | None = None  # by category; the last place stands for "none"
        if rules.per_category or rules.other_categories:
            self._open = np.ones(rules.items.categories + 1, bool)
            if rules.other_categories:
                self._open[self._category[list(anchors)]] = False
                self._open[-1] = True

    def accepts(self, codes: np.ndarray) -> np.ndarray:
        """Which of these items could be the next one."""
        free = self.free[codes]
        return free if self._open is None else free & self._open[self._category[codes]]

    def take(self, codes: np.ndarray) -> np.ndarray:
        """Take what fits of these distinct items, first to last. Returns their places."""
        taken, start, size = [codes[:0]], 0, 4 * self.room
        while self.room and start < len(codes):  # a long offer is rarely read to its end
            places = self.accepts(codes[start : start + size]).nonzero()[0] + start
            places = self._capped(codes, places) if self._cap else places[: self.room]
            self.free[codes[places]] = False
            self.room -= len(places)
            taken.append(places)
            start, size = start + size, 2 * size
        return np.concatenate(taken)

    def _capped(self, codes: np.ndarray, places: np.ndarray) -> np.ndarray:
        assert self._open is not None
        kept = []
        categories = self._category[codes[places]].tolist()
        for place, category in zip(places.tolist(), categories, strict=True):
            if self._open[category]:
                kept.append(place)
                self._taken[category] += 1
                self._open[category] = category < 0 or self._taken[category] != self._cap
                if len(kept) == self.room:
                    break
        return np.array(kept, np.intp)


def positive(name: str, value: object) -> int:
    """The value, if it is a whole number from 1 up."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < 1:
        raise InputError(f"{name} must be a whole number from 1 up, not {value!r}.")
    return int(value)
