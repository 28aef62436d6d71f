"""GIFTI and CIFTI images to RDMs."""

import nibabel
import numpy as np
import pytest
from nibabel import cifti2, gifti
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

from cogfit.errors import InputError, InputWarning

ITEMS = ("ant", "bee", "cat", "dog")
VERTICES = 30


def save_gifti(path, maps, structure="", labels=()):
    image = gifti.GiftiImage(darrays=[gifti.GiftiDataArray(values) for values in maps])
    if structure:
        image.meta["AnatomicalStructurePrimary"] = structure
    for key, name in enumerate(labels):
        image.labeltable.labels.append(gifti.GiftiLabel(key))
        image.labeltable.labels[-1].label = name
    nibabel.save(image, path)


@pytest.fixture
def maps(rng):
    """Of shape (hemispheres, items, vertices)."""
    return rng.normal(size=(2, len(ITEMS), VERTICES)).astype(np.float32)


def test_hemispheres_are_set_side_by_side_under_their_own_atlases(maps, read, tmp_path, rng):
    atlas = rng.integers(3, size=(2, 1, VERTICES), dtype=np.int32)
    for k, side in enumerate("LR"):
        for run, shift in (("a", 1), ("b", -1)):
            save_gifti(tmp_path / f"{run}.{side}.func.gii", maps[k] + shift * maps[1 - k])
        save_gifti(tmp_path / f"{side}.label.gii", atlas[k], labels=("none", "V1", "FFC"))
    options = {"images": "*.{hemisphere}.func.gii", "atlas": "{hemisphere}.label.gii", "items": ITEMS}
    expected = pdist(np.hstack(maps)[:, atlas.ravel() == 2], "correlation")
    assert_allclose(read(**options, regions=["ffc"]).values[0], expected, atol=1e-6)
    with pytest.raises(InputError, match="Did you mean 'FFC'"):
        read(**options, regions=["FFC1"])
    (tmp_path / "b.R.func.gii").unlink()
    with pytest.raises(InputError, match="missing file"):
        read(**options, regions=["FFC"])


@pytest.mark.parametrize(
    ("names", "structures"),
    [(("lh.gii", "rh.gii"), ("", "")), (("a.gii", "b.gii"), ("CortexLeft", "CortexRight"))],
)
def test_hemispheres_are_never_averaged_as_runs(maps, read, tmp_path, names, structures):
    for name, values, structure in zip(names, maps, structures, strict=True):
        save_gifti(tmp_path / name, values, structure)
    with pytest.raises(InputError, match=r"Put \{hemisphere\}"):
        read(images="*.gii", items=ITEMS)


def test_a_volume_cannot_mask_a_surface(maps, read, save, tmp_path):
    save_gifti(tmp_path / "a.gii", maps[0])
    save("mask.nii", np.ones((VERTICES, 1, 1)))
    with pytest.raises(InputError, match="a surface of 30 vertices"):
        read(images="a.gii", mask="mask.nii", items=ITEMS, resample=True)


def test_cifti_maps_name_their_items_and_an_atlas_is_matched_by_vertex(maps, read, tmp_path):
    def cortex(vertices, side):
        return cifti2.BrainModelAxis.from_surface(vertices, VERTICES, f"Cortex{side}")

    brain = cortex(np.arange(VERTICES), "Left") + cortex(np.arange(VERTICES), "Right")
    nibabel.save(
        nibabel.Cifti2Image(np.hstack(maps), (cifti2.ScalarAxis(ITEMS), brain)), tmp_path / "a.dscalar.nii"
    )
    labels = cifti2.LabelAxis(["atlas"], {0: ("none", (0, 0, 0, 0)), 5: ("V1", (1, 0, 0, 1))})
    atlas = nibabel.Cifti2Image(
        np.repeat([[5.0, 0.0]], 10, axis=1), (labels, cortex(np.arange(7, 27), "Right"))
    )
    nibabel.save(atlas, tmp_path / "atlas.dlabel.nii")
    options = {"images": "a.dscalar.nii", "atlas": "atlas.dlabel.nii", "regions": ["V1"]}
    expected = pdist(maps[1][:, 7:17].astype(float), "correlation")
    assert read(**options).items == ITEMS
    assert_allclose(read(**options).values[0], expected)
    with pytest.warns(InputWarning, match="another order"):
        assert_allclose(read(**options, items=ITEMS[::-1]).values[0], expected)


def test_real_surface_files(public_data, read):
    folder = public_data / "format_samples" / "surface"
    path = folder / "task.func.gii"
    expected = pdist(nibabel.load(path).agg_data().T.astype(float), "correlation")
    assert_allclose(read(images=path, by_position=True, zero_channels="keep").values[0], expected, atol=1e-9)
    (path,) = folder.glob("*.dscalar.nii")
    rdms = read(images=path, zero_channels="keep")
    assert rdms.items == ("corrThickness", "MyelinMap_BC_decurv")
    assert_allclose(rdms.values[0], pdist(nibabel.load(path).get_fdata(), "correlation"))
