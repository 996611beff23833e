"""Open a run folder for a verb that has no other use for Spark."""

from collections.abc import Iterator
from contextlib import contextmanager

from basket_spark.environment import submitted
from basket_spark.options.batch import SparkOptions
from basket_spark.storage.places import needs_spark
from basket_spark.storage.run_folder import RunFolder


@contextmanager
def opened(url: str) -> Iterator[RunFolder]:
    """The folder. Spark starts only if Hadoop's libraries are the one way to reach it."""
    if not (needs_spark(url) and submitted()):
        yield RunFolder(url)
        return
    from basket_spark.pipeline.session import spark_session

    with spark_session(SparkOptions()) as spark:
        yield RunFolder(url, spark)
