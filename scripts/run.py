"""Set up a clone and run it, on a machine that has only Python.

    python3 scripts/run.py demo [ARGUMENTS]     the demo, into out/demo
    python3 scripts/run.py test [ARGUMENTS]     all tests; arguments go to pytest

Python packages go into .venv, at the versions in constraints.txt. Programs that are missing come
from the system's package manager, through sudo if need be.
"""

import hashlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BIN = ROOT / ".venv" / "bin"

# For each package manager: the commands that install, and the package for each need.
MANAGERS = {
    "apt-get": (
        [["update"], ["install", "-y", "--no-install-recommends"]],
        {
            "java": "openjdk-21-jre-headless openjdk-17-jre-headless",
            "redis-server": "redis-server",
            "chromium": "chromium",
            "venv": "python3-venv",
        },
    ),
    "dnf": (
        [["install", "-y"]],
        {"java": "java-21-openjdk-headless", "redis-server": "redis", "chromium": "chromium"},
    ),
    "brew": (
        [["install"]],
        {"java": "temurin@21", "redis-server": "redis", "chromium": "chromium"},
    ),
}


def main(task: str, arguments: list[str]) -> None:
    programs = ["redis-server", "chromium", "openssl"] if task == "test" else []
    missing = [name for name in programs if not shutil.which(name)]
    missing += [] if java_version() >= 17 else ["java"]
    missing += [] if importlib.util.find_spec("ensurepip") else ["venv"]
    if missing:
        install_programs(missing)
    install_packages("demo,test" if task == "test" else "demo")
    if task == "demo":
        run(BIN / "basket-spark", "demo", "--out", ROOT / "out" / "demo", "--overwrite", *arguments)
    elif arguments:
        run(BIN / "python", "-m", "pytest", *arguments)
    else:
        run_all_tests()


def run_all_tests() -> None:
    """Run the tests in two lanes at once, since one leaves the cores half idle."""
    marked = [BIN / "python", "-m", "pytest", "-m"]
    beside = [[ROOT / "scripts" / "test-oldest"], [*marked, "cluster"]]
    with tempfile.TemporaryFile("w+") as log:
        with subprocess.Popen([*marked, "not cluster"], cwd=ROOT) as most:
            others = [subprocess.run(step, cwd=ROOT, stdout=log, stderr=log) for step in beside]
        log.seek(0)
        print(f"\nOn the oldest libraries, then on a cluster:\n{log.read()}", end="")
    sys.exit(any(done.returncode for done in [most, *others]))


def java_version() -> int:
    """The major version of the Java that Spark would start, or 0."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=str(Path(home, "bin")) if home else None)
    said = subprocess.run([java, "-version"], capture_output=True, text=True).stderr if java else ""
    found = re.search(r'version "(\d+)', said)
    return int(found[1]) if found else 0


def install_programs(needs: list[str]) -> None:
    manager = next(filter(shutil.which, MANAGERS), None)
    if manager is None:
        sys.exit(f"Please install {', '.join(needs)} (Java 17 or 21), then run this again.")
    (*preparations, install), packages = MANAGERS[manager]
    sudo = ["sudo"] if manager != "brew" and os.geteuid() else []
    print(f"Installing {', '.join(needs)} with {manager}", file=sys.stderr)
    for preparation in preparations:
        run(*sudo, manager, *preparation)
    for need in needs:
        # Releases differ in which Java they offer, so a need may list several packages to try.
        commands = ([*sudo, manager, *install, name] for name in packages.get(need, need).split())
        if all(subprocess.run(command).returncode for command in commands):
            sys.exit(f"{manager} could not install {need}. Install it, then run this again.")


def install_packages(extras: str) -> None:
    """Install the project into .venv, unless these extras are there at the declared versions."""
    declared = b"".join(
        (ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")
    )
    stamp = BIN.parent / f"installed-{hashlib.sha256(declared + extras.encode()).hexdigest()[:12]}"
    if stamp.exists():
        return
    print("Installing Python packages into .venv", file=sys.stderr)
    if not (BIN / "pip").exists():
        run(sys.executable, "-m", "venv", BIN.parent)
    run(BIN / "python", "-m", "pip", "install", "-q", "-c", "constraints.txt", "-e", f".[{extras}]")
    stamp.touch()


def run(*command: object) -> None:
    if code := subprocess.run([str(part) for part in command], cwd=ROOT).returncode:
        sys.exit(code)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("basket_spark needs Python 3.11 or later.")
    if sys.argv[1:2] not in (["demo"], ["test"]):
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
