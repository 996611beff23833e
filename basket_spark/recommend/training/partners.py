"""Each item's best partners by a method's formula, with no pair ever shuffled.

A shard owns every n-th item and is sent the baskets that hold one of them. That would swamp the
owner of a best-seller, so such `heavy` items are worked on by every shard, each against the
partners that it owns. For a heavy partner, a basket's heavy items are all that must be sent.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from basket_spark.baskets import Baskets
from basket_spark.blocks import Blocks, Tables, shard_count
from basket_spark.kernels.arrays import nest
from basket_spark.kernels.pair_sums import XY, Pairs, pair_sums
from basket_spark.kernels.rows import prefixes
from basket_spark.kernels.topk import top_k
from basket_spark.recommend.training.links import ranked
from basket_spark.recommend.training.methods import METHODS, Evidence
from basket_spark.recommend.training.weighting import Rows, Totals, Weighting

_LINES_PER_SHARD = 200_000_000

Choose = Callable[[Pairs, np.ndarray], pa.Table]


@dataclass(frozen=True)
class Search:
    """The search for the `k` best partners of each item. It is sent to the workers."""

    weighting: Weighting
    totals: Totals
    ties: np.ndarray
    k: int

    def links(self, baskets: Baskets, wanted: np.ndarray, choose: Choose | None = None) -> Blocks:
        """The `wanted` items' ranked links, which `choose` makes of pairs and scores. Lazy."""
        shards = _shards(baskets)
        counts = self.weighting.vocabulary["count"].to_numpy()
        heavy = int(np.sum(counts > baskets.size / shards / 2)) if shards > 2 else 0
        moments, floor = self.weighting.moments, self.weighting.options.min_pair_count or 1

        def route(blocks: Tables) -> Iterator[tuple[int, pa.Table]]:
            for block in filter(len, blocks):
                for shard, rows in _deal(self.weighting.rows(block), len(self.ties), shards, heavy):
                    yield shard, _table(rows, moments)

        def finish(shard: int, tables: Tables) -> Tables:
            codes = np.arange(len(self.ties))
            owned = ((codes % shards == shard) | (codes < heavy)) & wanted
            for pairs in pair_sums(tables, owned, moments, floor):
                scores = self._scores(pairs)
                if pairs.items[0] < heavy:
                    is_heavy = np.repeat(pairs.items < heavy, np.diff(pairs.offsets))
                    scores[is_heavy & (pairs.partners % shards != shard)] = 0
                yield (choose or self.best)(pairs, scores)

        links = baskets.blocks.exchange(shards, route, finish)
        return ranked(links, self.ties, self.k) if heavy else links

    def best(self, pairs: Pairs, scores: np.ndarray, **columns: np.ndarray) -> pa.Table:
        """The batch's best links, ranked, with their entries of `columns`."""
        offsets, chosen = top_k(pairs.offsets, scores, pairs.partners, self.ties, self.k)
        columns = {"neighbor": pairs.partners, "score": scores, **columns}
        items = pairs.items.astype(np.int32).repeat(np.diff(offsets))
        return pa.table({"item": items} | {name: one[chosen] for name, one in columns.items()})

    def _scores(self, pairs: Pairs) -> np.ndarray:
        options, totals = self.weighting.options, self.totals
        method = METHODS[options.method]
        evidence = Evidence(
            both=pairs.sums[:, XY] if self.weighting.moments else pairs.counts,
            first=totals.items[pairs.items].repeat(np.diff(pairs.offsets)),
            second=totals.items.take(pairs.partners),
            total=totals.baskets,
            shrink=(options.shrink or 0) * (totals.typical if method.moments == 1 else 1),
            sums=pairs.sums,
            unit=self.weighting.unit,
        )
        with np.errstate(all="ignore"):  # weights of zero leave some scores undefined
            scores = method.score(evidence)
        return np.where(np.isfinite(scores), scores, 0.0)


def _shards(baskets: Baskets) -> int:
    """As few as fill the cores: each further shard needs another copy of most baskets.

    The copies level off at one for each item of a basket. Input that no task should hold is cut
    into shards that are sized for that many.
    """
    copies = 1 if baskets.size <= _LINES_PER_SHARD else 2 * baskets.size / baskets.count
    return shard_count(baskets.blocks.spark, baskets.size * copies, _LINES_PER_SHARD)


def _deal(rows: Rows, items: int, shards: int, heavy: int) -> Iterator[tuple[int, Rows]]:
    """What each shard needs of these baskets."""
    if shards <= 2:  # each needs nearly all
        yield from ((shard, rows) for shard in range(shards))
        return
    codes = np.arange(items, dtype=np.int32)
    group_of = codes % shards + np.int32(shards) * (codes < heavy)
    numbers = np.arange(len(rows.weight), dtype=np.int32)
    starts, spans = prefixes(rows.offsets, rows.codes, numbers, group_of, 2 * shards)
    heads, has_pairs = rows.only(rows.codes < heavy) if heavy else rows, np.diff(rows.offsets) > 1
    for shard in range(shards):
        with_light, with_heavy = (
            spans[starts[group] : starts[group + 1], 2] for group in (shard, shard + shards)
        )
        only_heavy = with_heavy[~np.isin(with_heavy, with_light)]
        for source, wanted in ((rows, with_light), (heads, only_heavy)):
            if len(wanted := wanted[has_pairs[wanted]]):
                yield shard, source.take(wanted)


def _table(rows: Rows, moments: int) -> pa.Table:
    columns = {"items": nest(rows.offsets, rows.codes)}
    if moments:
        columns["weight"] = rows.weight
    if rows.strengths is not None:
        columns["strengths"] = nest(rows.offsets, rows.strengths)
    return pa.table(columns)
