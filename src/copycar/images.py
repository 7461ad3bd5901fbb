"""Frames to and from JPEG, and to another size."""

from __future__ import annotations

import struct

import numpy as np
import simplejpeg

from copycar.core import Frame

MAX_SIDE_PX = 4096
ASPECT_TOLERANCE = 0.02
PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


def size_of(jpeg: bytes) -> tuple[int, int]:
    """Width and height, from the header alone. Raises ValueError for anything but a JPEG within the limit."""
    height, width, _ = _header(jpeg)
    return width, height


def same_shape(size: tuple[int, int], other: tuple[int, int]) -> bool:
    """Another size of the same shape shows the same view; another shape does not."""
    return abs(size[0] / size[1] * other[1] / other[0] - 1) <= ASPECT_TOLERANCE


def as_jpeg(content: bytes) -> bytes:
    """A JPEG as it is; a PNG, or a printer's CMYK JPEG, made into one that `decode` takes. Raises ValueError."""
    if content.startswith(PNG_START) and len(content) >= 24:
        content = _checked_png(content)
    elif _header(content)[2] not in ("CMYK", "YCCK"):
        return content
    import cv2

    if (pixels := cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)) is None:
        raise ValueError("it does not decode")
    return simplejpeg.encode_jpeg(pixels, 98, "BGR")


def _header(jpeg: bytes) -> tuple[int, int, str]:
    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(jpeg)
    except (ValueError, LookupError):  # the latter for a sampling that it has no name for
        raise ValueError("it is no JPEG, or its header is damaged") from None
    _check_size(width, height)
    return height, width, colours


def _checked_png(png: bytes) -> bytes:
    _check_size(*struct.unpack_from(">II", png, 16))
    at, kind = 8, b""
    while kind != b"IEND":  # OpenCV would set aside the gigabytes that a damaged length asks for
        at, kind = at + 12 + int.from_bytes(png[at : at + 4]), png[at + 4 : at + 8]
        if at > len(png):
            raise ValueError("it is damaged or cut short")
    return png[:at]


def _check_size(width: int, height: int) -> None:
    if max(height, width) > MAX_SIDE_PX:
        raise ValueError(f"{width}x{height} is over the limit of {MAX_SIDE_PX} pixels a side")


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
