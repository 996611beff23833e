"""Timing, memory, output checks and tables, the same for every suite."""

from __future__ import annotations

import argparse
import io
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import (
    AbstractContextManager,
    contextmanager,
    redirect_stderr,
    redirect_stdout,
    suppress,
)
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_ENOUGH_SECONDS = 15
_BALLAST = "import sys; held = b'x' * int(sys.argv[1]); print(flush=True); sys.stdin.read()"


def chosen(argv: Sequence[str], names: Collection[str]) -> list[str]:
    """The cases named on the command line, or all of them."""
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of: {', '.join(names)}")
    cases = parser.parse_args(argv).cases
    if unknown := set(cases) - set(names):
        parser.error(f"unknown: {', '.join(unknown)}; known: {', '.join(names)}")
    return cases or list(names)


def session(memory: float | None = None) -> AbstractContextManager[SparkSession]:
    """The product's own local session on two cores; Spark peers run in it too."""
    from basket_spark.options.batch import SparkOptions
    from basket_spark.pipeline.session import spark_session

    return spark_session(SparkOptions(cores=2, memory=memory))


def run_verb(*arguments: object) -> None:
    """Run `basket-spark ARGUMENTS` in this process, silently unless it fails."""
    from basket_spark.cli import main

    said = io.StringIO()
    with redirect_stdout(said), redirect_stderr(said):
        code = main([str(argument) for argument in arguments])
    if code:
        raise SystemExit(said.getvalue())


def seconds(work: Callable[[], object], runs: int = 3) -> float:
    """The median time of `runs` runs, or of fewer once they have taken 15 s."""
    times: list[float] = []
    while len(times) < runs and sum(times) < _ENOUGH_SECONDS:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


@contextmanager
def through_spark(spark: SparkSession) -> Iterator[None]:
    """Send all blocks through the JVM and use Spark's writer, as on a cluster."""
    spark.conf.set("spark.basket.localFiles", "false")
    try:
        yield
    finally:
        spark.conf.unset("spark.basket.localFiles")


def _in_use() -> int:
    """The bytes (PSS) of this process and all its children but the ballast."""
    total = 0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.Error):
            total += 0 if _BALLAST in process.cmdline() else process.memory_full_info().pss
    return total


def peak_memory() -> AbstractContextManager[Callable[[], float]]:
    """Watch this process and all its children; the callable gives their peak in GB."""
    return peak_gb(_in_use)


@contextmanager
def memory_held_to(gb: float) -> Iterator[None]:
    """Leave our processes and the file cache `gb` in all: an idle process fills the rest."""
    if psutil.swap_memory().total:
        raise SystemExit("Turn swap off, or the memory that is set aside would be paged out.")
    spare = max(0, psutil.virtual_memory().available + _in_use() - int(gb * 1e9))
    command = [sys.executable, "-c", _BALLAST, str(spare)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as ballast:
        if not ballast.stdout.readline():
            raise SystemExit("The rest of the memory could not be set aside.")
        yield
        if ballast.poll() is not None:
            raise SystemExit(f"The work did not fit in {gb} GB.")


@contextmanager
def peak_gb(measure: Callable[[], int]) -> Iterator[Callable[[], float]]:
    """Measure some bytes twice a second; the callable gives the most so far."""
    peak, done = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.5):
            peak = max(peak, measure())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield lambda: peak / 1e9
    finally:
        done.set()
        watcher.join()


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder for outputs, removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="basket-benchmark-") as folder:
        yield Path(folder)


def require_equal(ours: Path, theirs: Path, columns: str, their_columns: str = "") -> int:
    """Fail unless two Parquet outputs have the same rows, and some. Returns how many.

    The columns are DuckDB expressions; a path is a file or a folder.
    """
    import duckdb

    def digest(path: Path, selected: str) -> tuple[int, int]:
        files = path / "*.parquet" if path.is_dir() else path
        query = f"select count(*), sum(hash({selected})) from read_parquet(?)"
        return duckdb.execute(query, [str(files)]).fetchall()[0]

    mine, other = digest(ours, columns), digest(theirs, their_columns or columns)
    if mine != other or not mine[0]:
        raise SystemExit(f"Outputs differ or are empty: {ours} {mine}, {theirs} {other}")
    return mine[0]


def versus(ours: float, theirs: float) -> str:
    """A peer's time and its ratio to ours: above 1, we are faster."""
    return f"{theirs:.2f} s ({theirs / ours:.{1 if theirs >= 3 * ours else 2}f}x)"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is known."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
