"""Draws the ground and the sky.

`march` walks outwards over the height field to make a small panorama of distances. `shade` then looks each pixel's
true ray up in it, so any pitch, roll or lens is exact, and paints the spot that it hits. Distances are in cells.

Table look-ups sit in loops of their own, between loops of pure arithmetic that compile to SIMD: hardware gathers are
slower than plain loads. The `break` in each look-up loop guards an index, and keeps the compiler from gathering.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from copycar.sim.compiled import (
    HALF,
    I32,
    LANES,
    ONE,
    TWO,
    U32,
    ZERO,
    F,
    bilinear,
    byte,
    clamp,
    halved,
    inlined,
    kernel,
    lanes,
    log2,
    mix,
    unit,
)

STEPS = 128
REACH = (0.1 + 1.6 * np.expm1(0.048 * np.arange(STEPS))).astype(np.float32)
HEIGHT_UNIT = 1 / 256
GRAIN_SIDE, GRAIN_LEVELS = 256, 8
SHADOW_TEXELS, SHADOW_LEVELS = 6, 5  # texels a cell
PROFILE_BINS, PROFILE_BLURS = 512, 20  # each blur is half an octave wider than the last
SECTIONS_A_CELL = 4
SKY_COLUMNS, SKY_ROWS, SKY_LOWEST, SKY_SPAN = 1536, 192, -0.04, 0.64

_COLOUR = (np.float32, 3)
VIEW = np.dtype(
    [(name, np.float32) for name in ("x", "y", "z", "cos", "sin", "heading", "focal", "barrel")]
    # The camera's axes, each as (right, ahead, up) of a level observer with its heading.
    + [(name, np.float32, 3) for name in ("right", "ahead", "down")]
    # The panorama's first column and row, and how many there are to a unit of `bearing` and of `rise`.
    + [(name, np.float32) for name in ("left", "bottom", "columns", "rows")]
)
PALETTE = np.dtype(
    [(name, *_COLOUR) for name in ("lush", "dry", "shore", "rock", "water", "sun", "ambient", "haze", "glint")]
    + [(name, np.float32) for name in ("fog", "wet", "sun_x", "sun_y", "half_width", "bins_a_cell", "ragged_from")]
    + [(name, np.float32) for name in ("road_texels", "ground_texels", "ground_contrast", "ground_slot")]
    + [(name, np.float32) for name in ("dashes_a_cell", "dash_share", "stripes_a_cell")]
)


@inlined
def _ray(view: Any, x: Any, y: Any) -> Any:
    """Right, ahead and up, for a pixel that is x and y focal lengths from the centre."""
    depth = ONE - view.barrel * (x * x + y * y)
    return (
        x * view.right[0] + y * view.down[0] + depth * view.ahead[0],
        x * view.right[1] + y * view.down[1] + depth * view.ahead[1],
        x * view.right[2] + y * view.down[2] + depth * view.ahead[2],
    )


@inlined
def _direction(right: Any, ahead: Any, up: Any) -> Any:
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
        across, ahead, up = _ray(view, x, y)
        _, bearing, rise = _direction(across, ahead, up)
        left, right = clamp(bearing, -TWO, left), clamp(bearing, right, TWO)
        bottom, top = clamp(rise, -ONE, bottom), clamp(rise, top, ONE)
    view.left, view.columns = left, F(columns - 1) / (right - left)
    view.bottom, view.rows = bottom, F(rows - 1) / (top - bottom)

    north, east = heights.shape
    table = heights.reshape(-1)
    index, corners = lanes(np.uint32), lanes(np.uint64)
    part_x, part_y, row_of = lanes(np.float32), lanes(np.float32), lanes(np.float32)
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
            if index[step] >= table.size:
                break
            corners[step] = table[index[step]]
        for step in range(STEPS):
            near, far = U32(corners[step]), U32(corners[step] >> np.uint64(32))
            z = mix(
                mix(F(I32(near & U32(65535))), F(I32(near >> U32(16))), part_x[step]),
                mix(F(I32(far & U32(65535))), F(I32(far >> U32(16))), part_x[step]),
                part_y[step],
            )
            up = z * F(HEIGHT_UNIT) - view.z - row_of[step]
            row_of[step] = (up / (REACH[step] + abs(up)) - bottom) * view.rows
        filled, highest, last = 0, F(-1e3), ONE / REACH[0]
        for step in range(1, STEPS):
            if row_of[step] > highest:
                highest, last = row_of[step], ONE / REACH[step]
                slope = (last - ONE / REACH[step - 1]) / (abs(highest - row_of[step - 1]) + F(1e-6))
                while filled < rows and F(filled) <= highest:
                    nearness[column, U32(filled)] = last + slope * (F(filled) - highest)
                    filled += 1
        for row in range(filled, rows):
            nearness[column, U32(row)] = last
        skyline[column] = highest


@inlined
def _mix3(first: Any, second: Any, share: Any) -> Any:
    return mix(first[0], second[0], share), mix(first[1], second[1], share), mix(first[2], second[2], share)


@inlined
def _rgb(word: Any) -> Any:
    return byte(word, 0), byte(word, 1), byte(word, 2)


@inlined
def _own(colour: Any) -> Any:
    return colour[0], colour[1], colour[2]


@inlined
def _packed(colour: Any) -> Any:
    red, green = I32(clamp(colour[0], ZERO, F(255))), I32(clamp(colour[1], ZERO, F(255)))
    return U32(red | green << 8 | I32(clamp(colour[2], ZERO, F(255))) << 16)


@inlined
def _dashed(along: Any, blur: Any, share: Any) -> Any:
    """How much of a stretch `blur` periods long is painted, when `share` of each period is."""
    start = along - np.floor(along)
    end = start + blur
    whole = np.floor(end)
    return (whole * share + clamp(end - whole, ZERO, share) - clamp(start, ZERO, share)) / blur


@kernel
def shade(
    views: Any,
    palettes: Any,
    nearness: Any,
    skyline: Any,
    cells: Any,
    shadows: Any,
    sections: Any,
    profiles: Any,
    grains: Any,
    sky: Any,
    picture: Any,
    depths: Any,
) -> None:
    """Fills `picture` (RGBX words) and `depths` (multiples of each pixel's ray)."""
    view, palette = views[0], palettes[0]
    height, width = picture.shape
    columns, rows = nearness.shape
    north, east, _ = cells.shape
    panorama, cell_table, shadow_table = nearness.reshape(-1), cells.reshape(-1), shadows.reshape(-1)
    shadow_rows, shadow_stride = F(shadows.shape[0]), U32(shadows.shape[1])
    pixel = ONE / view.focal

    index, second, third = lanes(np.uint32), lanes(np.uint32), lanes(np.uint32)
    part_x, part_y, fine_x, fine_y = lanes(np.float32), lanes(np.float32), lanes(np.float32), lanes(np.float32)
    near00, near01, near10, near11 = lanes(np.float32), lanes(np.float32), lanes(np.float32), lanes(np.float32)
    line0, line1, cover, shrink = lanes(np.float32), lanes(np.float32), lanes(np.float32), lanes(np.float32)
    dir_x, dir_y, slope, distance = lanes(np.float32), lanes(np.float32), lanes(np.float32), lanes(np.float32)
    long, wide, depth, cast = lanes(np.float32), lanes(np.float32), lanes(np.float32), lanes(np.float32)
    dash, coarser, on_road = lanes(np.float32), lanes(np.float32), lanes(np.float32)
    road, soil, light = lanes(np.uint64), lanes(np.uint64), lanes(np.uint64)
    paint, grain = lanes(np.uint64), lanes(np.uint64)
    sky_colour, shadow, colour = lanes(np.uint32), lanes(np.uint32), lanes(np.uint32)

    pieces = (width + LANES - 1) // LANES
    for piece in range(height * pieces):
        row, first = piece // pieces, piece % pieces * LANES
        count = width - first if width - first < LANES else LANES
        y, x0 = (F(row) - F(height - 1) * HALF) * pixel, F(first) - F(width - 1) * HALF

        # Where each ray points.
        for i in range(count):
            across, ahead, up = _ray(view, (x0 + F(I32(i))) * pixel, y)
            level, bearing, rise = _direction(across, ahead, up)
            shrink[i] = ONE / level
            dir_x[i] = (ahead * view.cos + across * view.sin) * shrink[i]
            dir_y[i] = (ahead * view.sin - across * view.cos) * shrink[i]
            slope[i] = up * shrink[i]
            u = clamp((bearing - view.left) * view.columns, ZERO, F(columns) - F(1.001))
            v = clamp((rise - view.bottom) * view.rows, ZERO, F(rows) - F(1.001))
            part_x[i], part_y[i], cover[i] = u - np.floor(u), v - np.floor(v), v
            second[i], index[i] = I32(u), I32(u) * I32(rows) + I32(v)
            turns = (TWO * bearing / (ONE + F(0.28) * bearing * bearing) - view.heading) * F(0.5 / np.pi)
            sky_row = clamp((rise - F(SKY_LOWEST)) * F(SKY_ROWS / SKY_SPAN), ZERO, F(SKY_ROWS - 1))
            third[i] = I32(sky_row) * SKY_COLUMNS + I32((turns - np.floor(turns)) * F(SKY_COLUMNS - 0.01))
        for i in range(count):
            at, beside = index[i], index[i] + U32(rows)
            if third[i] >= sky.size:
                break
            near00[i], near01[i] = panorama[at], panorama[at + U32(1)]
            near10[i], near11[i] = panorama[beside], panorama[beside + U32(1)]
            line0[i], line1[i], sky_colour[i] = skyline[second[i]], skyline[second[i] + U32(1)], sky[third[i]]

        # Where it lands, and how long and wide a patch of ground the pixel covers there.
        covered = ZERO
        for i in range(count):
            below, above = mix(near00[i], near10[i], part_x[i]), mix(near01[i], near11[i], part_x[i])
            reach = ONE / mix(below, above, part_y[i])
            cover[i] = unit((mix(line0[i], line1[i], part_x[i]) - cover[i]) * F(0.7) + HALF)
            covered += cover[i]
            distance[i], depth[i] = reach, reach * shrink[i] if cover[i] > HALF else F(1e9)
            wide[i] = reach * pixel * shrink[i]
            long[i] = abs(below - above) * reach * wide[i] * view.rows * F(0.8)
            x = clamp(view.x + dir_x[i] * reach, ZERO, F(east) - F(1.01))
            z = clamp(view.y + dir_y[i] * reach, ZERO, F(north) - F(1.01))
            part_x[i], part_y[i] = x - np.floor(x), z - np.floor(z)
            index[i] = (I32(z) * I32(east) + I32(x)) * 3
            scale = halved(clamp(log2((wide[i] + long[i] * F(0.3)) * F(SHADOW_TEXELS)), ZERO, F(SHADOW_LEVELS - 1)))
            u = clamp(x * F(SHADOW_TEXELS) * scale - HALF, ZERO, F(1e9))
            v = clamp(z * F(SHADOW_TEXELS) * scale - HALF, ZERO, F(1e9))
            fine_x[i], fine_y[i] = u - np.floor(u), v - np.floor(v)
            second[i] = (I32(v) + I32(shadow_rows * (ONE - scale))) * I32(shadow_stride) + I32(u)
        for i in range(count):
            depths[row, U32(first + i)] = depth[i]
        if covered == ZERO:
            for i in range(count):
                picture[row, U32(first + i)] = sky_colour[i]
            continue
        for i in range(count):
            at, low, high = index[i], second[i], second[i] + shadow_stride
            if at >= cell_table.size:
                break
            road[i], soil[i], light[i] = cell_table[at], cell_table[at + U32(1)], cell_table[at + U32(2)]
            lower = U32(shadow_table[low]) | U32(shadow_table[low + U32(1)]) << U32(8)
            shadow[i] = lower | (U32(shadow_table[high]) | U32(shadow_table[high + U32(1)]) << U32(8)) << U32(16)

        # How far across and along the road that is, from the arc that each cell holds (see `terrain.road_words`).
        for i in range(count):
            cast[i] = bilinear(shadow[i], fine_x[i], fine_y[i]) * F(1 / 255)
            word, upper = U32(road[i]), U32(road[i] >> np.uint64(32))
            tangent_x, tangent_y = byte(word, 2) * F(1 / 127) - ONE, byte(word, 3) * F(1 / 127) - ONE
            centre, bend = F(I32(word & U32(65535))) * F(1 / 1024) - F(32), byte(upper, 0) * F(1 / 256) - HALF
            onwards = (part_x[i] - HALF) * tangent_x + (part_y[i] - HALF) * tangent_y
            sideways = (part_x[i] - HALF) * tangent_y - (part_y[i] - HALF) * tangent_x
            offset = centre + sideways - HALF * bend * onwards * onwards
            along = F(I32(upper >> U32(8))) * F(1 / 256) + onwards * (ONE + bend * (centre + sideways))
            facing = abs(dir_x[i] * tangent_x + dir_y[i] * tangent_y)
            crossing = abs(dir_x[i] * tangent_y - dir_y[i] * tangent_x)
            blur = log2((long[i] * crossing + wide[i] * facing) * palette.bins_a_cell) * TWO
            out = abs(offset)
            ragged = unit(out - palette.ragged_from) * (bilinear(U32(soil[i]), part_x[i], part_y[i]) - F(150))
            profile_bin = clamp((out + ragged * F(0.012)) * palette.bins_a_cell, ZERO, F(PROFILE_BINS - 1))
            second[i] = I32(clamp(blur, ZERO, F(PROFILE_BLURS - 1))) * PROFILE_BINS + I32(profile_bin)
            section = clamp(along * F(SECTIONS_A_CELL), ZERO, F(sections.size // 2 - 1))
            index[i] = I32(section) * 2 + (1 if offset > ZERO else 0)
            inner = out < palette.half_width * F(0.7)
            rate = palette.dashes_a_cell if inner else palette.stripes_a_cell
            smear = (long[i] * facing + wide[i] * crossing) * rate + F(1e-3)
            dash[i] = _dashed(along * rate - smear * HALF, smear, palette.dash_share if inner else HALF)

            paved = out < palette.half_width
            on_road[i] = ONE if paved else ZERO
            texels = palette.road_texels if paved else palette.ground_texels
            detail = clamp(log2((wide[i] * F(0.8) + long[i] * F(0.4)) * texels), ZERO, F(GRAIN_LEVELS - 0.01))
            scale = halved(detail)
            coarser[i] = detail - np.floor(detail)
            lift = ZERO if paved else (view.z + slope[i] * distance[i]) * F(0.3)  # or cliffs would be bare streaks
            u = (view.x + dir_x[i] * distance[i] + lift) * texels * F(1 / GRAIN_SIDE) - HALF / scale * F(1 / GRAIN_SIDE)
            v = (view.y + dir_y[i] * distance[i] - lift) * texels * F(1 / GRAIN_SIDE) - HALF / scale * F(1 / GRAIN_SIDE)
            u, v = (u - np.floor(u)) * F(GRAIN_SIDE - 0.001) * scale, (v - np.floor(v)) * F(GRAIN_SIDE - 0.001) * scale
            fine_x[i], fine_y[i] = u - np.floor(u), v - np.floor(v)
            slot = ZERO if paved else palette.ground_slot
            third[i] = I32(np.floor(v) + F(2 * GRAIN_SIDE) * (ONE - scale + slot)) * GRAIN_SIDE + I32(u)
        for i in range(count):
            if index[i] >= sections.size:
                break
            section_word = sections[index[i]]
            paint[i] = profiles[U32(section_word) + second[i]]
            grain[i] = grains[U32(section_word >> np.uint64(32)) * U32(I32(on_road[i])) + third[i]]

        # Its colour, in this light and through this air.
        for i in range(count):
            rough = bilinear(U32(grain[i] >> np.uint64(32)), fine_x[i], fine_y[i])
            rough = mix(bilinear(U32(grain[i]), fine_x[i], fine_y[i]), rough, coarser[i]) * F(1 / 128) - ONE
            tone = bilinear(U32(soil[i]), part_x[i], part_y[i])
            stony = bilinear(U32(soil[i] >> np.uint64(32)), part_x[i], part_y[i]) * F(1 / 255)
            stony = unit((stony - HALF + rough * F(0.45)) * F(4) + HALF) * unit(stony * F(8))
            flooded = unit((F(24) - tone) * F(0.2))
            land = _mix3(_own(palette.lush), _own(palette.dry), unit((tone - F(100)) * F(0.01) + rough * HALF))
            land = _mix3(land, _own(palette.shore), unit((F(72) - tone) * F(0.05)))
            land = _mix3(_mix3(land, _own(palette.rock), stony), _own(palette.water), flooded)
            plain, striped = U32(paint[i]), U32(paint[i] >> np.uint64(32))
            opacity = byte(plain, 3) * F(1 / 255)
            surface = _mix3(land, _mix3(_rgb(plain), _rgb(striped), dash[i]), opacity)
            contrast = mix(palette.ground_contrast + stony * HALF, F(0.08), flooded)
            contrast = mix(contrast, byte(striped, 3) * F(1 / 255), opacity)
            gain = ONE + rough * contrast + on_road[i] * (tone - F(150)) * F(0.0012)

            clear = bilinear(U32(light[i] >> np.uint64(32)), part_x[i], part_y[i]) - F(128)
            sunny = unit(clear / (F(6) + wide[i] * F(60) + long[i] * F(8)) + HALF) * (ONE - cast[i])
            direct = sunny * bilinear(U32(light[i]), part_x[i], part_y[i]) * F(1 / 128)
            lit = (
                surface[0] * gain * (palette.ambient[0] + palette.sun[0] * direct),
                surface[1] * gain * (palette.ambient[1] + palette.sun[1] * direct),
                surface[2] * gain * (palette.ambient[2] + palette.sun[2] * direct),
            )
            grazing = unit(ONE + slope[i] * F(1.6))
            puddle = palette.wet * on_road[i] * unit(HALF + (F(150) - tone) * F(0.012) - rough * HALF)
            mirror = (flooded * (ONE - opacity) * F(0.6) + puddle) * grazing * grazing
            sunward = unit((dir_x[i] * palette.sun_x + dir_y[i] * palette.sun_y) * F(4) - F(3))
            sheen = sunward * sunward * sunny * (mirror + on_road[i] * F(0.2) * (ONE + rough))
            lit = _mix3(_mix3(lit, _own(palette.haze), mirror), _own(palette.glint), unit(sheen * palette.sun[0]))
            air = ONE + distance[i] * palette.fog * F(0.25)
            lit = _mix3(_own(palette.haze), lit, ONE / (air * air * air * air))
            colour[i] = _packed(_mix3(_rgb(sky_colour[i]), lit, cover[i]))
        for i in range(count):
            picture[row, U32(first + i)] = colour[i]
