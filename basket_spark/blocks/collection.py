"""A lazy, distributed collection of Arrow tables, on the DataFrame API alone."""

from __future__ import annotations

import json
import math
import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import TYPE_CHECKING

import pyarrow as pa

from basket_spark.blocks import wire
from basket_spark.blocks.depot import (
    Address,
    depot_bytes,
    new_depot,
    passing_depot,
    remove_depot,
    shares_files,
)
from basket_spark.blocks.tasks import Batches, plain_errors, run_on, task_number

if TYPE_CHECKING:
    import numpy as np
    from pyspark.sql import DataFrame, Row, SparkSession

Tables = Iterator[pa.Table]
Route = Callable[[Tables], Iterable[tuple[int, pa.Table]]]

_FAN_IN = 16  # partial results that one task, or the driver, combines in `reduce`
_BATCH_ROWS = 65_536
_BYTES_IN_PLAN = 64 << 20


@dataclass(frozen=True)
class Blocks:
    """Arrow tables spread over Spark's partitions.

    Python steps that follow each other run in one `mapInArrow`, and a shuffle moves whole
    tables, never rows. An `InputError` raised in a task reaches the caller of `persist`,
    `collect` or `reduce` as itself.
    """

    spark: SparkSession
    _plan: Callable[[str | None], DataFrame]  # given a depot for its shuffles, or none
    _open: Callable[[Batches], Tables]
    partitions: int | None = None  # how many of them can hold tables, if known

    @classmethod
    def scan(cls, rows: DataFrame) -> Blocks:
        """The rows of a DataFrame, in Spark's own small batches; see `gather`."""

        def opened(batches: Batches) -> Tables:
            return (pa.Table.from_batches([batch]) for batch in batches)

        return Blocks(rows.sparkSession, lambda _: rows, opened)

    @classmethod
    def generate(
        cls, spark: SparkSession, partitions: int, make: Callable[[int], Iterable[pa.Table]]
    ) -> Blocks:
        """The tables that `make` gives for each partition number, made on the workers."""

        def opened(batches: Batches) -> Tables:
            for batch in batches:
                for number in batch.column(0).to_pylist():
                    yield from make(number)

        numbers = spark.range(0, partitions, 1, partitions)
        return Blocks(spark, lambda _: numbers, opened, partitions)

    def map_partitions(self, function: Callable[[Tables], Iterable[pa.Table]]) -> Blocks:
        """Replace the tables of each partition by what `function` makes of them."""
        opened = self._open
        return Blocks(
            self.spark, self._plan, lambda batches: iter(function(opened(batches))), self.partitions
        )

    def map(self, function: Callable[[pa.Table], pa.Table]) -> Blocks:
        """Replace each table by what `function` makes of it."""
        return self.map_partitions(lambda tables: map(function, tables))

    def at_most(self, tables: int) -> Blocks:
        """The same blocks, known to be no more than this many tables, which `reduce` can use."""
        return replace(self, partitions=min(self.partitions or tables, tables) or 1)

    def union(self, other: Blocks) -> Blocks:
        """The partitions of both. A task can tell the tables apart by their schemas."""
        return Blocks(self.spark, lambda at: self._packed(at).union(other._packed(at)), _unpack)

    def exchange(
        self, shards: int, route: Route, finish: Callable[[int, Tables], Iterable[pa.Table]]
    ) -> Blocks:
        """One shuffle. `route` yields (shard, table); `finish` gets a shard's number and tables.

        Tables arrive in no fixed order, and `finish` is not called for a shard without any.
        """
        opened, keys = self._open, wire.partition_keys(shards)

        def plan(depot: str | None) -> DataFrame:
            def send(batches: Batches) -> Batches:
                routed = ((keys[shard], table) for shard, table in route(opened(batches)))
                yield from wire.write(routed, keys[0], depot)

            return run_on(self._plan(depot), send, wire.SCHEMA).repartition(shards, "key")

        def receive(batches: Batches) -> Tables:
            arrivals = wire.read(batches)
            for key, first in arrivals:
                yield from finish(keys.index(key), _of_one_shard(key, first, arrivals))

        return Blocks(self.spark, plan, receive, shards)

    def persist(self) -> tuple[Blocks, Counter[str]]:
        """Compute and keep the blocks. Returns them, to `release`, and the tasks' tallies."""
        kept, rows = self._in_files() if shares_files(self.spark) else self._in_cache()
        totals: Counter[str] = Counter()
        for row in rows:
            totals.update(json.loads(row.tallies or "{}"))
        return kept, totals

    def release(self) -> None:
        """Free what `persist` kept. Blocks that were made from it are then of no further use."""

    def lasting(self) -> Blocks:
        """The same blocks, for a user's DataFrame, which can outlive any `release`.

        Spark can compute a lost cache again, but not a deleted file. So on one machine the tables
        become part of the plan or, if they are large, a checkpoint. Spark clears either away
        some time after the last frame that was made of them.
        """
        if not shares_files(self.spark):
            return self
        kept, _ = self._in_files()
        try:
            return kept.lasting()
        finally:
            kept.release()

    def collect(self) -> list[pa.Table]:
        """All tables, on the driver. The caller knows that they are small."""
        with passing_depot(self.spark) as depot, plain_errors():
            rows = self._packed(depot).collect()
            return list(_unpack([wire.batch_of(row for row in rows if row.tallies is None)]))

    def reduce(self, combine: Callable[[Tables], pa.Table]) -> pa.Table | None:
        """Combine all tables into one, in a tree, so that the driver sees only a few.

        `combine` must take its own results as input. None where there are no tables.
        """

        def once(tables: Tables) -> Tables:
            for first in tables:
                yield combine(chain([first], tables))

        blocks = self.map_partitions(once)
        partitions = self.partitions or _FAN_IN * _FAN_IN
        while partitions > _FAN_IN:
            partitions = math.ceil(partitions / _FAN_IN)
            blocks = blocks.exchange(partitions, _deal(partitions), lambda _, tables: once(tables))
        return next(once(iter(blocks.collect())), None)

    def total(self) -> np.ndarray | None:
        """The sum, row by row, of tables that have one column and one length."""
        summed = self.reduce(lambda tables: pa.table({"sum": sum(t[0].to_numpy() for t in tables)}))
        return None if summed is None else summed[0].to_numpy()

    def rows(self, schema: pa.Schema) -> DataFrame:
        """The tables, which have the columns of `schema`, as a lazy DataFrame."""
        opened = self._open

        def emit(batches: Batches) -> Batches:
            for table in opened(batches):
                yield from table.select(schema.names).cast(schema).to_batches(_BATCH_ROWS)

        return run_on(self._plan(None), emit, schema)

    def _packed(self, depot: str | None) -> DataFrame:
        """The tables in the form of `wire`, unless they are in it already."""
        return self._plan(depot) if self._open is _unpack else self._pack(depot, depot)

    def _pack(self, depot: str | None, into: str | None) -> DataFrame:
        # Spark shares a cache between equal plans, even if the files have changed in between.
        opened, key = self._open, secrets.randbits(31)

        def pack(batches: Batches) -> Batches:
            yield from wire.write(((key, table) for table in opened(batches)), key, into)

        return run_on(self._plan(depot), pack, wire.SCHEMA)

    def _in_cache(self) -> tuple[Blocks, list[Row]]:
        from pyspark import StorageLevel

        cached = self._pack(None, None).persist(StorageLevel.MEMORY_AND_DISK)
        with ExitStack() as on_failure, plain_errors():
            on_failure.callback(cached.unpersist)
            rows = cached.where("tallies is not null").select("tallies").collect()
            on_failure.pop_all()
        tables = cached.where("tallies is null")
        return _Cached(self.spark, lambda _: tables, _unpack, self.partitions, cached=cached), rows

    def _in_files(self) -> tuple[_Filed, list[Row]]:
        home = new_depot()
        with ExitStack() as on_failure, passing_depot(self.spark) as depot, plain_errors():
            on_failure.callback(remove_depot, home)
            rows = self._pack(depot, home).collect()
            on_failure.pop_all()
        stored = (wire.address(bytes(row.piece), row.start) for row in rows if row.tallies is None)
        files = [list(own) for _, own in groupby(stored, lambda address: address.path)] or [[]]
        read = Blocks.generate(self.spark, len(files), lambda n: map(Address.load, files[n]))
        return _Filed(self.spark, read._plan, read._open, len(files), home=home, files=files), rows


