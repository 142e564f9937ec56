import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data; a test that asks for it is skipped without one."""
    if not (folder := os.environ.get("GPJAX_MM_DATA")):
        pytest.skip("GPJAX_MM_DATA is not set")
    return Path(folder).resolve()
