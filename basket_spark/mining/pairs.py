"""The `pairs` table, and the `items` table that sums it up, from the itemsets of size 1 and 2."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basket_spark import measures
from basket_spark.blocks import Output, Tables, gather
from basket_spark.kernels.shard import rows_of
from basket_spark.mining.itemsets import Itemsets, describe, shared
from basket_spark.tables.mining import ITEMS, PAIRS
from basket_spark.tables.schema import assemble
from basket_spark.vocabulary import Vocabulary

if TYPE_CHECKING:
    from basket_spark.mining.buyers import Buyers


def pairs_in(block: pa.Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lower codes, higher codes and counts of the pairs in a block of itemsets."""
    offsets, codes = rows_of(block)
    is_pair = np.diff(offsets) == 2
    starts = offsets[:-1][is_pair]
    return codes[starts], codes[starts + 1], block["count"].to_numpy()[is_pair]


def pairs_output(itemsets: Itemsets, buyers: Buyers | None = None) -> Output:
    """The `pairs` table, with `customer_count` if `buyers` is given. No shuffle."""
    vocabulary = itemsets.vocabulary
    schema = itemsets.schema(PAIRS, ["customer_count"] if buyers else [])

    def decode(blocks: Tables) -> Tables:
        ids = pc.replace_substring_regex(vocabulary["item"].cast(pa.string()), r"[\\|]", r"\\\0")
        for low, high, both in map(pairs_in, blocks):
            columns = {"pair_id": pc.binary_join_element_wise(ids.take(low), ids.take(high), "|")}
            if buyers:
                columns["customer_count"] = buyers.of(low, high)
            for one, other in ((low, high), (high, low)):
                yield assemble(schema, columns | _measured(vocabulary, one, other, both))

    return Output([itemsets.blocks.map_partitions(decode)], schema)


def top_pairs(itemsets: Itemsets, count: int) -> list[dict[str, Any]]:
    """The pairs with the highest `llr`, each from the side of its rarer item. One Spark job."""
    vocabulary = itemsets.vocabulary

    def best(tables: Tables) -> pa.Table:
        order = [("llr", "descending"), ("one", "ascending"), ("other", "ascending")]
        tops = [table.take(pc.select_k_unstable(table, count, order)) for table in tables]
        return pa.concat_tables(tops).sort_by(order).slice(0, count)

    def scored(blocks: Tables) -> Tables:
        counts, totals = (vocabulary[name].to_numpy() for name in ("count", "basket_count"))
        for low, high, both in map(pairs_in, blocks):
            one, other = np.where(counts[low] <= counts[high], (low, high), (high, low))
            llr = measures.llr(both, counts[one], counts[other], totals[one])
            if len(both):
                yield pa.table({"one": one, "other": other, "both": both, "llr": llr})

    top = itemsets.blocks.map_partitions(scored).reduce(best)
    if top is None:
        return []
    codes = (top[name].to_numpy() for name in ("one", "other", "both"))
    return pa.table(_measured(vocabulary, *codes)).to_pylist()


def items_output(itemsets: Itemsets) -> Output:
    """The `items` table. One shuffle, of a row for each item in each partition."""
    vocabulary, schema = itemsets.vocabulary, itemsets.schema(ITEMS)
    sums = [("lift", "max"), ("both", "sum"), ("partners", "sum")]

    def add_up(tables: Tables) -> Tables:
        total: list[pa.Table] = []
        for table in gather(tables):
            groups = pa.concat_tables([*total, table]).group_by("code", use_threads=False)
            total = [groups.aggregate(sums).rename_columns(["code", *dict(sums)])]
        return iter(total)

    def mentions(blocks: Tables) -> Tables:
        counts, totals = (vocabulary[name].to_numpy() for name in ("count", "basket_count"))
        for block in blocks:
            low, high, both = pairs_in(block)
            lift = measures.lift(both, counts[low], counts[high], totals[low])
            for code in (low, high):
                partners = np.ones_like(both)
                yield pa.table({"code": code, "lift": lift, "both": both, "partners": partners})
            offsets, codes = rows_of(block)
            alone = codes[offsets[:-1][np.diff(offsets) == 1]]
            zero = np.zeros(len(alone), np.int64)
            yield pa.table({"code": alone, "lift": 0.0 * zero, "both": zero, "partners": zero})

    def route(blocks: Tables) -> Iterator[tuple[int, pa.Table]]:
        return ((0, table) for table in add_up(mentions(blocks)))

    def decode(summed: pa.Table) -> pa.Table:
        summed = summed.sort_by("code")
        columns = describe(vocabulary, summed["code"].to_numpy())
        partners, total = summed["partners"].to_numpy(), columns["basket_count"].to_numpy()
        mean_count = summed["both"].to_numpy() / np.maximum(partners, 1)
        columns |= {
            "support": columns["count"].to_numpy() / total,
            "max_lift": pa.array(summed["lift"].to_numpy(), mask=partners == 0),
            "mean_pair_support": pa.array(mean_count / total, mask=partners == 0),
        }
        return assemble(schema, columns)

    return Output([itemsets.blocks.exchange(1, route, lambda _, t: add_up(t)).map(decode)], schema)


def _measured(
    vocabulary: Vocabulary, one: np.ndarray, other: np.ndarray, both: np.ndarray
) -> dict[str, Any]:
    columns = describe(vocabulary, one, "item_1_") | describe(vocabulary, other, "item_2_")
    columns |= shared(vocabulary, one)
    first, second, total = (
        columns[name].to_numpy() for name in ("item_1_count", "item_2_count", "basket_count")
    )
    return columns | {
        "item_1": columns["item_1_item"],
        "item_2": columns["item_2_item"],
        "pair_count": both,
        "item_1_support": first / total,
        "item_2_support": second / total,
        "pair_support": both / total,
        "confidence": measures.confidence(both, first),
        "lift": measures.lift(both, first, second, total),
        "lift_lower": measures.lift_lower(both, first, second, total),
        "jaccard": measures.jaccard(both, first, second),
        "cosine": measures.cosine(both, first, second),
        "llr": measures.llr(both, first, second, total),
    }
