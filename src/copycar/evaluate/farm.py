"""Farming independent jobs out: to this machine's cores, or to a Ray cluster."""

from __future__ import annotations

import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import contextmanager
from multiprocessing import resource_tracker
from typing import Any, TypeVar

from copycar.core import CopycarError

Job = TypeVar("Job")
Result = TypeVar("Result")

RETRIES = 3  # of a job whose worker died
ORPHAN_S = 30  # an idle worker leaves after this long, so none outlives a parent that was killed
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
KEEPS_DYING = "A worker process keeps dying, most likely for want of memory. Use fewer workers."


def farm(
    function: Callable[[Job], Result], jobs: Sequence[Job], cluster: str | None = None, workers: int | None = None
) -> Iterator[tuple[int, Result]]:
    """Yields `(index, function(jobs[index]))` as each is done. A job whose worker dies is run again.

    `cluster` is a Ray address. Otherwise there are `workers` processes of one thread, by default one for each core;
    a lone worker is this process. Lambdas will do, and a script needs no `if __name__ == "__main__"`.
    """
    if workers is not None and workers < 1:
        raise CopycarError(f"There must be at least one worker, not {workers}.")
    if cluster and jobs:
        return _on_cluster(function, jobs, cluster)
    if len(jobs) > 1:
        import loky

        if (count := min(len(jobs), workers or loky.cpu_count())) > 1:
            return _on_cores(function, jobs, count)
    return enumerate(map(function, jobs))


def can_travel(thing: object) -> bool:
    """Whether it can be sent to another process. Open sessions, locks and devices cannot."""
    import cloudpickle

    try:
        cloudpickle.loads(cloudpickle.dumps(thing))
    except Exception:  # an object may refuse in any way it likes
        return False
    return True


def _on_cores(function: Callable[[Job], Result], jobs: Sequence[Job], workers: int) -> Iterator[tuple[int, Result]]:
    import loky

    waiting, fruitless = dict(enumerate(jobs)), 0
    while waiting:
        pool = loky.ProcessPoolExecutor(workers, timeout=ORPHAN_S, initializer=_leave_ctrl_c_to_parent, env=ONE_THREAD)
        try:
            with _ctrl_c_held():
                futures = {pool.submit(function, job): index for index, job in waiting.items()}
            for future in as_completed(futures):
                yield futures[future], future.result()
                del waiting[futures[future]]
                fruitless = 0
        except loky.BrokenProcessPool as error:
            fruitless += 1
            if fruitless > RETRIES:
                raise CopycarError(KEEPS_DYING) from error
        finally:
            pool.shutdown(kill_workers=bool(waiting))


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """While workers are started. They inherit the mask, so that none prints a traceback before it can ignore Ctrl-C."""
    if not hasattr(signal, "pthread_sigmask") or threading.current_thread() is not threading.main_thread():
        yield
        return
    resource_tracker.ensure_running()  # which would otherwise start with the first worker, and lift the mask
    came = []
    handler = signal.signal(signal.SIGINT, lambda *_: came.append(True))  # another thread may still receive it
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    if came:
        signal.raise_signal(signal.SIGINT)


def _leave_ctrl_c_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _on_cluster(function: Callable[[Job], Result], jobs: Sequence[Job], address: str) -> Iterator[tuple[int, Result]]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ModuleNotFoundError as error:
        raise CopycarError('A cluster needs Ray. In copycar\'s folder, run: pip install ".[train,ray]"') from error

    ours = not ray.is_initialized()
    if ours:
        _check_listening(address)
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    waiting = {}
    try:
        task: Any = ray.remote(num_cpus=1, max_retries=RETRIES)(lambda job: function(job))
        waiting = {task.remote(job): index for index, job in enumerate(jobs)}
        while waiting:
            [done], _ = ray.wait(list(waiting))
            yield waiting.pop(done), ray.get(done)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    except ray.exceptions.WorkerCrashedError as error:
        raise CopycarError(KEEPS_DYING) from error
    except ray.exceptions.RayError as error:
        raise CopycarError(f"The Ray cluster at {address} failed: {error}") from error
    finally:
        for unfinished in waiting:
            ray.cancel(unfinished, force=True)
        if ours:
            ray.shutdown()


def _check_listening(address: str) -> None:
    """Ray itself would retry a mistyped address for minutes."""
    import socket

    host, _, port = address.removeprefix("ray://").rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, ValueError, OverflowError) as error:
        raise CopycarError(
            f"No Ray cluster answers at {address!r}. Give the HOST:PORT that `ray start --head` prints."
        ) from error
