"""Putting the catalogue and the labels in the lines together."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basket_spark.inputs import catalog as catalogs
from basket_spark.inputs.cleaning import Cleaner
from basket_spark.inputs.columns import Columns
from basket_spark.inputs.sources import Source
from basket_spark.inputs.values import mask
from basket_spark.kernels.arrays import whole
from basket_spark.options.inputs import InputOptions


class Labelled(NamedTuple):
    """The cleaner with what it needs of the items, and what `Input` says of them."""

    cleaner: Cleaner
    catalog: pa.Table | None
    columns: dict[str, str]  # those that the labels come from
    listed: pa.Array | None
    offered: pa.Array | None


def label_items(
    source: Source, catalog: pa.Table | None, cleaner: Cleaner, joined: Sequence[str]
) -> Labelled:
    """What is known of the items that are not excluded.

    `joined` has the catalogue's columns that the cleaner uses. Labels in the lines and
    --merge-case share one pass over the input.
    """
    options, level = cleaner.options, cleaner.level
    of_catalog: dict[str, str] = {}
    of_lines: dict[str, str] = {}
    if isinstance(options, InputOptions):
        if catalog is not None:
            key = catalogs.catalog_key(catalog.schema.names, options, cleaner.columns.items[0])
            catalog = catalogs.keyed(catalog, key, cleaner.item_type)
        in_catalog = [] if catalog is None else catalog.schema.names[1:]
        in_lines = _label_candidates(source, cleaner.columns)
        of_catalog, of_lines = catalogs.label_columns(options, in_catalog, in_lines)
    chosen = of_catalog | of_lines
    if level and level in joined:
        of_catalog["level"] = level
    elif level and (chosen or catalog is not None):
        of_lines["level"] = level

    tables = []
    merges = options.merge_case and cleaner.item_type == pa.string()
    if of_lines or merges:
        counts = catalogs.count_labels(source, cleaner, list(dict.fromkeys(of_lines.values())))
        if merges:
            usual = _usual_case(counts, catalog)
            cleaner, counts = replace(cleaner, usual_case=usual), catalogs.respelt(counts, usual)
            catalog = catalog and catalogs.respelt(catalog, usual)
        if of_lines:
            tables.append(catalogs.usual_labels(counts, of_lines))
    if catalog is not None:
        catalog = catalogs.first_rows(catalog, joined)
        tables.insert(0, catalogs.described(catalog, of_catalog))
        if joined:
            lookup = catalog.select(joined).add_column(0, "", catalog.column(0))
            cleaner = replace(cleaner, lookup=lookup.combine_chunks())
    if not tables:
        return Labelled(cleaner, None, chosen, None, None)

    def included(table: pa.Table) -> pa.Table:  # or the others would be offered as unsold
        return table.filter(pa.array(~cleaner.is_excluded(whole(table["item"]))))

    table = included(reduce(catalogs.joined, tables))
    ids = whole(table["level"]).cast(cleaner.types[level]) if level else whole(table["item"])
    offered = ids.filter(pa.array(_is_offered(table, catalog, of_lines, cleaner)))
    if level:
        table = included(catalogs.at_level(table.drop_columns("level"), ids))
        chosen = {label: name for label, name in chosen.items() if label in table.schema.names}
    listed = None if catalog is None else whole((table if level else tables[0])["item"])
    return Labelled(cleaner, table, chosen, listed, offered)


def _is_offered(
    items: pa.Table, catalog: pa.Table | None, of_lines: Mapping[str, str], cleaner: Cleaner
) -> np.ndarray:
    """Which of the items are in the catalogue, and meet what --where asks of an item."""
    if catalog is None:
        return np.zeros(len(items), bool)
    rows = pc.index_in(whole(items["item"]), whole(catalog.column(0)))
    tests = [rows.is_valid()]
    if cleaner.condition:
        facts = {name: whole(catalog[name]).take(rows) for name in catalog.schema.names}
        facts |= {name: whole(items[label]) for label, name in of_lines.items()}
        facts[cleaner.columns.items[0]] = whole(items["item"])
        tests += cleaner.condition.of_items(facts, cleaner.options)
    return np.all([mask(test) for test in tests], axis=0)


def _usual_case(counts: pa.Table, catalog: pa.Table | None) -> pa.Array:
    """The spellings to keep. One that only the catalogue has is never the usual one."""
    counts = counts.select([0, counts.num_columns - 1])
    if catalog is not None:
        unsold = pa.table([catalog.column(0), pa.repeat(0, len(catalog))], counts.schema.names)
        counts = pa.concat_tables([counts, unsold])
    return catalogs.usual_case(counts)


def _label_candidates(source: Source, columns: Columns) -> list[str]:
    """The columns of the lines that have a value for each item."""
    if columns.layout == "lines":
        return [name for name in source.schema.names if name not in columns.used()]
    group, nested, _ = columns.items[0].rpartition(".")
    siblings = [name for name in source.schema.names if nested and name.startswith(f"{group}.")]
    return [name for name in siblings if name not in columns.used()]
