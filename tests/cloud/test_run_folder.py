"""What a run folder promises, on a local disk, in a bucket and through Hadoop."""

import json
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from basket_spark.blocks import Blocks, Output
from basket_spark.errors import InputError, RunError
from basket_spark.storage import lease
from basket_spark.storage.run_folder import RunFolder
from tests.cloud.samples import FIRST, SECOND, contents, expected, save

PLACES = [pytest.param("disk", marks=pytest.mark.core), "bucket", "hadoop"]


@pytest.fixture(params=PLACES)
def folder(request, tmp_path):
    if request.param == "disk":
        return RunFolder(tmp_path / "my run [1] 100%")
    if request.param == "bucket":
        return RunFolder(f"gs://{request.getfixturevalue('bucket').name}/my run/")
    spark = request.getfixturevalue("spark")
    mounts = f"m{abs(hash(tmp_path))}"  # a Hadoop file system other than file:, kept on this disk
    spark._jsc.hadoopConfiguration().set(
        f"fs.viewfs.mounttable.{mounts}.link./data", tmp_path.as_uri()
    )
    return RunFolder(f"viewfs://{mounts}/data/my run", spark)


@pytest.fixture
def disk(tmp_path):
    return RunFolder(tmp_path)


def test_a_verb_replaces_its_own_tables_and_no_others(folder):
    save(folder, 3, ["neighbors"], "train")
    first = save(folder, 1)
    with pytest.raises(InputError, match="--overwrite"):
        folder.check("mine", overwrite=False)
    second = save(folder, 2, SECOND)

    assert contents(folder) == expected(2, SECOND)
    assert folder.run("train").read("neighbors")["count"].to_pylist() == [3, 3, 3]
    assert folder.manifest("mine") == second and second["run_id"] != first["run_id"]
    assert second["rows"] == dict.fromkeys(SECOND, 2) and not folder.run("mine").has("rules")
    names = ["items/", "itemsets/", "mine.json", "neighbors/", "pairs/", "train.json"]
    assert folder.files.names() == names


def test_spark_writes_tables_from_several_threads_and_reads_them_back(folder, spark):
    folder = RunFolder(folder.url, spark)
    rows = spark.range(0, 100, 1, 3).selectExpr("id as count", "array(string(id)) as items")
    with folder.replace("mine", overwrite=False) as run, ThreadPoolExecutor() as pool:
        schema = pa.schema({"count": pa.int64(), "items": pa.list_(pa.string())})
        outputs = [Output([Blocks.scan(some)], schema) for some in (rows, rows.where("count < 0"))]
        list(pool.map(run.write, ["itemsets", "rules"], outputs))
        assert run.commit({})["rows"] == {"itemsets": 100, "rules": 0}

    assert sorted(folder.run("mine").read("itemsets", ["count"])["count"].to_pylist()) == list(
        range(100)
    )
    assert sum(map(len, folder.run("mine").batches("itemsets", rows=7))) == 100
    assert folder.run("mine").read("rules").column_names == ["count", "items"]
    again = folder.files.read_frame(spark, folder.run("mine").paths("itemsets"))
    assert sorted(again.collect()) == sorted(rows.collect())
    assert folder.files.names("itemsets") == folder.manifest("mine")["files"]["itemsets"]


def test_a_failure_at_the_last_step_puts_the_old_tables_back(folder, monkeypatch):
    first, write = save(folder, 1), folder.files.write

    def fail_on_the_manifest(path, content):
        if path == "mine.json":
            assert contents(folder) == expected(1)  # though their files have been set aside
            raise OSError(28, "No space left on device")
        write(path, content)

    monkeypatch.setattr(folder.files, "write", fail_on_the_manifest)
    with pytest.raises(RunError, match="disk is full"):
        save(folder, 2, SECOND)
    assert folder.files.names() == ["items/", "mine.json", "pairs/", "rules/"]
    assert {name: folder.files.names(name) for name in FIRST} == first["files"]


def test_files_of_others_are_never_lost(folder):
    save(folder, 1)
    files = folder.files
    files.write("pairs/orders.parquet", b"an input")
    with pytest.raises(InputError, match=r"pairs/orders\.parquet .* even with --overwrite"):
        save(folder, 2)
    files.move("pairs/orders.parquet", "orders.parquet")
    kept = ["pairs/.DS_Store", "rules/_notes.txt", "rules.csv"]
    for path in kept:
        files.write(path, b"theirs")

    save(folder, 2, SECOND)
    assert [files.read(path) for path in kept] == [b"theirs"] * 3
    assert files.read("orders.parquet") == b"an input"


