import gc
import math
import time
import weakref

import pytest
from chispa import assert_df_equality
from hypothesis import given, settings
from hypothesis import strategies as st
from pyspark.ml.fpm import FPGrowth

from basket_spark import InputError, association_rules, frequent_itemsets, pair_stats
from basket_spark.mining.survey import count_for
from tests.mining import reference

IDS = ["007", "7", "1e5", "NA", "12345678901234567890", "é", "a|b", "Z"]
CARTS = [list(cart) for cart in ["abc", "abc", "ab", "acd", "bcd", "abcd", "e", "ae", "abce", "bd"]]


def frame(spark, baskets, kind="string"):
    return spark.createDataFrame([(basket,) for basket in baskets], f"items array<{kind}>")


def counts_of(itemsets):
    rows = itemsets.collect()
    counts = {tuple(row["items"]): row["count"] for row in rows}
    assert len(counts) == len(rows)
    return counts


@pytest.fixture
def shards(spark):
    yield lambda count: spark.conf.set("spark.basket.shards", count)
    spark.conf.unset("spark.basket.shards")


@pytest.mark.core
@pytest.mark.filterwarnings("ignore:No item")
@settings(max_examples=6)
@given(reference.carts(st.sampled_from(IDS)), st.integers(1, 3), st.sampled_from([2, 3, None]))
def test_itemsets_and_their_flags_match_brute_force(spark, baskets, min_count, length):
    found = frequent_itemsets(
        frame(spark, baskets), min_count=min_count, max_length=length, flag_closed=True
    )
    everything = reference.itemsets(baskets, min_count)
    assert sorted(
        (tuple(r["items"]), r["size"], r["count"], r["support"], r["closed"], r["maximal"])
        for r in found.collect()
    ) == sorted(
        (key, len(key), n, n / len(baskets), *reference.closed_and_maximal(key, everything))
        for key, n in reference.itemsets(baskets, min_count, length).items()
    )


@pytest.mark.filterwarnings("ignore:No item")
@settings(max_examples=4)
@given(reference.carts(st.integers(-3, 4), 40).filter(lambda baskets: len(baskets) > 8))
def test_itemsets_and_rules_match_mllib(spark, baskets):
    carts = frame(spark, [list(set(basket)) for basket in baskets], "bigint")
    model = FPGrowth(minSupport=1.5 / len(baskets), minConfidence=0.5).fit(carts)
    ours = frequent_itemsets(carts, min_count=2, max_length=None)
    assert counts_of(ours) == {
        tuple(sorted(row["items"])): row["freq"] for row in model.freqItemsets.collect()
    }
    assert {
        (tuple(r["antecedent"]), r["consequent"]): pytest.approx((r["confidence"], r["lift"]))
        for r in association_rules(ours, min_confidence=0.5).collect()
    } == {
        (tuple(sorted(r["antecedent"])), r["consequent"][0]): (r["confidence"], r["lift"])
        for r in model.associationRules.collect()
    }


@pytest.mark.core
@pytest.mark.parametrize("count", [1, 3])
def test_rules_and_their_redundancy_match_brute_force_on_any_shards(spark, shards, count):
    shards(count)
    itemsets = frequent_itemsets(frame(spark, CARTS).repartition(count), min_count=1, max_length=0)
    rules = association_rules(itemsets, min_confidence=0.4, flag_redundant=True).collect()
    everything = reference.confidences(reference.itemsets(CARTS, 1))
    assert sorted(
        (tuple(r["antecedent"]), r["consequent"], r["confidence"], r["redundant"]) for r in rules
    ) == sorted(
        (*rule, float(share), reference.is_redundant(rule, everything))
        for rule, share in everything.items()
        if float(share) >= 0.4
    )


@pytest.mark.core
def test_pair_stats_give_the_same_rows_from_mllibs_itemsets(spark):
    carts = frame(spark, CARTS, "string")
    theirs = FPGrowth(minSupport=0.15).fit(carts).freqItemsets
    ours = pair_stats(frequent_itemsets(carts, min_count=2))
    assert_df_equality(ours, pair_stats(theirs, basket_count=len(CARTS)), ignore_row_order=True)
    row = ours.where("item_1 = 'e' and item_2 = 'a'").first().asDict()
    assert row.items() >= {"pair_id": "a|e", "pair_count": 2, "item_1_count": 3}.items()
    assert (row["confidence"], row["jaccard"]) == (2 / 3, 2 / 8)
    assert (row["lift"], row["cosine"]) == pytest.approx((20 / 21, 2 / math.sqrt(21)))
    with pytest.raises(InputError, match="basket_count"):
        pair_stats(theirs)


def test_a_pair_id_names_one_pair_whatever_the_ids_hold(spark):
    pairs = pair_stats(frequent_itemsets(frame(spark, [["a|b", "c"], ["a", "b|c"]]), min_count=1))
    assert sorted(row["pair_id"] for row in pairs.collect()) == [r"a\|b|c"] * 2 + [r"a|b\|c"] * 2


