"""`evaluate`: its split, its metrics and its conclusions."""

from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import ndcg_score

from basket_spark import InputError, Recommender, evaluate
from basket_spark.inputs.frames import pack_baskets
from basket_spark.options.training import EvaluateOptions, TrainOptions
from basket_spark.recommend.backtest.cases import Case
from basket_spark.recommend.backtest.metrics import estimates, metric_rows
from basket_spark.recommend.backtest.trial import trial
from basket_spark.recommend.memory import MemoryModel
from basket_spark.recommend.training.corpus import Corpus
from basket_spark.recommend.training.fit import Trainer, together_links


def results(baskets, **options):
    rows = evaluate(baskets, **{"against": "none"} | options).collect()
    return {(row.method, row.task, row.metric): row for row in rows}


def hit_rate_row(hits, baseline_hits, clusters):
    cases = [Case("cart", cluster, None, [], [True]) for cluster in clusters]
    own, base = (estimates(cases, [[hit] for hit in each], 1, 2) for each in (hits, baseline_hits))
    return next(metric_rows(own, base))


def test_ranking_metrics_match_scikit_learn():
    random = np.random.default_rng(0)
    scores, relevant = random.random((50, 30)), random.random((50, 30)) < 0.1
    relevant[:, 0] = True
    cases = [Case("cart", n, None, [], list(np.flatnonzero(row))) for n, row in enumerate(relevant)]
    answers = np.argsort(-scores)[:, :5]
    found = {key[1]: one.value for key, one in estimates(cases, answers.tolist(), 5, 60).items()}
    places = [
        np.flatnonzero(row[answer]) + 1 for row, answer in zip(relevant, answers, strict=True)
    ]
    assert found == pytest.approx(
        {
            "ndcg": ndcg_score(relevant, scores, k=5),
            "hit_rate": np.mean([len(own) > 0 for own in places]),
            "mrr": np.mean([1 / own[0] if len(own) else 0 for own in places]),
            "coverage": len(np.unique(answers)) / 60,
        }
    )


def test_paired_intervals_hold_the_true_gain_19_times_in_20_though_customers_repeat():
    random, clusters, held = np.random.default_rng(0), np.arange(60).repeat(4), 0
    for _ in range(300):
        luck = random.random(60)[clusters]
        row = hit_rate_row(luck < 0.5, (luck < 0.3) | (luck > 0.9), clusters)
        held += row["gain_low"] <= 0.1 <= row["gain_high"]
    assert 0.91 < held / 300 < 0.99


def test_three_lucky_cases_are_no_proof():
    assert hit_rate_row([True] * 3, [False] * 3, range(3))["verdict"] == "no better"
    assert hit_rate_row([False] * 30, [True] * 30, range(30))["verdict"] == "worse"


def test_shards_with_only_the_links_they_need_answer_as_the_whole_model_does(shop, frame, shards):
    random = np.random.default_rng(0)
    rows = shop(1500)
    for row in rows:  # so that histories have more items than are looked up
        row["items"] += [f"rare{n}" for n in random.choice(600, 3, replace=False)]
    baskets = pack_baskets(frame(rows, "customer", "time"), ("customer", "time"))
    options = TrainOptions(min_pair_count=1)
    with shards(3), trial(Corpus(baskets), EvaluateOptions(cases=20)) as one:
        corpus, examiner = one.split.train, one.examiner
        answers = examiner.answers(together_links(corpus, options, examiner.needed))
        with Trainer(corpus) as trainer:
            neighbors = pa.Table.from_pylist(
                [row.asDict() for row in trainer.neighbors(options).frame().collect()]
            )
            history = pa.concat_tables(trainer.history[0].collect())
            whole = Recommender(MemoryModel(neighbors, trainer.popular, history))
    baskets.release()
    assert 0.1 < examiner.needed.mean() < 0.9
    assert answers == [
        [result.item for result in whole.for_cart(case.given, 10, case.customer)]
        for case in examiner.cases
    ]
    ranked = examiner.popular.sort_by("rank")["item"].to_pylist()
    assert examiner.baseline() == [
        [item for item in ranked if item not in case.given][:10] for case in examiner.cases
    ]


@pytest.mark.core
def test_a_shop_with_themes_beats_best_sellers_at_every_task(shop, frame):
    rows = shop(2000)
    found = results(frame(rows, "customer", "time"), top=3)
    cutoff = max(row["time"] for row in rows) - timedelta(days=28)
    carts = sum(row["time"] > cutoff and len(row["items"]) > 1 for row in rows)
    assert found["ridge", "cart", "hit_rate"].cases == carts
    for task in ("product_page", "cart", "cart_with_history", "next_basket"):
        own, base = found["ridge", task, "ndcg"], found["best_sellers", task, "ndcg"]
        assert (own.verdict, own.baseline, own.cases) == ("better", base.value, base.cases)
        assert own.low < own.value < own.high
        assert own.gain_low < own.value - base.value < own.gain_high


def test_independent_items_are_no_better_than_best_sellers(frame):
    bought = np.random.default_rng(0).random((1500, 40)) < 0.6 / np.arange(1, 41)
    rows = [{"items": list(map(str, np.flatnonzero(basket)))} for basket in bought]
    assert results(frame(rows), top=5)["ridge", "cart", "hit_rate"].verdict != "better"


def test_nothing_leaks_from_the_test_period_and_unseen_items_are_misses(frame):
    start = datetime(2024, 1, 1)
    rows = [
        {"items": ["a", "b"] if day < 90 else ["x", "y"], "time": start + timedelta(day)}
        | {"customer": "c"}
        for day in range(100)
    ]
    undated = {"items": ["x", "y"], "time": None, "customer": "c"}
    found = results(frame([*rows, undated], "time", "customer"), test_days=10)
    hit_rates = [row for row in found.values() if row.metric == "hit_rate"]
    assert {row.value for row in hit_rates} == {0}
    assert {row.task: row.cases for row in hit_rates} == {
        "product_page": 10,
        "cart": 10,
        "cart_with_history": 10,
        "next_basket": 1,
    }


def test_a_random_split_follows_the_seed_and_not_the_partitioning(shop, frame, shards):
    rows = [*shop(150), *[{"items": ["i1", "i2"]}] * 150]
    first = results(frame(rows), method="cosine")
    with shards(3):
        assert results(frame(rows[::-1]).repartition(3), method="cosine") == first
    assert results(frame(rows), method="cosine", seed=1) != first
    assert 40 < first["cosine", "cart", "hit_rate"].cases < 80  # equal baskets go both ways


def test_ratings_are_predicted_better_than_by_item_means_where_tastes_differ(frame):
    random, rows = np.random.default_rng(0), []
    for _ in range(300):
        films, taste = random.choice(20, 12, False), random.integers(2)
        stars = np.where(films % 2 == taste, 4.0, 1.0) + random.integers(0, 2, 12)
        rows.append({"items": list(map(str, films)), "weights": stars.tolist()})
    error = results(frame(rows, "weights"), method="pearson")["pearson", "rating", "rmse"]
    assert error.verdict == "better"
    assert error.baseline == pytest.approx(np.hypot(1.5, 0.5), abs=0.1)


def test_a_back_test_without_cases_is_refused(frame):
    with pytest.raises(InputError, match="Too few baskets for a back-test"):
        evaluate(frame([{"items": [str(n)]} for n in range(20)]))
