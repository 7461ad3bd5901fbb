"""Where the trees, walls and furniture stand."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from copycar.sim.layout import PANEL
from copycar.sim.line import Floats, smoothed
from copycar.sim.looks import Barrier, Planting
from copycar.sim.markings import within
from copycar.sim.sprites import ASPECTS, SPRITES
from copycar.sim.terrain import Terrain
from copycar.sim.textures import Field, noise
from copycar.sim.weather import Weather

ROOM_HEIGHT, ROOM_INSET = 60.0, 4
SHADOWS_WITHIN = 45.0  # cells from the road


def place_scenery(terrain: Terrain, rng: np.random.Generator, planted: bool) -> NDArray:
    """Panels, not yet lit. Leaving out what is planted moves nothing else."""
    look = terrain.look
    bridges = [stretch for kind, stretch in terrain.track.features if kind == "bridge"]
    groups = [np.zeros(0, PANEL), *_barriers(terrain, look.barrier, [stretch for _, stretch in terrain.track.features])]
    parapet = Barrier("stone wall", 1.0, 0.5) if look.room is None else Barrier("rail", 1.6, 0.4, tint=(1.1, 0.35, 0.3))
    for stretch in bridges:
        on_bridge = within(terrain.track.line.distances, stretch)
        groups += [_along(terrain, parapet, side, on_bridge) for side in (-1, 1)]
    if look.room is not None:
        groups.append(_room(terrain, rng))
    if planted:
        groups += [_scattered(terrain, planting, rng) for planting in look.plantings]
    return np.concatenate(groups).astype(PANEL)


def light_scenery(panels: NDArray, weather: Weather, sunlight: Field) -> None:
    sun_x, sun_y, sun_z = weather.towards_sun
    sunny = (0.8 + 0.15 * sunlight[panels["y"].astype(int), panels["x"].astype(int)]).clip(0.1, 1)
    facing = np.abs(panels["dx"] * sun_y - panels["dy"] * sun_x) / np.hypot(panels["dx"], panels["dy"])
    slant = np.where(panels["turns"], 0.55 + 0.3 * sun_z, 0.25 + 0.5 * facing)
    panels["light"] *= np.outer(sunny * slant, weather.sun) + weather.ambient


def _panels(feet: Floats, reach: ArrayLike, heights: ArrayLike, sprites: ArrayLike, tint: ArrayLike) -> NDArray:
    panels = np.zeros(len(feet), PANEL)
    panels["x"], panels["y"], panels["z"] = feet.T
    panels["dx"], panels["dy"], panels["dz"] = np.transpose(reach)
    panels["height"], panels["sprite"], panels["light"], panels["casts"] = heights, sprites, tint, True
    panels["seen_within"] = 40 + 28 * panels["height"]
    return panels


def _scattered(terrain: Terrain, planting: Planting, rng: np.random.Generator) -> NDArray:
    north, east = terrain.shape
    places = rng.uniform(
        ROOM_INSET + 2, (east - ROOM_INSET - 2, north - ROOM_INSET - 2), (int(north * east / planting.every), 2)
    )
    columns, rows = places.astype(int).T
    clearance, clumps = terrain.clearance[rows, columns], noise(rng, (north // 8 + 1, east // 8 + 1), 4, 2)
    keep = (clearance > planting.between[0]) & (clearance < planting.between[1]) & (terrain.tone[rows, columns] > 75)
    keep &= (terrain.steepness[rows, columns] < 1.1) & (clumps[rows // 8, columns // 8] > rng.normal(0, 0.5, len(rows)))
    count, at = int(keep.sum()), (rows[keep], columns[keep])
    heights, sprites = (
        rng.uniform(*planting.heights, count),
        rng.choice([SPRITES[name] for name in planting.sprites], count),
    )
    reach = np.outer(heights * ASPECTS[sprites] / 2 * rng.choice([-1.1, -0.9, 0.9, 1.1], count), (1, 0, 0))
    feet = np.column_stack([places[keep], terrain.heights[at] - 0.7 * terrain.steepness[at]])
    tint = planting.tint * rng.uniform(0.8, 1.2, (count, 1)) * rng.uniform(0.9, 1.1, (count, 3))
    panels = _panels(feet, reach, heights, sprites, tint)
    panels["turns"], panels["casts"] = True, clearance[keep] < SHADOWS_WITHIN
    return panels


def _barriers(terrain: Terrain, barrier: Barrier | None, gaps: list[tuple[float, float]]) -> list[NDArray]:
    if barrier is None:
        return []
    line = terrain.track.line
    bending = smoothed(line.curvatures, 12.0, line.closed)
    outwards = np.stack([bending, -bending])
    wanted = outwards >= np.quantile(outwards, 1 - barrier.share)
    for stretch in gaps:
        wanted &= ~within(line.distances, stretch)
    return [_along(terrain, barrier, side, where) for side, where in zip((-1, 1), wanted, strict=True)]


def _along(terrain: Terrain, barrier: Barrier, side: int, where: NDArray[np.bool_]) -> NDArray:
    line, cell_m, sprite = terrain.track.line, terrain.track.cell_m, SPRITES[barrier.sprite]
    beside = line.beside(side * (terrain.half_width + barrier.gap) * cell_m)
    points = terrain.to_cells(np.column_stack([beside, line.points[:, 2]]))
    posts = barrier.sprite == "post"
    stride = round((3.5 if posts else barrier.height * ASPECTS[sprite]) * cell_m / line.step_m)
    first = np.arange(0, len(points) - 1, max(2, stride))
    last = np.append(first[1:], 0 if line.closed else len(points) - 1)
    feet, reach = (points[first] + points[last]) / 2 - (0, 0, 0.05), (points[last] - points[first]) / 2
    if posts:
        reach = np.tile((barrier.height * ASPECTS[sprite] / 2, 0, 0), (len(feet), 1))
    # Inside a tight bend, or by another stretch of the road, it would stand in the way.
    clear = (
        terrain.clearance[np.rint(feet[:, 1]).astype(int), np.rint(feet[:, 0]).astype(int)] > 0.6 * barrier.gap - 0.8
    )
    keep = where[first] & clear
    panels = _panels(feet[keep], reach[keep], barrier.height, sprite, barrier.tint)
    panels["turns"], panels["seen_within"] = posts, 60 + 50 * barrier.height
    return panels


def _room(terrain: Terrain, rng: np.random.Generator) -> NDArray:
    north, east = (side - ROOM_INSET for side in terrain.shape)
    corners = np.array([(ROOM_INSET, ROOM_INSET), (east, ROOM_INSET), (east, north), (ROOM_INSET, north)], float)
    ends = np.vstack(
        [
            np.linspace(start, end, round(np.hypot(*(end - start)) / 30), endpoint=False)
            for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True)
        ]
    )
    ends = np.column_stack([ends, np.full(len(ends), terrain.heights.min() - 0.1)])
    reach = (np.roll(ends, -1, axis=0) - ends) / 2
    sprites = rng.choice([SPRITES[name] for name in ("wall", "wall", "wall", "door", "shelves")], len(ends))
    panels = _panels(ends + reach, reach * 1.002, ROOM_HEIGHT, sprites, np.divide(terrain.look.room or 0, 230))
    panels["casts"], panels["seen_within"] = False, 1e4
    return panels
