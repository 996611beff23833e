"""What changes in Redis between trainings: visitors' events, stock, and who is in which test."""

from __future__ import annotations

import secrets
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import orjson

from basket_spark.errors import InputError
from basket_spark.ids import customer_spellings
from basket_spark.options.serving import ServeOptions
from basket_spark.recommend.model import Event
from basket_spark.storage.redis_link import FORMAT, Link
from basket_spark.storage.redis_model import Version, fingerprint, pointers

_DAY = 86_400
_KEPT_SECONDS = {"customer": 90 * _DAY, "session": 30 * _DAY}  # after the last event
_EVENTS_READ = 50  # the newest, for each request

# A test is a hash from visitor to arm, with a "+" after the arm once they have bought.
# KEYS: the test, the set of tests. ARGV: its name, the arm for a newcomer, the visitors.
_EXPOSE = """
local known = redis.call('HGET', KEYS[1], ARGV[3])
if known then return known end
known = ARGV[4] and redis.call('HGET', KEYS[1], ARGV[4])
if known then redis.call('HDEL', KEYS[1], ARGV[4]) end
redis.call('HSET', KEYS[1], ARGV[3], known or ARGV[2])
redis.call('SADD', KEYS[2], ARGV[1])
return known or ARGV[2]
"""
# A purchase that is sent again must not convert a visitor who has been exposed since.
# KEYS: the set of tests, the visitor's events.
# ARGV: how a test's key begins, the event, its time, then its visitors.
_PURCHASE = """
if redis.call('ZADD', KEYS[2], 'NX', ARGV[3], ARGV[2]) == 0 then return end
for _, name in ipairs(redis.call('SMEMBERS', KEYS[1])) do
  for place = 4, #ARGV do
    local arm = redis.call('HGET', ARGV[1] .. name, ARGV[place])
    if arm then
      if arm:sub(-1) ~= '+' then redis.call('HSET', ARGV[1] .. name, ARGV[place], arm .. '+') end
      break
    end
  end
end
"""
# KEYS: the customer's events, the session's, the set of tests.
# ARGV: how a test's key begins, the customer, the session, events to keep, seconds to keep them.
_MERGE = """
local moved = redis.call('ZCARD', KEYS[2])
if moved > 0 then
  redis.call('ZUNIONSTORE', KEYS[1], 2, KEYS[1], KEYS[2], 'AGGREGATE', 'MIN')
  redis.call('ZREMRANGEBYRANK', KEYS[1], 0, -1 - ARGV[4])
  redis.call('EXPIRE', KEYS[1], ARGV[5])
  redis.call('DEL', KEYS[2])
end
for _, name in ipairs(redis.call('SMEMBERS', KEYS[3])) do
  local own, guest = unpack(redis.call('HMGET', ARGV[1] .. name, ARGV[2], ARGV[3]))
  if guest then
    if own and guest:sub(-1) == '+' and own:sub(-1) ~= '+' then own = own .. '+' end
    redis.call('HSET', ARGV[1] .. name, ARGV[2], own or guest)
    redis.call('HDEL', ARGV[1] .. name, ARGV[3])
  end
end
return moved
"""


class Action(NamedTuple):
    """An event as it is stored. A second one with the same fields is the same event."""

    item: str
    action: str
    search: bool
    weight: float
    id: str


class Logged(NamedTuple):
    """A stored event, with whose it is ("customer:ID" or "session:ID") and its Unix time."""

    visitor: str
    time: float
    action: Action


def visitors(customer: str | None, session: str | None) -> list[str]:
    """The names under which a visitor's data may be kept, the one to write to first."""
    pairs = (("customer", customer), ("session", session))
    return [f"{kind}:{name}" for kind, name in pairs if name is not None]


def open_live(url: str) -> Live:
    """The live data of a Redis that is in use, for a command to work on."""
    link = Link(url)
    with link.talk() as redis:
        found = redis.get(link.key("format"))
    link.require_format(found)
    if found is None:
        raise InputError(
            f"There is nothing under {link.prefix}: at {link.name}. Give the server's URL."
        )
    return Live(link)


