"""Finding input files, and opening them or parts of them on this machine."""

from __future__ import annotations

import glob
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urlparse

import pyarrow as pa

from basket_spark.environment import connected, submitted
from basket_spark.errors import InputError

_COMPRESSIONS = {
    rb"\x1f\x8b": "gzip",
    rb"BZh[1-9](1AY|\x17rE)": "bz2",
    rb"\x28\xb5\x2f\xfd": "zstd",
}
_NOT_DATA = (".md", ".crc", ".pdf", ".html", ".toml", ".py", ".log")


@dataclass(frozen=True)
class File:
    """A file on every worker's disk, or one whose `content` Spark has fetched."""

    path: str
    size: int
    content: bytes | None = None
    partition: tuple[tuple[str, str], ...] = ()  # from folders like store=12

    def raw(self) -> pa.NativeFile:
        """The bytes as they are stored."""
        if self.content is not None:
            return pa.BufferReader(self.content)
        try:
            return pa.OSFile(self.path)
        except FileNotFoundError:
            raise InputError(
                f"{self.path} has gone, or is not on every worker. On a cluster, put the input "
                "on shared storage and give its URL."
            ) from None
        except PermissionError:
            raise InputError(f"No permission to read {self.path}.") from None

    def compression(self) -> str | None:
        """The codec that the file is packed with."""
        with self.raw() as raw:
            start = raw.read(8)
        return next((name for magic, name in _COMPRESSIONS.items() if re.match(magic, start)), None)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, unpacked."""
        codec = self.compression()
        try:
            with self.raw() as raw:
                yield io.BufferedReader(pa.CompressedInputStream(raw, codec) if codec else raw)
        except OSError as error:
            raise InputError(f"{self.path} is damaged or cut short: {error}") from None

    def read(self, start: int, size: int) -> bytes:
        """Some of the stored bytes."""
        with self.raw() as raw:
            return raw.read_at(size, start) if start < self.size else b""


def is_remote(path: str) -> bool:
    """Whether only Spark can find this path."""
    scheme = urlparse(path).scheme
    if len(scheme) > 1 and path.startswith(f"{scheme}:/"):
        return scheme != "file"
    # The cluster's default file system may have a path that this machine lacks.
    return (submitted() or connected()) and not _matches(path)


def list_files(paths: Sequence[str]) -> list[File]:
    """The files in these files, folders and globs, each once."""
    found: dict[Path, File] = {}
    for path in paths:
        matches = _matches(path)
        if not matches:
            raise InputError(f"No file or folder matches {path}.")
        for match in matches:
            for file in _walk(match) if match.is_dir() else [match]:
                if not file.is_file():
                    raise InputError(f"{file} is no regular file. Save the data to one first.")
                partition = partition_of(file.relative_to(match).as_posix())
                listed = File(str(file.absolute()), file.stat().st_size, None, partition)
                found.setdefault(file.resolve(), listed)
    if not any(file.size for file in found.values()):
        raise InputError(f"{', '.join(paths)} is empty.")
    return [file for file in found.values() if file.size]


def partition_of(path: str) -> tuple[tuple[str, str], ...]:
    """The columns that the folders of a path stand for."""
    pairs = (folder.split("=", 1) for folder in path.split("/")[:-1] if "=" in folder)
    return tuple((k, unquote(v).replace("__HIVE_DEFAULT_PARTITION__", "")) for k, v in pairs)


def is_data(name: str) -> bool:
    """Whether a file or folder in an input folder is read."""
    name = name.lower()
    aside = name.startswith((".", "_", "~$")) or name in ("thumbs.db", "desktop.ini")
    about = re.match(r"readme|licen[sc]e([.-]|$)", name)
    return not (aside or about or name.endswith(_NOT_DATA))


def _matches(path: str) -> list[Path]:
    local = Path(unquote(urlparse(path).path) if path.startswith("file:/") else path).expanduser()
    if local.exists():
        return [local]
    matches = map(Path, sorted(glob.glob(str(local), recursive=True)))  # noqa: PTH207
    return [match for match in matches if all(map(is_data, {*match.parts} - {*local.parts}))]


def _walk(folder: Path) -> list[Path]:
    if (folder / "_delta_log").exists() or (folder / ".hoodie").exists():
        raise InputError(
            f"{folder} is a table whose files also hold deleted rows. Read it as table:NAME."
        )
    entries = [entry for entry in sorted(folder.iterdir()) if is_data(entry.name)]
    return [file for entry in entries for file in (_walk(entry) if entry.is_dir() else [entry])]
