"""What a run has done so far, kept on disk after every change so that it can go on from anywhere."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from copycar.core import CopycarError, End
from copycar.files import atomic

FORMAT = 1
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
        if self.path.exists():
            self._load()
        elif folder.is_file() or any(folder.glob("[!.]*")):
            raise CopycarError(
                f"{folder} is where this run would be kept, and holds something else. Choose another -o."
            )

    def _load(self) -> None:
        try:
            stored = json.loads(self.path.read_text(encoding="utf-8-sig"))
            if stored["format"] > FORMAT:
                raise CopycarError(f"{self.path} has format {stored['format']}, from a newer copycar. Upgrade.")
            self.attempts = [Attempt(**{**one, "end": one["end"] and End(one["end"])}) for one in stored["attempts"]]
            self.data = list(stored["data"])
            before = {key: stored["settings"][key] for key in self.settings}
            if any(Path(attempt.file).name != attempt.file for attempt in self.attempts):
                raise ValueError("a recording outside the folder")
        except (ValueError, LookupError, TypeError) as error:
            raise CopycarError(f"{self.path} is damaged ({error!r}). Restore it, or choose another -o.") from error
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
        with atomic(self.path) as scratch:
            scratch.write_text(json.dumps(stored), encoding="utf-8")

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
