"""The Python functions give the same rows on a Spark Connect session as on a classic one."""

import json
import os
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import basket_spark as bs
from tests.cloud.samples import order_lines
from tests.cloud.servers import ROOT, free_port, running


def results(spark, path):
    """The rows of every Python function, as sorted text."""
    lines = spark.read.parquet(path)
    baskets = bs.to_baskets(
        lines, basket_col="order_id", item_col="sku", customer_col="customer_id", time_col="date"
    )
    itemsets = bs.frequent_itemsets(baskets, min_count=4)
    catalog = lines.selectExpr("sku", "concat('pack', ascii(substr(sku, 5)), ' ', sku) as name")
    frames = {
        "baskets": baskets,
        "itemsets": itemsets,
        "mllib": bs.frequent_itemsets(baskets, min_count=4, engine="mllib"),
        "rules": bs.association_rules(itemsets, min_confidence=0.3),
        "pairs": bs.pair_stats(itemsets),
        "neighbors": bs.similar_items(baskets, k=3),
        "text": bs.similar_by_text(catalog.distinct(), item_col="sku", text_cols="name", k=3),
        "metrics": bs.evaluate(baskets),
    }
    return {
        name: sorted(str(tuple(row)) for row in rows.collect()) for name, rows in frames.items()
    }


@pytest.mark.cluster
def test_every_function_works_through_spark_connect(spark, tmp_path):
    path, log = str(tmp_path / "lines.parquet"), tmp_path / "log"
    pq.write_table(order_lines(), path)
    env = os.environ | {"PYTHONPATH": str(ROOT), "PYSPARK_PYTHON": sys.executable}
    env["SPARK_LOCAL_IP"] = "127.0.0.1"
    with running([sys.executable, "-m", "tests.cloud.test_connect", path], log, env) as client:
        classic = results(spark, path)
        assert client.wait(400) == 0, log.read_text()[-5000:]
    assert all(classic.values()) and json.loads((tmp_path / "results.json").read_text()) == classic


if __name__ == "__main__":
    from pyspark import SparkConf, SparkContext
    from pyspark.sql import SparkSession

    port = free_port()
    server = {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": 2,
        "spark.ui.enabled": False,
    }
    SparkContext("local[2]", "connect", conf=SparkConf().setAll(list(server.items())))
    remote = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").create()
    assert "connect" in type(remote).__module__
    settings = remote.conf.getAll
    Path("results.json").write_text(json.dumps(results(remote, sys.argv[1])))
    assert remote.conf.getAll == settings
