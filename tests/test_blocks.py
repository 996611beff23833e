"""Blocks travel as files on one machine and through Spark on a cluster, with the same results."""

import gc
import importlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark import SparkFiles, TaskContext

from basket_spark import InputError, frequent_itemsets, pair_stats, similar_items, to_baskets
from basket_spark.blocks import Blocks, Output, collection, tally
from basket_spark.kernels.rows import group_by
from basket_spark.storage.run_folder import RunFolder
from basket_spark.tables import TABLES
from tests.cloud import samples


def depots():
    return set(Path(SparkFiles.getRootDirectory()).glob("basket-blocks-*"))


def numbers(spark, start=0):
    """Three partitions of two tables each, which are too large for one piece."""
    return Blocks.generate(
        spark,
        3,
        lambda part: [
            pa.table({"n": range(start + first, start + first + 1000)})
            for first in (2000 * part, 2000 * part + 1000)
        ],
    )


def values(tables):
    return sorted(n for table in tables for n in table["n"].to_pylist())


@pytest.mark.core
def test_tables_and_tallies_arrive_once_through_a_union_a_shuffle_and_a_cache(spark, either_way):
    def route(tables):
        for table in tables:
            tally("sent", len(table))
            yield from ((n, table.filter(table["n"].to_numpy() % 4 == n)) for n in (0, 1, 3))

    def finish(shard, tables):
        table = pa.concat_tables(tables)
        assert set(table["n"].to_numpy() % 4) == {shard}
        yield table

    before = depots()
    both = numbers(spark).union(numbers(spark, 6000))
    kept, tallies = both.exchange(4, route, finish).persist()
    expected = [n for n in range(12_000) if n % 4 != 2]
    assert tallies == {"sent": 12_000}
    assert values(kept.collect()) == values([kept.reduce(pa.concat_tables)]) == expected
    assert len(depots() - before) == either_way
    kept.release()
    assert not depots() - before


@pytest.mark.core
def test_a_kernel_in_a_task_is_the_workers_own_with_its_cache(spark):
    def check(_):
        own = importlib.import_module("basket_spark.kernels.rows").group_by
        yield pa.table({"same": [group_by is own]})

    assert Blocks.generate(spark, 1, check).collect()[0]["same"].to_pylist() == [True]


def test_a_failed_job_leaves_no_files(spark):
    def refuse(_, tables):
        yield next(tables)
        raise InputError("Not this.")

    before = depots()
    with pytest.raises(InputError, match=r"^Not this\.$"):
        numbers(spark).exchange(2, lambda tables: ((0, t) for t in tables), refuse).persist()
    assert not depots() - before


@pytest.mark.core
@pytest.mark.parametrize("bytes_in_plan", [0, 1 << 20])
def test_frames_made_from_a_result_outlive_it(spark, monkeypatch, bytes_in_plan):
    monkeypatch.setattr(collection, "_BYTES_IN_PLAN", bytes_in_plan)
    lines = samples.order_lines()
    rows = spark.createDataFrame(lines.to_pylist())
    baskets = to_baskets(rows, basket_col="order_id", item_col="sku")
    results = frequent_itemsets(baskets, min_count=5), similar_items(baskets, method="count", k=99)
    pairs, neighbors = pair_stats(results[0]).where("true"), results[1].where("score >= 5")
    first = pairs.collect(), neighbors.collect()
    del results
    gc.collect()
    for depot in depots():
        collection.remove_depot(depot)
    assert (pairs.collect(), neighbors.collect()) == first
    assert samples.counts_in(first[0]) == samples.pair_counts(lines, 5)
    assert {(r.item, r.neighbor): r.score for r in first[1]} == samples.pair_counts(lines, 5)


@pytest.mark.core
def test_both_ways_write_the_same_run(spark, cli, tmp_path):
    pq.write_table(samples.order_lines(), tmp_path / "lines.parquet")
    names = {"sku": [f"sku {n} é" for n in range(1, 26)], "name": [None, *["red", "a red"] * 12]}
    pq.write_table(pa.table(names), tmp_path / "items.parquet")
    runs = []
    for files in ("true", "false"):
        given = tmp_path / "lines.parquet", "--catalog", tmp_path / "items.parquet"
        spark.conf.set("spark.basket.localFiles", files)
        try:
            for verb in ("mine", "train"):
                assert cli(verb, *given, "--out", tmp_path / files).code == 0
        finally:
            spark.conf.unset("spark.basket.localFiles")
        runs.append(RunFolder(tmp_path / files))
    for table in ("items", "itemsets", "rules", "pairs", "neighbors", "history"):
        by_arrow, by_spark = (run.run(TABLES[table].verb).read(table) for run in runs)
        assert len(by_arrow) and by_arrow.schema == by_spark.schema
        assert sorted(map(repr, by_arrow.to_pylist())) == sorted(map(repr, by_spark.to_pylist()))


def test_an_output_without_rows_still_has_its_columns(spark, tmp_path):
    schema = pa.schema({"n": pa.int64()})
    assert Output([numbers(spark).map(lambda table: table[:0])], schema).write(tmp_path / "t") == 0
    assert spark.read.parquet(str(tmp_path / "t")).dtypes == [("n", "bigint")]


def test_the_file_of_a_failed_attempt_is_not_part_of_the_output(spark, tmp_path):
    def after_a_failure(table):
        (tmp_path / "t" / f"part-{TaskContext.get().partitionId()}-cut-short.parquet").touch()
        return table

    output = Output([numbers(spark).map(after_a_failure)], pa.schema({"n": pa.int64()}))
    assert output.write(tmp_path / "t") == 6000 and len([*tmp_path.glob("t/*")]) == 3
    assert values([pq.read_table(tmp_path / "t")]) == list(range(6000))
