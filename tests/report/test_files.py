"""The workbook, the CSV, what the files must not hold, and the command's errors."""

import csv
import io
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import basket_spark
from basket_spark.report import page, sheet
from basket_spark.report.about import segment_names
from basket_spark.report.ranking import ranks
from basket_spark.report.results import Pairs, Results
from basket_spark.report.verdict import backtest
from basket_spark.report.workbook import to_xlsx
from basket_spark.storage.run_folder import RunFolder
from tests.report.shop import PRODUCTS, run, table


def workbook(out):
    return pd.read_excel(
        out / "cross-sell.xlsx", engine="calamine", dtype=object, keep_default_na=False
    )


def everything_written(out):
    with zipfile.ZipFile(out / "cross-sell.xlsx") as book:
        parts = [book.read(name) for name in book.namelist()]
    return b"".join(
        [*parts, (out / "report.html").read_bytes(), (out / "cross-sell.csv").read_bytes()]
    )


@pytest.fixture
def copy(tmp_path):
    return lambda out: shutil.copytree(out, tmp_path / "run")


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 3), st.floats(-9, 9, width=32), st.booleans())))
def test_ranks_match_a_plain_sort(rows):
    groups, scores, ahead = np.array(rows).reshape(-1, 3).T + 0.0
    order = sorted(range(len(rows)), key=lambda n: (-ahead[n], -scores[n]))
    expected = [[m for m in order if groups[m] == groups[n]].index(n) for n in range(len(rows))]
    assert ranks(groups.astype(int), scores, ahead > 0).tolist() == expected


def test_the_sheet_has_each_products_best_partners(groceries):
    pairs = table(groceries, "pairs").query("llr > 0")
    pairs = pairs.assign(strong=(pairs.pair_count >= 10) & (pairs.llr >= 10.83))
    pairs = pairs.sort_values(
        ["item_1_count", "item_1", "strong", "llr", "item_2"], ascending=[0, 1, 0, 0, 1]
    )
    best, rows = pairs.groupby("item_1").head(5), workbook(groceries)
    assert list(rows["Product id"]) == list(best.item_1)
    assert list(rows["Partner id"]) == list(best.item_2)
    assert list(rows["Rank"]) == list(best.groupby("item_1").cumcount() + 1)
    for heading, column in {
        "Baskets with both": "pair_count",
        "Baskets with product": "item_1_count",
        "Baskets with partner": "item_2_count",
        "Confidence": "confidence",
        "Lift": "lift",
        "Lift at least": "lift_lower",
        "Pair support": "pair_support",
        "LLR": "llr",
    }.items():
        np.testing.assert_allclose(rows[heading].astype(float), best[column], 1e-3, 1e-3)
    sentence = "49 of the 171 baskets with flour also had sugar, 8.5 times chance"
    assert sentence in list(rows["In words"])


@pytest.mark.core
def test_ids_stay_text_and_no_name_is_a_formula(stores):
    rows = workbook(stores)
    assert set(rows["Segment"]) == {"north", "<south>"}
    sold = {sku: name.replace("\x07", "\ufffd") for sku, (name, _) in list(PRODUCTS.items())[:-1]}
    assert dict(zip(rows["Product id"], rows["Product"], strict=True)) == sold
    cells = openpyxl.load_workbook(stores / "cross-sell.xlsx")["Cross-sell"]
    assert {cell.data_type for column in "BC" for cell in cells[column]} == {"s"}
    assert cells.max_row == len(rows) + 1

    with (stores / "cross-sell.csv").open(encoding="utf-8-sig", newline="") as file:
        names = {row["Product id"]: row["Product"] for row in csv.DictReader(file)}
    assert (names["1e5"], names["007"], names["NA"]) == ("'=1+1", "</script><b>x", "有机 牛奶")


def test_no_cell_of_the_csv_starts_a_formula_wherever_it_is_split():
    risky = ["=1", "\0=1", " \t+A1", "@x", "-1+1", "＝1", 'a;"=1', "a;-;=1", "a\n=1", "\t\t=1"]
    harmless = ["-42", "a-b", "2 + 2 = 4", "a; b"]
    text = sheet.to_csv(pa.table({"Product": risky + harmless})).decode("utf-8-sig")
    assert not any(re.match(r'[\0 "]*[-+=@＝](?!42)', cell) for cell in re.split("[;\t\n]", text))
    assert text.replace("'", "").count("=") == "".join(risky + harmless).count("=")
    assert text.splitlines()[-4:] == [f'"{name}"' for name in harmless]


