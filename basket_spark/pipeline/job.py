"""What the steps of one batch command share: the session, the input and the run folder."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property, reduce
from importlib import import_module
from operator import or_
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from basket_spark import terminal
from basket_spark.blocks import Output, plain_errors
from basket_spark.inputs.read import Input, Needs, check_input, read_input
from basket_spark.inputs.summary import print_input
from basket_spark.options.batch import OutputOptions, SparkOptions
from basket_spark.options.declare import Options
from basket_spark.options.inputs import InputOptions
from basket_spark.options.publish import TargetOptions
from basket_spark.options.verbs import Settings
from basket_spark.pipeline.publish import check_targets, publish
from basket_spark.pipeline.session import spark_session, task_progress
from basket_spark.storage.run_folder import RunFolder, full_disk
from basket_spark.storage.sources import Sources, check_sources, opened_sources

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class Job:
    """One command's work on Spark. The input is read once, when a step first needs it."""

    def __init__(self, spark: SparkSession, settings: Settings, needs: Needs) -> None:
        self.spark, self.settings = spark, settings
        self.needs = self._all_needs = needs  # those of the current step, and of all steps
        self._inputs: dict[Needs, Input] = {}
        self.timings: dict[str, float] = {}
        self.held = ExitStack()  # copies of the input, which Spark may need again until the end

    @property
    def input(self) -> Input:
        """The baskets, the catalogue and the ledger.

        Steps share one reading, except of an event log or of histories, where mining and
        training do not count the same baskets.
        """
        shared = self._read(self._all_needs)
        return shared if shared.suits(self.needs) else self._read(self.needs)

    @cached_property
    def folder(self) -> RunFolder:
        """The run folder named by `--out`."""
        return RunFolder(self.settings[OutputOptions].out, self.spark)

    @contextmanager
    def step(self, label: str) -> Iterator[None]:
        """Show progress under `label`, and record the time for the manifest."""
        started = time.monotonic()
        with terminal.step(label, lambda: task_progress(self.spark)), plain_errors():
            yield
        self.timings[label] = round(time.monotonic() - started, 3)

    def save(
        self,
        verb: str,
        options: Options,
        tables: Mapping[str, Output | pa.Table],
        facts: Mapping[str, Any],
    ) -> dict[str, Any]:
        """Replace the verb's tables and write its manifest, with `facts` in it. Returns that."""
        settings = dataclasses.asdict(self.settings[InputOptions]) | dataclasses.asdict(options)
        with self.folder.replace(verb, self.settings[OutputOptions].overwrite) as run:
            for name, table in tables.items():
                with self.step(f"Writing {name}"):
                    run.write(name, table)
            timings, self.timings = self.timings, {}
            return run.commit(
                {
                    "settings": settings,
                    "reading": self.input.reading,
                    "ledger": self.input.ledger,
                    "baskets": self.input.baskets.count,
                    **facts,
                    "timings": timings,
                }
            )

    def release(self) -> None:
        """Free the persisted input."""
        for read in self._inputs.values():
            read.baskets.release()

    @cached_property
    def _sources(self) -> Sources:
        return self.held.enter_context(opened_sources(self.spark, self.settings[InputOptions]))

    def _read(self, needs: Needs) -> Input:
        if needs not in self._inputs:
            with self.step("Reading the input"):
                options, lines, catalog = self._sources
                read = read_input(self.spark, options, needs, lines=lines, catalog=catalog)
            self._inputs[needs] = read
            print_input(read)
        return self._inputs[needs]


@contextmanager
def started(settings: Settings, needs: Needs) -> Iterator[Job]:
    """A job on a running session, unless the input is refused before that."""
    check_sources(settings[InputOptions])
    check_input(settings[InputOptions], needs)
    with spark_session(settings[SparkOptions]) as spark:
        job = Job(spark, settings, needs)
        try:
            with job.held:
                yield job
        finally:
            job.release()


def run_steps(settings: Settings, steps: Mapping[str, Callable[[Job], None]]) -> None:
    """Run the steps, keyed by verb, on one reading of the input."""
    output = settings[OutputOptions]
    modules = {verb: import_module(f"{__package__}.{verb}") for verb in steps}
    needs = {verb: module.NEEDS for verb, module in modules.items() if hasattr(module, "NEEDS")}
    for verb in needs:
        RunFolder(output.out).check(verb, output.overwrite)
    targets = settings[TargetOptions]
    check_targets(targets, needs)
    with started(settings, reduce(or_, needs.values(), Needs())) as job, full_disk(output.out):
        for verb in needs:  # again, for the file systems that only Spark reaches
            job.folder.check(verb, output.overwrite)
        for verb, step in steps.items():
            job.needs = needs.get(verb, job.needs)
            step(job)
        publish(job.folder, targets, needs)
