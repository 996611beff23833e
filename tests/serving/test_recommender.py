"""The scoring, against answers worked out by hand and against plain Python."""

import pickle
import subprocess
import sys
from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics.pairwise import cosine_similarity

from basket_spark import InputError, Recommender
from tests.serving.shop import grocery, names, random_shop, recommender, save, tables


@pytest.fixture(scope="module")
def store():
    return recommender(**grocery())


@pytest.mark.core
def test_an_item_gets_its_neighbors_then_its_category_then_best_sellers(store):
    assert store.for_item("sugar", 6) == [
        ("flour", 0.8, "baskets", ("sugar",)),
        ("eggs", 0.45, "baskets", ("sugar",)),
        ("jam", 0.1, "baskets", ("sugar",)),
        ("yeast", 0, "category_best_sellers", ("sugar",)),
        ("milk", 0, "best_sellers", ()),
        ("bread", 0, "best_sellers", ()),
    ]


def test_a_new_item_shows_what_it_borrowed_and_its_alternatives(store):
    assert store.for_item("spelt", 1) == [("yeast", 0.3, "borrowed", ("spelt",))]
    assert store.for_item("spelt", 1, "similar") == [("flour", 0.7, "text", ("spelt",))]


def test_unknown_items_and_customers_get_labelled_best_sellers(store):
    best = [("milk", 0, "best_sellers", ()), ("bread", 0, "best_sellers", ())]
    assert store.for_item("?", 2) == store.for_customer("?", 2) == store.for_cart([], 2) == best


def test_items_that_never_sold_come_last_and_are_not_called_best_sellers(store):
    everything = store.for_item("milk", 1000)
    assert len(everything) == 15
    assert [(r.item, r.source) for r in everything[-2:]] == [
        ("spelt", "catalog"),
        ("mystery", "catalog"),
    ]


def test_a_cart_adds_up_its_items_and_names_the_strongest_first(store):
    found = store.for_cart(["sugar", "flour", "sugar", "unknown"], 2)
    assert [(r.item, r.because) for r in found] == [
        ("eggs", ("flour", "sugar")),
        ("yeast", ("flour",)),
    ]


def test_a_customer_gets_repeat_purchases_only_if_wanted(store):
    assert store.for_customer("ann", 1)[0][::2] == ("bread", "repeat")
    new = store.for_customer("ann", 20, repeats=False)
    assert [(r.item, r.source, r.because) for r in new[:2]] in (
        [(first, "history", ("bread",)), (second, "history", ("bread",))]
        for first, second in (("jam", "butter"), ("butter", "jam"))
    )
    assert not {"bread", "milk"} & set(names(new))


def test_a_customers_habits_are_no_alternatives_to_an_item(store):
    assert names(store.for_cart(["spelt"], 3, "ann", kind="similar")) == ["flour", "sugar", "yeast"]


def test_a_given_history_stands_in_for_the_stored_one(store):
    assert store.for_customer(history={"milk": 2, "bread": 5}) == store.for_customer("ann")
    assert store.for_customer(history=["milk", "bread"]) == store.for_customer("bob")


def test_ids_are_trimmed_and_normalised_and_007_is_not_7(store):
    assert store.for_item(" cafe\u0301\t") == store.for_item("café")
    assert store.for_item(7) == store.for_item("7") != store.for_item("007")
    assert "sugar" not in names(store.for_item("flour", block=" sugar "))


def test_integer_ids_keep_their_type_however_they_are_asked_for():
    model = random_shop(1)
    store, item = recommender(**model), model["neighbors"]["item"][0].as_py()
    found = store.for_cart([item], customer=3)
    for spelling in (str(item), np.int64(item), float(item)):
        assert store.for_cart([spelling], customer="3") == found
    assert {type(one) for result in found for one in (result.item, *result.because)} == {int}
    assert type(store.audience(item)[0].customer) is int


def test_pins_come_first_but_yield_to_blocks_and_the_cart(store):
    links = {"flour": ["jam", "milk", "flour", "gone"], "bread": ["eggs"]}
    found = store.for_item("flour", 3, pins=links, block=["milk"])
    assert [r[:3] for r in found] == [
        ("jam", 0.9, "pinned"),
        ("sugar", 0.9, "baskets"),
        ("yeast", 0.6, "baskets"),
    ]


