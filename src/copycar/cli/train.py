"""`copycar train`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import tyro

from copycar.cli.terminal import command_line, err, loading_torch, out, parse, progress, suggest
from copycar.core import UDACITY, CopycarError
from copycar.files import check_output

if TYPE_CHECKING:
    from copycar.learn.train import TrainResult


@dataclass
class Args:
    """Learn to steer from recordings, and write one ONNX file."""

    data: tyro.conf.Positional[list[Path]]
    """Recordings of ours, Udacity folders or Donkeycar tubs, in any mix."""
    output: Annotated[Path, tyro.conf.arg(aliases=["-o"], metavar="MODEL")]
    """The model file to write, such as model.onnx."""
    net: str | None = None
    """quick (the default), pilotnet, lenet, mobilenetv2, or your own as file.py:Class."""
    recipe: str = "default"
    """default, or a published one: course, dave2, pi-mobile."""
    start_from: Annotated[str | None, tyro.conf.arg(name="from", metavar="MODEL")] = None
    """A model to go on from, base (the default net's own start), or scratch."""
    seed: int = 0
    """The same seed gives the same model."""
    steps: int | None = None
    """Batches to learn from, in place of the recipe's number."""
    discrete: bool = False
    """Choose among left, straight and right, for a car driven by keys."""
    behavior: Annotated[tuple[str, ...], tyro.conf.arg(metavar="LABEL=COMMAND ...")] = ()
    """Route commands from a tub's own labels, such as: Left_Turn=left Right_Turn=right."""
    crop: Annotated[tuple[int, int] | None, tyro.conf.arg(metavar="TOP BOTTOM")] = None
    """The rows that the net sees. Worked out from the data unless given."""
    correction: float | None = None
    """Steering that brings the car back from one camera height off its line. Worked out unless given."""
    mirror: Literal["auto", "yes", "no"] = "auto"
    """Learn from mirrored frames too; auto does unless the data keeps to one side of the road."""
    weights: Path | None = None
    """mobilenetv2's ImageNet weights (model.safetensors), in place of a download."""


def main(argv: list[str]) -> None:
    args = parse(Args, "train", argv)
    if args.correction is not None and not 0 < args.correction <= 5:
        raise CopycarError(f"--correction is steering, above 0 and at most 5, not {args.correction}. Try 0.2.")
    check_output(args.output, ".onnx")
    from copycar.recordings.reading import parse_behaviors, read_all

    recordings = read_all(args.data, parse_behaviors(args.behavior))
    for recording in recordings:
        if recording.skipped:
            first = recording.skipped[0]
            err.print(
                f"{recording.path}: skipped {len(recording.skipped)}, the first being {first.where} ({first.why})."
            )
    with loading_torch():
        from copycar.learn.examples import Stated
        from copycar.learn.train import train

    with progress() as report:
        result = train(
            recordings,
            args.output,
            net=args.net,
            recipe=args.recipe,
            start_from=args.start_from,
            seed=args.seed,
            steps=args.steps,
            discrete=args.discrete,
            weights=args.weights,
            stated=Stated(args.crop, args.correction, {"yes": True, "no": False}.get(args.mirror)),
            progress=report,
        )
    _tell(result)
    if result.interrupted:
        raise KeyboardInterrupt
    _suggest_a_test(result.path, result.sources[0].recording.spec.name)


def _suggest_a_test(model: Path, vehicle: str) -> None:
    if vehicle.startswith("sim:"):
        suggest("evaluate", model, vehicle)
    elif vehicle == UDACITY.name:
        suggest("drive", model, vehicle, "--record", "run1")
    else:
        err.print(f"Next, score it on laps that it has not learnt from: {command_line('evaluate', model, 'DATA')}")


def _tell(result: TrainResult) -> None:
    for source in result.sources:
        top, bottom = source.view.crop_rows
        mirrored = "mirrored" if source.view.mirror else "not mirrored"
        out.print(
            f"{source.recording.place}: rows {top} to {bottom}, correction {source.view.correction:.2f}, {mirrored}"
        )
        if source.unreadable:
            out.print(
                f"  Skipped {source.unreadable} frames with a missing or damaged image; `copycar inspect` names them."
            )
    heads = ", with a head for each route command" if result.commands else ""
    out.print(
        f"Learnt from {result.frames:,} frames{heads} ({result.samples_per_second:,.0f} samples/s; {result.hardware})."
    )
    out.print(f"Error on held-out stretches: {result.error:.4f}. A constant's: {result.constant_error:.4f}.")
    if result.test_error is not None:
        out.print(f"Error on the test part: {result.test_error:.4f}.")
    if result.confusion:
        names = "left", "straight", "right"
        out.print(f"{'driver / model':<16}" + "".join(f"{name:>10}" for name in names))
        for name, row in zip(names, result.confusion, strict=True):
            out.print(f"{name:<16}" + "".join(f"{count:>10}" for count in row))
    out.print(f"{'Interrupted; wrote the best so far to' if result.interrupted else 'Wrote'} {result.path}")
