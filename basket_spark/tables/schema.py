"""How an output table is declared."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

TEXT, INT, FLOAT, BOOL = pa.string(), pa.int64(), pa.float64(), pa.bool_()
TEXTS = pa.list_(TEXT)


class Column(NamedTuple):
    """A column. Where its type follows the input, `type` is a name: item, items or customer."""

    name: str
    type: Any
    description: str
    optional: bool = False


@dataclass(frozen=True)
class Table:
    """A table of a run folder, written by `verb`. `lookup` holds the columns readers filter on."""

    name: str
    verb: str
    description: str
    lookup: tuple[str, ...]
    columns: tuple[Column, ...]

    def schema(self, extras: Collection[str] = (), **id_types: pa.DataType) -> pa.Schema:
        """The required columns, and the optional ones named in `extras`, in declared order."""
        if "item" in id_types:
            id_types["items"] = pa.list_(id_types["item"])
        return pa.schema(
            (column.name, id_types[column.type] if isinstance(column.type, str) else column.type)
            for column in self.columns
            if not column.optional or column.name in extras
        )


def assemble(schema: pa.Schema, columns: Mapping[str, Any]) -> pa.Table:
    """The table of `schema`, taking each column from `columns` and ignoring the rest."""
    return pa.table({name: columns[name] for name in schema.names}).cast(schema)
