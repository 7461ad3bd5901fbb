"""Camera module v2, with picamera2's traps. The real library cannot run without libcamera and a sensor."""

import struct

import bench_link
import numpy as np


class Picamera2:
    sensor_modes = (
        {"format": "SRGGB10_CSI2P", "size": (640, 480), "fps": 103.33, "crop_limits": (1000, 752, 1280, 960)},
        {"format": "SRGGB10_CSI2P", "size": (1640, 1232), "fps": 41.85, "crop_limits": (0, 0, 3280, 2464)},
        {"format": "SRGGB10_CSI2P", "size": (1920, 1080), "fps": 47.57, "crop_limits": (680, 692, 1920, 1080)},
        {"format": "SRGGB10_CSI2P", "size": (3280, 2464), "fps": 21.19, "crop_limits": (0, 0, 3280, 2464)},
    )

    def __init__(self, camera_num=0):
        if camera_num != 0:
            raise IndexError("list index out of range")

    def create_video_configuration(self, main, raw=None, controls=None, queue=True):
        return {"main": main, "raw": raw or {"size": (640, 480)}, "controls": controls or {}, "queue": queue}

    def configure(self, config):
        (mode,) = [mode for mode in self.sensor_modes if mode["size"] == config["raw"]["size"]]
        assert mode["crop_limits"][2] == 3280, "this mode sees only the middle of the picture"
        self._size, self._format = config["main"]["size"], config["main"]["format"]
        self._period = max(1 / mode["fps"], config["controls"].get("FrameDurationLimits", [33333])[0] / 1e6)

    def start(self):
        self._started = True

    def capture_array(self, name="main", wait=None):
        assert self._started
        width, height = self._size
        if not (data := bench_link.transfer(b"c", struct.pack("HHdd", width, height, self._period, wait or 3600))):
            raise TimeoutError
        rgb = np.frombuffer(data, np.uint8).reshape(height, width, 3)
        return {"BGR888": rgb, "RGB888": rgb[:, :, ::-1]}[self._format].copy()

    def cancel_all_and_flush(self):
        pass

    def close(self):
        self._started = False
