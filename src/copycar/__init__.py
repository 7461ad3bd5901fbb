"""Show a car how to drive, and it copies you."""

import os
from importlib import import_module
from typing import Any

from copycar.gym_registry import register_env

register_env()

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime would otherwise keep a device ID and usage events
# Torch's threads spin while they wait for each other, which on a busy Linux machine keeps the awaited one off its core.
os.environ.setdefault("GOMP_SPINCOUNT", "1000")

# Imported on first use, so that a car needs no torch and `--help` is instant.
_HOMES = {
    "core": "Action Camera Command CopycarError Driver End Observation Spec Step Vehicle",
    "control": "Autopilot",
    "loop": "drive",
    "model": "Model open_model",
    "recordings": "Recorder Recording read",
    "vehicles": "VehicleOptions open_vehicle",
    "evaluate": "score",
    "doctor": "inspect",
    "learn.train": "train",
    "learn.base": "save_base",
    "trials": "reinforce",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'copycar' has no attribute {name!r}")
    try:
        return getattr(import_module(f"copycar.{_HOME_OF[name]}"), name)
    except ModuleNotFoundError as error:
        error.add_note(f'copycar.{name} is not part of a car\'s install. Add it with: pip install ".[train]"')
        raise


def __dir__() -> list[str]:
    return __all__
