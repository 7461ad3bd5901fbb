"""The road's cross-sections: surface, lines, kerbs and verges, blurred beforehand for every distance."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from copycar.sim.layout import GRAIN_WORDS, PROFILE_BINS, PROFILE_BLURS, SECTIONS_A_CELL
from copycar.sim.line import smoothed
from copycar.sim.looks import Colour, Look
from copycar.sim.textures import GRAINS
from copycar.sim.track import Stretch, Track
from copycar.sim.weather import Weather

STYLES = ("plain", "bend", "bridge", "dirt", "half shaded", "shaded")
RAISED_KERB = 1.0  # one this wide slopes up from the road, so it can face away from the sun
BEYOND_EDGE = 6.0  # how far a cross-section reaches, in cells
STRIPED_BEND = 1 / 70


def grain_start(kind: str) -> int:
    return GRAINS.index(kind) * GRAIN_WORDS


def within(along: NDArray, stretch: Stretch) -> NDArray[np.bool_]:
    start, end = stretch
    return (along >= start) & (along <= end) if start <= end else (along >= start) | (along <= end)


def outer_side(track: Track, s: float) -> int:
    """1 if the right is the outside of the bend there, else -1."""
    return 1 if track.line.at(s)[4] <= 0 else -1


def sections(track: Track, look: Look, weather: Weather) -> NDArray[np.uint64]:
    """For each short length of road, left then right: where its style's profile and its grain start."""
    line = track.line
    along = (np.arange(int(line.length_m / track.cell_m * SECTIONS_A_CELL) + 1)) * track.cell_m / SECTIONS_A_CELL
    bending = smoothed(np.abs(line.curvatures), 8.0, line.closed)[line.indices(along)] * track.cell_m > STRIPED_BEND
    styles = np.repeat(bending[:, None], 2, axis=1).astype(np.uint64)
    if look.kerb and look.kerb.width >= RAISED_KERB:
        sun_on_left = np.sin(weather.bearing - line.headings[line.indices(along)])
        for style, beyond in (("half shaded", 0.15), ("shaded", 0.45)):
            styles[~bending[:, None] & (np.outer(sun_on_left, (1, -1)) > beyond)] = STYLES.index(style)
    for kind, stretch in track.features:
        sides = slice(None) if kind == "bridge" else int(outer_side(track, stretch[0]) > 0)
        styles[within(along, stretch), sides] = STYLES.index(kind)
    cobbled = (styles == STYLES.index("bridge")) & (look.room is None)
    grains = np.where(cobbled, grain_start("cobbles"), grain_start(look.surface)).astype(np.uint64)
    return (styles * np.uint64(PROFILE_BLURS * PROFILE_BINS) | grains << np.uint64(32)).reshape(-1)


def profiles(look: Look, half_width: float, weather: Weather) -> NDArray[np.uint64]:
    """Styles x blurs x bins out from the centre. A word holds RGB and opacity, then the dashes' RGB and the grain."""
    table = np.zeros((len(STYLES), PROFILE_BLURS, PROFILE_BINS, 8), np.uint8)
    bins = np.arange(PROFILE_BINS)
    for number, style in enumerate(STYLES):
        sharp = _profile(look, half_width, style, weather)
        sharp[:, [0, 1, 2, 4, 5, 6]] *= 1 - 0.3 * weather.wetness
        # A box of any width is the difference of two running sums. The road is mirrored about its centre.
        sums = cv2.integral(np.vstack([sharp[::-1], sharp]))
        sums = np.diff(sums, axis=1)
        reach = np.rint(0.62 * 2 ** (np.arange(PROFILE_BLURS) / 2 + 0.25) - 0.5).astype(int)[:, None]
        first, last = ((PROFILE_BINS + bins + shift).clip(0, 2 * PROFILE_BINS) for shift in (-reach, reach + 1))
        soft = (sums.take(last, axis=0) - sums.take(first, axis=0)).astype(np.float32)
        soft /= 2 * reach[..., None] + 1
        opacity = soft[..., 3:4].copy()
        soft /= np.maximum(opacity, 1e-4)
        soft[..., 3] = 255 * opacity[..., 0] * np.minimum(1, (PROFILE_BINS - 1 - bins) / 64)
        table[number] = np.rint(soft).clip(0, 255)
    return table.view(np.uint64).reshape(-1)


def _profile(look: Look, half: float, style: str, weather: Weather) -> NDArray[np.float32]:
    out = (np.arange(PROFILE_BINS) + 0.5) * (half + BEYOND_EDGE) / PROFILE_BINS
    profile = np.zeros((PROFILE_BINS, 8), np.float32)  # premultiplied by opacity

    def band(start: float, end: float, plain: Colour, dashed: Colour | None, grain: float, fades: float = 1e-3) -> None:
        cover = (np.clip((end - out) / fades, 0, 1) * (out >= start))[:, None]
        profile[:] += (np.array([*plain, 1, *(dashed or plain), 255 * grain]) - profile) * cover

    def shaded(colour: Colour, share: float) -> Colour:
        return colour[0] * share, colour[1] * share, colour[2] * share

    if style == "bridge" and look.room is None:
        band(0, half + 1.5, (150, 142, 128), None, 0.25)
        band(0, half, (118, 108, 96), None, 0.55)
        return profile
    kerb = look.kerb if style != "dirt" else None
    if style == "dirt":
        band(0, half + 5, look.shore, None, 0.3, fades=1.5)
    elif look.verge:
        band(
            0,
            half + (kerb.width if kerb else 0) + look.verge.width,
            look.verge.colour,
            None,
            0.3,
            0.5 * look.verge.width,
        )
    if kerb:
        stripes = kerb.second if style == "bend" else None
        sun = np.multiply(weather.sun, weather.towards_sun[2])
        lost = {"half shaded": 0.4, "shaded": 0.85}.get(style, 0.0) * sun / (sun + weather.ambient)
        colour: Colour = tuple(np.multiply(kerb.colour, 1 - lost).tolist())
        band(half, half + kerb.width, colour, stripes, 0.12)
        band(half, half + 0.12 * kerb.width, shaded(colour, 0.62), stripes and shaded(stripes, 0.62), 0.2)
    band(0, half + 0.25 * (style == "dirt"), look.road, None, look.road_contrast, 0.5 if style == "dirt" else 1e-3)
    if look.edge_line and style != "dirt":
        end = half - look.edge_line.inset
        band(end - look.edge_line.width, end, look.edge_line.colour, None, 0.4 * look.road_contrast)
    if line := look.centre_line:
        band(0, line.width / 2, look.road if line.period else line.colour, line.colour, 0.6 * look.road_contrast)
    return profile
