"""Python files that the user names: a net, a reward or a study. What a stored file names is never run."""

from __future__ import annotations

import runpy
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from copycar.core import CopycarError


def names_code(name: str) -> bool:
    """Whether a name has the form file.py:Thing."""
    return ".py:" in name


@contextmanager
def running(path: str, remedy: str) -> Iterator[dict[str, Any]]:
    """Yields what the file defines. A failure, there or in the block that tries it out, is put as the file's."""
    if not Path(path).is_file():
        raise CopycarError(f"There is no file {path!r}. {remedy}")
    try:
        yield runpy.run_path(path)
    except Exception as error:  # whatever the user's code does
        raise CopycarError(f"{path} failed with {error!r}. {remedy}") from error
