"""Cameras, and what their optics and the car's own body do to a picture."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from copycar.core import UDACITY, Camera, Frame

SIDES_PX = (16, 2048)


@dataclass(frozen=True)
class Lens:
    """A camera whose focal length, pitch and height are known, and its flaws."""

    camera: Camera
    barrel: float = 0.0  # a pixel r focal lengths from the centre looks along (r, 1 - barrel r^2)
    blur_px: float = 0.0
    noise: float = 0.0  # grey levels
    vignette: float = 0.0  # the share of light lost in the corners, red least

    def resized(self, width: int, height: int) -> Lens:
        """The same view from side to side, in another number of pixels."""
        camera = self.camera
        bonnet = camera.bonnet_row and round(camera.bonnet_row * height / camera.height)
        focal = (camera.focal_px or camera.width / 2) * width / camera.width
        return replace(self, camera=replace(camera, width=width, height=height, focal_px=focal, bonnet_row=bonnet))


UDACITY_LENS = Lens(UDACITY.camera)
PI_LENS = Lens(Camera(160, 120, 84.0, math.radians(20), 0.15, ahead_m=0.14), 0.22, 0.6, 3.0, 0.25)


def random_lens(rng: np.random.Generator, full_size: bool) -> Lens:
    """Any likely camera for a car of that size: its shape, field of view, mounting and flaws."""
    width, height = (320, 160) if rng.random() < (0.7 if full_size else 0.15) else (160, 120)
    if full_size:
        focal, pitch, mounted, ahead = rng.uniform((0.38, 0.0, 1.0, 1.4), (0.8, 0.24, 2.0, 3.0))
        bonnet = round(height * rng.uniform(0.82, 0.95)) if rng.random() < 0.5 else None
        camera = Camera(width, height, focal * width, pitch, mounted, ahead, bonnet)
        return Lens(camera, 0.0, *rng.uniform(0, (0.7, 3, 0.2)) * (rng.random() < 0.5))
    focal, pitch, mounted, ahead = rng.uniform((0.42, 0.12, 0.08, 0.08), (0.85, 0.55, 0.22, 0.18))
    camera = Camera(width, height, focal * width, pitch, mounted, ahead)
    return Lens(camera, *rng.uniform((0, 0.3, 1, 0), (0.3, 1.3, 6, 0.45)))


def develop(picture: NDArray[np.uint32], lens: Lens, side_m: float, daylight: float, rng: np.random.Generator) -> Frame:
    """The RGB frame that this camera makes of a picture of RGBX words."""
    camera = lens.camera
    frame = cv2.cvtColor(picture[..., None].view(np.uint8), cv2.COLOR_RGBA2RGB)
    if camera.bonnet_row is not None and camera.bonnet_row < camera.height:
        paint, hidden = _bonnet(camera.width, camera.height - camera.bonnet_row, side_m, daylight)
        rows = frame[camera.bonnet_row :]
        cv2.add(cv2.multiply(rows, hidden, scale=1 / 255), paint, dst=rows)
    if lens.blur_px > 0.3:
        frame = cv2.GaussianBlur(frame, (3, 3) if lens.blur_px < 0.9 else (5, 5), lens.blur_px)
    if lens.vignette:
        cv2.multiply(frame, _falloff(camera.width, camera.height, lens.vignette), dst=frame, scale=1 / 255)
    if lens.noise:
        start = int(rng.random() * frame.size)
        grain = _grain(frame.size)[start : start + frame.size].reshape(frame.shape)
        cv2.addWeighted(frame, 1.0, grain, lens.noise / 32, -4 * lens.noise, dst=frame)
    return np.asarray(frame, np.uint8)


@lru_cache(16)
def _bonnet(width: int, rows: int, side_m: float, daylight: float) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The paint to add, and how much of the road still shows. It sits differently before a side camera."""
    y, x = np.indices((rows, width)) + 0.5
    across = x / width - 0.5 + 0.3 * side_m
    below = y / rows - 0.04 - 0.2 * (1 - np.exp(-((across / 0.16) ** 2))) - 5.6 * across**2
    stops = [0, 0.05, 0.14, 0.38, 0.44, 0.52, 0.6, 0.72, 1]
    colours = [(84, 76, 64), (172, 158, 134), (150, 136, 114), (126, 113, 96), (44, 42, 40), (150, 142, 126)]
    colours += [(40, 42, 44), (112, 122, 122), (138, 148, 146)]
    paint = np.stack([np.interp(below, stops, channel) for channel in np.transpose(colours)], axis=-1)
    cover = np.repeat((below * rows + 0.5).clip(0, 1)[..., None], 3, axis=-1)
    return (paint * cover * min(daylight, 1.0) * (1 - 0.5 * np.abs(across[..., None]))).astype(np.uint8), (
        255 * (1 - cover)
    ).astype(np.uint8)


@lru_cache(16)
def _falloff(width: int, height: int, vignette: float) -> NDArray[np.uint8]:
    y, x = np.indices((height, width)) + 0.5
    out = ((2 * x - width) ** 2 + (2 * y - height) ** 2) / (width**2 + height**2)
    return (255 * (1 - vignette * out[..., None] * (0.8, 1, 0.95))).astype(np.uint8)


@lru_cache(4)
def _grain(size: int) -> NDArray[np.uint8]:
    return np.random.default_rng(0).normal(128.5, 32, 2 * size).clip(0, 255).astype(np.uint8)
