import os
import subprocess
import sys

import pytest

from copycar import CopycarError
from copycar.evaluate.farm import farm


def squarer_that_dies_once(marker):
    def square(number):
        if number == 3 and not marker.exists():
            marker.touch()
            os._exit(1)
        return number**2

    return square


def refuser():
    def refuse(number):
        raise CopycarError("No such track.")

    return refuse


def test_a_killed_worker_loses_nothing(tmp_path):
    results = sorted(farm(squarer_that_dies_once(tmp_path / "died"), range(8), workers=2))
    assert results == [(number, number**2) for number in range(8)]
    assert (tmp_path / "died").exists()


def test_a_job_that_always_kills_is_given_up():
    with pytest.raises(CopycarError, match="keeps dying"):
        list(farm(os._exit, [1, 1], workers=2))


def test_a_mistake_arrives_as_it_was_raised():
    with pytest.raises(CopycarError, match=r"^No such track\.$"):
        list(farm(refuser(), range(4), workers=2))


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os\nfrom copycar.evaluate.farm import farm\nprint('ran')\n"
        "print(os.getpid() in dict(farm(lambda _: os.getpid(), range(4), workers=2)).values())"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (done.stdout.split(), done.stderr) == (["ran", "False"], "")
