"""Driving, recording, correcting and labelling, with a person at a browser."""

from copycar.cockpit.chart import Chart
from copycar.cockpit.controls import Key, Mode, Press
from copycar.cockpit.live import Cockpit

__all__ = ["Chart", "Cockpit", "Key", "Mode", "Press"]
