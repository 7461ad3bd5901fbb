"""The fused augmentation kernel: one pass from stored frames to a batch."""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray

# The columns of `light`.
LIGHTNESS, SATURATION, RED, GREEN, BLUE, SHADE, SHADOW_X, SHADOW_Y, SHADOW_AT, SHADOW_HALF, FOG, FOG_GREY = range(12)
LIGHT_COLUMNS = 12


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def render(
    stored: NDArray[np.uint8],
    source: NDArray[np.int64],
    starts: NDArray[np.float32],
    strides: NDArray[np.float32],
    margins: NDArray[np.float32],
    light: NDArray[np.float32],
    out: NDArray[np.uint8],
) -> None:
    """Pixel (x, y) of sample n shows `stored[source[n]]` at the homogeneous point `starts[n, y] + x * strides[n]`.

    The `margins[n, y]` pixels at both ends of a row repeat their neighbour.
    """
    count, height, width, _ = out.shape
    rows, columns = stored.shape[1], stored.shape[2]
    f = np.float32
    one, half, full = f(1), f(0.5), f(255)
    last_x, last_y, line = f(columns - 1.001), f(rows - 1.001), np.uint32(3 * columns)
    corner = np.empty(width, np.uint32)
    across, down = np.empty(width, np.float32), np.empty(width, np.float32)
    red, green, blue = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    for n in range(count):
        pixels, look = stored[source[n]].reshape(-1), light[n]
        step_x, step_y, step_w = strides[n, 0], strides[n, 1], strides[n, 2]
        lightness, saturation, shade, slope = look[LIGHTNESS], look[SATURATION], look[SHADE], look[SHADOW_X] / f(width)
        shadow_half = look[SHADOW_HALF]
        for y in range(height):
            start_x, start_y, start_w, margin = starts[n, y, 0], starts[n, y, 1], starts[n, y, 2], margins[n, y]
            far_margin = f(width - 1) - margin
            for x in range(width):
                at = min(max(f(x), margin), far_margin)
                scale = one / (start_w + at * step_w)
                u = min(max((start_x + at * step_x) * scale, f(0)), last_x)
                v = min(max((start_y + at * step_y) * scale, f(0)), last_y)
                across[x], down[x] = u - np.floor(u), v - np.floor(v)
                corner[x] = np.int32(np.floor(v) * f(line) + np.floor(u) * f(3))

            for x in range(width):
                above, a, d = corner[x], across[x], down[x]
                red[x] = _blend(pixels, above, line, a, d)
                green[x] = _blend(pixels, above + np.uint32(1), line, a, d)
                blue[x] = _blend(pixels, above + np.uint32(2), line, a, d)

            depth = f(y) / f(height)
            shadow_row = look[SHADOW_Y] * depth - look[SHADOW_AT]
            haze = look[FOG] / (one + f(6) * depth)
            grey, clear = haze * look[FOG_GREY], one - haze
            red_gain, green_gain, blue_gain = look[RED] * clear, look[GREEN] * clear, look[BLUE] * clear
            row = out[n, y].reshape(-1)
            for x in range(width):
                r, g, b = red[x], green[x], blue[x]
                # HSV saturation moves the channels from the brightest; HLS lightness moves their midpoint.
                top, low = max(r, max(g, b)), min(r, min(g, b))
                spread = min(saturation, top / (top - low + f(1e-3)))
                middle = top - (top - low) * spread * half
                lit = min(middle * lightness, full)
                room = min(lit, full - lit) / (min(middle, full - middle) + f(1e-3))
                base, spread = lit + (top - middle) * room, spread * room
                inside = min(max((shadow_half - abs(shadow_row + slope * f(x))) * f(40), f(0)), one)
                dim = one - inside * shade
                row[3 * x] = np.int32(min((base - (top - r) * spread) * dim * red_gain + grey + half, full))
                row[3 * x + 1] = np.int32(min((base - (top - g) * spread) * dim * green_gain + grey + half, full))
                row[3 * x + 2] = np.int32(min((base - (top - b) * spread) * dim * blue_gain + grey + half, full))


@njit(inline="always", fastmath=True)
def _blend(pixels: NDArray[np.uint8], above: np.uint32, line: np.uint32, a: np.float32, d: np.float32) -> np.float32:
    f, next_pixel = np.float32, np.uint32(3)
    upper = f(pixels[above]) + a * (f(pixels[above + next_pixel]) - f(pixels[above]))
    lower = f(pixels[above + line]) + a * (f(pixels[above + line + next_pixel]) - f(pixels[above + line]))
    return upper + d * (lower - upper)
