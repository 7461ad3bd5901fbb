"""car.toml. Each section is a dataclass, whose fields say what is allowed and become the file's comments."""

from __future__ import annotations

import difflib
import os
import re
import tomllib
from collections.abc import Iterable
from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import Any

from copycar.core import CopycarError
from copycar.files import PLAIN, StrPath, atomic, read_text
from copycar.formats import check_format

FORMAT_VERSION = 1
MAX_MB = 1
PORTS = ("A", "B", "C", "D")
_NAME = re.compile(r"^[^=]*|\b(True|False|TRUE|FALSE)\b")  # a heading, a key, or a switch's value


def _number(default: float | None, low: float, high: float, note: str) -> Any:
    """Whole if its limits are."""
    return field(default=default, metadata={"range": (low, high), "note": note})


def _choice(default: object, choices: tuple[object, ...], note: str) -> Any:
    return field(default=default, metadata={"choices": choices, "note": note})


def _switch(note: str) -> Any:
    return _choice(False, (True, False), note)


def _pulse(default: int, note: str) -> Any:
    return _number(default, 500, 2600, note)


@dataclass(frozen=True)
class CameraConfig:
    kind: str = _choice("pi", ("pi", "usb"), "pi or usb")
    index: int = _number(0, 0, 99, "which one, if there are several")
    width: int = _number(160, 32, 1920, "pixels")
    height: int = _number(120, 32, 1080, "pixels")
    rate_hz: float = _number(20.0, 10.0, 60.0, "frames a second")
    upside_down: bool = _switch("the camera is mounted that way")
    view_deg: float | None = _number(None, 20.0, 170.0, "field of view, side to side")
    pitch_deg: float | None = _number(None, -20.0, 70.0, "how far it looks down")
    height_m: float | None = _number(None, 0.01, 2.0, "of the lens above the ground")
    ahead_m: float | None = _number(None, -1.0, 1.0, "of the lens from the rear axle")


@dataclass(frozen=True)
class ThrottleConfig:
    """Shares of the motor's full power."""

    limit: float = _number(0.5, 0.01, 1.0, "the most that the motor is ever given")
    cruise: float = _number(0.3, 0.01, 1.0, "what a model drives at")
    dead_band: float = _number(0.0, 0.0, 1.0, "any less does not move the car")


@dataclass(frozen=True)
class SteeringConfig:
    """Shares of the travel from the middle to an end stop."""

    trim: float | None = _number(None, -0.5, 0.5, "where straight is; right is positive")
    backlash: float = _number(0.0, 0.0, 0.6, "the play in the linkage")


@dataclass(frozen=True)
class BrickPiConfig:
    left_motor: str = _choice("B", PORTS, "port of the left rear motor")
    right_motor: str = _choice("C", PORTS, "port of the right rear motor")
    steering_motor: str = _choice("A", PORTS, "port of the steering motor")
    left_reversed: bool = _switch("calibrated")
    right_reversed: bool = _switch("calibrated")
    steering_reversed: bool = _switch("calibrated")
    steering_travel_deg: int | None = _number(None, 20, 1500, "calibrated: of the motor, from stop to stop")
    steering_power: int = _number(30, 10, 100, "per cent, when feeling for the end stops")
    wheel_diameter_m: float = _number(0.056, 0.01, 0.3, "times the gear ratio, if the wheels are geared")
    wheelbase_m: float = _number(0.16, 0.03, 1.0, "front axle to rear axle")
    track_m: float = _number(0.12, 0.03, 1.0, "left rear wheel to right rear wheel")
    lock_deg: float = _number(30.0, 5.0, 60.0, "the front wheels' angle at full steering")
    low_battery_v: float = _number(7.0, 6.0, 14.0, "the run ends below this")


