"""How long `copycar demo` takes, and scoring the hundred unseen tracks. About four minutes on two cores.

python benchmarks/evaluate.py
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

WORK = Path(__file__).parent.absolute() / "work" / "evaluate"


def timed(*words):
    """With a Numba cache of its own, so that the first command compiles everything, and no screen to open pages on."""
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    environment["NUMBA_CACHE_DIR"] = str(WORK / "numba")
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "copycar", *words], cwd=WORK, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start, done.stdout


def main():
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir(parents=True)
    print(f"demo, its very first run: {timed('demo')[0]:.0f} s (target: 120 s)", flush=True)
    print(f"demo: {timed('demo')[0]:.0f} s (target: 60 s)", flush=True)
    seconds, printed = timed("evaluate", "copycar-demo/lake.onnx", "unseen", "--json")
    print(f"100 unseen tracks, {json.loads(printed)['km']:.0f} km: scored in {seconds:.0f} s (target: 60 s)")


if __name__ == "__main__":
    main()
