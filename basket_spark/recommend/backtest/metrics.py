"""Hit rate, NDCG, MRR, coverage and RMSE, with intervals that are paired with a baseline's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from basket_spark.measures import Z_95
from basket_spark.recommend.backtest.cases import TASKS, Case


class Estimate(NamedTuple):
    """A metric, each observation's pull on it, and the cluster that each belongs to."""

    value: float
    cases: int
    pulls: np.ndarray | None = None
    clusters: np.ndarray | None = None


def estimates(
    cases: Sequence[Case], answers: Sequence[list[Any]], top: int, items: int
) -> dict[tuple[str, str], Estimate]:
    """Every metric of every task that has cases. `items` is how many could be recommended."""
    found: dict[tuple[str, str], Estimate] = {}
    for task in TASKS:
        own = [pair for pair in zip(cases, answers, strict=True) if pair[0].task == task]
        if own:
            metrics = _errors(own) if task == "rating" else _rankings(own, top, items)
            found |= {(task, name): estimate for name, estimate in metrics.items()}
    return found


def metric_rows(
    found: dict[tuple[str, str], Estimate], baseline: dict[tuple[str, str], Estimate]
) -> Iterator[dict[str, Any]]:
    """Rows of `metrics`, less the method and k. The baseline's own rows have no verdict."""
    for (task, metric), own in found.items():
        base = baseline[task, metric]
        row = {"task": task, "metric": metric, "value": own.value, "baseline": base.value}
        row["cases"] = own.cases
        if own.pulls is not None:
            margin, highest = _margin(own.pulls, own.clusters), np.inf if metric == "rmse" else 1
            row |= {"low": max(own.value - margin, 0), "high": min(own.value + margin, highest)}
        if own.pulls is not None and own is not base:
            gain, margin = own.value - base.value, _margin(own.pulls - base.pulls, own.clusters)
            verdict = "better" if (gain > 0) != (metric == "rmse") else "worse"
            row |= {"gain_low": gain - margin, "gain_high": gain + margin}
            row["verdict"] = verdict if abs(gain) > margin else "no better"
        yield row


def _rankings(own: list[tuple[Case, list[Any]]], top: int, items: int) -> dict[str, Estimate]:
    hits = np.zeros((len(own), top), bool)
    for row, (case, answer) in zip(hits, own, strict=True):
        wanted = set(case.wanted)
        row[: len(answer)] = [item in wanted for item in answer]
    discounts = 1 / np.log2(np.arange(top) + 2)
    ideal = discounts.cumsum()[[min(len(case.wanted), top) - 1 for case, _ in own]]
    scores = {
        "hit_rate": hits.any(axis=1) * 1.0,
        "ndcg": (hits * discounts).sum(axis=1) / ideal,
        "mrr": hits.any(axis=1) / (hits.argmax(axis=1) + 1),
    }
    clusters = np.array([case.cluster for case, _ in own])
    shown = len({item for _, answer in own for item in answer})
    found = {
        name: Estimate(float(each.mean()), len(own), each, clusters)
        for name, each in scores.items()
    }
    return found | {"coverage": Estimate(shown / max(1, items), len(own))}


def _errors(own: list[tuple[Case, list[Any]]]) -> dict[str, Estimate]:
    actual = [(case.ratings or {})[item] for case, _ in own for item in case.wanted]
    squares = (np.concatenate([answer for _, answer in own]) - actual) ** 2
    clusters = np.array([case.cluster for case, _ in own for _ in case.wanted])
    rmse = float(np.sqrt(squares.mean()))
    return {
        "rmse": Estimate(rmse, len(squares), squares / (2 * rmse or 1), clusters)
    }  # by the delta method


def _margin(pulls: np.ndarray, clusters: Any) -> float:
    """Half the width of a 95% interval for their mean, allowing for likeness within clusters.

    Four imagined cases that each miss the mean by 1 keep a handful of real ones from looking sure.
    """
    misses = np.bincount(clusters, pulls - pulls.mean())
    return Z_95 * float(np.sqrt(np.sum(misses**2) + 4)) / len(pulls)
