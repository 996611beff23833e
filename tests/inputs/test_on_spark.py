"""Reading on Spark, the Python function, and the verbs `describe` and `run`."""

import gzip
import json
import os
import subprocess
import sys
from datetime import datetime

import pyarrow.parquet as pq
import pytest

from basket_spark import InputError, to_baskets
from basket_spark.baskets import to_frame
from basket_spark.inputs import read as reading
from basket_spark.inputs import remote
from basket_spark.inputs.formats import text
from basket_spark.inputs.frames import pack_baskets
from basket_spark.inputs.read import Needs, read_input
from basket_spark.options.inputs import InputOptions

ORDERS = "order,customer,date,sku,name,qty\n" + "".join(
    f"{n % 40},c{n % 40 % 7},2024-0{1 + n % 2}-15,{'abcdA'[n % 7 % 5]},Ann,{1 - 2 * (n == 0)}\n"
    for n in range(120)
)


def on_spark(spark, path, **settings):
    found = read_input(spark, InputOptions(input=str(path), **settings), Needs())
    rows = to_frame(found.baskets.blocks, found.baskets.schema).collect()
    found.baskets.release()
    return sorted(sorted(row["items"]) for row in rows), found.ledger


@pytest.fixture
def orders(tmp_path):
    path = tmp_path / "orders.csv"
    path.write_text(ORDERS)
    return path


@pytest.fixture
def setting(spark):
    """Change a setting of the session for one test."""
    changed = []
    yield lambda name, value: (changed.append(name), spark.conf.set(name, value))
    for name in changed:
        spark.conf.unset(name)


def test_online_retail_needs_no_flags(spark, data):
    found = read_input(spark, InputOptions(input=data / "online_retail"))
    baskets = to_frame(found.baskets.blocks, found.baskets.schema)
    both = baskets.where("array_contains(items, '22386') and array_contains(items, '85099B')")
    assert found.ledger == {
        "read": 541_909,
        "used": 520_750,
        "repeated": 10_535,
        "dropped": {"return or zero quantity": 10_624},
    }
    assert (found.baskets.count, len(found.baskets.item_counts)) == (20_728, 3_941)
    assert both.count() == 825
    assert {"item": "22386", "name": "JUMBO BAG PINK POLKADOT"} in found.catalog.to_pylist()
    found.baskets.release()


@pytest.mark.core
def test_parts_and_shards_change_nothing(spark, read, orders, setting, monkeypatch):
    expected = read(orders)
    monkeypatch.setattr(text, "PART_BYTES", 500)
    setting("spark.basket.shards", "9")
    assert on_spark(spark, orders) == (expected.baskets, expected.ledger)


@pytest.mark.parametrize("note", ["plain", '"two\nlines, ""quoted"""'])
def test_files_that_only_spark_reaches_are_read_alike(
    spark, read, tmp_path, setting, monkeypatch, note
):
    folder = tmp_path / "my exports" / "shop=1"
    folder.mkdir(parents=True)
    (folder / "large.csv").write_text("Title\n" + ORDERS.replace("Ann", note))
    (folder / "small.csv.gz").write_bytes(gzip.compress(b"qty,sku,order\n1,z,1\n"))
    flags = {"where": "shop = 1", "basket_col": "order"}
    expected = read(folder.parent, **flags)
    monkeypatch.setattr(reading, "is_remote", lambda path: True)
    monkeypatch.setattr(remote, "WHOLE_BYTES", 100)
    setting("spark.sql.files.maxPartitionBytes", "1500")
    assert on_spark(spark, folder.parent, **flags) == (expected.baskets, expected.ledger)


def test_a_table_and_remote_parquet_keep_their_integer_ids(spark, tmp_path, monkeypatch):
    lines = spark.sql("select * from values (1, 7), (1, 8), (null, 9) as t(order_id, sku)")
    lines.createOrReplaceTempView("sold")
    assert on_spark(spark, "table:sold")[0] == [[7, 8]]
    with pytest.raises(InputError, match="Spark cannot open unsold"):
        on_spark(spark, "table:unsold")
    lines.write.partitionBy("sku").parquet(str(tmp_path / "lines"))
    monkeypatch.setattr(reading, "is_remote", lambda path: True)
    assert on_spark(spark, tmp_path / "lines")[0] == [[7, 8]]


