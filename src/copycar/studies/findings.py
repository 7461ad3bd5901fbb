"""The published findings, each as a study."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from copycar.learn.recipes import RECIPES, Augmentation, Recipe
from copycar.studies.declaration import Arm, Laps, Study

# The default net sees only 80 columns, so the ablations record at half size, and at the rate of real logs.
SMALL = "width=160,rate=10"
LAKE, JUNGLE, MOUNTAIN = (f"sim:{track},{SMALL}" for track in ("lake,mph=30", "jungle", "mountain"))
SWITCHBACK = f"sim:switchback,{SMALL}"  # it looks like the lake, so only its hairpins are new
BOTH_WAYS = (LAKE, f"{LAKE},reverse")
OTHER_WEATHER = tuple(f"{LAKE},weather={weather}" for weather in ("low-sun", "dusk", "fog", "wet"))
STEPS = 500

# The default recipe, in smaller batches, which suit so short a run.
DEFAULT = replace(RECIPES["default"], batch=128, learning_rate=8e-3, weight_decay=0.6)
# The findings come from projects without viewpoint warps or changes of light, which would hide most of them.
PLAIN = replace(DEFAULT, augmentation=Augmentation(mirror=True, sides=True), hard_turns=0.0)
THREE_LAPS = (Laps(LAKE, count=3),)
EVERY_TRACK = tuple(Laps(track) for track in (LAKE, JUNGLE, MOUNTAIN))


def _arm(laps: tuple[Laps, ...] = THREE_LAPS, recipe: Recipe = PLAIN, **changes: Any) -> Arm:
    return Arm(laps, replace(recipe, augmentation=replace(recipe.augmentation, **changes)), steps=STEPS)


PLAIN_ARM, DEFAULT_ARM, CENTRE_ONLY = _arm(), _arm(recipe=DEFAULT), _arm(sides=False)
PULLED = (Laps(f"{LAKE},pull=-0.08", count=3),)
FULL_SIZE_LAPS = tuple(Laps(f"sim:{track},rate=10") for track in ("lake", "jungle", "mountain"))
PLACE = ("offset_m", "kerb_per_km")

FINDINGS = [
    Study(
        "laps",
        "Three laps are enough, and six add little",
        {"one lap": _arm((Laps(LAKE),)), "three laps": PLAIN_ARM, "six laps": _arm((Laps(LAKE, count=6),))},
        BOTH_WAYS,
        ("per_km", "lane_error_m"),
    ),
    Study(
        "crop",
        "Cropping away sky and trees keeps scenery from being learnt",
        {"cropped": PLAIN_ARM, "whole frame": _arm(recipe=replace(PLAIN, crop=(0.0, 1.0)))},
        (f"{LAKE},reverse", f"{LAKE},no-trees", f"{LAKE},reverse,weather=overcast"),
        ("per_km", "lane_error_m"),
    ),
    Study(
        "mirror",
        "Mirroring removes the bias of a track that bends one way",
        {"mirrored": PLAIN_ARM, "not mirrored": _arm(mirror=False)},
        BOTH_WAYS,
        ("per_km", "lane_error_m"),
    ),
    Study(
        "sides",
        "Side cameras teach the car to come back to its line",
        {
            "centre only": CENTRE_ONLY,
            "sides, by geometry": PLAIN_ARM,
            "sides, by 0.2": _arm(side_steer=0.2),
            "default, centre only": _arm(recipe=DEFAULT, sides=False),
            "default": DEFAULT_ARM,
        },
        BOTH_WAYS,
        ("per_km", "lane_error_m"),
    ),
    Study(
        "recovery",
        "Recovery data teaches the car to come back to its line",
        {
            "clean laps": _arm((Laps(LAKE, "expert", 3),), sides=False),
            "with recovery": _arm((Laps(LAKE, "expert", 3, recovery=True),), sides=False),
        },
        BOTH_WAYS,
        ("per_km", "lane_error_m"),
    ),
    Study(
        "hard-turns",
        "More weight on hard turns helps in tight bends",
        {
            "no weighting": _arm(EVERY_TRACK, replace(DEFAULT, hard_turns=0.0)),
            "default weighting": _arm(EVERY_TRACK, DEFAULT),
            "all turns equal": _arm(EVERY_TRACK, replace(DEFAULT, hard_turns=1.0)),
        },
        (JUNGLE, f"{JUNGLE},reverse"),
        ("per_km", "lane_error_m"),
    ),
    Study(
        "weather",
        "Without augmentation, a model fails in other weather",
        {"no augmentation": _arm(sides=False, mirror=False), "mirror and sides": PLAIN_ARM, "default": DEFAULT_ARM},
        OTHER_WEATHER,
        ("per_km", "completed"),
    ),
    Study(
        "pull",
        "A car that pulls left fills the data with corrections, which spoil the model on a sound car",
        {
            "sound car": _arm(mirror=False),
            "pulling car": _arm(PULLED, mirror=False),
            "pulling car, default": _arm(PULLED, DEFAULT),
        },
        BOTH_WAYS,
        PLACE,
    ),
    Study(
        "kerb",
        "The car copies a teacher who rides the kerb",
        {"centre": DEFAULT_ARM, "on the kerb": _arm((Laps(LAKE, "kerb", 3),), DEFAULT)},
        (LAKE,),
        PLACE,
    ),
    Study(
        "hairpins",
        "It turns too late for hairpins that it has never met",
        {
            "gentle bends only": PLAIN_ARM,
            "hairpins met": _arm((Laps(LAKE, count=2), Laps(SWITCHBACK))),
            "gentle bends, default": DEFAULT_ARM,
        },
        (f"{SWITCHBACK},reverse",),
    ),
    Study(
        "centre-line",
        "Trained on a road's centre line, it drives on the kerb of a road without one",
        {
            "lake": PLAIN_ARM,
            "jungle's centre line": _arm((Laps(JUNGLE, count=2),)),
            "the same, default": _arm((Laps(JUNGLE, count=2),), DEFAULT),
        },
        BOTH_WAYS,
        ("lane_error_m", "kerb_per_km"),
    ),
    Study(
        "right-lane",
        "Trained in the right-hand lane, it drives at the right edge of a road without lanes",
        {
            "lake": PLAIN_ARM,
            "jungle's right lane": _arm((Laps(f"{JUNGLE},lane=right", count=2),), mirror=False),
            "the same, default": _arm((Laps(f"{JUNGLE},lane=right", count=2),), DEFAULT),
        },
        BOTH_WAYS,
        PLACE,
    ),
    Study(
        "nets",
        "PilotNet is steadily a little better than LeNet, which touches kerbs",
        {
            "course, LeNet": Arm(FULL_SIZE_LAPS, "course", "lenet"),
            "course, PilotNet": Arm(FULL_SIZE_LAPS, "course"),
            "dave2": Arm(FULL_SIZE_LAPS, "dave2"),
            "default": Arm(FULL_SIZE_LAPS),
        },
        ("tracks",),
        ("completed", "kerb_per_km", "lane_error_m"),
    ),
]
UNSEEN = tuple(f"sim:random-{1_000_000 + index}" for index in range(10))
FINDINGS.append(
    replace(
        FINDINGS[-1],
        name="unseen",
        claim="Our default needs fewer interventions on unseen tracks than the published recipes",
        tests=UNSEEN,
        measures=("per_km", "completed"),
    )
)
