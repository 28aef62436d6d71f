import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data. Tests that need it skip without it, except in CI, where they fail."""
    folder = os.environ.get("COGFIT_DATA", "")
    if folder and Path(folder).is_dir():
        return Path(folder)
    reason = "needs the public data: set COGFIT_DATA to a folder that holds it (see docs/datasets.md)"
    if os.environ.get("COGFIT_REQUIRE_DATA"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