@pytest.mark.parametrize("engine", ["native", "mllib"])
@pytest.mark.parametrize(("total", "support"), [(25, 0.28), (100, 0.07)])
def test_the_threshold_is_exact_and_inclusive(spark, engine, total, support):
    baskets = [["a", "b"]] * 7 + [["c"]] * 6 + [["d"]] * (total - 13)
    found = frequent_itemsets(frame(spark, baskets), min_support=support, engine=engine)
    assert counts_of(found) == reference.itemsets(baskets, 7)


def test_a_support_worked_out_from_a_count_gives_that_count():
    for total in (7, 25, 9_835, 1_000_003):
        counts = range(1, min(total, 2_000) + 1)
        assert [count_for(count / total, total) for count in counts] == list(counts)
    assert count_for(0.2800001, 25) == 8


def test_repeats_and_nulls_are_not_counted_and_integer_ids_keep_their_type(spark):
    found = frequent_itemsets(frame(spark, [[10, 9, 10, None], [9], None], "int"), min_count=1)
    assert counts_of(found) == {(9,): 2, (10,): 1, (9, 10): 1}
    assert dict(found.dtypes)["items"] == "array<int>"


@pytest.mark.core
def test_blanks_are_no_items(spark):
    found = frequent_itemsets(frame(spark, [["a", "", None], [" ", "a"], [""]]), min_count=1)
    assert counts_of(found) == {("a",): 2}


@pytest.mark.parametrize("engine", ["native", "mllib"])
def test_one_huge_basket_stops_the_run_and_names_the_settings(spark, engine):
    baskets = frame(spark, [list(range(60))], "int")
    with pytest.raises(InputError, match=r"10,000,000 .*--max-itemsets.*--min-count.*--max-length"):
        frequent_itemsets(baskets, min_count=1, max_length=None, engine=engine)


def test_mllibs_refusal_does_not_advise_a_length_that_it_ignores(spark):
    baskets = frame(spark, [list(range(12))], "int")
    with pytest.raises(InputError, match="--min-support, use --engine native, or"):
        frequent_itemsets(baskets, min_count=1, max_itemsets=1_000, engine="mllib")


def test_the_limit_counts_all_shards_together_and_is_inclusive(spark):
    total = len(reference.itemsets(CARTS, 1, 3))
    assert frequent_itemsets(frame(spark, CARTS), min_count=1, max_itemsets=total).count() == total
    with pytest.raises(InputError, match="--min-count 2 gives"):
        frequent_itemsets(frame(spark, CARTS), min_count=1, max_itemsets=total - 1)


def test_a_chosen_threshold_is_the_lowest_that_fits_and_is_named(spark):
    size = len(reference.itemsets(CARTS, 3, 3))
    with pytest.warns(UserWarning, match=r"min_count=3, a support of 0\.3"):
        found = frequent_itemsets(frame(spark, CARTS), max_itemsets=size)
    assert counts_of(found) == reference.itemsets(CARTS, 3, 3)


def test_no_baskets_give_empty_tables_with_their_columns(spark):
    itemsets = frequent_itemsets(frame(spark, []), min_support=0.5)
    tables = itemsets, association_rules(itemsets), pair_stats(itemsets)
    assert [table.count() for table in tables] == [0, 0, 0]
    assert "llr" in tables[1].columns


def test_filtered_itemsets_are_refused_rather_than_measured_wrongly(spark):
    itemsets = frequent_itemsets(frame(spark, CARTS), min_count=1)
    with pytest.raises(InputError, match="lack some of their own subsets"):
        pair_stats(itemsets.where("size = 2"))
    with pytest.raises(InputError, match="listed twice"):
        pair_stats(itemsets.union(itemsets))
    with pytest.raises(Exception, match="lack some of their own subsets"):
        association_rules(itemsets.where("size != 2")).count()


@pytest.mark.parametrize("measured", [association_rules, pair_stats])
def test_a_result_keeps_its_itemsets_cached(spark, measured):
    itemsets = frequent_itemsets(frame(spark, CARTS), min_count=2)
    result, held = measured(itemsets), weakref.ref(itemsets)
    del itemsets
    gc.collect()
    assert held() is not None
    del result
    gc.collect()
    assert held() is None


def test_the_session_keeps_its_settings_and_nothing_stays_cached(spark, either_way):
    def cached():
        return set(spark.sparkContext._jsc.getPersistentRDDs())

    settings_before, cached_before = spark.sql("set").collect(), cached()
    derived = frequent_itemsets(frame(spark, CARTS), min_count=2).where("size > 0")
    gc.collect()
    deadline = time.monotonic() + 30
    while cached() - cached_before and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not cached() - cached_before
    assert counts_of(derived) == reference.itemsets(CARTS, 2, 3)
    assert spark.sql("set").collect() == settings_before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_support": 5}, "--min-support must be 0 to 1"),
        ({"min_support": float("nan")}, "--min-support must be"),
        ({"min_support": 0}, "above 0"),
        ({"min_count": 0.5}, "whole number"),
        ({"min_count": 2, "min_support": 0.1}, "not both"),
        ({"engine": "apriori"}, "native, mllib"),
    ],
)
def test_bad_settings_are_refused_before_any_work(options, message):
    with pytest.raises(InputError, match=message):
        frequent_itemsets(None, **options)