@dataclass(frozen=True)
class ServoConfig:
    bus: int = _number(1, 0, 99, "the N of /dev/i2c-N")
    address: int = _number(0x40, 0x40, 0x7F, "64 is 0x40")
    steering_channel: int = _number(1, 0, 15, "of the servo")
    throttle_channel: int = _number(0, 0, 15, "of the ESC")
    left_us: int = _pulse(1700, "calibrated: the pulse for full left, in microseconds")
    right_us: int = _pulse(1300, "calibrated: full right")
    forward_us: int = _pulse(2000, "full forward")
    stop_us: int = _pulse(1500, "neutral")
    reverse_us: int = _pulse(1000, "full reverse")


@dataclass(frozen=True)
class GamepadConfig:
    index: int = _number(0, 0, 99, "the N of /dev/input/jsN")
    steering_axis: int = _number(0, 0, 63, "0 is the left stick, sideways")
    throttle_axis: int = _number(1, 0, 63, "1 is the left stick, up and down")
    arm_button: int = _number(0, 0, 255, "every other button stops the car")


Board = BrickPiConfig | ServoConfig
BOARDS: dict[str, Any] = {"brickpi": BrickPiConfig, "pca9685": ServoConfig}
SECTIONS: dict[str, Any] = {
    **BOARDS,
    "camera": CameraConfig,
    "throttle": ThrottleConfig,
    "steering": SteeringConfig,
    "gamepad": GamepadConfig,
}


@dataclass(frozen=True)
class CarConfig:
    board: Board
    camera: CameraConfig = field(default_factory=CameraConfig)
    throttle: ThrottleConfig = field(default_factory=ThrottleConfig)
    steering: SteeringConfig = field(default_factory=SteeringConfig)
    gamepad: GamepadConfig | None = None

    def sections(self) -> dict[str, Any]:
        parts = vars(self).values()
        return {name: part for name, kind in SECTIONS.items() for part in parts if isinstance(part, kind)}

    def to_dict(self) -> dict[str, Any]:
        sections = self.sections().items()
        return {name: {key: value for key, value in vars(part).items() if value is not None} for name, part in sections}

    @classmethod
    def from_dict(cls, tables: dict[str, Any]) -> CarConfig:
        """Raises ValueError, naming the key, for anything that is not allowed."""
        if (version := tables.get("format", FORMAT_VERSION)) != FORMAT_VERSION:
            raise ValueError(f"format = {version!r} is not allowed. It must be {FORMAT_VERSION}, without quotes.")
        parts = {name: _section(name, table) for name, table in tables.items() if name != "format"}
        boards = [parts.pop(name) for name in BOARDS if name in parts]
        if len(boards) != 1:
            raise ValueError("a car has one motor board. Give it either a [brickpi] or a [pca9685] section.")
        config = cls(boards[0], **parts)
        _check_together(config)
        return config


LEGO_CAR = CarConfig(BrickPiConfig(), throttle=ThrottleConfig(limit=0.8, cruise=0.6))
SERVO_CAR = CarConfig(ServoConfig(), throttle=ThrottleConfig(limit=0.4, cruise=0.2))


def read_config(path: StrPath) -> CarConfig:
    if not os.path.isfile(path):
        raise CopycarError(f"There is no car file at {path}. Make one with: copycar car init {path}")
    try:
        tables = tomllib.loads(_as_toml(read_text(path, MAX_MB)))
    except (ValueError, RecursionError) as error:
        hint = 'Write name = value, with each name once, text in "quotes", and numbers without units.'
        raise CopycarError(f"{path} is not TOML: {error}. {hint}") from error
    if isinstance(version := tables.get("format"), int):
        check_format(version, FORMAT_VERSION, path, "car")
    try:
        return CarConfig.from_dict(tables)
    except (ValueError, RecursionError) as error:
        raise CopycarError(f"{path}: {error}") from error


def _as_toml(typed: str) -> str:
    """With plain quotes, names in lower case and decimal dots. Comments stay as they are."""
    parts = (line.partition("#") for line in typed.split("\n"))
    return "\n".join(
        re.sub(r"(?<=\d),(?=\d+\s*$)", ".", _NAME.sub(lambda name: name[0].lower(), code.translate(PLAIN)))
        + mark
        + note
        for code, mark, note in parts
    )


