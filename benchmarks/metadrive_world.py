"""MetaDrive dressed as Udacity's simulator. transfer.py runs this in MetaDrive's own Python.

record FOLDER SECONDS | drive PORT FIRST_SEED ROUTES | rate WIDTH HEIGHT
"""

import json
import math
import sys
import time
from datetime import datetime, timedelta
from pathlib import Path

import cv2
import numpy as np
from metadrive import MetaDriveEnv

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from stand_ins.udacity import MPH, UdacitySimulator

SPEED, STEP_S, MOST_STEPS = 10.0, 0.1, 1500


def make(first_seed, routes, size=(320, 160)):
    return MetaDriveEnv(
        {
            "map": "CSCC",
            "start_seed": first_seed,
            "environment_num": routes,
            "traffic_density": 0.0,
            "random_spawn_lane_index": False,
            "image_observation": True,
            "global_light": False,
            "window_size": (16, 16),
            "show_interface": False,
            "vehicle_config": {"rgb_camera": size, "stack_size": 1, "show_navi_mark": False},
        }
    )


def jpeg_of(seen):
    return cv2.imencode(".jpg", (seen["image"][..., -1] * 255).astype(np.uint8))[1].tobytes()


def lane_keeper(car):
    """Left positive, as MetaDrive has it."""
    lane = car.lane
    along, aside = lane.local_coordinates(car.position)
    turned = (lane.heading_theta_at(along + 2) - car.heading_theta + math.pi) % math.tau - math.pi
    return float(np.clip(0.15 * aside - 1.2 * turned, -1, 1))


def record(folder, seconds):
    env, now, rows, route = make(0, 100), datetime(2020, 1, 1), [], 0
    (folder / "IMG").mkdir(parents=True)
    while len(rows) < seconds / STEP_S:
        seen, done = env.reset(force_seed=route), False
        while not done and len(rows) < seconds / STEP_S:
            car, now = env.vehicle, now + timedelta(seconds=STEP_S)
            speed = float(np.linalg.norm(car.velocity))
            steer, throttle = lane_keeper(car), float(np.clip(0.5 * (SPEED - speed), 0, 1))
            name = f"IMG/center_{now:%Y_%m_%d_%H_%M_%S_%f}"[:-3] + ".jpg"
            (folder / name).write_bytes(jpeg_of(seen))
            rows.append(f"{name},,,{-steer:.5f},{throttle:.3f},0,{speed / MPH:.3f}\n")
            seen, _, done, verdict = env.step([steer, throttle])
        assert not done or verdict["arrive_dest"], f"the teacher left route {route} after {len(rows)} rows"
        route, now = route + 1, now + timedelta(minutes=1)
    (folder / "driving_log.csv").write_text("".join(rows))
    env.close()
    print(len(rows))


def rate(size, steps=40):
    """Steps a CPU-second."""
    env = make(0, 1, size)
    assert env.reset()["image"].shape[:2] == size[::-1]
    for _ in range(5):
        env.step([0, 0.2])
    began = time.process_time()
    for _ in range(steps):
        env.step([0, 0.2])
    print(steps / (time.process_time() - began))
    env.close()


class Routes:
    """One route after another, as the stand-in client's world."""

    def __init__(self, first_seed, count):
        self.env, self.seeds, self.arrived = make(first_seed, count), range(first_seed, first_seed + count), []
        self.seen, self.steps = self.env.reset(force_seed=first_seed), 0

    def look(self):
        return jpeg_of(self.seen), float(np.linalg.norm(self.env.vehicle.velocity))

    def apply(self, steer, throttle):
        self.seen, _, done, verdict = self.env.step([-steer, throttle])
        self.steps += 1
        if done or self.steps == MOST_STEPS:
            self.arrived.append(bool(verdict["arrive_dest"]))
            print(f"route {len(self.arrived)}: arrived {self.arrived[-1]} after {self.steps} steps", file=sys.stderr)
            if len(self.arrived) == len(self.seeds):
                print(json.dumps(self.arrived))
                self.env.close()
                sys.exit()
            self.seen, self.steps = self.env.reset(force_seed=self.seeds[len(self.arrived)]), 0


if __name__ == "__main__":
    if sys.argv[1] == "record":
        record(Path(sys.argv[2]), float(sys.argv[3]))
    elif sys.argv[1] == "rate":
        rate(tuple(map(int, sys.argv[2:])))
    else:
        port, first_seed, count = map(int, sys.argv[2:])
        UdacitySimulator(port, Routes(first_seed, count)).run()  # on this thread, which owns the graphics
