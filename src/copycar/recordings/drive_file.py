"""Our own recording: one SQLite file a drive, with plain columns and whole JPEG frames."""

from __future__ import annotations

import json
import os
import sqlite3
import stat
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from shutil import disk_usage
from time import time as now
from typing import Any

import numpy as np

from copycar.core import Action, Command, CopycarError, End, Observation, Spec, Step, Truth
from copycar.files import CannotWrite, StrPath, atomic, writing
from copycar.formats import MALFORMED, check_format, checked_spec, parsing
from copycar.recordings import clock, sources
from copycar.recordings.recording import CENTRE, LEFT, RIGHT, Recording, decoded

FORMAT = 1
APPLICATION_ID = 0x43434152  # "CCAR"
COMPANIONS = ("-wal", "-shm", "-journal")  # what SQLite keeps beside a file
JOURNAL_SIGNATURE = bytes.fromhex("d9d505f920a163d7")
LIVE_S = 60  # a recorder that has written nothing for longer was most likely killed
REMEDY = "Copy it again, with any -wal file that lies beside it."
SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE about (spec TEXT NOT NULL);
CREATE TABLE steps (
    row INTEGER PRIMARY KEY, episode INTEGER NOT NULL, time REAL, speed REAL, command INTEGER NOT NULL,
    proposed_steer REAL, proposed_throttle REAL, label_steer REAL, label_throttle REAL,
    applied_steer REAL, applied_throttle REAL, reward REAL, ending TEXT,
    distance_m REAL, offset_m REAL, x REAL, y REAL, on_kerb INTEGER, off_road INTEGER, intervened INTEGER,
    laps REAL, junctions INTEGER, junctions_correct INTEGER
);
CREATE TABLE images (row INTEGER, camera INTEGER, jpeg BLOB NOT NULL, PRIMARY KEY (row, camera));
CREATE TABLE edits (made REAL, kind TEXT, first_row INTEGER, last_row INTEGER, command INTEGER);
"""
INSERT_STEP = f"INSERT INTO steps VALUES ({', '.join('?' * 23)})"
INSERT_IMAGE = "INSERT INTO images VALUES (?, ?, ?)"
INSERT_EDIT = "INSERT INTO edits VALUES (?, ?, ?, ?, ?)"
_TRUTH: dict[str, type] = {
    **dict.fromkeys(("distance_m", "offset_m", "x", "y"), float),
    **dict.fromkeys(("on_kerb", "off_road", "intervened"), bool),
    "laps": float,
    **dict.fromkeys(("junctions", "junctions_correct"), int),
}


def create(path: Path, spec: Spec) -> None:
    """An empty recording, which appears whole and never in the place of another file."""
    described = json.dumps(spec.to_dict(), default=lambda number: number.item())
    try:
        checked_spec(json.loads(described))
    except MALFORMED as error:
        raise CopycarError(f"{spec.name} cannot be recorded: {error}. Mend its Spec.") from None
    with atomic(path) as scratch:
        with saving(path), closing(sqlite3.connect(scratch)) as db:
            db.executescript(f"PRAGMA synchronous = OFF; {SCHEMA}")
            db.execute("INSERT INTO about VALUES (?)", [described])
            db.commit()
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            raise CopycarError(f"{path} exists already, and is never overwritten. Choose another name.") from None
        for leftover in COMPANIONS:  # of a deleted namesake, which SQLite would play back
            Path(f"{path}{leftover}").unlink(missing_ok=True)


@contextmanager
def saving(path: Path) -> Iterator[None]:
    """As `writing`, for SQLite's refusals too."""
    with writing(path):
        try:
            yield
        except sqlite3.OperationalError as error:
            raise CannotWrite("", str(error)) from error


def connect(path: Path, access: str) -> sqlite3.Connection:
    # With a slash more on each side, SQLite takes a Windows share's server for part of the path.
    uri = path.absolute().as_uri()
    uri = uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)
    db = sqlite3.connect(f"{uri}?{access}", timeout=10, check_same_thread=False, uri=True)
    db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, sources.MAX_IMAGE_BYTES)
    return db


