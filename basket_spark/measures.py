"""Every association measure, as a formula over four counts.

`both` baskets hold the two sides, `first` and `second` hold each side, out of `total`. The
formulas take numbers or NumPy arrays.
"""

from typing import Any

import numpy as np

Counts = Any  # a number or an array of them

Z_95 = 1.959963984540054  # standard errors to either end of a 95% interval


def confidence(both: Counts, first: Counts) -> Counts:
    """The share of the first side's baskets that hold the second. 0 to 1."""
    return both / first


def lift(both: Counts, first: Counts, second: Counts, total: Counts) -> Counts:
    """How many times more often than chance the sides share a basket. 1 is independence."""
    return (1.0 * both * total) / (1.0 * first * second)  # in floats: products of counts overflow


def lift_lower(both: Counts, first: Counts, second: Counts, total: Counts) -> Counts:
    """A 95% lower bound on lift, the same in both directions.

    Wilson's bound on the share of the rarer side's baskets that hold the other side,
    over the other side's support.
    """
    share, _ = wilson(both, np.minimum(first, second))
    return share * total / np.maximum(first, second)


def wilson(hits: Counts, trials: Counts) -> tuple[Counts, Counts]:
    """The ends of Wilson's (1927) 95% interval for a share."""
    trials, square = 1.0 * trials, Z_95 * Z_95
    spread = Z_95 * np.sqrt(hits * (trials - hits) / trials + square / 4)
    middle, scale = hits + square / 2, trials + square
    return np.maximum(middle - spread, 0.0) / scale, np.minimum((middle + spread) / scale, 1.0)


def jaccard(both: Counts, first: Counts, second: Counts) -> Counts:
    """Baskets with both sides over baskets with either. 0 to 1."""
    return both / (first + second - both)


def cosine(both: Counts, first: Counts, second: Counts, shrink: float = 0.0) -> Counts:
    """The cosine of the two sides' basket vectors, 0 to 1; `shrink` damps thin evidence."""
    return both / (np.sqrt(1.0 * first * second) + shrink)


def llr(both: Counts, first: Counts, second: Counts, total: Counts) -> Counts:
    """Dunning's (1993) G², made negative where the sides meet less often than chance.

    All four cells of the 2×2 table miss their expected value by the same amount. Taking
    logarithms of that miss keeps independence at exactly 0, even with counts in the billions.
    """
    miss = (1.0 * both * total - 1.0 * first * second) / total
    half = 0.0 * miss
    for seen, over in (
        (1.0 * both, miss),
        (1.0 * (first - both), -miss),
        (1.0 * (second - both), -miss),
        (1.0 * (total - first - second + both), miss),
    ):
        half = half - seen * np.log1p(-over * (seen > 0) / (seen + (seen <= 0)))
    return np.sign(miss) * 2 * np.abs(half)
