"""The course of learning: τ, a0 and the modes, for each data set with a time axis and for all together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from cogfit.analyses.base import Analysis
from cogfit.analyses.development import inputs
from cogfit.analyses.development.options import DevelopmentOptions, one_at_a_time
from cogfit.analyses.development.result import DevelopmentFit, blocks_sections, fit_section, groups_section
from cogfit.analyses.development.wording import title
from cogfit.analyses.inputs import Given, own_models
from cogfit.analyses.phrases import describe
from cogfit.analyses.study import Study
from cogfit.arrays import first_of
from cogfit.data import Choices, Features, JudgedFeatures, RDMs
from cogfit.data.labels import sorted_labels
from cogfit.errors import InputError, check_choice, collect_warnings, warn
from cogfit.fit.development.contest import courses_for, deep_account
from cogfit.fit.development.design import Constraint, ConstraintError, Link, Settings, Unit
from cogfit.fit.development.estimates import estimate
from cogfit.fit.development.series import Data, groups_of, in_group
from cogfit.fit.development.simulation import simulated
from cogfit.limits import RESAMPLES
from cogfit.parallel import SERIAL, Workers
from cogfit.progress import working
from cogfit.results import Dropped, Keys, Section


@working("development")
def fit_development(
    data: Given,
    features: Given = None,
    *,
    tau: Constraint = "free",
    a0: Constraint = "free",
    onset: Constraint = 0.0,
    depth: Constraint = 2.0,
    hidden: Constraint = np.inf,
    rank: int | Literal["free"] | None = None,
    group: str | None = None,
    kernels: Mapping[str, str] | None = None,
    categories: Given = None,
    learners: Any = (),
    frequencies: pd.Series | Mapping[str, float] | None = None,
    covariates: Given = None,
    people: float | Sequence[float] | Mapping[float, float] | pd.Series | None = None,
    tau_sd: Constraint = "free",
    prior: Constraint | Features | pd.DataFrame = 0.0,
    link: Link | None = None,
    resamples: int = 200,
    seed: int | np.random.Generator = 0,
    workers: Workers = SERIAL,
) -> DevelopmentFit:
    """Fit a(t) = s / (1 + (s/a0 − 1) e^(−2s(t − onset)/τ)) to data by age, and test it against its rivals.

    Parameters
    ----------
    data
        Choices, triplets, RDMs, typicality, induction or judged features, or DataFrames of them, with a time
        for each response. A list shares one fit.
    features
        The table, or tables, whose modes are learned. Without it the modes are estimated from the data.
    tau, a0, onset, depth, hidden
        A number fixes each, and "free" or a range (low, high) frees it. `depth` counts weight layers, and
        `hidden` the units of the hidden layer.
    rank
        The number of modes, or "free". By default it is all with features, and free without.
    group
        Which group to fit, if the data hold several.
    kernels
        "hidden" or "output", by the data set's name.
    categories
        The members of the categories that general arguments conclude with.
    learners
        Further rivals, each a `Learner` with the method `strengths`, or an unchanging `Model`.
    frequencies
        How often each item is met, by item. Only their ratios matter.
    covariates
        Properties of the cues of choices, such as age of acquisition, which shift each learner's pace and
        gain: a Series by item, a table, or a dictionary of those by name.
    people
        How many people lie behind group means: one number, or one for each time. Give 1 for the checkpoints
        of a network, together with `tau_sd=0`.
    tau_sd
        The SD of ln τ over people, fixed or freed like `tau`. With 0 they share one τ.
    prior
        The share of every mode that is known at the onset, fixed or freed; or the table that is known then.
    link
        "linear", or "curved" for a response scale that bends. Ordinal ratings default to "curved".
    resamples
        The number of resamples behind `conf_int("bootstrap")`.
    seed
        Of the draws by which people's own parameters are integrated out.
    workers
        Where the learners are fitted.

    Examples
    --------
    >>> choices, spose = cogfit.datasets.load("long_vocab/choices"), cogfit.datasets.load("things/features")
    >>> fit = cogfit.fit_development(choices, spose)
    >>> print(fit.summary())
    """
    if not isinstance(resamples, int | np.integer) or not 0 <= resamples <= RESAMPLES.most:
        raise InputError(f"resamples is {resamples!r}. Give a whole number from 0 to {RESAMPLES.most:,}.")
    known, share = (prior, 0.0) if isinstance(prior, Features | pd.DataFrame) else (None, prior)
    settings = Settings(tau, a0, onset, depth, hidden, share, tau_sd, rank, link)
    with collect_warnings(passed_on=True) as messages:
        keys = {"group": group, "kernels": kernels, "rank": None if rank == "free" else rank}
        design = inputs.read_design(data, features, categories, means=people is not None, **keys)
        design.group_size = inputs.group_size(design, people)
        inputs.question_accuracy(design)
        if link is not None and not design.series:
            raise ConstraintError("link is for ratings and RDMs, and not for choices. Leave it out.")
        if link is None and design.series and not design.estimated and all(s.ordinal for s in design.series):
            settings = replace(settings, link="curved")
        experiences = inputs.experiences_of(design, settings, frequencies, known)
        effects, met = inputs.covariate_terms(design, covariates), inputs.cue_frequencies(design, frequencies)
        deep = deep_account(design, settings, experiences, effects=effects, frequencies=met)
        rivals = courses_for(design, own_models(learners))[1:]
        estimates = estimate(deep, rivals, int(np.random.default_rng(seed).integers(2**32)), workers)
        for row in estimates.contest.dropped:
            warn(f"Development leaves out {row.what}: {row.reason}.")
    return DevelopmentFit(estimates, resamples, messages)


SIMULATED = ("deep", "shallow", "static")


def simulate_development(
    design: Given,
    features: Given,
    *,
    tau: float,
    a0: float,
    model: str = "deep",
    noise: float | Callable[[float], float] = 0.25,
    onset: float = 0.0,
    depth: float = 2.0,
    hidden: float = np.inf,
    tau_sd: float = 0.0,
    group: str | None = None,
    kernels: Mapping[str, str] | None = None,
    categories: Given = None,
    seed: int | np.random.Generator = 0,
) -> list[Data]:
    """Responses for the items, people and times of a design, ready for `fit_development`.

    There is an entry for each block of RDMs and for each other data set.

    Parameters
    ----------
    design
        Any data that `fit_development` takes. Its own responses may be placeholders.
    features
        The table whose modes are learned.
    tau, a0, onset, depth, hidden
        The deep network's, as in `fit_development`.
    model
        "deep"; "shallow", which has the geometry of t = ∞ at every time; or "static", which has that of the
        deep network at the design's median time.
    noise
        The SD in each cell as a share of the prediction's SD, or a function of time that gives it. Choices go
        by distance, with this noise on each option's evidence as a share of the SD of an adult's.
    tau_sd
        The SD of ln τ over people.
    group, kernels, categories
        As for `fit_development`.
    seed
        Of the noise.

    Examples
    --------
    >>> times = np.repeat([400, 700, 1200], 8)
    >>> design = cogfit.RDMs(features.items, np.zeros((24, 120)), "squared_distance", times=times)
    >>> data = cogfit.simulate_development(design, features, tau=500, a0=1e-4)
    """
    check_choice("model", model, SIMULATED)
    if not (0 < tau < np.inf and 0 < a0 < np.inf):
        raise InputError(f"tau is {tau} and a0 is {a0}. Give positive numbers.")
    plan = inputs.read_design(design, features, categories, group=group, kernels=kernels, planned=True)
    account = deep_account(plan, Settings(tau, a0, onset, depth, hidden, tau_sd=tau_sd))
    still = np.median(plan.ages) if model == "static" else np.inf
    times = plan.times if model == "deep" else np.full(len(plan.times), still)
    spreads = np.vectorize(noise)(plan.times) if callable(noise) else np.full(len(times), noise)
    return simulated(account, times, spreads, np.random.default_rng(seed))


def missing_inputs(study: Study) -> str | None:
    if _data_sets(study, DevelopmentOptions.of(study)):
        return None
    needs = "needs choices, RDMs, ratings or judged features with a time column"
    return f"{needs}. {inputs.ACCURACY}".removesuffix(".") if study.learning else needs


def run(
    study: Study, options: DevelopmentOptions, rng: np.random.Generator, workers: Workers = SERIAL
) -> list[Section]:
    """Data sets that have people are also fitted together: all that have features, and without features,
    those that have the same items."""
    sets = _data_sets(study, options)
    names = {each.name for each in (*study.observed(), *study.all_choices())}
    if (name := first_of(sorted({*(options.data or ()), *options.kernels} - names))) is not None:
        raise InputError(f"[development] names the data set {name!r}. Choose from {sorted(names)}.")
    if options.people and not any(all(map(one_at_a_time, parts)) for parts in sets.values()):
        warn("[development] people is not used. It needs group means.")
    idle = [each.name for each in study.covariates if each.name != options.frequencies]
    cued = any(type(parts[0]) is Choices for parts in sets.values())
    if not cued and (options.covariates or (idle and study.analyses == ("development",))):
        warn(f"The covariate {(options.covariates or idle)[0]!r} is not used. It needs choices with a cue.")
    tables = [each for each in study.features if each.name != options.prior]
    sections, families = [], dict[tuple[str, ...], list[Data]]()
    for parts in sets.values():
        known = options.features and study.features_for(item for part in parts for item in part.items)
        for block, data in ({"all": parts} if known else _blocks(parts)).items():
            found, people = _sections(data, block, tables if known else None, study, options, rng, workers)
            families.setdefault(() if known else data[0].items, []).extend(data if people else ())
            sections += found
    sections += list(blocks_sections(sections))
    for items, data in families.items():
        if options.joint and len({part.name for part in data}) > 1:
            sections += _sections(data, "all", None if items else tables, study, options, rng, workers)[0]
    return sections


def _data_sets(study: Study, options: DevelopmentOptions) -> dict[str, list[Data]]:
    sets: dict[str, list[Data]] = {}
    for each in (*study.observed(), *study.all_choices()):
        if each.has_time if options.data is None else each.name in options.data:
            sets.setdefault(each.name, []).append(each)
    return sets


def _blocks(parts: list[Data]) -> dict[str, list[Data]]:
    """Without features, each block has modes and a fit of its own."""
    found: dict[str, list[Data]] = {part.block: [part] for part in parts if isinstance(part, RDMs)}
    if isinstance(table := parts[0], JudgedFeatures):
        blocks = table.to_frame()["block"]
        found = {block: [table.take(blocks == block)] for block in sorted_labels(blocks)}
    return found if len(found) > 1 else {"all": parts}


def _sections(
    parts: Sequence[Data],
    block: str,
    features: Sequence[Features] | None,
    study: Study,
    options: DevelopmentOptions,
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[list[Section], bool]:
    """Of data that share one fit in each group, with whether those fits are of people."""
    every = dict.fromkeys(part.name for part in parts)
    whole, fits, sections = Keys(analysis="development", data=" + ".join(every), block=block), {}, []
    for group in sorted_labels(group for part in parts for group in groups_of(part)):
        data = [in_group(part, group) for part in parts if group in groups_of(part)]
        keys = whole.model_copy(update={"group": group})
        if len({part.name for part in data}) < 2 <= len(every):
            continue
        try:
            arguments = options.arguments(study, data)
            arguments |= {"seed": rng.spawn(1)[0], "workers": workers}
            fits[group] = fit_development(data, features, **arguments)._estimates
        except ConstraintError:
            raise
        except InputError as error:
            dropped = Dropped(data=keys.data, what=describe(keys), reason=str(error))
            sections.append(Section(analysis="development", title=title(keys), dropped=(dropped,)))
        else:
            sections.append(fit_section(fits[group], keys, options))
    sections += [groups_section(fits, whole)] if len(fits) > 1 else []
    return sections, {each.design.unit for each in fits.values()} == {Unit.PEOPLE}


DEVELOPMENT = Analysis("development", DevelopmentOptions, missing_inputs, run)
