"""Small made-up recordings of each kind."""

import json

import numpy as np

from copycar import images
from copycar.core import Action, Camera, Observation, Spec, Step

SPEC = Spec("toy", Camera(32, 24), rate_hz=10.0)


def frame(number):
    """Its brightness tells which it is."""
    return np.full((24, 32, 3), number % 25 * 10, np.uint8)


def number_of(image):
    return round(float(image.mean()) / 10)


def step(number, **changes):
    action = Action(number % 25 / 25, 0.5)
    seen = {key: changes.pop(key) for key in ("resumed", "command", "sides") if key in changes}
    fields = {"proposed": None, "label": action, "applied": action} | changes
    return Step(Observation(frame(number), number / 10, 2.0, **seen), **fields)


def image_name(number, side="center"):
    return f"{side}_2020_05_04_13_30_{number // 10:02}_{number % 10}00.jpg"


def udacity_folder(folder, lines, count=12):
    (folder / "IMG").mkdir(parents=True, exist_ok=True)
    for number in range(count):
        for side in ("center", "left", "right"):
            (folder / "IMG" / image_name(number, side)).write_bytes(images.encode(frame(number)))
    (folder / "driving_log.csv").write_text("\n".join(lines) + "\n", "utf-8")
    return folder


def log_line(number, numbers=None, folder="IMG/", separator=","):
    numbers = (f"{number / 25:g}", "0.5", "0", "20.5") if numbers is None else numbers
    return separator.join([*(folder + image_name(number, side) for side in ("center", "left", "right")), *numbers])


def tub_record(number, **changes):
    record = {"_index": number, "_timestamp_ms": 1_600_000_000_000 + 50 * number, "user/mode": "user"}
    record |= {"cam/image_array": f"{number}_cam_image_array_.jpg", "user/angle": number / 25, "user/throttle": 0.4}
    return json.dumps(record | {key.replace("__", "/"): value for key, value in changes.items()})


def tub_folder(folder, lines, count=12):
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for number in range(count):
        (folder / "images" / f"{number}_cam_image_array_.jpg").write_bytes(images.encode(frame(number)))
    (folder / "catalog_0.catalog").write_text("\n".join(lines) + "\n", "utf-8")
    (folder / "manifest.json").write_text('[]\n[]\n{}\n{}\n{"deleted_indexes": []}\n')
    return folder
