"""The one way in which kernels are compiled."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast
from zipimport import zipimporter

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, and keep the machine code on disk for other workers and runs."""
    loader, cached = function.__globals__.get("__loader__"), True
    if isinstance(loader, zipimporter):
        # For a zip, Numba insists on a home folder, which a cluster's workers often lack, and keys
        # its cache by the zip's path, which differs for each. A plain copy has neither fault.
        copy = _plain_copy(loader, function.__module__)
        cached = copy is not None
        function.__code__ = function.__code__.replace(co_filename=copy or loader.archive)
    compiled: Any = numba.njit(cache=cached, nogil=True, error_model="numpy")(function)
    # Numba would pickle the kernel's code for a task, and compile that again in every worker.
    compiled.__reduce_ex__ = lambda _: function.__name__
    return cast(F, compiled)


@cache
def _plain_copy(loader: zipimporter, module: str) -> str | None:
    """The module's source in a private folder that is the same for equal zips, if possible."""
    try:
        home = Path(tempfile.gettempdir(), f"basket-spark-kernels-{os.getuid()}")
        home.mkdir(mode=0o700, exist_ok=True)
        if home.lstat().st_uid != os.getuid():  # the cache holds code that will be run
            return None
        copy = home / _digest(loader.archive) / f"{module}.py"
        copy.parent.mkdir(exist_ok=True)
        if not copy.exists():  # Numba's cache notes the file's time, so it is written only once
            copy.with_suffix(f".{os.getpid()}").write_text(loader.get_source(module) or "", "utf-8")
            copy.with_suffix(f".{os.getpid()}").replace(copy)
        return str(copy)
    except (OSError, AttributeError):  # nowhere to write, or Windows
        return None


@cache
def _digest(archive: str) -> str:
    return hashlib.sha256(Path(archive).read_bytes()).hexdigest()[:20]
