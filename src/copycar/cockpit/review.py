"""Trimming and labelling a recording in the browser. Frames are counted from 0 here; edits are kept by row."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from aiohttp import web

from copycar.access import LOOPBACK
from copycar.cockpit.server import Server
from copycar.cockpit.units import usual_unit
from copycar.cockpit.worker import Worker
from copycar.core import Command, CopycarError
from copycar.files import StrPath
from copycar.recordings import Edit, Recording, add_edit, read
from copycar.recordings.recording import runs
from copycar.vehicles.network import parse

if TYPE_CHECKING:
    from copycar.model import Model

COLUMNS = {"steer": "<f4", "speed": "<f4", "episode": "<i4", "command": "i1", "excluded": "u1", "predicted": "<f4"}
MOST_DISAGREEMENTS = 50
SAME_MOMENT_S = 2.0


class Review:
    """A recording of any kind, open for editing, with a model's steering to compare if one is given."""

    def __init__(self, data: StrPath | Recording, model: Model | None = None) -> None:
        recording = data if isinstance(data, Recording) else read(data)
        self.recording = replace(recording, excluded=recording.excluded.copy(), command=recording.command.copy())
        self.model = model
        if model:
            model.check_camera(recording.spec.camera.width, recording.spec.camera.height)
        self.predicted = np.full(len(recording), np.nan, np.float32)
        self._unpredicted = np.full(len(recording), model is not None)
        self._undoings: list[list[Edit]] = []
        self._editing = threading.Lock()
        self._findings: asyncio.Task[dict[str, Any]] | None = None
        self._worker: Worker | None = None

    def serve(self, host: str = LOOPBACK, port: int | None = None) -> Server:
        """The page, for a `with` block. Its `link` is the address to open."""
        return Server("review", self._add_routes, host, port)

    def edit(self, kind: Any, first: int, last: int, command: Command = Command.FOLLOW) -> None:
        """Excludes, restores or gives a command to the frames from first to last, both included."""
        recording = self.recording
        if not 0 <= first <= last < len(recording):
            raise CopycarError(f"Frames {first} to {last} are not among this recording's {len(recording)}.")
        rows = recording.row[first : last + 1]
        with self._editing:
            before = (recording.command if kind == "command" else recording.excluded)[first : last + 1].copy()
            self._apply(Edit(kind, rows[0], rows[-1], command))
            self._undoings.append(
                [
                    Edit(kind if kind == "command" else "exclude" if was else "restore", rows[a], rows[b - 1], was)
                    for was in np.unique(before).tolist()
                    for a, b in runs(before == was)
                ]
            )

    def undo(self) -> None:
        """Takes back the latest edit, by adding its opposite."""
        with self._editing:
            if self._undoings:
                for edit in self._undoings[-1]:
                    self._apply(edit)
                self._undoings.pop()

    def _apply(self, edit: Edit) -> None:
        add_edit(self.recording.path, edit)
        frames = slice(*self._frames(edit.first_row, edit.last_row))
        if edit.command is not None:
            self.recording.command[frames] = edit.command
            self._unpredicted[frames] |= bool(self.model and self.model.takes_commands)
        else:
            self.recording.excluded[frames] = edit.kind == "exclude"

    def _frames(self, first_row: int, last_row: int) -> list[int]:
        """Where those rows start and stop."""
        return np.searchsorted(self.recording.row, [first_row - 1, last_row], "right").tolist()

    def predict(self, most: int | None = None) -> int:
        """Runs the model on frames that it has not seen with their present command. Returns how many."""
        todo = np.flatnonzero(self._unpredicted)[:most]
        for index in todo:
            if self.model and (frame := self.recording.frame(index)) is not None:
                self.predicted[index] = self.model(frame, Command(self.recording.command[index]))
            self._unpredicted[index] = False
        return len(todo)

    def disagreements(self) -> list[int]:
        """The frames where the model is furthest from the label, worst first, one for each moment."""
        gap = np.where(self.recording.labelled, np.abs(self.predicted - self.recording.steer), np.nan)
        gap, near = np.nan_to_num(gap, nan=-1), round(SAME_MOMENT_S * self.recording.spec.rate_hz)
        worst: list[int] = []
        while len(worst) < MOST_DISAGREEMENTS and gap.max() >= 0:
            worst.append(int(gap.argmax()))
            gap[max(0, worst[-1] - near) : worst[-1] + near + 1] = -1
        return worst

    def _add_routes(self, app: web.Application) -> None:
        app.router.add_get("/recording", self._get_summary)
        app.router.add_get(f"/column/{{name:{'|'.join(COLUMNS)}}}", self._get_column)
        app.router.add_get("/frame/{index:[0-9]{1,12}}", self._get_frame)
        app.router.add_get("/disagreements", self._get_disagreements)
        app.router.add_get("/findings", self._get_findings)
        app.router.add_post("/edits", self._post_edit)
        app.router.add_post("/undo", self._post_undo)
        app.cleanup_ctx.append(self._running)

    async def _running(self, app: web.Application) -> AsyncIterator[None]:
        async def keep_predicting() -> None:
            while self.model:
                if not await asyncio.to_thread(self.predict, 128):
                    await asyncio.sleep(0.2)

        predicting = asyncio.create_task(keep_predicting())
        yield
        predicting.cancel()
        if self._worker:
            self._worker.close()

    async def _get_summary(self, request: web.Request) -> web.Response:
        recording = self.recording
        return web.json_response(
            {
                "name": recording.name,
                "frames": len(recording),
                "rate": recording.spec.rate_hz,
                "unit": usual_unit(recording.spec),
                "model": self.model.path.name if self.model else None,
                "predictedShare": 1 - float(self._unpredicted.mean()),
                "canUndo": bool(self._undoings),
            }
        )

    async def _get_column(self, request: web.Request) -> web.Response:
        name = request.match_info["name"]
        values = self.predicted if name == "predicted" else getattr(self.recording, name)
        return web.Response(body=values.astype(COLUMNS[name]).tobytes())

    async def _get_frame(self, request: web.Request) -> web.Response:
        index = int(request.match_info["index"])
        if index >= len(self.recording):
            raise web.HTTPNotFound
        return web.Response(body=await asyncio.to_thread(self.recording.jpeg, index), content_type="image/jpeg")

    async def _get_disagreements(self, request: web.Request) -> web.Response:
        return web.json_response(self.disagreements())

    async def _get_findings(self, request: web.Request) -> web.Response:
        """Null until the doctor, who starts at the first asking, has finished."""
        self._findings = self._findings or asyncio.create_task(self._examine())
        return web.json_response(self._findings.result() if self._findings.done() else None)

    async def _examine(self) -> dict[str, Any]:
        self._worker = worker = Worker()
        try:
            findings = await asyncio.to_thread(worker.run, "findings", data=str(self.recording.path))
        except CopycarError as error:
            return {"findings": [], "trouble": str(error)}
        finally:
            worker.close()
        for finding in findings:
            places = (self._frames(*rows) for rows in finding["ranges"])
            finding["ranges"] = [[start, stop - 1] for start, stop in places if start < stop]
        return {"findings": findings}

    async def _post_edit(self, request: web.Request) -> web.Response:
        match parse(await request.read()):
            case {"kind": str(kind), "first": float(first), "last": float(last)} as asked if (
                first.is_integer()
                and last.is_integer()
                and isinstance(turn := asked.get("command", 0.0), float)
                and turn in list(Command)
            ):
                return await self._save(request, lambda: self.edit(kind, int(first), int(last), Command(int(turn))))
        raise web.HTTPBadRequest(text="An edit has a kind, a first frame and a last frame.")

    async def _post_undo(self, request: web.Request) -> web.Response:
        return await self._save(request, self.undo)

    async def _save(self, request: web.Request, change: Callable[[], None]) -> web.Response:
        try:
            await asyncio.to_thread(change)
        except CopycarError as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        return await self._get_summary(request)
