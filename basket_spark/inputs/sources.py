"""Where rows come from: files that tasks open, files that Spark fetches, or a DataFrame."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from basket_spark.blocks import Blocks, Tables, gather, shard_count
from basket_spark.errors import InputError
from basket_spark.inputs.files import File, list_files
from basket_spark.inputs.formats.parquet import Parquet
from basket_spark.inputs.formats.parts import Format, Part
from basket_spark.inputs.formats.sniffing import SAMPLE_ROWS, sniff
from basket_spark.inputs.scans import Scan, scan_behind
from basket_spark.options.inputs import InputOptions

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_BYTES_PER_TASK = 256 << 20
_SMALL_BYTES = 2 << 20  # read faster on the driver than a Spark job starts
_PACKED_RATIO = 6


class NeedsSpark(Exception):
    """This step of reading cannot be taken before Spark has started."""


class Source:
    """Rows with named columns, of which `sample` has the first."""

    schema: pa.Schema
    facts: dict[str, Any]

    @property
    def sample(self) -> pa.Table:
        raise NotImplementedError

    def expected_rows(self) -> int:
        """About how many rows there are."""
        raise NotImplementedError

    def blocks(self, columns: Sequence[str]) -> Blocks:
        """These columns of all rows, in large tables."""
        raise NotImplementedError

    def collect(self, columns: Sequence[str]) -> Tables:
        """These columns of all rows, on the driver."""
        return iter(self.blocks(columns).collect())

    def summarise(
        self,
        columns: Sequence[str],
        summary: Callable[[pa.Table], pa.Table],
        combine: Callable[[Tables], pa.Table],
    ) -> pa.Table | None:
        """One pass over the rows: the combined summaries of their tables, if there are any."""
        return self.blocks(columns).map(summary).reduce(combine)


class LocalFiles(Source):
    """Files that the tasks read themselves, so that no row passes through the JVM."""

    def __init__(self, spark: SparkSession | None, options: InputOptions) -> None:
        self._spark, self._files = spark, list_files(options.input)
        self._format, sample = sniff(self._files[0], options)
        for file in self._files[1:20]:  # a day without sales leaves only a header
            if len(sample) == 0:
                self._format, sample = sniff(file, options)
        self._sample = with_partition(sample, self._files[0])
        self._size = sum(file.size for file in self._files)
        self.schema = self._sample.schema
        self.facts = {**self._format.facts(), "files": len(self._files)}

    @property
    def sample(self) -> pa.Table:
        return self._sample

    def expected_rows(self) -> int:
        first = max(self._files, key=lambda file: file.size)
        if isinstance(self._format, Parquet):
            with self._format.opened(first) as parquet:
                return parquet.metadata.num_rows * self._size // first.size
        return text_rows(self._size, self._sample, packed=bool(first.compression()))

    def blocks(self, columns: Sequence[str]) -> Blocks:
        if self._spark is None:
            raise NeedsSpark
        return _read_by_tasks(self._spark, self._format, self._files, columns)

    def collect(self, columns: Sequence[str]) -> Tables:
        return read_parts(self._format, _parts(self._format, self._files), columns)

    def summarise(
        self,
        columns: Sequence[str],
        summary: Callable[[pa.Table], pa.Table],
        combine: Callable[[Tables], pa.Table],
    ) -> pa.Table | None:
        if self._size > _SMALL_BYTES:
            return super().summarise(columns, summary, combine)
        summaries = [summary(table) for table in self.collect(columns)]
        return combine(iter(summaries)) if summaries else None


@dataclass
class Frame(Source):
    """A DataFrame. Its instants become the clock's readings in the session's time zone."""

    frame: DataFrame
    facts: dict[str, Any]

    def __post_init__(self) -> None:
        from pyspark.sql import functions as F
        from pyspark.sql import types as T
        from pyspark.sql.pandas.types import to_arrow_type

        self._columns: dict[str, Any] = {}
        fields = []
        for field in self.frame.schema:
            column, kind = F.col(f"`{field.name.replace('`', '``')}`"), field.dataType
            for name, (leaf, own) in _leaves(field.name, column, kind).items():
                if isinstance(own, T.TimestampType):
                    leaf, own = leaf.cast("timestamp_ntz"), T.TimestampNTZType()
                if name in self._columns:
                    raise InputError(f"Two columns are called {name!r}. Rename or drop one.")
                if isinstance(getattr(own, "elementType", own), T.AtomicType):
                    self._columns[name] = leaf
                    fields.append((name, to_arrow_type(own)))
        self.schema = pa.schema(fields)
        self._scan: Scan | None = None

    @cached_property
    def sample(self) -> pa.Table:
        rows = self._select(self.schema.names).limit(SAMPLE_ROWS).collect()
        return pa.Table.from_pylist(
            [dict(zip(self.schema.names, row, strict=True)) for row in rows], self.schema
        )

    def expected_rows(self) -> int:
        return self._scan.rows if self._scan else self.frame.count()

    def blocks(self, columns: Sequence[str]) -> Blocks:
        selected = self._select(columns)
        if scan := scan_behind(selected, pa.schema(map(self.schema.field, columns))):
            self._scan = scan
            return _read_by_tasks(selected.sparkSession, Parquet(), scan.files, columns)
        tables = Blocks.scan(selected).map_partitions(gather)
        return tables.map(lambda table: table.rename_columns(columns))

    def _select(self, columns: Sequence[str]) -> DataFrame:
        """The columns under their numbers, since `mapInArrow` trips over names with dots."""
        return self.frame.select(*(self._columns[c].alias(f"c{n}") for n, c in enumerate(columns)))


def read_parts(format: Format, parts: Iterable[Part], columns: Sequence[str]) -> Tables:
    """These columns of the parts, with small files joined into large tables."""
    held: list[pa.Table] = []
    for part in parts:
        stored = [name for name in columns if name not in dict(part.file.partition)]
        for table in format.read(part, stored):
            table = with_partition(table, part.file).select(columns)
            if held and (table.schema != held[0].schema or sum(map(len, held)) > 500_000):
                yield pa.concat_tables(held)
                held = []
            held.append(table)
    if held:
        yield pa.concat_tables(held)


def with_partition(table: pa.Table, file: File) -> pa.Table:
    """The table with the columns that the file's folders stand for."""
    for name, value in file.partition:
        table = table.drop_columns([name] * (name in table.schema.names))
        table = table.append_column(name, pa.repeat(value, len(table)))
    return table


