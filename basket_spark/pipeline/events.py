"""The verb `events`: live events as input for the next `train`."""

from __future__ import annotations

import os
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from basket_spark import terminal
from basket_spark.errors import InputError
from basket_spark.options.serving import EventsOptions, LiveOptions
from basket_spark.options.verbs import Settings
from basket_spark.storage.redis_live import Logged, open_live
from basket_spark.tables.schema import BOOL, TEXT

_SCHEMA = pa.schema(
    {
        "basket_id": TEXT,
        "customer_id": TEXT,
        "item_id": TEXT,
        "action": TEXT,
        "search": BOOL,
        "time": pa.timestamp("us", tz="UTC"),
    }
)
_GROUP_ROWS = 200_000


def main(settings: Settings) -> None:
    """Write every stored event to one Parquet file. Redis keeps them."""
    options = settings[EventsOptions]
    path, count = Path(options.to), 0
    if path.exists() and not options.overwrite:
        raise InputError(f"{path} exists. Pass --overwrite to replace it, or name another file.")
    rows = map(_row, open_live(settings[LiveOptions].source).all_events())
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with pq.ParquetWriter(unfinished, _SCHEMA) as writer:
            while group := list(islice(rows, _GROUP_ROWS)):
                writer.write_table(pa.Table.from_pylist(group, _SCHEMA))
                count += len(group)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    terminal.result(f"{count:,} events are in {path}")


def _row(event: Logged) -> dict[str, Any]:
    """A basket is one visitor's day. An anonymous visitor is no customer."""
    time, (kind, _, name) = datetime.fromtimestamp(event.time, UTC), event.visitor.partition(":")
    return {
        "basket_id": f"{time.date()} {event.visitor}",
        "customer_id": name if kind == "customer" else None,
        "item_id": event.action.item,
        "action": event.action.action,
        "search": event.action.search,
        "time": time,
    }
