"""The back-test's rows, and its outcome in one sentence."""

from __future__ import annotations

from typing import Any

from basket_spark.storage.saved_run import SavedRun
from basket_spark.tables.model import BASELINE

# The task that the verdict is about is the first of these that was tested.
_FINDS = {
    "cart": "found a cart's missing item",
    "product_page": "found another item of the basket",
    "cart_with_history": "found a cart's missing item",
    "next_basket": "found an item of the next basket",
    "rating": "",
}
_PLACES = {
    "cart": "carts",
    "product_page": "product pages",
    "cart_with_history": "carts with history",
    "next_basket": "next baskets",
    "rating": "ratings",
}


def backtest(run: SavedRun) -> dict[str, Any] | None:
    """`rows` of `metrics`, the `method` under test, and a `verdict` with its exceptions."""
    rows = run.read("metrics").to_pylist()
    method = next(iter(run.manifest["models"]))  # the others are only there for comparison
    judged = [
        row for row in rows if row["metric"] in ("hit_rate", "rmse") and row["method"] != BASELINE
    ]
    if not judged:
        return None
    row = min(judged, key=lambda row: (row["method"] != method, list(_FINDS).index(row["task"])))
    exceptions = "".join(
        f"; for {_PLACES[other['task']]} it is {other['verdict']}"
        for other in judged
        if other["method"] == row["method"] and other["verdict"] != row["verdict"]
    )
    return {"rows": rows, "method": row["method"], "verdict": f"{_finding(row)}{exceptions}."}


def _finding(row: dict[str, Any]) -> str:
    value, baseline = row["value"], row["baseline"]
    judged = f"The {row['method']} model is {row['verdict']} than"
    chance = ", a gap that chance could give" if row["verdict"] == "no better" else ""
    if row["metric"] == "rmse":
        return (
            f"{judged} each item's mean rating: its typical error over {row['cases']:,} ratings "
            f"was {value:.2f}, against {baseline:.2f}{chance}"
        )
    return (
        f"{judged} best-sellers: its top {row['k']} {_FINDS[row['task']]} in {value:.1%} of "
        f"{row['cases']:,} cases, against {baseline:.1%}{chance}"
    )
