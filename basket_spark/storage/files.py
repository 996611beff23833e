"""The few file operations that a run folder needs, and their form on a local disk."""

from __future__ import annotations

import ctypes
import os
import secrets
import shutil
import sys
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from basket_spark.errors import InputError, RunError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from basket_spark.blocks import Output


class Files(ABC):
    """The files under one root. Paths are relative to it, with `/` between their parts."""

    def __init__(self, root: str) -> None:
        self.root = root

    def url(self, path: str = "") -> str:
        """The full name of a path, for messages and for other programs."""
        return f"{self.root.removesuffix('/')}/{path}" if path else self.root

    @abstractmethod
    def names(self, folder: str = "") -> list[str]:
        """What is directly in a folder, sorted, with `/` after folders. Empty if there is none."""

    @abstractmethod
    def read(self, path: str) -> bytes:
        """The content of a file. Raises `FileNotFoundError`."""

    @abstractmethod
    def write(self, path: str, content: bytes) -> None:
        """Create or replace a file in one step: readers get the old content or the new."""

    @abstractmethod
    def move(self, source: str, target: str) -> None:
        """Rename a file."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """Remove a file, or with a closing `/` a folder and its content, if it is there."""

    @abstractmethod
    def prune(self, folder: str) -> None:
        """Remove a folder if it is empty."""

    @abstractmethod
    def write_output(self, folder: str, output: Output) -> int:
        """Have Spark's tasks write Parquet files into a new folder. Returns the number of rows."""

    def open(self, path: str) -> pa.NativeFile:
        """A file to read from, which stays readable if the path is then deleted."""
        return pa.BufferReader(self.read(path))

    def move_folder(self, source: str, target: str) -> None:
        """Rename a folder of files, if it is there, to a name that is free."""
        for name in self.names(source):
            self.move(f"{source}/{name}", f"{target}/{name}")

    def swap_in(self, staged: str, folder: str, aside: str) -> None:
        """Put `staged` in the place of `folder`, whose files end in `aside` or in `staged`."""
        self.move_folder(folder, aside)
        self.move_folder(staged, folder)

    def read_frame(self, spark: SparkSession, paths: list[str]) -> DataFrame:
        """Parquet files as a DataFrame."""
        return spark.read.parquet(*(_without_globs(self.url(path)) for path in paths))


class LocalFiles(Files):
    """A folder on this machine, or one mounted on it."""

    def __init__(self, root: str) -> None:
        self.path = Path(root).expanduser().absolute()
        super().__init__(str(self.path))

    def require_writable(self) -> None:
        """Refuse a root that cannot become a folder of ours."""
        nearest = next(path for path in (self.path, *self.path.parents) if path.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file, and a run needs a folder. Use another name.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"You may not write in {nearest}. Use another folder.")

    def names(self, folder: str = "") -> list[str]:
        try:
            with os.scandir(self.path / folder) as entries:
                return sorted(e.name + "/" * e.is_dir(follow_symlinks=False) for e in entries)
        except (FileNotFoundError, NotADirectoryError):
            return []

    def read(self, path: str) -> bytes:
        try:
            return (self.path / path).read_bytes()
        except NotADirectoryError as error:
            raise FileNotFoundError(*error.args) from None

    def open(self, path: str) -> pa.NativeFile:
        return pa.OSFile(self.url(path))

    def write(self, path: str, content: bytes) -> None:
        target = self._placed(path)
        draft = self.path / draft_of(path)
        try:
            draft.write_bytes(content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def move(self, source: str, target: str) -> None:
        (self.path / source).replace(self._placed(target))

    def move_folder(self, source: str, target: str) -> None:
        if (self.path / source).exists():
            self.move(source, target)

    def swap_in(self, staged: str, folder: str, aside: str) -> None:
        if not _exchange(self.path / staged, self.path / folder):
            super().swap_in(staged, folder, aside)

    def delete(self, path: str) -> None:
        if path.endswith("/"):  # a killed driver's JVM may still be writing there
            shutil.rmtree(self.path / path, ignore_errors=True)
        else:
            (self.path / path).unlink(missing_ok=True)

    def prune(self, folder: str) -> None:
        with suppress(OSError):
            (self.path / folder).rmdir()

    def write_output(self, folder: str, output: Output) -> int:
        if output.shares_files:
            return output.write(self.path / folder)
        sent = _observed_write(output.frame(), f"file:{self.url(folder)}")
        rows = 0
        for name in self.names(folder):
            if is_hidden(name):
                self.delete(f"{folder}/{name}")
            else:
                rows += pq.read_metadata(self.path / folder / name).num_rows
        if sent != rows or not self.names(folder):
            raise RunError(
                f"Spark's workers wrote {sent:,} rows, and this machine sees {rows:,} of them. "
                "On a cluster, --out must be on a file system that all machines share."
            )
        return rows

    def read_frame(self, spark: SparkSession, paths: list[str]) -> DataFrame:
        return spark.read.parquet(*(_without_globs(f"file:{self.url(path)}") for path in paths))

    def _placed(self, path: str) -> Path:
        (self.path / path).parent.mkdir(parents=True, exist_ok=True)
        return self.path / path


def is_hidden(name: str) -> bool:
    """Whether Parquet readers pass over a file of this name."""
    return name.startswith((".", "_"))


def draft_of(path: str) -> str:
    """A hidden name beside `path`, under which it is written before it is renamed."""
    folder, slash, name = path.rpartition("/")
    return f"{folder}{slash}.{name}.{secrets.token_hex(4)}.draft"


def write_parquet(frame: DataFrame, url: str) -> None:
    """Write Parquet files and no `_SUCCESS`: the manifest says when a run is complete."""
    frame.write.option("mapreduce.fileoutputcommitter.marksuccessfuljobs", "false").parquet(url)


def _observed_write(frame: DataFrame, url: str) -> int:
    from pyspark.sql import Observation
    from pyspark.sql import functions as F

    seen = Observation()
    write_parquet(frame.observe(seen, F.count("*").alias("rows")), url)
    return int(seen.get["rows"])


def _without_globs(url: str) -> str:
    return "".join(f"\\{sign}" if sign in "*?[]{}\\" else sign for sign in url)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, so that neither name is ever missing, where the system can."""
    rename = sys.platform == "linux" and getattr(ctypes.CDLL(None), "renameat2", None)
    here, exchange = -100, 2  # AT_FDCWD, RENAME_EXCHANGE
    return bool(rename and rename(here, bytes(first), here, bytes(second), exchange) == 0)
