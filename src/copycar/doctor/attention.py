"""Where a model looks: VisualBackProp (Bojarski et al., 2016), from the model file alone."""

from __future__ import annotations

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from copycar.core import Command, Frame
from copycar.model import Model

FULL_GLOW_PERCENTILE = 99.5  # so that one hot pixel does not dim the rest
FLOOR_REMOVED = 0.9
UNSEEN_DIMMING = 0.45


def attention_map(model: Model, frame: Frame, command: Command = Command.FOLLOW) -> NDArray[np.float32]:
    """How much each pixel of the frame drives the model's deepest features, from 0 to 1."""
    layers = [np.abs(layer).mean(axis=0) for layer in model.activations(frame, command) if layer.ndim == 3]
    # What a layer gives everywhere alike comes from its biases, and points at nothing.
    layers = [layer - FLOOR_REMOVED * layer.min() for layer in layers if layer.size > 1]
    heat = np.zeros(frame.shape[:2], np.float32)
    if not layers:
        return heat
    mask = layers[-1]
    for layer in reversed(layers[:-1]):
        mask = layer * _spread(mask / max(mask.max(), 1e-20), layer.shape)
    top, bottom = rows_seen(model, frame)
    low, high = mask.min(), np.percentile(mask, FULL_GLOW_PERCENTILE)
    scaled = ((mask - low) / max(high - low, 1e-20)).astype(np.float32)
    heat[top:bottom] = cv2.resize(scaled, (frame.shape[1], bottom - top), interpolation=cv2.INTER_CUBIC)
    return heat.clip(0, 1)


def attention_overlay(model: Model, frame: Frame, command: Command = Command.FOLLOW) -> Frame:
    """The frame, glowing where the model looks and dimmed where its crop leaves it blind."""
    heat = attention_map(model, frame, command)
    top, bottom = rows_seen(model, frame)
    shown = cv2.convertScaleAbs(frame, alpha=UNSEEN_DIMMING)
    seen = heat[top:bottom]
    glow = cv2.applyColorMap((seen * 255).astype(np.uint8), _glow_colours())
    opacity = np.minimum(0.85, 1.4 * seen**1.5).astype(np.float32)
    shown[top:bottom] = cv2.blendLinear(glow, np.ascontiguousarray(frame[top:bottom]), opacity, 1 - opacity)
    return np.asarray(shown, np.uint8)


def rows_seen(model: Model, frame: Frame) -> tuple[int, int]:
    scale = frame.shape[0] / model.info.spec.camera.height
    top, bottom = (round(row * scale) for row in model.info.crop_rows)
    return top, max(bottom, top + 1)


def _spread(mask: NDArray[np.float32], shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Lay a deep layer's mask over the layer before, leaving the margin that an unpadded convolution drops."""
    rows, columns = shape
    stride = max(1, round(columns / mask.shape[1]))
    height, width = min(rows, mask.shape[0] * stride), min(columns, mask.shape[1] * stride)
    top, left = (rows - height) // 2, (columns - width) // 2
    grown = cv2.resize(mask, (width, height))
    return np.pad(grown, ((top, rows - height - top), (left, columns - width - left)), mode="edge").astype(np.float32)


@cache
def _glow_colours() -> NDArray[np.uint8]:
    stops = np.array([(0, 60, 255), (0, 200, 255), (0, 255, 140), (200, 255, 120)])  # unlike any kerb or line
    ramp = [np.interp(np.linspace(0, 3, 256), range(4), channel) for channel in stops.T]
    return np.stack(ramp, axis=-1).astype(np.uint8)[:, None]
