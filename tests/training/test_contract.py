"""One contract for every method, with scores from dense NumPy and SciPy.

Each method runs once on Spark. The other checks drive the same tasks in this process, where
trying many partitionings is cheap.
"""

from collections import defaultdict
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from scipy.optimize import nnls
from scipy.stats import chi2_contingency

from basket_spark import similar_items
from basket_spark.baskets import Baskets, compact
from basket_spark.blocks import Blocks
from basket_spark.options.training import METHOD_NAMES, RATING_METHODS, TrainOptions
from basket_spark.recommend.training.corpus import Corpus
from basket_spark.recommend.training.fit import together_links
from basket_spark.recommend.training.links import spelled
from basket_spark.recommend.training.methods import METHODS

every_method = pytest.mark.parametrize("method", METHOD_NAMES)


@dataclass
class LocalBlocks:
    """The operations of `Blocks` over lists, with tables arriving in reverse order."""

    parts: list
    spark: object

    def map(self, function):
        return LocalBlocks([[function(table) for table in part] for part in self.parts], self.spark)

    def reduce(self, combine):
        return combine(iter([combine(iter(part)) for part in self.parts if part]))

    total = Blocks.total

    def exchange(self, shards, route, finish):
        arrived = defaultdict(list)
        for part in self.parts:
            for shard, table in route(iter(part)):
                assert 0 <= shard < shards
                arrived[shard].insert(0, table)
        self.spark.sent.append({n: sum(t.nbytes for t in got) for n, got in arrived.items()})
        return LocalBlocks([list(finish(n, iter(got))) for n, got in arrived.items()], self.spark)


def local_neighbors(rows, columns=(), *, blocks=1, shards=1, sent=None, **options):
    table = pa.Table.from_pylist(rows).select(["items", *columns])
    spark = SimpleNamespace(conf={"spark.basket.shards": shards}, sent=[] if sent is None else sent)
    parts = [[compact(table.take(np.arange(n, len(rows), blocks)))] for n in range(blocks)]
    size = sum(len(row["items"]) for row in rows)
    corpus = Corpus(Baskets(LocalBlocks(parts, spark), table.schema, len(rows), size, 0, {}))
    links = together_links(corpus, TrainOptions(**options))
    tables = [spelled(table, corpus.vocabulary, "baskets") for p in links.parts for table in p]
    return ordered(row for table in tables for row in table.to_pylist())


def ordered(rows):
    return sorted(rows, key=lambda row: (row["item"], row["rank"]))


def columns_for(method):
    return ("weights",) if method in RATING_METHODS else ()


