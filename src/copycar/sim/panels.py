"""Draws what stands on the ground, and its shadows. Trees, posts and walls are all upright textured panels."""

from __future__ import annotations

from typing import Any

import numpy as np

from copycar.sim.compiled import (
    BLOCK,
    HALF,
    I32,
    ONE,
    TWO,
    U32,
    ZERO,
    F,
    byte,
    clamp,
    inlined,
    kernel,
    lanes,
    log2,
    mix,
    put,
)
from copycar.sim.layout import SHADOW_TEXELS, SPRITE_LEVELS

_SHELLS = 512
_NEAREST = F(0.05)


@inlined
def _to_camera(view: Any, x: Any, y: Any, z: Any) -> Any:
    right, ahead = x * view.sin - y * view.cos, x * view.cos + y * view.sin
    return (
        right * view.right[0] + ahead * view.right[1] + z * view.right[2],
        right * view.down[0] + ahead * view.down[1] + z * view.down[2],
        right * view.ahead[0] + ahead * view.ahead[1] + z * view.ahead[2],
    )


@inlined
def _cross(a: Any, b: Any) -> Any:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def _bounds(view: Any, corner: Any, along: Any, up: Any, probes: int) -> Any:
    """Left, right, top and bottom of the panel's image, in pixels from the centre."""
    left, right, top, bottom = F(1e6), F(-1e6), F(1e6), F(-1e6)
    for row in range(probes + 1):
        for column in range(probes + 1):
            u, v = F(column) / F(probes), F(row) / F(probes)
            x, y = corner[0] + along[0] * u + up[0] * v, corner[1] + along[1] * u + up[1] * v
            z = clamp(corner[2] + along[2] * u + up[2] * v, _NEAREST, F(1e6))
            scale = TWO * view.focal / (z + np.sqrt(z * z + F(4) * view.barrel * (x * x + y * y)))
            left, right = clamp(x * scale, F(-1e6), left), clamp(x * scale, right, F(1e6))
            top, bottom = clamp(y * scale, F(-1e6), top), clamp(y * scale, bottom, F(1e6))
    return left, right, top, bottom


@inlined
def _far_to_near(view: Any, panels: Any, nearness: Any, skyline: Any, order: Any) -> Any:
    """Links the panels that may show into one list for each shell of distance, and returns the lists' heads."""
    heads = order[panels.size :]
    for shell in range(_SHELLS):
        heads[shell] = -1
    columns, rows = nearness.shape
    for number in range(panels.size):
        panel = panels[number]
        x, y = panel.x - view.x, panel.y - view.y
        squared, ahead = x * x + y * y, x * view.cos + y * view.sin
        radius = abs(panel.dx) + abs(panel.dy)
        if (ahead < -radius) | (squared > panel.seen_within * panel.seen_within):
            continue
        distance = np.sqrt(squared) + _NEAREST
        if distance > radius * F(3):
            column = ((x * view.sin - y * view.cos) / (distance + ahead) - view.left) * view.columns
            spread = radius / distance * view.columns + ONE
            if (column < -spread) | (column > F(columns) + spread):
                continue
            up = panel.z + abs(panel.dz) + panel.height - view.z
            row = I32(clamp((up / (distance + abs(up)) - view.bottom) * view.rows + ONE, ZERO, F(rows - 1)))
            first, last = (
                I32(clamp(column - spread, ZERO, F(columns - 1))),
                I32(clamp(column + spread, ZERO, F(columns - 1))),
            )
            behind = ONE / (distance - radius)
            # Above the skyline the panorama repeats its last value, which hides nothing.
            if (
                (F(row) < skyline[first])
                & (F(row) < skyline[last])
                & (nearness[first, row] > behind)
                & (nearness[last, row] > behind)
            ):
                continue
        shell = I32(clamp(log2(distance + ONE) * F(_SHELLS / 10), ZERO, F(_SHELLS - 1)))
        order[number], heads[shell] = heads[shell], number
    return heads


