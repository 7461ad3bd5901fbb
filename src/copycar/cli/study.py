"""`copycar study`."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from tyro.conf import Positional, arg

from copycar import user_code
from copycar.cli.terminal import out, parse, print_json, progress, suggest
from copycar.core import CopycarError

if TYPE_CHECKING:
    from copycar.studies import Study


@dataclass
class Args:
    """Test a claim about learning to drive, from scratch, in the simulator. With no name, list the studies."""

    names: Positional[list[str]] = field(default_factory=list)
    """Studies by name, `all`, or a Python file that declares some."""
    output: Annotated[Path, arg(aliases=["-o"])] = Path("copycar-studies")
    """The folder for results and plots. A run goes on from what is there."""
    seeds: int = 3
    workers: int | None = None
    """How many processes train at once. One for each core, if not given."""
    cluster: str | None = None
    """Run on the Ray cluster at this HOST:PORT."""
    json: bool = False
    """Print one JSON object."""


def main(argv: list[str]) -> None:
    args = parse(Args, "study", argv)
    from copycar.studies import run_studies
    from copycar.studies.declaration import MEASURES
    from copycar.studies.findings import FINDINGS

    if not args.names:
        for study in FINDINGS:
            out.print(f"{study.name:<12} {study.claim}")
        suggest("study", FINDINGS[0].name)
        return
    studies = [study for name in args.names for study in _find(name)]
    with progress() as report:
        outcomes = run_studies(studies, args.output, args.seeds, args.cluster, args.workers, report)
    from copycar.studies.plot import write_plot

    for outcome in outcomes:
        write_plot(outcome, args.output / f"{outcome.study.name}.png")
    if args.json:
        return print_json({outcome.study.name: outcome.figures for outcome in outcomes})
    for outcome in outcomes:
        out.print(f"\n{outcome.study.claim}?", style="bold")
        for measure in outcome.study.measures:
            out.print(f"  {MEASURES[measure]}")
            for arm in outcome.figures:
                mean, low, high = outcome.interval(arm, measure)
                out.print(f"    {arm:<24} {mean:6.2f}" + ("" if math.isnan(low) else f"  ({low:.2f} to {high:.2f})"))
    out.print(f"\nMeans over {args.seeds} seeds, with 95% intervals. The plots are in {args.output}.")


def _find(name: str) -> list[Study]:
    from copycar.studies import Study
    from copycar.studies.findings import FINDINGS

    if name.endswith(".py"):
        with user_code.running(name, "Put that right, and run it again.") as defined:
            declared = [value for value in defined.values() if isinstance(value, Study)]
        if not declared:
            raise CopycarError(f"{name} declares no study. Assign a copycar.studies.Study to a name in it.")
        return declared
    if found := [study for study in FINDINGS if name.lower() in (study.name, "all")]:
        return found
    raise CopycarError(f"There is no study {name!r}. Choose from: all, {', '.join(study.name for study in FINDINGS)}.")
