"""Turn `gs://` and `bq://` inputs into what `read_input` takes: paths, or DataFrames."""

from __future__ import annotations

import dataclasses
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from basket_spark.blocks.tasks import local_cores
from basket_spark.errors import InputError
from basket_spark.options.inputs import InputOptions
from basket_spark.storage.bigquery_input import TableSource
from basket_spark.storage.gcs import BucketFiles
from basket_spark.storage.hadoop import has_connector
from basket_spark.storage.places import scheme_of

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


class Sources(NamedTuple):
    """The settings with paths that Spark can open, and the tables that have no path."""

    options: InputOptions
    lines: DataFrame | None
    catalog: DataFrame | None


def check_sources(options: InputOptions) -> None:
    """Refuse BigQuery inputs that are missing or out of reach, before Spark starts."""
    _tables(options.input)
    _tables([options.catalog] if options.catalog else [])


@contextmanager
def opened_sources(spark: SparkSession, options: InputOptions) -> Iterator[Sources]:
    """The input, ready to read. Copies of it, on disk or in Spark, last until the block ends."""

    def frame(urls: Sequence[str]) -> DataFrame | None:
        frames = [table.frame(spark) for table in _tables(urls)]
        for url, other in zip(urls, frames, strict=False):
            held.callback(other.unpersist)
            if sorted(other.dtypes) != sorted(frames[0].dtypes):
                raise InputError(f"{url} has other columns than {urls[0]}. Join them in a view.")
        return reduce(lambda one, other: one.unionByName(other), frames) if frames else None

    def reachable(url: str) -> str:
        if scheme_of(url) != "gs" or has_connector(spark, "gs"):
            return url
        if local_cores(spark) is None:
            raise InputError(
                f"This cluster cannot read {url}. Add the Cloud Storage connector for Hadoop "
                "with spark-submit --jars, or copy the files to a file system that it has."
            )
        return str(BucketFiles(url).fetch(Path(scratch)))

    with tempfile.TemporaryDirectory(prefix="basket-spark-") as scratch, ExitStack() as held:
        catalog = [options.catalog] if options.catalog else []
        paths = dataclasses.replace(
            options,
            input=tuple(map(reachable, options.input)),
            catalog=next(map(reachable, catalog), None),
        )
        try:
            yield Sources(paths, frame(options.input), frame(catalog))
        except InputError as error:
            raise InputError(str(error).replace(f"{scratch}/", "gs://")) from error


def _tables(urls: Sequence[str]) -> list[TableSource]:
    tables = [url for url in urls if scheme_of(url) == "bq"]
    if tables and len(tables) < len(urls):
        raise InputError("Give BigQuery tables or files as the input, not both.")
    return [TableSource(url) for url in tables]
