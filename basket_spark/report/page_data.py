"""The data that the page's scripts read, cut to a size that can be mailed."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basket_spark.report import about, highlights
from basket_spark.report.changes import compare
from basket_spark.report.results import STRONG, Mined, Results, numbers, places
from basket_spark.tables.model import SOURCES

# The most rows of each kind, before any cut for size.
ROOM = {"items": 120_000, "pairs": 400_000, "rules": 50_000, "neighbors": 200_000}
SEGMENTS, BUNDLES = 200, 4000
_NEIGHBORS = {"together": 10, "similar": 5}
_NAME_LENGTH = 120
_NONE = np.zeros(0, np.int64)


class PageData:
    """Ranks everything once; `within` then takes as much as there is room for.

    Large tables go as columns, and a column marked `steps` holds differences, which are shorter.
    """

    def __init__(self, results: Results, previous: Mined | None = None) -> None:
        self._results, mined = results, results.mined
        self._fixed: dict[str, Any] = about.describe(results)
        self._fixed |= {"strong": STRONG, "dots": highlights.DOTS, "sources": SOURCES}
        trained = _NEIGHBORS if "train" in results.runs else {}
        self._neighbors = {kind: results.neighbors(kind, most) for kind, most in trained.items()}
        if mined:
            self._segments = min(SEGMENTS, len(mined.baskets))
            self._rows, self._depths = highlights.pair_depths(mined)
            rules, self._rule_count = highlights.longer_rules(mined, ROOM["rules"])
            bundles, self._bundle_count = highlights.bundles(mined, BUNDLES)
            self._rules = highlights.with_habits(mined, rules, 2)
            self._bundles = highlights.with_habits(mined, bundles, 1)
            self._grids = highlights.category_grids(mined, self._segments)
            self._fixed["changes"] = previous and compare(mined, previous, self._segments)

    def within(self, share: float) -> dict[str, Any]:
        """The data, with this share of `ROOM`. `leftOut` says what is missing, in sentences."""
        room = {name: max(1, int(rows * share)) for name, rows in ROOM.items()}
        products, mined = self._results.products, self._results.mined
        left_out: list[str] = []
        neighbors = self._first_neighbors(room["neighbors"], left_out)
        items = np.flatnonzero(mined.segment < SEGMENTS)[: room["items"]] if mined else _NONE
        named = [rows[side] for rows in neighbors.values() for side in ("product", "neighbor")]
        named += [mined.product[items]] if mined else []
        shown = np.unique(np.concatenate([_NONE, *named]))

        data: dict[str, Any] = self._fixed | {"leftOut": left_out}
        names = pc.utf8_slice_codeunits(products.names.take(shown), 0, _NAME_LENGTH)
        ids = products.ids.take(shown).cast(pa.string())
        distinct = names.filter(pc.not_equal(names, ids)).unique()
        data["products"] = {
            "ids": ids.to_pylist(),
            "names": distinct.to_pylist(),
            "nameSteps": _steps(places(names, distinct)),
            "category": products.category[shown].tolist(),
            "categories": products.categories,
        }
        data["neighbors"] = {
            kind: {
                "sizes": np.bincount(
                    shown.searchsorted(rows["product"]), None, len(shown)
                ).tolist(),
                "neighbor": shown.searchsorted(rows["neighbor"]).tolist(),
                "source": places(rows["source"], pa.array(SOURCES)).tolist(),
            }
            for kind, rows in neighbors.items()
        }
        if mined:
            data["mined"] = self._mined(mined, items, room, left_out)
            data["mined"]["items"]["productSteps"] = _steps(
                shown.searchsorted(mined.product[items])
            )
        return data

    def _mined(
        self, mined: Mined, items: np.ndarray, room: dict[str, int], left_out: list[str]
    ) -> dict[str, Any]:
        number = np.full(len(mined.count), -1)
        number[items] = np.arange(len(items))
        _note(left_out, self._segments, len(mined.baskets), "segments", "the largest")
        _note(left_out, len(items), len(number), "items", "the best-selling")
        pairs = self._pairs(mined, number, room["pairs"], left_out)

        def renumbered(rows: list[list[int]], figures: int) -> list[list[int]]:
            listed = number.tolist()
            rows = [row[:figures] + [listed[item] for item in row[figures:]] for row in rows]
            return [row for row in rows if -1 not in row]

        rules, bundles = renumbered(self._rules[: room["rules"]], 3), renumbered(self._bundles, 2)
        _note(left_out, len(bundles), self._bundle_count, "bundles", "the commonest and strongest")
        what = "rules that start from two or more items"
        _note(left_out, len(rules), self._rule_count, what, "the strongest")

        figures = mined.items.take(items)
        mean_count = pc.multiply(figures["mean_pair_support"], figures["basket_count"])
        return {
            "segments": about.segment_names(mined)[: self._segments] if mined.segmented else None,
            "baskets": mined.baskets[: self._segments].tolist(),
            "pairTotals": np.bincount(
                mined.segment[mined.pairs.one[self._rows]], minlength=self._segments
            )[: self._segments].tolist(),
            "itemTotals": np.bincount(mined.segment)[: self._segments].tolist(),
            "minConfidence": mined.run.manifest["settings"].get("min_confidence", 0),
            "habitRate": mined.pairs.habit_rate,
            "items": {
                "segment": mined.segment[items].tolist() if mined.segmented else None,
                "countSteps": _steps(mined.count[items]),
                "maxLift": _rounded(figures["max_lift"]),
                "meanPairCount": _rounded(mean_count),
                "partners": np.bincount(mined.pairs.one, minlength=len(number))[items].tolist(),
            },
            "pairs": pairs,
            "rules": rules,
            "bundles": bundles,
            "grids": self._grids,
        }

    def _pairs(
        self, mined: Mined, number: np.ndarray, room: int, left_out: list[str]
    ) -> dict[str, Any]:
        """Each pair once, under its rarer item: the other's number is then mostly short."""
        pairs = mined.pairs
        fit = (number[pairs.one[self._rows]] >= 0) & (number[pairs.other[self._rows]] >= 0)
        depth = max(1, int(np.bincount(self._depths[fit]).cumsum().searchsorted(room, "right")))
        rows = self._rows[fit & (self._depths < depth)]
        rows = rows[np.argsort(pairs.other[rows], kind="stable")]
        which = (
            f"in every sort order, at least the top {depth * highlights.DEEPER} partners of the "
            f"{highlights.DOTS:,} best-selling items and the top {depth} of the others"
        )
        cut = len(rows) < np.count_nonzero(fit)
        _note(left_out, len(rows), len(fit), "pairs", which if cut else "all among its items")
        return {
            "sizes": np.bincount(
                number[pairs.other[rows]], None, number.max(initial=-1) + 1
            ).tolist(),
            "partner": number[pairs.one[rows]].tolist(),
            "count": pairs.count[rows].tolist(),
            "customers": None if pairs.customers is None else pairs.customers[rows].tolist(),
        }

    def _first_neighbors(self, room: int, left_out: list[str]) -> dict[str, dict[str, Any]]:
        if not self._neighbors:
            return {}
        sizes = np.bincount(np.concatenate([rows["product"] for rows in self._neighbors.values()]))
        products = sizes.cumsum().searchsorted(room, "right")
        listed, what = np.count_nonzero(sizes[:products]), "lists of trained neighbors"
        _note(left_out, int(listed), int(np.count_nonzero(sizes)), what, "the best-sellers'")
        return {
            kind: {name: column[:end] for name, column in rows.items()}
            for kind, rows in self._neighbors.items()
            for end in [rows["product"].searchsorted(products)]
        }


def _note(left_out: list[str], kept: int, total: int, what: str, which: str) -> None:
    if kept < total:
        left_out.append(f"The page holds {kept:,} of the {total:,} {what}: {which}.")


def _steps(values: np.ndarray) -> list[int]:
    return np.diff(values, prepend=0).tolist()


def _rounded(column: pa.ChunkedArray) -> list[float]:
    """Enough digits to place a dot; 0 for null."""
    return [
        round(value, 2 if value < 100 else None) for value in numbers(column.fill_null(0)).tolist()
    ]
