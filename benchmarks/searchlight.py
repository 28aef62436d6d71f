"""The searchlight's speed beside rsatoolbox, and its memory on a whole brain.

Everything runs on one thread and is timed in processor seconds, spheres and scores included.
"""

import argparse
import contextlib
import io
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist, squareform
from threadpoolctl import threadpool_limits

from cogfit.data.patterns import Grid, Patterns
from cogfit.rsa.searchlight import searchlight

ITEMS, MODELS, VOXEL_MM = 92, 6, 3.0
LABELS = tuple(f"item{k}" for k in range(ITEMS))
AFFINE = np.diag([VOXEL_MM, VOXEL_MM, VOXEL_MM, 1.0])


def ball(centres):
    """A mask of the `centres` voxels nearest the middle of a cube."""
    side = int(1.3 * centres ** (1 / 3)) + 2
    distances = np.linalg.norm(np.indices((side,) * 3).reshape(3, -1) - side / 2, axis=0)
    mask = np.zeros(side**3, dtype=bool)
    mask[np.argsort(distances, kind="stable")[:centres]] = True
    return mask.reshape((side,) * 3)


def timed(function, *arguments):
    start = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        outcome = function(*arguments)
    return time.process_time() - start, outcome


def ours(data, mask, models, radius):
    voxels = np.flatnonzero(mask)
    patterns = Patterns(LABELS, data[None, :, voxels])
    return searchlight(patterns, Grid(mask.shape, AFFINE), voxels, models, radius=radius).scores


def theirs(data, mask, models, radius):
    """rsatoolbox's own searchlight, then one `compare` of all its RDMs.

    That is far quicker than the `evaluate_models_searchlight` of its tutorial.
    """
    from rsatoolbox.rdm import RDMs, compare
    from rsatoolbox.util.searchlight import get_searchlight_RDMs, get_volume_searchlight

    centres, spheres = get_volume_searchlight(mask, radius / VOXEL_MM + 1e-6, 0, truncate_at_boundary=True)
    return compare(RDMs(models), get_searchlight_RDMs(data, centres, spheres, np.arange(ITEMS)), "corr")


def theirs_by_hand(data, mask, models, radius):
    """A loop that a user could write over `calc_rdm`, which skips its averaging by condition."""
    from rsatoolbox.data import Dataset
    from rsatoolbox.rdm import RDMs, calc_rdm, compare
    from rsatoolbox.util.searchlight import get_volume_searchlight

    _, spheres = get_volume_searchlight(mask, radius / VOXEL_MM + 1e-6, 0, truncate_at_boundary=True)
    rdms = [calc_rdm(Dataset(data[:, sphere]), "correlation").dissimilarities[0] for sphere in spheres]
    return compare(RDMs(models), RDMs(np.array(rdms)), "corr")


def speed(centres):
    import rsatoolbox.util.searchlight  # noqa: F401  (its import is not timed)

    rng = np.random.default_rng(0)
    mask = ball(centres)
    data, models = rng.normal(size=(ITEMS, mask.size)), rng.random((MODELS, ITEMS * (ITEMS - 1) // 2))
    print(f"Pearson searchlight: {centres:,} centres, {ITEMS} items, {MODELS} models, 1 − r, 3 mm voxels\n")
    print(
        "| radius | cogfit, s | rsatoolbox's searchlight, s | a loop over `calc_rdm`, s | largest "
        "difference |"
    )
    print("|---|---|---|---|---|")
    for radius in (6.0, 9.0):
        ours(data, mask, models, radius)
        fast, scores = timed(ours, data, mask, models, radius)
        slow, expected = timed(theirs, data, mask, models, radius)
        loop, _ = timed(theirs_by_hand, data, mask, models, radius)
        gap = np.abs(scores - expected).max()
        rivals = " | ".join(f"{seconds:.1f} ({seconds / fast:.0f}×)" for seconds in (slow, loop))
        print(f"| {radius:g} mm | {fast:.2f} | {rivals} | {gap:.0e} |")


def write_study(folder, centres, runs):
    """One person's images, a feature table, judgments and a study file."""
    import nibabel
    import pandas as pd

    rng = np.random.default_rng(0)
    mask = ball(centres)
    nibabel.save(nibabel.Nifti1Image(mask.astype(np.uint8), AFFINE), folder / "mask.nii")
    for run in range(runs):
        betas = rng.standard_normal((*mask.shape, ITEMS), dtype=np.float32)
        nibabel.save(nibabel.Nifti1Image(betas, AFFINE), folder / f"run{run}.nii")
    features = pd.DataFrame(rng.integers(2, size=(ITEMS, 50)), LABELS).add_prefix("feature")
    features.rename_axis("item").to_csv(folder / "features.csv")
    pd.DataFrame(squareform(pdist(features)), LABELS, LABELS).to_csv(folder / "judged.csv")
    (folder / "study.toml").write_text(
        'analyses = ["searchlight"]\n[searchlight]\nradius = 9\n'
        '[[features]]\nname = "features"\npath = "features.csv"\n'
        '[[rdm]]\nname = "judged"\nkind = "behavioral"\nmeasure = "distance"\npath = "judged.csv"\n'
        '[[rdm]]\nname = "brain"\nkind = "neural"\nmeasure = "correlation_distance"\n'
        f'images = "run*.nii"\nmask = "mask.nii"\nitems = {list(LABELS)}\n'
    )


def memory():
    print(f"\n`cogfit run`, from NIfTI files to the report: {ITEMS} items, radius 9 mm\n")
    print("| centres | runs | processor s | peak memory, GB |\n|---|---|---|---|")
    for centres, runs in ((5_000, 2), (50_000, 2), (50_000, 8)):  # rising, as only the largest peak is kept
        with tempfile.TemporaryDirectory() as folder:
            write_study(Path(folder), centres, runs)
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            command = [sys.executable, "-m", "cogfit", "run", "study.toml", "--out", "out"]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        peak = after.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
        print(f"| {centres:,} | {runs} | {seconds:.0f} | {peak:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--centres", type=int, default=8000, help="centres in the comparison of speed")
    parser.add_argument("--only", choices=["speed", "memory"])
    arguments = parser.parse_args()
    with threadpool_limits(1):
        if arguments.only != "speed":  # first: a child's peak starts from its parent's memory
            memory()
            print()
        if arguments.only != "memory":
            speed(arguments.centres)
