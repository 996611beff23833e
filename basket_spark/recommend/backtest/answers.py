"""Put the cases to the `Recommender`, on the workers."""

from __future__ import annotations

import pickle
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from basket_spark.blocks import Blocks, Tables, gather, shard_count
from basket_spark.kernels.arrays import coded, encode
from basket_spark.recommend.backtest.cases import Case
from basket_spark.recommend.memory import MemoryModel
from basket_spark.recommend.model import Id
from basket_spark.recommend.recommender import Recommender
from basket_spark.recommend.scoring import seeds_of
from basket_spark.recommend.training.corpus import Corpus
from basket_spark.recommend.training.links import spelled
from basket_spark.tables.model import NEIGHBORS
from basket_spark.vocabulary import Vocabulary

_MAX_SHARDS = 16  # each builds a model of the whole catalogue

Answer = list[Any]  # the items recommended, or a rating for each wanted item


class _Share(NamedTuple):
    """The cases of one shard, and a flag for each code whose neighbors they look up."""

    numbers: list[int]
    pickled: bytes  # once, as Spark's own pickler is slow at many small objects
    needed: np.ndarray


class Examiner:
    """The cases, and all of a model but its neighbors. `history` has only the cases' customers."""

    def __init__(
        self,
        corpus: Corpus,
        cases: Sequence[Case],
        top: int,
        popular: pa.Table,
        history: pa.Table | None,
        repeats: bool,
    ) -> None:
        self.cases, self.top, self.popular = cases, top, popular
        self._vocabulary = Vocabulary(corpus.vocabulary.table.select(["item"]))
        self._rest = popular, history and _encoded(history), {"repeats": repeats}
        no_neighbors = NEIGHBORS.schema(item=popular["item"].type).empty_table()
        self._bare = MemoryModel(no_neighbors, *self._rest)
        shards = min(_MAX_SHARDS, shard_count(corpus.events.blocks.spark, 1, 1))
        self._shares = [self._share(shard, shards, corpus.ties) for shard in range(shards)]

    @property
    def needed(self) -> np.ndarray:
        """For each code, whether some case looks up its neighbors."""
        return np.any([share.needed for share in self._shares], axis=0)

    def answers(self, links: Blocks) -> list[Answer]:
        """For each case, the answer of a model that has at least the links of `needed` items."""
        shares, vocabulary, rest, top = self._shares, self._vocabulary, self._rest, self.top
        flags = [share.needed for share in shares]

        def route(tables: Tables) -> Iterator[tuple[int, pa.Table]]:
            for table in gather(tables):
                for shard, needed in enumerate(flags):
                    yield shard, table.filter(needed[table["item"].to_numpy()])

        def finish(shard: int, tables: Tables) -> list[pa.Table]:
            model = MemoryModel(spelled(pa.concat_tables(tables), vocabulary, "baskets"), *rest)
            cases = list(map(Case._make, pickle.loads(shares[shard].pickled)))
            answered = pickle.dumps((shard, _answers(model, cases, top, baseline=False)))
            return [pa.table({"pickled": [answered]})]

        # Every shard gets every table, even an empty one, so either all answer or none does.
        if not (parts := links.exchange(len(shares), route, finish).collect()):
            return _answers(self._bare, self.cases, top, baseline=False)
        found: dict[int, Answer] = {}
        for shard, answers in (pickle.loads(part["pickled"][0].as_py()) for part in parts):
            found.update(zip(shares[shard].numbers, answers, strict=True))
        return [found[number] for number in range(len(self.cases))]

    def baseline(self) -> list[Answer]:
        """For each case, the answer of best-sellers."""
        return _answers(self._bare, self.cases, self.top, baseline=True)

    def _share(self, shard: int, shards: int, ties: np.ndarray) -> _Share:
        """A customer's cases stay together, as they look up the same history."""
        numbers = [n for n, case in enumerate(self.cases) if case.cluster % shards == shard]
        cases, seeds = [self.cases[number] for number in numbers], []
        for case in cases:
            visit = self._bare.visit(None if case.customer is None else str(case.customer))
            seeds += seeds_of(visit, case.ratings or case.given)
        by_id = np.zeros(len(ties), bool)  # a model numbers its items in the order of their ids
        by_id[seeds] = True
        return _Share(numbers, pickle.dumps(list(map(tuple, cases))), by_id[ties - 1])


def _encoded(history: pa.Table) -> pa.Table:
    """With each id spelt once, as it goes to every shard."""
    for name in ("customer", "item"):
        place = history.schema.get_field_index(name)
        history = history.set_column(place, name, coded(*encode(history[name])))
    return history


def _answers(model: MemoryModel, cases: Sequence[Case], top: int, baseline: bool) -> list[Answer]:
    recommender = Recommender(model, explain=False)

    @cache  # many cases open the same product page
    def personal(given: tuple[Id, ...], customer: Id | None) -> Answer:
        return [result.item for result in recommender.for_cart(given, top, customer)]

    @cache
    def popular(left_out: frozenset[int]) -> Answer:
        cart = [model.items.ids[code] for code in left_out]
        return [result.item for result in recommender.best_sellers(top, cart)]

    def answer(case: Case) -> Answer:
        if case.task == "rating":
            return _predict(model, case, baseline)
        if not baseline:
            return personal(tuple(case.given), case.customer)
        # Where the model leaves out what a customer has had, so does the baseline.
        had = [] if model.settings.repeats else _ratings(model, case.customer)
        left_out = frozenset(model.items.codes([*case.given, *had]))
        # Only items that could reach the list matter, so most cases share a few answers.
        reach = model.items.best_sellers[: top + len(left_out)].tolist()
        return popular(left_out.intersection(reach))

    return list(map(answer, cases))


def _predict(model: MemoryModel, case: Case, baseline: bool) -> Answer:
    """Ratings, knowing the customer's earlier ones and those given; the baseline knows none."""
    rated = _ratings(model, case.customer) | {
        item: (case.ratings or {})[item] for item in case.given
    }
    rated = {item: stars for item, stars in rated.items() if model.items.code(item) >= 0}
    history = {
        "customer": np.zeros(len(rated), np.int64),
        "item": pa.array(rated.keys(), model.items.table["item"].type),
        "weight": np.ones(len(rated)),
        "rating": pa.array(rated.values(), pa.float64()),
    }
    recommender = Recommender(model.with_history(pa.table(history)))
    return [recommender.predict_rating(None if baseline else 0, item) for item in case.wanted]


def _ratings(model: MemoryModel, customer: object) -> dict[Any, float]:
    """The items in a customer's history, with their ratings."""
    owned = model.visit(None if customer is None else str(customer)).history
    ids = [model.items.ids[code] for code in owned["item"].tolist()]
    return dict(zip(ids, owned["rating"].tolist(), strict=True))
