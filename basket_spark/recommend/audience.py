"""Lists of customers: those likely to want an item, and those like another customer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from basket_spark.ids import customer_spellings
from basket_spark.recommend.model import Id, Model, Rows, Visit, id_text
from basket_spark.recommend.scoring import REASONS, best


class Match(NamedTuple):
    """A customer, with the items of their history that led to them."""

    customer: Id
    score: float
    source: str
    because: tuple[Id, ...]


def audience(model: Model, item: int, k: int, repeats: bool) -> list[Match]:
    """Customers by how much they have had of the item's neighbors and, with `repeats`, of it."""
    links = model.neighbors("together", [item]).records
    seeds = [item, *links["item"].tolist()]
    # The item itself counts as much as all its neighbors together.
    pulls = np.array([1, *links["score"] / links["score"].sum()])
    rows = model.buyers(seeds)
    amounts = model.settings.blend.strengths(rows.records["weight"]) * pulls.repeat(rows.sizes)
    if not repeats:
        customers = rows.records["customer"]
        amounts[np.isin(customers, customers[: rows.sizes[0]])] = 0
    own = model.items.ids[item]
    return [
        match._replace(source="repeat") if match.because[0] == own else match
        for match in _matches(model, seeds, rows, amounts, k)
    ]


def similar_customers(visit: Visit, customer: Id, k: int) -> list[Match]:
    """Other customers by the cosine between their history and this one's."""
    seeds, weights = visit.history["item"].tolist(), visit.history["weight"]
    rows = visit.model.buyers(seeds)
    pulls = weights / (np.linalg.norm(weights) or 1)
    amounts = rows.records["unit_weight"] * pulls.repeat(rows.sizes)
    matches = _matches(visit.model, seeds, rows, amounts, k + 1)
    own = customer_spellings(id_text(customer))
    return [match for match in matches if str(match.customer) not in own][:k]


def _matches(
    model: Model, seeds: Sequence[int], rows: Rows, amounts: np.ndarray, k: int
) -> list[Match]:
    """The k customers with the highest sums of `amounts`, which has one for each record."""
    customers = rows.records["customer"]
    totals = np.bincount(customers, amounts)
    known = np.flatnonzero(totals > 0)
    top = known[best(totals[known], known, k)].tolist()
    records = np.flatnonzero(np.isin(customers, top))
    records = records[(-amounts[records]).argsort(kind="stable")]
    behind: dict[int, list[Id]] = {number: [] for number in top}
    places = rows.sizes.cumsum().searchsorted(records, "right")
    for number, seed in zip(customers[records].tolist(), places.tolist(), strict=True):
        behind[number].append(model.items.ids[seeds[seed]])
    return [
        Match(customer, float(totals[number]), "history", tuple(behind[number][:REASONS]))
        for number, customer in zip(top, model.customer_ids(top), strict=True)
        if customer is not None
    ]
