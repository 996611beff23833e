"""Spark's Python tasks: how many to run, their upkeep, and their errors."""

from __future__ import annotations

import gc
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pyarrow as pa

from basket_spark.errors import InputError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

Batches = Iterable[pa.RecordBatch]

_OBJECTS_WORTH_FREEZING = 20_000

_tallies: Counter[str] = Counter()  # a Python worker runs one task at a time


def tally(name: str, count: int) -> None:
    """Add to a named counter from inside a task; `Blocks.persist` returns the totals.

    Counters travel with the task's output, so a retried task is never counted twice.
    """
    if count:
        _tallies[name] += int(count)


def take_tallies() -> Counter[str]:
    """The counters of this process, which start again from zero."""
    taken = _tallies.copy()
    _tallies.clear()
    return taken


def run_on(frame: DataFrame, work: Callable[[Batches], Batches], schema: pa.Schema) -> DataFrame:
    """What `work` makes of each partition's batches, lazily."""
    from pyspark.sql.pandas.types import from_arrow_schema

    return frame.mapInArrow(as_task(work), from_arrow_schema(schema, prefer_timestamp_ntz=True))


def as_task(work: Callable[[Batches], Batches]) -> Callable[[Batches], Iterator[pa.RecordBatch]]:
    """`work`, with what a reused worker needs before and after it."""

    def task(batches: Batches) -> Iterator[pa.RecordBatch]:
        take_tallies()  # an earlier task may have left some
        yield from work(batches)
        # The worker collects garbage after every task. Walking the objects of Numba and pandas
        # takes longer than a small task does, so set them aside once they are loaded.
        if len(gc.get_objects()) > _OBJECTS_WORTH_FREEZING:
            gc.collect()
            gc.freeze()

    return task


def shard_count(spark: SparkSession, size: float, size_per_shard: float) -> int:
    """Enough shards to fill every core, in whole waves, with none above `size_per_shard`.

    The session setting `spark.basket.shards` overrides it.
    """
    if fixed := spark.conf.get("spark.basket.shards", None):
        return int(fixed)
    cores = local_cores(spark) or _cluster_cores(spark)
    return cores * max(1, math.ceil(size / size_per_shard / cores))


def local_cores(spark: SparkSession) -> int | None:
    """The cores of a session whose tasks all run on one machine; None for a cluster."""
    master = spark.conf.get("spark.master", None) or ""
    if local := re.fullmatch(r"local(?:\[(\d+|\*).*\])?", master):
        return (os.cpu_count() or 1) if local[1] == "*" else int(local[1] or 1)
    return None


def task_number() -> int:
    """The partition that this worker is computing."""
    from pyspark import TaskContext

    task = TaskContext.get()
    return task.partitionId() if task else 0


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn Spark's report of an `InputError` in a task back into that error."""
    try:
        yield
    except Exception as error:
        name = re.escape(f"{InputError.__module__}.{InputError.__name__}")
        pattern = rf"^{name}: (.*?)(?:\n\n|\n\tat |\n SQLSTATE|\Z)"
        found = re.search(pattern, str(error), re.MULTILINE | re.DOTALL)
        if found is None:
            raise
        raise InputError(found[1].strip()) from None


def _cluster_cores(spark: SparkSession) -> int:
    # An empty range is planned with one slice for each core that the cluster has now.
    planned = spark.range(1 << 16).selectExpr("max(spark_partition_id()) + 1").collect()[0][0]
    return max(2, planned)
