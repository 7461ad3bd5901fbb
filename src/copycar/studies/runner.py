"""Runs studies, keeping each result as it comes, so that a run resumes and studies share their common arms."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from copycar.core import CopycarError, Progress, no_progress
from copycar.evaluate.farm import farm
from copycar.files import StrPath, atomic
from copycar.learn.recipes import RECIPES, recipe_from
from copycar.studies.declaration import Arm, Study

Figures = dict[str, float]


@dataclass(frozen=True)
class Outcome:
    """A study's figures: for each arm, one set a seed."""

    study: Study
    figures: dict[str, list[Figures]]

    def values(self, arm: str, measure: str) -> list[float]:
        return [each[measure] for each in self.figures[arm]]

    def interval(self, arm: str, measure: str) -> tuple[float, float, float]:
        """The mean over seeds, and Student's 95% interval round it, which for one seed is NaN."""
        from scipy.stats import t

        values = np.array(self.values(arm, measure))
        reach = t.ppf(0.975, len(values) - 1) * values.std(ddof=1) / len(values) ** 0.5 if len(values) > 1 else np.nan
        low, high = values.mean() - reach, values.mean() + reach
        bounds = {"offset_m": (-np.inf, np.inf), "completed": (0, 1)}.get(measure, (0, np.inf))
        return float(values.mean()), float(np.clip(low, *bounds)), float(np.clip(high, *bounds))


@dataclass(frozen=True)
class _Job:
    arm: Arm
    seed: int
    tests: tuple[tuple[str, ...], ...]  # each set is scored apart, with the one model


def _key(*things: object) -> str:
    return hashlib.sha256(repr(things).encode()).hexdigest()[:16]


def _work(job: _Job) -> list[Figures]:
    """Needs no shared disk, so it runs alike here and on another machine."""
    from copycar.evaluate import score
    from copycar.learn.demonstrations import record_laps
    from copycar.learn.hardware import one_thread
    from copycar.learn.train import train

    arm = job.arm
    with one_thread(), TemporaryDirectory() as folder:
        data, model = [Path(folder, f"{index}.drive") for index in range(len(arm.laps))], Path(folder, "model.onnx")
        for path, laps in zip(data, arm.laps, strict=True):
            record_laps(laps.vehicle, path, laps.driver, laps.count, job.seed, laps.recovery)
        settings = {"net": arm.net, "recipe": arm.recipe, "steps": arm.steps, "seed": job.seed}
        train(data, model, start_from="scratch", must_learn=False, **settings)  # type: ignore[arg-type]
        scored = [score(model, *tests, workers=1) for tests in job.tests]
    return [
        {
            "per_km": scores.per_km or 0.0,
            "kerb_per_km": (scores.kerb_touches or 0) / (scores.km or np.inf),
            "lane_error_m": scores.lane_error_m or 0.0,
            "offset_m": float(np.nanmean(np.concatenate([run.trace["offset"] for run in scores.each]))),
            "completed": (scores.completed or 0) / (scores.runs or 1),
        }
        for scores in scored
    ]


def run_studies(
    studies: Sequence[Study],
    folder: StrPath,
    seeds: int = 3,
    cluster: str | None = None,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> list[Outcome]:
    """Runs whatever `folder` does not hold yet, on this machine's cores or on the Ray `cluster` at an address."""
    if seeds < 1:
        raise CopycarError(f"A study needs at least one seed, not {seeds}.")

    def trial(study: Study, arm: Arm) -> tuple[Arm, tuple[str, ...]]:
        recipe = recipe_from(RECIPES, arm.recipe)
        return replace(arm, laps=tuple(arm.laps), recipe=recipe, tests=()), tuple(arm.tests or study.tests)

    def place(arm: Arm, tests: tuple[str, ...], seed: int) -> Path:
        return Path(folder, "results", f"{_key(arm, tests, seed)}.json")

    missing: dict[tuple[Arm, int], dict[tuple[str, ...], None]] = {}
    for seed in range(seeds):
        for arm, tests in (trial(study, arm) for study in studies for arm in study.arms.values()):
            if not place(arm, tests, seed).exists():
                missing.setdefault((arm, seed), {})[tests] = None
    jobs = [_Job(arm, seed, tuple(tests)) for (arm, seed), tests in missing.items()]
    report = partial(progress, f"training and testing {len(jobs)} models")
    report(0.0 if jobs else 1.0)
    for done, (index, figures) in enumerate(farm(_work, jobs, cluster, workers), 1):
        for tests, each in zip(jobs[index].tests, figures, strict=True):
            with atomic(place(jobs[index].arm, tests, jobs[index].seed)) as scratch:
                scratch.write_text(json.dumps(each))
        report(done / len(jobs))

    def figures_of(study: Study, arm: Arm) -> list[Figures]:
        return [json.loads(place(*trial(study, arm), seed).read_text()) for seed in range(seeds)]

    return [Outcome(study, {name: figures_of(study, arm) for name, arm in study.arms.items()}) for study in studies]
