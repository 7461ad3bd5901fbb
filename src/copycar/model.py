"""A trained driver: one ONNX file, run by ONNX Runtime."""

from __future__ import annotations

import base64
import json
import os
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike, NDArray

from copycar import images, user_code
from copycar.control import Autopilot, Cruise
from copycar.core import Action, Command, CopycarError, Frame, Observation, Spec
from copycar.files import StrPath, check_size, reading
from copycar.formats import check_format, checked_spec, parsing

FORMAT_VERSION = 1
INFO_KEY, WEIGHTS_KEY, ACTIVATIONS_KEY = "copycar", "copycar.weights", "copycar.activations"
BASE = "base"  # in place of a path: the pretrained driver that comes with the package
SCRATCH = "scratch"  # in place of a model to start from: random weights
MAX_MB = 1024
REMEDY = "Copy or train it again."
_LATER_INFO = re.compile(rb'{"format": (\d{1,9}),')

KERAS_ADVICE = """is a Keras model, and copycar runs ONNX files. But any function from a frame to steering can drive:

    import copycar, keras
    net = keras.models.load_model("model.h5")
    with copycar.open_vehicle("udacity") as car:
        for step in copycar.drive(car, lambda frame: net(frame[None])[0][0]):
            pass"""


@dataclass(frozen=True)
class ModelInfo:
    """The file's metadata."""

    spec: Spec  # the vehicle that it learnt on
    net: str
    crop_rows: tuple[int, int]  # the net sees rows top..bottom of the frame, over its whole width
    made: dict[str, Any] = field(default_factory=dict)  # recipe, seed, data, errors

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT_VERSION, **vars(self), "spec": self.spec.to_dict()})

    @classmethod
    def from_json(cls, text: str, path: StrPath) -> ModelInfo:
        with parsing(path, REMEDY):
            fields = json.loads(text)
            check_format(fields["format"], FORMAT_VERSION, path, "model")
            spec, net, made = checked_spec(fields["spec"]), fields["net"], fields["made"]
            top, bottom = map(int, fields["crop_rows"])
            if not (0 <= top < bottom <= spec.camera.height and isinstance(net, str) and isinstance(made, dict)):
                raise ValueError("it describes its net wrongly")
            return cls(spec, net, (top, bottom), made)


def _read(path: StrPath) -> bytes:
    if Path(path).suffix.lower() in {".h5", ".hdf5", ".keras"}:
        raise CopycarError(f"{path} {KERAS_ADVICE}")
    if str(path) == BASE:
        raise CopycarError("Fit the base to a camera first: copycar.open_model('base', vehicle.spec).")
    is_file, named_so = os.path.isfile(path), Path(path).suffix.lower() == ".onnx"
    if not is_file and named_so:
        raise CopycarError(f"There is no model at {path}. Make one with: copycar train DATA -o {path}")
    if not is_file or Path(path).suffix.lower() in {".drive", ".csv", ".toml", ".track"}:
        raise CopycarError(f"There is no model at {path}. The model, a .onnx file from `copycar train`, comes first.")
    check_size(path, MAX_MB)
    with reading(path):
        return Path(path).read_bytes()


