"""The parts of a `mine` run that most deserve room on the page."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basket_spark.report.ranking import ranks
from basket_spark.report.results import Mined, numbers

DOTS = 2500  # the most dots on the map; these items keep more of their partners
DEEPER = 10
_LISTED_PAIRS = 2000
_GRID_CELLS, _GRID_SIDE = 30_000, 24


def pair_depths(mined: Mined) -> tuple[np.ndarray, np.ndarray]:
    """One row of `pairs` for each pair, and how deep a reader must look to meet that pair.

    The pairs below depth n hold every item's first n partners in each order that the page has
    (a best-seller's first `DEEPER` × n), and the head of each list of top pairs.
    """
    pairs = mined.pairs
    across = mined.category[pairs.one] != mined.category[pairs.other]
    depth = pairs.rank.copy()
    for scores in (pairs.llr, pairs.lift, pairs.count):
        np.minimum(depth, ranks(pairs.one, scores), out=depth)
    depth[across] = np.minimum(
        depth[across], ranks(pairs.one[across], pairs.llr[across], pairs.strong[across])
    )
    depth[pairs.one < DOTS] //= DEEPER

    rows = np.flatnonzero(pairs.one < pairs.other)
    back = np.flatnonzero(pairs.one > pairs.other)
    back = back[np.argsort(pairs.other[back] * len(mined.count) + pairs.one[back])]
    depth = np.minimum(depth[rows], depth[back])
    segment, llr, strong = mined.segment[pairs.one[rows]], pairs.llr[rows], pairs.strong[rows]
    listed = max(100, _LISTED_PAIRS // max(1, len(mined.baskets)))
    for scores, ahead in (
        (llr, strong),
        (llr, strong & across[rows]),
        (-llr, None),
        (pairs.count[rows], None),
        (pairs.lift[rows], None),
    ):
        depth[ranks(segment, scores, ahead) < listed] = 0
    return rows, depth


def longer_rules(mined: Mined, most: int) -> tuple[list[list[int]], int]:
    """The best rules with two or more items on the left, and how many there are in all.

    A rule is its count, its antecedent's count, its consequent and then its antecedent. The page
    makes the shorter rules from its pairs.
    """
    columns = ["consequent", "count", "antecedent_count", "llr"]
    best: list[pa.Table] = []
    total = 0
    for rows, segments in _longer(mined, "rules", "antecedent", 2, columns):
        total += len(rows)
        consequent = mined.find(rows["consequent"], segments)
        found = {
            "items": rows["items"],
            "consequent": consequent,
            "count": rows["count"],
            "antecedent_count": rows["antecedent_count"],
            "score": numbers(rows["llr"]) / mined.baskets[segments],
            "tie": numbers(rows["tie"]) + consequent,
        }
        best = [_top([*best, pa.table(found)], "score", most)]
    names = ("count", "antecedent_count", "consequent", "items")
    return [
        [*figures, *items]
        for table in best
        for *figures, items in zip(*(table[name].to_pylist() for name in names), strict=True)
    ], total


def bundles(mined: Mined, most: int) -> tuple[list[list[int]], int]:
    """The commonest and the most surprising sets of three or more: a count, then the items."""
    best: dict[str, list[pa.Table]] = {"support": [], "surprise": []}
    total = 0
    for rows, segments in _longer(mined, "itemsets", "items", 3, ["count"]):
        total += len(rows)
        items, support = rows["items"], numbers(rows["count"]) / mined.baskets[segments]
        shares = np.log(mined.count / mined.baskets[mined.segment])[numbers(items.values)]
        log_chance = np.add.reduceat(shares, numbers(items.offsets)[:-1])
        log_lift = np.maximum(np.log(support) - log_chance, 0)
        surprise = support * (log_lift - 1 + np.exp(-log_lift))  # half the Poisson deviance
        found = pa.Table.from_batches([rows]).append_column("support", [support])
        found = found.append_column("surprise", [surprise])
        best = {by: [_top([*kept, found], by, most)] for by, kept in best.items()}
    chosen = {
        (row["count"], *sorted(row["items"]))
        for kept in best.values()
        for table in kept
        for row in table.select(["count", "items"]).to_pylist()
    }
    return [list(bundle) for bundle in sorted(chosen, reverse=True)], total


def with_habits(mined: Mined, rows: list[list[int]], figures: int) -> list[list[int]]:
    """Rules or bundles, each led by 1 if two of its items are the habit of a few customers.

    No more customers can have had the whole set. A row's items follow its first `figures`.
    """
    pairs = mined.pairs
    habits = set(
        zip(*(side[pairs.habit].tolist() for side in (pairs.one, pairs.other)), strict=True)
    )
    return [[int(not habits.isdisjoint(combinations(row[figures:], 2))), *row] for row in rows]


def category_grids(mined: Mined, segments: int) -> list[dict[str, Any]]:
    """For each of the first segments, its largest categories and a square of figures on them.

    `strong` counts the strong pairs between two categories. `lift` is the baskets of all their
    frequent pairs, over the baskets that chance would give those pairs.
    """
    pairs, width = mined.pairs, len(mined.products.categories)
    if not (width and segments):
        return []
    side = min(width, _GRID_SIDE, int((_GRID_CELLS / segments) ** 0.5))
    known = (mined.category >= 0) & (mined.segment < segments)
    cell = mined.segment[known] * width + mined.category[known]
    sales = np.bincount(cell, mined.count[known], segments * width).reshape(segments, width)
    largest = np.argsort(-sales, axis=1, kind="stable")
    place = np.full(len(known), side)
    place[known] = np.argsort(largest, axis=1).ravel()[cell]

    first, second = place[pairs.one], place[pairs.other]
    rows = (first < side) & (second < side) & ((first != second) | (pairs.one < pairs.other))
    cells = ((mined.segment[pairs.one] * side + first) * side + second)[rows]
    strong, seen, chance = (
        np.bincount(cells, weights[rows], segments * side * side).reshape(segments, side, side)
        for weights in (pairs.strong, pairs.count, pairs.count / pairs.lift)
    )
    lift = np.round(seen / np.maximum(chance, 1e-300), 2)
    return [
        {
            "categories": largest[n, :size].tolist(),
            "strong": strong[n, :size, :size].astype(int).tolist(),
            "lift": lift[n, :size, :size].tolist(),
            "total": int(total),
        }
        for n, total in enumerate(np.count_nonzero(sales, axis=1))
        for size in [min(side, total)]
    ]


def _longer(
    mined: Mined, table: str, lists: str, size: int, columns: list[str]
) -> Iterator[tuple[pa.RecordBatch, np.ndarray]]:
    """The rows whose list has `size` or more, with it as `items` numbers, and their segments."""
    for batch in mined.run.batches(table, ["segment", lists, *columns], rows=1 << 20):
        batch = batch.filter(pc.greater_equal(pc.list_value_length(batch[lists]), size))
        if not len(batch):
            continue
        segments, offsets = mined.segments_of(batch), numbers(batch[lists].offsets)
        offsets = offsets - offsets[0]
        items = mined.find(batch[lists].flatten(), np.repeat(segments, np.diff(offsets)))
        scrambled = items * 0x2545F4914F6CDD1D  # ties must not depend on the order of the files
        added = {
            "items": pa.ListArray.from_arrays(offsets, items),
            "tie": np.add.reduceat(scrambled ^ (scrambled >> 29), offsets[:-1]),
        }
        yield pa.RecordBatch.from_pydict({name: batch[name] for name in columns} | added), segments


def _top(tables: list[pa.Table], by: str, most: int) -> pa.Table:
    rows = pa.concat_tables(tables).combine_chunks()
    return rows.take(pc.select_k_unstable(rows, most, [(by, "descending"), ("tie", "ascending")]))
