"""The course of learning: τ, a0 and the modes, for each data set with a time axis and for all together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cogfit.errors import InputError
from cogfit.fit.development import DevelopmentFit, fit_development
from cogfit.fit.development.clock import SettingError
from cogfit.fit.development.series import Data, groups_of, in_group
from cogfit.observations import JudgedFeatures, RDMs
from cogfit.observations.labels import sorted_labels
from cogfit.parallel import SERIAL, Workers
from cogfit.results import Dropped, Keys, Section
from cogfit.study.analyses.development.options import Options
from cogfit.study.analyses.development.sections import blocks_sections, fit_section, groups_section
from cogfit.study.analyses.development.wording import title
from cogfit.study.data import Study
from cogfit.study.phrases import describe

__all__ = ["Options", "obstacle", "run"]

REFITS = 200


@dataclass(frozen=True, eq=False)
class Job:
    """Data that share one fit in each group."""

    keys: Keys
    data: tuple[Data, ...]
    with_features: bool


def obstacle(study: Study) -> str | None:
    if _data_sets(study, study.options.get("development", Options())):
        return None
    return "needs RDMs, ratings or judged features with a time column"


def run(study: Study, options: Options, rng: np.random.Generator, workers: Workers = SERIAL) -> list[Section]:
    names = [each.name for each in study.observed()]
    for name in sorted({*(options.data or ()), *options.kernels} - set(names)):
        raise InputError(f"[development] names the data set {name!r}. Choose from {sorted(set(names))}.")
    jobs = [job for parts in _data_sets(study, options).values() for job in _jobs(study, options, parts)]
    sections, poolable = [], []
    for job in jobs:
        fits, found = _run_job(job, study, options, rng, workers)
        sections += found
        if fits and all(fit.evidence.sampling.unit == "people" for fit in fits.values()):
            poolable.append(job)
    sections += blocks_sections(sections)
    for job in _joint_jobs(poolable) if options.joint else ():
        sections += _run_job(job, study, options, rng, workers)[1]
    return sections


def _data_sets(study: Study, options: Options) -> dict[str, list[Data]]:
    sets: dict[str, list[Data]] = {}
    for each in study.observed():
        if each.has_time if options.data is None else each.name in options.data:
            sets.setdefault(each.name, []).append(each)
    return sets


def _jobs(study: Study, options: Options, parts: Sequence[Data]) -> Iterator[Job]:
    """With features, a data set's blocks share a fit. Without, each block has modes and a fit of its own."""
    keys = Keys(analysis="development", data=parts[0].name)
    if options.features and study.features_for(item for part in parts for item in part.items):
        yield Job(keys, tuple(parts), True)
        return
    blocks = {part.block: part for part in parts if isinstance(part, RDMs)} or _judged_blocks(parts[0])
    for block, part in blocks.items():
        yield Job(keys.model_copy(update={"block": block if len(blocks) > 1 else "all"}), (part,), False)


def _judged_blocks(data: Data) -> dict[str, Data]:
    if not isinstance(data, JudgedFeatures):
        return {"": data}
    blocks = data.to_frame()["block"]
    return {block: data.take(blocks == block) for block in sorted_labels(blocks)}


def _joint_jobs(jobs: Sequence[Job]) -> Iterator[Job]:
    """All the data sets that have features; and without features, those that have the same items."""
    families: dict[tuple[str, ...], list[Job]] = {}
    for job in jobs:
        families.setdefault(() if job.with_features else job.data[0].items, []).append(job)
    for family in families.values():
        names = list(dict.fromkeys(job.keys.data for job in family))
        if len(names) > 1:
            keys = family[0].keys.model_copy(update={"data": " + ".join(names)})
            yield replace(family[0], keys=keys, data=tuple(part for job in family for part in job.data))


def _run_job(
    job: Job, study: Study, options: Options, rng: np.random.Generator, workers: Workers
) -> tuple[dict[str, DevelopmentFit], list[Section]]:
    fits, sections, joint = {}, [], len({part.name for part in job.data}) > 1
    for group in sorted_labels(group for part in job.data for group in groups_of(part)):
        data = [in_group(part, group) for part in job.data if group in groups_of(part)]
        names, keys = {part.name for part in data}, job.keys.model_copy(update={"group": group})
        if joint and len(names) < 2:
            continue
        try:
            fits[group] = fit_development(
                data,
                study.features if job.with_features else None,
                **options.settings(),
                kernels={name: kernel for name, kernel in options.kernels.items() if name in names},
                categories=study.categories,
                resamples=min(study.resamples, REFITS) if options.resamples is None else options.resamples,
                seed=rng.spawn(1)[0],
                workers=workers,
            )
        except SettingError:
            raise
        except InputError as error:
            dropped = Dropped(data=keys.data, what=describe(keys), reason=str(error))
            sections.append(Section(analysis="development", title=title(keys), dropped=(dropped,)))
        else:
            sections.append(fit_section(fits[group], keys, options))
    if len(fits) > 1:
        sections.append(groups_section(fits, job.keys))
    return fits, sections
