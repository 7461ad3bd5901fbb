"""What a run has done so far, kept on disk after every change so that it can go on from anywhere."""

from __future__ import annotations

import json
import os
import re
from dataclasses import asdict, dataclass, field
from math import isfinite
from pathlib import Path
from typing import Any

from copycar.core import CopycarError, End
from copycar.files import atomic, read_text
from copycar.formats import check_format, parsing

FORMAT = 1
MAX_MB = 512
TEST_RUNS, FINISHES_TO_SOLVE = 10, 9


@dataclass
class Attempt:
    """One run along the track: an episode to learn from, or a greedy run that only tests."""

    episode: int  # for a test, the episodes that came before it
    test: bool
    file: str
    end: End | None = None  # None if it was broken off
    late_s: float = 0.0  # how long before the last frame the end really came
    seconds: float = 0.0
    metres: float | None = None
    helped: bool = False  # someone took over
    paces: list[float | None] = field(default_factory=list)  # the learner's, by frame; None where someone else drove

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Attempt:
        attempt = cls(**{**fields, "end": None if fields["end"] is None else End(fields["end"])})
        numbers = [attempt.late_s, attempt.seconds, *(n for n in (attempt.metres, *attempt.paces) if n is not None)]
        if not re.fullmatch(r"[\w-]+\.drive", attempt.file):
            raise ValueError("it names a recording outside its folder")
        if not (isinstance(attempt.episode, int) and isinstance(attempt.paces, list) and all(map(isfinite, numbers))):
            raise ValueError(f"the numbers of {attempt.file} are wrong")
        return attempt

    @property
    def passed(self) -> bool:
        """A road with no end in sight is passed by staying on it until the time is up."""
        return self.end in (End.FINISHED, End.TIMEOUT) and not self.helped


@dataclass(frozen=True)
class Test:
    """The greedy runs after some episode."""

    episode: int
    runs: list[Attempt]

    @property
    def passes(self) -> int:
        return sum(run.passed for run in self.runs)

    @property
    def solved(self) -> bool:
        return self.passes >= FINISHES_TO_SOLVE

    @property
    def decided(self) -> bool:
        """Each run costs a walk, so a test stops once its result is plain, and at once if its first run fails."""
        return self.solved or not self.runs[0].passed or len(self.runs) - self.passes > TEST_RUNS - FINISHES_TO_SOLVE


class Journal:
    """`settings` are those that the run cannot go on without."""

    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        self.folder, self.settings = folder, settings
        self.path = folder / "journal.json"
        self.attempts: list[Attempt] = []
        self.data: list[str] = []
        self._saved = self._saving = self._on_disk()
        if self._saved is not None:
            self._load(self._saved)
        elif folder.is_file() or any(folder.glob("[!.]*")):
            raise CopycarError(
                f"{folder} is where this run would be kept, and holds something else. Choose another -o."
            )

    def _on_disk(self) -> str | None:
        return read_text(self.path, MAX_MB) if self.path.exists() else None

    def _load(self, text: str) -> None:
        with parsing(self.path, "Restore it, or choose another -o."):
            stored = json.loads(text)
            check_format(stored["format"], FORMAT, self.path, "journal")
            self.attempts = list(map(Attempt.from_dict, stored["attempts"]))
            self.data = list(map(os.fspath, stored["data"]))
            before = {key: stored["settings"][key] for key in self.settings}
            if not isinstance(before.get("start") or "", str):
                raise ValueError("it does not say what the run started from")
        if not self.attempts:
            return
        for key, value in self.settings.items():
            if value not in (None, before[key]):
                raise CopycarError(
                    f"{self.folder} holds a run whose {key} is {before[key]}, not {value}. To go on with it, give the "
                    f"same {key}. To start afresh, choose another -o, or delete that folder."
                )
        self.settings = before

    def save(self) -> None:
        attempts = [asdict(attempt) for attempt in self.attempts]
        stored = {"format": FORMAT, "settings": self.settings, "data": self.data, "attempts": attempts}
        if self._on_disk() not in (self._saved, self._saving, None):
            raise CopycarError(f"Another run is using {self.folder}. Let that one go on, or choose another -o.")
        self._saving = json.dumps(stored)  # Ctrl-C may come just before or just after it takes the file's place
        with atomic(self.path) as scratch:
            scratch.write_text(self._saving, encoding="utf-8")
        self._saved = self._saving

    def open_attempt(self, test: bool) -> Attempt:
        """Written down before the car moves, so that a recording which a dead battery cuts short is found again."""
        episode = len(self.episodes) + (not test)
        stem = f"{'test' if test else 'episode'}-{episode:03}"
        names = (f"{stem}{f'-{n}' if test or n > 1 else ''}.drive" for n in range(1, 10_000))
        self.attempts.append(Attempt(episode, test, next(name for name in names if not (self.folder / name).exists())))
        self.save()
        return self.attempts[-1]

    @property
    def episodes(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if not attempt.test]

    @property
    def tests(self) -> list[Test]:
        runs = [attempt for attempt in self.attempts if attempt.test and attempt.end]
        return [Test(n, [run for run in runs if run.episode == n]) for n in sorted({run.episode for run in runs})]

    @property
    def latest_test(self) -> Test | None:
        """The test since the last episode, if one has begun."""
        return next((test for test in self.tests if test.episode == len(self.episodes)), None)

    @property
    def episodes_to_solve(self) -> int | None:
        return next((test.episode for test in self.tests if test.solved), None)