def expected_scores(rows, method, weighted=False, half_life=0, shrink=None):
    """{(item, neighbor): score} for the scores above 0."""
    ids = sorted({item for row in rows for item in row["items"]})
    x = np.zeros((len(rows), len(ids)))
    for line, row in zip(x, rows, strict=True):
        line[[ids.index(item) for item in row["items"]]] = row["weights"] if weighted else 1
    newest, has = max(row["time"] for row in rows), x > 0
    ages = np.array([(newest - row["time"]).total_seconds() / 86400 for row in rows])
    w = 0.5 ** (ages / half_life) if half_life else np.ones(len(rows))
    w = w / has.sum(axis=1) ** {"ridge": 0.5, "rp3beta": 1}.get(method, 0)
    stars, x = x, x / x.max()
    gram, alone, total = x.T @ (x * w[:, None]), w @ x, w.sum()
    shrink = METHODS[method].shrink if shrink is None else shrink
    typical = (gram.trace() if method in ("ridge", "cosine") else alone.sum()) / (w @ has).sum()

    def score(i, j):
        both, first, second, shared = gram[i, j], alone[i], alone[j], has[:, i] & has[:, j]
        a, b = stars[shared, i], stars[shared, j]
        match method:
            case "count":
                return both
            case "confidence":
                return both / first
            case "lift":
                return both * total / first / second
            case "jaccard":
                return both / (first + second - both)
            case "cosine":
                return both / (np.sqrt(gram[i, i] * gram[j, j]) + shrink * typical)
            case "rp3beta":
                return both / (first + shrink * typical) / second**0.3
            case "llr":
                cells = [[both, first - both], [second - both, total - first - second + both]]
                g = chi2_contingency(np.maximum(cells, 0), False, "log-likelihood")[0]
                return g * np.sign(both * total - first * second)
            case "pearson":
                if not np.ptp(a) or not np.ptp(b):
                    return 0
                spread = np.cov(a, b, aweights=w[shared], ddof=0)
                return spread[0, 1] / np.sqrt(spread[0, 0] * spread[1, 1])
            case "euclidean":
                return 1 / (1 + np.sqrt(w[shared] @ (a - b) ** 2))

    scores = np.zeros_like(gram)
    for j in range(len(ids)):
        others = [i for i in np.flatnonzero(gram[j]) if i != j]
        if method == "ridge":
            penalty = np.sqrt(4 * typical) * np.eye(len(others))
            design = np.vstack([x[:, others] * np.sqrt(w)[:, None], penalty])
            scores[others, j] = nnls(design, np.append(x[:, j] * np.sqrt(w), 0 * penalty[0]))[0]
        else:
            scores[others, j] = [score(i, j) for i in others]
    return {(ids[i], ids[j]): scores[i, j] for i, j in zip(*np.nonzero(scores > 1e-9), strict=True)}


def assert_scores(rows, expected, method, tolerance=1e-6):
    found = {(row["item"], row["neighbor"]): row["score"] for row in rows}
    pairs = sorted(found.keys() | expected.keys())
    assert len(expected) > 100
    np.testing.assert_allclose(
        [found.get(pair, 0) for pair in pairs],
        [expected.get(pair, 0) for pair in pairs],
        rtol=tolerance,
        atol=2e-3 if method == "ridge" else tolerance,
    )


def test_every_choice_of_the_flag_has_a_formula():
    assert set(METHODS) == set(METHOD_NAMES)


@every_method
def test_scores_match_the_textbook_formula(method, shop):
    rows = shop(200)
    found = local_neighbors(rows, columns_for(method), method=method)
    assert_scores(found, expected_scores(rows, method, method in RATING_METHODS), method)


@every_method
def test_scores_follow_weights_and_recency(method, shop):
    rows = shop(200, seed=1)
    found = local_neighbors(rows, ("weights", "time"), method=method, half_life=200)
    assert_scores(found, expected_scores(rows, method, True, 200), method, 1e-4)


@every_method
def test_k_cuts_the_full_ranking_in_which_ties_go_by_id(method, shop):
    full, cut = (
        local_neighbors(shop(200), columns_for(method), method=method, k=k) for k in (99, 3)
    )
    assert cut == [row for row in full if row["rank"] <= 3]
    assert full == sorted(full, key=lambda row: (row["item"], -row["score"], row["neighbor"]))
    for item in {row["item"] for row in full}:
        own = [row for row in full if row["item"] == item]
        assert [row["rank"] for row in own] == list(range(1, len(own) + 1))
        assert len({item, *(row["neighbor"] for row in own)}) == len(own) + 1
        assert all(0 < row["score"] < np.inf for row in own)


@every_method
@pytest.mark.parametrize("columns", [("time",), ("time", "weights")])
def test_no_partitioning_changes_a_single_bit(method, columns, shop):
    columns = {*columns, *columns_for(method)}
    options = {"method": method, "k": 5, "half_life": 90, "max_basket": 4}
    expected = local_neighbors(shop(200), columns, **options)
    assert expected
    for blocks, shards in ((3, 2), (2, 7), (4, 23)):
        found = local_neighbors(shop(200)[::-1], columns, blocks=blocks, shards=shards, **options)
        assert found == expected


