"""Alternatives to each product, by the TF-IDF cosine of catalogue text."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from basket_spark.blocks import Blocks, gather, shard_count, tally
from basket_spark.errors import InputError
from basket_spark.kernels.arrays import unnest
from basket_spark.kernels.word_index import index_words
from basket_spark.kernels.word_search import nearest
from basket_spark.options.declare import REQUIRED, Options, option
from basket_spark.options.training import TrainOptions
from basket_spark.recommend.words import STOP_WORDS, Counts, count_words, product_words
from basket_spark.tables.model import NEIGHBORS

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

MAX_WORDS = 100_000_000  # every task holds the whole index
_ROWS_PER_TABLE = 500_000
_PRODUCTS_PER_TASK = 250_000


@dataclass(frozen=True, kw_only=True)
class _TextOptions(Options):
    item_col: str = option(REQUIRED, "holds the product's id")
    text_cols: tuple[str, ...] = option(REQUIRED, "hold its text")
    k: int = option(REQUIRED, "neighbors for each product", low=1)
    stop_words: tuple[str, ...] = option(REQUIRED, "words to ignore")

    def check(self) -> None:
        if not self.text_cols:
            raise InputError("text_cols is empty. Name the columns that describe a product.")


def similar_by_text(
    catalog: DataFrame,
    *,
    item_col: str,
    text_cols: str | Sequence[str],
    k: int = TrainOptions.similar,
    stop_words: Collection[str] | None = STOP_WORDS,
) -> DataFrame:
    """Each product's `k` closest by text, as `neighbors` rows of kind `similar`.

    The score is the cosine of TF-IDF vectors, with idf = ln(N / df); ties break by id. The
    catalogue is read at once and its word counts pass through the driver; the search is lazy.
    """
    options = _TextOptions.pick(
        {"item_col": item_col, "text_cols": text_cols, "k": k, "stop_words": stop_words}
    )
    rows, item_type = _text_rows(catalog, options)
    ignored = options.stop_words

    def read(table: pa.Table) -> pa.Table:
        products = product_words(table, ignored)
        tally("words", len(unnest(products["words"])[1]))
        return products

    kept, tallies = Blocks.scan(rows).map_partitions(gather).map(read).persist()
    try:
        _check_size(tallies["words"])
        tables = kept.collect() or [product_words(pa.table({"item": pa.array([], item_type)}))]
    finally:
        kept.release()
    neighbors = _search(catalog.sparkSession, pa.concat_tables(tables), options.k)
    return neighbors.rows(NEIGHBORS.schema(item=item_type))


def text_neighbors(spark: SparkSession, catalog: pa.Table, k: int) -> Blocks:
    """The same rows from a table of `item` and text columns. An item's rows share a table."""
    products = product_words(catalog)
    _check_size(len(unnest(products["words"])[1]))
    return _search(spark, products, k)


def neighbor_tables(
    ids: pa.Array, counts: Counts, k: int, part: int = 0, parts: int = 1
) -> Iterator[pa.Table]:
    """The `neighbors` rows of every `parts`-th product, starting with number `part`."""
    k = max(1, min(k, len(ids) - 1))
    index = index_words(*counts, k)
    queries = np.arange(part, len(ids), parts)
    step = max(1, _ROWS_PER_TABLE // k)
    for start in range(0, len(queries), step):
        some = queries[start : start + step]
        found, scores = nearest(index, some, k)
        row, place = np.nonzero(scores)
        yield pa.table(
            {
                "item": ids.take(some[row]),
                "kind": pa.repeat("similar", len(row)),
                "neighbor": ids.take(found[row, place]),
                "score": scores[row, place],
                "rank": place + 1,
                "source": pa.repeat("text", len(row)),
            }
        )


def _search(spark: SparkSession, products: pa.Table, k: int) -> Blocks:
    ids, counts = count_words(products)
    parts = shard_count(spark, len(ids), _PRODUCTS_PER_TASK)
    return Blocks.generate(spark, parts, lambda part: neighbor_tables(ids, counts, k, part, parts))


def _text_rows(catalog: DataFrame, options: _TextOptions) -> tuple[DataFrame, pa.DataType]:
    """`item` and the text columns as strings or arrays of them, and the type of `item`."""
    from pyspark.sql import functions as F
    from pyspark.sql import types as T
    from pyspark.sql.pandas.types import to_arrow_type

    def typed(name: str) -> tuple[str, T.DataType]:
        if name not in catalog.columns:
            raise InputError(f"No column {name!r} among: {', '.join(catalog.columns)}.")
        return "`" + name.replace("`", "``") + "`", catalog.schema[name].dataType

    item, kind = typed(options.item_col)
    if not isinstance(kind, T.IntegralType | T.StringType):
        raise InputError(
            f"The column {options.item_col!r} must hold text or integers, "
            f"not {kind.simpleString()}. Cast it, or choose another item_col."
        )
    texts = [
        F.col(name).cast("array<string>" if isinstance(of, T.ArrayType) else "string")
        for name, of in map(typed, options.text_cols)
    ]
    rows = catalog.select(item, *texts).toDF("item", *map(str, range(len(texts))))
    return rows.where("trim(cast(item as string)) != ''"), to_arrow_type(kind)


def _check_size(words: int) -> None:
    if words > MAX_WORDS:
        raise InputError(
            f"The catalogue's text has {words:,} words, and the limit is {MAX_WORDS:,}. "
            "Leave out its longest text column, or split it by department."
        )
