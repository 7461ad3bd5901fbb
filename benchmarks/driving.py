"""How well trained models drive in the simulator. Over an hour, most of it for the published recipes and nets."""

import time
from dataclasses import replace

import numpy as np
from harness import WORK, figure, listed, run

import copycar
from copycar.evaluate.farm import farm
from copycar.learn.demonstrations import record_laps
from copycar.learn.hardware import one_thread
from copycar.learn.recipes import RECIPES, Augmentation
from copycar.studies.findings import UNSEEN

GARDEN_FRAMES = 9000
DUSK = "junctions,weather=dusk"


def recorded(vehicle, driver="keyboard", laps=1):
    path = WORK / f"{vehicle.replace(':', '-')}-{driver}-{laps}.drive"
    if not path.exists():
        record_laps(vehicle, path, driver, laps)
    return path


def trial(name, data, *targets, seeds=3, **settings):
    """Each target's scores, one for each seed."""

    def one(seed):
        with one_thread():
            model = copycar.train(data, WORK / f"{name}-{seed}.onnx", seed=seed, must_learn=False, **settings).path
        return [replace(copycar.score(model, *target.split(), workers=1), each=()) for target in targets]

    return list(zip(*(scores for _, scores in sorted(farm(one, range(seeds)), key=lambda pair: pair[0])), strict=True))


def finished(what, scores, least):
    counts = [each.completed for each in scores]
    figure(what, f"{listed(counts)} of {scores[0].runs}", least, min(counts) >= least)


def taken(what, scores, least_share=0.0):
    counts, met = [each.junctions_correct for each in scores], max(each.junctions for each in scores)
    figure(
        what,
        f"{listed(counts)} of {met}",
        f"{least_share:.0%}" if least_share else "",
        min(counts) >= least_share * met,
    )


def lake():
    return [recorded("sim:lake,mph=30,rate=10", laps=3)]


def three_tracks():
    return [recorded(f"sim:{track},rate=10") for track in ("lake", "mountain", "jungle")]


def weathers():
    [scores] = trial("lake", lake(), "weathers")
    finished("Three keyboard-like lake laps: runs finished on `weathers`", scores, 24)
    kerbs = [each.kerb_touches for each in scores]
    figure("Kerbs touched there", listed(kerbs), 0, not any(kerbs))


def tracks():
    known, new = trial("all", three_tracks(), "tracks", " ".join(UNSEEN))
    finished("A lap of each full-size track: runs finished on `tracks`", known, 3)
    figure("Interventions a kilometre on the `unseen` study's ten tracks", listed((s.per_km for s in new), "{:.2f}"))


def baselines():
    finished("`course` on the lake at 9 mph", trial("course", lake(), "sim:lake,mph=9", seeds=1, recipe="course")[0], 1)
    bare = replace(RECIPES["course"], augmentation=Augmentation())
    [[scores]] = trial("bare", lake(), "weathers", seeds=1, recipe=bare)
    what = "PilotNet on centre frames without augmentation, on `weathers`"
    figure(what, f"{scores.completed} of {scores.runs}", "Fails most", scores.completed < scores.runs / 2)
    never = copycar.score(copycar.Autopilot(), "tracks", "sim:paper", "sim:garden")
    figure("Never steering, on five tracks", f"{never.completed} of {never.runs}", 0, not never.completed)


def dave2():
    finished("`dave2` on `tracks`", trial("dave2", three_tracks(), "tracks", seeds=1, recipe="dave2")[0], 3)


def unseen():
    vehicles = [f"sim:random-{seed},rate=5,width=160" for seed in range(30)]
    data = [path for _, path in sorted(farm(lambda vehicle: recorded(vehicle, "expert"), vehicles))]
    finished("A lap of 30 random tracks: runs finished on `unseen`", trial("random", data, "unseen", seeds=1)[0], 95)


def garden():
    recording = copycar.read(recorded("sim:garden", "expert", 4))[:GARDEN_FRAMES]
    assert len(recording) == GARDEN_FRAMES and np.mean(recording.command > 0) <= 0.05
    return recording


def junctions():
    at_noon, at_dusk = trial("quick", garden(), "junctions", DUSK)
    taken("`quick`, the default: junctions taken as told", at_noon, 0.98)
    taken("The same at dusk", at_dusk, 0.95)


def scratch():
    """The base has met every weather, so only a net from scratch shows what dusk does to one that never saw it."""
    at_noon, at_dusk = trial("scratch", garden(), "junctions", DUSK, seeds=1, start_from="scratch")
    taken("`quick` from scratch: junctions", at_noon, 0.98)
    taken("The same at dusk, which it never saw", at_dusk, 0.95)


def mobile():
    taken("`pi-mobile`: junctions", *trial("pi-mobile", garden(), "junctions", recipe="pi-mobile"), 0.9)


def pilotnet():
    taken("`pilotnet`: junctions", *trial("pilotnet", garden(), "junctions", seeds=1, net="pilotnet"))


def lenet():
    taken("`lenet`: junctions", *trial("lenet", garden(), "junctions", seeds=1, net="lenet"))


def costs():
    """After the parts that train each net."""
    for name in ("quick", "pi-mobile", "pilotnet", "lenet"):
        model, frame = copycar.Model(WORK / f"{name}-0.onnx"), garden().frame(0)
        began = time.perf_counter()
        for _ in range(1000):
            model(frame)
        told = f"{time.perf_counter() - began:.2f} ms; {model.path.stat().st_size / 1e6:.1f} MB"
        figure(f"`{name}`: a frame on one thread; the file", told)
    for name, recipe, most in (("quick", "default", 60), ("pi-mobile", "pi-mobile", 300)):
        began = time.perf_counter()
        copycar.train(garden(), WORK / "timed.onnx", recipe=recipe)
        seconds = time.perf_counter() - began
        figure(f"`{name}`: training on the garden", f"{seconds:.0f} s", f"{most} s", seconds <= most)


class Misled(copycar.Autopilot):
    """At each junction, its model is told a turn at random."""

    def __init__(self, path):
        super().__init__()
        self.model, self.turns, self.told = copycar.Model(path), np.random.default_rng(0), copycar.Command.FOLLOW

    def steer(self, seen):
        self.told = seen.command and (self.told or copycar.Command(self.turns.integers(1, 4)))
        return self.model(seen.image, self.told)


def near_chance(what, scores):
    """Most junctions have two ways on, and the rest three."""
    share = scores.junctions_correct / scores.junctions
    figure(what, f"{scores.junctions_correct} of {scores.junctions}", "Near chance", share < 0.55)


def controls():
    """After `junctions` and `mobile`."""
    for name in ("quick", "pi-mobile"):
        near_chance(f"`{name}` given commands at random", copycar.score(Misled(WORK / f"{name}-0.onnx"), "junctions"))
    untold = replace(garden(), command=np.zeros(GARDEN_FRAMES, np.int8))
    near_chance("`quick` trained without commands", trial("untold", untold, "junctions", seeds=1)[0][0])


if __name__ == "__main__":
    run(weathers, tracks, baselines, dave2, unseen, junctions, scratch, mobile, pilotnet, lenet, costs, controls)
