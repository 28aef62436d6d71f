"""The learners fitted to one group's trials, as rows of scores, comparisons and parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cogfit.arrays import Array
from cogfit.data import Learning
from cogfit.data.labels import sorted_labels
from cogfit.fit.learning import LearnerFit, held_out_total
from cogfit.models.choices import LearningTask
from cogfit.models.learners import Deep, Static
from cogfit.results import Comparison, Dropped, Keys, Parameter, Score
from cogfit.stats.intervals import WIDEST, Interval, holm, outcome
from cogfit.theory import half_times

METRIC = "log_likelihood"
FEWEST_PEOPLE = 5
MOST_LEVELS = 4


def usable_tasks(data: Learning) -> tuple[Learning, list[LearningTask], list[Dropped]]:
    """The trials that can be fitted, their tasks, and what is left out. No tasks if nothing can be."""
    frame, dropped = data.to_frame(), []

    def drop(what: str, reason: str) -> None:
        dropped.append(Dropped(data=data.name, what=what, reason=reason))

    kept = (frame["response"] != "").groupby(frame["subject"]).transform("any")
    for subject in sorted_labels(frame["subject"][~kept]):
        drop(f"subject {subject}", "there is no response")
    for task in LearningTask.match(data):
        if not task.learnable:
            kept &= frame["block"] != task.block
            reason = "no linear map from these inputs tells the labels apart, so the theory does not apply"
            drop(f"the block {task.block}" if task.block else "the task", reason)
    if (people := frame["subject"][kept].nunique()) < FEWEST_PEOPLE:
        if people:
            drop("the trials", f"they are of {people} people, and {FEWEST_PEOPLE} are needed")
        return data, [], dropped
    return data.take(kept), LearningTask.match(data.take(kept)), dropped


@dataclass(frozen=True, eq=False)
class LearnerComparison:
    """`fits` is by the learner's name, the theory's first."""

    keys: Keys
    data: Learning
    tasks: Sequence[LearningTask]
    fits: Mapping[str, LearnerFit]

    @property
    def responses(self) -> int:
        return sum(int((task.chosen >= 0).sum()) for task in self.tasks)

    @cached_property
    def scores(self) -> list[Score]:
        totals = {name: held_out_total(fit.held_out) for name, fit in self.fits.items()}
        return [self.keys.score(name, METRIC, *t.numbers[:3]) for name, t in totals.items()]

    def against(self, model: str, rival: str) -> Comparison:
        test = held_out_total(self.fits[model].held_out - self.fits[rival].held_out)
        return self.keys.comparison(model, rival, METRIC, *test.numbers)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return holm([self.against(Deep.name, rival) for rival in self.fits if rival != Deep.name])

    def learns(self, model: str) -> bool:
        """Whether the learner predicts better than no learning does, without which its rates mean nothing."""
        return model == Static.name or outcome(self.against(model, Static.name)) > 0

    @cached_property
    def parameters(self) -> list[Parameter]:
        rows = []
        for name, fit in self.fits.items():
            for parameter, (interval, note) in fit.parameters().items():
                if note != "fixed" and not self.learns(name):
                    interval, note = Interval(), f"{name} does not predict better than no learning"
                rows.append(
                    self.keys.fitted(name, parameter, *interval, identified=note in ("", "fixed"), note=note)
                )
            if name == Deep.name and rows[0].identified:
                rows += [row for task in self.tasks for row in self._half_times(fit, task)]
        return rows

    def parameter(self, model: str, name: str) -> Parameter:
        return next(row for row in self.parameters if (row.model, row.parameter) == (model, name))

    def _half_times(self, fit: LearnerFit, task: LearningTask) -> list[Parameter]:
        """Of each level, in trials, for the median person."""
        s, d = (
            np.array([each[level].mean() for level in task.levels[:MOST_LEVELS]]) for each in task.modes[:2]
        )

        def logarithm(x: Array) -> Array:
            setting = fit.population.setting(x)
            return np.log(np.maximum(half_times(s / d, setting["tau"], setting["a0"]) / d, 1e-9))

        keys = self.keys.model_copy(update={"block": task.block if len(self.tasks) > 1 else "all"})
        test, rows = fit.interval(logarithm), []
        for k, (estimate, low, high) in enumerate(zip(test.estimate, test.low, test.high, strict=True)):
            held = (
                estimate > 0
                and high - low < np.log(WIDEST)
                and not fit.at_bound[fit.population.coordinates.names.index("a0")]
            )
            ends, note = ((low, high), "") if held else ((np.nan, np.nan), "a0 is too loosely estimated")
            rows.append(
                keys.fitted(
                    Deep.name, f"half_time_{k + 1}", *np.exp([estimate, *ends]), identified=held, note=note
                )
            )
        return rows

    def people(self) -> pd.DataFrame:
        """For each learner whose τ is identified, each person's own."""
        columns = ["subject", "model", "tau", "ci_low", "ci_high"]
        rows = [
            (subject, name, *ends)
            for name, fit in self.fits.items()
            if fit.population.learner.varies == "tau" and self.parameter(name, "tau").identified
            for subject, ends in zip(self.data.subjects, fit.by_person(), strict=True)
        ]
        return pd.DataFrame(rows, columns=columns).assign(**self.keys.columns("data", "group"))
