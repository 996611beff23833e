"""The verb `recommend`."""

import json

import pytest

from basket_spark import Recommender
from basket_spark.storage.run_folder import RunFolder
from tests.serving.shop import grocery, random_shop, save


def listed(outcome):
    assert outcome.code == 0, outcome.err
    (entries,) = json.loads(outcome.out).values()
    return [next(iter(entry.values())) for entry in entries]


def test_a_list_is_printed_with_names_and_reasons(command, shop):
    lines = command("recommend", shop, "--item", "flour", "--k", 1).out.splitlines()
    assert [line.split() for line in lines] == [
        ["item", "name", "score", "source", "because"],
        ["sugar", "The", "sugar", "0.9", "baskets", "The", "flour"],
    ]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--cart flour --cart sugar", ["eggs", "yeast"]),
        ("--cart flour,sugar", ["eggs", "yeast"]),
        ("--cart x,y", ["7", "a/b:c d"]),
        ("--customer ann", ["bread", "milk"]),
        ("--item spelt --kind similar", ["flour", "sugar"]),
        ("--item flour --other-categories --pin jam", ["jam", "eggs"]),
        ("--rerank flour,jam --customer ann", ["jam", "flour"]),
        ("--item flour --audience --no-repeats", ["cy"]),
        ("--customer ann --similar-customers", ["bob", "ü/:*"]),
    ],
)
def test_each_question_is_answered(command, shop, flags, expected):
    assert listed(command("recommend", shop, *flags.split(), "--k", 2, "--json")) == expected


def test_reranking_drops_no_candidate_unless_k_says_so(command, shop):
    given = [f"new{number}" for number in range(12)]
    assert listed(command("recommend", shop, "--rerank", ",".join(given), "--json")) == given


def test_redis_is_a_source_too_and_unknown_ids_are_pointed_out(command, published):
    outcome = command("recommend", published, "--item", "flower", "--customer", "al", "--json")
    assert listed(outcome)[0] == "milk" and "'flower'" in outcome.err and "'al'" in outcome.err


@pytest.mark.parametrize(
    "text",
    [
        "sugar\nyeast",
        "sugar\ryeast\r",
        "\ufeffsku\r\n sugar \r\n\r\nyeast\r\n",
        'Recalled;;\n;;\n"sugar";;\nyeast;;\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_list_file_may_be_saved_in_any_usual_way(command, shop, tmp_path, text, encoding):
    path = tmp_path / "list.csv"
    path.write_bytes((text if encoding == "utf-8" else text.lstrip("\ufeff")).encode(encoding))
    ask = ["recommend", shop, "--item", "flour", "--json", "--k", 3]
    assert listed(command(*ask, "--block-file", path)) == ["eggs", "butter", "milk"]
    assert listed(command(*ask, "--in-stock-file", path)) == ["sugar", "yeast"]


@pytest.mark.parametrize(
    "text", ['item,pin\nflour,"x,y"\nmilk,eggs\nflour, jam\n', "Pin;Item\nx,y;flour\njam;flour"]
)
def test_pinned_links_are_read_from_a_file(command, shop, tmp_path, text):
    path = tmp_path / "pins.csv"
    path.write_text(text)
    outcome = command("recommend", shop, "--item", "flour", "--json", "--k", 3, "--pins-file", path)
    assert listed(outcome) == ["x,y", "jam", "sugar"]


def test_a_pins_file_may_give_links_to_an_item_that_the_model_lacks(command, shop, tmp_path):
    (path := tmp_path / "pins.csv").write_text("item,pin\nnew,jam\n")
    outcome = command("recommend", shop, "--item", "new", "--json", "--k", 2, "--pins-file", path)
    assert listed(outcome) == ["jam", "milk"]
    path.write_text("item,pin,note\nflour,jam,new\n")
    assert "two columns" in command("recommend", shop, "--item", "new", "--pins-file", path).err


def test_json_can_be_printed_in_any_locale(command, shop):
    outcome = command("recommend", shop, "--item", "café", "--json", "--k", 1)
    assert outcome.out.isascii() and listed(outcome) == ["茶 *?[x]"]


@pytest.mark.parametrize(("flag", "text"), [("--block-file", "SKU\n"), ("--pins-file", "item,pin")])
def test_an_export_with_only_its_header_is_an_empty_list(command, shop, tmp_path, flag, text):
    (path := tmp_path / "list.csv").write_text(text)
    outcome = command("recommend", shop, "--item", "flour", "--json", "--k", 1, flag, path)
    assert listed(outcome) == ["sugar"] and not outcome.err


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("sku,stock\nsugar,0\n", "no other column"),
        ("Zucker\n", "No line"),
        ("sku\n", "empty"),
        ("sugar," * 30_000, "long line"),
    ],
    ids=range(4),
)
def test_a_list_file_that_would_be_misread_is_refused(command, shop, tmp_path, text, said):
    (tmp_path / "list").write_text(text)
    outcome = command("recommend", shop, "--item", "flour", "--in-stock-file", tmp_path / "list")
    assert outcome.code == 2 and said in outcome.err


@pytest.mark.parametrize(
    "flags", ["", "--all --item a", "--audience", "--similar-customers --item a"]
)
def test_a_question_that_makes_no_sense_is_refused(command, shop, flags):
    outcome = command("recommend", shop, *flags.split())
    assert outcome.code == 2 and "--" in outcome.err


@pytest.mark.core
def test_all_writes_what_the_recommender_tells_each_customer(cli, tmp_path):
    out = save(tmp_path, random_shop(4, customers=50))
    outcome = cli("recommend", out, "--all", "--k", 5, "--per-category", 2, "--no-repeats")
    assert outcome.code == 0, outcome.err
    store = Recommender.load(out)
    expected = [
        (customer, r.item, r.score, rank, r.source, list(r.because), f"The {r.item}")
        for customer in range(50)
        for rank, r in enumerate(store.for_customer(customer, 5, per_category=2, repeats=False), 1)
    ]
    rows = [
        tuple(row.values())
        for row in RunFolder(out).run("recommend").read("recommendations").to_pylist()
    ]
    assert len(rows) == 250 and sorted(rows) == sorted(expected)
    assert "--overwrite" in cli("recommend", out, "--all").err


def test_all_needs_customers(command, tmp_path):
    outcome = command("recommend", save(tmp_path, grocery() | {"history": None}), "--all")
    assert outcome.code == 2 and "--customer-col" in outcome.err
