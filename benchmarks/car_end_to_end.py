"""From `car init` to a garden lap, by the real commands and the real `brickpi3`, in real time: about 25 minutes.

The emulated board's motors move the simulator's Lego car. It pulls left, has play in its steering, wakes up off
centre and is wired the wrong way round. A script stands in for the owner, at the terminal and on the page.
The later parts drive with the car.toml that `calibration` leaves.
"""

import asyncio
import math
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace

import aiohttp
from harness import COPYCAR, WORK, empty, figure, needs, run, timed
from stand_ins import free_port
from stand_ins.bench import Bench
from stand_ins.boards import LegoCar
from stand_ins.garden import Garden, Owner

from copycar import Command, read
from copycar.drivers.scripted import Expert
from copycar.vehicles.car.config import read_config, write_config

RECORD_LAPS = 2
WHEEL_M = 0.112  # geared up two to one, for the garden's usual 0.6 m/s
REINFORCE_EPISODES = 10


def copycar(bench, *words, **streams):
    command = [*COPYCAR, *map(str, words)]
    return subprocess.Popen(command, cwd=WORK, env=bench.environment, text=True, **{"stdout": sys.stderr, **streams})


@contextmanager
def running(bench, *words, **streams):
    with copycar(bench, *words, stdin=subprocess.DEVNULL, **streams) as process:
        try:
            yield process
        finally:
            process.terminate()


def on_the_bench(track="garden"):
    lego = LegoCar(("C", -1), ("B", 1), ("A", -1), travel_deg=140, start_deg=-45, backlash_deg=9, pull=-0.08)
    lego.wheel_diameter_m = WHEEL_M
    return Bench(lego, WORK, Garden(track))


