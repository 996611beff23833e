"""From a cart and a visitor to scored candidates, and the reasons behind them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from basket_spark.recommend.blend import CART, HISTORY, POPULAR, RECENT, REPEAT, SIGNALS
from basket_spark.recommend.model import Id, Visit

Reason = tuple[str, tuple[Id, ...]]  # a result's source, and the items behind it

REASONS = 3  # most items named behind one result
_RECENT_SEEDS = 20
_RECENT_HALF_LIFE = 24  # hours
_STALEST = 0.2  # old events still count about as much as a history does
_LABELS = {RECENT: "recent", HISTORY: "history", REPEAT: "repeat"}


class Scores:
    """The candidates of one request: `items` (codes) and their `values`, 0 if ruled out.

    The work grows with the links that are looked up, not with the catalogue. The cart, the
    items of today's events and, without `repeats`, all that the visitor has had are `excluded`.
    """

    def __init__(
        self, visit: Visit, cart: Sequence[int], kind: str, repeats: bool, exclude: bool = True
    ) -> None:
        model, history, blend = visit.model, visit.history, visit.model.settings.blend
        (recent, ages, freshness), liked = _recent(visit), _liked(visit)
        strengths = blend.strengths(history["weight"])
        self._model, self.seeds = model, [*sorted(cart), *recent, *liked]
        self.excluded = [*cart, *(code for code, hours in ages if hours < 24 or not repeats)]
        if not repeats:
            self.excluded += history["item"].tolist()

        self._links, sizes = model.neighbors(kind, self.seeds)
        self._ends = sizes.cumsum()
        linked = len(self._links)
        named = [self._links["item"], history["item"] if repeats else history["item"][:0]]
        candidates = linked + len(named[1])
        named.append(np.array(self.excluded if exclude else [], np.intp))
        self.items, place = _number(np.concatenate(named, dtype=np.intp), len(model.items.ids))
        self._place, self._amounts = place[:linked], self._links["score"]
        if recent or liked:
            pull = np.concatenate([np.ones(len(cart)), [*recent.values()], strengths[: len(liked)]])
            self._amounts = self._amounts * pull.repeat(sizes)

        signals = np.zeros((len(SIGNALS), len(self.items)))
        self._spans: dict[int, slice] = {}
        seed = start = 0
        for signal, seeds in ((CART, cart), (RECENT, recent), (HISTORY, liked)):
            if seeds:
                seed += len(seeds)
                span = self._spans[signal] = slice(start, start := self._ends[seed - 1])
                signals[signal] = np.bincount(place[span], self._amounts[span], len(self.items))
        if repeats and liked:
            signals[REPEAT, place[linked:candidates]] = strengths
        signals[POPULAR] = model.items.popularity[self.items]

        signals[:, place[candidates:]] = 0  # the excluded items must not set a signal's scale
        if kind == "similar" and cart:  # a visitor's habits order alternatives, but are none
            signals *= signals[CART] > 0
        self._parts = blend.parts(signals, freshness)
        # A lone item's neighbors keep the scores and the order that the table gives them.
        alone = len(self.seeds) == len(cart) == 1
        self.values = signals[CART] if alone else self._parts.sum(axis=0)

    def reasons(self, chosen: np.ndarray) -> list[Reason]:
        """For the candidates at these places: the signal that counted most, and its top seeds."""
        strongest = self._parts[:POPULAR, chosen].argmax(axis=0)
        result_of = np.full(len(self.items), -1)
        found: list[list[Id]] = [[] for _ in chosen]
        labels = [_LABELS.get(signal, "") for signal in strongest.tolist()]
        ids, seeds, sources = self._model.items.ids, self.seeds, self._model.sources
        for signal, span in self._spans.items():
            own = (strongest == signal).nonzero()[0]
            result_of[chosen] = -1
            result_of[chosen[own]] = own
            links = (result_of[self._place[span]] >= 0).nonzero()[0] + span.start
            links = links[(-self._amounts[links]).argsort(kind="stable")]
            for result, seed, source in zip(
                result_of[self._place[links]].tolist(),
                self._ends.searchsorted(links, "right").tolist(),
                self._links["source"][links].tolist(),
                strict=True,
            ):
                if len(found[result]) < REASONS:
                    found[result].append(ids[seeds[seed]])
                    labels[result] = labels[result] or sources[source]
        for result in (strongest == REPEAT).nonzero()[0].tolist():
            found[result].append(ids[self.items[chosen[result]]])
        return list(zip(labels, map(tuple, found), strict=True))


def seeds_of(visit: Visit, cart: Iterable[Id]) -> list[int]:
    """The items whose neighbors `Scores` will look up."""
    return [*visit.model.items.codes(cart), *_recent(visit)[0], *_liked(visit)]


def best(values: np.ndarray, ties: np.ndarray, count: int) -> np.ndarray:
    """The places of the `count` highest values, in order; equal ones go by rising `ties`."""
    if len(values) <= 4 * count:
        return np.lexsort((ties, -values))[:count]
    places = (values >= np.partition(values, -count)[-count]).nonzero()[0]
    return places[np.lexsort((ties[places], -values[places]))[:count]]


def _number(codes: np.ndarray, distinct: int) -> tuple[np.ndarray, np.ndarray]:
    """Like `np.unique` with its inverse, but unsorted, in time linear in `codes` alone."""
    slots, places = np.empty(distinct, np.intp), np.arange(len(codes))
    slots[codes] = places
    unique = codes[slots[codes] == places]
    slots[unique] = places[: len(unique)]
    return unique, slots[codes]


def _liked(visit: Visit) -> list[int]:
    return visit.history["item"][: visit.model.settings.blend.history_seeds].tolist()


def _recent(visit: Visit) -> tuple[dict[int, float], list[tuple[int, int]], float]:
    """The strongest seeds among live events, each event's item and age, and the freshness."""
    if not visit.events:
        return {}, [], 0.0
    items = visit.model.items
    known = [(code, event) for event in visit.events if (code := items.code(event.item)) >= 0]
    strengths: dict[int, float] = {}
    for code, event in known:
        strength = event.weight * 0.5 ** (event.hours_ago / _RECENT_HALF_LIFE)
        strengths[code] = max(strength, strengths.get(code, 0))  # the strongest action counts
    # Events come newest first and the sort is stable, so the newer of two equals wins.
    seeds = sorted(strengths, key=lambda code: -strengths[code])[:_RECENT_SEEDS]
    ages = [(code, event.hours_ago) for code, event in known]
    latest = min((hours for _, hours in ages), default=0)
    freshness = max(0.5 ** (latest / _RECENT_HALF_LIFE), _STALEST)
    return {code: strengths[code] for code in seeds}, ages, freshness
