"""One published version of a model in Redis: its keys, and reading from them.

Neighbors are kept twice. The sorted sets are for a shop's own code. The recommender reads the
same rows packed in a hash, where a whole cart is one command and there are no numbers to parse.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from basket_spark.errors import InputError, RunError
from basket_spark.options.serving import KINDS
from basket_spark.recommend.model import BUYER, LINK, OWNED, Id, Items, Rows, Settings
from basket_spark.storage.redis_link import Link

# Every hash has this field, so that a deleted or evicted one is never taken for empty rows.
PRESENT = ""
NUMBER_BYTES = 4  # a stored history begins with the customer's number
POINTERS = ("current", "previous", "publishing")
VERSION = re.compile(r"\d{8}T\d{6}-[0-9a-f]{8}")
_CACHED_BYTES = 256 << 20

# KEYS[1]: the buyers hash. ARGV: an item's code, a customer's number, the size of a record.
_DROP_BUYER = """
local row, number, size = redis.call('HGET', KEYS[1], ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local low, high = 0, row and #row / size - 1 or -1
while low <= high do
  local middle = math.floor((low + high) / 2)
  local found = struct.unpack('<i4', row, middle * size + 1)
  if found == number then
    local rest = row:sub(1, middle * size) .. row:sub((middle + 1) * size + 1)
    return redis.call('HSET', KEYS[1], ARGV[1], rest)
  end
  if found < number then low = middle + 1 else high = middle - 1 end
end
"""


class Version:
    """The keys of one version."""

    def __init__(self, link: Link, version: str) -> None:
        self.link, self.version = link, version

    def key(self, *parts: str) -> str:
        """A key of this version."""
        return self.link.key("v", self.version, *parts)

    def facts(self) -> dict[str, Any] | None:
        """What was recorded when it was published; None if it is not in Redis."""
        with self.link.talk() as redis:
            facts = redis.hget(self.key("meta"), "facts")
        return json.loads(facts) if facts else None

    def erase(self, customer: str) -> bool:
        """Delete a customer's history and their place among each item's buyers, if they have any.

        The history goes last, so that a deletion that was cut short can be done again.
        """
        with self.link.talk() as redis:
            if not (stored := redis.hget(self.key("history"), customer)):
                return False
            number = int.from_bytes(stored[:NUMBER_BYTES], "little")
            batch = redis.pipeline(transaction=False)
            for item in owned(stored)["item"].tolist():
                batch.eval(_DROP_BUYER, 1, self.key("buyers"), item, number, BUYER.itemsize)
            batch.execute()
            batch.hdel(self.key("customers"), number).hdel(self.key("history"), customer).execute()
        return True

    def gone(self) -> RunError:
        """The error for finding part of the version missing."""
        return RunError(
            f"Part of the model {self.version} is missing from {self.link.name}. Publish it again, "
            "and see that Redis's maxmemory-policy does not evict keys without an expiry."
        )


class RedisModel(Version):
    """A `Model`. The items are read at once, and rows of neighbors are kept once they are read."""

    def __init__(self, link: Link, version: str) -> None:
        super().__init__(link, version)
        with link.talk() as redis:
            facts, items = redis.hmget(self.key("meta"), "facts", "items")
        if facts is None:
            raise self.gone()
        facts = json.loads(facts)
        self.settings = Settings.of(facts["model"])
        self.items = Items(pa.ipc.open_stream(items).read_all(), self.settings.merge_case)
        self.sources: Sequence[str] = facts["sources"]
        self.run_id: str = facts["run_id"]
        self._cache: dict[str, dict[int, bytes]] = {kind: {} for kind in KINDS}
        self._cached_bytes = 0

    def neighbors(self, kind: str, items: Sequence[int]) -> Rows:
        """A row of LINKs for each item, best first, ties by id."""
        rows = self.fetch(kind, items)
        return Rows.join([rows[item] for item in items], LINK)

    def fetch(self, kind: str, items: Iterable[int]) -> dict[int, bytes]:
        """The kept rows of this kind, after reading those of `items` that were not among them."""
        if self._cached_bytes > _CACHED_BYTES:  # other threads keep the old one while they need it
            self._cache, self._cached_bytes = {kind: {} for kind in KINDS}, 0
        cache = self._cache[kind]
        if missing := [item for item in items if item not in cache]:
            rows = self._rows(self.key("links", kind), missing)
            cache.update(zip(missing, rows, strict=True))
            self._cached_bytes += sum(map(len, rows))
        return cache

    def buyers(self, items: Sequence[int]) -> Rows:
        """A row of BUYERs for each item. Never kept: a customer may be deleted."""
        return Rows.join(self._rows(self.key("buyers"), items), BUYER)

    def customer_ids(self, customers: Sequence[int]) -> list[Id | None]:
        """The ids of these customer numbers; None for one deleted a moment ago."""
        rows = self._rows(self.key("customers"), customers)
        return [json.loads(row) if row else None for row in rows]

    def _rows(self, key: str, numbers: Sequence[int]) -> list[bytes]:
        with self.link.talk() as redis:
            present, *rows = redis.hmget(key, [PRESENT, *numbers])
        if present is None:
            raise self.gone()
        return [row or b"" for row in rows]


def pointers(link: Link) -> list[str | None]:
    """The versions that the POINTERS name."""
    with link.talk() as redis:
        keys = [link.key(name) for name in POINTERS]
        found, *values = redis.mget(link.key("format"), *keys)
        link.require_format(found)
        versions = [value and value.decode(errors="replace") for value in values]
        named = [version for version in versions if version and VERSION.fullmatch(version)]
        if found is None and redis.exists(*keys) > len(named):
            raise InputError(
                f"Keys under {link.prefix}: at {link.name} belong to something else. "
                "Choose another prefix by adding ?prefix=NAME to the URL."
            )
    return versions


def fingerprint(customer: str) -> bytes:
    """What is kept of a deleted customer, so that no later publish brings them back."""
    return hashlib.sha256(customer.encode()).hexdigest().encode()


def owned(stored: bytes) -> np.ndarray:
    """The OWNED records of a stored history."""
    return np.frombuffer(stored, OWNED, offset=NUMBER_BYTES)
