"""What a world is made of: the road's surface and paint, the land, and what stands on it. Sizes are in cells."""

from __future__ import annotations

import colorsys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

Colour = tuple[float, float, float]
WHITE, YELLOW, RED = (235, 235, 230), (200, 172, 58), (222, 62, 56)


@dataclass(frozen=True)
class Strip:
    """A band that runs along the road. With a `second` colour, a kerb is striped in bends; a wide one is raised."""

    colour: Colour
    width: float
    second: Colour | None = None
    inset: float = 0.0  # of an edge line from the edge
    period: float = 0.0  # of dashes or stripes; a centre line without one is solid
    share: float = 0.5  # of each period that a dash fills


@dataclass(frozen=True)
class Planting:
    """Things scattered between two distances from the road's edge, in clumps."""

    sprites: tuple[str, ...]
    every: float  # square cells for each one, where they grow thickest
    heights: tuple[float, float]
    between: tuple[float, float]
    tint: Colour = (1, 1, 1)


@dataclass(frozen=True)
class Barrier:
    """A wall, a rail or a row of posts beside the road."""

    sprite: str
    height: float
    gap: float  # from the road's edge
    share: float = 1.0  # of the road that has it, the outsides of bends first
    tint: Colour = (1, 1, 1)


@dataclass(frozen=True)
class Look:
    road: Colour = (108, 108, 100)
    surface: str = "asphalt"  # one of textures.GRAINS
    road_contrast: float = 0.55
    road_grain: float = 0.028  # the size of a texel
    centre_line: Strip | None = None
    edge_line: Strip | None = None
    kerb: Strip | None = None
    verge: Strip | None = None

    ground: str = "grass"
    ground_contrast: float = 0.4
    ground_grain: float = 0.11
    lush: Colour = (108, 116, 50)
    dry: Colour = (170, 156, 72)
    shore: Colour = (178, 138, 88)
    rock: Colour = (160, 154, 132)
    water: Colour | None = None
    hills: float = 0.0
    cliffs: float = 0.0
    flat: float = 3.0  # how far level ground reaches beyond the road's edge
    mountains: float = 0.0  # on the horizon, as a slope

    plantings: tuple[Planting, ...] = ()
    barrier: Barrier | None = None
    room: Colour | None = None  # the walls' colour; None out of doors
    brightness: float = 1.0


LAKE = Look(
    edge_line=Strip((168, 148, 70), 0.13, inset=0.35),
    kerb=Strip((226, 218, 200), 1.5, (224, 92, 84), period=0.8),
    verge=Strip((182, 140, 88), 2.0),
    water=(84, 122, 152),
    hills=30,
    cliffs=5,
    flat=4.5,
    mountains=0.13,
    plantings=(
        Planting(("pine", "fir", "pine"), 95, (8, 14), (12, 150)),
        Planting(("bush",), 45, (0.7, 1.5), (5, 18)),
        Planting(("boulder",), 700, (1.5, 4), (8, 40)),
    ),
)
MOUNTAIN = Look(
    road=(74, 74, 80),
    road_contrast=0.35,
    edge_line=Strip((170, 170, 165), 0.12, inset=0.25),
    verge=Strip((86, 76, 66), 1.2),
    lush=(56, 72, 46),
    dry=(104, 94, 68),
    rock=(112, 98, 88),
    hills=45,
    cliffs=16,
    flat=2.0,
    mountains=0.26,
    plantings=(Planting(("fir",), 110, (7, 13), (4, 120), (0.75, 0.85, 0.85)),),
    barrier=Barrier("stone wall", 0.95, 0.9),
    brightness=0.8,
)
JUNGLE = Look(
    road=(156, 154, 152),
    road_contrast=0.26,
    road_grain=0.016,
    centre_line=Strip(WHITE, 0.17, period=3.6, share=0.55),
    edge_line=Strip(WHITE, 0.15, inset=0.05),
    ground_contrast=0.5,
    ground_grain=0.075,
    lush=(66, 86, 44),
    dry=(108, 122, 68),
    rock=(84, 86, 68),
    hills=40,
    cliffs=17,
    flat=1.4,
    mountains=0.28,
    plantings=(
        Planting(("palm", "leaning palm"), 110, (6, 10), (5, 14)),
        Planting(("palm", "leaning palm"), 32, (6, 9), (0.9, 4)),
        Planting(("oak", "palm"), 170, (6, 10), (14, 90), (0.8, 0.9, 0.75)),
        Planting(("fern", "bush"), 30, (0.7, 1.6), (1.2, 9)),
    ),
    barrier=Barrier("post", 2.2, 0.7, share=0.12),
)
PAPER = Look(
    road=(232, 230, 222),
    surface="smooth",
    road_contrast=0.08,
    road_grain=0.2,
    ground="planks",
    ground_contrast=0.45,
    ground_grain=0.09,
    lush=(140, 96, 58),
    dry=(160, 114, 70),
    rock=(168, 132, 88),
    flat=0.6,
    plantings=(Planting(("chair", "box", "legs", "pot plant"), 700, (7, 18), (16, 60)),),
    room=(205, 196, 178),
)
GARDEN = Look(
    road=(158, 150, 134),
    surface="gravel",
    road_contrast=0.36,
    road_grain=0.03,
    kerb=Strip((128, 112, 100), 0.5),
    ground_contrast=0.6,
    ground_grain=0.06,
    lush=(66, 112, 42),
    dry=(122, 146, 60),
    hills=2.5,
    flat=5,
    mountains=0.05,
    plantings=(
        Planting(("flowers", "bush", "fern"), 110, (2, 5), (4, 30)),
        Planting(("oak", "fir"), 2600, (26, 48), (14, 150)),
        Planting(("bush",), 900, (8, 15), (20, 150)),
    ),
)
LOOKS = {"lake": LAKE, "mountain": MOUNTAIN, "jungle": JUNGLE, "paper": PAPER, "garden": GARDEN}


