import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """A folder of other people's recordings, which the project may not carry."""
    folder = Path(os.environ.get("COPYCAR_REAL_DATA", "missing"))
    if not folder.is_dir():
        pytest.skip("set COPYCAR_REAL_DATA to a folder of real recordings")
    return folder