def test_pins_hold_for_an_item_too_new_for_the_model_and_among_best_sellers(store):
    shop = store.restricted(pins={" new": ["jam"], "other": ["eggs"]})
    assert names(shop.for_item("new", 2)) == names(shop.best_sellers(2, ["new"])) == ["jam", "milk"]
    assert names(shop.for_item("newer", 1)) == ["milk"]


def test_a_model_that_merged_letter_case_finds_ids_in_any_case(store, tmp_path):
    merged = Recommender.load(save(tmp_path, grocery(), settings={"merge_case": True}))
    assert merged.for_item("FLOUR", block=["Sugar"]) == store.for_item("flour", block=["sugar"])
    assert names(merged.rerank(["Jam", "JAM"])) == ["jam"]
    assert store.for_item("FLOUR") == store.best_sellers()


def test_unknown_candidates_come_back_in_the_type_of_the_models_ids(store):
    given = ["123456", 123456, "0123456", 10**20, " "]
    numbered = recommender(**random_shop(1))
    assert names(numbered.rerank(given)) == [123456, "0123456", str(10**20)]
    assert names(store.rerank(given)) == ["123456", "0123456", str(10**20)]


def test_standing_filters_combine_with_those_of_a_call(store):
    strict = store.restricted(block=iter(["sugar"]), per_category=1)
    assert names(strict.for_item("flour", 3, block=["yeast"], per_category=5)) == [
        "eggs",
        "bread",
        "jam",
    ]
    assert names(store.for_item("flour", 1)) == ["sugar"]
    assert store.for_item("flour", in_stock=[]) == []


def test_reranking_lifts_what_suits_and_keeps_the_rest_in_order(store):
    found = store.rerank(["yeast", "new", "jam", "flour", "jam", "bread"], "ann")
    assert [r[::2] for r in found] == [
        ("bread", "repeat"),
        ("jam", "history"),
        ("yeast", "given"),
        ("new", "given"),
        ("flour", "given"),
    ]
    assert names(store.rerank(["jam", "new", "milk"], "stranger")) == ["jam", "new", "milk"]
    assert names(store.rerank(["jam", "new", "eggs"], cart=["flour"], block=["new"])) == [
        "eggs",
        "jam",
    ]
    assert names(store.rerank(["new", "old", "jam"], in_stock=["old", "jam"], k=1)) == ["old"]
    assert store.rerank([]) == []


def test_the_audience_has_had_the_item_or_what_goes_with_it(store):
    found = {match.customer: match[2:] for match in store.audience("flour")}
    assert found == {"dee": ("repeat", ("flour",)), "cy": ("history", ("sugar", "yeast"))}
    assert [match.customer for match in store.audience("flour", repeats=False)] == ["cy"]
    assert store.audience("unknown") == store.audience("mystery") == []


def test_similar_customers_have_the_cosines_of_scikit_learn():
    model = random_shop(2)
    matrix = model["history"].to_pandas().pivot(index="customer", columns="item").fillna(0)
    cosines = cosine_similarity(matrix)[4]
    expected = {other: value for other, value in enumerate(cosines) if value and other != 4}
    found = recommender(**model).similar_customers(4, 99)
    assert len(expected) > 2
    assert {match.customer: match.score for match in found} == pytest.approx(expected)
    assert [match.score for match in found] == sorted((m.score for m in found), reverse=True)


def test_a_predicted_rating_follows_the_customers_rating_of_a_neighbor():
    history = [("fan", "a", 1.0, 5.0), ("foe", "a", 1.0, 1.0)]
    model = tables(
        [("a", "x", 2), ("b", "x", 1)], [("b", "together", "a", 1.0, "baskets")], history
    )
    model["popular"] = model["popular"].append_column("mean_rating", pa.array([3.0, 3.5]))
    predict = recommender(**model).predict_rating
    assert 1 <= predict("foe", "b") < predict("stranger", "b") == 3.5 < predict("fan", "b") <= 5


