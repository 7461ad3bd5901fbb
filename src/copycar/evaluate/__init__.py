"""Scoring a driver: on recordings, on vehicles and on suites of simulated tracks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from copycar.evaluate.report import write_report
    from copycar.evaluate.run import Run
    from copycar.evaluate.scores import Scores
    from copycar.evaluate.scoring import score

__all__ = ["Run", "Scores", "score", "write_report"]
_HOMES = {"Run": "run", "Scores": "scores", "score": "scoring", "write_report": "report"}


def __getattr__(name: str) -> Any:
    """On first use, so that those who want only `page` or `farm` do not wait for ONNX Runtime."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
