"""A track built in some weather, which any camera can look at from any pose."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from copycar.core import CopycarError, Frame
from copycar.sim import ground, layout, markings, panels, panorama
from copycar.sim.cameras import Lens, develop
from copycar.sim.compiled import BLOCK
from copycar.sim.line import Pose
from copycar.sim.scenery import light_scenery, place_scenery
from copycar.sim.sprites import atlas
from copycar.sim.terrain import Terrain
from copycar.sim.textures import grain_table
from copycar.sim.track import Track
from copycar.sim.weather import Weather, as_seen, paint_sky

CUES = ("trees", "centre-line", "kerbs", "shadows", "edge-lines")


class World:
    """Render it from one thread at a time. `without` names the CUES to leave out, and `seed` moves the scenery.

    >>> world = World(random_track(7), random_weather(rng))
    >>> pose = world.track.line.pose(s=120, offset=0.5, yaw=0.1)
    >>> frame, ahead = world.render(random_lens(rng, True), pose), world.track.line.ahead(pose, 120, [5, 10, 20])
    """

    def __init__(
        self, track: Track, weather: Weather | None = None, without: Collection[str] = (), seed: int | None = None
    ) -> None:
        look = track.look
        for cue, field in (("centre-line", "centre_line"), ("kerbs", "kerb"), ("edge-lines", "edge_line")):
            look = replace(look, **{field: None}) if cue in without else look  # type: ignore[arg-type]
        self.track, self.weather = track, as_seen(weather or track.weather, look)
        land, sky, things, self._rng = (
            np.random.default_rng([track.seed if seed is None else seed, k]) for k in range(4)
        )
        terrain = Terrain(track, look, land)
        sunlight = np.full(terrain.shape, 6, np.float32) if "shadows" in without else terrain.sunlight(self.weather)
        self._origin, self._heights = terrain.origin.tolist(), terrain.heights
        self._height_table = terrain.height_table()
        self._panels = place_scenery(terrain, things, planted="trees" not in without)
        light_scenery(self._panels, self.weather, sunlight)
        self._order = panels.order_for(self._panels)
        self._palette = self._mix_palette(terrain)
        self._tables = (
            terrain.cell_table(self.weather, sunlight),
            self._cast_shadows(terrain.shape, "shadows" not in without),
            markings.sections(track, look, self.weather),
            markings.profiles(look, terrain.half_width, self.weather),
            grain_table(),
            paint_sky(self.weather, look, sky),
        )
        self._daylight = round(self.weather.ambient[1] + self.weather.sun[1] * self.weather.towards_sun[2], 1)
        self._view = np.zeros(1, layout.VIEW)
        self._scratch = lru_cache(4)(_scratch_for)

    def height_at(self, x: float, y: float) -> float:
        """The ground's height."""
        north, east = self._heights.shape
        cell_m, (left, bottom, floor), height = self.track.cell_m, self._origin, self._heights.item
        x, y = min(max(x / cell_m - left, 0), east - 1.001), min(max(y / cell_m - bottom, 0), north - 1.001)
        column, row = int(x), int(y)
        x, y = x - column, y - row
        near = height(row, column) * (1 - x) + height(row, column + 1) * x
        far = height(row + 1, column) * (1 - x) + height(row + 1, column + 1) * x
        return (near + (far - near) * y + floor) * cell_m

    def render(self, lens: Lens, pose: Pose, side_m: float = 0.0, rng: np.random.Generator | None = None) -> Frame:
        """What a camera mounted `side_m` to the right sees from a car at `pose`. `rng` draws its noise."""
        camera = lens.camera
        self._aim(lens, pose, side_m)
        nearness, skyline, picture, depths = self._scratch(camera.width, camera.height)
        view, palette = self._view, self._palette
        panorama.march(view, camera.width, camera.height, self._height_table, nearness, skyline)
        ground.shade(
            view,
            palette,
            nearness,
            skyline,
            *self._tables,
            camera.width,
            camera.bonnet_row or camera.height,
            picture,
            depths,
        )
        panels.draw(
            view, palette, nearness, skyline, self._panels, self._order, *atlas(), camera.width, picture, depths
        )
        return develop(picture[:, : camera.width], lens, side_m, self._daylight, rng or self._rng)

    def _aim(self, lens: Lens, pose: Pose, side_m: float) -> None:
        camera, cell_m, wheelbase = lens.camera, self.track.cell_m, self.track.chassis.wheelbase_m
        if camera.focal_px is None or camera.pitch_rad is None or camera.height_m is None:
            raise CopycarError("A camera needs a focal length, a pitch and a height to be rendered.")
        if not (sum(map(abs, pose)) + abs(camera.pitch_rad) + abs(camera.height_m) < 1e8 and camera.focal_px > 1):
            raise CopycarError(f"{pose} cannot be rendered with {camera}. Give finite numbers.")
        cos, sin = math.cos(pose.heading), math.sin(pose.heading)
        rear = self.height_at(pose.x, pose.y)
        grade = (self.height_at(pose.x + wheelbase * cos, pose.y + wheelbase * sin) - rear) / wheelbase
        x, y = pose.x + camera.ahead_m * cos + side_m * sin, pose.y + camera.ahead_m * sin - side_m * cos
        z = max(rear + grade * camera.ahead_m, self.height_at(x, y) - camera.height_m / 2) + camera.height_m
        pitch = camera.pitch_rad + pose.pitch - math.atan(grade)
        dip, level, lean, upright = math.sin(pitch), math.cos(pitch), math.sin(pose.roll), math.cos(pose.roll)
        left, bottom, floor = self._origin
        self._view.view(np.float32)[:17] = (
            *(x / cell_m - left, y / cell_m - bottom, z / cell_m - floor),
            *(cos, sin, pose.heading % math.tau, camera.focal_px, lens.barrel),
            *(upright, -lean * dip, -lean * level),
            *(0.0, level, -dip),
            *(-lean, -upright * dip, -upright * level),
        )

    def _cast_shadows(self, shape: tuple[int, int], wanted: bool) -> NDArray[np.uint8]:
        """The fine shadow map, with its coarser levels under it."""
        rows, columns = (side * layout.SHADOW_TEXELS for side in shape)
        levels = np.zeros((2 * rows, columns), np.uint8)
        sun_x, sun_y, sun_z = self.weather.towards_sun
        if wanted:
            panels.cast_shadows(
                self._panels, *atlas(), -sun_x / max(sun_z, 0.3), -sun_y / max(sun_z, 0.3), levels[:rows]
            )
            level: NDArray = levels[:rows]
            start = rows
            for _ in range(1, layout.SHADOW_LEVELS):
                level = cv2.resize(level, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
                levels[start : start + len(level), : level.shape[1]] = level
                start += len(level)
        return levels

    def _mix_palette(self, terrain: Terrain) -> NDArray:
        look, weather, palette = terrain.look, self.weather, np.zeros(1, layout.PALETTE)
        dashes, stripes = (strip.period if strip and strip.period else 1.0 for strip in (look.centre_line, look.kerb))
        fields = {
            **{name: getattr(look, name) for name in ("lush", "dry", "shore", "rock", "ground_contrast")},
            **{name: getattr(weather, name) for name in ("sun", "ambient", "haze")},
            "water": look.water or look.shore,
            "glint": np.multiply(weather.sun, 255 / max(*weather.sun, 1e-3)),
            "fog": 1 / weather.visibility,
            "wet": weather.wetness,
            "sun_x": math.cos(weather.bearing),
            "sun_y": math.sin(weather.bearing),
            "half_width": terrain.half_width,
            "bins_a_cell": layout.PROFILE_BINS / (terrain.half_width + markings.BEYOND_EDGE),
            "ragged_from": terrain.half_width + (look.kerb.width if look.kerb else 0) + 0.3,
            "road_texels": 1 / look.road_grain,
            "ground_texels": 1 / look.ground_grain,
            "ground_start": markings.grain_start(look.ground),
            "dashes_a_cell": 1 / dashes,
            "dash_share": look.centre_line.share if look.centre_line else 0.5,
            "stripes_a_cell": 1 / stripes,
        }
        for name, value in fields.items():
            palette[name] = value
        return palette


def _scratch_for(width: int, height: int) -> tuple[NDArray, ...]:
    columns, rows = max(16, width // 2), max(16, height * 3 // 4)
    return (
        np.ones((columns, rows), np.float32),
        np.zeros(columns, np.float32),
        np.zeros((height, width + BLOCK), np.uint32),
        np.zeros((height, width + BLOCK), np.float32),
    )
