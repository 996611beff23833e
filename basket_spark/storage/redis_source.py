"""Redis as the `Source` of a recommender: every request sees the latest model, events and stock."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from itertools import chain, islice
from typing import NamedTuple

from basket_spark.errors import InputError, RunError
from basket_spark.ids import customer_spellings
from basket_spark.options.serving import ServeOptions
from basket_spark.recommend.model import NO_HISTORY, Visit
from basket_spark.storage.redis_link import Link
from basket_spark.storage.redis_live import Live, visitors
from basket_spark.storage.redis_model import PRESENT, RedisModel, owned

_TIMEOUT = 1  # second; the URL's `socket_timeout` overrides it


class NoModel(InputError, RunError):
    """Nothing has been published: a wrong URL to a command, and a passing state to a server."""


class _Known(NamedTuple):
    """What was read while the keys `current` and `stock_version` had the values in `marks`."""

    marks: list[bytes | None]
    model: RedisModel
    stranger: Visit  # of someone of whom nothing is known


class RedisSource:
    """Begins each request with one round trip, and a few more after a publish or stock change."""

    def __init__(self, url: str, max_events: int = ServeOptions.max_events) -> None:
        self.link = Link(url, _TIMEOUT)
        self.live = Live(self.link, max_events)
        self._marks = [self.link.key("current"), self.link.key("stock_version")]
        self._known: _Known | None = None
        self._refreshing = threading.Lock()

    def visit(self, customer: str | None = None, session: str | None = None) -> Visit:
        """Begin a request."""
        return self.visits([(customer, session)])[0]

    def visits(self, who: Sequence[tuple[str | None, str | None]]) -> list[Visit]:
        """Begin a request for each (customer, session), all with the same model."""
        known, names = self._known or self._refresh(), [visitors(*one) for one in who]
        spelt = [customer_spellings(customer) if customer else [] for customer, _ in who]
        customers = [PRESENT, *chain(*spelt)]
        with self.link.talk() as redis:
            if not any(names):
                known = known if redis.mget(self._marks) == known.marks else self._refresh()
                return [known.stranger] * len(who)
            batch = redis.pipeline(transaction=False)
            batch.mget(self._marks).hmget(known.model.key("history"), customers)
            self.live.ask_events(batch, chain(*names))
            answers = iter(batch.execute())
            marks, (present, *histories) = islice(answers, 2)
            if marks != known.marks:
                known = self._refresh()
                present, *histories = redis.hmget(known.model.key("history"), customers)
        if present is None:
            raise known.model.gone()
        found = dict(zip(customers[1:], histories, strict=True))
        histories = [next(filter(None, map(found.get, own)), None) for own in spelt]
        return [
            known.stranger._replace(
                history=owned(stored) if stored else NO_HISTORY,
                events=self.live.recent(islice(answers, len(own))),
            )
            for stored, own in zip(histories, names, strict=True)
        ]

    def _refresh(self) -> _Known:
        link = self.link
        with self._refreshing, link.talk() as redis:
            known = self._known
            found, *marks = redis.mget(link.key("format"), *self._marks)
            if known and known.marks == marks:  # another thread was first
                return known
            link.require_format(found)
            if marks[0] is None:
                raise NoModel(
                    f"{link.name} holds no model under {link.prefix}:. "
                    "Publish one with: basket-spark publish OUT --to URL"
                )
            same = known and known.marks[0] == marks[0]
            model = known.model if known and same else RedisModel(link, marks[0].decode())
            sold_out = frozenset(map(bytes.decode, redis.smembers(link.key("out_of_stock"))))
            in_stock = ~model.items.flags(sold_out) if sold_out else None
            self._known = _Known(marks, model, Visit(model, in_stock=in_stock, sold_out=sold_out))
            return self._known
