"""Whether `explain` tells a model taught with a centre line from one taught without, and heeds the weights.

Six trainings and six explanations: about six minutes on two cores.
"""

import sys

import numpy as np
import onnx
from harness import WORK, empty, figure, run
from onnx import numpy_helper

from copycar import Model, train
from copycar.doctor.attention import attention_map
from copycar.doctor.explain import explain
from copycar.doctor.explain_what_if import Reliance
from copycar.learn.demonstrations import record_laps

TRACK, SEEDS = "sim:jungle", 3


def taught_on(name, seed):
    recording = WORK / f"{name[4:].replace(',', '-')}-{seed}.drive"
    record_laps(name, recording, seed=seed)
    return train([recording], recording.with_suffix(".onnx"), seed=seed).path


def randomised(path, seed):
    """The same model with each convolution's weights shuffled."""
    model, rng = onnx.load(path), np.random.default_rng(seed)
    kernels = {node.input[1] for node in model.graph.node if node.op_type == "Conv"}
    for tensor in model.graph.initializer:
        if tensor.name in kernels:
            weights = numpy_helper.to_array(tensor)
            tensor.CopyFrom(numpy_helper.from_array(rng.permuted(weights), tensor.name))
    onnx.save(model, WORK / "randomised.onnx")
    return Model(WORK / "randomised.onnx")


def likeness(first, second, views):
    """The mean correlation of two models' attention, within the rows that they see."""
    rows = slice(*first.info.crop_rows)
    pairs = ([attention_map(model, *view)[rows].ravel() for model in (first, second)] for view in views)
    return np.mean([np.corrcoef(pair)[0, 1] for pair in pairs])


def centre_line():
    empty()
    told, likenesses = 0, []
    for seed in range(SEEDS):
        relies = []
        for taught in (TRACK, f"{TRACK},no-centre-line"):
            found = explain(taught_on(taught, seed), TRACK)  # both on the same track, so only behaviour can tell
            [line] = (each for each in found.what_ifs if each.cue == "the centre line")
            print(f"  seed {seed}, taught on {taught}. {line.conclusion}", file=sys.stderr)
            relies.append(line.reliance is not Reliance.NONE)
            likenesses.append(likeness(found.model, randomised(found.model.path, seed), found.views))
        told += relies == [True, False]
    what = "`explain` tells a model taught with a centre line from one taught without"
    figure(what, f"{told} seeds of {SEEDS}", "All", told == SEEDS)
    figure("Its attention's correlation with that of shuffled weights", f"{max(likenesses):.2f} at most")


if __name__ == "__main__":
    run(centre_line)
