"""What a user sees: results on stdout, progress on stderr. Users' text is never markup."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if code != 10}


def result(text: str = "") -> None:
    """Print a line of the result."""
    _console(stderr=False).print(_plain(text), soft_wrap=True)


def note(text: str) -> None:
    """Print a remark or an error beside the progress."""
    _console(stderr=True).print(_plain(text), soft_wrap=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table of results. Numbers get separators or two decimals, and align right."""
    rows = list(rows)
    grid = Table(box=None, padding=(0, 0, 0, 2))
    for place, name in enumerate(header):
        numeric = any(isinstance(row[place], int | float) for row in rows)
        grid.add_column(_plain(name), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(_plain(_cell(value)) for value in row))
    _console(stderr=False).print(grid)


@contextmanager
def step(label: str, detail: Callable[[], str] = str) -> Iterator[None]:
    """Show that work is going on, with `detail()` kept fresh, and then how long it took."""
    if not sys.stderr.isatty():
        note(f"{label}...")
        yield
        return
    started, spinner = time.monotonic(), Spinner("dots")

    def frame() -> Spinner:
        spinner.update(text=_plain(f"{label}  {time.monotonic() - started:.0f} s  {detail()}"))
        return spinner

    # A descriptor of its own, because stderr is diverted while Spark starts.
    with os.fdopen(os.dup(sys.stderr.fileno()), "w", encoding=sys.stderr.encoding) as screen:
        console = Console(file=screen)
        with Live(console=console, get_renderable=frame, transient=True, redirect_stdout=False):
            yield
    note(f"{label}: {time.monotonic() - started:.1f} s")


def _console(stderr: bool) -> Console:
    console = Console(stderr=stderr, highlight=False)
    if not console.is_terminal:
        console.width = 200
    return console


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.2f}"
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)


def _plain(text: str) -> Text:
    encoding = sys.stdout.encoding or "utf-8"
    return Text(text.translate(_CONTROLS).encode(encoding, "backslashreplace").decode(encoding))
