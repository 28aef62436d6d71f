import nibabel
import numpy as np
import pytest

from cogfit.io.brain.options import PatternOptions
from cogfit.io.brain.rdms import read_pattern_rdms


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


@pytest.fixture
def read(tmp_path):
    """Reads the images or pattern tables in the test's folder, and gives the one data set's RDMs."""

    def rdms(measure="correlation_distance", every=False, **options):
        measured = read_pattern_rdms(PatternOptions(**options), tmp_path, name="roi", measure=measure)
        return measured if every else measured.rdms[0].sorted()

    return rdms
