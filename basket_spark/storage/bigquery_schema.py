"""What a run's table looks like in BigQuery, and what must change in the one that is there."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from basket_spark.storage.google import library
from basket_spark.tables import TABLES

RUN_COLUMN = "run_id"
OWNER_LABEL = "created-by"
OWNER = "basket-spark"

_TYPES = (
    (pa.types.is_integer, "INTEGER"),
    (pa.types.is_floating, "FLOAT"),
    (pa.types.is_boolean, "BOOLEAN"),
)


def fields_of(name: str, schema: pa.Schema) -> list[Any]:
    """The table's columns with their descriptions, and last the run's id."""
    field = library("cloud.bigquery").SchemaField
    meanings = {column.name: column.description for column in TABLES[name].columns}
    fields = []
    for column in schema:
        repeated = pa.types.is_list(column.type)
        kind = column.type.value_type if repeated else column.type
        spelled = next((spelled for fits, spelled in _TYPES if fits(kind)), "STRING")
        mode = "REPEATED" if repeated else "NULLABLE"
        fields.append(field(column.name, spelled, mode, description=meanings.get(column.name)))
    about = f"The run that made the row, as in its manifest {TABLES[name].verb}.json"
    return [*fields, field(RUN_COLUMN, "STRING", description=about)]


def declare(table: Any, fields: list[Any]) -> Any:
    """Give a `bigquery.Table` our schema, description, clustering and label. Returns it."""
    declared = TABLES[table.table_id]
    keys = {f.name for f in fields if f.mode != "REPEATED" and f.field_type != "FLOAT"}
    table.schema = fields
    table.description = f"{declared.description}. Written by basket-spark {declared.verb}."
    table.clustering_fields = [name for name in declared.lookup if name in keys][:4] or None
    table.labels = {**table.labels, OWNER_LABEL: OWNER}
    return table


def conflict(table: Any, fields: list[Any]) -> str | None:
    """Why the table that is there cannot simply take new rows, if so."""
    if table.labels.get(OWNER_LABEL) != OWNER:
        return "was not created by basket-spark"
    theirs = {field.name: _type_of(field) for field in table.schema}
    for field in fields:
        if theirs.get(field.name, _type_of(field)) != _type_of(field):
            return f"holds {field.name} as {theirs[field.name]}, and this run as {_type_of(field)}"
    return None


def _type_of(field: Any) -> str:
    return f"ARRAY<{field.field_type}>" if field.mode == "REPEATED" else field.field_type
