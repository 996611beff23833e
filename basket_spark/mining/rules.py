"""Association rules with one consequent, from the counts of the itemsets."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from basket_spark import measures
from basket_spark.blocks import Blocks, Output, Tables, shard_count
from basket_spark.kernels.arrays import split
from basket_spark.kernels.lattice import index_rows, subsets
from basket_spark.kernels.shard import rows_of
from basket_spark.mining.itemsets import Itemsets, shared, spelled
from basket_spark.mining.lattice import (
    BATCH_ROWS,
    ITEMSETS_PER_SHARD,
    Shard,
    values_of_rows,
    with_subsets,
)
from basket_spark.tables.mining import RULES
from basket_spark.tables.schema import assemble


def rules_output(itemsets: Itemsets, min_confidence: float, flag_redundant: bool) -> Output:
    """The `rules` table. One shuffle of the itemsets, and one of the rules to flag them."""
    vocabulary = itemsets.vocabulary
    schema = itemsets.schema(RULES, ["redundant"] if flag_redundant else [])
    # A weak rule can link a redundant rule to the shorter one that makes it so.
    rules = with_subsets(
        itemsets, lambda shard: _rules(shard, 0 if flag_redundant else min_confidence)
    )
    if flag_redundant:
        rules = _flag_redundant(rules, itemsets.total, min_confidence)

    def decode(block: pa.Table) -> pa.Table:
        columns = {name: block[name].to_numpy() for name in block.schema.names if name != "items"}
        codes, both, first = columns["consequent"], columns["count"], columns["antecedent_count"]
        columns |= shared(vocabulary, codes)
        columns |= spelled(vocabulary, rows_of(block), "antecedent", "antecedent_names")
        if vocabulary.has("name"):
            columns["consequent_name"] = vocabulary["name"].take(codes)
        second, total = vocabulary["count"].to_numpy()[codes], columns["basket_count"].to_numpy()
        columns |= {
            "consequent": vocabulary["item"].take(codes),
            "consequent_count": second,
            "support": both / total,
            "confidence": measures.confidence(both, first),
            "lift": measures.lift(both, first, second, total),
            "llr": measures.llr(both, first, second, total),
        }
        return assemble(schema, columns)

    return Output([rules.map(decode)], schema)


def _rules(shard: Shard, min_confidence: float) -> Tables:
    """Packed rules: the antecedent in `items`, `consequent`, `count` and `antecedent_count`."""
    counts, antecedents = shard.table["count"].to_numpy(), shard.table["items"].combine_chunks()
    for superset, subset, gap in shard.links:
        kept = measures.confidence(counts[superset], counts[subset]) >= min_confidence
        yield pa.table(
            {
                "items": antecedents.take(subset[kept]),
                "consequent": shard.rows[1][gap[kept]],
                "count": counts[superset[kept]],
                "antecedent_count": counts[subset[kept]],
            }
        )


def _flag_redundant(rules: Blocks, itemsets: int, min_confidence: float) -> Blocks:
    """A rule is redundant if a part of its antecedent has at least its confidence (Bayardo)."""
    shards = shard_count(rules.spark, 3 * itemsets, ITEMSETS_PER_SHARD)

    def route(blocks: Tables) -> Iterator[tuple[int, pa.Table]]:
        for block in blocks:
            yield from split(block, block["consequent"].to_numpy() % shards)

    def finish(_: int, blocks: Tables) -> Tables:
        table = pa.concat_tables(blocks)
        table = table.take(np.argsort(np.diff(rows_of(table)[0]), kind="stable"))
        own = measures.confidence(table["count"].to_numpy(), table["antecedent_count"].to_numpy())
        table = table.append_column("redundant", [_best_of_shorter(table, own) >= own])
        table = table.filter(own >= min_confidence)
        return (table.slice(start, BATCH_ROWS) for start in range(0, len(table), BATCH_ROWS))

    return rules.exchange(shards, route, finish)


def _best_of_shorter(rules: pa.Table, confidence: np.ndarray) -> np.ndarray:
    """For rules in order of length, the top confidence with a part of the antecedent, or -1."""
    offsets, codes = rows_of(rules)
    lengths = np.diff(offsets)
    # The consequent, made negative, leads each row, so only rules with the same one can match.
    codes = np.insert(codes, offsets[:-1], -1 - rules["consequent"].to_numpy())
    offsets = offsets + np.arange(len(offsets))
    index, best = index_rows(offsets, codes), np.full(len(rules), -1.0)
    for length in range(2, lengths[-1] + 1):
        first, last = np.searchsorted(lengths, [length, length + 1])
        for start in range(first, last, BATCH_ROWS):
            stop = min(start + BATCH_ROWS, last)
            rows, gaps = values_of_rows(offsets, start, stop)
            parts = subsets(offsets, codes, index, rows, gaps).reshape(-1, length + 1)[:, 1:]
            best[start:stop] = np.maximum(confidence[parts], best[parts]).max(axis=1)
    return best
