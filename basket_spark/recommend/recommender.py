"""The one recommender behind the command line, batch jobs, evaluation and the server."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple, Self, Unpack

import numpy as np

from basket_spark.errors import InputError
from basket_spark.options.serving import KINDS, USUAL_K
from basket_spark.recommend.audience import Match, audience, similar_customers
from basket_spark.recommend.blend import predicted_rating
from basket_spark.recommend.filters import Filters, Rules, Shelf, positive
from basket_spark.recommend.model import OWNED, Id, Items, Source, Visit, id_text, listed
from basket_spark.recommend.scoring import REASONS, Scores, best

History = Mapping[Id, float] | Iterable[Id]


class Recommendation(NamedTuple):
    """An item to show, where it came from, and up to three of the items behind it."""

    item: Id
    score: float
    source: str
    because: tuple[Id, ...] = ()


class Answer(list[Recommendation]):
    """A list of results that knows which `train` run all of them come from."""

    def __init__(self, results: Iterable[Recommendation], run_id: str) -> None:
        super().__init__(results)
        self.run_id = run_id


class Recommender:
    """Answers from a trained model with a few look-ups. Threads may share one.

    Lists are best first, ties by id, and filled up with best-sellers, which score 0. With
    `explain=False`, scored results have the source "model" and no reasons, which is quicker.
    """

    def __init__(self, source: Source, *, explain: bool = True) -> None:
        self.source, self._explain = source, explain
        self._standing: tuple[Filters, ...] = ()
        self._compiled: Rules | None = None

    def restricted(self, **filters: Unpack[Filters]) -> Self:
        """A recommender that applies these filters to every list. Long lists are read once."""
        lasting: Any = {name: _kept(value) for name, value in filters.items()}
        other = copy(self)
        other._standing = (*self._standing, lasting)
        other._compiled = self._rules(self.source.visit().model.items).plus(lasting)
        return other

    def during(self, visit: Visit) -> Recommender:
        """A recommender for one request that has been begun already: it asks the source nothing."""
        other = Recommender(_Begun(visit), explain=self._explain)
        other._standing, other._compiled = self._standing, self._rules(visit.model.items)
        return other

    def for_item(
        self, item: Id, k: int = USUAL_K, kind: str = "together", **filters: Unpack[Filters]
    ) -> Answer:
        """What is bought `together` with the item, or is `similar` to it."""
        return self.for_cart([item], k, kind=kind, **filters)

    def for_cart(
        self,
        items: Iterable[Id],
        k: int = USUAL_K,
        customer: Id | None = None,
        *,
        session: str | None = None,
        history: History | None = None,
        repeats: bool | None = None,
        kind: str = "together",
        **filters: Unpack[Filters],
    ) -> Answer:
        """What this cart lacks, given what is known of the visitor.

        `history` (items, or items with weights) stands in for the customer's stored one.
        `repeats` allows items that they have had; by default the training data decides.
        """
        if kind not in KINDS:
            raise InputError(f"kind is {' or '.join(KINDS)}, not {kind!r}.")
        visit = self._visit(customer, session, history)
        known, items = visit.model.items, [*listed(items)]
        cart, rules = known.codes(items), self._rules(known).plus(filters)
        scores = Scores(visit, cart, kind, _repeats(visit, repeats))
        shelf = Shelf(rules, positive("k", k), cart, visit.in_stock)
        shelf.free[scores.excluded] = False

        results = self._fill(shelf, rules, items, scores)
        if shelf.room:
            results += _fallbacks(known, shelf, sorted(cart) or scores.seeds)
        return Answer(results, visit.model.run_id)

    def for_customer(
        self,
        customer: Id | None = None,
        k: int = USUAL_K,
        *,
        session: str | None = None,
        history: History | None = None,
        repeats: bool | None = None,
        **filters: Unpack[Filters],
    ) -> Answer:
        """What the visitor may want next, from their weighted, decayed history."""
        return self.for_cart(
            (), k, customer, session=session, history=history, repeats=repeats, **filters
        )

    def best_sellers(
        self, k: int = USUAL_K, cart: Iterable[Id] = (), **filters: Unpack[Filters]
    ) -> Answer:
        """Recent best-sellers that are not in the cart: the baseline that a model must beat."""
        visit = self.source.visit()
        known, cart = visit.model.items, [*listed(cart)]
        codes, rules = known.codes(cart), self._rules(known).plus(filters)
        shelf = Shelf(rules, positive("k", k), codes, visit.in_stock)
        shelf.free[codes] = False
        return Answer(_pins(shelf, rules, cart) + _fallbacks(known, shelf, []), visit.model.run_id)

    def rerank(
        self,
        candidates: Iterable[Id],
        customer: Id | None = None,
        *,
        cart: Iterable[Id] = (),
        k: int | None = None,
        session: str | None = None,
        history: History | None = None,
        **filters: Unpack[Filters],
    ) -> Answer:
        """The candidates, such as search results, with those that suit the visitor first.

        The others, unknown ones too, follow in the order given, with the source "given".
        """
        visit = self._visit(customer, session, history)
        known, cart = visit.model.items, [*listed(cart)]
        given = [item for item in dict.fromkeys(map(known.key, listed(candidates))) if item != ""]
        codes = np.array([known.code(item) for item in given], np.intp)
        anchors, rules = known.codes(cart), self._rules(known).plus(filters)
        room = len(given) if k is None else positive("k", k)
        shelf = Shelf(rules, room, anchors, visit.in_stock)
        scores = Scores(visit, anchors, "together", _repeats(visit, None), exclude=False)
        shelf.free &= known.flags(given)

        results = self._fill(shelf, rules, cart, scores)
        for item, code in zip(given, codes[:, None], strict=True):
            if code[0] >= 0 and len(shelf.take(code)):
                results.append(Recommendation(item, 0.0, "given"))
            elif code[0] < 0 and shelf.room and rules.allows_unknown(str(item), visit.sold_out):
                results.append(Recommendation(item, 0.0, "given"))
                shelf.room -= 1
        return Answer(results, visit.model.run_id)

    def audience(self, item: Id, k: int = USUAL_K, *, repeats: bool | None = None) -> list[Match]:
        """The customers most likely to want the item; without `repeats`, who have not had it."""
        visit, k = self.source.visit(), positive("k", k)
        code = visit.model.items.code(item)
        return audience(visit.model, code, k, _repeats(visit, repeats)) if code >= 0 else []

    def similar_customers(self, customer: Id, k: int = USUAL_K) -> list[Match]:
        """The customers whose histories are closest to this one's, by cosine."""
        return similar_customers(self._visit(customer), customer, positive("k", k))

    def predict_rating(self, customer: Id | None, item: Id) -> float:
        """The rating that the customer would give the item, for a model trained on ratings."""
        visit = self._visit(customer)
        means, code = visit.model.items.mean_ratings, visit.model.items.code(item)
        rated = visit.history[~np.isnan(visit.history["rating"])]
        links = visit.model.neighbors("together", [code] if code >= 0 else []).records
        scores = np.zeros(len(means))
        scores[links["item"]] = links["score"]
        rating = predicted_rating(
            means[code] if code >= 0 else means.mean(),
            rated["rating"] - means[rated["item"]],
            scores[rated["item"]],
            links["score"].mean() if len(links) else 1.0,
        )
        low, high = rated["rating"].min(initial=np.inf), rated["rating"].max(initial=-np.inf)
        return float(np.clip(rating, min(low, means.min()), max(high, means.max())))

    def _visit(
        self, customer: Id | None, session: str | None = None, history: History | None = None
    ) -> Visit:
        visit = self.source.visit(
            None if customer is None else id_text(customer),
            None if session is None else id_text(session),
        )
        if history is None:
            return visit
        return visit._replace(history=_owned(visit.model.items, history))

    def _rules(self, items: Items) -> Rules:
        rules = self._compiled
        if rules is None or rules.items is not items:
            rules = Rules.none(items)
            for filters in self._standing:
                rules = rules.plus(filters, accepted=True)
            self._compiled = rules
        return rules

    def _fill(
        self, shelf: Shelf, rules: Rules, cart: Sequence[Id], scores: Scores
    ) -> list[Recommendation]:
        """Put the pins on the shelf, then the best candidates."""
        ids, pins, results = rules.items.ids, _pins(shelf, rules, cart), []
        places = (shelf.accepts(scores.items) & (scores.values > 0)).nonzero()[0]
        if shelf.room and len(places):
            count = len(places) if rules.per_category else shelf.room  # a cap may pass over many
            places = places[best(scores.values[places], scores.items[places], count)]
            places = places[shelf.take(scores.items[places])]
            codes, values = scores.items[places].tolist(), scores.values[places].tolist()
            reasons = scores.reasons(places) if self._explain else [("model", ())] * len(places)
            results = [
                Recommendation(ids[code], value, *why)
                for code, value, why in zip(codes, values, reasons, strict=True)
            ]
        top = results[0].score if results else 0.0  # so that scores never rise down a list
        return [pin._replace(score=top) for pin in pins] + results


