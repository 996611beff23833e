"""Print the page docs/tables.md from the declared schemas."""

from collections.abc import Iterator

from basket_spark.tables import TABLES
from basket_spark.tables.schema import BOOL, FLOAT, INT, TEXT, TEXTS

_TYPES = {
    "item": "id",
    "customer": "id",
    "items": "array of ids",
    TEXT: "text",
    TEXTS: "array of text",
    INT: "int64",
    FLOAT: "float64",
    BOOL: "boolean",
}
_INTRODUCTION = """\
# Tables

Each table is Parquet in `OUT/<table>/` of a [run folder](run-folders.md), and has the same columns
in BigQuery. Ids from text files are text, so `007` stays `007`; typed sources keep their integer
ids. No value is NaN or infinite. The same input gives the same rows under any partitioning.

A column marked * is there only when it applies: `segment` with `--by`, names and categories with a
catalogue, flags on request. In `pair_id`, a `|` or `\\` inside an id gets a `\\` before it.
[Measures](measures.md) has the formulas. `scripts/describe_tables.py` writes this page."""


def lines() -> Iterator[str]:
    yield _INTRODUCTION
    for table in TABLES.values():
        yield f"\n## {table.name}\n\n{table.description}. Written by `{table.verb}`.\n"
        yield "| Column | Type | Meaning |\n|---|---|---|"
        for column in table.columns:
            meaning, star = column.description.replace("|", "\\|"), " *" * column.optional
            yield f"| `{column.name}`{star} | {_TYPES.get(column.type, column.type)} | {meaning} |"


if __name__ == "__main__":
    print("\n".join(lines()))