def test_single_files_replace_only_what_was_written_here_and_all_or_none(folder):
    folder.write_files({"report.html": b"one"})
    folder.write_files({"report.html": b"two"})
    assert folder.files.read("report.html") == b"two"
    for name in ("report.html", "notes.html"):
        folder.files.write(name, b"edited")
        with pytest.raises(InputError, match="will not be replaced"):
            folder.write_files({"first.csv": b"three", name: b"three"})
        assert folder.files.read(name) == b"edited" and "first.csv" not in folder.files.names()


def test_a_second_writer_is_turned_away_but_another_verb_is_not(folder):
    with folder.replace("mine", overwrite=True) as run:
        run.write("items", pa.table({"count": [1]}))
        with pytest.raises(RunError, match=r"Another job \(process \d+ on .*changed nothing"):
            save(folder, 2)
        with pytest.raises(InputError, match="still being written"):
            folder.run("mine").read("items")
        save(folder, 3, ["neighbors"], "train")
        run.commit({})
    assert contents(folder) == expected(1, ["items"])


@pytest.mark.core
def test_tables_are_plain_parquet(disk, tmp_path):
    save(disk, 2)
    assert pd.read_parquet(tmp_path / "pairs")["count"].tolist() == [2, 2]
    assert json.loads((tmp_path / "mine.json").read_text())["format_version"] == 1


@pytest.mark.parametrize("path", ["mine.json", "items", "items/part-00000.parquet", "rules/x/y"])
def test_a_folder_that_holds_our_names_but_no_run_is_refused(disk, tmp_path, path):
    disk.files.write(path, b'{"mine": true}')
    with pytest.raises(InputError, match="Move it away"):
        save(disk, 1)
    assert [one for one in tmp_path.rglob("*") if one.is_file()] == [tmp_path / path]


def test_a_table_folder_that_is_a_link_is_not_followed(disk, tmp_path):
    save(disk, 1)
    (tmp_path / "pairs").rename(tmp_path / "elsewhere")
    (tmp_path / "pairs").symlink_to("elsewhere")
    with pytest.raises(InputError, match="Move it away"):
        save(disk, 2)
    assert contents(disk) == expected(1)


def test_a_file_that_arrives_during_the_run_is_kept(disk):
    save(disk, 1)
    with pytest.raises(InputError, match=r"late\.csv"), disk.replace("mine", True) as run:
        run.write("items", pa.table({"count": [2]}))
        disk.files.write("items/late.csv", b"theirs")
        run.commit({})
    assert disk.files.read("items/late.csv") == b"theirs" and contents(disk) == expected(1)


def test_a_newer_format_is_neither_read_nor_replaced(disk):
    disk.files.write("mine.json", json.dumps(save(disk, 1) | {"format_version": 2}).encode())
    for use in (lambda: disk.run("mine").read("items"), lambda: save(disk, 2)):
        with pytest.raises(InputError, match=r"format version 2.*Upgrade"):
            use()


def test_lost_and_cut_files_are_named_and_a_new_run_mends_them(disk, tmp_path):
    files = save(disk, 1)["files"]
    (tmp_path / "items" / files["items"][0]).unlink()
    (tmp_path / "pairs" / files["pairs"][0]).write_bytes(b"PAR1")
    for table, fault in (("items", "is missing"), ("pairs", "is not whole")):
        with pytest.raises(InputError, match=f"{files[table][0]} {fault}"):
            disk.run("mine").read(table)
    save(disk, 2)
    assert pq.read_table(tmp_path / "pairs")["count"].to_pylist() == [2, 2]


def test_a_read_that_a_new_run_overtakes_starts_again(disk):
    save(disk, 1)

    def read(run):
        items = run.read("items")
        if run.manifest["number"] == 1:
            save(disk, 2)
        return len(items), len(run.read("pairs"))

    assert disk.consistently("mine", read) == (2, 2)


def test_a_writer_on_another_machine_counts_only_while_it_shows_signs_of_life(disk, monkeypatch):
    monkeypatch.setattr(lease, "ABANDONED_SECONDS", 30)
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.03)
    with disk.replace("mine", True):
        monkeypatch.setattr("socket.gethostname", lambda: "second")
        with pytest.raises(RunError, match="Another job"):
            save(disk, 1)

    monkeypatch.setattr(lease, "RENEW_SECONDS", 3600)
    with pytest.raises(RunError, match="took over"), disk.replace("mine", True) as stalled:
        stalled.write("items", pa.table({"count": [1]}))
        monkeypatch.setattr("socket.gethostname", lambda: "third")
        monkeypatch.setattr(lease, "ABANDONED_SECONDS", 0)
        save(disk, 2)
        stalled.commit({})
    assert contents(disk) == expected(2) and "_mine.incomplete/" not in disk.files.names()


@pytest.mark.parametrize(
    ("out", "message"),
    [("file/run", "is a file"), ("", "name is empty"), ("gs://", "names no bucket")],
)
def test_a_name_that_cannot_be_a_run_folder_is_refused(out, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message):
        RunFolder(out).check("mine", overwrite=True)
