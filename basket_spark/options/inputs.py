"""The settings that say how order lines are read."""

import codecs
import csv
import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time

from basket_spark.errors import InputError
from basket_spark.options.actions import ACTION_WEIGHTS, IGNORE, SEARCH_BONUS, action_of
from basket_spark.options.declare import REQUIRED, Options, flag, option

PERIODS = {
    "year": "%Y",
    "quarter": "%Y-Q",
    "month": "%Y-%m",
    "week": "%G-W%V",
    "day": "%Y-%m-%d",
    "weekday": "%A",
    "hour": "%H",
}
_QUOTES = ("doubled", "backslash", "none")
DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}


def _column(help: str) -> str | None:
    return option(None, help, metavar="COLUMN")


@dataclass(frozen=True, kw_only=True)
class LineOptions(Options):
    """What the columns mean and which lines count: the keywords of `to_baskets`."""

    layout: str | None = option(
        None,
        "a row is an order line, a basket's items, or a basket with a 0/1 column an item",
        choices=("lines", "baskets", "matrix"),
    )
    basket_col: tuple[str, ...] = option((), "names the basket; repeatable", metavar="COLUMN")
    item_col: str | None = _column("names the item")
    customer_col: str | None = _column("names the customer; `none` if no column does")
    time_col: str | None = _column("holds the date or time; or `none`")
    quantity_col: str | None = _column("holds the quantity, which must be above 0; or `none`")
    rating_col: str | None = _column("holds a rating; or `none`")
    action_col: str | None = _column("holds an event's action, such as view or cart; or `none`")
    search_col: str | None = _column("is true for events that came from a search")
    item_separator: str | None = option(None, "splits a cell into several items", metavar="TEXT")
    visit_gap: float | None = option(
        None, "a customer's basket ends after a longer pause than this", metavar="MINUTES", low=0
    )
    date_order: str | None = option(
        None, "how to read 01/02/03 (default: from the data)", choices=("dmy", "mdy", "ymd")
    )
    time_format: str | None = option(None, "a strptime pattern for the times", metavar="PATTERN")
    decimal: str | None = option(
        None, "the decimal mark (default: from the data)", choices=("point", "comma")
    )
    actions: tuple[str, ...] = option(
        (), "what the action codes mean, as in 0=view,1=purchase,9=ignore", metavar="CODE=ACTION"
    )
    action_weights: tuple[str, ...] = option(
        (), "other weights than view=1,wishlist=2,cart=3,purchase=5", metavar="ACTION=WEIGHT"
    )
    search_bonus: float = option(
        SEARCH_BONUS, "added to the weight by --search-col", metavar="W", low=0
    )
    since: str | None = option(None, "keep lines from this date or time on", metavar="DATE")
    until: str | None = option(None, "keep lines up to and including this one", metavar="DATE")
    where: tuple[str, ...] = option(
        (), "keep lines that meet this SQL condition; repeatable", metavar="CONDITION"
    )
    exclude_items: tuple[str, ...] = option(
        (), "drop these items, separated by commas; repeatable", metavar="ITEMS"
    )
    max_basket_size: int | None = option(
        None, "drop baskets with more items than this", metavar="N", low=1
    )
    merge_case: bool = option(False, "treat item ids that differ only in letter case as one")
    level: str | None = _column("use this column of the lines or the catalogue as the item")
    by: str | None = _column(f"analyse each value apart; also {', '.join(PERIODS)}")
    skip_malformed: bool = option(False, "count rows that cannot be read, instead of stopping")

    def check(self) -> None:
        since, until = self.period()
        if since and until and since > until:
            raise InputError(f"--since {self.since} is after --until {self.until}.")
        if self.item_separator == "":
            raise InputError("--item-separator is empty.")
        known = [*self.weights_of_actions(), IGNORE]
        for code, action in _assignments("actions", self.actions).items():
            if self.action(code) not in known:
                raise InputError(f"--actions {code}={action}: use one of {', '.join(known)}.")

    def period(self) -> tuple[datetime | None, datetime | None]:
        """The first and the last moment that are kept."""
        return _moment("since", self.since, time.min), _moment("until", self.until, time.max)

    def excluded(self) -> list[str]:
        """The items of --exclude-items."""
        return _listed(self.exclude_items)

    def action(self, word: str) -> str | None:
        """The action, or `ignore`, that a word or code in the log stands for."""
        word = _assignments("actions", self.actions).get(word.lower(), word.lower())
        return word if word == IGNORE or word in self.weights_of_actions() else action_of(word)

    def weights_of_actions(self) -> dict[str, float]:
        """The weight of each action."""
        weights = dict(ACTION_WEIGHTS)
        for action, text in _assignments("action_weights", self.action_weights).items():
            usual = action_of(action)  # `ignore` is many words, and only this one is meant
            action = usual if usual and usual != IGNORE else action
            try:
                weights[action] = float(text)
            except ValueError:
                weights[action] = math.nan
            if not 0 <= weights[action] < 1e9:
                raise InputError(f"--action-weights {action}={text}: give a number from 0 up.")
        return weights


