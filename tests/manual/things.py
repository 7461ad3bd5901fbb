"""What the manual takes a reader to have already, and a world in which long work is short."""

import shutil
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from stand_ins.rigs import LEGO

from copycar import open_vehicle, save_base
from copycar.cockpit import coach
from copycar.doctor import explain_recording, explain_sim
from copycar.evaluate import suites
from copycar.learn import dqn_recipes, pretrain
from copycar.learn.demonstrations import record_laps
from copycar.recordings.convert import convert
from copycar.sim.journey import Journey
from copycar.studies import run_studies
from copycar.trials import run as trials
from copycar.vehicles.car.config import write_config

LAP_WHEELBASES, TRAINING_STEPS = 12, 3
SMALL_CAR = ("garden", "paper", "car.", "tub", "mycar")  # in the name of whatever has the Pi's camera

MYCONFIG = 'DRIVE_TRAIN_TYPE = "I2C_SERVO"\nSTEERING_LEFT_PWM = 450\n'
MY_ENVS = """
import gymnasium, numpy as np

class Kart(gymnasium.Env):
    picture = gymnasium.spaces.Box(0, 255, (160, 320, 3), np.uint8)
    observation_space = gymnasium.spaces.Dict(front=picture, rear=picture)
    action_space = gymnasium.spaces.Box(np.float32([-1, 0, 0]), np.float32([1, 1, 1]))

    def __init__(self, level):
        self.length = 10 * level

    def reset(self, seed=None, options=None):
        self.steps = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self.steps += 1
        return self.observation_space.sample(), 1.0, self.steps == self.length, False, {"speed": 5.0}

gymnasium.register("Kart-v0", Kart)
"""


def shorten(patch):
    """Short laps, suites and training. All else is as a reader meets it."""
    begin, training = Journey.__init__, import_module("copycar.learn.train")
    fit = training.fit

    def begin_short(journey, track, route, *more):
        begin(journey, track, replace(route, lap_m=min(route.lap_m, LAP_WHEELBASES * track.chassis.wheelbase_m)), *more)

    def fit_briefly(policy, augmenter, loss, steps, recipe, *more):
        return fit(policy, augmenter, loss, TRAINING_STEPS, replace(recipe, batch=32), *more)

    patch.setattr(Journey, "__init__", begin_short)
    patch.setattr(training, "fit", fit_briefly)
    patch.setitem(training.train.__kwdefaults__, "must_learn", False)
    patch.setenv("LOKY_MAX_CPU_COUNT", "1")  # other processes would not see these changes
    for name, suite in suites.SUITES.items():
        patch.setitem(suites.SUITES, name, suites.Suite(suite.vehicles[:2]))
    patch.setitem(dqn_recipes.RECIPES, "default", replace(dqn_recipes.RECIPES["default"], updates=3))
    patch.setattr(explain_sim, "CHANGES", explain_sim.CHANGES[3::4])
    patch.setattr(explain_sim, "PLACES", explain_sim.PICTURED_PLACES)
    patch.setattr(explain_recording, "SAMPLED_FRAMES", 20)
    patch.setattr(explain_recording, "REPLAYED_S", 3.0)
    patch.setattr(explain_recording, "CLIP_S", 2.0)
    patch.setattr(trials, "MOST_AUTO_EPISODES", 1)
    patch.setattr(coach, "FEWEST_STEPS", TRAINING_STEPS)
    patch.setattr(coach, "MOST_STEPS", TRAINING_STEPS)
    patch.setattr(pretrain, "WORLDS", 2)
    patch.setattr(pretrain, "SAMPLES", 256)
    patch.setattr(
        "copycar.studies.run_studies", lambda studies, folder, seeds=1, *more: run_studies(studies, folder, 1, *more)
    )


class Things:
    """Each is made once, in `store`, and copied to wherever an example names it."""

    def __init__(self, store):
        self.store = store

    def supply(self, name):
        """In the current folder. A recording or a model replaces one that an earlier, shortened, example left."""
        name = name.rstrip("/")
        car = "garden" if any(word in name for word in SMALL_CAR) else "lake"
        if name.endswith(".onnx"):
            shutil.copy(self._made(f"{car}.onnx"), name)
        elif name.endswith(".drive"):
            shutil.copy(self._made(f"{car}.drive"), name)
        elif name in ("laps", "other-laps", "my-recording"):
            shutil.copytree(self._made("lake.udacity"), name, dirs_exist_ok=True)
        elif name in ("tub", "spare-tub"):
            shutil.copytree(self._made("garden.tub"), name, dirs_exist_ok=True)
        elif name.startswith("mycar/"):
            shutil.copytree(self._made("garden.tub"), "mycar/data/tub_1", dirs_exist_ok=True)
            Path("mycar/myconfig.py").write_text(MYCONFIG)
        elif name == "car.toml":
            shutil.copy(self._made(name), name)
        elif "my_envs:" in name:
            Path("my_envs.py").write_text(MY_ENVS)

    def _made(self, name):
        path = self.store / name
        if path.exists():
            return path
        if path.suffix == ".toml":
            write_config(LEGO, path)
        elif path.suffix == ".onnx":
            save_base(open_vehicle(f"sim:{path.stem}").spec, path)
        elif path.suffix == ".drive":
            record_laps(f"sim:{path.stem}", path, "keyboard", laps=4)
        else:
            convert(self._made(f"{path.stem}.drive"), path, path.suffix[1:])
            for catalog in path.glob("*.catalog"):
                catalog.write_text(catalog.read_text().replace('"_index"', '"behavior/label": "Go_Left", "_index"'))
        return path
