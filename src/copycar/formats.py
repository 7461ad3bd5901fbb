"""What our stored formats share: a version, a vehicle's description, and a way to call them damaged."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from copycar.core import CopycarError, Spec
from copycar.files import StrPath
from copycar.images import MAX_SIDE_PX

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)
"""What comes of using stored JSON that has the wrong shape."""
RATES_HZ = (0.01, 1e6)


@contextmanager
def parsing(path: StrPath, remedy: str, *also: type[Exception]) -> Iterator[None]:
    """Calls the file damaged if the block trips over what it holds."""
    caught: tuple[type[Exception], ...] = (*MALFORMED, *also)
    try:
        yield
    except caught as error:
        detail = f"no {error}" if isinstance(error, KeyError) else str(error)
        raise CopycarError(f"{path} is damaged or cut short ({detail:.150}). {remedy}") from error


def check_format(version: float, known: int, path: StrPath, what: str) -> None:
    if version > known:
        raise CopycarError(
            f"{path} has {what} format {version!s:.10}, from a newer copycar. Upgrade copycar to use it."
        )


def checked_spec(fields: Any) -> Spec:
    """A spec from a file, whose numbers others will size arrays by and divide by. Raises one of MALFORMED."""
    spec = Spec.from_dict(fields)
    camera = spec.camera
    if not all(type(side) is int and 0 < side <= MAX_SIDE_PX for side in (camera.width, camera.height)):
        raise ValueError(f"its camera is {camera.width}x{camera.height}, and the limit is {MAX_SIDE_PX} pixels a side")
    left, right = camera.sides_m or (0, 0)
    positive = [camera.focal_px, camera.height_m, camera.bonnet_row, spec.wheelbase_m, spec.lock_rad]
    optional = [value for value in (camera.pitch_rad, spec.cruise_speed) if value is not None]
    signed = [*optional, camera.ahead_m, left, right, spec.cruise_throttle, spec.min_throttle]
    if not (
        isinstance(spec.name, str)
        and all(value is None or 0 < value < 1e6 for value in positive)
        and all(abs(value) < 1e6 for value in signed)
        and spec.grip >= 0
        and RATES_HZ[0] <= spec.rate_hz < RATES_HZ[1]
    ):
        raise ValueError("it describes its camera or vehicle wrongly")
    return replace(spec, camera=replace(camera, bonnet_row=camera.bonnet_row and int(camera.bonnet_row)))
