"""Every model, fitted on each data set and scored on each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cogfit.fit.transfer import Chosen, choice_variance, widened
from cogfit.models import Model, Setting
from cogfit.parallel import Workers
from cogfit.results import Comparison, Keys, Score
from cogfit.rsa.resampling import TTest
from cogfit.study.analyses.transfer.targets import Candidate, Target, Tested
from cogfit.study.significance import holm


@dataclass(frozen=True, eq=False)
class Cell:
    """`model` scored on `target`, at the `setting` that is best on `source`; a fixed model has no source.

    On the source itself the score is held out. Elsewhere, `cost` is the target's own held-out score less it.
    """

    model: Model
    source: Target | None
    setting: Setting
    target: Target
    score: Score
    cost: Comparison | None = None

    @property
    def crosses_tasks(self) -> bool:
        return self.source is not None and self.source.task != self.target.task


def transfer(
    targets: Sequence[Target],
    models: Sequence[tuple[Model, list[Setting]]],
    resamples: int,
    rng: np.random.Generator,
    workers: Workers,
) -> list[Cell]:
    """In the order of model, source and target. The costs are corrected together."""
    names = [model.name for model, _ in models]
    chosen = {
        target: dict(zip(names, map(Chosen.of, target.grids(names, resamples, rng)), strict=True))
        for target in targets
    }
    fitted = [model.name for model, settings in models if len(settings) > 1]
    tested = {}
    for target in targets:
        candidates: list[Candidate] = [(name, None) for name in names]
        candidates += [(name, chosen[s][name].best) for name in fitted for s in targets if s is not target]
        tested[target] = target.test(list(dict.fromkeys(candidates)), resamples, rng, workers)
    cells = [
        _cell(model, settings, source, target, {t: chosen[t][model.name] for t in targets}, tested[target])
        for model, settings in models
        for source in (targets if model.name in fitted else [None])
        for target in targets
    ]
    costs = iter(holm([cell.cost for cell in cells if cell.cost]))
    return [replace(cell, cost=next(costs)) if cell.cost else cell for cell in cells]


def _cell(
    model: Model,
    settings: Sequence[Setting],
    source: Target | None,
    target: Target,
    chosen: dict[Target, Chosen],
    tested: Tested,
) -> Cell:
    name, setting = model.name, settings[chosen[source].best] if source else {}
    keys = target.keys.model_copy(update={"reference": source.keys.data if source else ""})
    if source is None or source is target:
        return Cell(model, source, setting, target, _score(keys, name, target, tested.scores[name, None]))
    variance, candidate = choice_variance(chosen[source], chosen[target]), (name, chosen[source].best)
    score, cost = (widened(tests[candidate], variance, tested.dof) for tests in (tested.scores, tested.costs))
    numbers = map(float, (cost.estimate, cost.low, cost.high, cost.p))
    comparison = keys.comparison(name, "transferred", target.metric, *numbers)
    return Cell(model, source, setting, target, _score(keys, name, target, score), comparison)


def _score(keys: Keys, model: str, target: Target, test: TTest) -> Score:
    return keys.score(model, target.metric, *np.clip([test.estimate, test.low, test.high], -1, 1))
