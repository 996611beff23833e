"""`train`: from order lines to the neighbors, popular and history tables."""

from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from basket_spark import terminal
from basket_spark.blocks import Output
from basket_spark.inputs.read import Input, Needs
from basket_spark.kernels.arrays import whole
from basket_spark.options.batch import OutputOptions
from basket_spark.options.training import EvaluateOptions, TrainOptions
from basket_spark.options.verbs import Settings
from basket_spark.pipeline.job import Job, run_steps
from basket_spark.recommend.backtest.trial import choose
from basket_spark.recommend.training.corpus import Corpus
from basket_spark.recommend.training.fit import Trainer

NEEDS = Needs(customer=True, time=True, weights=True, moments=True)


def main(settings: Settings) -> None:
    """Run the verb."""
    run_steps(settings, {"train": step})


def step(job: Job) -> None:
    """Train on the job's input, replace the model's tables and print a summary."""
    options, corpus = job.settings[TrainOptions], corpus_of(job.input)
    facts: dict[str, Any] = {}
    with Trainer(corpus) as trainer:
        if options.method == "auto":
            with job.step("Choosing a method"):
                options, facts["validation"] = choose(corpus, options, EvaluateOptions())
        with job.step("Training"):
            tables = {"neighbors": trainer.neighbors(options), "popular": trainer.popular}
            if trainer.history is not None:
                blocks, schema = trainer.history
                tables["history"] = Output([blocks], schema)
            model = facts["model"] = trainer.entry(options)
        if (largest := corpus.baskets.largest) > options.max_basket:
            terminal.result(
                f"Note:    The largest basket has {largest:,} items. Pairs come from at most "
                f"{options.max_basket:,} items of a basket; --max-basket raises that."
            )
        manifest = job.save("train", job.settings[TrainOptions], tables, facts)

    terminal.result(f"Model: {model_in_words(model)}")
    rows = ", ".join(f"{name} {manifest['rows'][name]:,}" for name in tables)
    terminal.result(f"Rows written to {job.settings[OutputOptions].out}: {rows}")
    if not manifest["rows"]["neighbors"]:
        terminal.result(
            "No item has a neighbor, so every list will be best-sellers. Check that the basket "
            "column groups the lines, or lower --min-pair-count."
        )


def corpus_of(read: Input) -> Corpus:
    """The corpus for what was read."""
    baskets = read.baskets
    if baskets.has("segment"):
        terminal.note("--by divides only the mining: one model is trained on all the baskets.")
    if unused := {"basket", "segment"} & set(baskets.schema.names):
        schema = pa.schema(field for field in baskets.schema if field.name not in unused)
        blocks = baskets.blocks.map(lambda block: block.select(schema.names))
        baskets = replace(baskets, blocks=blocks, schema=schema)
    pooled = read.reading["basket_is_customer"] and baskets.has("customer") and baskets.has("time")
    if (catalog := read.catalog) is not None:
        items, sold = catalog["item"], whole(baskets.item_counts["item"])
        catalog = catalog.filter(pc.or_(pc.is_in(items, sold), pc.is_in(items, read.offered)))
    return Corpus(baskets, catalog, pooled, read.weights == "ratings")


def model_in_words(model: dict[str, Any]) -> str:
    """A model's method and main settings."""
    words = [model["method"], f"up to {model['k']:,} neighbors an item"]
    if model["method"] == "ridge":
        words.append(f"penalty {model['penalty']:g}")
    if model["min_pair_count"] > 1:
        words.append(f"pairs seen {model['min_pair_count']:,} times or more")
    if model["half_life"]:
        words.append(f"half-life {model['half_life']:g} days")
    return ", ".join(words)
