"""Heavy work in another process, at low priority, so that the loop and the page stay quick.

Requests and answers are lines of JSON. The process ends when its input does, so it cannot outlive us.
"""

from __future__ import annotations

import json
import os
import queue
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from copycar.core import CopycarError, Progress, no_progress


class Worker:
    def __init__(self, niceness: int = 5) -> None:
        # In a group of its own, Ctrl-C is ours to handle. -P keeps the user's own files from shadowing modules.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(niceness)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            process_group=0,
        )

    def run(self, job: str, progress: Progress = no_progress, **arguments: Any) -> Any:
        """Runs one of `JOBS`, and waits for what it returns."""
        assert self._process.stdin and self._process.stdout
        with suppress(OSError, ValueError):  # it has been closed, or has died
            print(json.dumps([job, arguments]), file=self._process.stdin, flush=True)
            for line in self._process.stdout:
                match json.loads(line):
                    case ["progress", what, share]:
                        progress(what, share)
                    case ["refused", why]:
                        raise CopycarError(why)
                    case ["done", result]:
                        return result
        raise CopycarError(f"The process for {job} ended early. The machine may be short of memory.")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout):
            with suppress(OSError):
                assert pipe
                pipe.close()


def _warm_up(progress: Progress) -> None:
    import copycar.learn.train  # noqa: F401


def _training(progress: Progress, **settings: Any) -> None:
    from copycar.learn.train import train

    train(**settings, progress=progress)


def _findings(progress: Progress, data: str) -> list[dict[str, Any]]:
    from copycar.doctor import inspect

    return [
        {
            "title": finding.title,
            "remedy": finding.remedy,
            "mended": finding.mended,
            "ranges": [[int(first), int(last)] for first, last in finding.ranges],
        }
        for finding in inspect(data).findings
    ]


JOBS: dict[str, Any] = {"warm up": _warm_up, "training": _training, "findings": _findings}


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no such groups
    if hasattr(os, "nice"):
        os.nice(int(sys.argv[1]))
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must not be taken for an answer
    requests: queue.SimpleQueue[str] = queue.SimpleQueue()
    incoming = os.fdopen(os.dup(0))
    # On Windows, loading a library can hang while another thread waits on standard input itself.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def listen() -> None:
        for line in incoming:
            requests.put(line)
        os._exit(0)

    def say(*message: Any) -> None:
        print(json.dumps(message), file=answers, flush=True)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        job, arguments = json.loads(requests.get())
        try:
            say("done", JOBS[job](lambda what, share: say("progress", what, float(share)), **arguments))
        except (CopycarError, OSError) as error:
            say("refused", str(error))
        except ModuleNotFoundError as error:
            say("refused", f'This needs {error.name}. In copycar\'s folder, run: pip install ".[train]"')


if __name__ == "__main__":
    _serve()
