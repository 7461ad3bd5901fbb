"""Plants each data fault in real and simulated recordings, and counts what `inspect` finds. About three minutes.

A fault counts as found only in a recording that lacked it before. Three faults need another kind of planting: a pull
is also built into the simulated car, and one light and no recovery are what is left when those laps are not driven.

The real recordings are not clean: each is one sitting without recovery laps, and some have a bias or a stop. Those
findings are true, and every other finding on them is a false alarm. On a clean simulated recording, every finding is.
"""

import itertools
import sys
from collections import Counter

import numpy as np
from harness import COPYCAR, WORK, empty, figure, real, run, timed
from planting import PLANTS, relit, with_commands

from copycar import Recorder, inspect, open_vehicle, read
from copycar.drivers.scripted import demonstrate
from copycar.recordings.convert import convert

SEED = 1
TRUE_OF_REAL = {"one_light", "no_recovery"}
TRUE_OF = {
    "lake": {"bias"},
    "lake-other-driver": {"bias"},
    "jungle": set(),
    "donkey-train": set(),
    "donkey-test": {"standing"},
}
WEATHERS = ("noon", "low-sun", "overcast", "dusk", "fog", "wet")
LAP_S = 50

planted, found, alarms = Counter(), Counter(), []


def kinds(recording):
    return {finding.kind for finding in inspect(recording).findings}


def expect(kind, recording, name):
    planted[kind] += 1
    if kind in kinds(recording):
        found[kind] += 1
    else:
        print(f"  missed {kind} in {name}", file=sys.stderr)


def examine(name, recording, plants, random, true=frozenset()):
    before = kinds(recording)
    alarms.append(len(before - true))
    if before - true:
        print(f"  false alarm in {name}: {before - true}", file=sys.stderr)
    for plant in plants:
        if plant.__name__ not in before:
            expect(plant.__name__, plant(recording, random), name)
    return before


def simulate(track, weathers, seed, driver="expert", recovery=True, setting=""):
    """A stretch each way round, one in each weather."""
    path = WORK / f"{len(list(WORK.iterdir()))}.drive"
    names = [
        f"sim:{track},weather={weather}{way}{setting}" for weather, way in zip(weathers, ("", ",reverse"), strict=True)
    ]
    with open_vehicle(names[0]) as first, open_vehicle(names[1]) as second, Recorder(path, first.spec) as recorder:
        for vehicle in (first, second):
            steps = demonstrate(vehicle, driver, 100, seed, recovery=recovery)
            for step in itertools.islice(steps, round(LAP_S * vehicle.spec.rate_hz)):
                recorder.append(step)
    return read(path)


def simulated():
    empty()
    seed, random = SEED, np.random.default_rng(SEED)
    tracks = ["lake", "mountain", "jungle", "paper"] + [f"random-{100 * seed + number}" for number in range(16)]
    for number, track in enumerate(tracks):
        weathers, driver = random.choice(WEATHERS, 2, replace=False), ("expert", "keyboard")[number % 3 == 2]
        recording = simulate(track, weathers, seed, driver)
        if number % 4 == 1:
            convert(recording.path, WORK / f"log-{number}", "udacity")
            recording = read(WORK / f"log-{number}")
        name = f"{track} ({driver}, {' and '.join(weathers)}, {recording.kind})"
        examine(name, recording, PLANTS[number % 2 :: 2] if number > 3 else PLANTS, random)
        if number < 8:
            pull = random.choice([-1, 1]) * random.uniform(0.05, 0.1)
            faulty = simulate(track, weathers[[0, 0]], seed, driver, False, f",pull={pull:.3f}")
            for kind in ("pull", "one_light", "no_recovery"):
                expect(kind, faulty, f"{name} pulling {pull:.3f}")
    report("simulated")


def recorded():
    random = np.random.default_rng(SEED)
    for name, true in TRUE_OF.items():
        recording = read(real(name))
        before = examine(name, recording, [], random, true | TRUE_OF_REAL)
        alarms.append(len(kinds(with_commands(relit(recording), [8] * 3)) - true - {"no_recovery"}))
        planted["one_light"] += 1
        found["one_light"] += "one_light" in before
        # The tub is long enough to make several recordings.
        for start in range(0, len(recording) - 1500, 2400):
            part = recording[start : start + 2400]
            has = kinds(part)
            for plant in PLANTS:
                if plant.__name__ not in has:
                    expect(plant.__name__, plant(part, random), f"{name} from {start}")
    report("real")


def report(what):
    total, hits = sum(planted.values()), sum(found.values())
    print("  " + ", ".join(f"{kind} {found[kind]}/{count}" for kind, count in planted.items()), file=sys.stderr)
    figure(
        f"Faults planted in {what} recordings that `inspect` finds", f"{hits} of {total}", "95%", hits >= 0.95 * total
    )
    figure(
        "False alarms there", f"{sum(alarms)} in {len(alarms)}", "1 in 20 recordings", 20 * sum(alarms) <= len(alarms)
    )
    for tally in (planted, found, alarms):
        tally.clear()


def speed():
    """After `simulated`."""
    wide = [path for path in sorted(WORK.glob("*.drive")) if read(path).spec.camera.width == 320][:7]
    for data in (wide, [real("donkey-train"), real("donkey-test")]):
        frames, camera = sum(len(read(path)) for path in data), read(data[0]).spec.camera
        seconds = timed(*COPYCAR, "inspect", *data, "--json").seconds
        figure(
            f"`inspect` of {frames:,} frames of {camera.width}x{camera.height}", f"{seconds:.1f} s", "3 s", seconds <= 3
        )


if __name__ == "__main__":
    run(simulated, recorded, speed)
