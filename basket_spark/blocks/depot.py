"""Files through which the tasks of a local session hand each other tables.

A table that goes through the JVM is copied half a dozen times. On one machine a task writes it
to Spark's scratch disk instead, and Spark carries only its address.
"""

from __future__ import annotations

import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from basket_spark.blocks.tasks import local_cores

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class Address(NamedTuple):
    """Where a table starts. Each attempt of a task has its own file."""

    path: str
    start: int

    def load(self) -> pa.Table:
        """The table."""
        with pa.OSFile(self.path) as file:
            file.seek(self.start)
            return pa.ipc.open_stream(file).read_all()


def shares_files(spark: SparkSession) -> bool:
    """Whether this process and all tasks see one disk, and `spark.basket.localFiles` allows it."""
    return (
        not type(spark).__module__.startswith("pyspark.sql.connect")
        and local_cores(spark) is not None
        and (spark.conf.get("spark.basket.localFiles", None) or "").lower() != "false"
    )


def new_depot() -> str:
    """A private folder within Spark's own, which the JVM removes even if this process is killed."""
    from pyspark import SparkFiles

    return tempfile.mkdtemp(prefix="basket-blocks-", dir=SparkFiles.getRootDirectory())


def depot_bytes(folder: str) -> int:
    """The size of all that is stored in it."""
    return sum(file.stat().st_size for file in Path(folder).iterdir())


def remove_depot(folder: str) -> None:
    """Delete the folder, if it is still there."""
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def passing_depot(spark: SparkSession) -> Iterator[str | None]:
    """A folder for the length of one Spark action, or None where tasks cannot share files."""
    if not shares_files(spark):
        yield None
        return
    folder = new_depot()
    try:
        yield folder
    finally:
        remove_depot(folder)


def store(keyed: Iterable[tuple[int, pa.Table]], folder: str) -> list[tuple[int, Address]]:
    """Write the tables to a new file, and return each one's key and address."""
    path, stored = f"{folder}/{secrets.token_hex(8)}", []
    with pa.OSFile(path, "wb") as file:
        for key, table in keyed:
            stored.append((key, Address(path, file.tell())))
            with pa.ipc.new_stream(file, table.schema) as writer:
                writer.write_table(table)
    return stored
