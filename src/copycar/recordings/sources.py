"""What the readers of other programs' recordings share: limits, text, and image folders."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from copycar import images
from copycar.core import CopycarError, Spec
from copycar.files import open_text
from copycar.recordings.recording import Skipped

MAX_ROWS = 2_000_000
MAX_TEXT_MB = 512
MAX_LINE_CHARS = 2**20
LONG_LINE = f"over the limit of {MAX_LINE_CHARS:,} characters"
MAX_IMAGE_BYTES = 32 * 2**20


class NothingUsable(CopycarError):
    """A recording without a single frame."""


def read_lines(path: Path) -> Iterator[str]:
    """The lines of one of a recording's text files, without the NUL bytes that a power cut leaves."""
    if path.is_symlink() and not _may_follow(path, path.parent, to_namesake=True):
        raise _leads_outside(path)
    with open_text(path, MAX_TEXT_MB) as file:
        check_rows(sum(part.count("\n") for part in iter(lambda: file.read(2**16), "")), path)
        file.seek(0)
        for line in file:
            yield line.replace("\0", "").removesuffix("\n")


def parse_json(text: str) -> Any:
    """None for anything but JSON within the limit of a line."""
    try:
        return json.loads(text) if len(text) <= MAX_LINE_CHARS else None
    except (ValueError, RecursionError):
        return None


def check_rows(count: int, path: Path) -> None:
    if count > MAX_ROWS:
        raise CopycarError(f"{path} is over the limit of {MAX_ROWS:,} rows. Split the recording.")


def _may_follow(link: Path, root: Path, to_namesake: bool) -> bool:
    """People do put a recording together from links, as with `ln -s /disk/laps/IMG .`, and those keep their names."""
    target = Path(os.path.realpath(link))
    return target.is_relative_to(os.path.realpath(root)) or (to_namesake and target.name.lower() == link.name.lower())


def _leads_outside(link: Path) -> CopycarError:
    return CopycarError(
        f"{link} is a link to {os.path.realpath(link)}, outside the recording, and is not followed. "
        f"Copy that here, or rename it to {link.name} and link it again."
    )


class ImageFinder:
    """Finds images by the paths that another machine wrote, and only ever inside the recording's folder.

    A written path is never opened. Its parts are looked up in listings of the folders, whatever their case.
    """

    def __init__(self, root: Path, usual_folder: str) -> None:
        self._root = root
        self._usual = usual_folder.lower()
        self._listings: dict[str, tuple[dict[str, str], dict[str, str]]] = {}
        self._places: dict[str, list[dict[str, str]]] = {}

    def find(self, written: str) -> str | None:
        folder, _, name = written.lower().replace("\\", "/").rpartition("/")
        if folder not in self._places:
            parts = [part for part in folder.split("/") if part][-4:]
            # An archive of the image folder unpacks one level too deep.
            tails = [parts[start:] for start in range(len(parts))] + [[self._usual], [], [self._usual] * 2]
            self._places[folder] = [files for tail in tails if (files := self._files_in(tail))]
        for files in self._places[folder]:
            if name in files:
                return files[name]
        return None

    def _files_in(self, parts: list[str]) -> dict[str, str]:
        files, folders = self._list(str(self._root))
        for part in parts:
            if part not in folders:
                return {}
            files, folders = self._list(folders[part])
        return files

    def _list(self, folder: str) -> tuple[dict[str, str], dict[str, str]]:
        if folder not in self._listings:
            files, folders = {}, {}
            with os.scandir(folder) as entries:
                for entry in entries:
                    if not entry.is_symlink() or self._follows(Path(entry.path)):
                        if entry.is_file():
                            files[entry.name.lower()] = entry.path
                        elif entry.is_dir():
                            folders[entry.name.lower()] = entry.path
            self._listings[folder] = files, folders
        return self._listings[folder]

    def _follows(self, link: Path) -> bool:
        is_image_folder = link.parent == self._root and link.name.lower() == self._usual
        if is_image_folder and not _may_follow(link, self._root, to_namesake=True):
            raise _leads_outside(link)
        return os.path.exists(link) and _may_follow(link, self._root, is_image_folder)


class ImageFiles:
    """A recording's images, as JPEGs of its camera's shape. `find` gives the path for a row and a camera."""

    def __init__(self, find: Callable[[int, int], str | None], centres: list[str], where: Path) -> None:
        self._find = find
        self.size = _usual_size(centres, where)

    def load(self, row: int, camera: int) -> bytes | None:
        try:
            return self._checked(self._find(row, camera))
        except ValueError:
            return None

    def fault(self, row: int) -> str:
        path = self._find(row, 0) or ""
        try:
            images.decode(self._checked(path), (1, 1))
        except ValueError as error:
            return f"{Path(path).name} cannot be used: {error}"
        return f"{Path(path).name} is damaged"

    def _checked(self, path: str | None) -> bytes:
        jpeg = read_image(path or "")
        size = images.size_of(jpeg)
        if not images.same_shape(size, self.size):  # stretched, it would teach another view
            raise ValueError("it is {}x{}, another shape than the others' {}x{}".format(*size, *self.size))
        return jpeg


def read_image(path: str) -> bytes:
    """As a JPEG. Raises ValueError, with the reason, if it cannot be."""
    try:
        with open(path, "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > MAX_IMAGE_BYTES:
                raise ValueError(f"it is over the limit of {MAX_IMAGE_BYTES >> 20} MB")
            content = file.read()
    except OSError as error:
        raise ValueError(error.strerror) from None
    if not content:
        raise ValueError("it is empty")
    return images.as_jpeg(content)


def _usual_size(paths: list[str], where: Path) -> tuple[int, int]:
    """The commonest width and height among a sample of the images, and a larger one if that is not of one mind."""
    sizes: Counter[tuple[int, int]] = Counter()
    why = ""
    for count in (9, 500):
        for path in paths[:: max(1, len(paths) // count)]:
            try:
                sizes[images.size_of(read_image(path))] += 1
            except ValueError as error:
                why = f"{Path(path).name}: {error}"
        if len(sizes) == 1:
            break
    if not sizes:
        raise CopycarError(f"{where} has no readable image ({why}). Copy the images again, as JPEG or PNG.")
    return sizes.most_common(1)[0][0]


def nothing_usable(where: Path, wanted: str, skipped: list[Skipped]) -> NothingUsable:
    reasons = "".join(f"\n  {skip.where}: {skip.why}" for skip in skipped[:3])
    return NothingUsable(f"{where} has no usable frame. Looked for {wanted}.{reasons}")


def without_sides(spec: Spec) -> Spec:
    return replace(spec, camera=replace(spec.camera, sides_m=None))
