"""Writing a file whole or not at all."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from copycar.core import CopycarError

StrPath = str | os.PathLike[str]


@contextmanager
def atomic(path: StrPath) -> Iterator[Path]:
    """Yields a scratch path beside `path`, which takes its place only if the block succeeds."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.stem}.{secrets.token_hex(4)}{target.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def check_output(path: StrPath, suffix: str) -> None:
    """Before long work: refuses a path that cannot be written, or where a file of another kind would be lost."""
    target = Path(path)
    if target.is_dir() or (target.exists() and target.suffix.lower() != suffix):
        raise CopycarError(
            f"{path} exists and is no {suffix} file, so it is left alone. Name an output ending in {suffix}."
        )
    folder = next(parent for parent in target.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise CopycarError(f"Cannot write {path}, for {folder} is not a folder that you can write to. Choose another.")
