"""Paints the ground and the sky.

Each pixel's true ray is looked up in the panorama, so any pitch, roll or lens is exact. A row goes through a chain of
short loops: those of pure arithmetic compile to SIMD, and table look-ups sit between them. Nothing checks an index, so
each is clamped where it is made.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from copycar.sim.compiled import (
    BLOCK,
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
    halves,
    inlined,
    joined,
    kernel,
    lanes,
    log2,
    mix,
    put,
    unit,
)
from copycar.sim.layout import (
    GRAIN_LEVELS,
    GRAIN_SIDE,
    PROFILE_BINS,
    PROFILE_BLURS,
    SECTIONS_A_CELL,
    SHADOW_LEVELS,
    SHADOW_TEXELS,
    SKY_COLUMNS,
    SKY_LOWEST,
    SKY_ROWS,
    SKY_SPAN,
)
from copycar.sim.panorama import direction, ray

_NO_RIDGE = np.full(2, 1e6, np.float32).view(np.uint64)[0]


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


@inlined
def _real(bits: Any) -> Any:
    return U32(bits).view(np.float32)


@inlined
def _unless_outline(first: Any, second: Any, jump: Any, share: Any) -> Any:
    """Across a hill's outline, a blend of two distances would be a point in mid-air: take one of them."""
    return np.floor(share + HALF) if abs(first - second) > jump * (first + second) else share


