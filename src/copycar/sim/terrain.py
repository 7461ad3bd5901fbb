"""The land round a track, as a grid of cells. Everything here is measured in cells, from the grid's corner."""

from __future__ import annotations

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from copycar.sim.compiled import kernel
from copycar.sim.layout import HEIGHT_UNIT
from copycar.sim.line import Floats
from copycar.sim.looks import Look
from copycar.sim.markings import outer_side, within
from copycar.sim.textures import Field, blurred, corners_of, noise, ramp, stretched
from copycar.sim.track import Track
from copycar.sim.weather import Weather

NEAR = 18  # a cell this close to a road knows exactly where it lies
MARGIN_OUTDOORS, MARGIN_INDOORS = 110, 50
BELOW_ROAD = 40.0  # room for valleys under the lowest point of the road
NO_ROAD = 0xFFFF | 127 << 16 | 254 << 24 | 128 << 32
COARSE = 4  # smooth fields are worked out at this many cells a sample


@kernel
def _nearest_samples(points: Any, squared: Any, nearest: Any) -> None:
    for number in range(len(points)):
        x, y = points[number, 0], points[number, 1]
        for row in range(int(y) - NEAR, int(y) + NEAR + 1):
            for column in range(int(x) - NEAR, int(x) + NEAR + 1):
                distance = (column + 0.5 - x) ** 2 + (row + 0.5 - y) ** 2
                if distance < squared[row, column]:
                    squared[row, column], nearest[row, column] = distance, number


def road_words(offset: Floats, heading: Floats, curvature: Floats, along: Floats) -> NDArray[np.uint64]:
    """The arc parallel to the road through each cell's middle, packed as `ground.shade` reads it."""
    bend = curvature / np.maximum(1 - curvature * offset, 0.2)
    fields = (
        ((offset + 32) * 1024, 0),
        ((np.cos(heading) + 1) * 127, 16),
        ((np.sin(heading) + 1) * 127, 24),
        ((bend.clip(-0.49, 0.49) + 0.5) * 256, 32),
        (along.clip(0) * 256, 40),
    )
    return np.bitwise_or.reduce([np.rint(value).astype(np.uint64) << np.uint64(shift) for value, shift in fields])