def _pick(rng: np.random.Generator, *choices: Any) -> Any:
    return choices[rng.integers(len(choices))]


def _colour(rng: np.random.Generator, *ranges: tuple[float, float]) -> Colour:
    """Anywhere within ranges of hue, saturation and value."""
    hue, saturation, value = (rng.uniform(*each) for each in ranges)
    return colorsys.hsv_to_rgb(hue % 1, saturation, 255 * value)


def _varied(rng: np.random.Generator, colour: Colour, spread: float) -> Colour:
    red, green, blue = np.multiply(colour, np.exp(rng.normal(0, spread) + rng.normal(0, spread / 3, 3))).clip(0, 250)
    return red, green, blue


def _apart(first: Colour, second: Colour) -> bool:
    return float(np.abs(np.subtract(first, second)).sum()) > 110


def garden_look(rng: np.random.Generator) -> Look:
    return replace(
        GARDEN,
        road=_varied(rng, GARDEN.road, 0.07),
        lush=_varied(rng, GARDEN.lush, 0.1),
        dry=_varied(rng, GARDEN.dry, 0.1),
    )


def random_look(rng: np.random.Generator, indoors: bool) -> Look:
    """Any surface, paint, land and scenery, so long as something shows where the road ends."""
    while True:
        look = _random_floor(rng) if indoors else _random_country(rng)
        beside = (look.verge.colour,) if look.verge else (look.lush, look.dry)
        marked = any(strip and _apart(strip.colour, look.road) for strip in (look.edge_line, look.kerb))
        if marked or all(_apart(look.road, colour) for colour in beside):
            return look