@every_method
def test_pairs_below_the_least_count_are_no_neighbors(method, shop):
    rows = shop(200)
    found = local_neighbors(rows, columns_for(method), method=method, min_pair_count=4)
    counts = expected_scores(rows, "count")
    assert min(counts[row["item"], row["neighbor"]] for row in found) == 4


@every_method
def test_items_in_every_basket_and_lone_items_give_finite_scores(method):
    rows = [{"items": ["all", "twin", str(n % 3)], "weights": [1.0, n, n // 2]} for n in range(9)]
    found = local_neighbors(rows, ("weights",), method=method)
    found += local_neighbors(rows, columns_for(method), method=method)
    assert found
    assert all(0 < row["score"] < np.inf for row in found)
    lone = [{"items": [name], "weights": [1.0]} for name in "abc"]
    assert local_neighbors(lone, ("weights",), method=method) == []


@every_method
def test_spark_gives_the_same_rows(method, shop, frame):
    rows, columns = shop(200), ("time", *columns_for(method))
    found = similar_items(frame(rows, *columns), method=method, k=5)
    assert found.columns == ["item", "kind", "neighbor", "score", "rank", "source"]
    expected = local_neighbors(rows, columns, method=method, k=5)
    assert ordered(row.asDict() for row in found.collect()) == expected


@pytest.mark.core
def test_ridge_on_spark_is_the_same_on_many_shards(shop, frame, shards):
    with shards(5):
        found = similar_items(frame(shop(200), "time").repartition(3)).collect()
    assert ordered(row.asDict() for row in found) == local_neighbors(shop(200), ("time",))


@pytest.mark.parametrize("method", ["cosine", "rp3beta"])
def test_shrink_is_added_to_the_denominator(method, shop):
    found = local_neighbors(shop(200), method=method, shrink=7)
    assert_scores(found, expected_scores(shop(200), method, shrink=7), method)


def test_shrink_damps_other_scores_by_the_pair_count(shop):
    counts, lifts = (expected_scores(shop(200), method) for method in ("count", "lift"))
    expected = {pair: lifts[pair] * count / (count + 7) for pair, count in counts.items()}
    assert_scores(local_neighbors(shop(200), method="lift", shrink=7), expected, "lift")


def test_one_mistyped_year_does_not_age_the_other_baskets(shop):
    rows = shop(200)
    stray = {"items": ["stray"], "time": rows[0]["time"].replace(year=2204)}
    options = {"method": "count", "half_life": 90}
    with_stray = local_neighbors([*rows, stray], ("time",), **options)
    assert with_stray == local_neighbors(rows, ("time",), **options)


def test_a_huge_basket_gives_only_its_strongest_items():
    huge = {"items": list(range(100_000)), "weights": [1.0] * 99_990 + [5.0] * 10}
    found = local_neighbors([huge], ("weights",), method="count", max_basket=10)
    assert {row["item"] for row in found} == set(range(99_990, 100_000))


def test_an_item_in_every_basket_does_not_swamp_its_shard():
    random = np.random.default_rng(0)
    rows = [{"items": [0, *(1 + random.choice(5000, 20, False))]} for _ in range(5000)]
    sent = []
    local_neighbors(rows, method="cosine", k=1, shards=200, sent=sent)
    assert max(sent[0].values()) < 2 * np.mean(list(sent[0].values()))


def test_flour_goes_with_milk_by_count_and_with_sugar_by_lift(data):
    lines = (data / "groceries" / "groceries.csv").read_text().splitlines()
    rows = [{"items": line.split(",")} for line in lines]
    count, lift = (
        [row for row in local_neighbors(rows, method=method, k=2) if row["item"] == "flour"]
        for method in ("count", "lift")
    )
    assert (count[0]["neighbor"], count[0]["score"]) == ("whole milk", 83)
    assert [row["neighbor"] for row in lift] == ["sugar", "baking powder"]
    assert lift[0]["score"] == pytest.approx(8.4631, abs=1e-4)
