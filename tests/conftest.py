import os
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def skip_outside_ci(reason):
    if os.environ.get("COGFIT_NO_SKIPS"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("COGFIT_DATA", "")
    if not (folder and Path(folder).is_dir()):
        skip_outside_ci("needs the public data: set COGFIT_DATA to a folder of it (see docs/datasets.md)")
    return Path(folder)


@pytest.fixture(scope="session")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        skip_outside_ci("needs Chromium on the PATH")
    return path


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def save(tmp_path):
    """Writes an array as a NIfTI file, by default with 2 × 2 × 3 mm voxels."""

    def write(name, values, affine=None):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        affine = np.diag([2.0, 2.0, 3.0, 1.0]) if affine is None else affine
        values = np.asarray(values)
        nibabel.save(
            nibabel.Nifti1Image(values.astype(np.int16) if values.dtype.kind in "bi" else values, affine),
            path,
        )
        return path

    return write
