"""Keeping steps without holding up the loop: it only enqueues, and one thread encodes and writes."""

from __future__ import annotations

import errno
import os
import queue
import shutil
import sqlite3
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Self

import numpy as np

from copycar import images
from copycar.core import UDACITY, CopycarError, Spec, Step
from copycar.files import CannotWrite, StrPath
from copycar.recordings import clock, drive_file, sources
from copycar.recordings.edits import Edit
from copycar.recordings.locate import owners_of
from copycar.recordings.recording import runs

QUEUE_BYTES = 64 * 2**20
COMMIT_S = 0.25  # leaves the queue and the sync three quarters of the second that a kill may cost
COMMIT_BYTES = 8 * 2**20
ERASABLE_FRAMES = 20_000

SideJpegs = Sequence[bytes | None]
Queued = tuple[int, int, Step, SideJpegs] | Edit  # a row, its episode, its step and its side frames


class StepWriter(ABC):
    """A context manager that keeps steps. Its methods may be called from any thread.

    Should the disk fall behind, `append` waits for it, except on a real-time vehicle, where it counts the frame as
    `dropped`. Should the disk fill, `append` raises CopycarError, and what was written stays readable.
    """

    def __init__(self, path: StrPath, spec: Spec, may_drop: bool | None = None) -> None:
        self.path = Path(path)
        self.spec = spec
        self.frames = 0
        self.dropped = 0
        self._may_drop = spec.real_time if may_drop is None else may_drop
        step_bytes = spec.camera.width * spec.camera.height * (9 if spec.camera.sides_m else 3)
        self._room = threading.Semaphore(min(512, max(8, QUEUE_BYTES // step_bytes)))
        self._queue: queue.SimpleQueue[Queued | None] = queue.SimpleQueue()
        self._lock = threading.RLock()
        self._episode, self._cut = -1, True
        self._last_time = 0.0
        self._kept: deque[tuple[int, float]] = deque(maxlen=ERASABLE_FRAMES)  # rows, and the time that each took
        self._erased: list[list[tuple[int, float]]] = []
        self._failure: Exception | None = None
        self._failure_told = self._closed = False
        with drive_file.saving(self.path):
            self._open()
        self._writer = threading.Thread(target=self._write_all, name="copycar recorder", daemon=True)
        self._writer.start()

    def append(self, step: Step, side_jpegs: SideJpegs = ()) -> None:
        """`side_jpegs`, left and right, saves encoding the side frames again."""
        self._raise_failure()
        if self._closed:
            raise CopycarError(f"The recording {self.path} is closed.")
        if not self._room.acquire(blocking=not self._may_drop):
            self.dropped += 1
            self.cut()
            return
        seen = step.observation
        # Copied, because a camera may draw the next frame into the same memory.
        image = seen.image if seen.jpeg else seen.image.copy()
        sides = seen.sides and (seen.sides[0].copy(), seen.sides[1].copy())
        step = replace(step, observation=replace(seen, image=image, sides=sides))
        with self._lock:
            starts = self._cut or seen.resumed
            self._episode += bool(starts)
            self._queue.put((self.frames, self._episode, step, side_jpegs))
            took = seen.time - self._last_time
            self._kept.append((self.frames, took if not starts and 0 < took < 1 else 1 / self.spec.rate_hz))
            self.frames, self._last_time, self._cut = self.frames + 1, seen.time, step.end is not None

    def cut(self) -> None:
        """The next step starts a new episode."""
        with self._lock:
            self._cut = True

    def erase(self, seconds: float) -> int:
        """Excludes the last seconds that are still kept, so a second call goes further back. Returns the frames."""
        with self._lock:
            erased = []
            while self._kept and seconds > 1e-6:
                erased.append(self._kept.pop())
                seconds -= erased[-1][1]
            if erased:
                self._erased.append(erased[::-1])
                self._edit("exclude", self._erased[-1])
                self.cut()
            return len(erased)

    def undo_erase(self) -> int:
        """Restores what the latest erase took. Returns the frames."""
        with self._lock:
            restored = self._erased.pop() if self._erased else []
            self._edit("restore", restored)
            self._kept = deque(sorted([*self._kept, *restored]), ERASABLE_FRAMES)
            return len(restored)

    def close(self) -> None:
        """Returns once everything is on the disk."""
        if not self._closed:
            self._closed = True
            self._queue.put(None)
        self._writer.join()
        if not self._failure_told:
            self._raise_failure()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _edit(self, kind: Any, frames: list[tuple[int, float]]) -> None:
        if frames:
            rows = np.array([row for row, _ in frames])
            for start, stop in runs(np.isin(np.arange(rows[0], rows[-1] + 1), rows)):
                self._queue.put(Edit(kind, rows[0] + start, rows[0] + stop - 1))

    def _raise_failure(self) -> None:
        if self._failure is None:
            return
        self._failure_told = True
        if isinstance(self._failure, OSError | sqlite3.Error):
            reason = getattr(self._failure, "strerror", None) or str(self._failure)
            raise CannotWrite(
                f"Recording to {self.path} has stopped ({reason}). What came before is kept. "
                "Free some disk space, or record to another disk.",
                reason,
            )
        raise self._failure

    def _write_all(self) -> None:
        due, ended = 0.0, False
        while not ended:
            item = None
            with suppress(queue.Empty):
                item = self._queue.get(timeout=COMMIT_S / 5)
                ended = item is None
            try:
                if self._failure is None:
                    if item is not None:
                        self._write(item)
                    if (ended or time.monotonic() >= due) and self._commit():
                        due = time.monotonic() + COMMIT_S
            except Exception as failure:  # told to the loop; the queue is still emptied, so that nobody waits
                self._failure = failure
            if isinstance(item, tuple):
                self._room.release()
        self._finish()

    @abstractmethod
    def _open(self) -> None: ...

    @abstractmethod
    def _write(self, item: Queued) -> None: ...

    def _commit(self) -> bool:
        """Makes what was written last. Returns whether there was anything."""
        return False

    def _finish(self) -> None:  # noqa: B027
        """Lets go of the file, whatever has gone wrong."""


class Recorder(StepWriter):
    """Writes our own recording file, which must not exist yet. If no step is appended, no file is left."""

    def _open(self) -> None:
        drive_file.create(self.path, self.spec)
        self._pending: dict[str, list[tuple[Any, ...]]] = {}
        self._pending_bytes, self._has_steps = 0, False
        self._db = drive_file.connect(self.path, "mode=rw")
        try:
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;")
            self._db.execute("SELECT * FROM about").fetchall()  # makes the -wal, by which readers know a live file
        except sqlite3.Error as error:
            self._finish()
            message = f"Cannot record to {self.path} ({error}). Use a local disk with free space."
            raise CannotWrite(message, str(error)) from None

    def _write(self, item: Queued) -> None:
        if isinstance(item, Edit):
            self._pending.setdefault(drive_file.INSERT_EDIT, []).append(item.values())
            return
        row, episode, step, side_jpegs = item
        if row >= sources.MAX_ROWS:
            self._commit()
            raise CopycarError(f"{self.path} has reached the limit of {sources.MAX_ROWS:,} frames. Start another.")
        seen = step.observation
        jpegs = [seen.jpeg or images.encode(seen.image), *(side_jpegs or map(images.encode, seen.sides or ()))]
        self._pending.setdefault(drive_file.INSERT_STEP, []).append(drive_file.step_values(row, episode, step))
        for camera, jpeg in enumerate(jpegs):
            if jpeg:
                self._pending.setdefault(drive_file.INSERT_IMAGE, []).append((row, camera, jpeg))
                self._pending_bytes += len(jpeg)
        if self._pending_bytes > COMMIT_BYTES:
            self._commit()

    def _commit(self) -> bool:
        if not self._pending:
            return False
        # Stopping just short of a full disk leaves the room to finish the file.
        if shutil.disk_usage(self.path.parent).free < 3 * self._pending_bytes + 2**17:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        with self._db:
            for statement, rows in self._pending.items():
                self._db.executemany(statement, rows)
        self._has_steps = True
        # So that the file is whole even if it is copied without its -wal after a kill.
        self._db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        self._pending, self._pending_bytes = {}, 0
        return True

    def _finish(self) -> None:
        for _ in range(20):  # a reader may be in the middle of a frame
            with suppress(sqlite3.Error):
                self._db.execute("PRAGMA journal_mode = DELETE").fetchall()
                break
            time.sleep(0.01)
        self._db.close()
        if not self._has_steps:
            for ending in ("", *drive_file.COMPANIONS):
                with suppress(OSError):
                    os.remove(f"{self.path}{ending}")


class FrameFolder(StepWriter):
    """Writes frames named by their time, as the Udacity course's script does. It never deletes or overwrites."""

    def __init__(self, path: StrPath, spec: Spec = UDACITY) -> None:
        super().__init__(path, spec)

    def _open(self) -> None:
        if self.path.is_file():
            raise CopycarError(f"{self.path} is a file, and is never overwritten. Choose another name.")
        self.path.mkdir(parents=True, exist_ok=True)
        if owners_of(self.path):
            raise CopycarError(f"{self.path} belongs to a recording, which is never altered. Choose another folder.")
        # A simulator's clock runs ahead of the wall's, and new frames must sort after those already here.
        times = clock.times_in_names(os.listdir(self.path))
        latest = times[times < clock.LATEST_S].max(initial=0)
        self._stamp = max(datetime.now(), clock.EPOCH + timedelta(seconds=latest + clock.BREAK_S))
        self._stamped_time: float | None = None

    def erase(self, seconds: float) -> int:
        """A folder of frames has no edits."""
        return 0

    def _write(self, item: Queued) -> None:
        assert not isinstance(item, Edit)
        seen = item[2].observation
        waited = 0 if self._stamped_time is None else seen.time - self._stamped_time
        self._stamp += timedelta(seconds=waited if 0.001 < waited < 3600 else 0.001)
        self._stamped_time = seen.time
        jpeg = seen.jpeg or images.encode(seen.image)
        while True:
            path = self.path / f"{clock.time_in_name(self._stamp)}.jpg"
            try:
                with path.open("xb") as file:
                    file.write(jpeg)
                return
            except FileExistsError:
                self._stamp += timedelta(milliseconds=1)
            except OSError:
                path.unlink(missing_ok=True)  # half a frame
                raise


def open_recorder(path: StrPath, spec: Spec) -> StepWriter:
    """Our own file for a name such as run.drive, and a folder of frames for a name without a suffix."""
    is_file = Path(path).suffix[1:].isalpha() and not os.path.isdir(path)
    return Recorder(path, spec) if is_file else FrameFolder(path, spec)
