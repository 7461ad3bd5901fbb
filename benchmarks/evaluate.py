"""How long `copycar demo` takes, and scoring the hundred unseen tracks. Two minutes."""

import json

from harness import COPYCAR, WORK, empty, figure, run, timed


def demo():
    cache = str(empty() / "numba")  # so that the first run compiles everything
    first, second = (timed(*COPYCAR, "demo", cwd=WORK, NUMBA_CACHE_DIR=cache).seconds for _ in range(2))
    figure("`demo`; its very first run", f"{second:.0f} s; {first:.0f} s", "60 s; 120 s", second <= 60 and first <= 120)
    scoring = timed(*COPYCAR, "evaluate", "copycar-demo/lake.onnx", "unseen", "--json", cwd=WORK, NUMBA_CACHE_DIR=cache)
    km = json.loads(scoring.printed)["km"]
    figure(f"Scoring `unseen`, {km:.0f} km", f"{scoring.seconds:.0f} s", "60 s", scoring.seconds <= 60)


if __name__ == "__main__":
    run(demo)
