"""A drive as the frames of a film, with the steering, speed and interventions drawn on."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from copycar.core import Command, Frame, Step

WIDTH_PX = 480
SWING_PX = 70  # of the steering mark, at full lock
ALARM_S = 0.6
WHITE, GREY, BLACK, BLUE, RED = (255, 255, 255), (120, 128, 140), (16, 21, 28), (98, 164, 255), (255, 70, 80)


def with_dashboard(steps: Iterable[Step]) -> Iterator[Frame]:
    interventions, alarm_until = 0, -np.inf
    for step in steps:
        seen = step.observation
        height = 2 * round(WIDTH_PX * seen.image.shape[0] / seen.image.shape[1] / 2)
        frame = np.empty((height + 32, WIDTH_PX, 3), np.uint8)
        cv2.resize(seen.image, (WIDTH_PX, height), dst=frame[:height], interpolation=cv2.INTER_LINEAR)
        cv2.rectangle(frame, (0, height), (WIDTH_PX, height + 32), BLACK, cv2.FILLED)
        if step.truth and step.truth.intervened:
            interventions, alarm_until = interventions + 1, seen.time + ALARM_S
        if seen.time < alarm_until:
            cv2.rectangle(frame, (0, 0), (WIDTH_PX - 1, height - 4), RED, 8)
        middle, level = WIDTH_PX // 2, height + 16
        wheel = (middle + round(SWING_PX * (step.proposed or step.applied).steer), level)
        cv2.line(frame, (middle - SWING_PX, level), (middle + SWING_PX, level), GREY, 1)
        cv2.line(frame, (middle, level), wheel, BLUE, 4)
        cv2.circle(frame, wheel, 6, WHITE, cv2.FILLED, cv2.LINE_AA)
        left = [] if seen.speed is None else [f"{seen.speed:.1f} m/s"]
        left += [f"{step.truth.distance_m:.0f} m"] if step.truth else []
        _write(frame, "   ".join(left), (12, level + 5))
        if step.truth:
            _write(frame, f"interventions: {interventions}", (WIDTH_PX - 135, level + 5))
        if seen.command != Command.FOLLOW:
            cv2.rectangle(frame, (middle - 50, 8), (middle + 50, 34), BLACK, cv2.FILLED)
            _write(frame, Command(seen.command).name.center(8), (middle - 36, 26))
        yield frame


def _write(frame: Frame, text: str, at: tuple[int, int]) -> None:
    cv2.putText(frame, text, at, cv2.FONT_HERSHEY_SIMPLEX, 0.45, WHITE, 1, cv2.LINE_AA)