class Live:
    """Each visitor's events are a sorted set by time, capped at `max_events`."""

    def __init__(self, link: Link, max_events: int = ServeOptions.max_events) -> None:
        self.link, self._max_events = link, max_events
        self._tests, self._test_stem = link.key("experiments"), link.key("experiment", "")

    def record(self, events: Sequence[tuple[Sequence[str], Action]]) -> None:
        """Store events, each with its `visitors`, all or none. Returns once Redis has them."""
        now = time.time()
        with self.link.talk() as redis:
            batch = redis.pipeline().setnx(self.link.key("format"), FORMAT)
            for place, (names, action) in enumerate(events):
                key = self.link.key("events", names[0])
                event, moment = orjson.dumps(tuple(action)), now + place * 1e-6
                if action.action == "purchase":
                    arguments = self._test_stem, event, moment, *names
                    batch.eval(_PURCHASE, 2, self._tests, key, *arguments)
                else:
                    batch.zadd(key, {event: moment}, nx=True)
            for name in {names[0] for names, _ in events}:
                key = self.link.key("events", name)
                batch.zremrangebyrank(key, 0, -1 - self._max_events)
                batch.expire(key, _KEPT_SECONDS[name.partition(":")[0]])
            batch.execute()

    def ask_events(self, batch: Any, names: Iterable[str]) -> None:
        """Add to a pipeline a command for each visitor; `recent` reads their answers."""
        for name in names:
            batch.zrevrange(self.link.key("events", name), 0, _EVENTS_READ - 1, withscores=True)

    @staticmethod
    def recent(answers: Iterable[list[tuple[bytes, float]]]) -> list[Event]:
        """The events, newest first. Ages are whole hours, so an answer holds from call to call."""
        now, events = time.time(), []
        rows = sorted((row for answer in answers for row in answer), key=lambda row: -row[1])
        for stored, moment in rows[:_EVENTS_READ]:
            action = Action(*orjson.loads(stored))
            events.append(Event(action.item, action.weight, max(0, int((now - moment) / 3600))))
        return events

    def merge(self, session: str, customer: str) -> int:
        """Give the session's events and its place in tests to the customer. Returns the events."""
        names = visitors(customer, session)
        keys = [*(self.link.key("events", name) for name in names), self._tests]
        kept = [self._max_events, _KEPT_SECONDS["customer"]]
        with self.link.talk() as redis:
            return redis.eval(_MERGE, len(keys), *keys, self._test_stem, *names, *kept)

    def forget(self, customer: str) -> bool:
        """Delete all that Redis holds of the customer. Returns whether there was anything."""
        spelt = customer_spellings(customer)
        names = [name for one in spelt for name in visitors(one, None)]
        with self.link.talk() as redis:
            redis.sadd(self.link.key("forgotten"), *map(fingerprint, spelt))  # before erasing
            versions = [Version(self.link, version) for version in pointers(self.link) if version]
            found = [version.erase(one) for version in versions for one in spelt]
            found += [redis.hdel(self._test_stem + test, *names) for test in self.experiments()]
            return any([*found, redis.delete(*(self.link.key("events", name) for name in names))])

    def all_events(self) -> Iterator[Logged]:
        """Every stored event. Events that arrive or are merged meanwhile may be left out."""
        stem, cursor = self.link.key("events", ""), None
        seen: set[bytes] = set()
        with self.link.talk() as redis:
            while cursor != 0:
                cursor, found = redis.scan(cursor or 0, match=stem + "*", count=500)
                keys = sorted(set(found) - seen)  # SCAN may name a key twice
                seen.update(keys)
                batch = redis.pipeline(transaction=False)
                for key in keys:
                    batch.zrange(key, 0, -1, withscores=True)
                for key, rows in zip(keys, batch.execute(), strict=True):
                    name = key.decode().removeprefix(stem)
                    yield from (Logged(name, at, Action(*orjson.loads(row))) for row, at in rows)

    def set_stock(self, in_stock: Sequence[str], out_of_stock: Sequence[str]) -> int:
        """Change the stock of these items in one step. Returns how many items are now out."""
        key = self.link.key("out_of_stock")
        with self.link.talk() as redis:
            batch = redis.pipeline()
            if in_stock:
                batch.srem(key, *in_stock)
            if out_of_stock:
                batch.sadd(key, *out_of_stock)
            batch.set(self.link.key("stock_version"), secrets.token_hex(8))
            return batch.scard(key).execute()[-1]

    def expose(self, experiment: str, arms: Sequence[tuple[Sequence[str], str]]) -> list[str]:
        """Count visitors in a test, once. Returns each one's arm: the one they had, else this."""
        keys = [self._test_stem + experiment, self._tests]
        with self.link.talk() as redis:
            batch = redis.pipeline(transaction=False)
            for names, arm in arms:
                batch.eval(_EXPOSE, len(keys), *keys, experiment, arm, *names)
            return [arm.decode().removesuffix("+") for arm in batch.execute()]

    def experiments(self) -> list[str]:
        """The tests that have had a visitor."""
        with self.link.talk() as redis:
            return sorted(name.decode() for name in redis.smembers(self._tests))

    def outcomes(self, experiment: str) -> Counter[tuple[str, bool]]:
        """Visitors by their arm, and by whether they bought after their first exposure."""
        with self.link.talk() as redis:
            arms = dict(redis.hscan_iter(self._test_stem + experiment, count=1000)).values()
        return Counter((arm.decode().removesuffix("+"), arm.endswith(b"+")) for arm in arms)
