"""Nothing grows in an hour of recording or over 500 reconnects, and every ending is tidy. About ten minutes."""

import json
import re
import shutil
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from typing import NamedTuple

import numpy as np
import psutil
from harness import COPYCAR, WORK, empty, figure, needs, run
from stand_ins import endings, free_port, wait_until
from stand_ins.bench import Bench
from stand_ins.boards import ServoCar
from stand_ins.faults import Run
from stand_ins.rigs import SERVO
from stand_ins.udacity import Road, UdacitySimulator
from stand_ins.websocket import WebSocket
from tiny_model import write_tiny_model

import copycar
from copycar import images
from copycar.vehicles.car.config import write_config

LAPS, RECONNECTS = 43, 500
FLAT_MB = 2
FLAT = f"Under {FLAT_MB} MB more in the second half; no more threads or files"
# An ESC takes a second to arm for each client, which would be most of the run.
QUICK_ESC = "import copycar.cli, copycar.vehicles.car.servo as esc; esc.ESC_ARMING_S = 0; exit(copycar.cli.main())"


class Use(NamedTuple):
    mb: float
    threads: int
    files: int

    @classmethod
    def of(cls, program):
        process = psutil.Process(program.pid)
        memory = process.memory_info()  # less the libraries' pages, whose eviction could hide a leak
        return cls((memory.rss - memory.shared) / 1e6, process.num_threads(), process.num_fds())


def report(what, uses):
    """The medians of the second, the fifth and the last tenth of the run."""
    early, half, end = (Use(*np.median(np.array_split(np.array(uses), 10)[tenth], axis=0)) for tenth in (1, 4, 9))
    measured = (
        f"{early.mb:.1f} MB early, {half.mb:.1f} halfway, {end.mb:.1f} at the end; "
        f"threads {early.threads:g} to {end.threads:g}; open files {early.files:g} to {end.files:g}"
    )
    figure(
        what, measured, FLAT, end.mb - half.mb < FLAT_MB and end.threads <= early.threads and end.files <= early.files
    )


@contextmanager
def running(*command, **options):
    with (
        (WORK / "said.txt").open("w+") as said,
        subprocess.Popen(
            list(map(str, command)), cwd=WORK, stdin=subprocess.DEVNULL, stderr=said, **options
        ) as program,
    ):
        try:
            yield program
        finally:
            program.terminate()
    words = (WORK / "said.txt").read_text()
    assert program.returncode == 0 and "Traceback" not in words, words[-2000:]


def hour():
    from copycar.learn.base import save_base

    save_base(copycar.open_vehicle("sim:lake").spec, empty() / "base.onnx")
    drive, uses = ["drive", "base.onnx", "sim:lake,rescue", "--headless", "--laps", LAPS, "--record", "hour.drive"], []
    with running(*COPYCAR, *drive) as program:
        wait_until((WORK / "hour.drive").exists)
        while program.poll() is None:
            uses.append(Use.of(program))
            time.sleep(0.2)
    recording = copycar.read(WORK / "hour.drive")
    minutes = len(recording) / recording.spec.rate_hz / 60
    assert minutes >= 60 and recording.frame(len(recording) - 1) is not None
    report(f"`drive --record` for {minutes:.0f} simulated minutes, {len(recording):,} frames", uses)
    empty()


@contextmanager
def driving_udacity():
    model, port, page = write_tiny_model(empty() / "model.onnx"), free_port(), free_port()
    picture = images.encode(np.random.default_rng(0).integers(0, 64, (160, 320, 3), np.uint8))
    with (
        UdacitySimulator(port, Road(picture), frame_s=0.01) as simulator,
        running(*COPYCAR, "drive", model, f"udacity:{port}", "--port", page) as program,
    ):
        wait_until(lambda: simulator.commands)
        yield program, simulator, f"http://127.0.0.1:{page}/"


def udacity():
    uses = []
    with driving_udacity() as (program, simulator, _):
        while simulator.connections <= RECONNECTS:
            connections = simulator.connections
            simulator.drop()
            wait_until(lambda: simulator.connections > connections)  # noqa: B023
            answered = len(simulator.commands)
            wait_until(lambda: len(simulator.commands) > answered + 1)  # noqa: B023
            uses.append(Use.of(program))
        assert simulator.most_in_flight == 1 and not simulator.stalled
    report(f"{RECONNECTS} reconnects of Udacity's simulator, driven again after each", uses)


def page():
    uses = []
    with driving_udacity() as (program, _, link):
        for _ in range(RECONNECTS):
            with WebSocket(f"{link}?page=the-same", "/live") as socket:
                assert json.loads(socket.receive())["inControl"]
                wait_until(lambda: isinstance(socket.receive(), bytes), "a frame")
                uses.append(Use.of(program))
    report(f"{RECONNECTS} reconnects of the cockpit's page, in control and shown a frame after each", uses)


def serve():
    write_config(SERVO, empty() / "car.toml")
    command, uses = [sys.executable, "-c", QUICK_ESC, "car", "serve", "--host", "127.0.0.1", "--port", 0], []
    with (
        Bench(ServoCar(), WORK) as bench,
        running(*command, env=bench.environment, stdout=subprocess.PIPE, text=True) as program,
    ):
        link = program.stdout.readline()
        for _ in range(RECONNECTS):
            with copycar.open_vehicle(link) as car, closing(copycar.drive(car, lambda frame: 0.0)) as steps:
                car.arm()
                wait_until(lambda: next(steps) and bench.car.driven, "the car to drive")
                uses.append(Use.of(program))
            wait_until(lambda: not bench.car.driven, "the car to stop")
        wait_until(lambda: not psutil.Process(program.pid).children(), "the watchdogs to end")
    report(f"{RECONNECTS} clients of `car serve`, each arming, driving and leaving", uses)


def ended():
    untidy = []
    cases = [(command, way) for command in endings.COMMANDS for way in endings.WAYS]
    for command, way in cases:
        try:
            endings.end(command, way, empty())
        except AssertionError as error:
            untidy.append(error)
            print(f"{command}, {way}: {error!r}", file=sys.stderr)
    figure(
        f"{len(endings.COMMANDS)} live commands ended by {', '.join(endings.WAYS)}",
        f"{len(cases) - len(untidy)} of {len(cases)}",
        "Car stopped, files whole, no traceback, no process left",
        not untidy,
    )


def fill_the_card(card):
    """In a mount namespace of its own."""
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=600k", "card", card], check=True)
    with Run(card) as car:
        car.go()
        status = car.terminal.wait_for_end()
        assert status == 1 and not car.bench.car.driven and re.search("space|full", car.terminal.said), (
            car.terminal.said
        )
    recording = copycar.read(f"{card}/run.drive")
    print(sum(recording.frame(index) is not None for index in range(len(recording))), "of", len(recording))


def full_disk():
    private = ["unshare", "--map-root-user", "--mount"]
    needs(shutil.which("unshare") and not subprocess.run([*private, "true"]).returncode, "a mount namespace")
    command = [*private, sys.executable, "-c", "import endurance; endurance.fill_the_card(input())"]
    frames = subprocess.check_output(command, cwd=WORK.parents[1], input=str(empty()), text=True).strip()
    figure("A car that records until its disk is full", f"It does; {frames} frames open", "It stops and says why")


if __name__ == "__main__":
    run(hour, udacity, page, serve, ended, full_disk)
