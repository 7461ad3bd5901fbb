"""How well trained models drive in the simulator.

Give the parts to run, or none for all: weathers tracks baselines dave2 unseen junctions mobile nets.
SEEDS sets how many (3).
"""

import os
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import copycar
from copycar.evaluate.farm import farm
from copycar.learn.demonstrations import record_laps
from copycar.learn.recipes import RECIPES, Augmentation

WORK = Path(__file__).absolute().parent / "work" / "driving"
SEEDS = range(int(os.environ.get("SEEDS", 3)))
GARDEN_FRAMES = 9000


def recorded(vehicle, driver="keyboard", laps=1):
    path = WORK / f"{vehicle.replace(':', '-')}-{driver}-{laps}.drive"
    if not path.exists():
        record_laps(vehicle, path, driver, laps)
    return path


def trial(what, data, targets, seeds=SEEDS, **settings):
    """Trains and scores a model for each seed, side by side, and prints a line for each target."""

    def one(seed):
        began = time.process_time()
        model = copycar.train(
            data() if callable(data) else data, WORK / f"{what}-{seed}.onnx", seed=seed, must_learn=False, **settings
        ).path
        seconds = time.process_time() - began
        return seconds, [replace(copycar.score(model, target, workers=1), each=()) for target in targets]

    results = [result for _, result in sorted(farm(one, seeds), key=lambda pair: pair[0])]
    for index, (target, goal) in enumerate(targets.items()):
        scores = [each[index] for _, each in results]
        if scores[0].junctions:
            told = f"junctions {[f'{s.junctions_correct}/{s.junctions}' for s in scores]}"
        else:
            told = f"finished {[s.completed for s in scores]} of {scores[0].runs}"
            told += f", kerbs {[s.kerb_touches for s in scores]}"
        seconds = np.median([seconds for seconds, _ in results])
        print(
            f"{what} on {target}: {told}, {[round(s.per_km, 2) for s in scores]}/km ({goal}); {seconds:.0f} CPU-s",
            flush=True,
        )


def lake():
    return [recorded("sim:lake,mph=30,rate=10", laps=3)]


def three_tracks():
    return [recorded(f"sim:{track},rate=10") for track in ("lake", "mountain", "jungle")]


def weathers():
    trial("three lake laps", lake(), {"weathers": "24, no kerb"})


def tracks():
    trial("all three tracks", three_tracks(), {"tracks": "3"})


def baselines():
    trial("course", lake(), {"sim:lake,mph=9": "1"}, range(1), recipe="course")
    bare = replace(RECIPES["course"], augmentation=Augmentation())
    trial("bare PilotNet", lake(), {"weathers": "fails most of the 20 that are not at noon"}, range(1), recipe=bare)
    never = copycar.score(copycar.Autopilot(), "tracks", "sim:paper", "sim:garden")
    print(f"never steering: finished {never.completed} of {never.runs} (0)")


def dave2():
    trial("dave2", three_tracks(), {"tracks": "3"}, range(1), recipe="dave2")


def unseen():
    vehicles = [f"sim:random-{seed},rate=5,width=160" for seed in range(30)]
    data = [path for _, path in sorted(farm(lambda vehicle: recorded(vehicle, "expert"), vehicles))]
    model = copycar.train(data, WORK / "random.onnx").path
    began = time.perf_counter()
    scores = copycar.score(model, "unseen")
    print(f"30 random tracks on unseen: finished {scores.completed} (95) in {time.perf_counter() - began:.0f} s (60)")


def garden():
    recording = copycar.read(recorded("sim:garden", "expert", 4))[:GARDEN_FRAMES]
    assert len(recording) == GARDEN_FRAMES and np.mean(recording.command > 0) <= 0.05
    return recording


def with_commands(change):
    recording = garden()
    return replace(recording, command=change(recording.command).astype(np.int8))


def junctions():
    garden()
    trial("garden", garden, {"junctions": "98%", "junctions,weather=dusk": "95%"})
    model, turns = copycar.Model(WORK / "garden-0.onnx"), np.random.default_rng(0)

    class Misled(copycar.Autopilot):
        told = copycar.Command.FOLLOW

        def steer(self, seen):
            self.told = seen.command and (self.told or copycar.Command(turns.integers(1, 4)))
            return model(seen.image, self.told)

    scores = copycar.score(Misled(), "junctions")
    print(f"given shuffled commands: junctions {scores.junctions_correct}/{scores.junctions} (near chance)")
    trial("no commands", lambda: with_commands(np.zeros_like), {"junctions": "near chance"}, range(1))


def mobile():
    garden()
    trial("pi-mobile", garden, {"junctions": "90%"}, recipe="pi-mobile")


def nets():
    """After `mobile`."""
    garden()
    # The base has met every weather, so only a net from scratch shows what dusk does to one that never saw it.
    trial("quick", garden, {"junctions": "98%", "junctions,weather=dusk": "95%"}, range(1), start_from="scratch")
    for net in ("pilotnet", "lenet"):
        trial(net, garden, {"junctions": "no target"}, range(1), net=net)
    frame = garden().frame(0)
    for net in ("quick", "pilotnet", "lenet", "pi-mobile"):
        model, began = copycar.Model(WORK / f"{net}-0.onnx"), time.perf_counter()
        for _ in range(300):
            model(frame)
        print(f"{net}: {(time.perf_counter() - began) / 0.3:.2f} ms a frame, {model.path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    for part in (weathers, tracks, baselines, dave2, unseen, junctions, mobile, nets):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
