"""Walks outwards over the height field, to make a small panorama of how near the ground is in each direction."""

from __future__ import annotations

from typing import Any

import numpy as np

from copycar.sim.compiled import (
    I32,
    ONE,
    TWO,
    U32,
    ZERO,
    F,
    clamp,
    halves,
    inlined,
    kernel,
    lanes,
    mix,
    put,
)
from copycar.sim.layout import HEIGHT_UNIT

STEPS = 96
REACH = (0.1 + 2.4 * np.expm1(0.058 * np.arange(STEPS))).astype(np.float32)
_NEARNESS = 1 / REACH


@inlined
def ray(view: Any, x: Any, y: Any) -> Any:
    """Right, ahead and up, for a pixel that is x and y focal lengths from the centre."""
    depth = ONE - view.barrel * (x * x + y * y)
    return (
        x * view.right[0] + y * view.down[0] + depth * view.ahead[0],
        x * view.right[1] + y * view.down[1] + depth * view.ahead[1],
        x * view.right[2] + y * view.down[2] + depth * view.ahead[2],
    )


@inlined
def direction(right: Any, ahead: Any, up: Any) -> Any:
    """The ray's level length, and bounded stand-ins for its azimuth (tan of half) and elevation."""
    level = np.sqrt(right * right + ahead * ahead + F(1e-8))
    return level, clamp(right / (level + ahead + F(1e-6)), -TWO, TWO), up / (level + abs(up))


@kernel
def march(views: Any, width: int, height: int, heights: Any, nearness: Any, skyline: Any) -> None:
    """Fills `nearness` (columns x rows of 1 / distance) and `skyline` (the row where each column's ground ends)."""
    view = views[0]
    columns, rows = nearness.shape
    left, right, bottom, top = TWO, -TWO, ONE, -ONE
    for probe in range(81):
        x, y = F((probe % 9 - 4) * width / 8) / view.focal, F((probe // 9 - 4) * height / 8) / view.focal
        across, ahead, up = ray(view, x, y)
        _, bearing, rise = direction(across, ahead, up)
        left, right = clamp(bearing, -TWO, left), clamp(bearing, right, TWO)
        bottom, top = clamp(rise, -ONE, bottom), clamp(rise, top, ONE)
    view.left, view.columns = left, F(columns - 1) / (right - left)
    view.bottom, view.rows = bottom, F(rows - 1) / (top - bottom)

    north, east = heights.shape
    table = heights.reshape(-1)
    index, corners = lanes(np.uint32), lanes(np.uint64)
    part_x, part_y, row_of = lanes(np.float32), lanes(np.float32), lanes(np.float32)
    slope, claims = lanes(np.float32), np.zeros(rows + 1, np.uint32)
    for column in range(columns):
        bearing = left + F(column) / view.columns
        sideways, onwards = TWO * bearing / (ONE + bearing * bearing), TWO / (ONE + bearing * bearing) - ONE
        dx, dy = onwards * view.cos + sideways * view.sin, onwards * view.sin - sideways * view.cos
        for step in range(STEPS):
            x, y = view.x + dx * REACH[step], view.y + dy * REACH[step]
            held_x, held_y = clamp(x, ZERO, F(east - 1)), clamp(y, ZERO, F(north - 1))
            part_x[step], part_y[step] = held_x - np.floor(held_x), held_y - np.floor(held_y)
            index[step] = I32(held_y) * I32(east) + I32(held_x)
            row_of[step] = abs(x - held_x) + abs(y - held_y)  # the land falls away beyond the map
        for step in range(STEPS):
            put(corners, step, table[index[step]])
        for step in range(STEPS):
            near, far = halves(corners, step)
            z = mix(
                mix(F(I32(near & U32(65535))), F(I32(near >> U32(16))), part_x[step]),
                mix(F(I32(far & U32(65535))), F(I32(far >> U32(16))), part_x[step]),
                part_y[step],
            )
            up = z * F(HEIGHT_UNIT) - view.z - row_of[step]
            row_of[step] = (up / (REACH[step] + abs(up)) - bottom) * view.rows
        for step in range(1, STEPS):
            slope[step] = (_NEARNESS[step] - _NEARNESS[step - 1]) / (abs(row_of[step] - row_of[step - 1]) + F(1e-3))
            index[step] = I32(clamp(row_of[step] + ONE, ZERO, F(rows)))
        # Each step claims the first row that nearer ground leaves free. If it is hidden, a later step takes the claim.
        claims[:] = 0
        free, highest, top_step = U32(0), F(-1e3), U32(1)
        for step in range(1, STEPS):
            claims[free] = step
            free = index[step] if index[step] > free else free
            top_step = U32(step) if row_of[step] > highest else top_step
            highest = row_of[step] if row_of[step] > highest else highest
        owner = U32(0)
        for row in range(free):
            owner = claims[row] if claims[row] > owner else owner
            nearness[column, row] = _NEARNESS[owner] + slope[owner] * clamp(F(row) - row_of[owner], F(-1e3), ZERO)
        nearness[column, free:] = _NEARNESS[top_step]
        skyline[column] = highest
