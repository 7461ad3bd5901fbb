"""Speeds as people say them."""

from __future__ import annotations

import re
from typing import Any

from copycar.core import MPH, CopycarError, Spec

METRES_A_SECOND = {"mph": MPH, "m/s": 1.0, "km/h": 1 / 3.6, "kmh": 1 / 3.6, "kph": 1 / 3.6}
FULL_SIZE_WHEELBASE_M = 1.5


def usual_unit(spec: Spec) -> dict[str, Any]:
    """Miles an hour for a full-size car, as the Udacity course has it, and metres a second for a small one."""
    name = "mph" if (spec.wheelbase_m or 0) >= FULL_SIZE_WHEELBASE_M else "m/s"
    return {"name": name, "size": METRES_A_SECOND[name]}


def parse_speed(text: str | None, spec: Spec) -> float | None:
    """In m/s. A bare number is in the vehicle's usual unit."""
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d{0,6}[.,]?\d{1,6})\s*([a-z/]*)\s*", text.lower())
    unit = METRES_A_SECOND.get(match[2] or usual_unit(spec)["name"]) if match else None
    speed = float(match[1].replace(",", ".")) * unit if match and unit else 0
    if speed <= 0:
        raise CopycarError(f"--speed {text} is not a speed. Give one above zero, such as 9mph, 4m/s or 30km/h.")
    if spec.physical and spec.cruise_speed is None:
        raise CopycarError(
            f"{spec.name} does not measure its speed, so --speed cannot hold one. "
            "Leave it out, and set the cruising throttle in its car.toml."
        )
    return speed
