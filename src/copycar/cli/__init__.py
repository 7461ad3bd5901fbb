"""The command line. A command is one module here, with `main(argv)`, imported only when it is run."""

from __future__ import annotations

import signal
import sys
from importlib import import_module

COMMANDS = {
    "demo": "record, train, test and show, with nothing else installed",
    "record": "drive a vehicle and keep what it sees",
    "inspect": "what is in the data, and what is wrong with it",
    "review": "trim and label a recording in the browser",
    "train": "learn to drive from recordings",
    "evaluate": "score a model on a recording, a track or a suite",
    "explain": "what a model looks at and depends on",
    "drive": "let a model drive",
    "coach": "drive, take corrections, retrain",
    "reinforce": "learn by trial and error, with a person as the judge",
    "convert": "turn a recording into another format",
    "video": "make an mp4 of a drive",
    "base": "save the pretrained driver for a camera and car",
    "pretrain": "make the pretrained driver again, from random worlds",
    "study": "test a claim about learning to drive",
    "car": "set up, check, calibrate, serve or stop a real car",
}
TRAIN_EXTRA = {"torch", "numba", "scipy", "onnx", "av", "matplotlib", "gymnasium", "safetensors", "huggingface_hub"}
TRAIN_EXTRA |= {"loky", "cloudpickle"}


def _usage() -> str:
    lines = [f"  {name:<10} {summary}" for name, summary in COMMANDS.items()]
    head = "usage: copycar COMMAND ...\n\nShow a car how to drive, and it copies you.\n"
    return "\n".join([head, *lines, "\n`copycar COMMAND --help` says more."])


def main(argv: list[str] | None = None) -> int:
    name, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in {"-h", "--help", "help"}:
        print(_usage())
        return 0
    if name == "--version":
        from importlib.metadata import version

        print(version("copycar"))
        return 0
    if name not in COMMANDS:
        print(f"copycar: there is no command {name!r}.\n\n{_usage()}", file=sys.stderr)
        return 2
    if argv is None:
        # Being told to end, or losing the terminal, unwinds as Ctrl-C does: cars stop and files close.
        for ending in ("SIGTERM", "SIGHUP"):
            if hasattr(signal, ending):
                signal.signal(getattr(signal, ending), signal.default_int_handler)
    return _run(name, rest)


def _run(name: str, argv: list[str]) -> int:
    from copycar.core import CopycarError

    try:
        import_module(f"{__name__}.{name}").main(argv)
    except KeyboardInterrupt:
        return 130
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in TRAIN_EXTRA:
            raise
        message = f'this needs {error.name}. In copycar\'s folder, run: pip install ".[train]"'
    except (CopycarError, OSError) as error:
        message = str(error)
    else:
        return 0
    print(f"copycar {name}: {message}", file=sys.stderr)
    return 1
