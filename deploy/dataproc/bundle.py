"""Build what a cluster needs: the package, its libraries for one image, and the launcher."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]

# For each image: its Python, and the file that pins libraries to suit its Spark.
IMAGES = {"2.3": ("3.11", HERE / "libraries-2.3.txt"), "3.0": ("3.12", None)}
FILES = ("launch.py", "basket_spark.zip", "libraries.zip")


def build(folder: Path, image: str, python: str | None = None) -> str:
    """Write the bundle's three files. Returns a name that changes whenever they do."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(HERE / "launch.py", folder)
    pack_package(folder / "basket_spark.zip")
    with tempfile.TemporaryDirectory() as libraries:
        _install(Path(libraries), image, python)
        _pack(folder / "libraries.zip", Path(libraries), Path(libraries))
    digest = hashlib.sha256()
    for name in FILES:
        with (folder / name).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"{image}-{digest.hexdigest()[:12]}"


def pack_package(archive: Path) -> None:
    """The package as a zip for `--py-files`."""
    _pack(archive, ROOT / "basket_spark", ROOT)


def _install(folder: Path, image: str, python: str | None) -> None:
    """Install wheels for the cluster's Linux and Python, whatever this machine has."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    wanted = project["dependencies"] + project["optional-dependencies"]["gcp"]
    version, pins = IMAGES[image]
    command = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--target", str(folder)]
    command += ["--python", sys.executable, "--python-version", python or version]
    command += ["--python-platform", "x86_64-manylinux_2_28", "--only-binary", ":all:"]
    command += ["--constraints", str(pins)] if pins else []
    command += [one for one in wanted if not one.startswith("pyspark")]  # the cluster has its own
    subprocess.run(command, check=True)
    shutil.rmtree(folder / "bin", ignore_errors=True)  # scripts that name this machine's Python


def _pack(archive: Path, folder: Path, base: Path) -> None:
    """Zip a folder without caches or libraries' own tests. Equal files give equal bytes."""
    with zipfile.ZipFile(archive, "w") as packed:
        for path in sorted(folder.rglob("*")):
            name = path.relative_to(base)
            if path.is_file() and not {"__pycache__", "tests"}.intersection(name.parts):
                entry = zipfile.ZipInfo(name.as_posix())
                entry.external_attr = 0o100755 << 16
                packed.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED, compresslevel=1)
