"""Exports of shops and tills give the right baskets, or a refusal whose flags then do."""

import bz2
import random
import zipfile
from datetime import datetime

import pytest

from basket_spark import InputError
from basket_spark.inputs.read import Needs

GOODS = ["whole milk", "eggs", "plain flour", "rye bread", "jam", "tea"]
CARTS = [random.Random(n).sample(GOODS, 1 + n % 4) for n in range(30)]
BASKETS = sorted(map(sorted, CARTS))
LINES = [(n, place, item) for n, cart in enumerate(CARTS) for place, item in enumerate(cart)]
ROWS = "".join(",".join(cart) + "\n" for cart in CARTS)


def export(header, row):
    return "\n".join([header, *(row(*line) for line in LINES), ""])


def test_shopify_needs_no_flags_unless_its_skus_are_blank(read):
    header = "Name,Created at,Lineitem quantity,Lineitem name,Lineitem sku,Id,Receipt Number"

    def shopify(sku):
        when = "2024-01-31 09:00:00 -0500"
        return export(header, lambda n, p, i: f"#{n},{when},1,{i},{sku(i)},{'' if p else n},")

    assert read(shopify(str)).baskets == BASKETS
    without = shopify(lambda item: item * (item == "tea"))
    with pytest.raises(InputError, match=r"'Lineitem sku' is blank.*--item-col"):
        read(without)
    assert read(without, item_col="Lineitem name").baskets == BASKETS


@pytest.mark.parametrize("name", ["Quantity (- Refund)", "Net quantity", "Qty Invoiced", "Qté"])
def test_returns_are_dropped_under_other_names_of_the_quantity(read, name):
    assert read(f"Order Number,SKU,Item #,{name}\n1,a,1,1\n1,b,2,-1\n").baskets == [["a"]]


def test_an_order_number_on_first_lines_only_is_refused(read):
    with pytest.raises(InputError, match="fill it down"):
        read(export("order,sku", lambda n, place, item: f"{'' if place else n},{item}"))


@pytest.mark.parametrize(
    ("column", "cell"), [("Store", "s{}"), ("Date", "0{}/02/2024"), ("Customer", "c{}")]
)
def test_reused_order_numbers_are_refused_with_the_key_that_parts_them(read, column, cell):
    header, needs = f"Receipt,{column},SKU", Needs(customer=True)
    content = export(header, lambda n, _, item: f"{n % 10},{cell.format(1 + n // 10)},{item}")
    with pytest.raises(InputError, match=f"--basket-col Receipt --basket-col {column}"):
        read(content, needs)
    assert read(content, needs, basket_col=["Receipt", column]).baskets == BASKETS
    assert len(read(content, needs, basket_col="Receipt").baskets) == 10


def test_lines_of_an_order_may_differ_in_their_time_of_day_or_leave_the_store_blank(read):
    content = export(
        "order,store,date,sku", lambda n, p, item: f"{n},{'' if p else 's'},1/2/24 9:0{p},{item}"
    )
    assert read(content).baskets == BASKETS


def test_a_date_and_a_time_of_day_may_be_two_columns(read):
    content = "Card No;Date;Time;PLU\n7;31.01.2024;9:05;a\n7;31.01.2024;9:20;b\n7;31.01.2024;"
    content += "6:00 PM;c\n"
    with pytest.raises(InputError, match="--basket-col Date --basket-col Time"):
        read(content)
    found = read(content, Needs(time=True), visit_gap=30, by="hour")
    assert found.rows == [
        {"items": ["a", "b"], "time": datetime(2024, 1, 31, 9, 5), "segment": "09"},
        {"items": ["c"], "time": datetime(2024, 1, 31, 18), "segment": "18"},
    ]
    with pytest.raises(InputError, match="--by hour needs times of day"):
        read("order,date,sku\n1,2024-01-31,a\n", by="hour")


@pytest.mark.parametrize("spellings", [("17850", "17850.0"), ("17850.0", "17850")])
def test_a_customer_is_the_same_with_and_without_a_decimal_point(read, tmp_path, spellings):
    for n, customer in enumerate(spellings):
        (tmp_path / f"{n}.csv").write_text(f"order,customer,sku\n{n},{customer},a\n")
    rows = read(tmp_path, Needs(customer=True)).rows
    assert [row["customer"] for row in rows] == [spellings[0]] * 2


