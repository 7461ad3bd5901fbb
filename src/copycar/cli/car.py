"""copycar car"""

from __future__ import annotations

import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from tyro.conf import Positional

from copycar.cli.terminal import err, out, parse
from copycar.core import CopycarError
from copycar.vehicles.car import config as car_file
from copycar.vehicles.car.config import read_config, write_config


@dataclass
class CarFile:
    file: Positional[Path] = Path("car.toml")
    """The car's settings."""


@dataclass
class Init(CarFile):
    """Write a car.toml to start from."""

    kind: Literal["lego", "servo"] = "lego"
    """A BrickPi3 with three motors, or a servo and an ESC on a PCA9685."""
    camera: Literal["pi", "usb"] | None = None
    """A Pi camera, unless told."""
    gamepad: bool = False
    """The car has a gamepad of its own."""
    from_donkey: Path | None = None
    """Take a servo car's settings from Donkeycar's myconfig.py, which is read and never run."""

    def run(self) -> None:
        if self.file.exists():
            raise CopycarError(f"{self.file} is there already, and may hold a calibration. Edit it, or name another.")
        if self.file.suffix.lower() != ".toml":
            raise CopycarError(f"A car's file ends in .toml. To read {self.file}, give it after --from-donkey.")
        if self.from_donkey:
            from copycar.vehicles.car.myconfig import read_myconfig

            config = read_myconfig(self.from_donkey)
        else:
            config = car_file.LEGO_CAR if self.kind == "lego" else car_file.SERVO_CAR
        config = replace(
            config,
            camera=replace(config.camera, kind=self.camera or config.camera.kind),
            gamepad=car_file.GamepadConfig() if self.gamepad else None,
        )
        write_config(config, self.file)
        then = "calibrate --trim-only" if self.from_donkey else "calibrate"
        out.print(f"Wrote {self.file}. Read it through, then run `copycar car check` and `copycar car {then}`.")


@dataclass
class Check(CarFile):
    """Try the camera, the board, the battery and the loop, and say what to fix. Only the steering moves."""

    model: Path | None = None
    """Time the loop with this model, or base."""

    def run(self) -> None:
        from copycar.model import open_model
        from copycar.vehicles.car.check import check_car
        from copycar.vehicles.car.vehicle import describe

        config, failed = read_config(self.file), []
        for check in check_car(config, open_model(self.model, describe(config)) if self.model else None):
            out.print("ok " if check.passed else "FIX", style="green" if check.passed else "bold red", end="  ")
            out.print(f"{check.name:<9} {check.detail}")
            failed += [] if check.passed else [check.name]
        if failed:
            raise CopycarError(f"not ready to drive. Fix: {', '.join(failed)}.")


@dataclass
class Calibrate(CarFile):
    """Find the end stops, the directions and the trim, so that straight goes straight."""

    trim_only: bool = False
    """Keep the end stops and directions, and only do the part on the ground."""

    def run(self) -> None:
        from copycar.vehicles.car.calibrate import calibrate_trim, calibrate_wheels

        config = read_config(self.file)
        if not self.trim_only:
            config = calibrate_wheels(config, _ask)
            write_config(config, self.file)
            out.print(f"Saved the directions in {self.file}. From here, --trim-only takes up again.")
        config = calibrate_trim(config, _ask, lambda news: out.print(news, style="bold"))
        write_config(config, self.file)
        out.print(f"Saved trim = {config.steering.trim} and backlash = {config.steering.backlash} in {self.file}.")


@dataclass
class Serve(CarFile):
    """Offer the car to a laptop, to whoever has the link that this prints."""

    host: str = "0.0.0.0"
    """The address to listen on: every network of the car's, unless told."""
    port: int = 8878

    def run(self) -> None:
        from copycar.vehicles.car.server import CarServer
        from copycar.vehicles.car.vehicle import Car

        config = read_config(self.file)
        with Car(config):  # so that what is wrong shows here, and now
            pass
        with CarServer(lambda: Car(config), self.host, self.port) as server, suppress(KeyboardInterrupt):
            err.print("On your laptop, give this as the VEHICLE, in quotes. Whoever has it can drive. Ctrl-C ends.")
            print(*server.links, sep="\n", flush=True)
            server.run()


@dataclass
class Stop(CarFile):
    """Stop the motors now, and end whichever copycar is driving them."""

    def run(self) -> None:
        from copycar.vehicles.car.chassis import stop_car

        stop_car(self.file)
        out.print("The motors are stopped.")


ACTIONS: dict[str, Any] = {"init": Init, "check": Check, "calibrate": Calibrate, "serve": Serve, "stop": Stop}


def _ask(question: str, choices: tuple[str, ...]) -> str:
    """A choice's first letters will do."""
    while True:
        out.print(f"{question} [{'/'.join(choices)}]" if choices else f"{question} Press Enter when ready.")
        if not (line := sys.stdin.readline()):
            raise CopycarError("calibrating needs a person's answers. Run it in a terminal.")
        if not choices:
            return ""
        if len(matches := [choice for choice in choices if choice.startswith(line.strip().lower())]) == 1:
            return matches[0]


def main(argv: list[str]) -> None:
    name, *rest = argv or ["--help"]
    if name in {"-h", "--help"}:
        lines = [f"  {action:<10} {args.__doc__}" for action, args in ACTIONS.items()]
        print(
            "\n".join(
                ["usage: copycar car ACTION [car.toml] ...\n", *lines, "\n`copycar car ACTION --help` says more."]
            )
        )
    elif name in ACTIONS:
        parse(ACTIONS[name], f"car {name}", rest).run()
    else:
        raise CopycarError(f"there is no action {name!r}. Use one of: {', '.join(ACTIONS)}.")
