"""Training and back-tests for Python: DataFrames in, DataFrames out, on the caller's session."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from basket_spark.blocks import Blocks
from basket_spark.inputs.frames import pack_baskets
from basket_spark.options.training import RATING_METHODS, EvaluateOptions, TrainOptions
from basket_spark.recommend.backtest.trial import back_test, choose
from basket_spark.recommend.training.corpus import Corpus
from basket_spark.recommend.training.fit import together_links
from basket_spark.recommend.training.links import neighbors_output

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def similar_items(
    baskets: DataFrame,
    *,
    method: str = TrainOptions.method,
    k: int = TrainOptions.k,
    half_life: float | None = None,
    shrink: float | None = None,
    min_pair_count: int | None = None,
    penalty: float = TrainOptions.penalty,
    max_basket: int = TrainOptions.max_basket,
) -> DataFrame:
    """Each item's `k` best neighbors, as `neighbors` rows of kind `together`. Ties break by id.

    `baskets` has `items`, and perhaps `time` and `weights`. They are read at once and stay cached
    for as long as you hold the returned frame. On a cluster the search itself is lazy.
    """
    options = TrainOptions.pick(locals())
    packed = pack_baskets(baskets, ("time", "weights"))
    with ExitStack() as on_failure:
        on_failure.callback(packed.release)
        corpus = Corpus(packed)
        if options.method == "auto":
            options, _ = choose(corpus, options, EvaluateOptions())
        links = together_links(corpus, options).lasting()
        on_failure.pop_all()
    return neighbors_output({"baskets": links}, corpus.vocabulary).frame([packed.blocks])


def evaluate(
    baskets: DataFrame,
    *,
    method: str = TrainOptions.method,
    against: str | Sequence[str] = (),
    ratings: bool = False,
    top: int = EvaluateOptions.top,
    test_days: float | None = None,
    cases: int = EvaluateOptions.cases,
    seed: int = EvaluateOptions.seed,
    k: int = TrainOptions.k,
    half_life: float | None = None,
    shrink: float | None = None,
    min_pair_count: int | None = None,
    penalty: float = TrainOptions.penalty,
    max_basket: int = TrainOptions.max_basket,
) -> DataFrame:
    """The `metrics` table: `method`, those in `against` and best-sellers on held-out baskets.

    `baskets` has `items`, and perhaps `customer`, `time` and `weights`; `ratings` says that those
    weights are ratings. Lists of `top` items are judged. The work is done at once.
    """
    options, test = TrainOptions.pick(locals()), EvaluateOptions.pick(locals())
    packed = pack_baskets(baskets, ("customer", "time", "weights"))
    try:
        rated = packed.has("weights") and (ratings or method in RATING_METHODS)
        metrics, _ = back_test(Corpus(packed, ratings=rated), options, test)
    finally:
        packed.release()
    return Blocks.generate(baskets.sparkSession, 1, lambda _: [metrics]).rows(metrics.schema)
