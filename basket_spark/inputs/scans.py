"""Noticing that a DataFrame only shows columns of local Parquet files.

Spark turns such columns into rows and back before Python sees them, which takes several times
as long as reading them. Any doubt here merely leaves the reading to Spark.
"""

from __future__ import annotations

import re
import secrets
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote, urlparse

import pyarrow as pa

from basket_spark.blocks.depot import shares_files
from basket_spark.errors import InputError
from basket_spark.inputs.files import File, partition_of
from basket_spark.inputs.formats.parquet import Parquet
from basket_spark.inputs.values import is_text

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

# A table of the catalogue, whose files may change before they are read, has a name before the [.
_BARE_SCAN = re.compile(
    r"== Physical Plan ==\nProject \[(?P<columns>.*)\]\n(?:\+- ColumnarToRow\n)? *"
    r"\+- FileScan parquet \[.* DataFilters: \[\], Format: Parquet, "
    r"Location: InMemoryFileIndex\((?P<paths>\d+) paths\).* PartitionFilters: \[\], .*\s*"
)
_LENIENT = ("spark.sql.files.ignoreCorruptFiles", "spark.sql.files.ignoreMissingFiles")


class Scan(NamedTuple):
    """Parquet files, and their rows in all."""

    files: list[File]
    rows: int


def scan_behind(selected: DataFrame, stored: pa.Schema) -> Scan | None:
    """The files whose columns `stored` are those of `selected`, unchanged and unfiltered."""
    spark = selected.sparkSession
    if not shares_files(spark) or not (urls := selected.inputFiles()):
        return None
    if any(str(spark.conf.get(setting)).lower() == "true" for setting in _LENIENT):
        return None
    scan = _BARE_SCAN.fullmatch(_plan(selected))
    renames = map(" AS ".join, zip(stored.names, selected.columns, strict=True))
    if not scan or scan["columns"] != ", ".join(renames):
        return None
    files, rows = [], 0
    for url in map(urlparse, sorted(urls)):
        path = unquote(url.path)
        if url.scheme != "file" or dict(partition_of(path)).keys() & stored.names:
            return None
        try:
            files.append(File(path, Path(path).stat().st_size))
            with Parquet().opened(files[-1]) as parquet:
                found, rows = parquet.schema_arrow, rows + parquet.metadata.num_rows
        except (OSError, InputError):
            return None
        if not all(_has(found, field) for field in stored):
            return None
    overlap = scan["paths"] != "1" and selected.count() != rows  # Spark reads such files twice
    return None if overlap else Scan(files, rows)


def _plan(frame: DataFrame) -> str:
    """The physical plan, without the numbers of its columns and stages."""
    # The query needs a passing view, and dropping a view frees any cache with the same plan.
    unique = frame.selectExpr("*", f"{secrets.randbits(31)} as unused")
    query = f"explain select {', '.join(frame.columns)} from {{rows}}"
    (text,) = frame.sparkSession.sql(query, rows=unique).collect()[0]
    return re.sub(r"#\d+L?|\*\(\d+\) ", "", text)


def _has(schema: pa.Schema, wanted: pa.Field) -> bool:
    if schema.names.count(wanted.name) != 1:
        return False
    kind = schema.field(wanted.name).type
    return kind == wanted.type or (is_text(kind) and is_text(wanted.type))
