"""The memory and CPU of a car that drives while recording at 30 Hz, its watchdog and emulated buses included.

About a minute.
"""

import json
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
from harness import WORK, figure, listed, run
from stand_ins import free_port, wait_until
from stand_ins.bench import Bench
from stand_ins.boards import LegoCar
from stand_ins.garden import Garden
from stand_ins.rigs import LEGO
from stand_ins.websocket import WebSocket

from copycar import read
from copycar.vehicles.car.config import write_config
from copycar.vehicles.car.vehicle import describe

CAR = replace(LEGO, camera=replace(LEGO.camera, rate_hz=30.0))
DRIVE_S = 12
POLL_S, HEARTBEAT_S = 0.016, 0.04  # as in cockpit.js
HANDS_OFF = {"do": "hands", "steer": None, "throttle": None, "ramped": True}


def model():
    """The base is the default net, so it costs what a trained model does."""
    if not (WORK / "base.onnx").exists():
        from copycar.learn.base import save_base

        save_base(describe(CAR), WORK / "base.onnx")
    return WORK / "base.onnx"


def watch(port):
    """Says to the car all that an open page does, and presses go whenever it is held."""
    page, sending, said_at = WebSocket(f"http://127.0.0.1:{port}/", "/live"), threading.Lock(), [0.0]

    def say(**order):
        with sending:
            page.send(json.dumps(order))
            said_at[0] = time.monotonic()

    def beat():
        with suppress(OSError):
            while True:
                if time.monotonic() - said_at[0] >= HEARTBEAT_S:
                    say(**HANDS_OFF)
                time.sleep(POLL_S)

    threading.Thread(target=beat, daemon=True).start()
    with page, suppress(OSError, EOFError):
        while True:
            if isinstance(message := page.receive(), bytes):
                say(**HANDS_OFF, seen=True)
            elif json.loads(message).get("halt"):
                say(do="go")


def peak_mb(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def cpu_seconds(processes):
    """From the scheduler's own count, which is exact where the usual one is sampled."""
    counts = (path for process in processes for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat"))
    return sum(int(path.read_text().split()[0]) for path in counts) / 1e9


def measure(page, python=sys.executable):
    """Peak megabytes, and milliseconds of CPU a frame. `page` is None, "served" or "open"."""
    port, options = free_port(), {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL, "bufsize": 0}
    command = [python, "-m", "copycar", "drive", model(), "car.toml", "--record", "run.drive"]
    command += ["--port", str(port)] if page else ["--headless"]
    with tempfile.TemporaryDirectory(dir=WORK) as folder, Bench(LegoCar(), folder, Garden()) as bench:
        write_config(CAR, Path(folder, "car.toml"))
        with subprocess.Popen(command, cwd=folder, env=bench.environment, **options) as program:
            try:
                program.stdin.write(b"go\n")
                wait_until(lambda: bench.car.driven, "the car to drive")
                if page == "open":
                    threading.Thread(target=watch, args=[port], daemon=True).start()
                time.sleep(1)
                both = [psutil.Process(program.pid), *psutil.Process(program.pid).children()]
                before, began = cpu_seconds(both), time.monotonic()
                time.sleep(DRIVE_S)
                cpu, ended, memory = cpu_seconds(both) - before, time.monotonic(), [peak_mb(each) for each in both]
            finally:
                program.terminate()
        times = read(Path(folder, "run.drive")).time
    rate = (len(times) - 1) / (times[-1] - times[0])
    return sum(memory), 1000 * cpu / (rate * (ended - began))


def load():
    memory, cpu = zip(*map(measure, (None, "served", "open")), strict=True)
    ways = "headless, with the page served, with it open"
    figure(f"A car driving while recording, memory: {ways}", listed(memory, "{:.0f} MB"), "150 MB", max(memory) < 150)
    figure("The same, one core's time a frame, emulation included", listed(cpu, "{:.2f} ms"), "2 ms", max(cpu) < 2)


if __name__ == "__main__":
    run(load)
