"""From the start of a file to its format and a sample of its rows."""

import io
import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from typing import IO

import pyarrow as pa

from basket_spark.errors import InputError
from basket_spark.inputs import names
from basket_spark.inputs.files import File
from basket_spark.inputs.formats.delimited import Delimited
from basket_spark.inputs.formats.dialect import Dialect, whole_lines
from basket_spark.inputs.formats.json_lines import JsonLines, records
from basket_spark.inputs.formats.parquet import Parquet, flattened
from basket_spark.inputs.formats.parts import Format, Part
from basket_spark.inputs.formats.shape import ITEMS, find_shape, without_fence, without_totals
from basket_spark.inputs.formats.text import Text, find_encoding
from basket_spark.inputs.formats.workbook import Workbook, sheet_as_csv
from basket_spark.inputs.limits import MAX_ROW_LENGTH
from basket_spark.options.inputs import InputOptions

SAMPLE_ROWS = 1000
_HEAD = 256 << 10
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def sniff(file: File, options: InputOptions) -> tuple[Format, pa.Table]:
    """The format of the file, told by its content and never by its name, and its first rows."""
    magic = file.read(0, 4)
    if magic == b"PAR1":
        with Parquet().opened(file) as parquet:
            first = islice(parquet.iter_batches(SAMPLE_ROWS, use_threads=False), 1)
            return Parquet(), flattened(pa.Table.from_batches(first, parquet.schema_arrow))
    text = Text(encoding="utf_8", skip_malformed=options.skip_malformed)
    if magic in _WORKBOOKS:
        head = _head(io.StringIO(sheet_as_csv(file, options.sheet), newline=None))
        table, sample = _delimited(file, head, Dialect(","), text, options)
        return Workbook(**vars(table), sheet=options.sheet), sample
    with file.open() as data:
        start = data.read(_HEAD)
    text = replace(text, encoding=options.encoding or find_encoding(start, file.path))
    with text.opened(Part(file)) as stream:
        head = _head(stream)
    if head.count("\0") > len(head) / 4 or re.search("[\x01-\x08]", head[:8]):
        raise InputError(
            f"{file.path} is not text, Parquet or a workbook. If it is text, give its --encoding, "
            "such as utf-16-le."
        )
    if re.match(r'\s*(\{\s*"|\[\s*(["{\d]))', head):
        return _json_lines(file, head, text)
    dialect = Dialect.find(head, options.delimiter_mark(), options.quotes)
    return _delimited(file, head, dialect, text, options)


def _head(text: IO[str]) -> str:
    start = text.read(_HEAD) + text.readline(MAX_ROW_LENGTH + 1)
    return "".join(whole_lines(io.StringIO(start)))


def _json_lines(file: File, head: str, text: Text) -> tuple[JsonLines, pa.Table]:
    rows = list(islice(records(head, text.rejecter(file)), SAMPLE_ROWS))
    columns = list(dict.fromkeys(name for row in rows for name in row))
    arrays = frozenset(name for row in rows for name, cell in row.items() if isinstance(cell, list))
    # An empty array of objects shows up under the array's own name.
    columns = [c for c in columns if not any(other.startswith(f"{c}.") for other in columns)]
    found = JsonLines(**vars(text), arrays=arrays)
    return found, found.table(rows, columns)


def _delimited(
    file: File, head: str, dialect: Dialect, text: Text, options: InputOptions
) -> tuple[Delimited, pa.Table]:
    head = "".join(dialect.chunks(io.StringIO(head), lambda row, fault: None)) or head
    reader = dialect.reader(io.StringIO(without_totals(without_fence(head))))
    rows = list(islice(reader, SAMPLE_ROWS + (options.skip_rows or 0)))
    if dialect.delimiter == " ":
        rows = [list(filter(None, row)) for row in rows]
    shape = find_shape(rows, options, file.path)
    width, top = len(shape.columns), shape.skip + (shape.header is not None)
    body = [row for row in rows[top:] if len(row) >= width and any(row)]
    sample = {
        name: pa.array([row[n] for row in body], pa.string())
        for n, name in enumerate(shape.columns)
    }
    if shape.open_ended:
        sample[ITEMS] = pa.array([row[width:] for row in body], pa.list_(pa.string()))
        if options.delimiter is None:
            _check_delimiter(body, dialect.delimiter, file.path)
    return Delimited(**vars(text), dialect=dialect, shape=shape), pa.table(sample)


def _check_delimiter(baskets: list[list[str]], mark: str, name: str) -> None:
    """Refuse baskets whose items could also be told apart in another way."""
    for other in {";", "\t", "|"} - {mark}:
        if sum(any(other in cell for cell in row) for row in baskets) > len(baskets) / 4:
            raise InputError(
                f"Both {mark!r} and {other!r} could separate the items in {name}, as in: "
                f"{names.listing(max(baskets, key=len), 6)}. Give --delimiter."
            )
    if mark != " ":
        return
    # An item turns up in many different baskets, and a word of a name mostly in that name.
    distinct = {tuple(row) for row in baskets}
    words = Counter(word for row in distinct for word in row if len(word) > 2 and word.isalpha())
    longest = max(baskets, key=len, default=[])
    if len(longest) > 1 and sum(count == 1 for count in words.values()) > 2 / 3 * len(words):
        raise InputError(
            f"A row of {name} could be one name or several items: {' '.join(longest[:8])}\n"
            "For several items: --delimiter space\nFor one name: --delimiter comma"
        )
