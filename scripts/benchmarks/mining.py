"""Itemsets and pairs, file to Parquet, beside MLlib, Spark SQL, pyfim, rusket and DuckDB."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from benchmarks import data, mining_peers
from benchmarks.harness import (
    chosen,
    peak_memory,
    print_table,
    require_equal,
    scratch,
    seconds,
    session,
    through_spark,
    versus,
)

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class Work(NamedTuple):
    label: str
    source: Callable[[], Path]
    min_count: int
    on_spark: bool = True  # whether MLlib finishes in reasonable time


def _fimi(name: str, min_count: int) -> Work:
    return Work(name, lambda: data.PUBLIC / "fimi" / name, min_count)


def _journey(min_count: int) -> Work:
    return Work("Complete Journey", lambda: data.JOURNEY / "transactions.parquet", min_count)


ITEMSETS = {
    "journey-50": _journey(50),
    "journey-10": _journey(10),
    "retail": _fimi("retail.dat", 9),
    "t10": _fimi("T10I4D100K.dat", 25),
    "chess": _fimi("chess.dat", 1_598),
    "mushroom": _fimi("mushroom.dat", 407),
    "13m": Work("13M lines", data.journey_13m, 100, on_spark=False),
}


def main(argv: Sequence[str]) -> None:
    cases = chosen(argv, ["process", "pairs", *ITEMSETS])
    if "process" in cases:
        _whole_process()
    if set(cases) - {"process"}:
        with session() as spark, scratch() as out:
            warm_up = data.PUBLIC / "fimi" / "chess.dat"
            for _ in range(3):
                ours(spark, warm_up, 2_500, out / "ours")
                ours_in_python(spark, warm_up, 2_500, out / "python")
                mining_peers.mllib(spark, warm_up, 2_500, out / "theirs")
            if "pairs" in cases:
                _pairs(spark, out)
            if works := [ITEMSETS[case] for case in cases if case in ITEMSETS]:
                header = [
                    "All itemsets",
                    "Count",
                    "Itemsets",
                    "basket_spark",
                    "In Python",
                    "Through Spark",
                    "MLlib",
                    "pyfim",
                    "rusket",
                ]
                print_table(header, (_itemsets(spark, work, out) for work in works))


def ours(spark: SparkSession, source: Path, min_count: int, out: Path, pairs: bool = False) -> None:
    """What `mine` does for one table: read, clean, group, mine and write."""
    from basket_spark.inputs.read import read_input
    from basket_spark.mining.find import find_itemsets
    from basket_spark.mining.itemsets import itemsets_output
    from basket_spark.mining.pairs import pairs_output
    from basket_spark.options.inputs import InputOptions
    from basket_spark.options.mining import MineOptions
    from basket_spark.storage.files import LocalFiles

    options = InputOptions.pick(
        {"input": source} | (data.JOURNEY_COLUMNS if source.suffix == ".parquet" else {})
    )
    baskets = read_input(spark, options).baskets
    found = find_itemsets(baskets, MineOptions(min_count=min_count, max_length=2 if pairs else 0))
    table = pairs_output(found.itemsets) if pairs else itemsets_output(found.itemsets)
    shutil.rmtree(out, ignore_errors=True)
    LocalFiles(str(out.parent)).write_output(out.name, table)
    found.itemsets.release()
    baskets.release()


def ours_in_python(
    spark: SparkSession, source: Path, min_count: int, out: Path, pairs: bool = False
) -> None:
    """The same through the public functions, which pass DataFrames between them."""
    from basket_spark import frequent_itemsets, pair_stats, to_baskets

    if source.suffix == ".parquet":
        lines = spark.read.parquet(str(source))
        baskets = to_baskets(lines, **data.JOURNEY_COLUMNS)
    else:
        baskets = mining_peers.split_lines(spark, source)
    itemsets = frequent_itemsets(baskets, min_count=min_count, max_length=2 if pairs else None)
    (pair_stats(itemsets) if pairs else itemsets).write.parquet(str(out), mode="overwrite")


def _itemsets(spark: SparkSession, work: Work, out: Path) -> list[object]:
    source, count = work.source(), work.min_count
    time = seconds(lambda: ours(spark, source, count, out / "ours"), 5)
    python = seconds(lambda: ours_in_python(spark, source, count, out / "python"), 5)
    rows = require_equal(out / "ours", out / "python", "items, count")
    with through_spark(spark):
        shuffled = seconds(lambda: ours(spark, source, count, out / "through"))
    require_equal(out / "ours", out / "through", "items, count")
    cells = [f"{python:.2f} s", f"{shuffled:.2f} s"]
    for name, peer in {
        "mllib": lambda path: mining_peers.mllib(spark, source, count, path),
        "pyfim": lambda path: mining_peers.pyfim(source, count, path),
        "rusket": lambda path: mining_peers.rusket(source, count, path),
    }.items():
        if name == "mllib" and not work.on_spark:
            cells.append("not run")
            continue
        cells.append(versus(time, seconds(lambda: peer(out / name))))  # noqa: B023
        require_equal(out / "ours", out / name, "list_sort(items), count::bigint")
    return [work.label, f"{count:,}", f"{rows:,}", f"{time:.2f} s", *cells]


def _pairs(spark: SparkSession, out: Path) -> None:
    source = data.journey_13m()

    def work() -> None:
        ours(spark, source, 100, out / "ours", pairs=True)

    with peak_memory() as peak:
        work()
        work()
    time = seconds(work, 5)
    python = seconds(lambda: ours_in_python(spark, source, 100, out / "python", pairs=True), 5)
    with through_spark(spark):
        shuffled = seconds(lambda: ours(spark, source, 100, out / "through", pairs=True))
    floor = seconds(lambda: mining_peers.read_and_write(spark, source, out / "ours", out / "floor"))
    duck = seconds(lambda: mining_peers.duckdb_pairs(source, 100, out / "duckdb.parquet"))
    sql = seconds(lambda: mining_peers.sql_pairs(spark, source, 100, out / "sql"))
    for peer in ("python", "through", "duckdb.parquet", "sql"):
        rows = require_equal(out / "ours", out / peer, "item_1, item_2, pair_count::bigint")
    print_table(
        [
            "Pairs",
            "Rows",
            "basket_spark",
            "In Python",
            "Through Spark",
            "Memory",
            "Spark SQL",
            "DuckDB",
            "Spark's floor",
        ],
        [
            [
                "13M lines, count 100",
                f"{rows:,}",
                f"{time:.2f} s",
                f"{python:.2f} s",
                f"{shuffled:.2f} s",
                f"{peak():.1f} GB",
                versus(time, sql),
                versus(time, duck),
                f"{floor:.2f} s",
            ]
        ],
    )


def _whole_process() -> None:
    source = data.PUBLIC / "groceries" / "groceries.csv"
    with scratch() as out:

        def run(*arguments: object) -> Callable[[], object]:
            command = [sys.executable, *map(str, arguments)]
            env = os.environ | {"NUMBA_CACHE_DIR": str(out / "compiled")}
            return lambda: subprocess.run(command, check=True, capture_output=True, env=env)

        flags = ["--min-support", "0.0005", "--max-length", "0", "--cores", "2", "--overwrite"]
        mine = run("-m", "basket_spark", "mine", source, "--out", out / "ours", *flags)
        first, time = seconds(mine, 1), seconds(mine)
        peer = seconds(run(Path(__file__).with_name("mllib_script.py"), source, out / "mllib"))
        for table, mine_columns, theirs in (
            ("itemsets", "items, count", "list_sort(items), freq"),
            ("rules", "antecedent, consequent", "list_sort(antecedent), consequent[1]"),
        ):
            require_equal(out / "ours" / table, out / "mllib" / table, mine_columns, theirs)
        asking = seconds(run("-m", "basket_spark", "--help"), 9)
    print_table(
        ["Whole process", "basket_spark", "First run, compiling", "MLlib script", "`--help`"],
        [
            [
                "Groceries at 0.0005",
                f"{time:.2f} s",
                f"{first:.2f} s",
                versus(time, peer),
                f"{asking:.2f} s",
            ]
        ],
    )
