"""Every customer's list, on Spark."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pyarrow as pa

from basket_spark.blocks import Blocks, Output, Tables, shard_count
from basket_spark.recommend.filters import Filters
from basket_spark.recommend.memory import MemoryModel
from basket_spark.recommend.recommender import Recommender
from basket_spark.tables.schema import assemble
from basket_spark.tables.serving import RECOMMENDATIONS

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_ROWS_PER_SHARD = 4_000_000  # of history, which a task holds whole
_ROWS_PER_TABLE = 100_000


def recommend_all(
    history: DataFrame,
    rows: int,
    model: MemoryModel,
    filters: Filters,
    *,
    k: int,
    kind: str,
    repeats: bool | None,
) -> Output:
    """The table `recommendations` from the `rows` rows of `history`. One shuffle.

    `model` needs no customers: it goes to every worker, and each task adds its own.
    """
    from pyspark.sql.pandas.types import to_arrow_schema

    popular, customer = model.items.table.schema, to_arrow_schema(history.schema).field("customer")
    schema = RECOMMENDATIONS.schema(
        popular.names, item=popular.field("item").type, customer=customer.type
    )

    def lists(tables: Tables) -> Tables:
        if not (held := list(tables)):
            return
        own = model.with_history(pa.concat_tables(held))
        recommender, step = Recommender(own).restricted(**filters), max(1, _ROWS_PER_TABLE // k)
        for start in range(0, len(own.customers), step):
            found = [
                (customer, rank, *result)
                for customer in own.customers[start : start + step]
                for rank, result in enumerate(
                    recommender.for_cart((), k, customer, repeats=repeats, kind=kind), 1
                )
            ]
            if found:
                yield _table(schema, found, own)

    shards = shard_count(history.sparkSession, rows, _ROWS_PER_SHARD)
    by_customer = Blocks.scan(history.repartition(shards, "customer"))
    return Output([by_customer.map_partitions(lists)], schema)


def _table(schema: pa.Schema, rows: list[tuple], model: MemoryModel) -> pa.Table:
    names = ("customer", "rank", "item", "score", "source", "because")
    columns = {
        name: pa.array(values, schema.field(name).type)
        for name, values in zip(names, zip(*rows, strict=True), strict=True)
    }
    if "name" in schema.names:
        columns["name"] = model.items.table["name"].take([model.items.code(row[2]) for row in rows])
    return assemble(schema, columns)
