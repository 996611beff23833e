"""A run folder: Parquet tables in `OUT/<table>/`, and a manifest `OUT/<verb>.json` a verb."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from basket_spark import terminal
from basket_spark.errors import InputError, RunError
from basket_spark.storage.files import Files, LocalFiles
from basket_spark.storage.lease import lease
from basket_spark.storage.manifest import Manifest, new_run_id, read_manifest
from basket_spark.storage.new_run import NewRun, Workspace, incomplete, require_own
from basket_spark.storage.places import needs_spark, open_files
from basket_spark.storage.saved_run import RunReplaced, SavedRun
from basket_spark.tables import TABLES, tables_of

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

T = TypeVar("T")

_READ_ATTEMPTS = 20
_NO_ROOM = re.compile(
    r"No space left on device|Disk quota exceeded|File too large|DiskSpace quota .* is exceeded"
)


class RunFolder:
    """A local path, a `gs://` URL or, given a session, a URL of any Hadoop file system."""

    def __init__(self, url: str | os.PathLike[str], spark: SparkSession | None = None) -> None:
        self.url, self._spark = os.fspath(url), spark

    @cached_property
    def files(self) -> Files:
        """The files themselves."""
        return open_files(self.url, self._spark)

    def manifest(self, verb: str) -> Manifest | None:
        """The record of the verb's last complete run, or None."""
        return read_manifest(self.files, verb)

    def run(self, verb: str) -> SavedRun:
        """The verb's last complete run. Reading it raises `RunReplaced` once it is gone."""
        if manifest := self.manifest(verb):
            return SavedRun(self.files, manifest)
        unfinished = self.files.names(incomplete(verb))
        why = ": one is still being written, or was killed" if unfinished else ""
        raise InputError(
            f"{self.url} holds no complete {verb} run{why}. "
            f"Make one with: basket-spark {verb} INPUT --out {self.url}"
        )

    def runs(self) -> list[SavedRun]:
        """The last complete run of each verb that has one."""
        verbs = dict.fromkeys(table.verb for table in TABLES.values())
        return [SavedRun(self.files, found) for verb in verbs if (found := self.manifest(verb))]

    def consistently(self, verb: str, read: Callable[[SavedRun], T]) -> T:
        """What `read` makes of one run. It starts again if that run is replaced under it."""
        for _ in range(_READ_ATTEMPTS - 1):
            with suppress(RunReplaced):
                return read(self.run(verb))
        return read(self.run(verb))

    def check(self, verb: str, overwrite: bool) -> None:
        """Refuse now what `replace` would refuse later. Silent where only Spark could tell."""
        if self._spark is None and needs_spark(self.url):
            return
        if isinstance(self.files, LocalFiles):
            self.files.require_writable()
        manifest = self.manifest(verb)
        if manifest and not overwrite:
            raise InputError(
                f"{self.url} already holds tables written by {verb} ({manifest['finished']}). "
                "Pass --overwrite to replace them, or use another folder."
            )
        if not Workspace.all(self.files, verb):  # else files may be in passing; `replace` looks
            try:
                require_own(self.files, tables_of(verb), manifest["files"] if manifest else {})
            except InputError:
                if not Workspace.all(self.files, verb) and self.manifest(verb) == manifest:
                    raise

    @contextmanager
    def replace(self, verb: str, overwrite: bool) -> Iterator[NewRun]:
        """A new run of the verb. Unless it is committed, the folder stays as it was."""
        self.check(verb, overwrite)
        workspace = Workspace(self.files, verb, new_run_id())
        with full_disk(self.url), lease(self.files, incomplete(verb), workspace.run_id) as held:
            for killed in Workspace.all(self.files, verb):
                terminal.note(f"Clearing away the unfinished {verb} run {killed.run_id}.")
                killed.settle()
            self.check(verb, overwrite)
            try:
                yield NewRun(workspace, held)
            finally:
                if held():  # else the folder, and this workspace, are another job's to settle
                    workspace.settle()

    def write_files(self, contents: Mapping[str, bytes]) -> None:
        """Write each file in one step, or none of them if that would lose someone's work.

        A hidden file beside each holds the digests of what was last written under its name.
        """
        records = {name: self._record(name, content) for name, content in contents.items()}
        with full_disk(self.url):
            for name, content in contents.items():
                self.files.write(f".{name}.sha256", records[name])
                self.files.write(name, content)

    def _record(self, name: str, content: bytes) -> bytes:
        """The digests of the new content and of the old, which must be of our making."""
        digests = [hashlib.sha256(content).hexdigest()]
        with suppress(FileNotFoundError):
            digests.append(hashlib.sha256(self.files.read(name)).hexdigest())
        known = digests[:1]
        with suppress(FileNotFoundError):
            known += self.files.read(f".{name}.sha256").decode().split()
        if digests[-1] not in known:
            raise InputError(
                f"{self.files.url(name)} was not written by basket-spark, or has been edited "
                "since, so it will not be replaced. Rename it or move it away."
            )
        return "\n".join(digests).encode()


@contextmanager
def full_disk(out: str) -> Iterator[None]:
    """Turn a full disk, as Python, Spark or Hadoop report it, into a short message."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError | RunError) or not (said := _NO_ROOM.search(str(error))):
            raise
        raise RunError(
            f"The disk is full ({said[0]}), either that of {out} or Spark's scratch disk "
            "(SPARK_LOCAL_DIRS). The last complete run is untouched. Free some space and run again."
        ) from error
