"""Brain maps as NIfTI files."""

import gzip

import numpy as np

from cogfit.results import Volume


def map_bytes(volume: Volume) -> bytes:
    """The content of a `.nii.gz`: floats, NaN outside the map, and the same bytes every time."""
    import nibabel

    values = np.full(volume.shape, np.nan)
    values.flat[list(volume.voxels)] = volume.values
    # Single precision, which every viewer reads, holds a score to 1e-6 only while it is small.
    small = not (np.abs(values) > 8).any()
    image = nibabel.Nifti1Image(values.astype(np.float32) if small else values, np.array(volume.affine))
    image.header.set_xyzt_units("mm")
    return gzip.compress(image.to_bytes(), compresslevel=6, mtime=0)
