"""The augmentation kernels: one fused pass from stored frames to a batch, and one that repaints it."""

from __future__ import annotations

from functools import partial

import numpy as np
from numba import njit
from numpy.typing import NDArray

from copycar.sim.compiled import cached

# The columns of `light`.
LIGHTNESS, SATURATION, RED, GREEN, BLUE, SHADE, SHADOW_X, SHADOW_Y, SHADOW_AT, SHADOW_HALF, FOG, FOG_GREY = range(12)
LIGHT_COLUMNS = 12


def render(
    stored: NDArray[np.uint8], source: NDArray[np.int64], *warp_and_light: NDArray, out: NDArray[np.uint8]
) -> None:
    """Fills `out` from the `stored` images that `source` picks; `_render` describes the rest."""
    # Eight bytes from any address: one load then fetches a pixel and its neighbour.
    words = np.ndarray((stored.size - 7,), np.uint64, stored.data, strides=(1,))
    starts, strides, margins, light = (np.ascontiguousarray(each, np.float32) for each in warp_and_light)
    _render(words, stored.shape[1], stored.shape[2], source, starts, strides, margins, light, out)


@partial(cached, nogil=True, fastmath=True, error_model="numpy")
def _render(
    words: NDArray[np.uint64],
    rows: int,
    columns: int,
    source: NDArray[np.int64],
    starts: NDArray[np.float32],
    strides: NDArray[np.float32],
    margins: NDArray[np.float32],
    light: NDArray[np.float32],
    out: NDArray[np.uint8],
) -> None:
    """Pixel (x, y) of sample n shows image `source[n]` at the homogeneous point `starts[n, y] + x * strides[n]`.

    The `margins[n, y]` pixels at both ends of a row repeat their neighbour.
    """
    count, height, width, _ = out.shape
    f = np.float32
    one, half, full = f(1), f(0.5), f(255)
    last_x, last_y, line = f(columns - 1.001), f(rows - 1.001), 3 * columns
    corner = np.empty(width, np.uint32)
    upper, lower = np.empty(width, np.uint64), np.empty(width, np.uint64)
    across, down = np.empty(width, np.float32), np.empty(width, np.float32)
    red, green, blue = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    for n in range(count):
        first, look = np.uint64(source[n] * rows * line), light[n]
        second = first + np.uint64(line - 2)  # early, so that the last pixel's load stays inside the array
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
                upper[x], lower[x] = words[first + corner[x]], words[second + corner[x]]
            for x in range(width):
                red[x] = _blend(upper[x], lower[x], 0, across[x], down[x])
                green[x] = _blend(upper[x], lower[x], 8, across[x], down[x])
                blue[x] = _blend(upper[x], lower[x], 16, across[x], down[x])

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


@partial(cached, nogil=True, fastmath=True, error_model="numpy")
def repaint(images: NDArray[np.uint8], tones: NDArray[np.float32], mixes: NDArray[np.float32]) -> None:
    """In place: image n takes black, mid-grey and white to `tones[n]`, and then each colour through `mixes[n]`."""
    f = np.float32
    middle, half, full = f(127.5), f(0.5), f(255)
    for n in range(len(images)):
        pixels, (black, grey, white) = images[n].reshape(-1), tones[n]
        slope, kink = (white - black) / full, (white + black - grey - grey) / full
        (rr, rg, rb), (gr, gg, gb), (br, bg, bb) = mixes[n, 0], mixes[n, 1], mixes[n, 2]
        for x in range(len(pixels) // 3):
            r, g, b = f(pixels[3 * x]) - middle, f(pixels[3 * x + 1]) - middle, f(pixels[3 * x + 2]) - middle
            r, g, b = slope * r + kink * abs(r), slope * g + kink * abs(g), slope * b + kink * abs(b)
            pixels[3 * x] = np.int32(min(max(grey + half + rr * r + rg * g + rb * b, f(0)), full))
            pixels[3 * x + 1] = np.int32(min(max(grey + half + gr * r + gg * g + gb * b, f(0)), full))
            pixels[3 * x + 2] = np.int32(min(max(grey + half + br * r + bg * g + bb * b, f(0)), full))


@njit(inline="always")
def _byte(word: np.uint64, bit: int) -> np.float32:
    return np.float32(np.int32((word >> np.uint64(bit)) & np.uint64(255)))


@njit(inline="always", fastmath=True)
def _blend(upper: np.uint64, lower: np.uint64, bit: int, across: np.float32, down: np.float32) -> np.float32:
    above = _byte(upper, bit) + across * (_byte(upper, bit + 24) - _byte(upper, bit))
    below = _byte(lower, bit + 16) + across * (_byte(lower, bit + 40) - _byte(lower, bit + 16))
    return above + down * (below - above)
