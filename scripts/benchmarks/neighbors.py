"""Item neighbors, file to Parquet, beside a Spark SQL self-join, implicit and similaripy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from basket_spark.options.declare import flag
from benchmarks import data
from benchmarks.harness import (
    chosen,
    peak_memory,
    print_table,
    run_verb,
    scratch,
    seconds,
    session,
    through_spark,
    versus,
)

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

K = 20
JOURNEY = data.JOURNEY / "transactions.parquet"
_COLUMNS = [f"{flag(name)}={column}" for name, column in data.JOURNEY_COLUMNS.items()]
_COSINE = ["--method", "cosine", "--k", str(K), "--customer-col", "none", "--time-col", "none"]


def main(argv: Sequence[str]) -> None:
    cases = chosen(argv, ["journey", "13m"])
    with session() as spark, scratch() as out:
        for flags in ([], _COSINE):  # the workers start, and compile or load the kernels
            train(JOURNEY, out / "ours", flags)
        if "journey" in cases:
            with peak_memory() as peak:  # before the peers add to this process
                default = seconds(lambda: train(JOURNEY, out / "ours", []))
            join = _cosine(spark, "Complete Journey", JOURNEY, out)
            print_table(
                ["Default method, all three tables", "basket_spark", "Memory", "Cosine self-join"],
                [
                    [
                        "Complete Journey",
                        f"{default:.2f} s",
                        f"{peak():.1f} GB",
                        versus(default, join),
                    ]
                ],
            )
        if "13m" in cases:
            _cosine(spark, "13M lines", data.journey_13m(), out)


def train(source: Path, out: Path, flags: list[str]) -> None:
    """The whole verb, in the running session."""
    run_verb("train", source, "--out", out, "--overwrite", *_COLUMNS, *flags)


def in_python(spark: SparkSession, source: Path, out: Path) -> None:
    """The same through the public functions, and Spark's writer."""
    from basket_spark import similar_items, to_baskets

    lines = spark.read.parquet(str(source))
    baskets = to_baskets(lines, **data.JOURNEY_COLUMNS)
    similar_items(baskets, method="cosine", k=K).write.parquet(str(out), mode="overwrite")


def self_join(spark: SparkSession, source: Path, out: Path) -> None:
    query = f"""
        with lines as (select distinct basket_id, product_id from {{source}}),
        items as (select product_id, count(*) n from lines group by 1),
        pairs as (
            select a.product_id item, b.product_id neighbor, count(*) shared
            from lines a join lines b on a.basket_id = b.basket_id and a.product_id != b.product_id
            group by 1, 2),
        scored as (
            select /*+ broadcast(i, j) */ item, neighbor, shared / sqrt(i.n * j.n) score
            from pairs join items i on item = i.product_id join items j on neighbor = j.product_id)
        select * from (
            select *, row_number() over (partition by item order by score desc, neighbor) rank
            from scored)
        where rank <= {K}"""
    rows = spark.sql(query, source=spark.read.parquet(str(source)))
    rows.write.parquet(str(out), mode="overwrite")


def by_implicit(baskets: sparse.csr_matrix) -> sparse.spmatrix:
    from implicit.nearest_neighbours import CosineRecommender

    model = CosineRecommender(K=K + 1, num_threads=2)
    model.fit(baskets, show_progress=False)
    return model.similarity


def by_similaripy(baskets: sparse.csr_matrix) -> sparse.spmatrix:
    import similaripy

    return similaripy.cosine(baskets.T, k=K + 1, verbose=False, num_threads=2)


def in_memory(
    similarity: Callable[[sparse.csr_matrix], sparse.spmatrix], source: Path, out: Path
) -> None:
    """Load the lines into a matrix, run a peer that counts an item as its own neighbor, write."""
    lines = pq.read_table(source, columns=["basket_id", "product_id"])
    rows, columns = (column.combine_chunks().dictionary_encode() for column in lines.columns)
    places = rows.indices.to_numpy(), columns.indices.to_numpy()
    baskets = sparse.csr_matrix((np.ones(len(lines), np.float32), places))
    baskets.data[:] = 1  # an item counts once in a basket
    found = similarity(baskets).tocoo()
    kept = (found.row != found.col) & (found.data > 0)
    item, neighbor = (columns.dictionary.take(side[kept]) for side in (found.row, found.col))
    pq.write_table(pa.table({"item": item, "neighbor": neighbor, "score": found.data[kept]}), out)


def _cosine(spark: SparkSession, label: str, source: Path, out: Path) -> float:
    """Print the comparison, and return the self-join's time."""
    time = seconds(lambda: train(source, out / "ours", _COSINE), 5)
    python = seconds(lambda: in_python(spark, source, out / "python"), 5)
    with through_spark(spark):
        shuffled = seconds(lambda: train(source, out / "through", _COSINE))
    peers = {
        "implicit": seconds(lambda: in_memory(by_implicit, source, out / "implicit")),
        "similaripy": seconds(lambda: in_memory(by_similaripy, source, out / "similaripy")),
        "Spark SQL": seconds(lambda: self_join(spark, source, out / "Spark SQL")),
    }
    ours = _scores(out / "ours" / "neighbors")
    for name in ("python", "through/neighbors", *peers):
        theirs = _scores(out / name)
        if not len(ours) or ours.shape != theirs.shape or not np.allclose(ours, theirs, 0, 1e-4):
            raise SystemExit(f"The scores of {name} differ from ours.")
    cells = [f"{python:.2f} s", f"{shuffled:.2f} s", *(versus(time, p) for p in peers.values())]
    print_table(
        [f"Top {K} by cosine", "Rows", "basket_spark", "In Python", "Through Spark", *peers],
        [[label, f"{len(ours):,}", f"{time:.2f} s", *cells]],
    )
    return peers["Spark SQL"]


def _scores(path: Path) -> np.ndarray:
    """Each item with its best scores. The peers break ties their own way, so not the neighbors."""
    rows = pq.read_table(path, columns=["item", "score"])
    rows = rows.sort_by([("item", "ascending"), ("score", "descending")])
    item, score = rows["item"].to_numpy(), rows["score"].to_numpy()
    return np.column_stack([item, score])[np.arange(len(item)) - item.searchsorted(item) < K]
