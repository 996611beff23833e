"""Which file system a path or URL is on, and what can reach it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING
from urllib.parse import unquote

from basket_spark.environment import submitted
from basket_spark.errors import InputError
from basket_spark.storage.files import Files, LocalFiles
from basket_spark.storage.gcs import BucketFiles
from basket_spark.storage.google import installed
from basket_spark.storage.hadoop import HadoopFiles, default_scheme, has_connector

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def scheme_of(url: str) -> str:
    """`gs` for `gs://bucket/x`, and an empty string for a plain path."""
    found = re.match(r"([A-Za-z][\w+.-]+):/", url)
    return found[1].lower() if found else ""


def needs_spark(url: str) -> bool:
    """Whether only Spark can find `url`. Under spark-submit a plain path may well mean HDFS."""
    scheme = scheme_of(url)
    if scheme == "gs":
        return submitted() and not installed("cloud.storage")
    return scheme != "file" if scheme else submitted()


def open_files(url: str, spark: SparkSession | None) -> Files:
    """The files under `url`. With a session, a plain path means what it means to Spark."""
    if not url:
        raise InputError("The run folder's name is empty. Name a folder, such as out.")
    scheme = scheme_of(url) or (default_scheme(spark) if spark else "file")
    if scheme == "file":
        return LocalFiles(unquote(re.sub("(?i)^file:(//)?", "", url)) if scheme_of(url) else url)
    if spark and has_connector(spark, scheme):
        return HadoopFiles(url, spark)
    if scheme == "gs":
        return BucketFiles(url)
    raise InputError(
        f"Nothing here can open {scheme}:// folders. Use a local path or gs://, or run the job "
        "with spark-submit on a cluster that has this file system."
    )