@pytest.mark.parametrize(
    "content",
    [
        export("order,sku", lambda n, _, item: f"{n},{item}") + "Grand Total,73\n",
        ROWS + "Total,30\n\n",
        "".join(f"{n},{row}\n" for n, row in enumerate(ROWS.splitlines())) + "TOTAL:,30\n",
    ],
    ids=range(3),
)
def test_a_totals_row_is_counted_and_is_no_basket(read, content):
    found = read(content)
    assert (found.baskets, found.ledger["dropped"]) == (BASKETS, {"totals row": 1})


@pytest.mark.parametrize("end", ["", "\n", "\r\n\r\n"])
@pytest.mark.parametrize(
    "content",
    [ROWS, ROWS + "Total,30\n", export("order,sku", lambda n, _, item: f"{n},{item}")],
    ids=range(3),
)
def test_the_fences_of_a_pasted_code_block_are_no_rows(read, content, end):
    found, plain = read(f"```csv\n{content}```{end}"), read(content)
    assert (found.baskets, found.ledger) == (BASKETS, plain.ledger)


def test_totals_far_below_a_matrix_are_refused(read):
    with pytest.raises(InputError, match="row of totals"):
        read("a,b,c\n" + "1,0,1\n0,1,1\n" * 600 + "600,600,1200\n")


def test_order_lines_with_columns_of_ones_are_no_matrix(read):
    with pytest.raises(InputError, match="--item-col"):
        read(export("Invoice,Product/Service,Qty,Paid", lambda n, _, item: f"{n},{item},1,yes"))


def test_a_first_row_that_may_be_a_title_is_refused(read):
    with pytest.raises(InputError, match="--skip-rows 1"):
        read("Baskets of week 5\n" + ROWS)
    assert read("Baskets of week 5\n" + ROWS, skip_rows=1).baskets == BASKETS
    assert read("saffron\n" + ROWS, skip_rows=0).counts["saffron"] == 1


def test_names_are_not_split_at_their_spaces(read):
    content = "".join(f"{item}\n" for *_, item in LINES)
    with pytest.raises(InputError, match="--delimiter comma"):
        read(content)
    assert read(content, delimiter="comma").counts.keys() == {*GOODS}
    assert len(read("milk eggs\nmilk jam eggs\ntea jam\n").counts) == 4


@pytest.mark.parametrize("word", ["crème fraîche", "£5 voucher", "½ loaf", "jalapeño", "øl"])
def test_western_windows_text_is_refused_with_its_flag(read, word):
    with pytest.raises(InputError, match="--encoding cp1252"):
        read(f"order,sku\n1,{word}\n".encode("cp1252"))


def test_a_utf_8_file_among_windows_files_is_not_garbled(read, tmp_path):
    for encoding in ("cp1252", "utf-8"):
        (tmp_path / f"{encoding}.csv").write_text("order,sku\n1,café\n", encoding)
    with pytest.raises(InputError, match="is UTF-8, not cp1252"):
        read(tmp_path)


def test_an_opendocument_sheet_is_read(read, tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>"
        for row in [("order", "sku"), (1, "007"), (1, "tea")]
    )
    with zipfile.ZipFile(tmp_path / "sales.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="Lines">{rows}</table:table>')
    assert read(tmp_path / "sales.ods").baskets == [["007", "tea"]]


def test_a_glob_and_a_folder_pass_over_the_same_files(read, tmp_path):
    for name in ("licensed_goods.csv", "2024/a.csv", "_temporary/b.csv", "LICENSE.csv"):
        (tmp_path / "_d" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "_d" / name).write_text(f"order,sku\n{name},{name}\n")
    for path in ("_d", "_d/**/*.csv"):
        assert read(tmp_path / path).baskets == [["2024/a.csv"], ["licensed_goods.csv"]]
    assert read(tmp_path / "_d/**/_temporary/*.csv").baskets == [["_temporary/b.csv"]]


@pytest.mark.parametrize("level", [1, 9])
def test_bzip2_is_known_at_any_level(read, level):
    assert read(bz2.compress(b"order,sku\n1,a\n1,b\n", level)).baskets == [["a", "b"]]
