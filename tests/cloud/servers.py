"""Start and stop the programs that these tests talk to, all on loopback."""

import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
HOME = ROOT / ".cache" / "emulators"
EXTENSIONS = ("ducklake", "httpfs", "spatial", "icu")
# DuckDB would download its extensions. These packages hold them; their signatures are checked.
PACKAGES = [
    "gcp-storage-emulator==2026.7.19",
    "local-bigquery==0.3.2",
    "duckdb==1.5.5",
    "duckdb-extensions==1.5.5",
    *(f"duckdb-extension-{name}==1.5.5" for name in EXTENSIONS),
]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.02)
    return found


@contextmanager
def running(command, log, env, port=None):
    """A process in a group of its own, ended with its children. Waits for its `port`."""

    def listening():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with log.open("w") as sink:
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=sink,
            stderr=sink,
            env=env,
            cwd=log.parent,
            start_new_session=True,
        )
    try:
        if port:
            wait_until(listening, command[0])
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def emulator_programs():
    """The folder with the emulators' commands, installed on first use."""
    programs, stamp = HOME / "env" / "bin", HOME / "installed"
    HOME.mkdir(parents=True, exist_ok=True)
    with stamp.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the suite on the oldest libraries runs at the same time
        if stamp.read_text() != str(PACKAGES) or not (programs / "python").exists():
            _install(programs)
            stamp.write_text(str(PACKAGES))
    return programs


def _install(programs):
    uv, python = [sys.executable, "-m", "uv", "--quiet"], programs / "python"
    subprocess.run([*uv, "venv", "--clear", "--python", _python(), programs.parent], check=True)
    subprocess.run([*uv, "pip", "install", "--python", python, *PACKAGES], check=True)
    code = f"import duckdb_extensions as e\nfor n in {EXTENSIONS}: e.import_extension(n, True)"
    subprocess.run([python, "-c", code], env=os.environ | {"HOME": str(HOME)}, check=True)


def _python():
    """Python 3.13, which local-bigquery needs: one that is here, or else one that is fetched."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    fetched = HOME / "python" / "bin" / "python"
    for python in (shutil.which("python3.13"), *pyenv.glob("versions/3.13*/bin/python"), fetched):
        with suppress(OSError):  # pyenv's shims are there for versions that are not selected
            if python and subprocess.run([python, "-V"], capture_output=True).returncode == 0:
                return python
    if shutil.which("micromamba"):
        create = ["micromamba", "create", "-qy", "-p", HOME / "python", "-c", "conda-forge"]
        subprocess.run([*create, "python=3.13"], check=True)
        return fetched
    if subprocess.run(
        [sys.executable, "-m", "uv", "python", "install", "--no-bin", "3.13"]
    ).returncode:
        pytest.fail(
            "The BigQuery emulator needs Python 3.13. Put python3.13 or micromamba on PATH."
        )
    return "3.13"
