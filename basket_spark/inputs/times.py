"""From cells to times. A time is the clock's reading as written: a zone after it is ignored."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basket_spark.errors import InputError
from basket_spark.inputs.values import NULL_KEYS, distinctly, mask, texts
from basket_spark.options.inputs import PERIODS

TIME = pa.timestamp("us")

_SECOND = 10**6
_EPOCH = datetime(1970, 1, 1)
_EXCEL_EPOCH = 25_569  # the serial number of 1970-01-01
_CLOCK = (
    r"(?i)^(?P<date>.*?)(?:(?:T|,? +|_)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d(?:\.\d+)?))? ?(?:(?P<half>[AP])\.? ?M\.?)?"
    r" ?(?:[A-Z]{1,4})? ?(?:[+-][\d:]+)?)?$"
)
_PLAIN_DATES = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y", "%d %b %y", "%Y %b %d")
_ORDERED_DATES = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d",),
}


def times(column: pa.Array, order: str | None, pattern: str | None) -> tuple[pa.Array, np.ndarray]:
    """The column as times, with null for a blank, and which cells are neither."""
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        if getattr(column.type, "tz", None):
            column = pc.local_timestamp(column)
        return column.cast(TIME, safe=False), np.zeros(len(column), bool)
    encoded = column.dictionary_encode()
    cells = texts(encoded.dictionary, NULL_KEYS)
    parsed = _by_pattern(cells, pattern) if pattern else _as_usual(cells, order)
    unreadable = pc.and_(cells.is_valid(), parsed.is_null())
    return parsed.take(encoded.indices), mask(unreadable.take(encoded.indices))


def ordered_dates(column: pa.Array) -> list[str]:
    """The distinct dates in a column of text that mean nothing without an order, like 1/2/2024."""
    cells = texts(column.unique(), NULL_KEYS)
    found = pc.extract_regex(cells, r"^(?P<date>\d\d?[-/. ]+\d\d?[-/. ]+\d\d(?:\d\d)?)(?:\D|$)")
    return found.drop_null().field("date").unique().to_pylist()


def date_order(dates: Sequence[str]) -> str | None:
    """Whether the day or the month comes first in these `ordered_dates`, if they show it."""
    only: dict[str, str] = {}
    for date in sorted(dates):
        fitting = [order for order in ("dmy", "mdy") if _date(date, order) is not None]
        if len(fitting) == 1:
            only.setdefault(fitting[0], date)
    if len(only) > 1:
        raise InputError(
            f"Some dates have the day first ({only['dmy']}) and some the month ({only['mdy']}). "
            "Mend the export, or give --date-order and --skip-malformed."
        )
    order = next(iter(only), None)
    if order and _span(dates, "ymd") < _span(dates, order) < np.inf:
        raise InputError(
            f"Dates like {only[order]} could have the year first. Give --date-order ymd or "
            f"--date-order {order}."
        )
    return order


def periods(moments: pa.Array, period: str) -> pa.Array:
    """The label of each time's month, week or other period."""

    def label(starts: pa.Array) -> pa.Array:
        labels = [
            start.strftime(PERIODS[period]) + (f"{(start.month + 2) // 3}" * (period == "quarter"))
            for start in starts.to_pylist()
        ]
        return pa.array(labels, pa.string()).dictionary_encode()

    return distinctly(pc.floor_temporal(moments, unit="hour" if period == "hour" else "day"), label)


def _span(dates: Sequence[str], order: str) -> float:
    """From the first date to the last, if all of them can be read in this order."""
    days = [day for date in dates if (day := _date(date, order)) is not None]
    return max(days) - min(days) if len(days) == len(dates) else np.inf


def _as_usual(cells: pa.Array, order: str | None) -> pa.Array:
    try:
        return pc.replace_substring(cells, " UTC", "").cast(TIME)
    except pa.ArrowInvalid:
        pass
    numeric = pc.match_substring_regex(cells, r"^\d+([.,]\d+)?$")
    as_number = pc.replace_substring(pc.if_else(numeric, cells, None), ",", ".").cast(pa.float64())
    parts = pc.extract_regex(pc.if_else(numeric, None, cells), _CLOCK)
    date, hour, minute, second, half = parts.flatten()

    def count(digits: pa.Array) -> np.ndarray:
        padded = pc.utf8_lpad(digits.fill_null(""), 1, "0")
        return padded.cast(pa.float64()).to_numpy(zero_copy_only=False)

    hours = count(hour)
    half = pc.utf8_upper(half)
    hours = np.where(mask(pc.not_equal(half, "")), hours % 12, hours)
    hours += 12 * mask(pc.equal(half, "P"))
    clock = np.rint((hours * 3600 + count(minute) * 60 + count(second)) * _SECOND).astype(np.int64)
    days = distinctly(date, lambda all: pa.array([_date(d, order) for d in all.to_pylist()], "i8"))
    return pc.coalesce(pc.add(days, clock).cast(TIME), _from_numbers(as_number))


@lru_cache(maxsize=1 << 16)
def _date(text: str, order: str | None) -> int | None:
    """Microseconds from 1970 to the start of the day."""
    words = re.sub(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b", "", text)
    words = re.sub(r"(?i)(?<=sep)t\b", "", words)
    words = re.sub(r"[-/.,\s年月日]+", " ", words).strip()
    for pattern in (*_ORDERED_DATES.get(order or "", ()), *_PLAIN_DATES):
        try:
            return (datetime.strptime(words, pattern) - _EPOCH) // timedelta(microseconds=1)
        except ValueError:
            continue
    return None


def _from_numbers(column: pa.Array) -> pa.Array:
    """Spreadsheet serials, 20240131 and Unix times, which from 1974 to 2099 never overlap."""
    number = column.to_numpy(zero_copy_only=False)
    micros = np.full(len(number), np.nan)
    serial = (number >= 27_000) & (number < 73_000)
    micros[serial] = np.rint((number[serial] - _EXCEL_EPOCH) * 86_400) * _SECOND
    for per_second in (1, 1e3, 1e6, 1e9):
        unix = (number >= 1.2e8 * per_second) & (number < 4.1e9 * per_second)
        micros[unix] = number[unix] * (_SECOND / per_second)
    parsed = pa.array(np.rint(micros), from_pandas=True).cast(pa.int64(), safe=False).cast(TIME)
    for scale, pattern in ((1, "%Y%m%d"), (1e6, "%Y%m%d%H%M%S")):
        compact = (number >= 1974_00_00 * scale) & (number < 2100_00_00 * scale)
        if compact.any():
            digits = pc.if_else(compact, column, None).cast(pa.int64(), safe=False)
            parsed = pc.coalesce(parsed, _by_pattern(digits.cast(pa.string()), pattern))
    return parsed


def _by_pattern(cells: pa.Array, pattern: str) -> pa.Array:
    import pandas as pd

    own = pattern
    cells = (
        pc.replace_substring_regex(cells, r" ?(Z|[+-]\d\d:?\d\d)$", "") if "%z" in own else cells
    )
    own = re.sub(" ?%z", "", own)
    if not re.search("%[YyG]", own):  # a leap year, so that 29 February is a date
        cells, own = pc.binary_join_element_wise("2000", cells, " "), f"%Y {own}"
    try:
        parsed = pd.to_datetime(cells.to_pandas(), format=own, errors="coerce")
    except (ValueError, re.error) as error:
        raise InputError(f"--time-format {pattern} is no strptime pattern: {error}") from None
    return pa.Array.from_pandas(parsed.dt.tz_localize(None)).cast(TIME, safe=False)
