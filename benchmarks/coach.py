"""A model that knows only the lake, coached on the jungle by the scripted teacher. About three minutes."""

import re

from harness import COPYCAR, WORK, empty, figure, listed, run, timed

import copycar

STARTS = 5


def command(words):
    return timed(*COPYCAR, *words.split(), cwd=WORK)


def laps_finished(model):
    with copycar.open_vehicle("sim:jungle") as car:
        driver = copycar.Model(WORK / model)
        ends = [[step.end for step in copycar.drive(car, driver, seed=start)][-1] for start in range(STARTS)]
    return ends.count(copycar.End.FINISHED)


def jungle():
    empty()
    command("record sim:lake -o lake.drive --driver keyboard")
    command("train lake.drive -o lake.onnx --from scratch")  # the base would know the jungle already
    coached = command("coach lake.onnx sim:jungle -o coached.onnx --teacher expert --headless")
    takeovers = re.findall(r"take-overs: (\d+)", coached.printed)
    before, after = laps_finished("lake.onnx"), laps_finished("coached.onnx")
    figure(
        "A lake model from scratch, coached on the jungle by the scripted teacher",
        f"{coached.seconds:.0f} s; take-overs each round: {listed(takeovers)}; "
        f"laps unaided: {before} of {STARTS} before, {after} after",
        "Three rounds, 180 s, every lap",
        len(takeovers) <= 3 and coached.seconds < 180 and after == STARTS,
    )
    empty()


if __name__ == "__main__":
    run(jungle)