def text_rows(size: int, sample: pa.Table, packed: bool) -> int:
    """About how many rows like those of `sample` fill this many bytes of text."""
    row_bytes = (sample.nbytes / len(sample) - 3 * sample.num_columns) if len(sample) else 1
    return int(size * (_PACKED_RATIO if packed else 1) / max(row_bytes, 1))


def _parts(format: Format, files: Sequence[File]) -> list[Part]:
    counts = ((file, format.parts(file)) for file in files)
    return [Part(file, number, count) for file, count in counts for number in range(count)]


def _read_by_tasks(
    spark: SparkSession, format: Format, files: Sequence[File], columns: Sequence[str]
) -> Blocks:
    parts = sorted(_parts(format, files), key=lambda part: -part.file.size // part.of)
    tasks = min(len(parts), shard_count(spark, sum(file.size for file in files), _BYTES_PER_TASK))
    return Blocks.generate(
        spark, tasks, lambda task: read_parts(format, parts[task::tasks], columns)
    )


def _leaves(name: str, column: Any, kind: Any) -> dict[str, tuple[Any, Any]]:
    """A column, or the fields of its structs under names like `items.sku`, with their types."""
    from pyspark.sql import types as T

    in_array = isinstance(kind, T.ArrayType)
    inner = kind.elementType if in_array else kind
    if not isinstance(inner, T.StructType):
        return {name: (column, kind)}
    found: dict[str, tuple[Any, Any]] = {}
    for field in inner:
        own = T.ArrayType(field.dataType) if in_array else field.dataType
        found |= _leaves(f"{name}.{field.name}", column.getField(field.name), own)
    return found
