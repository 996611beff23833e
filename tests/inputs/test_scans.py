"""Tasks read a frame's Parquet files themselves, but only if that gives the frame's own rows."""

from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from basket_spark import to_baskets
from basket_spark.inputs.sources import Frame

LINES = pa.table(
    {
        "order": [1, 1, 2, 3, None],
        "sku": pa.array(["a", "B", "a", None, "é"], pa.large_string()),
        "other": ["x", "y", "z", "x", "y"],
        "day": [date(2025, 1, n) for n in range(1, 6)],
        "at": pa.array([datetime(2025, 1, 1, n) for n in range(5)], pa.timestamp("us", "UTC")),
    }
)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("scans") / "two words%20"
    files = {
        "plain/1.parquet": LINES,
        "plain/2.parquet": LINES[:2],
        "parts/store=1/1.parquet": LINES,
        "parts/store=2/1.parquet": LINES[:2],
        "shadowed/sku=folder/1.parquet": LINES,
        "uneven/1.parquet": LINES,
        "uneven/2.parquet": LINES.drop_columns("sku"),
    }
    for name, table in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, root / name)
    return root


DIRECT = {
    "a folder": lambda read: read("plain"),
    "a glob": lambda read: read("plain/*.parquet"),
    "some columns": lambda read: read("plain/1.parquet").select("sku", "day", "order"),
    "partitions": lambda read: read("parts"),
}
THROUGH_SPARK = {
    "a filter": lambda read: read("plain").where("sku = 'a'"),
    "one partition": lambda read: read("parts").where("store = 2"),
    "a limit": lambda read: read("plain/1.parquet").limit(2),
    "a changed column": lambda read: read("plain").withColumn("sku", F.lower("sku")),
    "swapped names": lambda read: read("plain").toDF("order", "other", "sku", "day", "at"),
    "an instant": lambda read: read("plain").withColumn("day", F.col("at")),
    "a file twice": lambda read: read("plain/1.parquet", "plain/1.parquet"),
    "a folder and its file": lambda read: read("plain", "plain/1.parquet"),
    "a union": lambda read: read("plain").union(read("plain")),
    "a folder that sets the column": lambda read: read("shadowed"),
    "a file without the column": lambda read: read("uneven"),
}


@pytest.mark.core
@pytest.mark.parametrize("case", [*DIRECT, *THROUGH_SPARK])
def test_the_rows_are_those_that_spark_shows(spark, root, case):
    make = (DIRECT | THROUGH_SPARK)[case]
    frame = make(lambda *paths: spark.read.parquet(*(str(root / path) for path in paths)))
    columns, source = ["order", "sku", "day"], Frame(frame, {})
    rows = [row for table in source.blocks(columns).collect() for row in table.to_pylist()]
    if case == "an instant":
        frame = frame.withColumn("day", F.col("day").cast("timestamp_ntz"))
    shown = [row.asDict() for row in frame.select(columns).collect()]
    assert shown and sorted(map(repr, rows)) == sorted(map(repr, shown))
    assert source.expected_rows() == len(shown)
    assert bool(source._scan) == (case in DIRECT)


@pytest.mark.core
def test_baskets_of_a_table_have_the_rows_that_it_gets_later(spark, tmp_path):
    spark.sql(f"create table later (o int, s string) using parquet location '{tmp_path}'")
    try:
        spark.sql("insert into later values (1, 'a')")
        baskets = to_baskets(spark.table("later"), basket_col="o", item_col="s")
        spark.sql("insert into later values (2, 'a')")
        assert baskets.count() == 2
    finally:
        spark.sql("drop table later")


def test_a_session_that_forgives_lost_files_reads_them_itself(spark, tmp_path):
    for name in ("1.parquet", "2.parquet"):
        pq.write_table(LINES, tmp_path / name)
    spark.conf.set("spark.sql.files.ignoreMissingFiles", "true")
    try:
        blocks = Frame(spark.read.parquet(str(tmp_path)), {}).blocks(["order"])
        (tmp_path / "2.parquet").unlink()
        assert sum(map(len, blocks.collect())) == len(LINES)
    finally:
        spark.conf.unset("spark.sql.files.ignoreMissingFiles")


def test_a_cached_frame_is_read_from_its_cache_which_stays(spark, root):
    frame = spark.read.parquet(str(root / "plain")).select("order", "sku").cache()
    source = Frame(frame, {})
    try:
        assert sum(map(len, source.blocks(["order", "sku"]).collect())) == 7
        assert not source._scan and frame.storageLevel.useMemory
    finally:
        frame.unpersist()