def _is_unfinished(path: Path) -> bool:
    """Still being recorded, or left by a recorder that was killed."""
    return os.path.exists(f"{path}-wal")


def _is_live(path: Path) -> bool:
    try:
        return abs(now() - os.path.getmtime(f"{path}-wal")) < LIVE_S
    except OSError:
        return False


def _connect_to_read(path: Path) -> sqlite3.Connection:
    may_write = os.access(path.parent, os.W_OK)
    if may_write and os.path.exists(f"{path}-journal"):  # an edit is being saved, or must be rolled back
        return connect(path, "mode=rw")
    if _is_unfinished(path) and (os.path.exists(f"{path}-shm") or (may_write and disk_usage(path).free > 2**17)):
        return connect(path, "mode=ro")
    # As immutable, a file needs no lock and nothing made beside it, so a read-only folder or a full disk will do.
    return connect(path, "immutable=1")


def _check_companions(path: Path) -> None:
    """SQLite would wait for ever on a pipe, and would delete a file that the end of a journal names."""
    for companion in (Path(f"{path}{ending}") for ending in COMPANIONS):
        with suppress(OSError):  # there is none, or its writer has just tidied it away
            foreign = not stat.S_ISREG(companion.lstat().st_mode)
            if not foreign and companion.name.endswith("-journal"):
                with companion.open("rb") as journal:
                    journal.seek(-len(JOURNAL_SIGNATURE), os.SEEK_END)
                    foreign = journal.read() == JOURNAL_SIGNATURE
            if foreign:
                raise CopycarError(f"{companion} was not made by copycar, and leads outside the recording. Delete it.")


@contextmanager
def opened(path: Path, to_write: bool = False) -> Iterator[sqlite3.Connection]:
    """A connection to a file that is ours, whole and of a known version."""
    not_ours = (
        f"{path} is not a recording, or is cut short. "
        "Give a .drive file, a Udacity folder or its CSV, or a Donkeycar tub."
    )
    if not path.is_file():
        raise CopycarError(not_ours)
    _check_companions(real := path.resolve())
    with parsing(path, REMEDY, sqlite3.Error):
        try:
            with closing(connect(real, "mode=rw") if to_write else _connect_to_read(real)) as db:
                if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                    raise CopycarError(not_ours)
                check_format(db.execute("PRAGMA user_version").fetchone()[0], FORMAT, path, "recording")
                if not _is_unfinished(real) and real.stat().st_size % db.execute("PRAGMA page_size").fetchone()[0]:
                    raise ValueError("it ends in the middle of a page")
                if db.execute("SELECT 1 FROM sqlite_master WHERE type IN ('view', 'trigger')").fetchone():
                    raise ValueError("it holds queries, which copycar does not run")
                yield db
        except sqlite3.Error as error:
            name = getattr(error, "sqlite_errorname", "")
            if name == "SQLITE_NOTADB":
                raise CopycarError(not_ours) from None
            if name.startswith(("SQLITE_CANTOPEN", "SQLITE_BUSY", "SQLITE_FULL", "SQLITE_READONLY", "SQLITE_IOERR")):
                raise CopycarError(f"Cannot use {path} ({error}). Check its permissions and the free space.") from None
            raise


def step_values(row: int, episode: int, step: Step) -> tuple[Any, ...]:
    """For INSERT_STEP. Everything is made a plain number, since SQLite would store NumPy's as blobs."""
    seen = step.observation
    actions = [
        value
        for action in (step.proposed, step.label, step.applied)
        for value in ((None, None) if action is None else (action.steer, action.throttle))
    ]
    truth = [_plain(getattr(step.truth, name, None), kind) for name, kind in _TRUTH.items()]
    observed = float(seen.time), _plain(seen.speed, float), int(seen.command)
    return (row, episode, *observed, *actions, _plain(step.reward, float), _plain(step.end, str), *truth)


def _plain(value: Any, kind: type) -> Any:
    return None if value is None else kind(value)


