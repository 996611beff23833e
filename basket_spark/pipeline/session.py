"""The Spark session of a command: the cluster's under spark-submit, else a quiet local one."""

from __future__ import annotations

import atexit
import logging
import os
import re
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import psutil
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from basket_spark import terminal
from basket_spark.environment import connected, submitted
from basket_spark.errors import RunError
from basket_spark.options.batch import SparkOptions

# Java's optimising compiler would spend a third of a short run on Spark's start-up code, so it
# waits until code is ten to twenty times hotter than usual.
_JAVA_OPTIONS = (
    "-XX:+UseParallelGC",
    "-XX:MetaspaceSize=256m",  # or loading Spark's classes sets off full collections
    "-XX:Tier4InvocationThreshold=100000",
    "-XX:Tier4MinInvocationThreshold=12000",
    "-XX:Tier4CompileThreshold=300000",
    "-XX:Tier4BackEdgeThreshold=400000",
)
_HUGE_PAGES = "glibc.malloc.hugetlb=1"  # kernels jump about large arrays; this saves a tenth


@contextmanager
def spark_session(options: SparkOptions) -> Iterator[SparkSession]:
    """The running session, the cluster's, which is stopped afterwards, or a new local one.

    That one ends with the process, and clears up then. Stopping it would take a second longer.
    """
    if running := SparkSession.getActiveSession():
        yield running
        return
    if given := submitted() or connected():
        spark = SparkSession.builder.getOrCreate()
    else:
        with terminal.step("Starting Spark"):
            spark = _local_session(options)
        _cancel_on_interrupt(spark)
    try:
        yield spark
    except (Py4JError, PySparkException) as error:
        raise RunError(_in_brief(error)) from error
    finally:
        if given:
            with suppress(Py4JError, ConnectionError):  # the JVM may be gone
                spark.stop()


def task_progress(spark: SparkSession) -> str:
    """How far the running stages are, in words; empty where the session cannot tell."""
    if connected():
        return ""
    tracker = spark.sparkContext.statusTracker()
    stages = [info for n in tracker.getActiveStageIds() if (info := tracker.getStageInfo(n))]
    done, total = sum(s.numCompletedTasks for s in stages), sum(s.numTasks for s in stages)
    return f"{done} of {total} tasks" if total else ""


def _cancel_on_interrupt(spark: SparkSession) -> None:
    """Let Ctrl-C cancel the jobs. PySpark's own handler fails inside a call to Java, noisily."""

    def interrupt(*_: object) -> None:
        cancel = threading.Thread(target=spark.sparkContext.cancelAllJobs)  # on its own connection
        cancel.start()
        cancel.join()
        raise KeyboardInterrupt

    if threading.current_thread() is threading.main_thread():
        logging.getLogger().addHandler(logging.NullHandler())  # Py4J would log a traceback
        signal.signal(signal.SIGINT, interrupt)


def _in_brief(error: Exception) -> str:
    """Spark's failure without its stack traces: the last exception that it names."""
    try:
        text = str(error)
    except (Py4JError, ConnectionError):  # the text has to be fetched from the JVM
        text = "The Java process ended."
    causes = re.findall(r"^(?:Caused by: |: )?([\w.$]+(?:Error|Exception)\b.*)", text, re.MULTILINE)
    cause = causes[-1] if causes else text.strip().partition("\n")[0]
    more = " Give it more with --memory." if "OutOfMemoryError" in text else ""
    return f"Spark failed: {cause[:600].rstrip('.')}.{more} --verbose shows the details."


def _local_session(options: SparkOptions) -> SparkSession:
    _require_java()
    cores = options.cores or _usable_cores()
    heap_gb = options.memory or min(_usable_memory() / 4 / 2**30, 1 + cores / 4)
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.master": f"local[{cores}]",
        "spark.app.name": "basket-spark",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": f"{max(512, round(heap_gb * 1024))}m",
        "spark.driver.extraJavaOptions": " ".join(_JAVA_OPTIONS),
        "spark.sql.shuffle.partitions": str(2 * cores),
        "spark.sql.session.timeZone": "UTC",
        "spark.python.daemon.module": f"{__package__}.daemon",
        "spark.executorEnv.GLIBC_TUNABLES": os.environ.get("GLIBC_TUNABLES", _HUGE_PAGES),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    if os.name == "posix":  # over TCP, each Python task waits 40 ms for an acknowledgement
        sockets = tempfile.mkdtemp(dir="/tmp")  # TMPDIR may be too long for a socket's name
        atexit.register(shutil.rmtree, sockets, ignore_errors=True)
        settings["spark.python.unix.domain.socket.enabled"] = "true"
        settings["spark.python.unix.domain.socket.dir"] = sockets
    builder = SparkSession.builder.config(map=dict(settings))
    if options.verbose:
        return builder.getOrCreate()
    with tempfile.TemporaryFile("a+", errors="replace") as log:
        try:
            with _stderr_to(log):  # the JVM and its workers inherit it for good
                spark = builder.getOrCreate()
        except Exception as error:
            log.seek(0)
            said = re.sub(r"\n\s+at .*", "", log.read()).strip()[-600:]
            needs = "Spark 4 needs Java 17 or later; Spark 3.5, Java 8 to 17."
            raise RunError(f"Spark did not start. {needs}\n{said}") from error
    spark.sparkContext.setLogLevel("OFF")
    return spark


def _require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=str(Path(home, "bin")) if home else None):
        where = f"JAVA_HOME is {home}, which has no bin/java" if home else "there is none on PATH"
        raise RunError(
            f"Spark needs Java, but {where}. Install Java 17 or 21 (apt install "
            "default-jre-headless, or brew install openjdk@17), or point JAVA_HOME at it."
        )


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _usable_memory() -> int:
    """The machine's memory, or the container's where that is less."""
    cgroup = Path("/sys/fs/cgroup/memory.max")
    limit = cgroup.read_text().strip() if cgroup.exists() else ""
    return min(psutil.virtual_memory().total, int(limit) if limit.isdigit() else sys.maxsize)


@contextmanager
def _stderr_to(file: IO[str]) -> Iterator[None]:
    saved = os.dup(2)
    os.dup2(file.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
