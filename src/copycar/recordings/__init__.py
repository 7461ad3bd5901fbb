"""Recordings: our own file, Udacity's logs and Donkeycar's tubs."""

from copycar.recordings.reading import read, read_all
from copycar.recordings.recording import CENTRE, LEFT, RIGHT, Recording, Skipped

__all__ = ["CENTRE", "LEFT", "RIGHT", "Recording", "Skipped", "read", "read_all"]
