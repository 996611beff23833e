"""The schema of every output table, with the meaning of each column."""

from basket_spark.tables.mining import ITEMS, ITEMSETS, PAIRS, RULES
from basket_spark.tables.model import HISTORY, METRICS, NEIGHBORS, POPULAR
from basket_spark.tables.serving import RECOMMENDATIONS

TABLES = {
    table.name: table
    for table in (
        ITEMS,
        ITEMSETS,
        RULES,
        PAIRS,
        NEIGHBORS,
        POPULAR,
        HISTORY,
        METRICS,
        RECOMMENDATIONS,
    )
}


def tables_of(verb: str) -> list[str]:
    """The names of the tables that the verb can write."""
    return [table.name for table in TABLES.values() if table.verb == verb]