def _session(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # waking a second thread costs more than these nets do
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class PacedCruise:
    """For a driver that chooses its own speed: as a share of the cruising speed, which it can never exceed."""

    def __init__(self, spec: Spec, speed: float | None = None) -> None:
        self._cruise = Cruise(spec, speed)
        self._spec, self._speed = spec, self._cruise.speed

    def action(self, observation: Observation, steer: float, pace: float) -> Action:
        pace, spec = min(1.0, max(0.0, pace)), self._spec
        if self._speed is None or observation.speed is None:
            throttle = spec.min_throttle + pace * (spec.cruise_throttle - spec.min_throttle)
            self._cruise.spec = replace(spec, cruise_throttle=throttle)
        else:
            self._cruise.spec, self._cruise.speed = spec, pace * self._speed
        return Action(steer, self._cruise.throttle(observation, steer))


class Model(Autopilot):
    """Call it on an RGB frame for steering, or hand it to `drive`. `speed`, in m/s, is what it then holds.

    `content` is the file's bytes. Given them, it does not read `path`, which then only names it in messages.
    """

    def __init__(self, path: StrPath, speed: float | None = None, content: bytes | None = None) -> None:
        super().__init__(speed)
        self.path = Path(path)
        self.content = _read(path) if content is None else content
        try:
            self._session = _session(self.content)
            self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
            inputs = {entry.name: entry.shape for entry in self._session.get_inputs()}
            outputs = [entry.name for entry in self._session.get_outputs()]
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            if later := _LATER_INFO.search(self.content):  # its graph may need a newer ONNX Runtime too
                check_format(int(later[1]), FORMAT_VERSION, path, "model")
            raise CopycarError(f"{path} is not an ONNX model, or is cut short. {REMEDY}") from error
        if INFO_KEY not in self.metadata:
            raise CopycarError(
                f"{path} was not made by copycar, or is cut short. To drive with another program's model, "
                "pass copycar.drive a function that runs it."
            )
        self.info = ModelInfo.from_json(self.metadata[INFO_KEY], path)
        self.takes_commands, self.sets_pace = "command" in inputs, "pace" in outputs
        with parsing(path, REMEDY):
            # The last thing in the file. Cut between two entries, it would still be ONNX.
            self._probes = base64.b64decode(self.metadata[ACTIVATIONS_KEY])
            camera = self.info.spec.camera
            if inputs["image"][1:] != [camera.height, camera.width, 3] or "steer" not in outputs:
                raise ValueError("its graph does not fit its description")

    def __reduce__(self) -> tuple[type[Model], tuple[Path, float | None, bytes]]:
        return Model, (self.path, self.speed, self.content)  # by then the file may have changed, or be elsewhere

    def __call__(self, frame: Frame, command: Command = Command.FOLLOW) -> float:
        return float(self.predict(frame[None], [command])[0])

    def predict(self, frames: NDArray[np.uint8], commands: ArrayLike | None = None) -> NDArray[np.float32]:
        """Steering for N x H x W x 3 frames."""
        return self._session.run(["steer"], self._inputs(frames, commands))[0]

    def activations(self, frame: Frame, command: Command = Command.FOLLOW) -> list[NDArray[np.float32]]:
        """Each convolution's rectified output, channels x rows x columns, shallowest first."""
        names = [output.name for output in self._probed.get_outputs()[len(self._session.get_outputs()) :]]
        return [batch[0] for batch in self._probed.run(names, self._inputs(frame[None], [command]))]

    def steer(self, observation: Observation) -> float:
        return self(observation.image, observation.command)

    def reset(self, spec: Spec) -> None:
        self.check_camera(spec.camera.width, spec.camera.height)
        super().reset(spec)
        self._paced = PacedCruise(spec, self.speed)

    def act(self, observation: Observation) -> Action:
        if not self.sets_pace:
            return super().act(observation)
        steer, pace = self._session.run(["steer", "pace"], self._inputs(observation.image[None], [observation.command]))
        return self._paced.action(observation, float(steer[0]), float(pace[0]))

    def net_to_train(self, named: str | None) -> str:
        """Its own, unless another is named. A user's net must be, for a model file never chooses what code runs."""
        if named is None and user_code.names_code(self.info.net):
            raise CopycarError(f"{self.path} holds a net of your own. Name it again: --net {self.info.net}")
        return named or self.info.net

    def check_camera(self, width: int, height: int) -> None:
        own = self.info.spec.camera
        if not images.same_shape((width, height), (own.width, own.height)):
            raise CopycarError(
                f"{self.path} learnt from a {own.width}x{own.height} camera ({self.info.spec.name}), and these frames "
                f"are {width}x{height}, another shape. Train a model on a recording from this camera."
            )

    @cached_property
    def _probed(self) -> onnxruntime.InferenceSession:
        # Protocol buffers merge when joined, so the stored fragment adds outputs that driving never pays for.
        with parsing(self.path, REMEDY, Exception):
            return _session(self.content + self._probes)

    def _inputs(self, frames: NDArray[np.uint8], commands: ArrayLike | None) -> dict[str, NDArray[Any]]:
        if frames.ndim != 4 or frames.shape[3] != 3 or frames.dtype != np.uint8:
            raise CopycarError(f"A frame is height x width x 3 of uint8, not {frames.shape[1:]} of {frames.dtype}.")
        own = self.info.spec.camera
        if frames.shape[1:3] != (own.height, own.width):
            self.check_camera(frames.shape[2], frames.shape[1])
            frames = np.stack([images.resize(frame, (own.width, own.height)) for frame in frames])
        if not self.takes_commands:
            return {"image": frames}
        given = np.zeros(len(frames), np.int64) if commands is None else np.asarray(commands, np.int64)
        return {"image": frames, "command": given}


def open_model(name: StrPath, target: Any) -> Model:
    """The model in a file, or `base` made into one for a target: a vehicle's Spec, or a Recording."""
    if str(name) != BASE:
        return Model(name)
    # The one call up the layers. Fitting the base needs torch, which a model file never does.
    return Model(import_module("copycar.learn.base").scratch_base(target))
