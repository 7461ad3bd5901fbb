"""Checks of what the data holds and lacks. They judge all recordings together, as training sees them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from copycar.core import Command
from copycar.doctor.finding import Finding, Severity, stretches
from copycar.doctor.survey import Mask, Series, Survey, smooth
from copycar.recordings.recording import runs

LEAST_SECONDS, LEAST_FRAMES = 60, 800
MOST_TO_ONE_SIDE = 2 / 3
HARD_STEER, LEAST_HARD_SHARE = 0.3, 0.02
MOST_STANDING_SHARE = 0.04
MOST_REPEATED_SHARE = 0.03  # a loop that runs at the camera's own rate meets a frame twice now and then
LEAST_RECOVERIES = 5
LEAST_OCCASIONS, LEAST_COMMAND_FRAMES = 3, 30
LIGHT_SPELL_S = 30.0  # long enough for the scenery to even out
# Ratios of Survey.light that scenery alone does not reach. Within one episode, shade on the road can reach any.
OTHER_LIGHT = np.log([1.45, 1.6, 1.2, np.inf, np.inf])
OTHER_EPISODE_LIGHT = np.log([1.12, 1.25, 1.08, 1.08, 1.15])


def _count(masks: list[Mask]) -> int:
    return sum(int(mask.sum()) for mask in masks)


def _seconds(surveys: list[Survey], masks: list[Mask]) -> float:
    return sum(int(mask.sum()) / seen.rate_hz for seen, mask in zip(surveys, masks, strict=True))


def check_amount(surveys: list[Survey]) -> Iterator[Finding]:
    driving = [seen.driving for seen in surveys]
    frames, seconds = _count(driving), _seconds(surveys, driving)
    if frames < LEAST_FRAMES or seconds < LEAST_SECONDS:
        evidence = f"There are {frames:,} labelled frames of driving, or {seconds:.0f} s."
        if not any(seen.usable.any() for seen in surveys):
            evidence += " Every frame is excluded, or was driven by a model, whose steering is no label."
        remedy = f"Record at least {LEAST_SECONDS} s and {LEAST_FRAMES} frames. Three laps are usually enough."
        yield Finding("too_little", Severity.SERIOUS, "There is too little data", evidence, remedy)


def check_damage(surveys: list[Survey]) -> Iterator[Finding]:
    unreadable = [~seen.readable for seen in surveys]
    skipped = [skip for seen in surveys for skip in seen.recording.skipped]
    if skipped or _count(unreadable):
        is_much = len(skipped) + _count(unreadable) > 0.05 * sum(len(seen.recording) for seen in surveys)
        counts = [(len(skipped), "faults in the log"), (_count(unreadable), "damaged images")]
        yield Finding(
            "damaged",
            Severity.WARNING if is_much else Severity.MENDED,
            "Some of the data cannot be read",
            " ".join(f"{what.capitalize()}: {count:,}." for count, what in counts if count),
            "Training skips what cannot be read. If the original is still whole, copy it again.",
            stretches(surveys, unreadable),
        )


def check_standing(surveys: list[Survey]) -> Iterator[Finding]:
    standing = [seen.standing for seen in surveys]
    share = _count(standing) / max(1, _count([seen.usable for seen in surveys]))
    if share > MOST_STANDING_SHARE:
        yield Finding(
            "standing",
            Severity.MENDED,
            "The car stands still",
            f"It stands for {_seconds(surveys, standing):.0f} s, {share:.0%} of the time, when steering means nothing.",
            "Training drops these frames.",
            stretches(surveys, standing),
        )


def check_repeats(surveys: list[Survey]) -> Iterator[Finding]:
    total = max(1, _count([seen.usable for seen in surveys]))
    frozen = [seen.frozen for seen in surveys]
    longest_s = max(((stop - start) / seen.rate_hz for seen in surveys for start, stop in runs(seen.frozen)), default=0)
    if _count(frozen) > MOST_REPEATED_SHARE * total or longest_s >= 0.5:
        yield Finding(
            "frozen",
            Severity.MENDED,
            "The camera froze",
            f"{_count(frozen):,} frames repeat the one before while the car drives on, for up to {longest_s:.1f} s.",
            "Training drops these frames. A model that drives on this camera will be blind for as long, so check "
            "its cable and its frame rate.",
            stretches(surveys, frozen),
        )
    digests = np.concatenate([seen.digest[seen.driving] for seen in surveys])
    is_copy = np.ones(len(digests), bool)
    is_copy[np.unique(digests, return_index=True)[1]] = False
    if is_copy.sum() > max(10, 0.01 * total):
        copies = [seen.driving.copy() for seen in surveys]
        for mask, part in zip(copies, np.split(is_copy, np.cumsum([mask.sum() for mask in copies])), strict=False):
            mask[mask.copy()] = part
        yield Finding(
            "duplicates",
            Severity.WARNING,
            "Some frames are duplicates",
            f"{is_copy.sum():,} frames are exact copies of earlier ones. They teach nothing new, and where they are "
            "held out for validation, they make the model look better than it is.",
            "Give each recording once, or exclude the copies in `copycar review`.",
            stretches(surveys, copies),
        )


def check_bias(surveys: list[Survey], steering: list[Series]) -> Iterator[Finding]:
    """`steering` has any pull taken out, so what is left comes from the road."""
    steer = np.concatenate(steering)
    left, right = -steer[steer < 0].sum(), steer[steer > 0].sum()
    if max(left, right) > MOST_TO_ONE_SIDE * (left + right):
        side, sign = ("left", -1) if left > right else ("right", 1)
        usual = np.nanmean(np.abs(steer))
        yield Finding(
            "bias",
            Severity.MENDED,
            f"The data is biased to the {side}",
            f"{max(left, right) / (left + right):.0%} of all steering is to the {side}, as on a one-way lap.",
            "Training mirrors the frames, unless the data keeps to one lane. If so, also drive the other way.",
            stretches(
                surveys,
                [smooth(part, 2 * seen.rate_hz) * sign > usual for seen, part in zip(surveys, steering, strict=True)],
            ),
        )


def check_hard_turns(surveys: list[Survey], steering: list[Series]) -> Iterator[Finding]:
    hard = [np.abs(part) >= HARD_STEER for part in steering]
    share = _count(hard) / _count([seen.driving for seen in surveys])
    if share < LEAST_HARD_SHARE:
        hardest = np.nanmax(np.abs(np.concatenate(steering)))
        yield Finding(
            "few_hard_turns",
            Severity.MENDED,
            "There are few hard turns",
            f"{share:.1%} of the frames steer by {HARD_STEER} or more, and the hardest turn is {hardest:.2f}.",
            "Training gives the hardest turns more weight. A model still turns too late for bends much tighter than "
            "any it has met, so if your track has them, record them.",
            stretches(surveys, hard),
        )


def recoveries(seen: Survey, pushes_seen: int) -> int:
    """How often the car is brought back to its line, by the three signs that leaves in a recording."""
    recording, steering = seen.recording, np.nan_to_num(seen.steering)
    starts = np.flatnonzero(np.diff(recording.episode, prepend=-1))
    second = max(1, round(seen.rate_hz))
    # The car was pushed off its line, and the label says how to get back.
    pushed = seen.usable & ~seen.standing & (np.abs(recording.steer - recording.applied) > 0.02)
    count = sum(stop - start >= second / 4 for start, stop in runs(pushed)) or pushes_seen
    # A person took over from a model.
    count += int((np.diff(np.isfinite(recording.steer).astype(int)) > 0)[np.diff(recording.episode) == 0].sum())
    # The recorder was off while the car was put in trouble: a short clip that begins with a firm turn.
    firm = max(0.1, 1.5 * float(np.median(np.abs(steering))))
    for start, stop in zip(starts, [*starts[1:], len(recording)], strict=True):
        count += bool(second <= stop - start <= 10 * second and np.abs(steering[start : start + second]).max() > firm)
    return count


def check_recovery(surveys: list[Survey], pushes_seen: list[int]) -> Iterator[Finding]:
    if (count := sum(map(recoveries, surveys, pushes_seen))) < LEAST_RECOVERIES:
        yield Finding(
            "no_recovery",
            Severity.MENDED,
            "There is no sign of recovery data" if count == 0 else "There is little recovery data",
            f"Corrections after a push, take-overs from a model, and short clips that start with a firm turn: {count}. "
            "A model that has seen only good driving does not know the way back.",
            "Training makes such views by shifting the viewpoint. For more, record only the way back from the "
            "road's edge, or correct the model with `copycar coach`.",
        )


def check_light(surveys: list[Survey]) -> Iterator[Finding]:
    """Scenery changes the picture too. It evens out over a whole episode, so less will do to tell episodes apart."""
    spells, episodes = [], []
    for seen in surveys:
        light, episode = seen.light[seen.driving], seen.recording.episode[seen.driving]
        spell = max(1, round(LIGHT_SPELL_S * seen.rate_hz))
        spells += [np.median(part, axis=0) for part in np.array_split(light, len(light) // spell or 1) if len(part)]
        parts = np.split(light, np.flatnonzero(np.diff(episode)) + 1)
        episodes += [np.median(part, axis=0) for part in parts if len(part) >= spell]
    spread = np.ptp(spells, axis=0)
    if (spread < OTHER_LIGHT).all() and (not episodes or (np.ptp(episodes, axis=0) < OTHER_EPISODE_LIGHT).all()):
        brightness, contrast, warmth = np.expm1(spread[:3])
        yield Finding(
            "one_light",
            Severity.MENDED,
            "It is all in one kind of light",
            f"From one half minute to another, brightness differs by at most {brightness:.0%}, contrast by "
            f"{contrast:.0%} and colour by {warmth:.0%}.",
            "Training varies brightness, colour and shadows. Laps at another time of day help further.",
        )


def check_commands(surveys: list[Survey]) -> Iterator[Finding]:
    given = {
        command.name.lower(): [seen.usable & (seen.recording.command == command) for seen in surveys]
        for command in (Command.LEFT, Command.RIGHT, Command.STRAIGHT)
    }
    occasions = {name: stretches(surveys, masks) for name, masks in given.items()}
    frames = {name: _count(masks) for name, masks in given.items()}
    least_frames = max(LEAST_COMMAND_FRAMES, max(frames.values()) / 10)
    rare = [name for name in given if len(occasions[name]) < LEAST_OCCASIONS or frames[name] < least_frames]
    if rare and any(frames.values()):
        counts = ", ".join(f"{name} {len(occasions[name])} ({frames[name]:,} frames)" for name in given)
        yield Finding(
            "rare_command",
            Severity.WARNING,
            f"There are too few examples of a command: {', '.join(rare)}",
            f"Times given: {counts}.",
            "Record about ten junctions for each command that the car will be given, or label them in "
            "`copycar review`.",
            [stretch for name in rare for stretch in occasions[name]],
        )
