"""From cells to ids, numbers and flags. Text is worked on once for each distinct value."""

import re
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basket_spark.errors import InputError
from basket_spark.ids import WHOLE_NUMBER, tidy
from basket_spark.inputs.limits import MAX_ID_LENGTH
from basket_spark.kernels.arrays import whole

# What databases and spreadsheets write for an empty cell. NA can be an item or a region.
NULLS = ("", "NULL", "\\N", "#N/A")
NULL_KEYS = (*NULLS, "null", "NA", "N/A", "n/a", "NaN", "nan", "None", "NaT", "<NA>", "(not set)")

_NO_TEXT = pa.scalar(None, pa.string())
_ROUNDED_BY_EXCEL = r"^\d([.,]\d+)?E\+\d\d$"
_DECIMAL_COMMA = r"^[^,]*\d,(\d{1,2}|\d{4,})(\D|$)|\.\d{3},|^-?0,"
_DECIMAL_POINT = r"^[^.]*\d\.(\d{1,2}|\d{4,})($|[^\d.,])|,\d{3}[.,]|^-?0\."
_NUMBER = re.compile(
    r"(?P<open>[-(+]?)\s*[$€£¥]?\s*(?P<sign>-?)(?P<digits>[\d.,' ]*\d\.?(?:[eE][-+]?\d{1,3})?)"
    r"\s*(?:[$€£¥%]|[^\W\d]+\.?)?\s*(?P<close>[-)]?)"
)
NO, YES = ("0", "0.0", "false", "f", "no", "n", "?"), ("true", "t", "yes", "y", "x")


def is_text(kind: pa.DataType) -> bool:
    """Whether a column of this type holds text."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def is_list(kind: pa.DataType) -> bool:
    """Whether a column of this type holds arrays."""
    return pa.types.is_list(kind) or pa.types.is_large_list(kind)


def mask(condition: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Where a boolean column is true."""
    return whole(condition).fill_null(False).to_numpy(zero_copy_only=False)