def calibrate(bench):
    assert copycar(bench, "car", "init").wait() == 0
    config = read_config(WORK / "car.toml")
    measured = replace(config.board, wheel_diameter_m=WHEEL_M, wheelbase_m=0.15, lock_deg=35.0)
    write_config(replace(config, board=measured), WORK / "car.toml")
    assert copycar(bench, "car", "check").wait() == 1, "an uncalibrated car passed the check"
    owner = Owner(bench)
    with copycar(bench, "car", "calibrate", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for line in process.stdout:
            print(line, end="", file=sys.stderr)
            if asked := re.search(r"\[(.*)\]$|Press Enter", line.rstrip()):
                print(owner(line, asked[1]), file=process.stdin, flush=True)
    assert process.returncode == 0
    assert copycar(bench, "car", "check").wait() == 0
    car, steering = bench.car, read_config(WORK / "car.toml").steering
    left = steering.trim * 0.95 * car.travel_deg / (car.travel_deg - car.backlash_deg) + car.pull
    figure(
        f"A pull of {car.pull} of full steering, after `car calibrate`", f"{left:+.3f}", "Within 0.01", abs(left) < 0.01
    )


async def at_the_page(process, port, hands):
    """Holds the controls as `hands(state, order)` says, 30 times a second, until that returns None."""
    async with aiohttp.ClientSession() as session:
        while True:
            assert process.poll() is None, "the command ended early"
            try:
                socket = await session.ws_connect(f"http://127.0.0.1:{port}/live")
                break
            except aiohttp.ClientConnectionError:
                await asyncio.sleep(0.2)
        state = {}

        async def listen():
            async for message in socket:
                if message.type is aiohttp.WSMsgType.TEXT:
                    state.update(message.json())

        listening, orders = asyncio.create_task(listen()), []
        while (held := hands(state, orders.append)) is not None:
            assert not listening.done(), f"the command ended early, with status {process.wait()}"
            for order in [{"do": "hands", "steer": held[0], "throttle": held[1], "ramped": False}, *orders]:
                await socket.send_json(order)
            orders.clear()
            await asyncio.sleep(1 / 30)


class Navigator:
    """Presses go, and the route's buttons. Puts the car back on the path if it leaves it."""

    def __init__(self, bench):
        with bench.lock:
            bench.look()  # or the time since the last stage would pass after the car is put down
            bench.world.put_back()
        self.bench, self.rescues, self._told = bench, 0, Command.FOLLOW

    def attend(self, state, order):
        with self.bench.lock:
            self.bench.look()
            journey = self.bench.world.journey
            if journey.lost:
                self.rescues += 1
                where = f"{journey.distance_m:.1f} m, {journey.offset_m:+.2f} m aside, {journey.command.name}"
                print(f"Put back at {where}", file=sys.stderr)
                journey.rescue()
        if state.get("halt"):
            order({"do": "go"})
        if journey.command != self._told:
            self._told = journey.command
            order({"do": "command", "with": [self._told.name]})
        return journey


def record(bench):
    navigator, expert, port = Navigator(bench), Expert(bench.world.sim), free_port()
    expert.reset(bench.world.sim.spec)
    steering = read_config(WORK / "car.toml").steering
    reach, began = 1 - abs(steering.trim) - steering.backlash / 2, time.monotonic()

    def hands(state, order):
        laps = navigator.attend(state, order).truth().laps
        seconds = time.monotonic() - began
        wander = 0.03 * (math.sin(seconds / 1.1) + math.sin(seconds / 2.7))  # nobody holds a perfect line
        steer = min(1.0, max(-1.0, expert.steer(wander, late_s=0.08) / reach))
        return (steer, 0.75) if laps < RECORD_LAPS else None

    (WORK / "garden.drive").unlink(missing_ok=True)
    with running(bench, "record", "car.toml", "-o", "garden.drive", "--port", port) as process:
        asyncio.run(at_the_page(process, port, hands))
    frames = len(read(WORK / "garden.drive"))
    print(f"Recorded {frames} frames; left the path {navigator.rescues} times", file=sys.stderr)


def drive(bench):
    navigator, port = Navigator(bench), free_port()

    def hands(state, order):
        return (None, None) if navigator.attend(state, order).truth().laps < 1 else None

    with running(bench, "drive", "garden.onnx", "car.toml", "--port", port) as process:
        asyncio.run(at_the_page(process, port, hands))
    truth = bench.world.journey.truth()
    figure(
        "The emulated Lego car records, trains, and drives a garden lap by commands",
        f"{truth.junctions_correct} of {truth.junctions} junctions in {truth.distance_m:.0f} m; "
        f"put back {navigator.rescues} times",
        "Never put back",
        not navigator.rescues,
    )


def judge_attempt(bench, learner, part, seed):
    """Puts the car down, releases it, and presses a key half a second after it leaves the paper or finishes."""
    sim = bench.world.sim
    with bench.lock:
        bench.look()
        sim.settings = replace(sim.settings, part=part)
        bench.world.put_back(seed)
    print("r", file=learner.stdin, flush=True)
    while not sim.journey.lost and sim.journey.truth().laps < 1:
        assert learner.poll() is None, "the command ended early"
        time.sleep(0.02)
    failed = sim.journey.lost
    time.sleep(0.5)
    print("f" if failed else "g", file=learner.stdin, flush=True)
    return not failed


def reinforce(bench):
    shutil.rmtree(WORK / "paper-run", ignore_errors=True)
    finished = {"training": [], "test": []}
    with running(bench, "car", "serve", "--host", "127.0.0.1", "--port", 0, stdout=subprocess.PIPE) as server:
        command = [*COPYCAR, "reinforce", server.stdout.readline().strip(), "-o", "paper.onnx", "--headless"]
        command += ["--speed", "0.3", "--episodes", str(REINFORCE_EPISODES), "--test-every", str(REINFORCE_EPISODES)]
        # The laptop has none of the car's devices.
        with subprocess.Popen(command, cwd=WORK, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as learner:
            for seed, line in enumerate(learner.stderr):
                print(line, end="", file=sys.stderr)
                if place := re.search(r"start of the (\w+) part", line):
                    finished[place[1]].append(judge_attempt(bench, learner, place[1], seed))
    assert learner.returncode == 0
    figure(
        f"`reinforce` through `car serve`, {REINFORCE_EPISODES} episodes",
        "Finished " + " and ".join(f"{sum(runs)} of {len(runs)} {part} runs" for part, runs in finished.items()),
        "Finishes every test run",
        bool(finished["test"]) and all(finished["test"]),
    )


def calibration():
    empty()
    with on_the_bench() as bench:
        calibrate(bench)


def lap():
    needs((WORK / "car.toml").exists(), "the part named calibration")
    with on_the_bench() as bench:
        record(bench)
        timed(*COPYCAR, "train", "garden.drive", "-o", "garden.onnx", cwd=WORK)
        drive(bench)


def trial_and_error():
    needs((WORK / "car.toml").exists(), "the part named calibration")
    with on_the_bench("paper") as bench:
        reinforce(bench)


if __name__ == "__main__":
    run(calibration, lap, trial_and_error)