@pytest.mark.core
def test_to_baskets_gives_the_columns_that_are_asked_for(spark):
    lines = spark.sql(
        """select * from values
        (1, 'a ', 'ann', '31/01/2024', 4.5, 1), (1, 'a', 'ann', '31/01/2024', 2.0, 1),
        (1, null, 'ann', '31/01/2024', 1.0, 1), (2, 'b', null, '01/02/2024', 3.0, 1),
        (3, 'b', 'bob', '01/02/2024', 3.0, -1), (null, 'c', 'bob', '01/02/2024', 3.0, 1)
        as t(`order.id`, sku, who, day, stars, qty)"""
    )
    named = {"basket_col": "order.id", "item_col": "sku"}
    roles = {"customer_col": "who", "time_col": "day", "rating_col": "stars", "quantity_col": "qty"}
    baskets = to_baskets(lines, **named, **roles, by="month")
    assert baskets.columns == ["basket", "items", "customer", "time", "segment", "weights"]
    assert sorted(map(tuple, baskets.collect())) == [
        (1, ["a"], "ann", datetime(2024, 1, 31), "2024-01", [4.5]),
        (2, ["b"], None, datetime(2024, 2, 1), "2024-02", [3.0]),
    ]
    with pytest.warns(UserWarning, match="returns count as purchases"):
        plain = to_baskets(lines, **named)
    assert plain.columns == ["basket", "items"]
    packed = pack_baskets(plain)
    assert (packed.count, packed.size) == (3, 3)
    packed.release()
    with pytest.raises(InputError, match="Did you mean 'time_col'"):
        to_baskets(lines, **named, time_column="day")


def test_to_baskets_takes_arrays_of_structs(spark):
    orders = spark.sql(
        "select array(struct('a' as sku, 1 as n), struct('b' as sku, 0 as n)) as lines"
    )
    assert to_baskets(orders, quantity_col="lines.n").collect()[0].asDict() == {"items": ["a"]}


def test_the_segments_of_a_users_frame_become_text_that_is_never_null(spark):
    frame = spark.sql("select * from values (array(1), 7), (array(1), null) as t(items, segment)")
    packed = pack_baskets(frame, ("segment",))
    assert sorted(packed.item_counts["segment"].to_pylist()) == ["(blank)", "7"]
    packed.release()


def test_describe_shows_the_reading_the_sizes_and_the_thresholds(cli, orders):
    done = cli("describe", orders, "--exclude-items", "d,fuel")
    assert done.code == 0, done.err
    for fact in [
        "basket = order; item = sku; customer = customer; time = date; quantity = qty",
        "120 lines read = ",
        "(17 excluded item; 1 return or zero quantity)",
        "40 baskets, 4 items",
        "such as A and a. They are kept apart; --merge-case",
        "--exclude-items: fuel",
        "Times: 2024-01-15 00:00 to 2024-02-15 00:00",
        "Largest baskets",
        "Best-sellers",
        "the default",
    ]:
        assert fact in done.out
    assert "Ann" not in done.out  # a column called `name` may be the customer's


def test_an_input_with_no_lines_left_is_refused_with_its_ledger(cli, orders, tmp_path):
    done = cli("mine", orders, "--out", tmp_path / "out", "--since", "2030-01-01")
    assert done.code == 2
    assert "119 before --since" in done.err


def test_a_malformed_row_in_a_task_is_a_short_message(cli, orders):
    orders.write_text(ORDERS + "1,2\n")
    done = cli("describe", orders)
    assert done.code == 2
    assert "has 2 cells where 6 are expected:\n  1,2\nMend it" in done.err
    assert "Traceback" not in done.err


