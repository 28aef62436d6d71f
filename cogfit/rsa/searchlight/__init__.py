"""A volume searchlight: how well fixed model RDMs fit the RDM of the sphere around each voxel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cogfit.arrays import Array, Indices
from cogfit.observations import Measure
from cogfit.observations.patterns import Grid, Patterns
from cogfit.parallel import SERIAL, Workers
from cogfit.rsa.distances import check_runs
from cogfit.rsa.searchlight.scores import Metric, prepared, scorer, sphere_kernels
from cogfit.rsa.searchlight.spheres import Spheres

BATCH_CELLS = 70_000
"""Spheres are scored in batches of about this many numbers, which stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class Searchlight:
    """`scores` (models, voxels) is NaN at undefined centres; `sizes` counts each sphere's voxels."""

    scores: Array
    sizes: Indices


def searchlight(
    patterns: Patterns,
    grid: Grid,
    voxels: Indices,
    models: Array,
    *,
    radius: float,
    measure: Measure = "correlation_distance",
    metric: Metric = "pearson",
    fewest: int = 3,
    workers: Workers = SERIAL,
    label: str = "searchlight",
) -> Searchlight:
    """Correlate `models` (models, pairs) with the RDM within `radius` mm of each of `voxels`.

    The channels of `patterns` are `voxels`, given as C-order flat positions in `grid`. A voxel with a missing
    value, or that is zero throughout a run, is in no sphere and is an undefined centre. So is one whose
    sphere has under `fewest` voxels or a constant RDM. Pairs that any model lacks are left out.
    """
    if measure == "crossnobis":
        check_runs(patterns)
    usable = np.flatnonzero(patterns.complete_channels & ~patterns.silent_channels)
    spheres = Spheres(grid, voxels[usable], radius)
    values = patterns.values if measure == "crossnobis" else patterns.mean()[None]
    tasks = _Tasks(
        spheres, values, usable, _Scoring(np.asarray(models, dtype=float), measure, metric, fewest)
    )
    scores, sizes = np.full((len(models), len(voxels)), np.nan), np.zeros(len(voxels), dtype=np.intp)
    for centres, (score, size) in zip(spheres.groups, workers.map(_score_chunk, tasks, label), strict=True):
        scores[:, usable[centres]], sizes[usable[centres]] = score.T, size
    return Searchlight(scores, sizes)


@dataclass(frozen=True, eq=False)
class _Scoring:
    models: Array
    measure: Measure
    metric: Metric
    fewest: int


@dataclass(frozen=True, eq=False)
class _Task:
    """`values` (runs, items, voxels) holds only the voxels of these spheres."""

    values: Array
    members: Indices
    scoring: _Scoring


@dataclass(frozen=True, eq=False)
class _Tasks(Sequence[_Task]):
    """Each task is made when it is asked for, so that few are in memory at once."""

    spheres: Spheres
    values: Array
    channels: Indices
    scoring: _Scoring

    def __len__(self) -> int:
        return len(self.spheres.groups)

    def __getitem__(self, index: Any) -> Any:
        chunk = self.spheres.chunk(self.spheres.groups[index])
        return _Task(self.values[:, :, self.channels[chunk.voxels]], chunk.members, self.scoring)


def _score_chunk(task: _Task) -> tuple[Array, Indices]:
    """Spheres of one size are scored together, so that no padding enters the arithmetic."""
    scoring, (runs, items, voxels) = task.scoring, task.values.shape
    sizes = (task.members < voxels).sum(axis=1)
    scores = np.full((len(sizes), len(scoring.models)), np.nan)
    layers = prepared(task.values, scoring.measure)
    with np.errstate(invalid="ignore", divide="ignore"):
        score = scorer(scoring.models, scoring.measure, scoring.metric)
        for size in np.unique(sizes[sizes >= scoring.fewest]):
            alike = np.flatnonzero(sizes == size)
            batch = max(1, BATCH_CELLS // (items * max(items, runs * size)))
            for start in range(0, len(alike), batch):
                centres = alike[start : start + batch]
                scores[centres] = score(sphere_kernels(layers, task.members[centres, :size], scoring.measure))
    return np.clip(scores, -1, 1), sizes
