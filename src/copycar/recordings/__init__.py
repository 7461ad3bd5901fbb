"""Recordings: our own file, Udacity's logs and Donkeycar's tubs."""

from copycar.recordings.drive_file import read_steps
from copycar.recordings.edits import Edit, add_edit, read_edits
from copycar.recordings.reading import read, read_all
from copycar.recordings.recorder import FrameFolder, Recorder, StepWriter, open_recorder
from copycar.recordings.recording import CENTRE, LEFT, RIGHT, Recording, Skipped

__all__ = [
    "CENTRE",
    "LEFT",
    "RIGHT",
    "Edit",
    "FrameFolder",
    "Recorder",
    "Recording",
    "Skipped",
    "StepWriter",
    "add_edit",
    "open_recorder",
    "read",
    "read_all",
    "read_edits",
    "read_steps",
]
