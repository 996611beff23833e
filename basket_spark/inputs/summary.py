"""Telling the user how the input was read."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from basket_spark import terminal
from basket_spark.ids import tidy
from basket_spark.inputs import names, values
from basket_spark.inputs.catalog import usual_case
from basket_spark.inputs.cleaning import EXCLUDED
from basket_spark.inputs.columns import OPTIONAL_ROLES
from basket_spark.inputs.grouping import SHARED
from basket_spark.inputs.ledger import in_words
from basket_spark.inputs.read import Input
from basket_spark.kernels.arrays import whole
from basket_spark.vocabulary import LABELS

_LAYOUTS = {
    "lines": "one order line a row",
    "baskets": "one basket a row",
    "matrix": "one basket a row, one column an item",
}
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


def print_input(read: Input) -> None:
    """Print the reading chosen, the ledger, the sizes and anything that looks amiss."""
    items = whole(read.baskets.item_counts["item"]).unique()
    terminal.result(f"Read as: {_format(read.reading)}")
    terminal.result(f"Columns: {_columns(read.reading)}")
    terminal.result(f"Ledger:  {in_words(read.ledger)}")
    terminal.result(f"Found:   {read.baskets.count:,} baskets, {len(items):,} items")
    for remark in _remarks(read, items):
        terminal.result(f"Note:    {remark}")


def _format(reading: dict[str, Any]) -> str:
    files, above = reading.get("files", 1), reading.get("rows_above")
    parts: list[Any] = [
        reading["format"],
        reading.get("encoding"),
        files > 1 and f"{files:,} files",
        reading.get("header") is False and "no header",
        above and f"starting at row {above + 1}",
        _LAYOUTS[reading["layout"]],
    ]
    return ", ".join(filter(None, parts))


def _columns(reading: dict[str, Any]) -> str:
    chosen: dict[str, Any] = {
        "basket": " + ".join(reading.get("basket", ["the row"])),
        "item": names.listing(reading["items"], 3),
        **{role: reading.get(role) for role in (*OPTIONAL_ROLES, *LABELS, "level", "by")},
    }
    if skipped := [name for name in reading.get("before_items", ()) if name not in chosen.values()]:
        chosen["not items"] = names.listing(skipped)
    if reading["visit_gap"] is not None:
        chosen["basket"] += f" (cut at pauses over {reading['visit_gap']:g} minutes)"
    if "clock" in reading:
        chosen["time"] += f" + {reading['clock']}"
    if reading["date_order"]:
        chosen["time"] += f" ({_ORDERS[reading['date_order']]})"
    return "; ".join(f"{role} = {name}" for role, name in chosen.items() if name)


def _remarks(read: Input, items: pa.Array) -> Iterator[str]:
    baskets, options = read.baskets, read.options
    if items.type == pa.string() and len(pc.utf8_lower(items).unique()) < len(items):
        usual = usual_case(baskets.item_counts)
        other = items.filter(pc.not_equal(values.respelt(items, usual), items)).sort()
        yield (
            f"{len(usual):,} ids also occur in another letter case, such as {other[0]} and "
            f"{values.respelt(other[:1], usual)[0]}. They are kept apart; --merge-case unites them."
        )
    if items.type == pa.string():
        floats = items.filter(pc.ends_with(items, ".0"))
        if twins := floats.filter(pc.is_in(pc.utf8_slice_codeunits(floats, 0, -2), items)).sort():
            yield f"{len(twins):,} ids such as {twins[0]} also occur without .0, as other items."
    if shared := baskets.tallies[SHARED]:
        yield (
            f"{shared:,} baskets have lines of several customers. If order numbers are reused, "
            "add the store or the date as a second --basket-col."
        )
    if baskets.size == baskets.count > 1 and not options.max_basket_size:
        yield "Every basket has one item. Check --basket-col and --delimiter."
    excluded = map(tidy, options.excluded())
    if unseen := [item for item in excluded if EXCLUDED + item not in baskets.tallies]:
        yield f"No line has these items of --exclude-items: {names.listing(unseen, 10)}."
    if read.listed is not None:
        missing = items.filter(pc.invert(pc.is_in(items, read.listed))).sort()
        if len(missing):
            yield f"{len(missing):,} items are not in the catalogue, such as {missing[0]}."