@dataclass(frozen=True, kw_only=True)
class InputOptions(LineOptions):
    """Input."""

    input: tuple[str, ...] = option(
        REQUIRED, "files, folders or globs, or table:NAME", metavar="INPUT", positional=True
    )
    catalog: str | None = option(None, "a table of item names and categories", metavar="PATH")
    catalog_item_col: str | None = _column("names the item in the catalogue")
    name_col: str | None = _column("describes the item, in the catalogue or the lines; or `none`")
    category_col: str | None = _column("holds the item's category, likewise")
    delimiter: str | None = option(
        None, f"{', '.join(DELIMITERS)} or a character (default: from the data)", metavar="D"
    )
    quotes: str | None = option(None, "how a quote is written inside quotes", choices=_QUOTES)
    encoding: str | None = option(None, "of the text, such as cp1252", metavar="NAME")
    catalog_encoding: str | None = option(None, "of the catalogue, if another", metavar="NAME")
    catalog_delimiter: str | None = option(None, "of the catalogue", metavar="D")
    catalog_quotes: str | None = option(None, "of the catalogue", choices=_QUOTES)
    header: bool | None = option(None, "whether the first row names the columns")
    skip_rows: int | None = option(None, "rows above the table", metavar="N", low=0)
    skip_cols: int | None = option(
        None, "columns before a basket's items, such as its number", metavar="N", low=0, high=1000
    )
    sheet: str | None = option(None, "the sheet of a workbook", metavar="NAME")
    catalog_sheet: str | None = option(None, "the catalogue's sheet", metavar="NAME")

    def check(self) -> None:
        super().check()
        if not self.input or not all(self.input):
            raise InputError("The input is empty: give a file, a folder or a glob.")
        mark = self.delimiter_mark()
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n'):
            raise InputError(f"--delimiter takes {', '.join(DELIMITERS)} or one ASCII character.")
        for name in filter(None, (self.encoding, self.catalog_encoding)):
            try:
                "".encode(codecs.lookup(name).name)
            except LookupError:
                raise InputError(f"--encoding {name} is unknown. Try utf-8 or cp1252.") from None

    def delimiter_mark(self) -> str | None:
        """The character that --delimiter stands for."""
        return self.delimiter and (DELIMITERS | {"\\t": "\t"}).get(self.delimiter, self.delimiter)


def _moment(name: str, text: str | None, clock: time) -> datetime | None:
    if text is None:
        return None
    try:
        if len(text) <= len("2024-01-31"):
            return datetime.combine(date.fromisoformat(text), clock)
        return datetime.fromisoformat(text).replace(tzinfo=None)
    except ValueError:
        example = "2024-01-31 or 2024-01-31T18:00"
        raise InputError(f"{flag(name)} takes a date like {example}, not {text!r}.") from None


def _listed(values: Iterable[str]) -> list[str]:
    rows = csv.reader("\n".join(values).splitlines(), skipinitialspace=True)
    return [cell.strip() for row in rows for cell in row if cell.strip()]


def _assignments(name: str, values: Iterable[str]) -> dict[str, str]:
    pairs = [entry.lower().rpartition("=") for entry in _listed(values)]
    for key, _, value in pairs:
        if not key:
            raise InputError(f"{flag(name)} takes NAME=VALUE, not {value!r}.")
    return {key.strip(): value.strip() for key, _, value in pairs}
