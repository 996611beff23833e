"""Read an input into baskets."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from basket_spark.baskets import Baskets
from basket_spark.blocks import plain_errors
from basket_spark.errors import InputError
from basket_spark.inputs.columns import Needs
from basket_spark.inputs.files import is_remote
from basket_spark.inputs.ledger import MALFORMED, in_words, ledger_of
from basket_spark.inputs.limits import MAX_CATALOG_ROWS
from basket_spark.inputs.plan import Plan, plan_reading
from basket_spark.inputs.remote import open_remote, open_table
from basket_spark.inputs.sources import Frame, LocalFiles, NeedsSpark, Source
from basket_spark.options.inputs import InputOptions

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

__all__ = ["Input", "Needs", "check_input", "read_input"]

_TABLE = "table:"
_CATALOG_HAS_OWN = ("delimiter", "quotes", "encoding", "sheet")


@dataclass(frozen=True)
class Input:
    """What was read. `catalog` has one row per `item`; it may have `name`, `category` and more."""

    baskets: Baskets
    catalog: pa.Table | None
    reading: dict[str, Any]
    ledger: dict[str, Any]
    options: InputOptions
    needs: Needs
    listed: pa.Array | None  # the ids in --catalog, which labels in the lines add to
    offered: pa.Array | None  # the items of `catalog` that may be recommended though unsold

    @property
    def weights(self) -> str | None:
        """What the baskets' weights are: `actions`, `ratings`, or None without any."""
        if not self.baskets.has("weights"):
            return None
        return "actions" if "action" in self.reading else "ratings"

    def suits(self, needs: Needs) -> bool:
        """Whether a caller with these, smaller needs would have got the same baskets."""
        other_lines = self.weights is not None and not needs.weights
        by_moment = self.reading["basket_is_customer"] and "time" in self.reading
        if MALFORMED in self.ledger["dropped"]:  # perhaps for a time that the caller does not read
            other_lines |= "time" in self.reading and not (needs.time or needs.moments)
        return not other_lines and not (by_moment and needs.moments != self.needs.moments)


def read_input(
    spark: SparkSession,
    options: InputOptions,
    needs: Needs | None = None,
    *,
    lines: DataFrame | None = None,
    catalog: DataFrame | None = None,
) -> Input:
    """Read, clean and group the lines, and persist the baskets.

    The DataFrames `lines` and `catalog` stand in for the paths in `options`.
    """
    needs = needs or Needs()
    with plain_errors():
        plan = plan_input(spark, options, needs, lines, catalog)
    baskets = Baskets.keep(plan.blocks(), plan.cleaner.schema)
    ledger = ledger_of(baskets.tallies, baskets.size)
    try:
        if not baskets.count:
            raise InputError(f"{', '.join(options.input)} has no baskets: {in_words(ledger)}.")
        plan.check_key(baskets.tallies, baskets.count)
    except InputError:
        baskets.release()
        raise
    return Input(
        baskets, plan.catalog, plan.reading, ledger, options, needs, plan.listed, plan.offered
    )


def check_input(options: InputOptions, needs: Needs) -> None:
    """Refuse what the start of a local input shows to be wrong, without starting Spark."""
    with suppress(NeedsSpark):
        plan = plan_input(None, options, needs)
        plan.cleaner.clean(plan.source.sample.select(plan.needed))


def plan_input(
    spark: SparkSession | None,
    options: InputOptions,
    needs: Needs,
    lines: DataFrame | None = None,
    catalog: DataFrame | None = None,
) -> Plan:
    """Open the input and the catalogue, and settle how they are read."""
    source = _open(spark, options, lines)
    has_catalog = catalog is not None or options.catalog is not None
    known = _read_catalog(spark, options, catalog) if has_catalog else None
    return plan_reading(source, options, needs, known)


def _read_catalog(
    spark: SparkSession | None, options: InputOptions, frame: DataFrame | None
) -> pa.Table:
    try:
        own = InputOptions(
            input=(options.catalog or "catalogue",),
            layout="lines",
            header=True,
            item_col=options.catalog_item_col,
            skip_malformed=options.skip_malformed,
            **{name: getattr(options, f"catalog_{name}") for name in _CATALOG_HAS_OWN},
        )
        source = _open(spark, own, frame)
        if source.expected_rows() > MAX_CATALOG_ROWS:
            raise InputError(f"It has more rows than the limit of {MAX_CATALOG_ROWS:,}.")
        tables = list(source.collect(source.schema.names)) or [source.schema.empty_table()]
        return pa.concat_tables(tables, promote_options="permissive")
    except InputError as error:
        said = re.sub(f"--({'|'.join(_CATALOG_HAS_OWN)})", r"--catalog-\1", str(error))
        raise InputError(f"In the catalogue: {said}") from None


def _open(spark: SparkSession | None, options: InputOptions, frame: DataFrame | None) -> Source:
    if frame is not None:
        return Frame(frame, {"format": "table"})
    is_table = options.input[0].startswith(_TABLE)
    if not is_table and not any(map(is_remote, options.input)):
        return LocalFiles(spark, options)
    if spark is None:
        raise NeedsSpark
    if is_table:
        return open_table(spark, [name.removeprefix(_TABLE) for name in options.input])
    return open_remote(spark, options)