class _Images:
    """Loads JPEGs from any thread."""

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self._idle: list[sqlite3.Connection] = []
        weakref.finalize(self, self._close, self._idle)

    @staticmethod
    def _close(connections: list[sqlite3.Connection]) -> None:
        for db in connections:
            db.close()

    def __call__(self, row: int, camera: int) -> bytes | None:
        try:
            db, keep = self._idle.pop(), True
        except IndexError:
            # A connection kept to a live file would stop its recorder from tidying the -wal away.
            db, keep = None, not _is_live(self._path)
        try:
            db = db or _connect_to_read(self._path)
            found = db.execute("SELECT jpeg FROM images WHERE row = ? AND camera = ?", (row, int(camera))).fetchall()
        except (sqlite3.Error, UnicodeError):
            found = []
        if db and keep:
            self._idle.append(db)
        elif db:
            db.close()
        return found[0][0] if found and isinstance(found[0][0], bytes) else None


def read_drive(path: Path) -> Recording:
    with opened(path) as db:
        (spec_text,) = db.execute("SELECT spec FROM about").fetchone()
        spec = checked_spec(json.loads(spec_text))
        sources.check_rows(db.execute("SELECT count(*) FROM steps").fetchone()[0], path)
        columns = "row, episode, time, command, label_steer, applied_steer, applied_throttle, speed"
        steps = db.execute(f"SELECT {columns} FROM steps ORDER BY row")
        parts = [np.array(part, np.float64) for part in iter(lambda: steps.fetchmany(10_000), [])]
        if not parts:
            raise sources.nothing_usable(path, "recorded steps", [])
        table = np.concatenate(parts).T
        if not ((table[:2] >= 0) & (table[:2] < 2**32)).all() or (np.diff(table[0]) <= 0).any():
            raise ValueError("its steps are wrongly numbered")
        has_sides = db.execute("SELECT 1 FROM images WHERE camera > 0 LIMIT 1").fetchone() is not None
    row = table[0].astype(np.int64)
    time = clock.fill_clock(table[2], row, spec.rate_hz)
    episode = clock.episodes_of(time, np.diff(table[1]) != 0, spec.rate_hz)
    label, applied, throttle = np.where(np.abs(table[4:7]) <= 1, table[4:7], np.nan).astype(np.float32)
    return Recording(
        path=path,
        kind="copycar",
        spec=spec if has_sides else sources.without_sides(spec),
        row=row,
        time=clock.running_on(time, episode, least_break_s=1 / spec.rate_hz),
        episode=episode,
        steer=label,
        applied=applied,
        throttle=throttle,
        speed=np.where(np.abs(table[7]) < 1e6, table[7], np.nan).astype(np.float32),
        command=np.where(np.isin(table[3], list(Command)), table[3], 0).astype(np.int8),
        excluded=np.zeros(len(row), bool),
        load=_Images(path),
    )


def read_steps(path: StrPath) -> Iterator[tuple[int, Step]]:
    """Each row's number and the whole step as it was appended, without edits. Damaged frames are left out."""
    load, last_episode = _Images(Path(path)), None
    with opened(Path(path)) as db:
        for row, episode, time, speed, command, *values in db.execute("SELECT * FROM steps ORDER BY row"):
            jpeg, left, right = (load(row, camera) for camera in (CENTRE, LEFT, RIGHT))
            image, *both = map(decoded, (jpeg, left, right))
            if image is None:
                continue
            sides = None if both[0] is None or both[1] is None else (both[0], both[1])
            seen = Observation(image, time, speed, Command(command), episode != last_episode, sides, jpeg)
            proposed, label = (None if values[at] is None else Action(*values[at : at + 2]) for at in (0, 2))
            known = {name: _plain(value, kind) for (name, kind), value in zip(_TRUTH.items(), values[8:], strict=True)}
            truth = None if known["on_kerb"] is None else Truth(**known)
            last_episode = episode
            yield row, Step(seen, proposed, label, Action(*values[4:6]), truth, values[6], _plain(values[7], End))