def write_config(config: CarConfig, path: StrPath) -> None:
    """A file that is there already keeps its comments and its order."""
    import tomlkit

    target = Path(path).resolve()
    document = tomlkit.parse(_as_toml(read_text(target, MAX_MB)) if target.exists() else f"format = {FORMAT_VERSION}\n")
    for name, part in config.sections().items():
        table = document.setdefault(name, tomlkit.table())
        for setting in fields(part):
            value = getattr(part, setting.name)
            if value is None:
                table.pop(setting.name, None)
            elif table.get(setting.name) != value:
                noted = setting.name not in table and not isinstance(table, tomlkit.items.InlineTable)
                table[setting.name] = tomlkit.item(value).comment(setting.metadata["note"]) if noted else value
    with atomic(target) as scratch:
        scratch.write_text(tomlkit.dumps(document), "utf-8")


def _section(name: str, table: object) -> Any:
    if not isinstance(table, dict):
        homes = " or ".join(f"[{home}]" for home, kind in SECTIONS.items() if name in _settings(kind))
        raise ValueError(f"{name} belongs in a section: put it under {homes or 'the right [heading]'}.")
    if name not in SECTIONS:
        raise ValueError(f"there is no section [{name}]. {_suggest(name, SECTIONS)}")
    settings = _settings(SECTIONS[name])
    for key in table:
        if key not in settings:
            raise ValueError(f"[{name}] has no key {key!r}. {_suggest(key, settings)}")
    return SECTIONS[name](**{key: _value(name, settings[key], value) for key, value in table.items()})


def _settings(kind: Any) -> dict[str, Field[Any]]:
    return {setting.name: setting for setting in fields(kind)}


def _suggest(wrong: str, names: Iterable[str]) -> str:
    close = difflib.get_close_matches(wrong, list(names), 1)
    return f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(names)}."


def _value(section: str, setting: Field[Any], value: Any) -> Any:
    if choices := setting.metadata.get("choices"):
        for choice in choices:
            if str(choice).lower() == str(value).strip().lower():
                return choice
        wanted = " or ".join(f'"{choice}"' if isinstance(choice, str) else str(choice).lower() for choice in choices)
    else:
        low, high = setting.metadata["range"]
        kind = type(low)
        if type(value) in (int, float) and low <= value <= high and kind(value) == value:
            return kind(value)
        wanted = f"a {'whole ' if kind is int else ''}number from {low:g} to {high:g}, without quotes"
    raise ValueError(f"[{section}] {setting.name} = {value!r} is not allowed. It must be {wanted}.")


def _check_together(config: CarConfig) -> None:
    board, throttle = config.board, config.throttle
    if not throttle.dead_band < throttle.cruise <= throttle.limit:
        raise ValueError(
            f"[throttle] cruise = {throttle.cruise} must be above dead_band ({throttle.dead_band}) "
            f"and no more than limit ({throttle.limit})."
        )
    if config.camera.width % 2 or config.camera.height % 2:
        raise ValueError("[camera] width and height must be even numbers.")
    if config.gamepad and config.gamepad.steering_axis == config.gamepad.throttle_axis:
        raise ValueError("[gamepad] steering_axis and throttle_axis must differ.")
    if isinstance(board, BrickPiConfig):
        if len({board.left_motor, board.right_motor, board.steering_motor}) < 3:
            raise ValueError("[brickpi] left_motor, right_motor and steering_motor must be three different ports.")
    elif board.steering_channel == board.throttle_channel:
        raise ValueError("[pca9685] steering_channel and throttle_channel must differ.")
    elif board.left_us == board.right_us:
        raise ValueError("[pca9685] left_us and right_us must differ.")
    elif (board.forward_us - board.stop_us) * (board.stop_us - board.reverse_us) <= 0:
        raise ValueError(f"[pca9685] stop_us = {board.stop_us} must lie between forward_us and reverse_us.")