class Terrain:
    """`heights`, `clearance` (from the road's edge), `tone` (water, shore, lush, dry) and `stony`, at cell corners."""

    def __init__(self, track: Track, look: Look, rng: np.random.Generator) -> None:
        self.track, self.look, self.half_width = track, look, track.width_m / track.cell_m / 2
        roads = track.roads
        points = np.vstack([road.points for road in roads]) / track.cell_m
        margin = MARGIN_OUTDOORS if look.room is None else MARGIN_INDOORS
        self.origin = np.floor(points.min(axis=0)) - (margin, margin, BELOW_ROAD)
        points -= self.origin
        east, north = (np.ceil((points.max(axis=0)[:2] + margin) / COARSE) * COARSE).astype(int).tolist()
        self.shape = north, east

        squared, nearest = np.full(self.shape, NEAR**2, np.float32), np.full(self.shape, -1, np.int32)
        _nearest_samples(points, squared, nearest)
        rows, columns = near = np.nonzero(nearest >= 0)
        sample = nearest[near]
        heading, curvature, grade, along = (
            np.concatenate([getattr(road, name) for road in roads])[sample]
            for name in ("headings", "curvatures", "grades", "distances")
        )
        curvature, cos, sin = curvature * track.cell_m, np.cos(heading), np.sin(heading)
        x, y = columns + 0.5 - points[sample, 0], rows + 0.5 - points[sample, 1]
        onwards, offset = x * cos + y * sin, x * sin - y * cos
        past_end = np.abs(onwards) > 1.5
        swept = onwards / np.maximum(1 - curvature * offset, 0.2) * ~past_end
        # Round a road's end, the arcs are circles about it.
        offset = np.where(past_end, np.hypot(x, y), offset - curvature * swept * onwards / 2)
        heading = np.where(past_end, np.arctan2(y, x) + np.pi / 2, heading - curvature * swept)
        curvature = np.where(past_end, -1e3, curvature)
        self.road = np.full(self.shape, NO_ROAD, np.uint64)
        self.road[near] = road_words(offset, heading, curvature, along / track.cell_m + swept)

        self.clearance: Field = np.asarray(
            cv2.distanceTransform((squared > 1).view(np.uint8), cv2.DIST_L2, 5), np.float32
        )
        self.clearance[near] = np.hypot(x - 0.5, y - 0.5).clip(0, np.abs(offset - (sin - cos) / 2) + 99 * past_end)
        self.clearance -= self.half_width
        road_height = points[sample, 2] + grade * (swept - (cos + sin) / 2)
        bridged = np.zeros(len(sample), bool)
        for kind, stretch in track.features:
            bridged |= within(along, stretch) & (kind == "bridge")
        self._shape_land(rng, points, near, road_height, bridged)

    def to_cells(self, points_m: Floats) -> Floats:
        """x and y, or x, y and z."""
        return points_m / self.track.cell_m - self.origin[: points_m.shape[-1]]

    def _shape_land(
        self, rng: np.random.Generator, points: Floats, near: Any, road_height: Floats, bridged: Any
    ) -> None:
        look, shape = self.look, self.shape
        small = shape[0] // COARSE, shape[1] // COARSE
        dirt, river = self._side_ways(small)
        away = np.minimum(cv2.resize(self.clearance, small[::-1], interpolation=cv2.INTER_AREA), dirt + 2)
        rolling = look.hills * ramp(away, 4, 110) * (0.5 + 0.42 * noise(rng, small, 30, 4)).clip(-0.25)
        land: NDArray = self._road_level(points, small) + rolling
        crags: NDArray = noise(rng, small, 16, 3)
        crags = look.cliffs * (ramp(crags, -0.1, 0.7) - 0.6 * ramp(-crags, 0.4, 1.2)) * ramp(dirt, 0, 12)
        water_level = float(points[:, 2].min()) - 1.3 if look.water else 0.0
        if look.water:
            inside = np.zeros(small, np.float32)
            if self.track.line.closed:
                cv2.fillPoly(inside, [(self.to_cells(self.track.centreline) / COARSE).astype(np.int32)], (1.0,))
            basin = ramp(away + 9 * noise(rng, small, 14), 8, 34) * ramp(away, 2, 10)
            basin *= np.maximum(blurred(inside, 1.5), ramp(noise(rng, small, 60, 1), 0.5, 1.0))
            basin = np.maximum(basin, ramp(river, 10, 0))
            land, crags = land + (water_level - 2 - land) * basin, crags * (1 - basin) ** 2
        heights, rough = stretched(land, shape), noise(rng, shape, 9, 3)
        if look.cliffs:
            foot = look.flat + 1.5 + rough.clip(-1.5, 1.5)
            heights += stretched(crags, shape) * ramp(self.clearance, foot, foot + 6) * (1 + 0.1 * rough)
        if look.hills:
            heights += rough * min(0.3, look.hills / 40)
        drop = np.where(bridged | (look.room is not None), 1.5, 5.0)
        flat = np.where(bridged, min(look.flat, 1.5), look.flat)
        heights[near] += (road_height - heights[near]) * ramp(self.clearance[near], flat + drop, flat)

        self.tone = (150 + 30 * stretched(noise(rng, small, 7, 3), shape) + 12 * rough).clip(80, 255)
        if dirt.min() < 4:
            self.tone += (50 - self.tone) * ramp(stretched(dirt, shape) + rough, 3, 0) * (self.clearance > 1)
        if look.water:
            shore = (22 + 60 * (heights - water_level)).clip(0, 255)
            self.tone = np.where(self.clearance > 0, np.minimum(self.tone, shore), self.tone)
        self.heights: Field = heights.clip(water_level, 65535 * HEIGHT_UNIT)
        self.slopes = [cv2.Sobel(self.heights, cv2.CV_32F, dx, 1 - dx, scale=1 / 8) for dx in (1, 0)]
        self.steepness = np.sqrt(self.slopes[0] ** 2 + self.slopes[1] ** 2)  # cv2.magnitude rounds by alignment
        self.stony = ramp(self.steepness, 0.25, 1.15)

    def _road_level(self, points: Floats, small: tuple[int, int]) -> Field:
        """The road's height, spread smoothly over the whole map. Indoors, the floor's."""
        if self.look.room is not None:
            return np.full(small, points[:, 2].min(), np.float32)
        sums, places = np.zeros((*small, 2), np.float32), (points[:, 1::-1] / COARSE).astype(int)
        sums[places[:, 0], places[:, 1]] = np.column_stack([points[:, 2], np.ones(len(points))])
        spread = blurred(sums, 2.5) + 0.03 * blurred(sums, 10) + 1e-5 * np.array([points[:, 2].mean(), 1], np.float32)
        return spread[..., 0] / spread[..., 1]

    def _side_ways(self, small: tuple[int, int]) -> list[Field]:
        """The distance from any dirt road, which carries straight on at a bend, and from any river under a bridge."""
        track, maps = self.track, {kind: np.ones(small, np.uint8) for kind in ("dirt", "bridge")}
        for kind, (start, end) in track.features:
            length = (end - start) % track.length_m
            x, y, _, heading, _, _ = track.line.at(start + length / 2 * (kind == "bridge"))
            turn = math.pi / 2 if kind == "bridge" else -0.55 * outer_side(track, start)
            reach = np.array([math.cos(heading + turn), math.sin(heading + turn)]) * (400 if kind == "bridge" else 90)
            middle = self.to_cells(np.array([x, y]))
            ends = (np.array([middle - reach * (kind == "bridge"), middle + reach]) / COARSE).astype(int).tolist()
            width = (length / track.cell_m - 14 if kind == "bridge" else 5) / COARSE
            cv2.line(maps[kind], ends[0], ends[1], (0,), max(1, min(round(width), 100)))
        return [np.minimum(cv2.distanceTransform(each, cv2.DIST_L2, 5), 1e3) * COARSE for each in maps.values()]

    def height_table(self) -> NDArray[np.uint64]:
        return corners_of((self.heights / HEIGHT_UNIT + 0.5).astype(np.uint16))

    def sunlight(self, weather: Weather) -> Field:
        """How far each place is from the shadow of a hill: positive in the sun, negative in the shade."""
        shade, fall = np.full(self.shape, -1e3, np.float32), math.tan(weather.elevation)
        north, east = self.shape
        for step in (2, 1.4, 3, 6, 12, 24, 48):  # each pass doubles the reach of the last
            dx, dy = round(step * math.cos(weather.bearing)), round(step * math.sin(weather.bearing))
            here = np.s_[max(0, -dy) : north - max(0, dy), max(0, -dx) : east - max(0, dx)]
            there = np.s_[max(0, dy) : north - max(0, -dy), max(0, dx) : east - max(0, -dx)]
            source = self.heights if step == 2 else shade
            np.maximum(shade[here], source[there] - fall * math.hypot(dx, dy), out=shade[here])
        return blurred(((self.heights - shade) / fall).clip(-6, 6), 0.8)

    def cell_table(self, weather: Weather, sunlight: Field) -> NDArray[np.uint64]:
        """Three words a cell: the road; the corners' tone and stoniness; their slant to the sun, and their sunlight."""
        sun_x, sun_y, sun_z = weather.towards_sun
        slant = (sun_z - sun_x * self.slopes[0] - sun_y * self.slopes[1]) / np.sqrt(1 + self.steepness**2)
        table = np.empty((*self.shape, 3), np.uint64)
        table[..., 0] = self.road
        for half, field in enumerate((self.tone, 255 * self.stony, 128 * slant, 128 + 20 * sunlight), 2):
            table.view(np.uint32)[..., half] = corners_of(field.clip(0, 255).astype(np.uint8))
        return table
