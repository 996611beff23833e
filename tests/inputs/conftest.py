"""Reading without Spark: the tasks' own steps, run one after the other in this process."""

from collections import Counter
from types import SimpleNamespace

import pyarrow as pa
import pytest

from basket_spark.blocks.tasks import take_tallies
from basket_spark.inputs.grouping import runs, unite
from basket_spark.inputs.ledger import ledger_of
from basket_spark.inputs.read import Needs, plan_input
from basket_spark.options.inputs import InputOptions


def read_here(path, needs=None, **settings):
    plan = plan_input(None, InputOptions(input=path, **settings), needs or Needs())
    cleaner = plan.cleaner
    take_tallies()
    lines = map(cleaner.clean, plan.source.collect(plan.needed))
    parts = [runs(table) for table in lines if len(table)]
    if parts and cleaner.columns.basket:
        parts = [pa.concat_tables(parts)]
    rows = [row for part in parts for row in cleaner.finish(unite(part, cleaner.gap)).to_pylist()]
    baskets = sorted(sorted(row["items"]) for row in rows)
    counted = take_tallies()
    plan.check_key(counted, len(baskets))
    ledger = ledger_of(counted, sum(map(len, baskets)))
    assert ledger["read"] == ledger["used"] + ledger["repeated"] + sum(ledger["dropped"].values())
    return SimpleNamespace(
        rows=rows,
        baskets=baskets,
        counts=Counter(item for basket in baskets for item in basket),
        ledger=ledger,
        reading=plan.reading,
        offered=plan.offered and set(plan.offered.to_pylist()),
        catalog=plan.catalog and {row.pop("item"): row for row in plan.catalog.to_pylist()},
    )


@pytest.fixture
def read(tmp_path):
    """Read a path, or a file with this text or these bytes."""

    def run(content, needs=None, **settings):
        if isinstance(content, str | bytes):
            path = tmp_path / "input.csv"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            content = path
        return read_here(content, needs, **settings)

    return run
