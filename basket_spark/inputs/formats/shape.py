"""Where the table in a text file starts, and whether its rows are order lines or baskets."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, pairwise, zip_longest

from basket_spark.errors import InputError
from basket_spark.ids import tidy
from basket_spark.inputs import names
from basket_spark.inputs.values import NO, YES
from basket_spark.options.inputs import InputOptions

ITEMS = "items"  # the column that holds the rest of a basket's row
Rows = Sequence[Sequence[str]]

_TITLE_ROWS = 50
_ENOUGH_ROWS = 20  # for a pattern not to be chance
_TAIL = 2000  # characters in which a last row is looked for
_FLAGS = {"", "1", "1.0", *NO, *YES}
_LAST_FENCE = re.compile(r"^```\s*\Z", re.MULTILINE)
_TOTALS_ROW = re.compile(rf"\n[^\w\n]*(?:{'|'.join(names.TOTALS)})(?:[^\w\n]+\d+)+\W*\Z")


@dataclass(frozen=True)
class Shape:
    """`skip` rows, then the `header` if there is one, then rows of `columns`.

    With `open_ended`, the cells after those columns are the items of a basket.
    """

    skip: int
    header: tuple[str, ...] | None
    columns: tuple[str, ...]
    open_ended: bool = False


def filled(row: Sequence[str]) -> list[str]:
    """The tidy cells of a row, without the blank ones at its end."""
    cells = [tidy(cell) for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def column_names(header: Sequence[str]) -> tuple[str, ...]:
    """A name for each cell of a header: a blank has its number, and a second `a` is `a (2)`."""
    seen: Counter[str] = Counter()
    found = []
    for number, cell in enumerate(header, 1):
        seen[cell] += 1
        found.append(f"{cell} ({seen[cell]})" if cell and seen[cell] > 1 else cell or str(number))
    return tuple(found)


def without_fence(text: str) -> str:
    """The text without the row that closes a Markdown code block."""
    found = _LAST_FENCE.search(text, max(0, len(text) - _TAIL))
    return text[: found.start()] if found else text


def without_totals(text: str) -> str:
    """The text without a last row like `Total,9835`."""
    found = _TOTALS_ROW.search(text, max(0, len(text) - _TAIL))
    return text[: found.start() + 1] if found else text


def find_shape(raw: Rows, options: InputOptions, name: str) -> Shape:
    """The shape of a file with these first rows. Refuses to guess."""
    rows = [filled(row) for row in raw]
    named = [*options.basket_col, *filter(None, [options.item_col])]
    skip, has_header = _start(rows, named, options)
    body = [row for row in rows[skip + has_header :] if row]
    header = tuple(rows[skip]) if has_header else None
    if not body and not header:
        raise InputError(f"{name} is empty.")
    widths = Counter(len(row) for row in raw[skip + has_header :] if any(row))
    width = widths.most_common(1)[0][0] if body else 0
    shape = Shape(skip, header, column_names(header or [""] * width))
    if options.layout in ("lines", "matrix") or options.item_col:
        return shape
    if header:
        leading = _before_numbered(header)
        overflow = sum(len(row) > len(header) for row in body) > len(body) / 5
        if leading is None and overflow and names.candidates("item", header[-1:]):
            leading = len(header) - 1
        if leading is None and (
            options.layout is None or is_matrix(body) or names.numbered_items(header)
        ):
            return shape
        if leading is None and len(header) > 1 and names.candidates("item", header):
            return shape
    elif options.layout or options.basket_col or _are_baskets(body, widths):
        leading = None
        if options.skip_rows is None and options.header is None and _may_be_title(body):
            raise InputError(
                f"The first row of {name} could be a title or a basket: {names.listing(body[0], 8)}"
                f"\nTo pass over it: --skip-rows {rows.index(body[0]) + 1}\n"
                f"To keep it: --skip-rows {skip}"
            )
    else:
        raise InputError(
            f"{name} has no column names that are known, and its rows could be order lines or "
            f"baskets. The first is: {names.listing(body[0], 8)}\n"
            "For order lines, give the columns' names or numbers: --basket-col 1 --item-col 2\n"
            "For one basket a row: --layout baskets"
        )
    if options.skip_cols is not None:
        leading = options.skip_cols
    elif not leading:
        known = [n for n, cell in enumerate(header or (), 1) if names.roles_in([cell]) - {"item"}]
        numbers = [int(column) for column in options.basket_col if column.isdecimal()]
        leading = max([_not_items(body), *known, *numbers])
    columns = column_names([*(header or ()), *[""] * leading][:leading])
    return replace(shape, columns=columns, open_ended=True)


def is_matrix(rows: Rows) -> bool:
    """Whether nearly all columns only say yes or no."""
    columns = _columns(rows)
    flags = sum({cell.lower() for cell in column} <= _FLAGS for column in columns)
    return flags >= max(2, len(columns) - 3) and any(len(row) > 1 for row in rows)


def _start(rows: Rows, named: Sequence[str], options: InputOptions) -> tuple[int, bool]:
    """How many rows stand above the table, and whether it has a header."""
    top = options.skip_rows or 0
    used = [n for n, row in enumerate(rows) if n >= top and row and not _is_preamble(n, row)]
    if not used:
        return top, False
    reach = used[: _TITLE_ROWS if options.skip_rows is None else 1]
    if options.header is not False:
        scores = [_header_score(rows, n, named) for n in reach]
        if max(scores) > 0:
            return reach[scores.index(max(scores))], True
    first = used[0]
    if options.skip_rows is None:
        first = _after_title(rows, used)
    if options.header is not None:
        return first, options.header
    body = [rows[n] for n in used if n > first]
    has_header = (
        any(not name.isdecimal() for name in named)
        or options.layout == "matrix"
        or _stands_out(rows[first], body, options)
    )
    return first, has_header


def _is_preamble(number: int, row: Sequence[str]) -> bool:
    return number == 0 and (row[0].startswith(("sep=", "```")) and len(row) <= 2)


def _header_score(rows: Rows, number: int, named: Sequence[str]) -> int:
    """Above 0 if the row is a header: it has known names, which the other rows do not repeat."""
    row = rows[number][:200]
    roles, numbered = names.roles_in(row), names.numbered_items(row)
    hits = sum(names.find(name, row) is not None for name in named if not name.isdecimal())
    known = len(roles - {"name", "description"} or roles) + 2 * hits + 2 * bool(numbered)
    if hits or ("item" in roles and roles & {"basket", "customer"}):
        return known
    if not known:
        return 0
    # Words such as date, book or item1 can be items too.
    others = {cell for other in rows if other != rows[number] for cell in other}
    if not others.isdisjoint(filter(None, row)) or not _differ(numbered, others):
        return 0
    if known > 1:
        return known
    widths = [len(other) for other in rows[number + 1 :] if other]
    is_first = all(len(other) < len(row) for other in rows[:number])
    is_table = widths.count(len(row)) >= 0.8 * len(widths) and max(widths, default=0) <= len(row)
    return int(is_first and (is_table or (len(row) == 1 and "item" in roles)))


def _after_title(rows: Rows, used: Sequence[int]) -> int:
    """The first row of the table: a title is comments, or short rows above the only gap."""
    used = list(dropwhile(lambda n: rows[n][0].startswith("# "), used)) or used
    gaps = [after for before, after in pairwise(used) if after > before + 1]
    if len(gaps) != 1 or gaps[0] > 10:
        return used[0]
    title, body = rows[: gaps[0]], rows[gaps[0] :]
    cells = {cell for row in body for cell in row}
    short = all(len(row) <= 2 and cells.isdisjoint(row) for row in title)
    return gaps[0] if short and len(body) >= _ENOUGH_ROWS else used[0]


def _may_be_title(body: Rows) -> bool:
    """Whether the first row has only words that never recur, where nearly all other cells do."""
    first, counts = body[0], Counter(cell for row in body[1:] for cell in row if cell)
    unique = sum(count == 1 for count in counts.values())
    is_new = any(map(str.isalpha, "".join(first))) and _differ(first, counts)
    return is_new and len(body) >= _ENOUGH_ROWS and unique < 0.05 * counts.total()


def _stands_out(first: Sequence[str], body: Rows, options: InputOptions) -> bool:
    """Whether a row of unknown words is a header, by how it differs from the rows below."""
    if not body:
        return False
    if is_matrix(body) and not is_matrix([first, *body]):
        return True
    leading = _before_numbered(first)
    if leading is not None and len(first) >= max(map(len, body)):
        return _differ(first[leading:], (cell for row in body for cell in row[leading:]))
    if options.layout == "baskets" and len(body) < _ENOUGH_ROWS:
        return False
    if any(first[0] in row for row in body):
        return False
    return any(
        cell
        and not re.search(r"\d", cell)
        and len(body) > 1
        and all(c[:1].isdigit() for c in column)
        for cell, column in zip(first, _columns(body), strict=False)
    )


def _before_numbered(header: Sequence[str]) -> int | None:
    """How many columns precede a last run like `Item 1, Item 2…` or `0, 1, 2…`, if there is one."""
    parts = [re.fullmatch(r"(\D*)(\d{1,6})", cell) for cell in header]
    for start, first in enumerate(parts[:-1]):
        if first and int(first[2]) <= 1:
            run = [(first[1], int(first[2]) + step) for step in range(len(parts) - start)]
            return (
                start
                if [part and (part[1], int(part[2])) for part in parts[start:]] == run
                else None
            )
    return None


def _are_baskets(body: Rows, widths: Counter[int]) -> bool:
    """In baskets, sizes vary and an item moves between columns. In order lines neither happens."""
    if max(widths) == 1 or max(widths.values()) < 0.8 * len(body):
        return True
    sizes = {len(row) for row in body}
    if not all(map(all, body)):
        return False
    first, later = {row[0] for row in body}, {cell for row in body for cell in row[1:]}
    shared = [cell for cell in first & later if re.search(r"[^\W\d]", cell)]
    if len(sizes) >= 4 or len(shared) >= 0.2 * len(first):
        return True
    # The benchmark files of the field: ascending integers.
    numeric = all(cell.isdecimal() and len(cell) < 19 for cell in first | later)
    return numeric and min(sizes) >= 6 and all(list(row) == sorted(row, key=int) for row in body)


def _not_items(body: Rows) -> int:
    """How many leading columns hold a basket's number, size or date."""
    for place in range(min(map(len, body), default=0)):
        column, rest = [row[place] for row in body], [row[place + 1 :] for row in body]
        if not _is_no_item(column, rest):
            return place
    return min(map(len, body), default=0)


