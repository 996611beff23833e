"""`report`: from a run folder to the dashboard and the cross-sell sheet."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import TYPE_CHECKING

from basket_spark import terminal
from basket_spark.options.report import ReportFolder, ReportOptions
from basket_spark.options.verbs import Settings
from basket_spark.pipeline.folders import opened
from basket_spark.report.page import render
from basket_spark.report.page_data import PageData
from basket_spark.report.results import Results
from basket_spark.report.sheet import CSV, sheet_files
from basket_spark.storage.run_folder import RunFolder

if TYPE_CHECKING:
    from basket_spark.pipeline.job import Job

_PAGE = "report.html"


def main(settings: Settings) -> None:
    """Run the verb."""
    with opened(settings[ReportFolder].out) as folder:
        write_report(folder, settings[ReportOptions])


def step(job: Job) -> None:
    """Report on what the job's earlier steps wrote."""
    write_report(job.folder, job.settings[ReportOptions])


def write_report(folder: RunFolder, options: ReportOptions) -> None:
    """Write the page and the sheet into the folder, and print where."""
    with terminal.step("Building the report"), ExitStack() as stack:
        results, previous = Results(folder), None
        if options.compare:
            earlier = stack.enter_context(opened(options.compare))
            for each in (folder, earlier):
                each.run("mine")  # refuses a folder with no pairs to compare
            previous = Results(earlier).mined
        data = PageData(results, previous)
        csv = options.csv or CSV in folder.files.names()  # or it would keep an old run's figures
        with ThreadPoolExecutor(1) as pool:  # the sheet's work is Arrow's and zlib's
            sheets = pool.submit(sheet_files, results, options.partners, csv)
            page, left_out = render(data, options)
            files, cut = sheets.result()

    folder.write_files({_PAGE: page, **files})
    terminal.result(f"Dashboard: {folder.files.url(_PAGE)} ({len(page) / 1e6:.1f} MB)")
    for name in files:
        terminal.result(f"Cross-sell sheet: {folder.files.url(name)}")
    for sentence in (*left_out, *cut):
        terminal.note(sentence)
