"""Images as SPM and FSL leave them."""

import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

import cogfit
from cogfit.errors import InputError, InputWarning

pytestmark = pytest.mark.filterwarnings("error::cogfit.errors.InputWarning")

ITEMS = tuple("abcde")
BETAS = np.random.default_rng(0).normal(1, 1, (2, 5, 4, 3, 2))
FLAT = BETAS.reshape(2, 5, -1)
CROSSNOBIS = [
    (FLAT[0, i] - FLAT[0, j]) @ (FLAT[1, i] - FLAT[1, j]) / 24
    for i, j in zip(*np.triu_indices(5, 1), strict=True)
]


@pytest.fixture
def save(tmp_path):
    def saved(name, maps, dtype=np.float64, affine=None):
        image = nibabel.Nifti1Image(
            np.moveaxis(maps, 0, -1), np.diag([3.0, 3, 3, 1]) if affine is None else affine
        )
        image.set_data_dtype(dtype)
        nibabel.save(image, tmp_path / name)

    return saved


def test_runs_in_one_file_or_one_folder(save, read):
    motion = np.zeros((3, 4, 3, 2))
    save("all.nii", maps := np.concatenate([BETAS[0], motion, BETAS[1], motion]))
    for k, volume in enumerate(maps):
        save(f"beta_{k + 1:04}.nii", volume[None])
    aliases = {f"{start + k:04}": item for start in (1, 9) for k, item in enumerate(ITEMS)}
    for options in (
        {"images": "all.nii", "items": (*ITEMS, "", "", "") * 2},
        {"images": "all.nii", "items": (*ITEMS, *["motion"] * 3) * 2, "exclude": {"item": "motion"}},
        {"images": "beta_{item}.nii", "items": ITEMS, "aliases": aliases},
    ):
        with pytest.warns(InputWarning, match="second for run 2"):
            assert_allclose(read("crossnobis", **options).values, [CROSSNOBIS])


def test_repeats_within_a_run_are_not_cross_validated_against_each_other(save, read):
    for run, maps in enumerate(BETAS):
        save(f"run{run}.nii", np.concatenate([maps + BETAS[0] / 2, maps - BETAS[0] / 2]))
    with pytest.warns(InputWarning, match="averaged"):
        assert_allclose(read("crossnobis", images="run*.nii", items=ITEMS * 2).values, [CROSSNOBIS])


def test_both_halves_of_a_pair_are_one_image(save, read, tmp_path):
    for run, maps in enumerate(BETAS):
        save(f"run{run}.img", maps)
        (tmp_path / f"run{run}.json").write_text("{}")
    save("mask.img", np.ones((1, 4, 3, 2)))
    assert_allclose(read("crossnobis", images="run*", mask="mask.*", items=ITEMS).values, [CROSSNOBIS])


def test_scaled_integers(save, read, tmp_path):
    save("betas.nii", padded := np.pad(BETAS[0], ((0, 0), (0, 4), (0, 0), (0, 0))), np.int16)
    inside = (padded[:1] != 0).astype(float)
    save("mask.nii", inside * 0.7, np.int16)
    save("atlas.nii", inside * 17 + (1 - inside) * np.array([0, 1035]), np.int16)
    assert nibabel.load(tmp_path / "betas.nii").get_fdata()[-1].all()
    for options in ({}, {"mask": "mask.nii"}, {"atlas": "atlas.nii", "regions": 17}):
        rdms = read(images="betas.nii", items=ITEMS, **options)
        assert_allclose(rdms.values[0], pdist(FLAT[0], "correlation"), atol=1e-3)


def test_affines_that_differ_by_rounding(save, read):
    def turned(radians):
        return nibabel.affines.from_matvec(3 * Rotation.from_rotvec([0, 0, radians]).as_matrix())

    save("betas.nii", np.pad(BETAS[0], ((0, 0), (60, 0), (0, 0), (0, 0))))
    mask = np.pad(np.ones((1, 4, 3, 2)), ((0, 0), (60, 0), (0, 0), (0, 0)))
    save("near.nii", mask, affine=turned(0.001))
    save("far.nii", mask, affine=turned(0.02))
    assert_allclose(
        read(images="betas.nii", mask="near.nii", items=ITEMS).values[0], pdist(FLAT[0], "correlation")
    )
    with pytest.raises(InputError, match=r"last at \(188.84.*last at \(189,"):
        read(images="betas.nii", mask="far.nii", items=ITEMS)


def test_a_sphere_that_holds_the_whole_mask(save, tmp_path):
    save("betas.nii", BETAS[0])
    np.save(tmp_path / "model.npy", CROSSNOBIS)
    shared = 'measure = "crossnobis"\nitems = ["a", "b", "c", "d", "e"]\n'
    study = (
        f'resamples = 5\nanalyses = ["searchlight"]\n[[rdm]]\nkind = "model"\npath = "model.npy"\n{shared}'
    )
    study += (
        f'[[rdm]]\nimages = "betas.nii"\n{shared.replace("crossnobis", "squared_distance")}[searchlight]\n'
    )
    for radius, flat in ((45, True), (5, False)):
        (tmp_path / "study.toml").write_text(f"{study}radius = {radius}\n")
        with cogfit.errors.collect_warnings():
            doubts = cogfit.run(tmp_path / "study.toml").warnings
        assert any("the map is flat" in doubt for doubt in doubts) == flat
