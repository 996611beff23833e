"""`--where`: SQL conditions on Arrow tables, where text is compared as what it stands beside.

Spark would cast a text column by its own rules, which differ between 3.5 and 4 and know neither
decimal commas nor day-first dates.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import NamedTuple, Protocol

import pyarrow as pa
import pyarrow.compute as pc
import sqlglot
from sqlglot import exp

from basket_spark.errors import InputError
from basket_spark.ids import tidy
from basket_spark.inputs import names, values
from basket_spark.inputs.times import times
from basket_spark.options.inputs import LineOptions

_COMPARISONS: dict[type, Callable[..., pa.Array]] = {
    exp.EQ: pc.equal,
    exp.NEQ: pc.not_equal,
    exp.GT: pc.greater,
    exp.GTE: pc.greater_equal,
    exp.LT: pc.less,
    exp.LTE: pc.less_equal,
}
_ARITHMETIC: dict[type, Callable[..., pa.Array]] = {
    exp.Add: pc.add,
    exp.Sub: pc.subtract,
    exp.Mul: pc.multiply,
    exp.Div: pc.divide,
}
_TEXT_FUNCTIONS: dict[type, Callable[..., pa.Array]] = {
    exp.Lower: pc.utf8_lower,
    exp.Upper: pc.utf8_upper,
}
_SUPPORTED = (
    *(*_COMPARISONS, *_ARITHMETIC, *_TEXT_FUNCTIONS),
    *(exp.And, exp.Or, exp.Not, exp.Paren, exp.In, exp.Between, exp.Is, exp.Like, exp.ILike),
    *(exp.RegexpLike, exp.Column, exp.Identifier, exp.Literal, exp.Boolean, exp.Null, exp.Neg),
)


class Cells(Protocol):
    """The columns of some lines, read as one type or another."""

    def raw(self, name: str) -> pa.Array: ...
    def number(self, name: str) -> pa.Array: ...
    def time(self, name: str) -> pa.Array: ...


class _Facts(NamedTuple):
    """What is known of items, as `Cells`."""

    columns: Mapping[str, pa.Array]
    options: LineOptions

    def raw(self, name: str) -> pa.Array:
        return self.columns[name]

    def number(self, name: str) -> pa.Array:
        return values.numbers(self.raw(name), self.options.decimal)

    def time(self, name: str) -> pa.Array:
        return times(self.raw(name), self.options.date_order, None)[0]


class Condition:
    """The conditions of `--where`, checked against the columns that there are."""

    def __init__(self, options: LineOptions, columns: Sequence[str]) -> None:
        self._tree = exp.and_(*map(_parse, options.where))
        self.columns: list[str] = []
        for node in list(self._tree.find_all(exp.Column)):
            is_value = node.arg_key in ("expression", "expressions") and isinstance(
                node.parent, exp.EQ | exp.NEQ | exp.In
            )
            if is_value and not names.find(node.name, columns):  # the shell ate the quotes
                node.replace(exp.Literal.string(node.name))
            else:
                self.columns.append(names.require(node.name, columns, "a column of --where"))
                node.set("this", exp.to_identifier(self.columns[-1]))
        self.time_columns = [
            column.name
            for literal in self._tree.find_all(exp.Literal)
            if _kind(literal) == "time" and literal.parent
            for column in literal.parent.find_all(exp.Column)
        ]

    def holds(self, cells: Cells) -> pa.Array:
        """For each line true, false, or null where a blank leaves it open."""
        return _worked_out(self._tree, cells)

    def of_items(self, facts: Mapping[str, pa.Array], options: LineOptions) -> Iterator[pa.Array]:
        """Like `holds`, for items: each side of an AND that names only columns of `facts`."""
        own = {name: names.find(name, list(facts)) for name in self.columns}
        cells = _Facts({name: facts[column] for name, column in own.items() if column}, options)
        for part in _sides(self._tree):
            named = {column.name for column in part.find_all(exp.Column)}
            if named and named <= cells.columns.keys():
                yield _worked_out(part, cells)


def _sides(node: exp.Expr) -> list[exp.Expr]:
    node = node.unnest()
    return [*_sides(node.this), *_sides(node.expression)] if isinstance(node, exp.And) else [node]


def _worked_out(node: exp.Expr, cells: Cells) -> pa.Array:
    try:
        return _truth(node, cells)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"--where cannot be worked out: {error}") from None


def _parse(text: str) -> exp.Expr:
    try:
        tree = sqlglot.condition(text, dialect="spark")
    except sqlglot.errors.SqlglotError:
        raise InputError(
            f"--where {text!r} is no SQL condition. Write text in single quotes and a column with "
            "spaces in backticks, as in \"`Ship to` = 'New York' AND price > 0\"."
        ) from None
    for node in tree.walk():
        if not isinstance(node, _SUPPORTED):
            raise InputError(
                f"--where cannot use {node.sql('spark')}. It has comparisons, arithmetic, IN, "
                "BETWEEN, LIKE, ILIKE, RLIKE, IS NULL, LOWER, UPPER, AND, OR and NOT."
            )
    if not tree.find(exp.Column):
        raise InputError(f"--where {text!r} names no column. Put a name with spaces in backticks.")
    return tree


def _truth(node: exp.Expr, cells: Cells) -> pa.Array:
    node = node.unnest()
    if isinstance(node, exp.And | exp.Or):
        join = pc.and_kleene if isinstance(node, exp.And) else pc.or_kleene
        return join(_truth(node.this, cells), _truth(node.expression, cells))
    if isinstance(node, exp.Not):
        return pc.invert(_truth(node.this, cells))
    truth = _test(node, cells)
    return pc.invert(truth) if node.args.get("negate") else truth


def _test(node: exp.Expr, cells: Cells) -> pa.Array:
    left, right = node.this, node.expression
    if isinstance(node, exp.Column):
        return pc.greater(values.flags(cells.raw(node.name)), 0)
    if isinstance(node, exp.In) and node.expressions:
        return reduce(
            pc.or_kleene, (_compare(exp.EQ, left, one, cells) for one in node.expressions)
        )
    if isinstance(node, exp.Between):
        low = _compare(exp.GTE, left, node.args["low"], cells)
        return pc.and_kleene(low, _compare(exp.LTE, left, node.args["high"], cells))
    if isinstance(node, exp.Is) and isinstance(right, exp.Null):
        return _value(left, "text", cells).is_null()
    if isinstance(node, exp.Like | exp.ILike):
        ignore_case = isinstance(node, exp.ILike)
        return pc.match_like(_value(left, "text", cells), right.name, ignore_case=ignore_case)
    if isinstance(node, exp.RegexpLike):
        return pc.match_substring_regex(_value(left, "text", cells), right.name)
    if type(node) not in _COMPARISONS:
        raise InputError(f"--where: {node.sql('spark')} is neither true nor false.")
    return _compare(type(node), left, right, cells)


def _compare(how: type, left: exp.Expr, right: exp.Expr, cells: Cells) -> pa.Array:
    kinds = {_kind(side.unnest()) for side in (left, right)}
    unknown = "text" if how in (exp.EQ, exp.NEQ) else "number"
    kind = next((kind for kind in ("flag", "number", "time", "text") if kind in kinds), unknown)
    return _COMPARISONS[how](_value(left, kind, cells), _value(right, kind, cells))


def _kind(node: exp.Expr) -> str | None:
    if isinstance(node, exp.Column):
        return None
    if isinstance(node, exp.Boolean):
        return "flag"
    if node.is_string:
        return "time" if node.name[4:5] == "-" and _moment(node.name).is_valid else "text"
    return "text" if type(node) in _TEXT_FUNCTIONS else "number"


def _value(node: exp.Expr, kind: str, cells: Cells) -> pa.Array | pa.Scalar:
    node = node.unnest()
    if isinstance(node, exp.Column):
        if kind in ("number", "time"):
            return getattr(cells, kind)(node.name)
        raw = cells.raw(node.name)
        return values.flags(raw) if kind == "flag" else values.distinctly(raw, values.texts)
    if isinstance(node, exp.Literal):
        if kind == "time":
            return _moment(node.name)
        return pa.scalar(tidy(node.name)).cast(pa.string() if kind == "text" else "double")
    if isinstance(node, exp.Boolean):
        return pa.scalar(float(node.this))
    if isinstance(node, exp.Neg):
        return pc.negate(_value(node.this, "number", cells))
    if type(node) in _TEXT_FUNCTIONS:
        return _TEXT_FUNCTIONS[type(node)](_value(node.this, "text", cells))
    if type(node) in _ARITHMETIC:
        sides = (_value(side, "number", cells) for side in (node.this, node.expression))
        return _ARITHMETIC[type(node)](*sides)
    raise InputError(f"--where cannot compare with {node.sql('spark')}. For blanks use IS NULL.")


def _moment(text: str) -> pa.Scalar:
    return times(pa.array([text]), None, None)[0][0]
