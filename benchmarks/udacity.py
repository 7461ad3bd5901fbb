"""How soon `copycar drive MODEL udacity` is ready, and how fast it answers, seen from the simulator's side."""

import subprocess
import time

import numpy as np
from harness import COPYCAR, WORK, figure, run
from stand_ins import free_port, wait_until
from stand_ins.udacity import Road, UdacitySimulator

import copycar
from copycar import images
from copycar.learn.base import save_base

STARTS, FRAMES, FRAME_S = 5, 300, 0.01


def one_run(model, jpeg):
    """Seconds from the command's start to its first reply, and then from each frame to its reply."""
    port = free_port()
    with UdacitySimulator(port, Road(jpeg), frame_s=FRAME_S) as simulator:
        started = time.perf_counter()
        command = [*COPYCAR, "drive", model, f"udacity:{port}", "--headless"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                wait_until(lambda: simulator.commands, "the first reply")
                ready = time.perf_counter() - started
                time.sleep(FRAMES * FRAME_S)
                wait_until(lambda: len(simulator.commands) > FRAMES, "the replies")
                assert simulator.most_in_flight == 1 and not simulator.stalled
                return ready, simulator.latencies[1 : FRAMES + 1]
            finally:
                process.terminate()


def replies():
    with copycar.open_vehicle("sim:lake") as car:
        model = save_base(car.spec, WORK / "base.onnx")  # the default net, so it costs what a trained model does
        jpeg = images.encode(car.reset().observation.image)
    readies, latencies = zip(*(one_run(model, jpeg) for _ in range(STARTS)), strict=True)
    (median, p99), ready = 1000 * np.percentile(latencies, [50, 99]), np.median(readies)
    what = "Udacity's telemetry to our reply, against a stand-in: median, p99"
    figure(what, f"{median:.1f} ms, {p99:.1f} ms", "2 ms, 5 ms", median < 2 and p99 < 5)
    figure("`drive MODEL udacity`, from its start to its first reply", f"{ready:.2f} s", "1 s", ready < 1)


if __name__ == "__main__":
    run(replies)
