"""A car's camera, read in a thread so that the newest frame is always at hand and a dead camera hangs nothing."""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from typing import Any, Self

import numpy as np

from copycar import images
from copycar.core import CopycarError, Frame
from copycar.vehicles.car.config import CameraConfig

FIRST_FRAME_S = 5.0
FROZEN_S = 2.0


def widest_mode(modes: list[dict[str, Any]], rate_hz: float) -> dict[str, Any]:
    """Left to itself, a Pi camera makes a small picture by cropping, and sees as little as 39% of its width."""
    fast_enough = [mode for mode in modes if mode["fps"] >= rate_hz] or modes
    return max(fast_enough, key=lambda mode: (*mode["crop_limits"][2:], -mode["size"][0], mode["fps"]))


class PiCamera:
    def __init__(self, config: CameraConfig) -> None:
        try:
            from picamera2 import Picamera2
        except (ImportError, ValueError) as error:  # the latter is how a NumPy of the wrong version shows
            raise CopycarError(
                f"picamera2 cannot be imported ({error}). Install python3-picamera2 with apt, make the venv with "
                '--system-site-packages, and leave NumPy as apt installed it. For a USB camera, set kind = "usb".'
            ) from error
        try:
            self._camera = camera = Picamera2(config.index)
        except (IndexError, RuntimeError) as error:
            raise CopycarError(
                f"Pi camera {config.index} is missing or in use. Check its ribbon; `rpicam-hello --list-cameras` "
                "should show it."
            ) from error
        try:
            modes = [mode for mode in camera.sensor_modes if "crop_limits" in mode]
            if not modes:
                raise RuntimeError('it is a USB camera, so set kind = "usb" in [camera]')
            mode, period_us = widest_mode(modes, config.rate_hz), round(1e6 / config.rate_hz)
            camera.configure(
                camera.create_video_configuration(
                    main={"size": (config.width, config.height), "format": "BGR888"},  # which gives RGB arrays
                    raw={"size": mode["size"], "format": str(mode["format"])},
                    controls={"FrameDurationLimits": (period_us, period_us)},
                    queue=False,
                )
            )
            camera.start()
        except RuntimeError as error:
            camera.close()
            raise CopycarError(f"Pi camera {config.index} does not start: {error}.") from error

    def read(self) -> Frame | None:
        try:
            return self._camera.capture_array(wait=0.5)
        except TimeoutError:
            self._camera.cancel_all_and_flush()  # or the abandoned request would take the next frame
            return None

    def close(self) -> None:
        self._camera.close()


class UsbCamera:
    def __init__(self, config: CameraConfig) -> None:
        import cv2

        self._size = config.width, config.height
        self._capture = cv2.VideoCapture(config.index)
        if not self._capture.isOpened():
            raise CopycarError(
                f"USB camera {config.index} is missing or in use. `v4l2-ctl --list-devices` shows each index."
            )
        self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, config.width)
        self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, config.height)
        self._capture.set(cv2.CAP_PROP_FPS, config.rate_hz)

    def read(self) -> Frame | None:
        found, bgr = self._capture.read()
        # A webcam gives the nearest size that it has.
        return images.resize(np.asarray(bgr, np.uint8), self._size)[:, :, ::-1] if found else None

    def close(self) -> None:
        self._capture.release()


class Feed:
    """Frames at no more than the configured rate, each with its time on the system's monotonic clock."""

    def __init__(self, config: CameraConfig) -> None:
        self.config = config
        self._arrived = threading.Condition()
        self._newest: tuple[Frame, float] | None = None
        self._due = 0.0

    def __enter__(self) -> Self:
        camera = PiCamera(self.config) if self.config.kind == "pi" else UsbCamera(self.config)
        self._running = True
        self._thread = threading.Thread(target=self._read_all, args=[camera], name="camera", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._running = False
        self._thread.join(1.0)  # a frozen driver may never return

    def next(self) -> tuple[Frame, float]:
        with self._arrived:
            patience = FROZEN_S if self._due else FIRST_FRAME_S
            if not self._arrived.wait_for(self._is_due, patience):
                raise CopycarError(
                    f"The car stopped because its camera gave no new picture for {patience:g} s. "
                    "Check the camera's cable, and that its lens is not covered."
                )
            assert self._newest is not None
            period = 1 / self.config.rate_hz
            self._due = max(self._due + period, self._newest[1] + period / 2)
            return self._newest

    def _is_due(self) -> bool:
        return self._newest is not None and self._newest[1] >= max(self._due, time.monotonic() - FROZEN_S)

    def _read_all(self, camera: PiCamera | UsbCamera) -> None:
        try:
            while self._running:
                frame = camera.read()
                now = time.monotonic()
                if frame is None:
                    time.sleep(0.01)
                    continue
                frame = np.ascontiguousarray(frame[::-1, ::-1] if self.config.upside_down else frame)
                # A live sensor's noise never repeats, but a frozen driver hands back the same buffer.
                if self._newest is None or not np.array_equal(frame, self._newest[0]):
                    with self._arrived:
                        self._newest = frame, now
                        self._arrived.notify_all()
        finally:
            with suppress(RuntimeError):
                camera.close()