def test_reused_order_numbers_are_found_across_tasks(spark, tmp_path):
    for store in "ab":
        (tmp_path / f"{store}.csv").write_text(f"receipt,store,sku\n1,{store},tea\n")
    with pytest.raises(InputError, match="--basket-col receipt --basket-col store"):
        on_spark(spark, tmp_path)


def test_a_refusal_needs_no_java(tmp_path):
    (tmp_path / "lines.csv").write_text("1,a\n1,b\n")
    command = [sys.executable, "-m", "basket_spark", "describe", tmp_path / "lines.csv"]
    env = os.environ | {"JAVA_HOME": str(tmp_path)}
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    assert done.returncode == 2
    assert "--basket-col 1 --item-col 2" in done.stderr


def test_run_reads_once_for_all_steps(cli, orders, tmp_path):
    settings, out = tmp_path / "weekly.toml", tmp_path / "out"
    settings.write_text(
        f"input = '{orders}'\nout = '{out}'\nuntil = 2024-01-31\n"
        "[mine]\nmin-count = 2\n[train]\nmethod = 'count'\n"
    )
    done = cli("run", settings)
    assert done.code == 0, done.err
    assert done.err.count("Reading the input") == 1
    mined, trained = (json.loads((out / f"{verb}.json").read_text()) for verb in ("mine", "train"))
    assert mined["ledger"] == trained["ledger"]
    assert mined["ledger"]["dropped"]["after --until"] == 60
    assert set(pq.read_table(out / "pairs")["basket_count"].to_pylist()) == {20}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("min_cont = 2", "Did you mean 'min_count'"),
        ("steps = ['mine', 'serve']", "Unknown step 'serve'"),
        ("steps = ['mine', 'publish']", "needs a target"),
        ("steps = ['report']", "at least one of"),
        ("rollback = true", "Unknown setting 'rollback'"),
        ("[mining]", "Unknown table [mining]"),
        ("k = 5\n[train]\nk = 6", "sets 'k' twice"),
        ("min_count = 'two'", "takes a whole number"),
        ("min_count 2", "line 3"),
    ],
)
def test_run_refuses_wrong_settings(command, tmp_path, content, message):
    settings = tmp_path / "weekly.toml"
    settings.write_text(f"input = 'orders.csv'\nout = '{tmp_path}/out'\n{content}\n")
    done = command("run", settings)
    assert done.code == 2
    assert message in done.err


def test_run_mines_the_lines_that_mine_would_and_publishes_only_as_a_step(cli, tmp_path):
    lines, settings, out = tmp_path / "lines.csv", tmp_path / "run.toml", tmp_path / "out"
    lines.write_text("order_id,date,sku\nA-1,2024-01-05,a\nA-1,2024-01-05,b\nB-2,soon,a\n")
    settings.write_text(
        f"steps = ['mine', 'train']\ninput = '{lines}'\nout = '{out}'\nskip_malformed = true\n"
        f"min_count = 1\n[publish]\nto = 'unix://{tmp_path}/none.sock'\n"
    )
    done = cli("run", settings)
    assert done.code == 0, done.err
    mined, trained = (json.loads((out / f"{verb}.json").read_text()) for verb in ("mine", "train"))
    assert (mined["ledger"]["used"], trained["ledger"]["used"]) == (3, 2)


def test_items_that_the_catalogue_lacks_are_noted_though_the_lines_name_them(cli, tmp_path):
    (tmp_path / "lines.csv").write_text("order,sku,description\n1,a,Ale\n1,b,Bun\n")
    (tmp_path / "items.csv").write_text("sku,category\na,drink\n")
    done = cli("describe", tmp_path / "lines.csv", "--catalog", tmp_path / "items.csv")
    assert "1 items are not in the catalogue, such as b" in done.out


@pytest.mark.parametrize("url", ["redis://localhost:port", "redis:/host?password=se@cret"])
def test_a_wrong_redis_url_is_refused_before_training(command, orders, tmp_path, url):
    done = command("train", orders, "--out", tmp_path / "out", "--to", url)
    assert done.code == 2 and "Reading the input" not in done.err and "cret" not in done.err
