"""The command line. A command is one module here, with `main(argv)`, imported only when it is run."""

from __future__ import annotations

import errno
import io
import os
import sys
from contextlib import suppress
from importlib import import_module

from copycar.cli import interrupts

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
OS_REMEDIES = {
    errno.ENOSPC: "Free some space, or write to another disk.",
    errno.EACCES: "Use a file or folder that is yours, and that no other program has open.",
    errno.EROFS: "Write to another folder.",
    errno.ENOENT: "Check the name.",
}


def main(argv: list[str] | None = None) -> int:
    """Given `argv`, it leaves the process's signals and streams as they are."""
    if argv is not None:
        return _run(*argv)
    interrupts.listen()
    streams = [stream for stream in (sys.stdout, sys.stderr) if isinstance(stream, io.TextIOWrapper)]
    for stream in streams:
        stream.reconfigure(errors="backslashreplace")  # a file's name may hold what the console cannot show
    try:
        return _run(*sys.argv[1:])
    finally:
        interrupts.stop_listening()
        for stream in streams:
            try:
                stream.flush()
            except OSError:  # its reader has gone, and Python would complain of that as it ends
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _run(name: str = "--help", *argv: str) -> int:
    try:
        return _dispatch(name, list(argv))
    except KeyboardInterrupt:
        return interrupts.STATUS
    except Exception as error:
        if message := _in_words(error):
            with suppress(OSError):  # the terminal may have gone
                print(f"copycar {name}: {message}", file=sys.stderr)
        elif not (interrupts.heard or isinstance(error, BrokenPipeError)):  # libraries wrap a Ctrl-C in their own
            raise
        return interrupts.STATUS if interrupts.heard else 1


def _dispatch(name: str, argv: list[str]) -> int:
    if name in COMMANDS:
        import_module(f"{__name__}.{name}").main(argv)
    elif name == "help" and argv:
        return _dispatch(argv[0], [*argv[1:], "--help"])
    elif name in {"-h", "--help", "help"}:
        print("usage: copycar COMMAND ...\n\nShow a car how to drive, and it copies you.\n")
        print(*(f"  {command:<10} {summary}" for command, summary in COMMANDS.items()), sep="\n")
        print("\nNew here? Run `copycar demo`. `copycar COMMAND --help` says more.")
    elif name == "--version":
        from importlib.metadata import version

        print(version("copycar"))
    else:
        from difflib import get_close_matches

        guess = "".join(f" Did you mean {close}?" for close in get_close_matches(name.lower(), COMMANDS, 1))
        print(f"copycar: there is no command {name!r}.{guess} The commands: {', '.join(COMMANDS)}.", file=sys.stderr)
        return 2
    return 0


def _in_words(error: Exception) -> str | None:
    """None for a fault of ours, which keeps its traceback, and for a closed pipe, which needs no words."""
    from copycar.core import CopycarError

    if isinstance(error, ModuleNotFoundError) and (error.name or "").partition(".")[0] in TRAIN_EXTRA:
        return f'this needs {error.name}, which a car does without. In copycar\'s folder, run: pip install ".[train]"'
    if isinstance(error, BrokenPipeError) or not isinstance(error, CopycarError | OSError):
        return None
    if isinstance(error, OSError) and error.strerror:
        remedy = OS_REMEDIES.get(error.errno or 0, "")
        return f"{error.filename}: " * bool(error.filename) + f"{error.strerror}. {remedy}".strip()
    return str(error)
