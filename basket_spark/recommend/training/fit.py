"""A whole model from a corpus: the tables of `train`, and the settings that scoring needs."""

from __future__ import annotations

from collections import Counter
from contextlib import ExitStack
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from basket_spark.blocks import Blocks, Output
from basket_spark.options.training import TrainOptions
from basket_spark.recommend.blend import Blend
from basket_spark.recommend.training import demand
from basket_spark.recommend.training.borrowing import borrowed_links, text_links
from basket_spark.recommend.training.corpus import Corpus
from basket_spark.recommend.training.links import neighbors_output
from basket_spark.recommend.training.methods import METHODS
from basket_spark.recommend.training.partners import Search
from basket_spark.recommend.training.ridge import CANDIDATES, ridge_links
from basket_spark.recommend.training.timeline import time_text
from basket_spark.recommend.training.weighting import Weighting, settled
from basket_spark.tables.model import HISTORY, SOURCES

_REPEAT_SHARE = 0.01  # where fewer lines than this are repeats, customers do not buy again


def together_links(
    corpus: Corpus, options: TrainOptions, wanted: np.ndarray | None = None
) -> Blocks:
    """Each item's `k` best neighbors by the method, as ranked links. Lazy, but for the totals.

    `wanted` has a flag for each code; the items without it then get no neighbors.
    """
    weighting = Weighting.of(corpus, settled(options, corpus))
    totals = weighting.totals(corpus)
    wanted = np.ones(len(corpus.ties), bool) if wanted is None else wanted
    if METHODS[options.method].solved:
        search = Search(weighting, totals, corpus.ties, CANDIDATES)
        return ridge_links(search, corpus.baskets, wanted)
    return Search(weighting, totals, corpus.ties, options.k).links(corpus.baskets, wanted)


class Trainer(ExitStack):
    """The parts of a model, each computed when asked for. Leaving it frees what they persisted."""

    def __init__(self, corpus: Corpus) -> None:
        super().__init__()
        self.corpus = corpus
        self.callback(corpus.release)

    def neighbors(self, options: TrainOptions) -> Output:
        """The `neighbors` table: from the baskets and, with a catalogue, from its text."""
        corpus, catalog = self.corpus, self.corpus.catalog
        links = {"baskets": together_links(corpus, options)}
        if catalog is not None and catalog.num_columns > 1 and options.similar:
            together = self._kept(links["baskets"])[0]
            similar = self._kept(text_links(corpus, options.similar))[0]
            borrowed = borrowed_links(together, similar, corpus.ties, options.k)
            links = dict(zip(SOURCES, (together, borrowed, similar), strict=True))
        return neighbors_output(links, corpus.vocabulary.labelled(catalog))

    @cached_property
    def popular(self) -> pa.Table:
        """The `popular` table."""
        return demand.popular_table(self.corpus)

    @property
    def history(self) -> tuple[Blocks, pa.Schema] | None:
        """The rows of `history`, if the baskets have customers."""
        events = self.corpus.events
        if not events.has("customer"):
            return None
        types = {"item": events.item_type, "customer": events.schema.field("customer").type}
        return self._history[0], HISTORY.schema(["rating"] * self.corpus.ratings, **types)

    @property
    def repeats(self) -> bool:
        """Whether customers come back for items that they have had."""
        if self.corpus.ratings or not self.corpus.events.has("customer"):
            return not self.corpus.ratings
        tallies = self._history[1]
        return tallies["repeats"] >= _REPEAT_SHARE * tallies["lines"]

    def entry(self, options: TrainOptions) -> dict[str, Any]:
        """The `model` entry of train.json."""
        corpus = self.corpus
        options = settled(options, corpus)
        return asdict(options) | {
            "half_life": options.half_life or None,
            "history_half_life": demand.half_life(corpus, demand.HISTORY_HALF_LIFE),
            "popular_half_life": demand.half_life(corpus, demand.POPULAR_HALF_LIFE),
            "as_of": time_text(corpus.clock.now) if corpus.timeline else None,
            "repeats": self.repeats,
            "blend": asdict(Blend()),
        }

    @cached_property
    def _history(self) -> tuple[Blocks, Counter[str]]:
        return self._kept(demand.history_blocks(self.corpus))

    def _kept(self, blocks: Blocks) -> tuple[Blocks, Counter[str]]:
        kept, tallies = blocks.persist()
        self.callback(kept.release)
        return kept, tallies