def order_for(panels: Any) -> Any:
    """The working space that `draw` needs."""
    return np.empty(panels.size + _SHELLS, np.int32)


@kernel
def draw(
    views: Any,
    palettes: Any,
    nearness: Any,
    skyline: Any,
    panels: Any,
    order: Any,
    sizes: Any,
    atlas: Any,
    width: int,
    picture: Any,
    depths: Any,
) -> None:
    """`sizes` gives each sprite's start in `atlas`, width and height at each level of detail. Texel 0 is clear."""
    view, palette = views[0], palettes[0]
    height, stride = picture.shape
    pixels, depth_table = picture.reshape(-1), depths.reshape(-1)
    index, texel, within = lanes(np.uint32), lanes(np.uint32), lanes(np.float32)
    pixel, middle_x, middle_y = ONE / view.focal, F(width - 1) * HALF, F(height - 1) * HALF
    heads = _far_to_near(view, panels, nearness, skyline, order)
    shell, number, barrel = _SHELLS, -1, view.barrel
    while True:
        number = order[number] if number >= 0 else -1
        while number < 0 and shell > 0:
            shell -= 1
            number = heads[shell]
        if number < 0:
            return
        panel = panels[number]
        x, y = panel.x - view.x, panel.y - view.y
        distance = np.sqrt(x * x + y * y) + _NEAREST
        dx, dy = (panel.dx * y / distance, -panel.dx * x / distance) if panel.turns else (panel.dx, panel.dy)
        corner = _to_camera(view, x - dx, y - dy, panel.z - panel.dz - view.z)
        along, up = _to_camera(view, TWO * dx, TWO * dy, TWO * panel.dz), _to_camera(view, ZERO, ZERO, panel.height)
        curved = view.barrel > ZERO and (abs(dx) + abs(dy) + panel.height) * F(4) > distance
        left, right, top, bottom = _bounds(view, corner, along, up, 6 if curved else 1)
        first, last = I32(clamp(left + middle_x, ZERO, F(width))), I32(clamp(right + middle_x + ONE, ZERO, F(width)))
        high, low = I32(clamp(top + middle_y, ZERO, F(height))), I32(clamp(bottom + middle_y + ONE, ZERO, F(height)))

        # A ray's dot products with these three give its depth and its place on the panel, by Cramer's rule.
        normal, to_u, to_v = _cross(along, up), _cross(up, corner), _cross(corner, along)
        volume = normal[0] * corner[0] + normal[1] * corner[1] + normal[2] * corner[2]
        texels = F(sizes[panel.sprite, 0, 2]) / (bottom - top + F(0.1)) + F(sizes[panel.sprite, 0, 1]) / (
            right - left + HALF
        )
        level = I32(clamp(log2(texels * HALF) - F(0.3), ZERO, F(SPRITE_LEVELS - 1)))
        start, across, tall = (
            sizes[panel.sprite, level, 0],
            sizes[panel.sprite, level, 1],
            sizes[panel.sprite, level, 2],
        )
        air = ONE + distance * palette.fog * F(0.25)
        fade = clamp((ONE - distance / panel.seen_within) * F(5), ZERO, ONE) * F(1 / 255)
        clear = ONE / (air * air * air * air)
        red, green, blue = panel.light[0] * clear, panel.light[1] * clear, panel.light[2] * clear
        haze = palette.haze[0] * (ONE - clear), palette.haze[1] * (ONE - clear), palette.haze[2] * (ONE - clear)
        tall_px = panel.height * view.focal
        for row in range(high, low):
            ray_y = (F(row) - middle_y) * pixel
            for block in range((last - first + BLOCK - 1) // BLOCK):
                column = first + block * BLOCK
                at, x0, hits = np.uintp(row * stride + column), F(column) - middle_x, U32(0)
                for i in range(BLOCK):
                    ray_x = (x0 + F(I32(i))) * pixel
                    ray_z = ONE - barrel * (ray_x * ray_x + ray_y * ray_y)
                    scale = ONE / (normal[0] * ray_x + normal[1] * ray_y + normal[2] * ray_z)
                    u = (to_u[0] * ray_x + to_u[1] * ray_y + to_u[2] * ray_z) * scale
                    v = (to_v[0] * ray_x + to_v[1] * ray_y + to_v[2] * ray_z) * scale
                    inside = (abs(u - HALF) < F(0.4999)) & (abs(v - HALF) < F(0.4999))
                    shows = inside & (volume * scale > ZERO) & (volume * scale < depth_table[at + np.uintp(i)])
                    index[i] = U32(start + I32(v * F(tall)) * across + I32(u * F(across))) if shows else U32(0)
                    within[i] = clamp((HALF - abs(v - HALF)) * tall_px / (volume * scale), ZERO, ONE)  # soft edges
                    hits = U32(hits | index[i])
                if hits == 0:
                    continue
                for i in range(BLOCK):
                    put(texel, i, atlas[index[i]])
                for i in range(BLOCK):
                    under, opacity = pixels[at + np.uintp(i)], byte(texel[i], 3) * fade * within[i]
                    r = I32(clamp(mix(byte(under, 0), byte(texel[i], 0) * red + haze[0], opacity), ZERO, F(255)))
                    g = I32(clamp(mix(byte(under, 1), byte(texel[i], 1) * green + haze[1], opacity), ZERO, F(255)))
                    b = I32(clamp(mix(byte(under, 2), byte(texel[i], 2) * blue + haze[2], opacity), ZERO, F(255)))
                    pixels[at + np.uintp(i)] = r | g << 8 | b << 16


@kernel
def cast_shadows(panels: Any, sizes: Any, atlas: Any, fall_x: float, fall_y: float, shadows: Any) -> None:
    """Lays each sprite's outline on the shadow map. A thing one cell high throws its top by `fall_x` and `fall_y`."""
    rows, columns = shadows.shape
    for number in range(panels.size):
        panel = panels[number]
        if not panel.casts:
            continue
        fall = np.sqrt(fall_x * fall_x + fall_y * fall_y)
        dx, dy = (
            (panel.dx * fall_y / fall, -panel.dx * fall_x / fall) if panel.turns else (panel.dx * 1.0, panel.dy * 1.0)
        )
        x, y = (panel.x - dx) * SHADOW_TEXELS, (panel.y - dy) * SHADOW_TEXELS
        dx, dy = 2 * dx * SHADOW_TEXELS, 2 * dy * SHADOW_TEXELS
        top_x, top_y = fall_x * panel.height * SHADOW_TEXELS, fall_y * panel.height * SHADOW_TEXELS
        area = dx * top_y - dy * top_x
        if abs(area) < 1:
            continue
        start, across, tall = sizes[panel.sprite, 1, 0], sizes[panel.sprite, 1, 1], sizes[panel.sprite, 1, 2]
        middle_x, middle_y = x + (dx + top_x) / 2, y + (dy + top_y) / 2
        half_x, half_y = (abs(dx) + abs(top_x)) / 2 + 1, (abs(dy) + abs(top_y)) / 2 + 1
        first, last = (
            int(clamp(middle_x - half_x, 0.0, columns * 1.0)),
            int(clamp(middle_x + half_x, 0.0, columns * 1.0)),
        )
        for row in range(
            int(clamp(middle_y - half_y, 0.0, rows * 1.0)), int(clamp(middle_y + half_y, 0.0, rows * 1.0))
        ):
            for column in range(first, last):
                u = ((column + 0.5 - x) * top_y - (row + 0.5 - y) * top_x) / area
                v = ((row + 0.5 - y) * dx - (column + 0.5 - x) * dy) / area
                if 0 <= u < 0.9999 and 0 <= v < 0.9999:
                    opacity = atlas[start + int(v * tall) * across + int(u * across)] >> 24
                    if opacity > shadows[row, column]:
                        shadows[row, column] = opacity
