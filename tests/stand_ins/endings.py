"""Each command that lasts, ended in each way in the middle of its work."""

import os
import time
import urllib.request
from contextlib import suppress
from dataclasses import replace

import made_up
import psutil
from tiny_model import write_tiny_model

from copycar import Recorder, read
from copycar.vehicles.car.config import GamepadConfig, read_config, write_config
from copycar.vehicles.car.vehicle import describe
from stand_ins import wait_until
from stand_ins.bench import Bench
from stand_ins.boards import LegoCar
from stand_ins.faults import Terminal
from stand_ins.rigs import LEGO
from stand_ins.websocket import WebSocket

WAYS = {
    "Ctrl-C": lambda terminal: terminal.type(b"\x03"),
    "SIGTERM": lambda terminal: terminal.program.terminate(),
    "closed terminal": Terminal.hang_up,
}


def _drives(terminal, bench):
    terminal.wait_for("disarmed")
    terminal.type(b"go\n")
    bench.push(1, -1)
    wait_until(lambda: bench.car.driven, "the car to drive")
    time.sleep(0.5)


def _examines(terminal, bench):
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{terminal.link()}findings").close()
    wait_until(terminal.children, "the doctor to start")


def _turns_a_wheel(terminal, bench):
    terminal.wait_for("Press Enter")
    terminal.type(b"\n")
    wait_until(lambda: bench.changes, "a wheel to turn")


def _is_driven_from_afar(terminal, bench):
    bench.client = client = WebSocket(terminal.link(), "/drive")
    client.send('{"do": "arm"}')
    client.receive()

    def step():
        client.send('{"do": "step", "number": 1, "action": [0, 1]}')
        return client.receive() and bench.car.driven

    wait_until(step, "the car to drive")


# What brings each to the middle of its work, and the recording that it must leave.
COMMANDS = {
    "record car.toml -o new.drive --port 0": (_drives, "new.drive"),
    "drive model.onnx car.toml --record new.drive --port 0": (_drives, "new.drive"),
    "coach model.onnx car.toml -o new.onnx --port 0": (_drives, "new-corrections/001.drive"),
    "review old.drive --port 0": (_examines, "old.drive"),
    "car check": (lambda terminal, bench: wait_until(terminal.children, "the watchdog"), None),
    "car calibrate": (_turns_a_wheel, None),
    "car serve --host 127.0.0.1 --port 0": (_is_driven_from_afar, None),
}


def _has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def end(command, way, folder):
    """Asserts that the car stops, the files are whole, and there is no traceback and no process left."""
    reach_middle, recorded = COMMANDS[command]
    config = replace(LEGO, gamepad=GamepadConfig())
    write_config(config, folder / "car.toml")
    write_tiny_model(folder / "model.onnx", describe(config))
    with Recorder(folder / "old.drive", made_up.SPEC) as recorder:
        recorder.append(made_up.step(0))
    with Bench(LegoCar(), folder) as bench:
        no_screen = {name: value for name, value in bench.environment.items() if "DISPLAY" not in name}
        with Terminal(*command.split(), cwd=folder, env=no_screen) as terminal:
            reach_middle(terminal, bench)
            children = terminal.children()
            WAYS[way](terminal)
            assert terminal.wait_for_end() in (0, 130), terminal.said
            wait_until(lambda: all(map(_has_ended, children)), "its processes to end")
        assert not bench.car.driven
    assert read_config(folder / "car.toml") == config
    assert not [name for _, _, names in os.walk(folder) for name in names if name.endswith("-wal") or name[0] == "."]
    if recorded:
        recording = read(folder / recorded)
        assert recording.frame(len(recording) - 1) is not None
