"""What the page says about the runs themselves, and what it must not say.

The page gets mailed. So a setting's text is shown only if it is known to hold no customer id and
no secret, and segments lose their names if they are customers.
"""

from __future__ import annotations

import re
from pathlib import PurePosixPath
from typing import Any

from basket_spark.inputs.names import CUSTOMER, ID, candidates, fold
from basket_spark.options.declare import flag
from basket_spark.report.results import Mined, Results
from basket_spark.report.verdict import backtest
from basket_spark.storage.manifest import Manifest

_HARMLESS = re.compile(
    r".*_col|by|level|layout|engine|method|against|since|until|date_order|time_format|decimal"
    r"|actions|action_weights|exclude_items|item_separator|delimiter|quotes|.*encoding"
)
_PERSONAL = re.compile(
    r".*(mail|phone|mobile|card)(address|number|num|no|nr|id|hash|md5|sha\d*)?|name|surname|u?uid"
    rf"|.*({CUSTOMER}|hshd|contact|loyalty|person|guest|subscriber|patient|account|device|cookie)"
    rf"(pseudo|unique)?({ID}|name|hash|token)"
    r"|.*(full|first|last|billing|shipping)(name|address|street)"
)
_ADDRESS = re.compile(r"\S@\S+\.\w")
_NOT_SHOWN = "set, but not shown"


def describe(results: Results) -> dict[str, Any]:
    """`runs`, each with tables of facts to show, and the `backtest` if there is one."""
    tested = results.runs.get("evaluate")
    return {
        "runs": [_run(run.manifest) for run in results.runs.values()],
        "backtest": tested and backtest(tested),
    }


def segment_names(mined: Mined) -> list[str]:
    """The segments' names or, where each is a customer, numbers in their place."""
    manifest, customers = mined.run.manifest, mined.pairs.customers
    settings, reading = manifest["settings"], manifest["reading"]
    names = mined.segments.to_pylist()
    columns = {fold(name) for name in (settings.get("by"), reading.get("by")) if name}
    customer_columns = (settings.get("customer_col"), reading.get("customer"))
    if (
        columns & {fold(name) for name in customer_columns if name}
        or candidates("customer", list(columns))
        or any(map(_PERSONAL.fullmatch, columns))
        or any(map(_ADDRESS.search, names))
        or (customers is not None and customers.max(initial=0) == 1)
    ):
        return [f"Segment {number + 1}" for number in range(len(names))]
    return names


def _run(manifest: Manifest) -> dict[str, Any]:
    ledger, settings = manifest["ledger"], manifest["settings"]
    if threshold := manifest.get("threshold"):  # as it was applied, even if it was not given
        settings = settings | {"min_count": threshold["min_count"]}
    lines = [
        ("Read", ledger["read"]),
        ("Used", ledger["used"]),
        ("Repeats of an item in its basket", ledger["repeated"]),
        *((f"Dropped: {reason}", count) for reason, count in ledger["dropped"].items()),
    ]
    return {
        "verb": manifest["verb"],
        "finished": manifest["finished"],
        "baskets": manifest["baskets"],
        "sections": {
            "Input lines": lines,
            "Columns read": [
                (role, ", ".join(names) if isinstance(names, list) else names)
                for role in ("basket", "items", "customer", "time", "quantity", "name", "category")
                if (names := manifest["reading"].get(role)) and len(str(names)) < 200
            ],
            "Rows written": list(manifest["rows"].items()),
            "Settings": [
                (name if name == "input" else flag(name), _shown(name, value))
                for name, value in sorted(settings.items(), key=lambda entry: entry[0] != "input")
                if value is not None and value is not False and value != []
            ],
        },
    }


def _shown(name: str, value: Any) -> str:
    if isinstance(value, int | float):
        return "yes" if value is True else f"{value:,.10g}"
    values = value if isinstance(value, list) else [value]
    if _HARMLESS.fullmatch(name):
        return ", ".join(map(str, values))
    if name in ("input", "catalog") and len(values) == 1:
        file = PurePosixPath(values[0]).name
        if re.fullmatch(r"[\w .*()-]+", file):  # no key=value folder, query or credentials
            return file
    return _NOT_SHOWN
