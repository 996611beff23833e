"""Publish the tables of a run folder to a BigQuery dataset."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from typing import Any, NamedTuple

from basket_spark.errors import InputError, RunError
from basket_spark.storage.bigquery_load import Start, load, staging
from basket_spark.storage.bigquery_schema import conflict, declare, fields_of
from basket_spark.storage.google import (
    DATASET_URL,
    THREADS,
    bigquery_client,
    first_retry,
    google_errors,
    library,
)
from basket_spark.storage.saved_run import SavedRun
from basket_spark.tables import TABLES, tables_of

_ROLES = "roles/bigquery.dataEditor on the dataset, and roles/bigquery.jobUser in its project"


class Published(NamedTuple):
    """A table that now holds the rows of a run."""

    table: str
    rows: int
    run_id: str


class Dataset:
    """`bq://project.dataset`, which must exist. With `force`, tables of others are replaced too."""

    def __init__(self, url: str, force: bool) -> None:
        named = re.fullmatch(f"{DATASET_URL}/?", url)
        if named is None:
            raise InputError(f"{url} names no dataset. Write it as bq://project.dataset.")
        self.url, self._force = url, force
        self._NotFound = library("api_core.exceptions").NotFound
        with self._errors():
            self._client = bigquery_client(named["project"])
            try:
                name = f"{named['project']}.{named['dataset']}"
                self._dataset = self._client.get_dataset(name, retry=first_retry())
            except self._NotFound:
                raise InputError(
                    f"There is no dataset {url}. Check the name, or make it with: "
                    f"bq mk --dataset --location=REGION {named['project']}:{named['dataset']}"
                ) from None

    def check(self, verbs: Iterable[str]) -> None:
        """Refuse now if a table that these verbs write belongs to someone else."""
        for verb in verbs:
            for name in tables_of(verb):
                self._require_replaceable(name, [])

    def publish(self, runs: Sequence[SavedRun]) -> list[Published]:
        """Replace each table in one step. Nothing changes until all are checked and staged."""
        tables = {name: run for run in runs for name in run.tables if name in TABLES}
        fields = {name: fields_of(name, run.schema(name)) for name, run in tables.items()}
        for name in tables:
            self._require_replaceable(name, fields[name])
        with staging(runs[0].files.url()) as stage, ThreadPoolExecutor(THREADS) as pool:
            staged = dict(zip(tables, pool.map(stage, tables.values(), tables), strict=True))
            loads = {
                name: pool.submit(self._replace, run, name, fields[name], staged[name])
                for name, run in tables.items()
            }
        failed = {name: error for name, done in loads.items() if (error := done.exception())}
        for name, error in failed.items():
            changed = ", ".join(other for other in tables if other not in failed) or "none"
            raise RunError(
                f"Could not publish {name}. {error}\nReplaced: {changed}. "
                f"Failed: {', '.join(failed)}. Each table is whole; publish again to mend this."
            ) from error
        return [done.result() for done in loads.values()]

    def left_over(self, runs: Sequence[SavedRun]) -> list[str]:
        """Our tables in the dataset that an earlier run of the same verbs wrote, and these lack."""
        lacking = (name for run in runs for name in tables_of(run.verb))
        tables = (self._find(name) for name in lacking if not any(r.has(name) for r in runs))
        return [table.table_id for table in tables if table and not conflict(table, [])]

    def _require_replaceable(self, name: str, fields: list[Any]) -> None:
        if (table := self._find(name)) is None:
            return
        if table.table_type != "TABLE":
            raise InputError(
                f"{self.url}.{name} is a {table.table_type.lower().replace('_', ' ')}, where a "
                "table must go. Drop it, or publish to another dataset. Nothing was changed."
            )
        if (why := conflict(table, fields)) and not self._force:
            raise InputError(
                f"{self.url}.{name} {why}. Publish to another dataset, or pass --force to replace "
                "it and lose its row and column policies. Nothing was changed."
            )

    def _replace(self, run: SavedRun, name: str, fields: list[Any], start: Start) -> Published:
        client = self._client
        with self._errors():
            found = self._find(name)
            new = library("cloud.bigquery").Table(self._dataset.table(name))
            table = found or client.create_table(declare(new, fields), exists_ok=True)
            self._require_replaceable(name, fields)
            fits = not conflict(table, fields)
            known = {field.name for field in table.schema}
            if fits and (added := [field for field in fields if field.name not in known]):
                table.schema = [*table.schema, *added]
                table = client.update_table(table, ["schema"])
            try:
                rows = load(client, start, table, fields, keep_schema=fits)
            except library("api_core.exceptions").ClientError:
                if found is None:  # an empty table would pass for a result
                    client.delete_table(table, not_found_ok=True)
                raise
            if not fits:
                declared = ["schema", "description", "clustering_fields", "labels"]
                client.update_table(declare(client.get_table(table), fields), declared)
        if rows != run.manifest["rows"][name]:
            raise RunError(
                f"BigQuery replaced it with {rows:,} rows, but the run wrote "
                f"{run.manifest['rows'][name]:,}. Its files have been changed since."
            )
        return Published(name, rows, run.id)

    def _find(self, name: str) -> Any:
        with self._errors(), suppress(self._NotFound):
            return self._client.get_table(self._dataset.table(name))
        return None

    def _errors(self) -> AbstractContextManager[None]:
        return google_errors(self.url, _ROLES)
