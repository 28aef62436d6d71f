"""Choosing the inductive arguments on which the theory and its rivals part."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, cast

import numpy as np
import pandas as pd
from pydantic import Field, StrictInt
from scipy.stats import rankdata, zscore

from cogfit.analyses.comparison.contest import LEADING, Cases
from cogfit.analyses.comparison.recovery import ComparisonExperiment
from cogfit.analyses.design.power import CHOSEN, Designed, DesignOptions, Names, People
from cogfit.analyses.inputs import Given
from cogfit.analyses.phrases import listed
from cogfit.analyses.ratings.cases import Rated, match, rating_cases
from cogfit.analyses.recovery.experiment import Positive, RecoveryOptions
from cogfit.analyses.recovery.plans import possible_arguments, random_arguments, stimuli, varied
from cogfit.analyses.recovery.simulator import Simulator, least_sure
from cogfit.analyses.study import Study
from cogfit.arrays import Array, Indices
from cogfit.data import Induction, label_key
from cogfit.data.labels import unknown
from cogfit.errors import InputError
from cogfit.fit.comparison.predictions import Predictions
from cogfit.io.options import keywords_of
from cogfit.models import Unavailable, models_for
from cogfit.result import Result
from cogfit.results import Panel, Points

POOL, PASSES = 10_000, 3
RANDOM_SETS = 10
"""A random design is drawn afresh in each study, from so many times its size."""
CORRECTION = 2.0
"""A loss by the theory is corrected for all its rivals, and so takes about so many times the people."""
CROWDING, TRIAL_RUNS = (1.25, 2.0, 3.0), 8
"""No item gets more than so many times its even share of the arguments, as tests generalise over items. Each
cap is tried in so many simulated studies."""
NOISE_SPREAD = 0.3
"""The SD over people of the logarithm of their noise."""


class ArgumentOptions(DesignOptions):
    table = "design_arguments"
    against: Names = ("similarity_coverage",)
    """The rivals to tell from `deep_hidden`: any that `compare_induction` scores, your own included."""
    size: Annotated[StrictInt, Field(ge=8, le=500)] = 60
    """The number of arguments, all of which everybody rates."""
    premises: Annotated[StrictInt, Field(ge=1, le=5)] = 2
    """In each argument."""
    items: str | Annotated[tuple[str, ...], Field(min_length=4)] | None = None
    """The items to use, or the name of one of the `categories`. By default, all of the first table's."""
    noise: Positive = 1.0
    """The SD of a typical person's error in one rating, over the SD of the strengths of random arguments."""
    people: People = (10, 20, 40)
    """The numbers of people for which power is simulated."""

    def designed(self, study: Study, rng: np.random.Generator, simulator: Simulator) -> Designed:
        against = list(dict.fromkeys(self.against))
        pool, predicted = _predicted(study, _pool(study, self, rng), against, rng)
        moving = {name: values[np.ptp(values, axis=1) > 0] for name, values in predicted.items()}
        if flat := [name for name, values in moving.items() if not len(values)]:
            raise InputError(f"{flat[0]} rates all these arguments alike. Use other items or premises.")
        scores = {name: zscore(values, axis=1) for name, values in moving.items()}
        table = pd.DataFrame(list(pool["premises"])).rename(columns=lambda k: f"premise{k + 1}")
        table["conclusion"] = pool["conclusion"]
        uses = pd.get_dummies(table.stack()).groupby(level=0).max().to_numpy().T
        aims = {LEADING: against} | dict.fromkeys(against, (LEADING,))

        def raters(name: str, rows: pd.DataFrame) -> _Raters:
            planned = varied(Induction(rows.assign(rating=1.0), name))
            stated = RecoveryOptions(noise=self.noise, power=tuple(scores))
            made = _Raters(study, *rating_cases(study, planned), stated)
            made.predicted, made.size = predicted, self.size
            return made

        def weakness(rows: Indices) -> float:
            candidate = raters("a candidate", pool.iloc[rows])
            cells = [(candidate, truth, max(self.people)) for truth in aims]
            runs = Simulator(study.seed, simulator.workers).studies(cells, range(TRIAL_RUNS))
            return sum(np.exp(-least_sure(each, aims[cell[1]]).mean()) for cell, each in runs.items())

        found = (exchanged(list(scores.values()), uses, self.size, cap) for cap in CROWDING)
        chosen = rng.permutation(min(found, key=weakness))
        designs = {CHOSEN: pool.iloc[chosen], "random": pool[: RANDOM_SETS * self.size]}
        design = table.iloc[chosen].reset_index(drop=True)
        usual, nearest = _most_alike(scores, np.arange(len(pool))), _most_alike(scores, chosen)
        before, after = (each.corr("spearman")[LEADING] for each in (usual, nearest.iloc[chosen]))
        changes = [f"{after[name]:.2f} with {name} (random ones: {before[name]:.2f})" for name in against]
        picks, panels = (("random", nearest[:300], None), (CHOSEN, nearest.iloc[chosen], 0)), []
        for name in against:
            points = tuple(Points(x=z[LEADING], y=z[name], label=label, color=c) for label, z, c in picks)
            panels.append(Panel(layers=points, xlabel=f"{LEADING} (z)", ylabel=f"{name} (z)"))
        return Designed(
            design,
            design.join(nearest.iloc[chosen].reset_index(drop=True)),
            panels,
            {name: raters(name, rows) for name, rows in designs.items()},
            aims,
            caption="Each point is an argument's strength. Rivals are at their setting most like the theory.",
            finding=f"On the chosen arguments, {LEADING} has a rank correlation of {listed(changes)}. "
            "A verdict of support needs every other rival to be beaten too.",
            methods=f"From {len(pool)} random arguments, {self.size} were chosen by exchange to "
            "minimise the people needed, whichever model was true. A true rival's parameters were drawn "
            "evenly from their grids. People's noise had a "
            f"median of {self.noise:g} and an SD of {NOISE_SPREAD} in its logarithm.",
            caveat="Being chosen, these arguments do not show a model's fit in general.",
        )


