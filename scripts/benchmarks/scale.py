"""How time, memory and shuffle grow with the lines and the shards, and every verb on odd shapes."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import psutil

from benchmarks import data
from benchmarks.harness import (
    chosen,
    memory_held_to,
    peak_gb,
    peak_memory,
    print_table,
    run_verb,
    scratch,
    seconds,
    session,
    through_spark,
)
from benchmarks.shops import SHAPES, Shop, order_lines

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class Cost(NamedTuple):
    seconds: float
    shuffled_mb: float
    largest_task_mb: float


def main(argv: Sequence[str]) -> None:
    cases = chosen(argv, ["interfaces", "shapes", "shards", "growth"])
    sizes = [order_lines(Shop(n)) for n in (10_000_000, 100_000_000) if "growth" in cases]
    with scratch() as out:
        if "interfaces" in cases:
            print_table(["Whole process", "basket-spark", "spark-submit"], _interfaces(out))
        with session() as spark:
            for verb in ("mine", "train"):
                warm_up = verb, order_lines(SHAPES["small"]), "--out", out, "--overwrite"
                run_verb(*warm_up)
                with through_spark(spark):
                    run_verb(*warm_up)
            if "shapes" in cases:
                header = ["Shape", "Lines", "describe", "mine", "train", "evaluate", "report"]
                print_table([*header, "Python: mine", "Python: train"], _shapes(spark, out))
            if "shards" in cases:
                header = ["Work", "Shards", "Shuffled", "Largest task's input"]
                with through_spark(spark):
                    print_table(header, _shards(spark))
            if "growth" in cases:
                header = ["Verb", "Lines", "Rows written", "Time", "All processes", "Python driver"]
                header += ["Scratch files", "Shuffled"]
                with memory_held_to(8):
                    print_table(header, _growth(spark, sizes, out))
                    with through_spark(spark):
                        print_table(header, _growth(spark, sizes, out))


def _cost(spark: SparkSession, work: Callable[[], object]) -> Cost:
    """The time of `work`, and what Spark's own status store says of its shuffles."""
    context, group = spark.sparkContext, uuid.uuid4().hex
    context.addJobTag(group)
    time = seconds(work, 1)
    context.removeJobTag(group)
    context._jsc.sc().listenerBus().waitUntilEmpty()
    store, tracker = context._jsc.sc().statusStore(), context.statusTracker()
    jobs = context._jsc.sc().statusTracker().getJobIdsForTag(group)
    shuffled = largest = 0
    for stage in {stage for job in jobs for stage in tracker.getJobInfo(job).stageIds}:
        shuffled += store.lastStageAttempt(stage).shuffleWriteBytes()
        tasks = store.taskList(stage, 0, 100_000)
        for place in range(tasks.size()):
            read = tasks.apply(place).taskMetrics().get().shuffleReadMetrics()
            largest = max(largest, read.localBytesRead() + read.remoteBytesRead())
    return Cost(time, shuffled / 1e6, largest / 1e6)


def _growth(spark: SparkSession, sources: list[Path], out: Path) -> Iterator[list[object]]:
    for verb in ("mine", "train"):
        for source in sources:
            with (
                peak_memory() as peak,
                peak_gb(_driver_bytes) as driver,
                peak_gb(_depot_bytes) as disk,
            ):
                arguments = verb, source, "--out", out, "--overwrite"
                cost = _cost(spark, lambda: run_verb(*arguments))  # noqa: B023
            manifest = json.loads((out / f"{verb}.json").read_text())
            yield [
                verb,
                f"{manifest['ledger']['read']:,}",
                f"{sum(manifest['rows'].values()):,}",
                f"{cost.seconds:.1f} s",
                *(f"{most():.1f} GB" for most in (peak, driver, disk)),
                f"{cost.shuffled_mb:,.0f} MB",
            ]


def _driver_bytes() -> int:
    return psutil.Process().memory_info().rss


