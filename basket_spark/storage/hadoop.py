"""Files on any Hadoop file system, through the JVM of a Spark session."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from basket_spark.storage.files import Files, draft_of, is_hidden, write_parquet

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from basket_spark.blocks import Output

# These show a file while it is being written. On object stores it appears whole, when closed.
_RENAME_TO_REPLACE = ("hdfs", "viewfs", "webhdfs", "swebhdfs", "abfs", "abfss")


def default_scheme(spark: SparkSession) -> str:
    """The file system on which Spark looks for a plain path."""
    url = _configuration(spark).get("fs.defaultFS") if _has_jvm(spark) else "file:"
    return url.partition(":")[0]


def has_connector(spark: SparkSession, scheme: str) -> bool:
    """Whether the session's JVM has a file system for URLs of this scheme."""
    if _has_jvm(spark):
        with suppress(OSError), _java_errors():
            _hadoop(spark).FileSystem.getFileSystemClass(scheme, _configuration(spark))
            return True
    return False


class HadoopFiles(Files):
    """A folder on HDFS, or in a bucket for which the cluster has a connector."""

    def __init__(self, url: str, spark: SparkSession) -> None:
        self._spark, self._Path = spark, _hadoop(spark).Path
        with _java_errors():
            self._system = self._Path(url).getFileSystem(_configuration(spark))
            super().__init__(self._system.makeQualified(self._Path(url)).toString())

    def names(self, folder: str = "") -> list[str]:
        with suppress(FileNotFoundError), _java_errors():
            if self._system.getFileStatus(self._path(folder)).isDirectory():
                listed = self._system.listStatus(self._path(folder))
                return sorted(one.getPath().getName() + "/" * one.isDirectory() for one in listed)
        return []

    def read(self, path: str) -> bytes:
        with tempfile.TemporaryDirectory() as scratch, _java_errors():
            copy = Path(scratch, "copy")  # far quicker than passing the bytes through Py4J
            self._system.copyToLocalFile(False, self._path(path), self._Path(f"file:{copy}"), True)
            return copy.read_bytes()

    def write(self, path: str, content: bytes) -> None:
        by_rename = self.root.partition(":")[0] in _RENAME_TO_REPLACE
        first = self._path(draft_of(path) if by_rename else path)
        with _java_errors():
            stream = self._system.create(first, True)
            stream.write(content)
            stream.close()
            if by_rename:
                self._rename_over(first, self._path(path))

    def move(self, source: str, target: str) -> None:
        with _java_errors():
            self._system.mkdirs(self._path(target).getParent())
            self._system.delete(self._path(target), False)  # Hadoop renames over nothing
            if not self._system.rename(self._path(source), self._path(target)):
                raise OSError(f"Could not rename {self.url(source)} to {self.url(target)}.")

    def move_folder(self, source: str, target: str) -> None:
        with _java_errors():
            there = self._system.exists(self._path(source))
        if there:
            self.move(source, target)

    def delete(self, path: str) -> None:
        with _java_errors():
            self._system.delete(self._path(path), path.endswith("/"))

    def prune(self, folder: str) -> None:
        with suppress(OSError), _java_errors():
            if self._system.getFileStatus(self._path(folder)).isDirectory():
                self._system.delete(self._path(folder), False)

    def write_output(self, folder: str, output: Output) -> int:
        write_parquet(output.frame(), self.url(folder))
        for name in filter(is_hidden, self.names(folder)):
            self.delete(f"{folder}/{name}")
        paths = [f"{folder}/{name}" for name in self.names(folder)]
        return self.read_frame(self._spark, paths).count()  # reads only the footers

    def _path(self, path: str) -> Any:
        return self._Path(self.url(path))

    def _rename_over(self, source: Any, target: Any) -> None:
        hadoop = _hadoop(self._spark)
        rename = getattr(hadoop, "Options$Rename")
        options = self._spark.sparkContext._gateway.new_array(rename, 1)  # type: ignore[union-attr]
        options[0] = rename.OVERWRITE
        context = hadoop.FileContext.getFileContext(target.toUri(), _configuration(self._spark))
        context.rename(source, target, options)


def _has_jvm(spark: SparkSession) -> bool:
    return "connect" not in type(spark).__module__


def _hadoop(spark: Any) -> Any:
    return spark._jvm.org.apache.hadoop.fs


def _configuration(spark: Any) -> Any:
    return spark._jsc.hadoopConfiguration()


@contextmanager
def _java_errors() -> Iterator[None]:
    """Raise a Java exception as the `OSError` that a local disk would give."""
    try:
        yield
    except Exception as error:
        if (java := getattr(error, "java_exception", None)) is None:
            raise
        missing = java.getClass().getName().endswith("FileNotFoundException")
        raise (FileNotFoundError if missing else OSError)(java.getMessage()) from error
