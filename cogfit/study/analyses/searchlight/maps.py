"""Each person's maps, and their mean where people share a grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from cogfit.arrays import Array, Indices
from cogfit.fit.samples import FEWEST_ITEMS
from cogfit.io.brain.scans import ImageSet, Scan
from cogfit.observations import Measure, match_labels
from cogfit.observations.patterns import Grid, Patterns
from cogfit.parallel import Workers
from cogfit.results import Keys
from cogfit.rsa.resampling import defined_mean
from cogfit.rsa.searchlight import searchlight
from cogfit.study.analyses.searchlight.options import Options
from cogfit.study.analyses.searchlight.targets import Target

ADVANTAGE = "square_minus_linear"


@dataclass(frozen=True, eq=False)
class Maps:
    """`values` (maps, voxels), NaN where undefined, at the C-order flat positions `voxels` of `grid`."""

    grid: Grid
    voxels: Indices
    values: Array


@dataclass(frozen=True, eq=False)
class ScanMaps:
    """One recording's maps, the median voxels in a sphere, and the distances that were used."""

    scan: Scan
    maps: Maps
    sphere: float
    measures: frozenset[Measure]


def map_keys(targets: Sequence[Target]) -> list[Keys]:
    """What each row of a `Maps` is: the targets, and then each advantage of `square` over `linear`."""
    keys = [target.keys for target in targets]
    return keys + [keys[square].model_copy(update={"model": ADVANTAGE}) for square, _ in law_rows(targets)]


def law_rows(targets: Sequence[Target]) -> list[tuple[int, int]]:
    """The rows of `square` and `linear` for each behavioral data set or block that has both."""
    row = {(t.keys.reference, t.keys.block, t.keys.model): k for k, t in enumerate(targets) if t.euclidean}
    return [
        (k, row[*key[:2], "linear"])
        for key, k in row.items()
        if key[2] == "square" and (*key[:2], "linear") in row
    ]


def scan_maps(
    images: ImageSet,
    scan: Scan,
    measure: Measure,
    targets: Sequence[Target],
    options: Options,
    workers: Workers,
) -> ScanMaps:
    """Targets that share their items, pairs and distance share one pass over the brain."""
    grid, voxels, patterns = images.volume(scan)
    patterns = patterns.seen()
    passes: dict[tuple[Measure, tuple[str, ...], bytes], dict[int, Array]] = {}
    for row, target in enumerate(targets):
        items = match_labels(patterns.items, target.rdm.items).found
        if len(items) >= FEWEST_ITEMS:
            model = target.rdm.select(items).values[0]
            used = _euclidean(patterns) if target.euclidean else measure
            passes.setdefault((used, items, np.isnan(model).tobytes()), {})[row] = model
    values, sizes = np.full((len(targets), len(voxels)), np.nan), np.zeros(0, dtype=np.intp)
    for (used, items, _), models in passes.items():
        found = searchlight(
            patterns.select(items),
            grid,
            voxels,
            np.array(list(models.values())),
            radius=options.radius,
            measure=used,
            metric=options.metric,
            fewest=options.fewest_voxels,
            workers=workers,
            label=f"Searchlight, {scan.recording}",
        )
        values[list(models)], sizes = found.scores, found.sizes[found.sizes > 0]
    values = np.vstack([values, *(values[square] - values[linear] for square, linear in law_rows(targets))])
    sphere = float(np.median(sizes)) if len(sizes) else 0.0
    return ScanMaps(scan, Maps(grid, voxels, values), sphere, frozenset(key[0] for key in passes))


def _euclidean(patterns: Patterns) -> Measure:
    return "crossnobis" if len(patterns.values) > 1 and patterns.measured.all() else "squared_distance"


def by_person(scans: Sequence[ScanMaps]) -> list[list[Maps]]:
    """Each person's sessions."""
    people: dict[str, list[Maps]] = {}
    for own in scans:
        people.setdefault(own.scan.recording.subject, []).append(own.maps)
    return list(people.values())


def centre_means(scans: Sequence[ScanMaps]) -> Array:
    """Of shape (people, maps): each map's mean over its defined centres, and then over sessions."""
    people = ([defined_mean(maps.values, axis=1) for maps in sessions] for sessions in by_person(scans))
    return np.array([defined_mean(np.array(sessions)) for sessions in people])


def shared_maps(scans: Sequence[ScanMaps]) -> tuple[Maps, Array] | None:
    """The mean map, and each person's values (people, maps, voxels), over the voxels that everybody has.

    None unless there are several recordings, all on one grid.
    """
    grid = scans[0].maps.grid
    if len(scans) < 2 or not all(own.maps.grid.same_as(grid) for own in scans):
        return None
    voxels = reduce(np.intersect1d, (own.maps.voxels for own in scans))
    people = np.array(
        [
            defined_mean(np.array([own.values[:, np.searchsorted(own.voxels, voxels)] for own in sessions]))
            for sessions in by_person(scans)
        ]
    )
    mean = people.mean(axis=0)
    return (Maps(grid, voxels, mean), people) if np.isfinite(mean).any() else None
