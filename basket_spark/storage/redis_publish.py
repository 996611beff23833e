"""Publishing a model to Redis: write a new version, switch to it in one step, clear old ones."""

from __future__ import annotations

import json
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from basket_spark import terminal
from basket_spark.errors import InputError, RunError
from basket_spark.options.serving import KINDS, RedisOptions
from basket_spark.recommend.memory import MemoryModel, Packed
from basket_spark.recommend.model import LINK
from basket_spark.storage.redis_link import FORMAT, Link
from basket_spark.storage.redis_model import (
    NUMBER_BYTES,
    POINTERS,
    PRESENT,
    VERSION,
    Version,
    fingerprint,
    pointers,
)
from basket_spark.storage.run_folder import RunFolder
from basket_spark.storage.saved_model import read_model

Command = list[Any]

_BATCH_ARGUMENTS = 4000  # Redis serves nobody else during a batch: keep it to a few milliseconds
_HASH_BYTES = 256 << 10
_BEST_SELLERS = 1000

# KEYS: the POINTERS. ARGV[1]: the new version, which a later publish may have overtaken.
_SWITCH = """
if redis.call('GET', KEYS[3]) ~= ARGV[1] then return 0 end
local current = redis.call('GET', KEYS[1])
if current then redis.call('SET', KEYS[2], current) end
redis.call('RENAME', KEYS[3], KEYS[1])
return 1
"""
_SWAP = """
local current, previous = redis.call('GET', KEYS[1]), redis.call('GET', KEYS[2])
if previous ~= ARGV[1] or not current then return 0 end
redis.call('MSET', KEYS[1], previous, KEYS[2], current)
return 1
"""
_WITHDRAW = "if redis.call('GET', KEYS[3]) == ARGV[1] then redis.call('DEL', KEYS[3]) end"


def publish(folder: RunFolder, url: str, options: RedisOptions, *, force: bool = False) -> None:
    """Make the folder's model the one that Redis serves, or go back to the one before."""
    link = Link(url)
    current, previous, _ = pointers(link)
    if options.rollback:
        _roll_back(link, previous)
        terminal.result(f"{link.name} serves {previous} again; --rollback returns to {current}.")
        return
    with terminal.step("Reading the model"):
        model = folder.consistently("train", read_model)
    if current and not force:
        _refuse_shrinking(model, Version(link, current))
    with terminal.step(f"Writing to {link.name}"):
        version = write_model(link, model)
    sizes = ", ".join(f"{count:,} {name}" for name, count in _sizes(model).items())
    terminal.result(f"{link.name} now serves {version}: {sizes}.")


def write_model(link: Link, model: MemoryModel) -> str:
    """Write a new version and switch to it. Returns its name.

    There is no lock for a killed publish to leave behind: the latest to start wins, and any
    other that is still running finds that out and stops.
    """
    new = Version(link, f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(4)}")
    try:
        with link.talk() as redis:
            redis.mset({link.key("format"): FORMAT, link.key("publishing"): new.version})
            _clear_unused(link)  # what a killed publish left takes room that this one needs
            forgotten = redis.smembers(link.key("forgotten"))
            _send(new, _commands(new, model.without(_among(model, forgotten))))
            for number in _among(model, redis.smembers(link.key("forgotten")) - forgotten):
                new.erase(str(model.customers[number]))
            if not _run(link, _SWITCH, new.version):
                raise _overtaken(link)
    finally:
        with suppress(RunError):  # else the next publish clears up
            _run(link, _WITHDRAW, new.version)
            _clear_unused(link)
    return new.version


def _among(model: MemoryModel, fingerprints: set[bytes]) -> list[int]:
    customers = model.customers if fingerprints else []
    return [n for n, name in enumerate(customers) if fingerprint(str(name)) in fingerprints]


def _roll_back(link: Link, previous: str | None) -> None:
    if previous is None or Version(link, previous).facts() is None:
        raise InputError(f"{link.name} holds no earlier model to go back to.")
    if not _run(link, _SWAP, previous):
        raise RunError(f"The model at {link.name} changed meanwhile. Nothing was rolled back.")


def _run(link: Link, script: str, version: str) -> int | None:
    with link.talk() as redis:
        return redis.eval(script, len(POINTERS), *map(link.key, POINTERS), version)


