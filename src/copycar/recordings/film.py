"""Frames to an mp4 that browsers and phones play."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path

import numpy as np

from copycar import images
from copycar.core import CopycarError, Frame, Progress, no_progress
from copycar.files import StrPath, atomic, check_output
from copycar.recordings import sources
from copycar.recordings.locate import recordings_in
from copycar.recordings.reading import read_all
from copycar.recordings.recording import decoded

COURSE_FPS = 60.0


def write_film(frames: Iterable[Frame], path: StrPath, fps: float) -> int:
    """H.264 at the first frame's size. Returns how many frames it has."""
    import av  # a car's install lacks it
    import cv2

    check_output(path, ".mp4")
    if not 0.1 <= fps <= 1000:
        raise CopycarError(f"{fps} frames a second is out of range. Give 0.1 to 1000.")
    remaining = iter(frames)
    if (first := next(remaining, None)) is None:
        raise CopycarError(f"There is no readable frame to put in {path}.")
    size = first.shape[1] + first.shape[1] % 2, first.shape[0] + first.shape[0] % 2  # H.264 needs even sides
    count = 0
    with atomic(path) as scratch, av.open(str(scratch.absolute()), "w", "mp4", {"movflags": "+faststart"}) as film:
        rate = Fraction(fps).limit_denominator(100)
        stream = film.add_stream("libx264", rate, options={"preset": "superfast", "crf": "21"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = *size, "yuv420p"
        codec.thread_type = "FRAME"  # so that it encodes while the next frames are made
        for frame in chain([first], remaining):
            planes = np.asarray(cv2.cvtColor(images.resize(frame, size), cv2.COLOR_RGB2YUV_I420), np.uint8)
            film.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
            count += 1
        film.mux(stream.encode())
    return count


def make_video(source: StrPath, path: StrPath, fps: float | None = None, progress: Progress = no_progress) -> int:
    """Films a folder of frames, at the course's 60 a second, or what is kept of a recording, at its own rate."""
    files = _frame_files(Path(os.path.expanduser(source)))
    jpegs: Iterable[bytes | None]
    if files:
        count, usual_fps = len(files), COURSE_FPS
        jpegs = map(_jpeg_in, files)
    else:
        recordings = [recording[~recording.excluded] for recording in read_all(source)]
        count, usual_fps = sum(map(len, recordings)), recordings[0].spec.rate_hz
        jpegs = (recording.jpeg(index) for recording in recordings for index in range(len(recording)))

    def frames() -> Iterator[Frame]:
        for done, jpeg in enumerate(jpegs, 1):
            progress("Filming", done / count)
            if (frame := decoded(jpeg)) is not None:
                yield frame

    return write_film(frames(), path, usual_fps if fps is None else fps)


def _jpeg_in(path: str) -> bytes | None:
    try:
        return sources.read_image(path)
    except ValueError:
        return None


def _frame_files(folder: Path) -> list[str]:
    """The images of a folder that is no recording, with frame9 before frame10."""
    names = os.listdir(folder) if os.path.isdir(folder) and not recordings_in(folder) else []
    names = [name for name in names if name.lower().endswith((".jpg", ".jpeg", ".png")) and not name.startswith(".")]
    names.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    finder = sources.ImageFinder(folder, "")
    return [path for name in names if (path := finder.find(name))]
