"""A recipe is every choice that training makes. The published ones are our baselines."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from copycar.core import CopycarError

Range = tuple[float, float]
AnyRecipe = TypeVar("AnyRecipe")


@dataclass(frozen=True)
class Augmentation:
    """The limits of each random change. The defaults change nothing."""

    mirror: bool = False
    sides: bool = False
    lightness: Range = (1.0, 1.0)  # HLS
    saturation: Range = (1.0, 1.0)  # HSV
    tint: float = 0.0  # spread of each channel's gain
    shadows: float = 0.0  # share of samples
    fog: float = 0.0  # share of samples
    # Shares of samples repainted, so that a road may be darker or paler than its verge. Only for `quick` from scratch:
    colour_mixes: float = 0.0
    tone_curves: float = 0.0
    roll_rad: float = 0.0
    shift: Range = (0.0, 0.0)  # sideways and up, as shares of the net's input
    # Viewpoint warps, whose steering corrections come from geometry:
    offset: float = 0.0  # camera heights to the side
    yaw_rad: float = 0.0
    bend: float = 0.0  # added curvature, as a share of full lock
    stretch: float = 0.0  # of the road's width
    # The published rules of thumb, where geometry is not used:
    side_steer: float | None = None
    shift_steer: float = 0.0  # for a shift of the whole width

    def spare_rows(self, rows: int) -> int:
        """To keep above and below an input of so many rows, for shifts to draw on."""
        return math.ceil(rows * self.shift[1]) + 1


@dataclass(frozen=True)
class Recipe:
    net: str = "quick"
    augmentation: Augmentation = Augmentation()
    crop: Range | None = None  # top and bottom as shares of the height; None works it out from the geometry
    mend: bool = False  # smooth taps, drop standing frames, and never mirror data that keeps to one side
    hard_turns: float = 0.0  # 0 draws all frames alike; 1 draws every size of turn equally often
    discrete: bool = False
    shares: tuple[int, int, int] = (9, 1, 0)  # train, validation, test
    batch: int = 32
    learning_rate: float = 1e-3
    robust: bool = False  # a large error counts in proportion, not squared, so that a crash in the data teaches little
    from_base: bool = False
    scratch_reshaping: float = 1.0  # times the bend and stretch, for a net that has met no other roads
    gentlest_rate: float | None = None  # in place of the learning rate, for a start that already fits the data
    weight_decay: float = 0.0
    one_cycle: bool = False  # Muon, warmed up and annealed; otherwise plain Adam
    samples: int | None = None  # None is what the net needs
    epochs: int | None = None  # of every image, mirrored and not; overrides `samples`


RECIPES = {
    "default": Recipe(
        augmentation=Augmentation(
            mirror=True,
            sides=True,
            lightness=(0.35, 1.4),
            saturation=(0.2, 1.5),
            tint=0.1,
            shadows=0.5,
            fog=0.25,
            colour_mixes=0.8,
            tone_curves=0.15,
            roll_rad=0.04,
            shift=(0.0, 0.06),
            offset=0.7,
            yaw_rad=0.22,
            bend=0.1,
            stretch=0.1,
        ),
        mend=True,
        hard_turns=0.15,
        batch=256,
        learning_rate=1e-2,
        from_base=True,
        scratch_reshaping=3.0,
        robust=True,
        gentlest_rate=2e-4,
        weight_decay=0.8,
        one_cycle=True,
    ),
    "course": Recipe(
        net="pilotnet",
        augmentation=Augmentation(mirror=True, sides=True, side_steer=0.2),
        crop=(70 / 160, 135 / 160),
        epochs=5,
    ),
    "dave2": Recipe(
        net="pilotnet",
        augmentation=Augmentation(
            mirror=True,
            sides=True,
            lightness=(0.2, 1.6),
            saturation=(0.0, 1.5),
            shadows=0.5,
            shift=(30 / 200, 10 / 66),
            side_steer=0.2,
            shift_steer=200 / 150,
        ),
        crop=(25 / 160, 135 / 160),
        samples=30 * 16_500,
    ),
    "pi-mobile": Recipe(
        net="mobilenetv2",
        # Fifteen minutes hold only a handful of each turn, and without the mirror the net learns their scenery.
        augmentation=Augmentation(
            mirror=True, lightness=(0.4, 1.6), roll_rad=0.08, yaw_rad=0.2, shift=(0.0, 0.06), offset=0.6
        ),
        mend=True,
        discrete=True,
        shares=(5, 2, 2),
        one_cycle=True,
        samples=24_000,
    ),
}


def recipe_from(recipes: Mapping[str, AnyRecipe], given: str | AnyRecipe) -> AnyRecipe:
    """The one of that name, unless a recipe itself is given."""
    if not isinstance(given, str):
        return given
    if given.lower() not in recipes:
        raise CopycarError(f"There is no recipe {given!r}. Choose from: {', '.join(recipes)}.")
    return recipes[given.lower()]
