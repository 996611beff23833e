"""Write a run beside the last one, then put it in that one's place.

Tables are staged in `OUT/_<verb>.incomplete/<run id>/`. A plan lists the old and the new files,
the folders are swapped, and writing the manifest commits the run. Wherever that stops,
`Workspace.settle` makes the table folders agree with the manifest again.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from basket_spark.errors import InputError, RunError
from basket_spark.storage.files import Files, is_hidden
from basket_spark.storage.manifest import RUN_ID, Manifest, describe_run, encode, read_manifest

if TYPE_CHECKING:
    from basket_spark.blocks import Output


def incomplete(verb: str) -> str:
    """The folder that exists only while a run of the verb is unfinished."""
    return f"_{verb}.incomplete"


@dataclass(frozen=True)
class Workspace:
    """Where one unfinished run keeps its tables, and the old ones while it swaps them."""

    files: Files
    verb: str
    run_id: str

    @classmethod
    def all(cls, files: Files, verb: str) -> list[Workspace]:
        """Those of the verb's runs that are going on, or were killed."""
        names = (name.removesuffix("/") for name in files.names(incomplete(verb)))
        return [cls(files, verb, name) for name in names if RUN_ID.fullmatch(name)]

    def path(self, name: str) -> str:
        """A path inside the workspace."""
        return f"{incomplete(self.verb)}/{self.run_id}/{name}"

    def places(self, table: str) -> tuple[str, str]:
        """Where a table is staged, and where its predecessor is set aside."""
        return self.path(table), self.path(f"{table}.old")

    def planned(self) -> dict[str, list[str]]:
        """The files of both runs by table, once the swap may have begun."""
        try:
            return json.loads(self.files.read(self.path("plan.json")))
        except FileNotFoundError:
            return {}

    def settle(self) -> None:
        """Finish the run if its manifest was written, else undo it. Safe to repeat."""
        files = self.files
        planned = self.planned()
        kept = (read_manifest(files, self.verb) or {}).get("files", {}) if planned else {}
        for table, names in planned.items():
            unwanted = set(names) - set(kept.get(table, ()))
            for name in unwanted.intersection(files.names(table)):
                files.delete(f"{table}/{name}")
            for place in self.places(table):
                for name in set(files.names(place)) - unwanted:  # users' files go back too
                    files.move(f"{place}/{name}", f"{table}/{name}")
            files.prune(table)
        for name in files.names():
            if name.startswith(f".{self.verb}.json.") and name.endswith(".draft"):
                files.delete(name)
        files.delete(self.path(""))


class NewRun:
    """A run being written. Nothing that readers see changes before `commit`."""

    def __init__(self, workspace: Workspace, still_held: Callable[[], bool]) -> None:
        self._workspace, self._still_held = workspace, still_held
        self._files, self._verb = workspace.files, workspace.verb
        self.id = workspace.run_id
        self.rows: dict[str, int] = {}

    def write(self, name: str, table: Output | pa.Table) -> int:
        """Stage a table, and return its number of rows. Several threads may call this at once.

        An Arrow table is written by this process, without a Spark job.
        """
        staged = self._workspace.path(name)
        if isinstance(table, pa.Table):
            sink = pa.BufferOutputStream()
            pq.write_table(table, sink)
            self._files.write(
                f"{staged}/part-00000-{self.id}.parquet", sink.getvalue().to_pybytes()
            )
            self.rows[name] = table.num_rows
        else:
            self.rows[name] = self._files.write_output(staged, table)
        return self.rows[name]

    def commit(self, facts: Mapping[str, Any]) -> Manifest:
        """Make the staged tables the verb's tables. Returns the manifest, with `facts` in it."""
        files, workspace = self._files, self._workspace
        old = (read_manifest(files, self._verb) or {}).get("files", {})
        new = {table: files.names(workspace.path(table)) for table in sorted(self.rows)}
        rows = {table: self.rows[table] for table in new}
        manifest = describe_run(self._verb, self.id, facts, rows=rows, files=new)
        self._require_lease()
        require_own(files, new, old)
        plan = {table: old.get(table, []) + new.get(table, []) for table in old | new}
        files.write(workspace.path("plan.json"), encode(plan))
        for table in new:
            staged, aside = workspace.places(table)
            files.swap_in(staged, table, aside)
        self._require_lease()
        files.write(f"{self._verb}.json", encode(manifest))
        return manifest

    def _require_lease(self) -> None:
        if not self._still_held():
            raise RunError(
                f"Another job took over {self._files.url()} while this one was stalled, so this "
                "run was not saved. Run it again."
            )


def require_own(files: Files, tables: Iterable[str], own: Mapping[str, list[str]]) -> None:
    """Refuse table folders that hold other files than `own`: readers would mix them in."""
    top = files.names()
    for table in tables:
        others = [table] if table in top else []
        known = set(own.get(table, ()))
        others += [f"{table}/{n}" for n in files.names(table) if not (n in known or is_hidden(n))]
        if others:
            raise InputError(
                f"{files.url(others[0])} is where the table {table!r} goes, and no complete run "
                "of basket-spark wrote it, so it will not be replaced, even with --overwrite. "
                "Move it away, or use another folder."
            )
