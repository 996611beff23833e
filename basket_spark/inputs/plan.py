"""Deciding how an input is read, before any of it is grouped."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from basket_spark.blocks import Blocks, Tables
from basket_spark.errors import InputError
from basket_spark.inputs import names, values
from basket_spark.inputs.cleaning import Cleaner
from basket_spark.inputs.columns import Columns, Needs, choose_columns
from basket_spark.inputs.grouping import group_lines, runs, unite
from basket_spark.inputs.labelling import label_items
from basket_spark.inputs.lines import Spellings
from basket_spark.inputs.reuse import origin_columns, refuse_reuse
from basket_spark.inputs.sources import Source
from basket_spark.inputs.times import date_order, ordered_dates
from basket_spark.kernels.arrays import whole
from basket_spark.options.inputs import PERIODS, InputOptions, LineOptions

if TYPE_CHECKING:
    from basket_spark.inputs.conditions import Condition


@dataclass(frozen=True)
class Plan:
    """How to make baskets of a source. `catalog` has one row per `item`, and its labels."""

    source: Source
    cleaner: Cleaner
    needed: list[str]  # the source's columns that are read
    catalog: pa.Table | None
    reading: dict[str, Any]
    listed: pa.Array | None
    offered: pa.Array | None

    def blocks(self) -> Blocks:
        """The baskets, lazily. One shuffle, or none where each row is a basket."""
        cleaner = self.cleaner
        lines = self.source.blocks(self.needed).map(cleaner.clean)
        if cleaner.columns.basket:
            rows = self.source.expected_rows() * (1 if cleaner.columns.layout == "lines" else 10)
            baskets = group_lines(lines, rows, cleaner.gap)
        else:
            baskets = lines.map_partitions(_united)
        return baskets.map(cleaner.finish).map_partitions(lambda tables: filter(len, tables))

    def check_key(self, counted: Counter[str], baskets: int) -> None:
        """Refuse order numbers that were only recognised by name and turn out to be reused."""
        if not self.cleaner.options.basket_col:
            refuse_reuse(counted, baskets, self.cleaner.columns)


def plan_reading(
    source: Source, options: LineOptions, needs: Needs, catalog: pa.Table | None = None
) -> Plan:
    """Settle the columns, their spellings and the catalogue.

    With `InputOptions`, columns are also recognised by their names. It takes a pass over some
    columns only for labels in the lines, for --merge-case, and if the first dates show no order.
    """
    guess = isinstance(options, InputOptions)
    columns = choose_columns(source, options, needs, guess)
    origins = origin_columns(source.sample, columns) if guess and not options.basket_col else ()
    in_lines = source.schema.names
    extra = [] if catalog is None else [f for f in catalog.schema if f.name not in in_lines]
    in_catalog = [field.name for field in extra]
    condition = _condition(options, [*in_lines, *in_catalog])
    level = options.level and names.require(options.level, [*in_lines, *in_catalog], "--level")
    by = options.by and (names.find(options.by, in_lines) or _segment_column(options.by, in_lines))
    compared = condition.columns if condition else []
    used = list(dict.fromkeys([*columns.used(), *origins, *compared, *filter(None, [level, by])]))
    kinds = {field.name: field.type for field in (*source.schema, *extra)}
    timed = [*filter(None, [columns.time]), *(condition.time_columns if condition else [])]
    numeric = [*filter(None, [columns.rating]), *compared]
    keys = [*columns.basket, *filter(None, [columns.customer])] if guess else []
    cleaner = Cleaner(
        options=options,
        needs=needs,
        columns=columns,
        types={name: values.id_type(kinds[name]) for name in used},
        spellings=_spellings(source, options, timed, numeric, keys),
        condition=condition,
        level=level,
        by=by,
        origins=origins,
    )
    joined = [name for name in used if name in in_catalog]
    cleaner, items, labels, listed, offered = label_items(source, catalog, cleaner, joined)
    reading = {**source.facts, **_in_words(columns, cleaner), **labels}
    needed = [name for name in used if name in in_lines]
    return Plan(source, cleaner, needed, items, reading, listed, offered)


def _condition(options: LineOptions, columns: Sequence[str]) -> Condition | None:
    if not options.where:
        return None
    from basket_spark.inputs.conditions import Condition

    return Condition(options, columns)


def _segment_column(by: str, columns: Sequence[str]) -> str | None:
    if by in PERIODS:
        return None
    return names.require(by, columns, f"--by to a period ({', '.join(PERIODS)}) or")


def _spellings(
    source: Source,
    options: LineOptions,
    timed: Sequence[str],
    numeric: Sequence[str],
    keys: Sequence[str],
) -> Spellings:
    texts = [field.name for field in source.schema if values.is_text(field.type)]
    return Spellings(
        {name: _date_order(source, name, options) for name in timed if name in texts},
        {
            name: options.decimal
            or (values.decimal_mark(whole(source.sample[name])) if name in texts else None)
            for name in numeric
        },
        frozenset(
            name
            for name in keys
            if name in texts and values.has_floats(values.texts(whole(source.sample[name])))
        ),
    )


def _date_order(source: Source, name: str, options: LineOptions) -> str | None:
    """Whether the day comes first: by the first rows, or failing that by all of them."""
    if options.date_order or options.time_format:
        return options.date_order
    first = ordered_dates(whole(source.sample[name]))
    if not first or (order := date_order(first)):
        return order if first else None

    def distinct(table: pa.Table) -> pa.Table:
        return pa.table({name: pa.array(ordered_dates(whole(table[name])), pa.string())})

    every = source.summarise([name], distinct, lambda tables: distinct(pa.concat_tables(tables)))
    if every is None or not (order := date_order(every[name].to_pylist())):
        raise InputError(
            f"The dates in {name!r}, such as {first[0]}, could have the day or the month first. "
            "Give --date-order dmy or --date-order mdy."
        )
    return order


def _in_words(columns: Columns, cleaner: Cleaner) -> dict[str, Any]:
    chosen = {role: list(n) if isinstance(n, tuple) else n for role, n in asdict(columns).items()}
    return {role: name for role, name in chosen.items() if name} | {
        "basket_is_customer": columns.basket_is_customer and cleaner.options.visit_gap is None,
        "visit_gap": cleaner.options.visit_gap,
        "date_order": cleaner.spellings.date_orders.get(columns.time or ""),
        "level": cleaner.level,
        "by": cleaner.by or cleaner.options.by,
    }


def _united(tables: Tables) -> Tables:
    return (unite(runs(table), None) for table in tables if len(table))
