"""What the commands that drive a vehicle share."""

from __future__ import annotations

import re

from copycar.core import MPH, Command, CopycarError, Spec

METRES_A_SECOND = {"mph": MPH, "m/s": 1.0, "km/h": 1 / 3.6, "kmh": 1 / 3.6, "kph": 1 / 3.6}
FULL_SIZE_WHEELBASE_M = 1.5


def parse_speed(text: str | None, spec: Spec) -> float | None:
    """In m/s. A bare number is in mph for a full-size car, and in m/s for a small one."""
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d*[.,]?\d+)\s*(\S*)\s*", text.lower())
    usual_unit = "mph" if (spec.wheelbase_m or 0) >= FULL_SIZE_WHEELBASE_M else "m/s"
    speed = float(match[1].replace(",", ".")) * METRES_A_SECOND.get(match[2] or usual_unit, 0) if match else 0
    if speed <= 0:
        raise CopycarError(f"--speed {text} is not a speed. Give one above zero, such as 9mph, 4m/s or 30km/h.")
    return speed


def parse_route(text: str) -> tuple[Command, ...]:
    words = text.replace(",", " ").upper().split()
    if unknown := [word for word in words if word not in Command.__members__]:
        raise CopycarError(f"--route has no turn called {unknown[0].lower()!r}. Use left, right and straight.")
    return tuple(Command[word] for word in words)
