"""A back-test of several models on one split, and the choice of a method by one."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from basket_spark.errors import InputError
from basket_spark.options.training import (
    METHOD_NAMES,
    RATING_METHODS,
    EvaluateOptions,
    TrainOptions,
)
from basket_spark.recommend.backtest.answers import Examiner
from basket_spark.recommend.backtest.cases import make_cases, sample
from basket_spark.recommend.backtest.metrics import Estimate, estimates, metric_rows
from basket_spark.recommend.backtest.split import Split, hold_out
from basket_spark.recommend.training.corpus import Corpus
from basket_spark.recommend.training.fit import Trainer, together_links
from basket_spark.recommend.training.weighting import settled
from basket_spark.tables.model import BASELINE, METRICS


@dataclass(frozen=True)
class Trial:
    """One split with its cases, which are the same for every model."""

    split: Split
    examiner: Examiner

    def measure(self, options: TrainOptions | None) -> dict[tuple[str, str], Estimate]:
        """The metrics of the model that these options train, or of best-sellers for None."""
        corpus, examiner = self.split.train, self.examiner
        if options is None:
            answers = examiner.baseline()
        else:
            answers = examiner.answers(together_links(corpus, options, examiner.needed))
        return estimates(examiner.cases, answers, examiner.top, len(corpus.vocabulary))


@contextmanager
def trial(corpus: Corpus, test: EvaluateOptions, personal: bool = True) -> Iterator[Trial]:
    """Split the corpus and draw the cases: of all tasks or, unless `personal`, of the cart."""
    with hold_out(corpus, test.test_days, test.seed) as split, Trainer(split.train) as trainer:
        baskets, history, known = sample(split.test, test.cases), None, set()
        if personal and trainer.history is not None:
            blocks, schema = trainer.history
            wanted = pa.array([one["customer"] for one in baskets], schema.field("customer").type)
            rows = blocks.map(lambda table: table.filter(pc.is_in(table["customer"], wanted)))
            history = pa.concat_tables(rows.collect() or [schema.empty_table()])
            known = set(history["customer"].unique().to_pylist())
        cases = make_cases(baskets, test.cases, known, corpus)
        asked = [case for case in cases if personal or case.task == "cart"]
        if not asked or not split.train.baskets.size:
            raise InputError(
                f"Too few baskets for a back-test: {split.facts['train_baskets']:,} to train on "
                f"and {split.facts['test_baskets']:,} held out, which must include some with two "
                "items. Check that the basket column groups the lines."
            )
        repeats = not personal or trainer.repeats
        examiner = Examiner(split.train, asked, test.top, trainer.popular, history, repeats)
        yield Trial(split, examiner)


def back_test(
    corpus: Corpus, options: TrainOptions, test: EvaluateOptions
) -> tuple[pa.Table, dict[str, Any]]:
    """The `metrics` table, and facts about the split and the models."""
    models = {options.method: options} | {
        name: TrainOptions(method=name, k=options.k, max_basket=options.max_basket)
        for name in _compared(test.against, corpus.ratings)
        if name != options.method
    }
    with trial(corpus, test) as one:
        facts: dict[str, Any] = {"method": options.method, "split": one.split.facts}
        if options.method == "auto":
            # Another seed, or a random split would find its held-out fifth gone already.
            validation = replace(test, seed=test.seed ^ 1)
            models["auto"], facts["validation"] = choose(one.split.train, options, validation)
        models = {name: settled(model, one.split.train) for name, model in models.items()}
        found = {name: one.measure(model) for name, model in models.items()}
        found[BASELINE] = one.measure(None)
    rows = [
        row | {"method": name, "k": test.top}
        for name, own in found.items()
        for row in metric_rows(own, found[BASELINE])
    ]
    facts["models"] = {name: asdict(model) for name, model in models.items()}
    return pa.Table.from_pylist(rows, METRICS.schema()), facts


def choose(
    corpus: Corpus, options: TrainOptions, test: EvaluateOptions
) -> tuple[TrainOptions, dict[str, Any]]:
    """The settings with the best NDCG at completing the corpus's own held-out carts."""
    changes: list[dict[str, Any]] = [
        {"method": "ridge"},
        {"method": "ridge", "penalty": max(options.penalty / 3, 1e-3)},
        {"method": "ridge", "penalty": min(options.penalty * 4, 1e9)},
        {"method": "rp3beta"},
        {"method": "cosine", "shrink": 10 if options.shrink is None else options.shrink},
        {"method": "llr"},
    ]
    if corpus.timeline and options.half_life is None:
        changes += [{"method": "ridge", "half_life": days} for days in (0, 45)]
    with trial(corpus, test, personal=False) as one:
        scores = [one.measure(replace(options, **some))["cart", "ndcg"].value for some in changes]
    chosen = changes[scores.index(max(scores))]
    tried = [some | {"ndcg": score} for some, score in zip(changes, scores, strict=True)]
    return replace(options, **chosen), {"split": one.split.facts, "tried": tried, "chosen": chosen}


def _compared(names: tuple[str, ...], ratings: bool) -> list[str]:
    if "all" in names:
        return [name for name in METHOD_NAMES if ratings or name not in RATING_METHODS]
    return [name for name in names or ("cosine",) if name != "none"]
