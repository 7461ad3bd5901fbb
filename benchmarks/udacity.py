"""How soon `copycar drive MODEL udacity` is ready, and how fast it answers, seen from the simulator's side.

Give a model file, or let it train one on a lap of the lake.
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from stand_ins import free_port, wait_until
from stand_ins.udacity import Road, UdacitySimulator

import copycar
from copycar import images

WORK = Path(__file__).parent / "work" / "udacity"
COPYCAR = [sys.executable, "-m", "copycar"]
STARTS, FRAMES, FRAME_S = 5, 300, 0.01


def trained_model():
    model, lap = WORK / "lake.onnx", WORK / "lake.drive"
    if not model.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        lap.unlink(missing_ok=True)
        subprocess.run([*COPYCAR, "record", "sim:lake", "-o", lap, "--driver", "expert", "--laps", "1"], check=True)
        subprocess.run([*COPYCAR, "train", lap, "-o", model], check=True)
    return model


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


def main():
    model = sys.argv[1] if len(sys.argv) > 1 else trained_model()
    with copycar.open_vehicle("sim:lake") as car:
        jpeg = images.encode(car.reset().observation.image)
    readies, latencies = zip(*(one_run(model, jpeg) for _ in range(STARTS)), strict=True)
    median, p99 = 1000 * np.percentile(latencies, [50, 99])
    print(f"telemetry to reply, median: {median:.2f} ms (target 2; {np.size(latencies)} frames of {len(jpeg)} bytes)")
    print(f"telemetry to reply, p99: {p99:.2f} ms (target 5)")
    print(f"drive ready, start to first reply: {np.median(readies):.2f} s (target 1; median of {STARTS})")


if __name__ == "__main__":
    main()
