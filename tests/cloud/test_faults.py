"""Kills, full disks and jobs that meet: the last complete run stays readable."""

import itertools
import multiprocessing
import os
import resource
import signal
import sys

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from basket_spark.blocks import Blocks, Output
from basket_spark.errors import RunError
from basket_spark.storage.run_folder import RunFolder
from tests.cloud import samples
from tests.cloud.samples import FIRST, SECOND, contents, expected, save
from tests.cloud.servers import running, wait_until

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["tests.cloud.samples", "pandas", "google.cloud.storage"])


def killed_at_each_step(folder, stride=1):
    """Kill the second run one step later each time, and yield the number of the survivor."""
    for step in itertools.count(0, stride):
        first = save(folder, 1)  # which must also get past the dead job's lease, and tidy up
        assert {name: folder.files.names(name) for name in FIRST} == first["files"]
        assert folder.files.names() == ["items/", "mine.json", "pairs/", "rules/"]
        arguments = folder.url, step, dict(os.environ)
        writer = processes.Process(target=samples.save_until_killed, args=arguments)
        writer.start()
        writer.join()
        if writer.exitcode == 0:
            return
        assert writer.exitcode == -signal.SIGKILL
        number = folder.manifest("mine")["number"]
        assert contents(folder) == expected(number, FIRST if number == 1 else SECOND)
        if any(folder.files.names(t) != n for t, n in folder.manifest("mine")["files"].items()):
            assert "_mine.incomplete/" in folder.files.names()
        yield number


def test_a_writer_killed_at_any_step_leaves_one_whole_run(tmp_path):
    survivors = []
    for number in killed_at_each_step(RunFolder(tmp_path)):
        survivors.append(number)
        if sys.platform == "linux":  # there, other programs too never see a part of a table
            assert pq.read_table(tmp_path / "pairs")["count"].to_pylist() in ([1], [2, 2])
    assert survivors == sorted(survivors) and survivors.count(1) > 15 and survivors.count(2) > 5


def test_a_writer_killed_between_requests_to_a_bucket_leaves_one_whole_run(bucket):
    assert set(killed_at_each_step(RunFolder(f"gs://{bucket.name}/run"), stride=7)) == {1, 2}


def test_racing_writers_never_mix_their_runs_for_a_reader(tmp_path):
    folder, start = RunFolder(tmp_path), processes.Barrier(4)
    save(folder, 1)
    writers = [
        processes.Process(target=samples.save_many, args=(folder.url, range(n, 90, 3), start))
        for n in (2, 3, 4)
    ]
    for writer in writers:
        writer.start()
    start.wait()
    while any(writer.is_alive() for writer in writers):
        seen = contents(folder)
        assert seen == expected(seen["items"][0])
    assert 0 < sum(writer.exitcode for writer in writers) < 90
    assert folder.files.names() == ["items/", "mine.json", "pairs/", "rules/"]


@pytest.mark.core
@pytest.mark.parametrize("shuffled", [False, True], ids=["the output's", "the scratch disk"])
def test_a_disk_that_takes_no_more_gives_a_message_and_keeps_the_last_run(
    spark, tmp_path, either_way, shuffled
):
    folder = RunFolder(tmp_path, spark)
    save(folder, 1)
    java = psutil.Process(spark.sparkContext._gateway.proc.pid)
    limits = java.rlimit(resource.RLIMIT_FSIZE)
    low = 4 << 20, limits[1]  # the kernel refuses longer writes

    def noise(_):
        if either_way:  # the worker writes, and ends with its error
            resource.setrlimit(resource.RLIMIT_FSIZE, low)
        yield pa.table({"count": np.random.default_rng(1).random(10**6)})

    rows = Blocks.generate(spark, 1, noise)
    if shuffled:
        rows = rows.exchange(1, lambda tables: ((0, t) for t in tables), lambda _, tables: [])
    java.rlimit(resource.RLIMIT_FSIZE, limits if either_way else low)
    try:
        with pytest.raises(RunError, match="disk is full"), folder.replace("mine", True) as run:
            run.write("items", Output([rows], pa.schema({"count": pa.float64()})))
    finally:
        java.rlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(folder) == expected(1)
    assert folder.files.names() == ["items/", "mine.json", "pairs/", "rules/"]


def test_a_driver_killed_while_spark_writes_does_not_hold_up_the_next(cli, tmp_path):
    lines, out = samples.order_lines(), tmp_path / "out"
    pq.write_table(lines, tmp_path / "lines.parquet")
    mine = ["mine", tmp_path / "lines.parquet", "--out", out, "--overwrite", "--min-count"]
    assert cli(*mine, 20).code == 0

    def pairs():
        return samples.counts_in(pq.read_table(out / "pairs").to_pylist())

    def writing():
        assert driver.poll() is None, (tmp_path / "log").read_text()
        return list(out.glob("_mine.incomplete/*/*/"))

    command = [sys.executable, "-m", "basket_spark", *mine, 5]
    with running(command, tmp_path / "log", os.environ) as driver:
        wait_until(writing, "the first table")
        driver.kill()
    assert pairs() == samples.pair_counts(lines, 20)

    again = cli(*mine, 10)
    assert again.code == 0 and "unfinished mine run" in again.err
    assert pairs() == samples.pair_counts(lines, 10) and not (out / "_mine.incomplete").exists()