@dataclass(frozen=True, kw_only=True)
class _Cached(Blocks):
    cached: DataFrame

    def release(self) -> None:
        self.cached.unpersist()


@dataclass(frozen=True, kw_only=True)
class _Filed(Blocks):
    home: str
    files: list[list[Address]]  # the tables of each partition

    def release(self) -> None:
        remove_depot(self.home)

    def lasting(self) -> Blocks:
        if depot_bytes(self.home) > _BYTES_IN_PLAN:
            stored = self._pack(None, None).localCheckpoint()
            return Blocks(self.spark, lambda _: stored, _unpack, self.partitions)
        tables, parts = self.collect(), len(self.files)
        return Blocks.generate(self.spark, parts, lambda part: tables[part::parts])

    def collect(self) -> list[pa.Table]:
        return [address.load() for address in chain(*self.files)]


def gather(tables: Iterable[pa.Table], size: int = 32 << 20) -> Tables:
    """Concatenate small tables into ones of about `size` bytes."""
    held: list[pa.Table] = []
    held_bytes = 0
    for table in tables:
        held.append(table)
        held_bytes += table.nbytes
        if held_bytes >= size:
            yield pa.concat_tables(held)
            held, held_bytes = [], 0
    if held:
        yield pa.concat_tables(held)


def _unpack(batches: Batches) -> Tables:
    return (table for _, table in wire.read(batches))


def _of_one_shard(key: int, first: pa.Table, rest: Iterator[tuple[int, pa.Table]]) -> Tables:
    yield first
    for other_key, table in rest:
        if other_key != key:
            raise RuntimeError("Spark sent two shards to one task: its hash is not Murmur3.")
        yield table


def _deal(shards: int) -> Route:
    return lambda tables: ((task_number() % shards, table) for table in tables)