@keywords_of(ArgumentOptions)
def design_arguments(
    features: Given,
    *,
    categories: Given = None,
    models: Any = (),
    embeddings: Given = None,
    seed: int = 0,
    jobs: int = 1,
    options: ArgumentOptions,
) -> Result:
    """Choose the inductive arguments that best tell the theory from named rivals, whichever is true.

    Parameters
    ----------
    features, categories, models, embeddings
        As for `compare_induction`. Give it the same ones when the ratings are in.
    seed, jobs
        The seed of the search and the simulations, and the number of processes.

    Examples
    --------
    >>> result = cogfit.design_arguments("features.csv", against="similarity_coverage", size=60)
    >>> result.tables["design"].to_csv("arguments.csv", index=False)
    """
    study = Study(features=features, categories=categories, models=models, embeddings=embeddings, seed=seed)
    return options.result(study, jobs)


class _Raters(ComparisonExperiment):
    """People who differ in noise rate `size` of the arguments. Noise is on the scale of what is `predicted`
    for the whole pool, so a design gains nothing from differences that are too small to rate."""

    predicted: dict[str, Array]
    size: int

    def _simulated(self, truth: str, points: Sequence[int], people: int, rng: np.random.Generator) -> Cases:
        part = cast("Rated", self.cases.parts[0]).take(rng.permutation(self.cases.used) < self.size)
        values, own = part.models[truth].values[points[0]], rng.lognormal(0, NOISE_SPREAD, (people, 1))
        noise: Any = own * self._noise * self.predicted[truth][points[0]].std() / values.std()
        return replace(self.cases, parts=(part,)).simulated([values], people, noise, rng)


def exchanged(predicted: Sequence[Array], uses: Array, size: int, crowding: float) -> Indices:
    """The `size` cases that need fewest people, found by swapping one at a time for the best that is left.

    `predicted` has (settings, cases) for the theory and then for each rival, and `uses` is (items, cases). If
    f is true, its lead over g has a z in proportion to SD(f)·√(people·(1 − r)), where r is their correlation.
    So Σ 1/(var(f)(1 − r)) is minimised over the rivals, each true and false, at its least favourable setting.
    f is in ranks over all the cases, so that no outlier can inflate its variance.
    """
    ranks = zscore(rankdata(np.vstack(predicted), axis=1), axis=1)
    terms = np.stack([ranks, ranks**2, ranks * ranks[0]]) / size
    starts = np.cumsum([0, *map(len, predicted[1:-1])])
    chosen, most = np.arange(size), np.ceil(crowding * uses[:, :size].sum() / len(uses))
    for place in np.tile(np.arange(size), PASSES):
        rest = np.delete(chosen, place)
        mean, square, product = terms[..., rest].sum(axis=2, keepdims=True) + terms
        variance = np.maximum(square - mean**2, 1e-12)
        apart = np.maximum(1 - (product - mean * mean[0]) / np.sqrt(variance * variance[0]), 1e-6)
        truths = variance[0], variance / CORRECTION
        leads = np.vstack([np.minimum.reduceat((truth * apart)[1:], starts) for truth in truths])
        crowded = uses[uses[:, rest].sum(axis=1) >= most].any(axis=0)
        taken = np.isin(np.arange(len(crowded)), rest)
        chosen[place] = np.lexsort([np.sum(1 / leads, axis=0), crowded, taken])[0]
    return chosen


def _most_alike(scores: dict[str, Array], rows: Indices) -> pd.DataFrame:
    """Each model's predictions, at the setting that is most like the theory on these rows."""
    alike = {name: zscore(z[:, rows], axis=1) @ scores[LEADING][0, rows] for name, z in scores.items()}
    return pd.DataFrame({name: z[np.nanargmax(alike[name])] for name, z in scores.items()})


def _pool(study: Study, options: ArgumentOptions, rng: np.random.Generator) -> Induction:
    items = options.items or max((len(table.items) for table in study.features), default=0)
    if isinstance(items, str):
        members = {label_key(name): each for name, each in study.categories.items()}
        if label_key(items) not in members:
            raise InputError(f"In `items`, {unknown('category', items, study.categories)}")
        items = members[label_key(items)]
    items = stimuli(study, items)
    if (count := possible_arguments(items, options.premises)) < options.size:
        raise InputError(f"These items make only {count} arguments. Add items, or lower `size`.")
    return random_arguments(items, POOL, rng, options.premises)


def _predicted(
    study: Study, pool: Induction, against: Sequence[str], rng: np.random.Generator
) -> tuple[pd.DataFrame, dict[str, Array]]:
    """The arguments in a random order, and the models' predictions (settings, arguments)."""
    known = {model.name: model for model in models_for("induction", study.models, study.embeddings)}
    rivals = [name for name, model in known.items() if model.role == "rival"]
    if strays := [name for name in against if name not in rivals]:
        raise InputError(f"In `against`, {unknown('rival', strays[0], rivals)}")
    matched = match(study, pool)
    order = rng.permutation(len(matched.keys))
    try:
        values = {n: Predictions.of(known[n], matched.parts).values[:, order] for n in (LEADING, *against)}
    except Unavailable as reason:
        raise InputError(f"A model in `against` cannot rate these arguments: {reason}.") from None
    return pd.DataFrame([matched.keys[k][1:] for k in order], columns=["premises", "conclusion"]), values
