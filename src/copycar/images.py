"""Frames to and from JPEG, and to another size."""

from __future__ import annotations

import numpy as np
import simplejpeg

from copycar.core import Frame

MAX_SIDE_PX = 4096


def size_of(jpeg: bytes) -> tuple[int, int]:
    """Width and height, from the header alone. Raises ValueError for anything but a JPEG within the limit."""
    height, width, *_ = simplejpeg.decode_jpeg_header(jpeg)
    if max(height, width) > MAX_SIDE_PX:
        raise ValueError(f"{width}x{height} is over the limit of {MAX_SIDE_PX} pixels a side")
    return width, height


def decode(jpeg: bytes, at_least: tuple[int, int] = (0, 0)) -> Frame:
    """Raises ValueError for a damaged image. Given a width and height, decodes faster at a scale no smaller."""
    size_of(jpeg)
    return simplejpeg.decode_jpeg(jpeg, min_width=at_least[0], min_height=at_least[1])


def encode(frame: Frame, quality: int = 90) -> bytes:
    return simplejpeg.encode_jpeg(np.ascontiguousarray(frame), quality, colorsubsampling="420")


def resize(frame: Frame, size: tuple[int, int]) -> Frame:
    """To a width and height, averaging where it shrinks."""
    if (frame.shape[1], frame.shape[0]) == size:
        return frame
    import cv2  # slow to import, and driving seldom needs it

    return np.asarray(cv2.resize(frame, size, interpolation=cv2.INTER_AREA), np.uint8)