def test_no_cell_of_the_workbook_is_longer_than_excel_allows():
    book = to_xlsx(pa.table({"Product": ["😀" * 20_000, "&" * 40_000]}), sheet.HEADINGS)
    texts = pd.read_excel(io.BytesIO(book), engine="calamine").Product
    assert [len(text.encode("utf-16-le")) // 2 for text in texts] == [32_766, 16_383]


@pytest.mark.parametrize(("usual", "strong"), [(90, False), (2, True)])
def test_two_customers_are_a_habit_unless_most_baskets_are_anonymous(usual, strong):
    items, hundreds = np.arange(3), np.full(3, 100)
    pairs = Pairs(items, items, hundreds, np.array([2, usual, usual]), hundreds, hundreds)
    assert pairs.strong.tolist() == [strong, True, True]


def test_no_customer_id_or_secret_is_written(shop, copy):
    out = copy(shop)
    manifest = json.loads((out / "mine.json").read_text())
    assert "person-7" in json.dumps(manifest)
    manifest["settings"] |= {
        "input": ["s3a://key:hunter2@bucket/customer_id=person-9"],
        "catalog": "gs://bucket/products.csv?signature=hunter2",
        "a_later_setting": "hunter2",
    }
    (out / "mine.json").write_text(json.dumps(manifest))
    run("report", out)
    written = everything_written(out)
    assert b"orders.csv" in written and b"--where" in written
    assert b"person-" not in written and b"hunter2" not in written
    assert str(shop.parent.parent).encode() not in written


def test_segments_with_one_customer_each_lose_their_names(shop_input, stores, tmp_path, command):
    lines = pd.read_csv(shop_input[0], dtype=str, keep_default_na=False)
    lines.assign(holder=lines.customer_id).to_csv(tmp_path / "lines.csv", index=False)
    out = tmp_path / "run"
    run("mine", tmp_path / "lines.csv", "--by", "holder", "--min-count", 5, "--out", out)
    run("report", out, "--csv", "--compare", out)
    assert "person-7" in set(table(out, "items").segment)
    assert b"Segment 60" in everything_written(out) and b"person-" not in everything_written(out)
    assert "no item in common" in command("report", out, "--compare", stores).err


def test_segments_lose_their_names_if_their_column_names_a_person(stores):
    mined = Results(RunFolder(stores)).mined
    personal = ["Customer", "E-mail", "Billing Name", "loyalty_card_no", "user_pseudo_id"]
    personal += ["uid", "person_id", "guest_id", "subscriber_id", "email_md5"]
    for column in [*personal, "store_name", "customer_type", "card_type"]:
        mined.run.manifest["settings"]["by"] = column
        assert ("north" in segment_names(mined)) == (column not in personal), column


def test_the_verdict_names_a_task_that_went_the_other_way(shop, copy):
    out = copy(shop)
    (part,) = (out / "metrics").glob("*.parquet")
    metrics = pd.read_parquet(part)
    metrics["verdict"] = np.where(metrics.task == "product_page", "worse", "better")
    metrics.to_parquet(part)
    verdict = backtest(RunFolder(out).run("evaluate"))["verdict"]
    assert re.fullmatch("The ridge model is better [^;]*; for product pages it is worse.", verdict)


def test_the_page_and_the_workbook_keep_to_their_limits(groceries, copy, command, monkeypatch):
    out, limit = copy(groceries), (groceries / "report.html").stat().st_size - 200_000
    monkeypatch.setattr(page, "MAX_BYTES", limit)
    monkeypatch.setattr(sheet, "MAX_ROWS", 100)
    done = command("report", out, "--partners", 1)
    assert (out / "report.html").stat().st_size <= limit
    assert "The workbook holds 100 of 15" in done.err and len(workbook(out)) == 100
    assert set(pd.read_csv(out / "cross-sell.csv").Rank) == {1}  # the earlier CSV is not left stale


def test_it_runs_from_a_zip_without_spark(groceries, copy, tmp_path):
    out, package = copy(groceries), Path(basket_spark.__file__).parent
    with zipfile.ZipFile(tmp_path / "code.zip", "w") as archive:
        for path in package.rglob("*"):
            if "__pycache__" not in path.parts:
                archive.write(path, path.relative_to(package.parent))
    (out / "report.html").unlink()
    script = (
        "import sys; from basket_spark import cli; assert cli.main(['report', 'run']) == 0; "
        "assert 'code.zip' in cli.__file__ and 'pyspark' not in sys.modules"
    )
    env = os.environ | {"PYTHONPATH": str(tmp_path / "code.zip")}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, check=True)
    assert (out / "report.html").read_bytes() == (groceries / "report.html").read_bytes()


def test_bad_requests_are_explained_and_edits_are_kept(groceries, stores, copy, tmp_path, command):
    out = copy(groceries)
    (out / "cross-sell.xlsx").write_text("a merchandiser's notes")
    for arguments, message in [
        ([tmp_path / "nothing"], "holds no complete run"),
        ([out, "--compare", tmp_path / "nothing"], "holds no complete mine run"),
        ([out, "--compare", stores], "only one of them was mined with --by"),
        ([out], "has been edited"),
    ]:
        done = command("report", *arguments)
        assert done.code == 2 and message in done.err
    assert (out / "cross-sell.xlsx").read_text() == "a merchandiser's notes"
