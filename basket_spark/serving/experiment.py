"""Conversion tests: who gets the model, who gets best-sellers, and which of them bought more."""

from __future__ import annotations

import hashlib
import math
from typing import NamedTuple

from basket_spark.measures import wilson

MODEL, BEST_SELLERS = ARMS = ("model", "best_sellers")


class Experiment(NamedTuple):
    """A named test in which the share `holdout` of visitors gets best-sellers."""

    name: str
    holdout: float

    def arm(self, visitor: str) -> str:
        """The visitor's arm: the same on every server, and unrelated to that in other tests."""
        digest = hashlib.sha256(f"{self.name}:{visitor}".encode()).digest()
        return BEST_SELLERS if int.from_bytes(digest[:8]) < self.holdout * 2**64 else MODEL


class Estimate(NamedTuple):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


def rate(buyers: int, visitors: int) -> Estimate:
    """The share of visitors who bought, with Wilson's score interval."""
    return Estimate(buyers / visitors, *map(float, wilson(buyers, visitors)))


def difference(first: Estimate, second: Estimate) -> Estimate:
    """One rate less another, with Newcombe's interval from their Wilson intervals."""
    gap = first.value - second.value
    below = math.hypot(first.value - first.low, second.high - second.value)
    above = math.hypot(first.high - first.value, second.value - second.low)
    return Estimate(gap, gap - below, gap + above)
