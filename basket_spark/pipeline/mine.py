"""`mine`: from order lines to the items, itemsets, rules and pairs tables."""

from dataclasses import replace
from typing import Any

from basket_spark import terminal
from basket_spark.inputs.read import Needs
from basket_spark.mining.buyers import count_buyers
from basket_spark.mining.find import Found, advice, find_itemsets
from basket_spark.mining.itemsets import itemsets_output
from basket_spark.mining.pairs import items_output, pairs_output, top_pairs
from basket_spark.mining.rules import rules_output
from basket_spark.mining.survey import count_for
from basket_spark.options.batch import OutputOptions
from basket_spark.options.mining import MineOptions
from basket_spark.options.verbs import Settings
from basket_spark.pipeline.job import Job, run_steps

NEEDS = Needs(customer=True)


def main(settings: Settings) -> None:
    """Run the verb."""
    run_steps(settings, {"mine": step})


def step(job: Job) -> None:
    """Mine the job's input, replace the four tables and print a summary."""
    options, baskets = job.settings[MineOptions], job.input.baskets
    with job.step("Mining"):
        found = find_itemsets(baskets, options)
    try:
        vocabulary = found.itemsets.vocabulary.labelled(job.input.catalog)
        itemsets, buyers = replace(found.itemsets, vocabulary=vocabulary), None
        if baskets.has("customer"):
            with job.step("Counting each pair's customers"):
                buyers = count_buyers(baskets, itemsets)
        tables = {
            "rules": rules_output(itemsets, options.min_confidence, options.flag_redundant),
            "itemsets": itemsets_output(
                itemsets, ("closed", "maximal") if options.flag_closed else ()
            ),
            "pairs": pairs_output(itemsets, buyers),
            "items": items_output(itemsets),
        }
        threshold = _threshold(job, found)
        manifest = job.save("mine", options, tables, {"threshold": threshold})
        top = top_pairs(itemsets, 10)
    finally:
        found.itemsets.release()

    terminal.result(_threshold_in_words(threshold))
    rows = ", ".join(f"{name} {manifest['rows'][name]:,}" for name in sorted(tables))
    terminal.result(f"Rows written to {job.settings[OutputOptions].out}: {rows}")
    if top:
        _print_pairs(top)
    elif not found.sizes.items or options.max_length != 1:
        nothing = "No pair of items" if found.sizes.items else "No item"
        terminal.result(f"{nothing} reaches this threshold. {advice(baskets, options)}".strip())


def _threshold(job: Job, found: Found) -> dict[str, Any]:
    """The threshold as a count and as a fraction; with segments only one of them is fixed."""
    baskets, count, support = job.input.baskets, found.options.min_count, found.options.min_support
    if not baskets.has("segment"):
        count = count or count_for(support or 0, baskets.count)
        support = support or count / max(1, baskets.count)
    chosen = found.options != job.settings[MineOptions]
    return {"min_count": count, "min_support": support, "chosen": chosen}


def _threshold_in_words(threshold: dict[str, Any]) -> str:
    count, support = threshold["min_count"], threshold["min_support"]
    parts = [f"count {count:,}" if count else "", f"support {support:.3g}" if support else ""]
    words = ", ".join(parts) if count and support else f"{''.join(parts)} in each segment"
    origin = " (chosen from the data; set it with --min-count or --min-support)"
    return f"Threshold: {words}{origin if threshold['chosen'] else ''}"


def _print_pairs(pairs: list[dict[str, Any]]) -> None:
    def label(pair: dict[str, Any], side: str) -> str:
        name = pair.get(f"{side}_name")
        return f"{name} ({pair[side]})" if name and name != pair[side] else str(pair[side])

    segment = ["segment"] if "segment" in pairs[0] else []
    terminal.result("\nTop pairs, by strength of evidence:")
    terminal.table(
        [*segment, "item", "bought with", "baskets", "confidence", "lift", "llr"],
        (
            [
                *(pair[name] for name in segment),
                label(pair, "item_1"),
                label(pair, "item_2"),
                *(pair[name] for name in ("pair_count", "confidence", "lift", "llr")),
            ]
            for pair in pairs
        ),
    )
