"""A car's calibration, read from Donkeycar's myconfig.py without running it."""

from __future__ import annotations

import ast
import re
from pathlib import Path
from typing import Any

from copycar.core import CopycarError
from copycar.files import StrPath, read_text
from copycar.formats import MALFORMED
from copycar.vehicles.car.config import MAX_MB, CarConfig

US_A_COUNT = 1e6 / 60 / 4096  # Donkeycar counts 4096ths of a 60 Hz cycle
PIN = re.compile(r"PCA9685\.(\d+):([0-9a-fA-F]+)\.(\d+)")
CAMERAS = {"PICAM": "pi", "WEBCAM": "usb", "CVCAM": "usb", "V4L": "usb"}
PULSES = {
    "left_us": "STEERING_LEFT_PWM",
    "right_us": "STEERING_RIGHT_PWM",
    "forward_us": "THROTTLE_FORWARD_PWM",
    "stop_us": "THROTTLE_STOPPED_PWM",
    "reverse_us": "THROTTLE_REVERSE_PWM",
}
PULSE_DEFAULTS = dict(zip(PULSES.values(), (460, 290, 500, 370, 220), strict=True))
DEFAULTS: dict[str, Any] = {
    **PULSE_DEFAULTS,
    "DRIVE_TRAIN_TYPE": None,
    "PWM_STEERING_THROTTLE": {},
    "STEERING_CHANNEL": 1,
    "THROTTLE_CHANNEL": 0,
    "PCA9685_I2C_ADDR": 0x40,
    "PCA9685_I2C_BUSNUM": None,
    "CAMERA_TYPE": "PICAM",
    "CAMERA_INDEX": 0,
    "CAMERA_VFLIP": False,
    "CAMERA_HFLIP": False,
    "IMAGE_W": 160,
    "IMAGE_H": 120,
    "DRIVE_LOOP_HZ": 20,
    "JOYSTICK_MAX_THROTTLE": 0.5,
}


def read_myconfig(path: StrPath) -> CarConfig:
    """As in Donkeycar, the file overrides the config.py beside it."""
    own = _assignments(path)
    beside = Path(path).with_name("config.py")
    settings = {**DEFAULTS, **(_assignments(beside) if beside.is_file() else {}), **own}
    if not own and not beside.is_file():
        raise CopycarError(f"{path} sets nothing about the car: every such line is missing or commented out.")
    try:
        limit = settings["JOYSTICK_MAX_THROTTLE"]
        return CarConfig.from_dict(
            {
                "pca9685": _board(settings, own),
                "camera": _camera(settings),
                "throttle": {"limit": limit, "cruise": min(0.25, limit)},
            }
        )
    except MALFORMED as error:
        raise CopycarError(f"{path} does not give a car that copycar can drive: {error}") from error


def _assignments(path: StrPath) -> dict[str, Any]:
    try:
        module = ast.parse(read_text(path, MAX_MB), Path(path).name)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise CopycarError(f"{path} is not valid Python: {error}. Mend it, or set the car up without it.") from error
    found = {}
    for statement in module.body:
        names = [node for node in ast.walk(statement) if isinstance(node, ast.Name) and node.id in DEFAULTS]
        if not names:
            continue
        try:
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=ast.Tuple(elts=[_, _])) if name in DEFAULTS:
                    raise CopycarError(f"{path}, line {statement.lineno}: {name} has a comma. Write decimals as 0.5.")
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    if name in DEFAULTS:
                        found[name] = ast.literal_eval(value)
                case _:
                    raise ValueError
        except MALFORMED as error:
            raise CopycarError(
                f"{path}, line {names[0].lineno}: {names[0].id} is worked out by code, which copycar will not run. "
                "Write it as a plain value in a copy of the file."
            ) from error
    return found


def _board(settings: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    has_old_pulses = any(name in own for name in PULSE_DEFAULTS)
    has_table = bool(settings["PWM_STEERING_THROTTLE"])
    kind = settings["DRIVE_TRAIN_TYPE"] or (
        "I2C_SERVO" if has_old_pulses and not has_table else "PWM_STEERING_THROTTLE"
    )
    if kind in ("I2C_SERVO", "SERVO_ESC"):
        bus = settings["PCA9685_I2C_BUSNUM"]
        return {
            "bus": 1 if bus is None else bus,
            "address": settings["PCA9685_I2C_ADDR"],
            "steering_channel": settings["STEERING_CHANNEL"],
            "throttle_channel": settings["THROTTLE_CHANNEL"],
            **{key: round(settings[name] * US_A_COUNT) for key, name in PULSES.items()},
        }
    if kind != "PWM_STEERING_THROTTLE":
        raise ValueError(f"DRIVE_TRAIN_TYPE is {kind!r}, and only a servo and an ESC on a PCA9685 are supported.")
    table = {**PULSE_DEFAULTS, **settings["PWM_STEERING_THROTTLE"]}
    steering = PIN.fullmatch(table.get("PWM_STEERING_PIN", "PCA9685.1:40.1"))
    throttle = PIN.fullmatch(table.get("PWM_THROTTLE_PIN", "PCA9685.1:40.0"))
    if not steering or not throttle or steering.group(1, 2) != throttle.group(1, 2):
        raise ValueError("PWM_STEERING_PIN and PWM_THROTTLE_PIN must both be on one PCA9685.")
    if table.get("PWM_STEERING_INVERTED") or table.get("PWM_THROTTLE_INVERTED"):
        raise ValueError("its PWM signal is INVERTED, which is not supported.")
    scales = {name: table.get(f"PWM_{name.partition('_')[0]}_SCALE", 1.0) for name in PULSE_DEFAULTS}
    return {
        "bus": int(steering[1]),
        "address": int(steering[2], 16),
        "steering_channel": int(steering[3]),
        "throttle_channel": int(throttle[3]),
        **{key: round(table[name] * US_A_COUNT * scales[name]) for key, name in PULSES.items()},
    }


def _camera(settings: dict[str, Any]) -> dict[str, Any]:
    if settings["CAMERA_TYPE"] not in CAMERAS:
        raise ValueError(f"CAMERA_TYPE is {settings['CAMERA_TYPE']!r}, and not one of {', '.join(CAMERAS)}.")
    if bool(settings["CAMERA_VFLIP"]) != bool(settings["CAMERA_HFLIP"]):
        raise ValueError(
            "only one of CAMERA_VFLIP and CAMERA_HFLIP is set, which mirrors the road. Set both or neither."
        )
    return {
        "kind": CAMERAS[settings["CAMERA_TYPE"]],
        "index": settings["CAMERA_INDEX"],
        "width": settings["IMAGE_W"],
        "height": settings["IMAGE_H"],
        "rate_hz": settings["DRIVE_LOOP_HZ"],
        "upside_down": bool(settings["CAMERA_VFLIP"]),
    }