class _Begun(NamedTuple):
    begun: Visit

    def visit(self, customer: str | None = None, session: str | None = None) -> Visit:
        return self.begun


def _pins(shelf: Shelf, rules: Rules, cart: Sequence[Id]) -> list[Recommendation]:
    if not rules.pins:
        return []
    ids, offer = rules.items.ids, rules.pinned(cart)
    return [Recommendation(ids[code], 0.0, "pinned") for code in offer[shelf.take(offer)].tolist()]


def _fallbacks(known: Items, shelf: Shelf, anchors: Sequence[int]) -> list[Recommendation]:
    """Fill the shelf with best-sellers of the anchors' categories, then of the whole shop."""
    behind: dict[int, list[Id]] = {}
    for anchor in dict.fromkeys(anchors):
        behind.setdefault(int(known.category[anchor]), []).append(known.ids[anchor])
    behind.pop(-1, None)
    results = []
    if behind:
        offer = known.best_sellers_in(behind)
        for code in offer[shelf.take(offer)].tolist():
            because = tuple(behind[known.category[code]][:REASONS])
            results.append(Recommendation(known.ids[code], 0.0, "category_best_sellers", because))
    for code in known.best_sellers[shelf.take(known.best_sellers)].tolist():
        source = "best_sellers" if known.sold[code] else "catalog"
        results.append(Recommendation(known.ids[code], 0.0, source))
    return results


def _kept(value: object) -> object:
    """A copy of a filter's value that can be read again for each new model."""
    if isinstance(value, Mapping):
        return {anchor: _kept(pins) for anchor, pins in value.items()}
    return list(listed(value)) if isinstance(value, Iterable) else value


def _repeats(visit: Visit, asked: bool | None) -> bool:
    return visit.model.settings.repeats if asked is None else asked


def _owned(known: Items, history: History) -> np.ndarray:
    """A history given by the caller, in the form of a stored one. Each mention counts."""
    pairs = history.items() if isinstance(history, Mapping) else ((i, 1) for i in listed(history))
    weights: dict[int, float] = {}
    for item, weight in pairs:
        if not 0 < weight < np.inf:
            raise InputError(f"Weights in a history must be above 0, but {item!r} has {weight}.")
        if (code := known.code(item)) >= 0:
            weights[code] = weights.get(code, 0) + weight
    order = sorted(weights, key=lambda code: (-weights[code], code))
    return np.array([(code, np.nan, weights[code]) for code in order], OWNED)
