"""Files in Cloud Storage, through google-cloud-storage, where Spark has no connector for it."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from basket_spark.errors import InputError
from basket_spark.storage.files import Files, LocalFiles
from basket_spark.storage.google import THREADS, google_errors, library, storage_client

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from basket_spark.blocks import Output

_ROLES = "roles/storage.objectViewer to read the bucket, and roles/storage.objectUser to write"


class BucketFiles(Files):
    """The objects under `gs://bucket/prefix`."""

    def __init__(self, url: str) -> None:
        named = re.fullmatch(r"(?i:gs)://([a-z0-9][a-z0-9._-]*[a-z0-9])(?:/+(.*?))?/*", url)
        if named is None:
            raise InputError(f"{url} names no bucket. Write it as gs://bucket/folder.")
        self._prefix = named[2] or ""
        super().__init__(f"gs://{named[1]}/{self._prefix}".removesuffix("/"))
        self._NotFound = library("api_core.exceptions").NotFound
        with self._errors():
            self._bucket = storage_client().bucket(named[1])

    def names(self, folder: str = "") -> list[str]:
        prefix = f"{self._key(folder)}/".lstrip("/")
        with self._errors():
            pages = self._bucket.list_blobs(prefix=prefix, delimiter="/")
            keys = [blob.name for blob in pages] + list(pages.prefixes)
        return sorted(key.removeprefix(prefix) for key in keys if key != prefix)

    def read(self, path: str) -> bytes:
        with self._errors(), suppress(self._NotFound):
            return self._blob(path).download_as_bytes()
        raise FileNotFoundError(self.url(path))

    def write(self, path: str, content: bytes) -> None:
        kind = {".json": "application/json", ".html": "text/html"}.get(Path(path).suffix)
        with self._errors():
            self._blob(path).upload_from_string(content, kind or "application/octet-stream")

    def copy(self, source: str, target: str) -> None:
        """Copy an object, inside Cloud Storage."""
        copy, original = self._blob(target), self._blob(source)
        with self._errors():
            token = copy.rewrite(original)[0]
            while token:  # a large object can take several calls
                token = copy.rewrite(original, token=token)[0]

    def move(self, source: str, target: str) -> None:
        self.copy(source, target)
        self.delete(source)

    def move_folder(self, source: str, target: str) -> None:
        each(lambda name: self.move(f"{source}/{name}", f"{target}/{name}"), self.names(source))

    def delete(self, path: str) -> None:
        with self._errors():
            if path.endswith("/"):
                each(self._delete, list(self._bucket.list_blobs(prefix=self._key(path))))
            else:
                self._delete(self._blob(path))

    def prune(self, folder: str) -> None:
        marker = f"{self._key(folder)}/"  # Hadoop's connector keeps an empty object for a folder
        with self._errors():
            blobs = list(self._bucket.list_blobs(prefix=marker, max_results=2))
            if [blob.name for blob in blobs] == [marker]:
                self._delete(blobs[0])

    def write_output(self, folder: str, output: Output) -> int:
        def upload(name: str) -> None:
            self._blob(f"{folder}/{name}").upload_from_filename(local.url(f"table/{name}"))

        with tempfile.TemporaryDirectory(prefix="basket-spark-") as scratch:
            local = LocalFiles(scratch)
            rows = local.write_output("table", output)
            with self._errors():
                each(upload, local.names("table"))
        return rows

    def read_frame(self, spark: SparkSession, paths: list[str]) -> DataFrame:
        local = LocalFiles(self._scratch.name)
        self._download([self._key(path) for path in paths], local.path)
        return local.read_frame(spark, [self._key(path) for path in paths])

    def fetch(self, into: Path) -> Path:
        """Copy the object, folder or glob that the root names. Returns its counterpart here."""
        pattern = self._prefix.split("/") if self._prefix else []
        with self._errors():
            start = re.split(r"[*?[]", self._prefix)[0]
            keys = [blob.name for blob in self._bucket.list_blobs(prefix=start)]

        def matching(same: Callable[[str, str], bool]) -> list[str]:
            return [
                key
                for key in keys
                if len(parts := key.split("/")) >= len(pattern)
                and all(map(same, parts, pattern))
                and parts[-1]
            ]

        wanted = matching(str.__eq__) or matching(fnmatchcase)
        if not wanted:
            raise InputError(f"There is no file at {self.root}. Check the name.")
        self._download(wanted, into / self._bucket.name)
        return into / self._bucket.name / self._prefix

    @cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        """Holds the files of lazy DataFrames for as long as this object lives."""
        return tempfile.TemporaryDirectory(prefix="basket-spark-")

    def _download(self, keys: list[str], into: Path) -> None:
        def download(key: str) -> None:
            if {"", ".", ".."}.intersection(key.split("/")):
                raise InputError(f"The object {key!r} in {self.root} has no valid file name.")
            (into / key).parent.mkdir(parents=True, exist_ok=True)
            self._bucket.blob(key).download_to_filename(str(into / key))

        with self._errors():
            each(download, keys)

    def _delete(self, blob: Any) -> None:
        with suppress(self._NotFound):
            blob.delete()

    def _key(self, path: str) -> str:
        return "/".join(filter(None, (self._prefix, path)))

    def _blob(self, path: str) -> Any:
        return self._bucket.blob(self._key(path))

    def _errors(self) -> AbstractContextManager[None]:
        return google_errors(self.root, _ROLES)


def each(work: Callable[[Any], object], items: Iterable[Any]) -> None:
    """Make one request for each item, several at a time."""
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, items))