def _depot_bytes() -> int:
    from pyspark import SparkFiles

    with suppress(FileNotFoundError):  # a job has just ended
        return sum(file.stat().st_size for file in Path(SparkFiles.getRootDirectory()).glob("*/*"))
    return 0


def _shards(spark: SparkSession) -> Iterator[list[object]]:
    """Grouping lines into baskets, and then each later shuffle on its own."""
    from basket_spark.inputs.read import read_input
    from basket_spark.mining.find import find_itemsets
    from basket_spark.options.inputs import InputOptions
    from basket_spark.options.mining import MineOptions
    from basket_spark.options.training import TrainOptions
    from basket_spark.recommend.training.corpus import Corpus
    from basket_spark.recommend.training.fit import together_links

    lines = InputOptions.pick({"input": data.journey_13m()})
    baskets = read_input(spark, lines).baskets
    corpus, cosine = Corpus(baskets), TrainOptions(method="cosine", k=20)
    works = {
        "Grouping": lambda: read_input(spark, lines).baskets.release(),
        "Itemsets": lambda: find_itemsets(baskets, MineOptions(min_count=100)).itemsets.release(),
        "Neighbors": lambda: together_links(corpus, cosine).persist()[0].release(),
    }
    for work in works.values():
        work()
    for name, work in works.items():
        for shards in (2, 20, 200, 2_000):
            spark.conf.set("spark.basket.shards", shards)
            cost = _cost(spark, work)
            spark.conf.unset("spark.basket.shards")
            sizes = f"{cost.shuffled_mb:,.0f} MB", f"{cost.largest_task_mb:.2f} MB"
            yield [name, f"{shards:,}", *sizes]
    baskets.release()


def _shapes(spark: SparkSession, out: Path) -> Iterator[list[object]]:
    for name, shop in SHAPES.items():
        times = _every_verb(spark, order_lines(shop), out)
        yield [name, f"{shop.lines:,}", *(f"{time:.1f} s" for time in times)]


def _every_verb(spark: SparkSession, source: Path, out: Path) -> list[float]:
    import basket_spark as api

    def in_python(verb: str) -> None:
        lines = spark.read.parquet(str(source))
        baskets = api.to_baskets(lines, basket_col="order_id", item_col="sku")
        if verb == "train":
            tables = [api.similar_items(baskets)]
        else:
            count = json.loads((out / "mine.json").read_text())["threshold"]["min_count"]
            itemsets = api.frequent_itemsets(baskets, min_count=count)
            tables = [itemsets, api.association_rules(itemsets), api.pair_stats(itemsets)]
        for table in tables:
            table.write.parquet(str(out / "python"), mode="overwrite")

    batch = source, "--out", out, "--overwrite"
    works = (
        lambda: run_verb("describe", source),
        lambda: run_verb("mine", *batch),
        lambda: run_verb("train", *batch),
        lambda: run_verb("evaluate", *batch),
        lambda: run_verb("report", out),
        lambda: in_python("mine"),
        lambda: in_python("train"),
    )
    return [seconds(work, 1) for work in works]


def _interfaces(out: Path) -> Iterator[list[object]]:
    programs = Path(sys.executable).parent
    env = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "SPARK_LOCAL_IP": "127.0.0.1"}

    def timed(*command: object) -> str:
        words = list(map(str, command))
        time = seconds(lambda: subprocess.run(words, check=True, capture_output=True, env=env), 1)
        return f"{time:.1f} s"

    batch = data.JOURNEY / "transactions.parquet", "--out", out, "--overwrite"
    submit = programs / "spark-submit", "--master", "local[2]"
    for verb in ("mine", "train", "evaluate"):
        job = data.ROOT / "jobs" / f"{verb}.py"
        times = timed(programs / "basket-spark", verb, *batch), timed(*submit, job, *batch)
        yield [f"{verb}, Complete Journey", *times]
    yield ["demo", timed(programs / "basket-spark", "demo", *batch[1:]), ""]