def _is_no_item(column: Sequence[str], rest: Rows) -> bool:
    others = {cell for row in rest for cell in row}
    if len(column) < 2 or not others:
        return False
    enough = len(column) >= _ENOUGH_ROWS
    patterns, apart = _patterns(column), _differ(column, others)
    if all(cell == str(sum(map(bool, row))) for cell, row in zip(column, rest, strict=True)):
        return apart or enough
    if all(re.match(r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}\b", cell) for cell in column):
        return apart
    if len(set(column)) < len(column) and not (apart and enough and patterns == {"0"}):
        return False
    if len(patterns) == 1 and "0" in next(iter(patterns)):
        numbers = [int(re.findall(r"\d+", cell)[-1][-18:]) for cell in column]
        counting = numbers == list(range(numbers[0], numbers[0] + len(numbers)))
        if apart or (counting and (enough or others.isdisjoint(column)) and len(column) > 2):
            return True
    if enough and others.isdisjoint(column) and sum(map(len, rest)) > 1.5 * len(others):
        raise InputError(
            f"The column that starts {names.listing(column[:3])} never repeats, so it looks like "
            "the baskets' ids. Give the number of columns before the items: --skip-cols 1, or 0."
        )
    return False


def _patterns(cells: Iterable[str]) -> set[str]:
    return {re.sub(r"\d+", "0", cell) for cell in set(cells)}


def _differ(cells: Iterable[str], others: Iterable[str]) -> bool:
    """Whether no cell is like one of the others, whatever the numbers in them."""
    return _patterns(cells).isdisjoint(_patterns(others))


def _columns(rows: Rows) -> list[tuple[str, ...]]:
    return list(zip_longest(*rows, fillvalue=""))
