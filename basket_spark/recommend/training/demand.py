"""What sells and who has had it: the `popular` and `history` tables."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from basket_spark.baskets import item_rows
from basket_spark.blocks import Blocks, tally
from basket_spark.kernels.arrays import encode
from basket_spark.kernels.pair_sums import ONE
from basket_spark.kernels.rows import group_by, merge_rows
from basket_spark.recommend.training.corpus import Corpus, by_customer, coded_rows, weights
from basket_spark.recommend.training.timeline import DAY
from basket_spark.tables.model import POPULAR
from basket_spark.tables.schema import assemble

POPULAR_HALF_LIFE = 14.0  # days
HISTORY_HALF_LIFE = 90.0
_RATING_PRIOR = 5  # an item's mean rating counts as many ratings at the mean of all
_RECENT_SHARE = 0.05


def half_life(corpus: Corpus, usual: float) -> float | None:
    """`usual`, stretched where baskets are so sparse that only a handful would be recent."""
    if corpus.timeline is None:
        return None
    recent = (corpus.clock.now - corpus.timeline.quantile(1 - _RECENT_SHARE)) // DAY
    return usual * max(1, recent // (2 * POPULAR_HALF_LIFE))


def popular_table(corpus: Corpus) -> pa.Table:
    """One row per known item, by rank."""
    vocabulary, counts = corpus.vocabulary, corpus.vocabulary["count"].to_numpy()
    clock, days, unit = corpus.clock, half_life(corpus, POPULAR_HALF_LIFE), corpus.strongest

    def demand(block: pa.Table) -> list[tuple[np.ndarray, np.ndarray]]:
        (offsets, codes), decay = coded_rows(block, vocabulary), clock.decay(block, days)
        amounts = decay.repeat(np.diff(offsets)) * np.maximum(weights(block) / unit, 0)
        return [(np.append(codes, np.full(len(decay), -1)), np.append(amounts, decay))]

    def ratings(block: pa.Table) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(coded_rows(block, vocabulary)[1], weights(block) / unit)]

    scores = counts / max(1, corpus.baskets.count)
    if days or corpus.events.has("weights"):
        sums = corpus.item_sums(corpus.events.blocks, demand)[0]
        scores = sums[:-1] / max(sums[-1], 1 / ONE)
    table = vocabulary.labelled(corpus.catalog).table.append_column("score", [scores])
    if corpus.ratings:
        sums = corpus.item_sums(corpus.baskets.blocks, ratings)[0, :-1] * unit
        prior = _RATING_PRIOR * sums.sum() / max(1, counts.sum())
        table = table.append_column("mean_rating", [(sums + prior) / (counts + _RATING_PRIOR)])
    table = table.take(np.lexsort((corpus.ties, counts == 0, -scores)))
    table = table.append_column("rank", [np.arange(1, len(table) + 1)])
    schema = POPULAR.schema(table.schema.names, item=corpus.events.item_type)
    return assemble(schema, table)


def history_blocks(corpus: Corpus) -> Blocks:
    """The rows of `history`, with a customer's in one table. Tallies `lines` and `repeats`.

    Purchases add up. In a log or among ratings an item's strongest event stands for all.
    """
    clock, days, unit = corpus.clock, half_life(corpus, HISTORY_HALF_LIFE), corpus.strongest
    rated, combine = corpus.ratings, np.maximum if corpus.pooled or corpus.ratings else np.add

    def histories(block: pa.Table) -> pa.Table:
        (offsets, item, ids), (customer, customers) = item_rows(block), encode(block["customer"])
        ends, had, went_to = merge_rows(
            offsets, item, *group_by(customer, len(customers)), len(ids)
        )
        tally("lines", len(item))
        tally("repeats", len(item) - len(had))
        raw, weight = weights(block), np.zeros(len(had), np.int64)
        amounts = clock.decay(block, days).repeat(np.diff(offsets)) * raw / unit
        combine.at(weight, went_to, np.maximum(np.rint(amounts * ONE), 1).astype(np.int64))
        owner = np.arange(len(customers), dtype=np.int32).repeat(np.diff(ends))
        rows = {"customer": customers.take(owner), "item": ids.take(had), "weight": weight / ONE}
        if rated:
            rows["rating"] = np.full(len(had), -np.inf)
            np.maximum.at(rows["rating"], went_to, raw)
        return pa.table(rows)

    return by_customer(corpus.events).map(histories)
