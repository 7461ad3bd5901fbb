"""Reading a file within a limit, and writing one whole or not at all."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from copycar.core import CopycarError

StrPath = str | os.PathLike[str]

SQLITE_SIGNATURE = b"SQLite format 3\0"
KNOWN_SUFFIXES = {
    *(".onnx", ".safetensors", ".h5", ".hdf5", ".keras", ".tflite", ".pt", ".pth", ".pkl"),
    *(".drive", ".csv", ".catalog", ".json", ".edits", ".toml", ".track", ".py"),
    *(".mp4", ".avi", ".mov", ".mkv", ".webm", ".gif", ".html", ".pdf", ".png", ".jpg"),
}
# What TextEdit, word processors and web pages put in the place of plain characters.
PLAIN = str.maketrans("\u201c\u201d\u201e\u2018\u2019\u2212\u2013\xa0", '"""\'\'-- ')


class CannotWrite(CopycarError):
    """The disk is full, or refuses."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


@contextmanager
def reading(path: StrPath) -> Iterator[None]:
    """Puts the system's refusal to read into words."""
    try:
        yield
    except OSError as error:
        raise CopycarError(
            f"{error.filename or path} cannot be read ({error.strerror}). Check the path and its permissions."
        ) from error


@contextmanager
def writing(path: StrPath) -> Iterator[None]:
    """Puts the system's refusal to write into words, which name `path` rather than any scratch file."""
    try:
        yield
    except (OSError, CannotWrite) as error:
        reason = error.reason if isinstance(error, CannotWrite) else error.strerror or str(error)
        raise CannotWrite(
            f"Cannot write {path} ({reason}). Free some disk space, or choose a place that you can write to.", reason
        ) from error


def check_size(path: StrPath, most_mb: int) -> None:
    """Also refuses a pipe or a device, which might never end."""
    if not os.path.isfile(path):
        raise CopycarError(f"{path} cannot be read: there is no file there. Check the path.")
    if os.path.getsize(path) > most_mb * 2**20:
        raise CopycarError(f"{path} is over the limit of {most_mb} MB. Is it the right file?")


@contextmanager
def open_text(path: StrPath, most_mb: int) -> Iterator[IO[str]]:
    """UTF-8. Other bytes are replaced, which is harmless in the comments and folder names where they turn up."""
    check_size(path, most_mb)
    with reading(path), open(path, encoding="utf-8-sig", errors="replace") as file:
        if (start := file.read(8)).startswith("\ufffd\ufffd") and "\0" in start:
            raise CopycarError(f'{path} is saved as UTF-16, or "Unicode text". Save it again as UTF-8.')
        file.seek(0)
        yield file


def read_text(path: StrPath, most_mb: int) -> str:
    with open_text(path, most_mb) as file:
        return file.read()


def scratch_name(path: Path) -> str:
    """Hidden, and short enough to be allowed wherever `path` is."""
    return f".{path.stem[:40]}.{secrets.token_hex(4)}{path.suffix[:16]}"


@contextmanager
def atomic(path: StrPath) -> Iterator[Path]:
    """Yields a scratch path beside `path`, which takes its place only if the block succeeds."""
    target = Path(path)
    scratch = target.parent / scratch_name(target)
    try:
        with writing(path):
            target.parent.mkdir(parents=True, exist_ok=True)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            _spare_recording(target)
            scratch.replace(target)
    finally:
        with suppress(OSError):
            scratch.unlink()


def check_output(path: StrPath, suffix: str) -> None:
    """Before long work: refuses a path that cannot be written, or where a file of another kind would be lost."""
    target = Path(path)
    with writing(path):
        if target.exists() and not (target.is_file() and target.suffix.lower() == suffix):
            raise CopycarError(
                f"{path} exists and is no {suffix} file, so it is left alone. Name an output ending in {suffix}."
            )
        if target.suffix.lower() in KNOWN_SUFFIXES - {suffix}:
            raise CopycarError(f"{path} would be a {suffix} file, so give it a name that ends in {suffix}.")
        _spare_recording(target)
        folder = next(parent for parent in target.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise CopycarError(f"Cannot write {path}, for {folder} is not a folder that you can write to. Choose another.")


def _spare_recording(path: Path) -> None:
    """A recording may have any name, run.mp4 included."""
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(SQLITE_SIGNATURE)) == SQLITE_SIGNATURE:
                raise CopycarError(f"{path} is a recording, and is never overwritten. Choose another name.")
