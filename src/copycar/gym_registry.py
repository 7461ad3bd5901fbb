"""Registers `copycar/Drive-v0` whenever Gymnasium is imported, without importing it: it is slow, and a car lacks it."""

from __future__ import annotations

import sys
from importlib.util import find_spec
from typing import Any

ENV_ID = "copycar/Drive-v0"


def register_env() -> None:
    """Now if Gymnasium is loaded, or else as soon as it is."""
    gymnasium = sys.modules.get("gymnasium")
    if gymnasium is None:
        sys.meta_path.insert(0, _AfterGymnasium())
    elif ENV_ID not in gymnasium.registry:
        gymnasium.register(ENV_ID, "copycar.gym_env:DriveEnv")


class _AfterGymnasium:
    """An import hook that leaves the finding and loading to the usual machinery, and registers afterwards."""

    searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "gymnasium" or self.searching:
            return None
        self.searching = True
        try:
            spec: Any = find_spec(name)
        finally:
            self.searching = False
        if spec is not None:
            self.loader, spec.loader = spec.loader, self
        return spec

    def create_module(self, spec: Any) -> Any:
        return self.loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        register_env()
