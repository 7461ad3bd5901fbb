"""Real Ray processes, kept to loopback."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

import pytest
from tiny_model import write_tiny_model

pytestmark = pytest.mark.skipif(find_spec("ray") is None, reason='pip install ".[ray]"')

# Without the second, Ray looks for this machine's outside address, and listens there.
ON_LOOPBACK = {**os.environ, "RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}

HEAD = """
import sys, ray
from unittest import mock

# The dashboard's process asks the clouds' metadata addresses where it runs, even with usage reporting off.
with mock.patch.object(ray._private.node.Node, "start_api_server"):
    head = ray.init("local", num_cpus=2, num_gpus=0, resources={"TPU": 0}, include_dashboard=False,
                    object_store_memory=80 << 20, logging_level="error", log_to_driver=False)
print(head.address_info["gcs_address"], flush=True)
sys.stdin.read()
ray.shutdown()
"""

CLIENT = """
import json, os, pathlib, sys
from copycar import CopycarError, score
from copycar.evaluate.farm import farm

address, model, marker = sys.argv[1], sys.argv[2], pathlib.Path(sys.argv[3])

def square(number):
    if number == 3 and not marker.exists():
        marker.touch()
        os._exit(1)
    return number ** 2

assert sorted(farm(square, range(6), address)) == [(number, number ** 2) for number in range(6)]
assert marker.exists()
try:
    score(model, "sim:nowhere", cluster=address)
except CopycarError as error:
    assert "Traceback" not in str(error)
else:
    raise AssertionError("a mistake was swallowed")
targets = "sim:lake,weather=fog", "sim:lake,reverse"
places = {"cluster": address}, {"workers": 1}
print(json.dumps([score(model, *targets, seconds=8, **place).to_dict() for place in places]))
"""


def test_a_cluster_gives_the_same_scores_and_survives_a_killed_worker(tmp_path):
    model = write_tiny_model(tmp_path / "tiny.onnx")
    environment = {**ON_LOOPBACK, "HOME": str(tmp_path), "USERPROFILE": str(tmp_path)}  # Ray leaves a token there
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HEAD], env=environment, **pipes) as head:
        address = head.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        command = [sys.executable, "-c", CLIENT, address, model, tmp_path / "died"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    on_cluster, here = json.loads(done.stdout.splitlines()[-1])
    for name in ("km", "interventions", "autonomy", "kerb_touches", "lane_error_m", "jitter"):
        assert on_cluster[name] == here[name]
    assert here["km"] > 0