def _sizes(model: MemoryModel) -> dict[str, int]:
    links = {f"{kind} neighbors": len(model.links[kind].records) for kind in KINDS}
    return {"items": len(model.items.ids), **links, "customers": len(model.customers)}


def _refuse_shrinking(model: MemoryModel, current: Version) -> None:
    before = (current.facts() or {}).get("sizes", {})
    for name, count in _sizes(model).items():
        if 2 * count < before.get(name, 0):
            raise InputError(
                f"This model has {count:,} {name}, under half the {before[name]:,} being served, "
                "so nothing was published. Check the training input, or pass --force."
            )


def _commands(new: Version, model: MemoryModel) -> Iterator[Command]:
    members = np.array([str(item).encode() for item in model.items.ids], object)
    for kind, links in model.links.items():
        for item, row in _filled(links):
            records = np.frombuffer(row, LINK)
            key = new.key(kind, str(model.items.ids[item]))
            yield _zadd(key, records["score"], members[records["item"]])
        yield from _hash(new.key("links", kind), _filled(links))
    best = model.items.best_sellers[model.items.sold[model.items.best_sellers]][:_BEST_SELLERS]
    if len(best):
        scores = model.items.table["score"].to_numpy()[best]
        yield _zadd(new.key("best_sellers"), scores, members[best])

    names, known = model.customers, np.flatnonzero(model.histories.sizes).tolist()
    histories = (
        (str(names[number]), number.to_bytes(NUMBER_BYTES, "little") + row)
        for number, row in _filled(model.histories)
    )
    yield from _hash(new.key("customers"), ((n, json.dumps(names[n])) for n in known))
    yield from _hash(new.key("buyers"), _filled(model.purchases))
    yield from _hash(new.key("history"), histories)  # last: `erase` finds the others by it

    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, model.items.table.schema) as stream:
        stream.write_table(model.items.table)
    facts = {"run_id": model.run_id, "model": model.entry, "sources": model.sources}
    meta = {"facts": json.dumps(facts | {"sizes": _sizes(model)}), "items": bytes(sink.getvalue())}
    yield ["HSET", new.key("meta"), *chain.from_iterable(meta.items())]


def _filled(rows: Packed) -> Iterator[tuple[int, bytes]]:
    for number in np.flatnonzero(rows.sizes).tolist():
        yield number, bytes(rows.raw([number])[0])


def _zadd(key: str, scores: np.ndarray, members: np.ndarray) -> Command:
    # Best first is also quickest: Redis then puts each member at the head of a small set.
    command: Command = [None] * (2 + 2 * len(scores))
    command[::2], command[1::2] = ["ZADD", *scores.tolist()], [key, *members.tolist()]
    return command


def _hash(key: str, fields: Iterable[tuple[object, str | bytes]]) -> Iterator[Command]:
    command: Command = ["HSET", key, PRESENT, ""]
    size = 0
    for field, value in fields:
        if size > _HASH_BYTES or len(command) > _BATCH_ARGUMENTS:
            yield command
            command, size = ["HSET", key], 0
        command += [field, value]
        size += len(value)
    yield command


def _send(new: Version, commands: Iterable[Command]) -> None:
    link = new.link
    with link.talk() as redis:
        batch, arguments = redis.pipeline(transaction=False), 0
        for command in commands:
            batch.execute_command(*command)
            arguments += len(command)
            if arguments >= _BATCH_ARGUMENTS or command[0] == "HSET":
                if batch.get(link.key("publishing")).execute()[-1] != new.version.encode():
                    raise _overtaken(link)
                arguments = 0
        batch.execute()


def _overtaken(link: Link) -> RunError:
    return RunError(f"Another publish to {link.name} began later and takes over. This one stopped.")


def _clear_unused(link: Link) -> None:
    """Delete the keys of every version that no pointer names, and no other key."""
    ours = re.compile(f"{re.escape(link.key('v'))}:({VERSION.pattern}):".encode())
    with link.talk() as redis:
        cursor = None
        while cursor != 0:
            cursor, keys = redis.scan(cursor or 0, match=link.key("v", "*"), count=1000)
            # Read after the keys: a version that had keys and no pointer can never get one.
            in_use = redis.mget([link.key(name) for name in POINTERS]) if keys else ()
            unused = [key for key in keys if (found := ours.match(key)) and found[1] not in in_use]
            if unused:
                redis.unlink(*unused)
