"""Delimited text, from its header on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basket_spark.blocks import Tables, tally
from basket_spark.errors import InputError
from basket_spark.inputs import names
from basket_spark.inputs.formats.dialect import (
    Dialect,
    Reject,
    first_row_start,
)
from basket_spark.inputs.formats.parts import Part
from basket_spark.inputs.formats.shape import (
    ITEMS,
    Shape,
    column_names,
    filled,
    without_fence,
    without_totals,
)
from basket_spark.inputs.formats.text import Text
from basket_spark.inputs.ledger import TOTALS, drop
from basket_spark.inputs.limits import MAX_ROW_LENGTH
from basket_spark.inputs.values import is_list, mask
from basket_spark.kernels.arrays import unnest
from basket_spark.options.inputs import DELIMITERS


@dataclass(frozen=True, kw_only=True)
class Delimited(Text):
    """Delimited text. Each file has its own header, so their columns may differ in order."""

    dialect: Dialect
    shape: Shape

    def facts(self) -> dict[str, Any]:
        mark = self.dialect.delimiter
        called = next((name for name, other in DELIMITERS.items() if other == mark), repr(mark))
        encoding = self.encoding.replace("_", "-")
        return {"format": f"{called}-separated text", "encoding": encoding, **self._table_facts()}

    def read(self, part: Part, columns: Sequence[str]) -> Tables:
        reject = self.rejecter(part.file)
        with self.opened(part) as text:
            header = self.shape.header if part.number else self._find_header(text, part, columns)
            if header == ():
                return
            own = (
                self.shape.columns if self.shape.open_ended or not header else column_names(header)
            )
            cells = [name for name in columns if name != ITEMS or not self.shape.open_ended]
            places = {name: own.index(names.find(name, own) or "") for name in cells}
            for chunk in map(without_fence, self.dialect.chunks(text, reject)):
                if self.shape.open_ended and (rest := without_totals(chunk)) is not chunk:
                    drop(TOTALS, 1)
                    tally("read", 1)
                    chunk = rest
                table = self._table(chunk.replace("\ufeff", ""), len(own), places, reject)
                if header:
                    titles = {name: header[place] for name, place in places.items()}
                    table = _without_headers(
                        table, {ITEMS: "".join(header[len(own) :][:2])} | titles
                    )
                yield table.select(columns)

    def _table_facts(self) -> dict[str, Any]:
        shape = self.shape
        facts = {"header": shape.header is not None, "rows_above": shape.skip}
        return facts | ({"before_items": list(shape.columns)} if shape.open_ended else {})

    def _row_start(self, window: bytes) -> int | None:
        if self.dialect.quotes == "backslash":
            window = window.replace(b'\\"', b'""')
        return first_row_start(window, self.dialect.quotes != "none")

    def _find_header(
        self, text: IO[str], part: Part, columns: Sequence[str]
    ) -> tuple[str, ...] | None:
        """Read up to the first row of data. An empty header means that the file is blank."""
        rows = map(filled, self.dialect.reader(iter(lambda: text.readline(MAX_ROW_LENGTH), "")))
        expected = self.shape.header
        if expected is None:
            list(islice(rows, self.shape.skip))
            return None
        seen: list[str] = []
        for row in filter(None, islice(rows, self.shape.skip + 100)):
            seen = seen or row
            if self.shape.open_ended:
                if names.fold(row[0]) == names.fold(expected[0]):
                    return tuple(row)
            elif self._is_header(row, columns, same_order=part.of > 1):
                return tuple(row)
        if not seen:
            return ()
        raise InputError(
            f"{part.file.path} does not have the first file's columns ({names.listing(expected)}). "
            f"It starts: {names.listing(seen)}. Choose the files with a glob, like 'orders*.csv'."
        )

    def _is_header(self, row: Sequence[str], columns: Sequence[str], same_order: bool) -> bool:
        """A file in parts needs the first file's order: its later parts never see its header."""
        own, expected = column_names(row), self.shape.columns
        if same_order:
            return list(map(names.fold, own)) == list(map(names.fold, expected))
        has_all = all(names.find(name, own) for name in columns)
        return has_all and any(names.find(name, row) for name in expected)

    def _table(self, chunk: str, width: int, places: dict[str, int], reject: Reject) -> pa.Table:
        open_ended = self.shape.open_ended
        if not open_ended and (found := self.dialect.columns(chunk, width, list(places.values()))):
            return pa.table(found, names=list(places))
        rows = self.dialect.rows(chunk)
        sizes = np.diff(unnest(rows)[0])
        rest = pc.list_slice(rows, width) if width else rows
        unfit = sizes < width
        if not open_ended:
            extra = pc.not_equal(pc.utf8_trim_whitespace(rest.flatten()), "")
            unfit[pc.list_parent_indices(rest).filter(extra).to_numpy()] = True
        for cells in rows.filter(pa.array(unfit)).to_pylist():
            if filled(cells):
                fault = f"has {len(cells)} cells where {width} are expected"
                reject(self.dialect.delimiter.join(cells), fault)
        if unfit.any():
            rows, rest = rows.filter(pa.array(~unfit)), rest.filter(pa.array(~unfit))
        table = {name: pc.list_element(rows, place) for name, place in places.items()}
        return pa.table(table | ({ITEMS: rest} if open_ended else {}))


def _without_headers(table: pa.Table, titles: dict[str, str]) -> pa.Table:
    """The rows that are no copy of the header, as files joined end to end have them.

    The title of a column of arrays is that of its first two cells, joined.
    """
    copies = np.ones(len(table), bool)
    for name, column in zip(table.schema.names, table.columns, strict=True):
        if is_list(column.type):
            column = pc.binary_join(pc.list_slice(column, 0, 2), "")
        copies &= mask(pc.match_substring(column, titles[name]))
        if not copies.any():
            return table
        copies &= mask(pc.equal(pc.utf8_trim_whitespace(column), titles[name]))
    drop("repeated header", copies.sum())
    tally("read", copies.sum())
    return table.filter(pa.array(~copies))