@settings(max_examples=150)
@given(st.integers(0, 20), st.data())
def test_filters_give_what_filtering_the_whole_ranking_gives(seed, data):
    model = random_shop(seed)
    store = recommender(**model)
    category = dict(
        zip(*model["popular"].select(["item", "category"]).to_pydict().values(), strict=True)
    )
    some = st.lists(st.sampled_from(list(category)), max_size=5)
    cart, block, pins, gone = (data.draw(some) for _ in range(4))
    k, cap = data.draw(st.integers(1, 15)), data.draw(st.none() | st.integers(1, 3))
    others, customer = data.draw(st.booleans()), data.draw(st.none() | st.integers(0, 11))

    ranking = names(store.for_cart(cart, 99, customer, repeats=True))
    assert sorted(ranking) == sorted(set(category) - set(cart))
    expected, taken = [], Counter()
    for item in dict.fromkeys(pins + ranking):
        kind = category[item]
        clashes = others and kind in [category[anchor] for anchor in cart]
        if item not in cart + block + gone and not (kind and (clashes or taken[kind] == cap)):
            expected.append(item)
            taken[kind] += 1

    filters = {"block": block, "pins": pins, "per_category": cap, "other_categories": others}
    found = store.for_cart(
        cart, k, customer, repeats=True, in_stock=set(category) - set(gone), **filters
    )
    assert names(found) == expected[:k]
    assert [r.score for r in found] == sorted((r.score for r in found), reverse=True)


@pytest.mark.parametrize("seed", range(10))
def test_without_popularity_a_cart_ranks_by_the_sum_of_its_rows(seed):
    model = random_shop(seed) | {"model": {"blend": {"popular": 0.0}}}
    cart, sums = sorted(model["popular"]["item"].to_pylist()[:6]), defaultdict(float)
    for row in sorted(model["neighbors"].to_pylist(), key=lambda row: row["item"]):
        if row["item"] in cart and row["kind"] == "together" and row["neighbor"] not in cart:
            sums[row["neighbor"]] += row["score"]
    found = recommender(**model).for_cart(cart[::-1], len(sums))
    scale = found[0].score / max(sums.values())
    assert {r.item: r.score / scale for r in found} == pytest.approx(sums)
    assert found == sorted(found, key=lambda result: (-result.score, result.item))


def test_row_order_and_pickling_change_nothing():
    model, random = random_shop(3), np.random.default_rng(0)
    shuffled = {n: t.take(random.permutation(len(t))) for n, t in model.items() if n != "model"}
    first = recommender(**model)
    second = pickle.loads(pickle.dumps(recommender(**shuffled)))
    for item in model["popular"]["item"].to_pylist():
        assert first.for_item(item) == second.for_item(item)
        assert first.for_cart([item], customer=item % 12) == second.for_cart(
            [item], customer=item % 12
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.for_item("milk", 0), "k must be"),
        (lambda r: r.for_item("milk", 2.5), "k must be"),
        (lambda r: r.for_item("milk", kind="other"), "together or similar"),
        (lambda r: r.for_item(None), "An id is"),
        (lambda r: r.for_item(["milk"]), "An id is"),
        (lambda r: r.for_item("milk", blok=["x"]), "No filter 'blok'"),
        (lambda r: r.for_customer(history={"milk": float("nan")}), "above 0"),
        (lambda r: r.predict_rating("ann", "milk"), "no ratings"),
    ],
)
def test_a_bad_call_says_what_is_wrong(store, call, message):
    with pytest.raises(InputError, match=message):
        call(store)


def test_a_model_without_categories_neighbors_or_customers_still_fills_lists(tmp_path):
    model = tables([("a", None, 2), ("b", None, 1)], [], []) | {"history": None}
    store = Recommender.load(save(tmp_path, model))
    assert names(store.for_cart(["a"], customer="c")) == ["b"]
    assert store.audience("a") == store.similar_customers("c") == []
    with pytest.raises(InputError, match="no categories"):
        store.for_item("a", other_categories=True)


def test_a_folder_without_a_model_says_how_to_make_one(tmp_path):
    with pytest.raises(InputError, match="basket-spark train"):
        Recommender.load(tmp_path)


def test_the_recommender_and_the_server_import_neither_spark_nor_numba(shop):
    code = (
        "import sys, basket_spark, basket_spark.pipeline.serve, basket_spark.pipeline.recommend;"
        "print(basket_spark.Recommender.load(sys.argv[1]).for_item('flour')[0].item,"
        "{'pyspark', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, shop], text=True) == "sugar set()\n"