def _random_country(rng: np.random.Generator) -> Look:
    lush, dry = _pick(
        rng,
        (LAKE.lush, LAKE.dry),
        (JUNGLE.lush, JUNGLE.dry),
        (MOUNTAIN.lush, MOUNTAIN.dry),
        (GARDEN.lush, GARDEN.dry),
        ((176, 138, 88), (208, 180, 128)),  # desert
        _pick(rng, ((214, 220, 230), (238, 238, 242)), ((134, 104, 50), (166, 92, 48))),  # snow, autumn
    )
    trees = _pick(rng, ("pine", "fir"), ("oak",), ("palm", "leaning palm"), ("oak", "fir", "pine"))
    tint = _varied(rng, (1, 1, 1), 0.2)
    paint, dashes = _pick(rng, WHITE, WHITE, YELLOW), _pick(rng, 0.0, rng.uniform(2.5, 6), rng.uniform(4, 12))
    kerb = Strip(
        _colour(rng, (0.08, 0.16), (0, 0.15), (0.55, 0.92)),
        rng.uniform(0.25, 1.3),
        _pick(rng, None, RED, RED, (40, 40, 44), (50, 90, 180)),
        period=rng.uniform(0.8, 3),
    )
    barrier = _pick(
        rng,
        Barrier(
            "stone wall",
            rng.uniform(0.6, 1.6),
            rng.uniform(1.2, 2.2),
            rng.uniform(0.2, 1),
            _varied(rng, (1, 1, 1), 0.2),
        ),
        Barrier(_pick(rng, "rail", "fence"), rng.uniform(0.7, 1.1), rng.uniform(1.2, 2.2), rng.uniform(0.2, 1)),
        Barrier("post", rng.uniform(1, 2.4), rng.uniform(0.7, 1.6), rng.uniform(0.1, 0.5)),
    )
    return Look(
        road=_colour(rng, _pick(rng, (0.05, 0.15), (0.55, 0.75)), (0, 0.14), (0.24, 0.7)),
        surface=_pick(rng, "asphalt", "asphalt", "asphalt", "asphalt", "gravel", "smooth", "cobbles"),
        road_contrast=rng.uniform(0.12, 0.55),
        road_grain=rng.uniform(0.018, 0.045),
        centre_line=_pick(rng, None, Strip(paint, rng.uniform(0.1, 0.22), period=dashes, share=rng.uniform(0.3, 0.6))),
        edge_line=Strip(_pick(rng, paint, WHITE), rng.uniform(0.1, 0.22), inset=rng.uniform(0.02, 0.4))
        if rng.random() < 0.7
        else None,
        kerb=kerb if rng.random() < 0.4 else None,
        verge=_pick(rng, None, Strip(_colour(rng, (0.06, 0.13), (0.15, 0.55), (0.35, 0.78)), rng.uniform(0.6, 2.5))),
        ground_contrast=rng.uniform(0.25, 0.65),
        ground_grain=rng.uniform(0.07, 0.16),
        lush=_varied(rng, lush, 0.12),
        dry=_varied(rng, dry, 0.12),
        shore=_varied(rng, LAKE.shore, 0.12),
        rock=_colour(rng, (0.04, 0.2), (0.08, 0.35), (0.3, 0.72)),
        water=_pick(rng, None, None, _varied(rng, (84, 122, 152), 0.2)),
        hills=rng.uniform(3, 45),
        cliffs=_pick(rng, 0.0, rng.uniform(2, 8), rng.uniform(8, 20)),
        flat=rng.uniform(2.4, 6),
        mountains=rng.uniform(0.02, 0.26),
        plantings=(
            Planting(trees, rng.uniform(150, 600), (6, rng.uniform(9, 15)), (12, 110), tint),
            Planting(trees, rng.uniform(50, 500), (5, 11), (rng.uniform(2.5, 8), 14), tint),
            Planting(_pick(rng, ("bush",), ("fern", "bush"), ("boulder",)), rng.uniform(30, 250), (0.6, 1.8), (3, 16)),
        ),
        barrier=_pick(rng, None, barrier),
        brightness=rng.uniform(0.8, 1.1),
    )


def _random_floor(rng: np.random.Generator) -> Look:
    floor = _pick(
        rng,
        _colour(rng, (0.05, 0.11), (0.3, 0.65), (0.35, 0.8)),
        _colour(rng, (0, 1), (0, 0.15), (0.25, 0.85)),
        _colour(rng, (0, 1), (0.2, 0.65), (0.3, 0.8)),
    )
    ground, contrast, grain = (
        _pick(rng, "planks", "tiles", "smooth", "asphalt"),
        rng.uniform(0.1, 0.5),
        rng.uniform(0.06, 0.2),
    )
    tape = _pick(rng, WHITE, WHITE, (28, 28, 30), _colour(rng, (0, 1), (0.6, 0.9), (0.6, 0.95)))
    middle = _pick(rng, tape, (232, 200, 40), _colour(rng, (0, 0.16), (0.6, 0.9), (0.8, 0.95)))
    mat = _pick(rng, None, _colour(rng, (0, 1), (0, 0.2), (0.12, 0.45)), _colour(rng, (0, 1), (0, 0.3), (0.5, 0.95)))
    return Look(
        road=mat or floor,
        surface="smooth" if mat else ground,
        road_contrast=rng.uniform(0.03, 0.2) if mat else contrast,
        road_grain=grain,
        centre_line=_pick(
            rng, None, Strip(middle, rng.uniform(0.2, 0.55), period=_pick(rng, 0.0, *rng.uniform(3, 9, 3)))
        ),
        edge_line=Strip(tape, rng.uniform(0.3, 1.0)) if rng.random() < 0.75 else None,
        ground=ground,
        ground_contrast=contrast,
        ground_grain=grain,
        lush=floor,
        dry=_varied(rng, floor, 0.04),
        plantings=(replace(PAPER.plantings[0], every=rng.uniform(150, 1500), between=(rng.uniform(7, 20), 60)),),
        barrier=Barrier("posters", rng.uniform(3, 10), rng.uniform(5, 9), rng.uniform(0.1, 0.5))
        if rng.random() < 0.3
        else None,
        room=_colour(rng, (0, 1), (0, 0.3), (0.35, 0.9)),
        brightness=rng.uniform(0.7, 1.1),
    )
