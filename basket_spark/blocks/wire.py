"""How Arrow tables and counters travel through Spark as rows of bytes.

Spark hands Python 10,000 rows at a time, whatever their size. So a table is cut into small
pieces, which bounds the size of a batch without touching the session's settings. A table
that waits in a depot is one row of size 0, whose piece is the file's path.
"""

from __future__ import annotations

import itertools
import json
import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from basket_spark.blocks.depot import Address, store
from basket_spark.blocks.tasks import take_tallies, tally

SCHEMA = pa.schema(
    {
        "key": pa.int32(),
        "block": pa.int64(),
        "size": pa.int64(),
        "start": pa.int64(),
        "piece": pa.binary(),
        "tallies": pa.string(),
    }
)
_PIECE_BYTES = 4096
_NO_TEXT = pa.scalar(None, pa.string())


def write(
    keyed: Iterable[tuple[int, pa.Table]], tally_key: int, depot: str | None
) -> Iterator[pa.RecordBatch]:
    """The rows for each table under its shuffle key, then a row with the task's counters."""
    if depot is None:
        for key, table in keyed:
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, table.schema) as writer:
                writer.write_table(table)
            yield _rows(key, sink.getvalue(), _NO_TEXT)
    else:
        yield batch_of(
            (key, secrets.randbits(63), 0, start, os.fsencode(path), None)
            for key, (path, start) in store(keyed, depot)
        )
    if counted := take_tallies():
        yield _rows(tally_key, pa.py_buffer(b" "), pa.scalar(json.dumps(counted)))


def read(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, pa.Table]]:
    """Each table with its key, from pieces in any order. Counters join this task's own."""
    unfinished: dict[int, tuple[np.ndarray, int]] = {}
    for batch in batches:
        keys, blocks, sizes, starts = (batch.column(n).to_numpy() for n in range(4))
        pieces, tallies = batch.column(4).cast(pa.binary()), batch.column(5)
        ends = np.frombuffer(pieces.buffers()[1], np.int32)[pieces.offset :]
        data = np.frombuffer(pieces.buffers()[2] or b"", np.uint8)
        for first, last in _stretches(blocks, starts):
            if tallies[first].is_valid:
                for name, count in json.loads(tallies[first].as_py()).items():
                    tally(name, count)
                continue
            if not sizes[first]:
                yield int(keys[first]), address(pieces[first].as_py(), int(starts[first])).load()
                continue
            block, size = int(blocks[first]), int(sizes[first])
            begun = unfinished.pop(block, None)
            body, filled = begun or (np.empty(size, np.uint8), 0)
            part = data[ends[first] : ends[last]]
            body[starts[first] : starts[first] + len(part)] = part
            if filled + len(part) < size:
                unfinished[block] = body, filled + len(part)
            else:
                yield int(keys[first]), pa.ipc.open_stream(pa.py_buffer(body)).read_all()
    if unfinished:
        raise RuntimeError("A block arrived without all its pieces.")


def address(piece: bytes, start: int) -> Address:
    """Where the table waits that a row of size 0 stands for."""
    return Address(os.fsdecode(piece), start)


def batch_of(rows: Iterable[Sequence[Any]]) -> pa.RecordBatch:
    """Rows, such as those that the driver has collected, in the form that `read` takes."""
    named = [dict(zip(SCHEMA.names, row, strict=True)) for row in rows]
    return pa.RecordBatch.from_pylist(named, SCHEMA)


@cache
def partition_keys(partitions: int) -> list[int]:
    """For each partition, an integer that `repartition(partitions, key)` sends to it.

    Spark places a key by its Murmur3 hash, so the keys 0, 1, 2… would collide and leave some
    tasks idle. That hash is fixed for good, as bucketed tables depend on it.
    """

    def rotate(value: np.ndarray, bits: int) -> np.ndarray:
        return (value << np.uint32(bits)) | (value >> np.uint32(32 - bits))

    state = np.arange(30 * partitions, dtype=np.uint32)
    state = rotate(state * np.uint32(0xCC9E2D51), 15) * np.uint32(0x1B873593)
    state = rotate(state ^ np.uint32(42), 13) * np.uint32(5) + np.uint32(0xE6546B64)
    state ^= np.uint32(4)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        state = (state ^ (state >> np.uint32(shift))) * np.uint32(factor)
    _, first_key = np.unique(state.view(np.int32) % partitions, return_index=True)
    return first_key.tolist()


def _rows(key: int, body: pa.Buffer, tallies: pa.Scalar) -> pa.RecordBatch:
    starts = np.arange(0, body.size, _PIECE_BYTES, dtype=np.int64)
    count = len(starts)
    ends = pa.py_buffer(np.append(starts, body.size).astype(np.int32))
    return pa.RecordBatch.from_pydict(
        {
            "key": np.full(count, key, np.int32),
            "block": np.full(count, secrets.randbits(63), np.int64),
            "size": np.full(count, body.size, np.int64),
            "start": starts,
            "piece": pa.Array.from_buffers(pa.binary(), count, [None, ends, body]),
            "tallies": pa.repeat(tallies, count),
        },
        SCHEMA,
    )


def _stretches(blocks: np.ndarray, starts: np.ndarray) -> Iterator[tuple[int, int]]:
    """Row ranges that hold consecutive pieces of one block."""
    follows = (np.diff(blocks) == 0) & (np.diff(starts) == _PIECE_BYTES)
    cuts = [0, *(np.flatnonzero(~follows) + 1).tolist(), len(blocks)] if len(blocks) else [0]
    return itertools.pairwise(cuts)