@inlined
def _between(above: Any, below: Any, pixels: Any, depths_below: Any, depths: Any) -> None:
    for i in range(pixels.size):
        pixels[i] = (above[i] & below[i]) + ((above[i] ^ below[i]) >> U32(1) & U32(0x7F7F7F))
    for i in range(pixels.size):
        depths[i] = depths_below[i]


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
    width: int,
    bonnet_row: int,
    picture: Any,
    depths: Any,
) -> None:
    """Fills `picture` (RGBX words) and `depths` (multiples of each pixel's ray), whose rows are padded by a BLOCK."""
    view, palette = views[0], palettes[0]
    height, stride = picture.shape
    columns, rows = nearness.shape
    north, east, _ = cells.shape
    panorama, cell_table, shadow_table = nearness.reshape(-1), cells.reshape(-1), shadows.reshape(-1)
    next_column, next_shadow_row = panorama[rows:], shadow_table[shadows.shape[1] :]
    pixels, depth_table = picture.reshape(-1), depths.reshape(-1)
    shadow_rows, shadow_stride = F(shadows.shape[0]), shadows.shape[1]
    pixel, lowest_sky = ONE / view.focal, F(rows)
    for column in range(columns):
        lowest_sky = clamp(skyline[column] - ONE, -ONE, lowest_sky)
    dash_rate, stripe_rate = palette.dashes_a_cell, palette.stripes_a_cell
    road_texels, ground_texels = palette.road_texels, palette.ground_texels
    dash_share, ground_start = palette.dash_share, palette.ground_start

    f32, u32, u64 = np.float32, np.uint32, np.uint64
    index, second, third, fourth, own_grain = lanes(u32), lanes(u32), lanes(u32), lanes(u32), lanes(u32)
    part_x, part_y, fine_x, fine_y, coarser = lanes(f32), lanes(f32), lanes(f32), lanes(f32), lanes(f32)
    dir_x, dir_y, slope, shrink, cover = lanes(f32), lanes(f32), lanes(f32), lanes(f32), lanes(f32)
    distance, depth, long, wide, cast = lanes(f32), lanes(f32), lanes(f32), lanes(f32), lanes(f32)
    out, far, blur_across, blur_along, dash = lanes(f32), lanes(f32), lanes(f32), lanes(f32), lanes(f32)
    tone_of, roughness, sunny, direct, flooded = lanes(f32), lanes(f32), lanes(f32), lanes(f32), lanes(f32)
    red, green, blue, contrast, paved_share = lanes(f32), lanes(f32), lanes(f32), lanes(f32), lanes(f32)
    left, right, ridge, paint = lanes(u64), lanes(u64), lanes(u64), lanes(u64)
    road, soil, light = lanes(u64), lanes(u64), lanes(u64)
    sky_colour, colour, shadow_low, shadow_high = lanes(u32), lanes(u32), lanes(np.uint16), lanes(np.uint16)

    pieces = (width + LANES - 1) // LANES
    road_rows = edge_rows = 0  # bit n: n rows below, the road shows; something other than its middle does
    for piece in range(height * pieces):
        row, first = height - 1 - piece // pieces, piece % pieces * LANES
        count = ((width - first if width - first < LANES else LANES) + BLOCK - 1) // BLOCK * BLOCK
        road_rows = (road_rows << (first == 0)) & 15 | (row == height - 1)
        edge_rows = (edge_rows << (first == 0)) & 7 | (row == height - 1)
        start = np.uintp(row * stride + first)
        # Only rows that hold the road's edges need every pixel. Elsewhere every other row is filled in afterwards.
        if (road_rows == 0 or edge_rows == 0 or bonnet_row <= row < height - 1) and row % 2:
            depth_table[start] = -ONE
            continue
        y, x0 = (F(row) - F(height - 1) * HALF) * pixel, F(first) - F(width - 1) * HALF

        # Where each ray points.
        skyward = ZERO
        for i in range(count):
            across, ahead, up = ray(view, (x0 + F(I32(i))) * pixel, y)
            level, bearing, rise = direction(across, ahead, up)
            shrink[i] = ONE / level
            dir_x[i] = (ahead * view.cos + across * view.sin) * shrink[i]
            dir_y[i] = (ahead * view.sin - across * view.cos) * shrink[i]
            slope[i] = up * shrink[i]
            u = clamp((bearing - view.left) * view.columns, ZERO, F(columns) - F(1.001))
            v = clamp((rise - view.bottom) * view.rows, ZERO, F(rows) - F(1.001))
            part_x[i], part_y[i], cover[i] = u - np.floor(u), v - np.floor(v), v
            skyward += ONE if v > lowest_sky else ZERO
            second[i], index[i] = I32(u), I32(u) * I32(rows) + I32(v)
            turns = (TWO * bearing / (ONE + F(0.28) * bearing * bearing) - view.heading) * F(0.5 / np.pi)
            sky_row = clamp((rise - F(SKY_LOWEST)) * F(SKY_ROWS / SKY_SPAN), ZERO, F(SKY_ROWS - 1))
            third[i] = I32(sky_row) * SKY_COLUMNS + I32((turns - np.floor(turns)) * F(SKY_COLUMNS - 0.01))
        for i in range(count):
            put(left, i, joined(panorama, index[i]))
            put(right, i, joined(next_column, index[i]))
        for i in range(count if skyward else 0):
            put(ridge, i, joined(skyline, second[i]))
            put(sky_colour, i, sky[third[i]])
        for i in range(0 if skyward else count):
            ridge[i], sky_colour[i] = _NO_RIDGE, 0  # a stale sky, though covered, would still tip the rounding

        # Where it lands, and how long and wide a patch of ground the pixel covers there.
        covered = ZERO
        for i in range(count):
            on_left, on_right, on_ridge = halves(left, i), halves(right, i), halves(ridge, i)
            low_left, high_left, low_right, high_right = (
                _real(on_left[0]),
                _real(on_left[1]),
                _real(on_right[0]),
                _real(on_right[1]),
            )
            side = _unless_outline(low_left + high_left, low_right + high_right, F(0.08), part_x[i])
            low, high = mix(low_left, low_right, side), mix(high_left, high_right, side)
            share = _unless_outline(low, high, F(0.22), part_y[i])
            reach, change = ONE / mix(low, high, share), (low - high) * (ONE if share == part_y[i] else F(0.05))
            cover[i] = unit((mix(_real(on_ridge[0]), _real(on_ridge[1]), part_x[i]) - cover[i]) * F(0.7) + HALF)
            covered += cover[i]
            distance[i], depth[i] = reach, reach * shrink[i] + (ZERO if cover[i] > HALF else F(1e9))
            wide[i] = reach * pixel * shrink[i]
            long[i] = abs(change) * reach * wide[i] * view.rows * F(0.8)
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
            depth_table[start + np.uintp(i)] = depth[i]
        if covered == ZERO:
            for i in range(count):
                pixels[start + np.uintp(i)] = sky_colour[i]
            continue
        for i in range(count):
            at = index[i]
            road[i], soil[i], light[i] = cell_table[at], cell_table[at + U32(1)], cell_table[at + U32(2)]
            put(shadow_low, i, joined(shadow_table, second[i]))
            put(shadow_high, i, joined(next_shadow_row, second[i]))

        # How far across and along the road that is, from the arc that each cell holds (see `terrain.road_words`).
        for i in range(count):
            shadow = U32(U32(shadow_low[i]) | U32(shadow_high[i]) << U32(16))
            cast[i] = bilinear(shadow, fine_x[i], fine_y[i]) * F(1 / 255)
        for i in range(count):
            word, upper = halves(road, i)
            tangent_x, tangent_y = byte(word, 2) * F(1 / 127) - ONE, byte(word, 3) * F(1 / 127) - ONE
            centre, bend = F(I32(word & U32(65535))) * F(1 / 1024) - F(32), byte(upper, 0) * F(1 / 256) - HALF
            onwards = (part_x[i] - HALF) * tangent_x + (part_y[i] - HALF) * tangent_y
            sideways = (part_x[i] - HALF) * tangent_y - (part_y[i] - HALF) * tangent_x
            offset = centre + sideways - HALF * bend * onwards * onwards
            along = F(I32(upper >> U32(8))) * F(1 / 256) + onwards * (ONE + bend * (centre + sideways))
            facing = abs(dir_x[i] * tangent_x + dir_y[i] * tangent_y)
            crossing = abs(dir_x[i] * tangent_y - dir_y[i] * tangent_x)
            out[i], far[i] = abs(offset), along
            blur_across[i], blur_along[i] = long[i] * crossing + wide[i] * facing, long[i] * facing + wide[i] * crossing
            section = clamp(along * F(SECTIONS_A_CELL), ZERO, F(sections.size // 2 - 1))
            index[i] = I32(section) * 2 + (1 if offset > ZERO else 0)

        # The paint there, and the grain of the surface.
        for i in range(count):
            blur = clamp(log2(blur_across[i] * palette.bins_a_cell) * TWO, ZERO, F(PROFILE_BLURS - 1))
            tone_of[i] = bilinear(halves(soil, i)[0], part_x[i], part_y[i])
            ragged = unit(out[i] - palette.ragged_from) * (tone_of[i] - F(150)) * F(0.012)
            profile_bin = clamp((out[i] + ragged) * palette.bins_a_cell, ZERO, F(PROFILE_BINS - 1))
            second[i] = I32(blur) * PROFILE_BINS + I32(profile_bin)
            paved_share[i] = unit((palette.half_width - out[i]) / (blur_across[i] + F(1e-4)) + HALF)
            inner = out[i] < palette.half_width * F(0.7)
            rate = dash_rate if inner else stripe_rate
            smear = blur_along[i] * rate + F(1e-3)
            dash[i] = _dashed(far[i] * rate - smear * HALF, smear, dash_share if inner else HALF)
        for i in range(count):
            paved = out[i] < palette.half_width
            own_grain[i] = U32(0xFFFFFFFF) if paved else U32(0)
            texels = road_texels if paved else ground_texels
            detail = clamp(log2((wide[i] * F(0.8) + long[i] * F(0.4)) * texels), ZERO, F(GRAIN_LEVELS - 0.01))
            scale, coarser[i] = halved(detail), detail - np.floor(detail)
            side = scale * F(GRAIN_SIDE)
            lift = (view.z + slope[i] * distance[i]) * (ZERO if paved else F(0.22))  # or cliffs would be bare streaks
            u = (view.x + dir_x[i] * distance[i] + lift) * texels * scale - HALF
            v = (view.y + dir_y[i] * distance[i] - lift) * texels * scale - HALF
            fine_x[i], fine_y[i] = u - np.floor(u), v - np.floor(v)
            level_start = F(4 / 3 * GRAIN_SIDE**2) * (ONE - scale * scale) + (HALF if paved else ground_start + HALF)
            wrap = I32(side) - 1
            texel_x, texel_y = I32(level_start) + (I32(np.floor(u)) & wrap), I32(np.floor(v))
            third[i], fourth[i] = texel_x + (texel_y & wrap) * I32(side), texel_x + ((texel_y + 1) & wrap) * I32(side)
        paving = beyond = U32(0)
        for i in range(count):
            beyond = U32(beyond | (U32(1) if out[i] > palette.half_width * F(0.85) else U32(0)))
            paving = U32(paving | (own_grain[i] if long[i] < F(4) else U32(0)))
        road_rows, edge_rows = road_rows | (paving > 0), edge_rows | (beyond > 0)
        for i in range(count):
            profile_start, grain_start = halves(sections, index[i])
            put(paint, i, profiles[profile_start + second[i]])
            grain_start &= own_grain[i]
            put(third, i, joined(grains, grain_start + third[i]))
            put(fourth, i, joined(grains, grain_start + fourth[i]))

        # Its own colour.
        for i in range(count):
            lower_texels = bilinear(third[i], coarser[i], fine_x[i])
            texel = mix(lower_texels, bilinear(fourth[i], coarser[i], fine_x[i]), fine_y[i])
            roughness[i] = texel * F(1 / 128) - ONE
        for i in range(count):
            slant, clear = halves(light, i)
            edge = (bilinear(clear, part_x[i], part_y[i]) - F(128)) / (F(6) + wide[i] * F(60) + long[i] * F(8))
            sunny[i] = unit(edge + HALF) * (ONE - cast[i])
            direct[i] = sunny[i] * bilinear(slant, part_x[i], part_y[i]) * F(1 / 128)
        for i in range(0 if beyond else count):
            red[i] = green[i] = blue[i] = contrast[i] = flooded[i] = ZERO
        for i in range(count if beyond else 0):
            tone, rough = tone_of[i], roughness[i]
            stony = bilinear(halves(soil, i)[1], part_x[i], part_y[i]) * F(1 / 255)
            stony = unit((stony - HALF + rough * F(0.45)) * F(4) + HALF) * unit(stony * F(8))
            flooded[i] = unit((F(24) - tone) * F(0.2))
            land = _mix3(_own(palette.lush), _own(palette.dry), unit((tone - F(100)) * F(0.01) + rough * HALF))
            land = _mix3(land, _own(palette.shore), unit((F(72) - tone) * F(0.05)))
            red[i], green[i], blue[i] = _mix3(_mix3(land, _own(palette.rock), stony), _own(palette.water), flooded[i])
            contrast[i] = mix(palette.ground_contrast + stony * F(0.3), F(0.08), flooded[i])
        for i in range(count):
            plain, striped = halves(paint, i)
            opacity = byte(plain, 3) * F(1 / 255)
            surface = _mix3((red[i], green[i], blue[i]), _mix3(_rgb(plain), _rgb(striped), dash[i]), opacity)
            gain = ONE + roughness[i] * mix(contrast[i], byte(striped, 3) * F(1 / 255), opacity)
            gain += paved_share[i] * (tone_of[i] - F(150)) * F(0.0012)
            red[i] = surface[0] * gain * (palette.ambient[0] + palette.sun[0] * direct[i])
            green[i] = surface[1] * gain * (palette.ambient[1] + palette.sun[1] * direct[i])
            blue[i] = surface[2] * gain * (palette.ambient[2] + palette.sun[2] * direct[i])
            flooded[i] *= ONE - opacity

        # What it mirrors, and the air in between.
        for i in range(count):
            on_road, rough = paved_share[i], roughness[i]
            grazing = unit(ONE + slope[i] * F(1.6))
            puddle = palette.wet * on_road * unit(HALF + (F(150) - tone_of[i]) * F(0.012) - rough * HALF)
            mirror = (flooded[i] * F(0.6) + puddle) * grazing * grazing
            sunward = unit((dir_x[i] * palette.sun_x + dir_y[i] * palette.sun_y) * F(4) - F(3))
            sheen = sunward * sunward * sunny[i] * (mirror + on_road * F(0.25) * (ONE + rough))
            lit = _mix3((red[i], green[i], blue[i]), _own(palette.glint), unit(sheen * palette.sun[0]))
            air = ONE + distance[i] * palette.fog * F(0.25)
            red[i], green[i], blue[i] = _mix3(_own(palette.haze), lit, (ONE - mirror) / (air * air * air * air))
        for i in range(count):
            colour[i] = _packed(_mix3(_rgb(sky_colour[i]), (red[i], green[i], blue[i]), cover[i]))
        for i in range(count):
            pixels[start + np.uintp(i)] = colour[i]

    for row in range(1, height - 1):
        if depths[row, 0] < ZERO:
            _between(picture[row - 1], picture[row + 1], picture[row], depths[row + 1], depths[row])
