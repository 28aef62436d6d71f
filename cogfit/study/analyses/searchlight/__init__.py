"""Where in the brain each model fits, and where `square` fits better than `linear`."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from cogfit.errors import InputError
from cogfit.io.brain.scans import ImageSet, Scan
from cogfit.observations import Measure
from cogfit.observations.labels import label_key, positions_of, sort_key, sorted_labels
from cogfit.parallel import Workers
from cogfit.results import Keys, Section
from cogfit.study.analyses.searchlight.maps import scan_maps
from cogfit.study.analyses.searchlight.options import Options
from cogfit.study.analyses.searchlight.section import section_of
from cogfit.study.analyses.searchlight.targets import Targets
from cogfit.study.data import Study
from cogfit.study.phrases import describe
from cogfit.study.strata import MOST_TIMES

__all__ = ["Options", "obstacle", "run"]


def obstacle(study: Study) -> str | None:
    if not any(images.has_volumes for images in study.images):
        return "needs an [[rdm]] whose `images` are NIfTI volumes"
    if not (study.features or study.rdm_sets("model", "behavioral")):
        return "needs features, model RDMs or behavioral RDMs to look for"
    if "searchlight" not in study.options and "searchlight" not in (study.analyses or ()):
        return "runs only on request: add a [searchlight] table"
    return None


def run(study: Study, options: Options, rng: np.random.Generator, workers: Workers) -> list[Section]:
    sets = [images for images in study.images if images.has_volumes]
    if options.data is not None:
        names = [images.name for images in sets]
        sets = [sets[k] for k in positions_of(options.data, names, "data sets with NIfTI images")]
    return [
        _section(study, images, keys, scans, options, rng, workers)
        for images in sets
        for keys, scans in _strata(images)
    ]


def _strata(images: ImageSet) -> Iterator[tuple[Keys, list[Scan]]]:
    """Each group at each time, in label order. Too many times, as with one age a person, are pooled."""
    pooled = len({scan.recording.time for scan in images.scans}) > MOST_TIMES
    strata: dict[tuple[str, float], list[Scan]] = {}
    for scan in sorted(images.scans, key=lambda scan: sort_key(str(scan.recording))):
        time = -1.0 if pooled or scan.recording.time is None else scan.recording.time
        strata.setdefault((scan.recording.group, time), []).append(scan)
    for (group, time), scans in sorted(strata.items()):
        yield (
            Keys(analysis="searchlight", data=images.name, group=group, time=math.nan if time < 0 else time),
            scans,
        )


def _section(
    study: Study,
    images: ImageSet,
    keys: Keys,
    scans: Sequence[Scan],
    options: Options,
    rng: np.random.Generator,
    workers: Workers,
) -> Section:
    items = sorted_labels({label_key(item): item for scan in scans for item in scan.items}.values())
    measure: Measure = "correlation_distance" if images.measure == "similarity" else images.measure
    targets = Targets(study, keys, items, measure)
    targets.gather(options.models)
    title = f"Searchlight: {describe(keys)}"
    if not targets.found:
        finding = f"No searchlight was run on {describe(keys)}, as no model applies to its items."
        return Section(
            analysis="searchlight", title=title, findings=[finding], dropped=tuple(targets.dropped)
        )
    mapped = [scan_maps(images, scan, measure, targets.found, options, workers) for scan in scans]
    if not any(np.isfinite(own.maps.values).any() for own in mapped):
        raise InputError(
            f"No sphere of {describe(keys)} could be scored: within {options.radius:g} mm there are "
            f"typically {mapped[0].sphere:.0f} voxels with data, and {options.fewest_voxels} are needed. "
            "Raise `radius` in [searchlight] (it is in mm, not voxels), or check the mask."
        )
    return section_of(title, targets, mapped, options, rng)
