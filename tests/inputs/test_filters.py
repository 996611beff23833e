"""Which lines count, what a basket is, and what is known about the items."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from basket_spark import InputError
from basket_spark.inputs.read import Needs

ORDERS = """\
order,customer,date,sku,description,qty,price,Ship to
1,ann,31/01/2024 09:00,85099B,Red bag,1,2.50,New York
1,ann,31/01/2024 09:00,POST,Postage,1,18,New York
2,ann,31/01/2024 09:20,85099b,damaged,1,0,France
3,bob,01/02/2024 23:59,85099B,Red bag,1,2.50,France
3,bob,01/02/2024 23:59,tea,Tea,2,10,France
3,bob,01/02/2024 23:59,85099b,Red bag,1,2.50,France
4,,02/02/2024 00:00,85099B,Bag,1,2.50,
"""


def orders(found):
    return sorted(row["basket"] for row in found.rows)


def test_since_and_until_include_their_days(read):
    found = read(ORDERS, Needs(basket=True), since="2024-02-01", until="2024-02-01")
    assert orders(found) == ["3"]
    assert found.ledger["dropped"] == {"before --since": 3, "after --until": 1}


@pytest.mark.parametrize(
    ("condition", "lines"),
    [
        ("price > 2", 6),
        ("price * qty >= 18", 2),
        ("`Ship to` = 'New York'", 2),
        ("ship_to=France", 4),
        ("ship_to <> 'France'", 2),
        ("ship_to IS NULL OR sku IN ('tea', 'POST')", 3),
        ("ship_to is not null and not (price between 1 and 10)", 2),
        ("sku NOT LIKE '85%'", 2),
        ("sku NOT IN ('tea')", 6),
        ("lower(sku) = '85099b' AND description ILIKE 'RED%'", 3),
        ("sku RLIKE '^[0-9]'", 5),
        ("date >= '2024-02-01'", 4),
    ],
)
def test_where_keeps_the_lines_that_sql_would(read, condition, lines):
    ledger = read(ORDERS, where=condition).ledger
    assert (ledger["used"], ledger["dropped"]) == (lines, {"not meeting --where": 7 - lines})


@pytest.mark.parametrize("condition", ["price >", "cost > 1", "md5(sku) = 'a'", "1 = 1", "qty + 1"])
def test_a_condition_that_cannot_be_met_is_refused(read, condition):
    with pytest.raises(InputError, match="--where"):
        read(ORDERS, where=condition)


def test_a_basket_is_measured_after_items_are_excluded(read):
    found = read(ORDERS, Needs(basket=True), exclude_items="POST, fuel", max_basket_size=1)
    assert orders(found) == ["1", "2", "4"]
    assert found.ledger["dropped"] == {"in a basket above --max-basket-size": 3, "excluded item": 1}


def test_ids_in_another_case_stay_apart_unless_merged_into_the_usual_one(read):
    assert read(ORDERS).counts == {"85099B": 3, "85099b": 2, "POST": 1, "tea": 1}
    found = read(ORDERS, merge_case=True, exclude_items="post")
    assert found.counts == {"85099B": 4, "tea": 1}
    assert found.ledger["repeated"] == 1
    assert found.catalog["85099B"] == {"name": "Red bag"}


def test_a_recognised_column_can_be_switched_off(read):
    assert read("order,sku,qty\n1,a,0\n", quantity_col="none").baskets == [["a"]]


def test_a_basket_can_be_a_customer_several_columns_or_a_visit(read):
    def keys(**settings):
        return orders(read(ORDERS, Needs(basket=True), **settings))

    assert keys(basket_col="customer") == ["ann", "bob"]
    assert keys(basket_col=["customer", "ship to"]) == [
        "ann | France",
        "ann | New York",
        "bob | France",
    ]
    assert keys(visit_gap=20) == ["ann | 2024-01-31 09:00:00", "bob | 2024-02-01 23:59:00"]
    assert len(keys(visit_gap=19)) == 3
    with pytest.raises(InputError, match="needs times of day"):
        read("customer,date,sku\nann,2024-01-31,a\n", visit_gap=30)


@pytest.mark.parametrize(
    ("by", "segments"),
    [
        ("ship to", ["New York", "France", "France", "(blank)"]),
        ("month", ["2024-01", "2024-01", "2024-02", "2024-02"]),
        ("quarter", ["2024-Q1"] * 4),
        ("week", ["2024-W05"] * 4),
        ("weekday", ["Wednesday", "Wednesday", "Thursday", "Friday"]),
        ("hour", ["09", "09", "23", "00"]),
    ],
)
def test_by_puts_each_basket_in_a_segment(read, by, segments):
    assert [row["segment"] for row in read(ORDERS, by=by).rows] == segments


@pytest.fixture
def catalog(tmp_path):
    path = tmp_path / "products.csv"
    path.write_text(
        "Product ID;Title;Category;Department;Price;Blurb\n"
        "85099B;Jumbo bag;Bags;Home;2,5;Big and red\n"
        "85099b;Jumbo bag;Bags;Home;2,5;\n"
        "tea;Assam;Drinks;Food;10;Malty\n"
        "new;Mug;Cups;Home;4;Not sold yet\n"
    )
    return path


def test_the_catalogue_gives_names_categories_and_words(read, catalog):
    found = read(ORDERS, catalog=catalog).catalog
    assert found["new"] == {
        "name": "Mug",
        "category": "Cups",
        "Department": "Home",
        "Blurb": "Not sold yet",
    }
    assert read(ORDERS, catalog=catalog, name_col="description").catalog["tea"]["name"] == "Tea"


def test_level_makes_the_catalogues_column_the_item(read, catalog):
    found = read(ORDERS, catalog=catalog, level="category", category_col="department")
    assert found.baskets == [["Bags"], ["Bags"], ["Bags"], ["Bags", "Drinks"]]
    assert found.ledger == {"read": 7, "used": 5, "repeated": 1, "dropped": {"without Category": 1}}
    assert found.catalog["Drinks"]["category"] == "Food"
    assert read(ORDERS, level="description").counts["Red bag"] == 2


@pytest.mark.parametrize("in_catalog", [False, True])
@pytest.mark.parametrize("kind", ["int8", "int32", "int64", "uint16", "uint64", "double", "string"])
def test_a_level_may_be_of_any_type_of_id(read, tmp_path, kind, in_catalog):
    aisle = pa.array([7, 7, 9, None, 8]).cast(kind)
    items = pa.table({"sku": list("abcde"), "description": list("ABCDE"), "aisle": aisle})
    lines = items.append_column("order", [[1, 1, 1, 2, 2]])
    pq.write_table(lines.drop_columns(["aisle"] * in_catalog), tmp_path / "lines.parquet")
    pq.write_table(items, catalog := tmp_path / "items.parquet")
    settings = {"level": "aisle", "exclude_items": "8"} | (
        {"catalog": catalog} if in_catalog else {}
    )
    found = read(tmp_path / "lines.parquet", **settings)
    ids = ["7", "9"] if kind in ("uint64", "string") else [7, 9]
    assert (found.baskets, sorted(found.catalog)) == ([ids], ids)
    assert found.ledger["dropped"] == {"without aisle": 1, "excluded item": 1}


def test_where_can_use_the_catalogues_columns(read, catalog):
    assert read(ORDERS, catalog=catalog, where="department = 'Food'").baskets == [["tea"]]


def test_an_item_in_two_categories_is_refused_as_a_level(read, catalog):
    catalog.write_text(catalog.read_text() + "tea;Assam;Gifts;Food;10;\n")
    with pytest.raises(InputError, match="tea twice"):
        read(ORDERS, catalog=catalog, level="category")


EVENTS = """\
user,item,event,search,ts
u,a,view,true,2024-01-01 10:00
u,a,Add to cart,false,2024-01-01 10:01
u,b,view,true,2024-01-01 10:01
u,c,purchase,,2024-01-01 10:02
u,d,remove_from_cart,,2024-01-01 10:03
"""


def weights(found):
    (row,) = found.rows
    return dict(zip(row["items"], row["weights"], strict=True))


def test_the_strongest_action_counts_and_mining_takes_purchases_only(read):
    assert weights(read(EVENTS, Needs(weights=True))) == {"a": 3, "b": 1.5, "c": 5}
    own = {"action_weights": "view=0,cart=4", "search_bonus": 0}
    assert weights(read(EVENTS, Needs(weights=True), **own)) == {"a": 4, "c": 5}
    found = read(EVENTS)
    assert found.baskets == [["c"]]
    assert found.ledger["dropped"]["action view"] == 2


def test_action_codes_need_their_meanings(read):
    content = "user_id,item_id,type\nu,a,0\nu,b,1\n"
    with pytest.raises(InputError, match="not known: 0, 1"):
        read(content)
    assert read(content, actions="0=view,1=buy").baskets == [["b"]]


def test_ratings_are_weights_and_a_history_can_be_cut_by_time(read):
    ratings = "user;movie;rating\n1;a;4,5\n1;b;1\n"
    assert weights(read(ratings, Needs(weights=True))) == {"a": 4.5, "b": 1}
    found = read(EVENTS, Needs(weights=True, moments=True))
    assert found.baskets == [["a"], ["a", "b"], ["c"]]


def test_excluded_items_and_levels_leave_the_catalogue_too(read, tmp_path):
    assert set(read(ORDERS, exclude_items="post", merge_case=True).catalog) == {"85099B", "tea"}
    (tmp_path / "items.csv").write_text("sku,name,kind\ntea,Tea,drink\nPOST,Stamp,fee\nx,X,toy\n")
    levels = read(ORDERS, catalog=tmp_path / "items.csv", level="kind", exclude_items="fee,x")
    assert set(levels.catalog) == {"drink"}


def test_a_history_is_measured_whole_though_it_is_read_by_moments(read):
    ratings = "user,item,rating,timestamp\n" + "".join(
        f"{user},{item},4,2024-01-0{day} 10:00\n"
        for user, items in (("ann", "abc"), ("bob", "aba"))
        for day, item in enumerate(items, 1)
    )
    found = read(ratings, Needs(customer=True, time=True, moments=True), max_basket_size=2)
    assert [row["customer"] for row in found.rows] == ["bob"] * 3
    assert found.ledger["dropped"] == {"in a basket above --max-basket-size": 3}


def test_a_weight_for_one_ignored_action_leaves_the_others_ignored(read):
    log = "session,item,action\n1,a,impression\n1,b,refund\n1,c,purchase\n"
    found = read(log, Needs(weights=True), action_weights="impression=0.25")
    assert dict(zip(*(found.rows[0][name] for name in ("items", "weights")), strict=True)) == {
        "a": 0.25,
        "c": 5,
    }


def test_a_catalogue_has_its_own_quotes(read, tmp_path):
    (tmp_path / "items.csv").write_text('sku,name\ntea,"Best" tea\nPOST,"Stamp\n')
    found = read(ORDERS, catalog=tmp_path / "items.csv", catalog_quotes="none")
    assert found.catalog["tea"]["name"] == '"Best" tea'


@pytest.mark.parametrize(
    ("where", "offered"),
    [
        ([], "tea POST x y"),
        (["`Ship to` = 'France'"], "tea POST x y"),
        (["kind != 'fee'"], "tea x"),
        (["kind != 'fee' OR `Ship to` = 'France'"], "tea POST x y"),
        (["qty > 0 AND (sku != 'x' AND kind IS NOT NULL)"], "tea POST"),
        (["qty > 0", "price < 15"], "tea x"),
        (["launched >= '2024-01-01'"], "x y"),
    ],
)
def test_what_where_asks_of_an_item_holds_for_the_catalogue_too(read, tmp_path, where, offered):
    (tmp_path / "items.csv").write_text(
        "sku,kind,Price,launched\n"
        "tea,drink,10,2020-01-01\nPOST,fee,18,2020-01-01\nx,toy,1.5,2024-03-01\ny,,,2024-03-01\n"
    )
    assert read(ORDERS, catalog=tmp_path / "items.csv", where=where).offered == {*offered.split()}


def test_a_level_is_offered_if_one_of_its_items_is(read, tmp_path):
    (tmp_path / "items.csv").write_text("sku,kind,age\ntea,drink,0\nrum,drink,18\nx,knife,18\n")
    found = read(ORDERS, catalog=tmp_path / "items.csv", level="kind", where=["age < 18"])
    assert found.offered == {"drink"}