def distinctly(column: pa.Array, convert: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """`convert(column)`, computed on the distinct values."""
    encoded = column.dictionary_encode()
    return convert(encoded.dictionary).take(encoded.indices)


def texts(values: pa.Array, nulls: Sequence[str] = NULLS) -> pa.Array:
    """The values as tidy text, with null for a blank."""
    if pa.types.is_timestamp(values.type):
        values = pc.replace_substring_regex(values.cast(pa.string()), r"\.0+(Z?)$", r"\1")
    elif pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
    try:
        values = values.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(f"A column of type {values.type} cannot be read as text.") from None
    untidy = pc.invert(pc.ascii_is_printable(values)).fill_null(False)
    if pc.any(untidy).as_py():
        tidied = [tidy(text) for text in values.filter(untidy).to_pylist()]
        values = pc.replace_with_mask(values, untidy, pa.array(tidied, pa.string()))
    values = pc.ascii_trim_whitespace(values)
    blank = pc.is_in(values, pa.array(nulls, pa.string()))
    return pc.if_else(blank, _NO_TEXT, values) if pc.any(blank).as_py() else values


def id_type(kind: pa.DataType) -> pa.DataType:
    """The type of the ids in a column of this type. Floats are integers that had gaps."""
    kind = kind.value_type if is_list(kind) or pa.types.is_dictionary(kind) else kind
    if pa.types.is_signed_integer(kind):
        return kind
    if pa.types.is_floating(kind) or kind in (pa.uint8(), pa.uint16(), pa.uint32()):
        return pa.int64()
    return pa.string()


def ids(column: pa.Array, kind: pa.DataType, name: str, nulls: Sequence[str] = NULLS) -> pa.Array:
    """The column `name` as ids of type `kind`, with null for a blank. Text is a dictionary."""
    if pa.types.is_nested(column.type):
        raise InputError(f"The column {name!r} holds {column.type}, not ids.")
    if pa.types.is_dictionary(column.type) and kind != pa.string():
        column = column.dictionary_decode()
    if kind != pa.string():
        return _integers(column, kind, name)
    encoded = column.dictionary_encode()
    distinct = texts(encoded.dictionary, nulls)
    _check_ids(distinct, name)
    return recoded(encoded, distinct)


def recoded(encoded: pa.DictionaryArray, values: pa.Array) -> pa.DictionaryArray:
    """The column with other values in its dictionary, which may repeat or be null."""
    indices = encoded.indices.cast(pa.int32())
    if values.null_count or not values.equals(encoded.dictionary):
        again = values.dictionary_encode()
        indices, values = again.indices.take(indices), again.dictionary
    return pa.DictionaryArray.from_arrays(indices, values, safe=False)


def keys(column: pa.Array, kind: pa.DataType, name: str, as_floats: bool) -> pa.Array:
    """The `ids` of baskets or customers, with whole numbers all spelt 17850.0 or all 17850.

    pandas writes the first in each file where the column has a blank, and else the second.
    """
    found = ids(column, kind, name, NULL_KEYS)
    if kind != pa.string() or not (as_floats or has_floats(found.dictionary)):
        return found
    spelling = r"\1.0" if as_floats else r"\1"
    return recoded(found, pc.replace_substring_regex(found.dictionary, WHOLE_NUMBER, spelling))


def has_floats(column: pa.Array) -> bool:
    """Whether some of this text ends like 17850.0."""
    return mask(pc.ends_with(column, ".0")).any().item()


def respelt(ids: pa.Array, usual: pa.Array) -> pa.Array:
    """The ids, each replaced by the one in `usual` that differs from it only in case, if any."""
    return pc.coalesce(usual.take(pc.index_in(pc.utf8_lower(ids), pc.utf8_lower(usual))), ids)


def decimal_mark(sample: pa.Array) -> str | None:
    """`comma` or `point`, if these numbers show which."""
    if not is_text(sample.type):
        return None
    comma, point = (
        mask(pc.match_substring_regex(texts(sample), pattern)).sum()
        for pattern in (_DECIMAL_COMMA, _DECIMAL_POINT)
    )
    return "comma" if comma > point else "point" if point else None


def numbers(column: pa.Array, decimal: str | None) -> pa.Array:
    """The column as floats: null for a blank, and NaN for a cell that is no number.

    Where the decimal mark is unknown, 1,234 is no number.
    """
    if not is_text(column.type) and not pa.types.is_dictionary(column.type):
        try:
            floats = column.cast(pa.float64(), safe=False)
        except pa.ArrowNotImplementedError:
            raise InputError(f"A column of type {column.type} holds no numbers.") from None
        return pc.if_else(pc.is_finite(floats), floats, None)

    def parse(distinct: pa.Array) -> pa.Array:
        cells = texts(distinct, NULL_KEYS).to_pylist()
        return pa.array([cell and _number(cell, decimal) for cell in cells], pa.float64())

    return distinctly(column, parse)


def flags(column: pa.Array) -> pa.Array:
    """The column as numbers, where yes and true are 1, no and blanks 0, and the rest NaN."""

    def parse(distinct: pa.Array) -> pa.Array:
        cells = pc.utf8_lower(texts(distinct, NULL_KEYS))
        known = dict.fromkeys((None, *NO), 0.0) | dict.fromkeys(YES, 1.0)
        parsed = [known[c] if c in known else _number(c, "point") for c in cells.to_pylist()]
        return pa.array(parsed, pa.float64())

    return distinctly(column, parse).fill_null(0.0)


def _number(text: str, decimal: str | None) -> float:
    found = _NUMBER.fullmatch(unicodedata.normalize("NFKC", text).replace("−", "-"))
    if not found:
        return np.nan
    digits = re.sub("[' ]", "", found["digits"])
    if re.search(_DECIMAL_COMMA, digits):
        decimal = "comma"
    elif re.search(_DECIMAL_POINT, digits):
        decimal = "point"
    if decimal:
        digits = digits.replace("." if decimal == "comma" else ",", "").replace(",", ".")
    negative = found["open"] in ("-", "(") or found["sign"] or found["close"] == "-"
    try:
        return -float(digits) if negative else float(digits)
    except ValueError:
        return np.nan


def _integers(column: pa.Array, kind: pa.DataType, name: str) -> pa.Array:
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        if (pc.max(pc.abs(column)).as_py() or 0) > 2 ** (53 if column.type == "double" else 24):
            raise InputError(
                f"The ids in {name!r} are floating-point numbers that have lost their last "
                "digits. Export the column as text or integers."
            )
    try:
        return column.cast(kind)
    except pa.ArrowInvalid as error:
        raise InputError(f"The ids in {name!r} must all be text or all integers: {error}") from None


def _check_ids(distinct: pa.Array, name: str) -> None:
    if (pc.max(pc.utf8_length(distinct)).as_py() or 0) > MAX_ID_LENGTH:
        longest = max(distinct.drop_null().to_pylist(), key=len)
        raise InputError(
            f"An id in {name!r} has {len(longest):,} characters; the limit is {MAX_ID_LENGTH:,}. "
            f"Check the column and --delimiter. It starts: {longest[:80]!r}"
        )
    suspects = distinct.filter(pc.match_substring(distinct, "E+"))
    if rounded := suspects.filter(pc.match_substring_regex(suspects, _ROUNDED_BY_EXCEL)):
        raise InputError(
            f"The id {rounded[0]} in {name!r} is a long number that a spreadsheet has rounded, so "
            "different ids now look alike. Export it again with the column formatted as text."
        )
