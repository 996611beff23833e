"""Local ridge: each item is regressed on the few items closest to it.

This is Steck's EASE (2019) made to distribute. A regression needs the co-occurrences among its
candidates. It reads them from a pruned matrix, in which every item keeps only its closest
partners among the items that are more frequent than itself.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from basket_spark.baskets import Baskets
from basket_spark.blocks import Blocks, Tables, gather, shard_count
from basket_spark.kernels.arrays import nest, plain, split
from basket_spark.kernels.pair_sums import XY, Pairs
from basket_spark.kernels.ridge import ridge_weights
from basket_spark.kernels.scratch import stacked
from basket_spark.recommend.training.links import positions, ranked, row_offsets
from basket_spark.recommend.training.partners import Search

CANDIDATES = 150
_MAX_SOLVERS = 16  # each is sent the whole matrix, and their work follows the items, not the lines
_TARGETS_AT_ONCE = 20_000


def ridge_links(search: Search, baskets: Baskets, wanted: np.ndarray) -> Blocks:
    """The `wanted` items' ranked links, scored by their weights in the neighbors' regressions.

    Three shuffles.
    """
    options, totals, items = search.weighting.options, search.totals, len(search.ties)
    diagonal = (totals.items + options.penalty * totals.typical).astype(np.float32)
    solvers = min(_MAX_SOLVERS, shard_count(baskets.blocks.spark, 1, 1))

    def choose(pairs: Pairs, scores: np.ndarray) -> pa.Table:
        """An item's row of the matrix under its code, and its candidates under code + `items`."""
        product = pairs.sums[:, XY].astype(np.float32)
        commoner = pairs.partners < pairs.items.repeat(np.diff(pairs.offsets))
        matrix = search.best(pairs, scores * commoner, product=product)
        candidates = search.best(pairs._replace(items=pairs.items + items), scores, product=product)
        return pa.concat_tables([matrix, candidates])

    def route(tables: Tables) -> Iterator[tuple[int, pa.Table]]:
        for rows in map(_nested, gather(tables)):
            row = rows["row"].to_numpy()
            matrix = rows.filter(row < items)
            yield from ((solver, matrix) for solver in range(solvers))
            yield from split(rows.filter(row >= items), row[row >= items] % solvers)

    def finish(_: int, tables: Tables) -> Tables:
        return _solve(tables, diagonal, wanted)

    rows = search.links(baskets, np.ones(items, bool), choose)
    return ranked(rows.exchange(solvers, route, finish), search.ties, options.k)


def _nested(links: pa.Table) -> pa.Table:
    """Ranked links with one row an item, at a third of the size."""
    offsets = row_offsets(links)
    return pa.table(
        {
            "row": links["item"].take(offsets[:-1]),
            "items": nest(offsets, plain(links["neighbor"], np.int32)),
            "products": nest(offsets, plain(links["product"], np.float32)),
        }
    )


def _solve(tables: Tables, diagonal: np.ndarray, wanted: np.ndarray) -> Tables:
    held = stacked(tables, {"row": np.int32, "items": np.int32, "products": np.float32})
    offsets, codes, products = held["items_offsets"], held["items"], held["products"]
    starts, ends = np.zeros((2, 2 * len(diagonal)), np.int64)
    starts[held["row"]], ends[held["row"]] = offsets[:-1], offsets[1:]
    rows = np.sort(held["row"][held["row"] >= len(diagonal)])
    for first in range(0, len(rows), _TARGETS_AT_ONCE):
        some = rows[first : first + _TARGETS_AT_ONCE]
        own, places = positions(starts[some], ends[some])
        candidates = codes[places]
        weights = ridge_weights(
            own, candidates, products[places], starts, ends, codes, products, diagonal
        )
        targets = (some - np.int32(len(diagonal))).repeat(np.diff(own))
        links = pa.table({"item": candidates, "neighbor": targets, "score": weights.astype(float)})
        yield links.filter((weights > 0) & wanted[candidates])
