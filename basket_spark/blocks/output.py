"""Finished rows, on their way to a DataFrame or to Parquet files."""

from __future__ import annotations

import secrets
import threading
import weakref
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from basket_spark.blocks.collection import Blocks, Tables, gather
from basket_spark.blocks.depot import shares_files
from basket_spark.blocks.tasks import task_number

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_ROW_GROUP_BYTES = 32 << 20


@dataclass(frozen=True)
class Output:
    """The tables of all `parts`, which have at least the columns of `schema`. Lazy."""

    parts: list[Blocks]
    schema: pa.Schema

    @property
    def shares_files(self) -> bool:
        """Whether the tasks see this process's disks, as `write` needs."""
        return shares_files(self.parts[0].spark)

    def frame(self, holds: Iterable[Blocks] = ()) -> DataFrame:
        """The rows as a lazy DataFrame.

        The persisted blocks in `holds` are released when it is dropped. If it goes to a user,
        make it of `lasting` blocks, so that frames made from it stay right after that.
        """
        frames = [part.rows(self.schema) for part in self.parts]
        frame = reduce(lambda one, other: one.union(other), frames)
        for held in holds:
            weakref.finalize(frame, _release_aside, held).atexit = False
        return frame

    def write(self, folder: Path) -> int:
        """Have the tasks write Parquet files into a new folder.

        Arrow writes columns several times faster than Spark writes rows. Returns the row count.
        """
        schema = self.schema

        def write(tables: Tables) -> Tables:
            groups = gather((t.select(schema.names) for t in tables if len(t)), _ROW_GROUP_BYTES)
            for first in groups:
                name, rows = _write_file(folder, task_number(), schema, chain([first], groups))
                yield pa.table({"name": [name], "rows": [rows]})

        folder.mkdir(parents=True)
        reports = (report for part in self.parts for report in part.map_partitions(write).collect())
        written = {report["name"][0].as_py(): report["rows"][0].as_py() for report in reports}
        for file in folder.iterdir():
            if file.name not in written:  # it is of an attempt that failed
                file.unlink()
        if not written:  # readers need a file to learn the columns from
            _write_file(folder, 0, schema, [])
        return sum(written.values())


def _write_file(
    folder: Path, number: int, schema: pa.Schema, tables: Iterable[pa.Table]
) -> tuple[str, int]:
    name, rows = f"part-{number:05}-{secrets.token_hex(12)}.parquet", 0
    with pq.ParquetWriter(folder / name, schema, store_schema=False) as writer:
        for table in tables:
            writer.write_table(table.cast(schema))
            rows += len(table)
    return name, rows


def _release_aside(blocks: Blocks) -> None:
    """Release in another thread: the garbage collector may be inside a call to Spark."""

    def release() -> None:
        with suppress(Exception):  # the session may have stopped
            blocks.release()

    threading.Thread(target=release, daemon=True).start()
