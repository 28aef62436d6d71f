"""Logs of learning simulated from each learner, at the parameters that fit the real one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cogfit.analyses.learning.comparison import FEWEST_PEOPLE, LearnerComparison, usable_tasks
from cogfit.analyses.recovery.experiment import (
    Experiment,
    Recovered,
    RecoveryOptions,
    SimulatedStudy,
    powered,
    reused_people,
    verdicts,
    winners,
)
from cogfit.analyses.study import Study
from cogfit.data import Learning
from cogfit.errors import InputError
from cogfit.fit.learning import Population, fit_learners
from cogfit.models import learners_for
from cogfit.models.choices import LearningTask
from cogfit.models.learners import Deep
from cogfit.results import Keys


class LearningExperiment(Experiment):
    """The largest group of one log."""

    method = (
        "The winner was the learner with the highest log likelihood of held-out people, and power used the "
        "analysis's own paired tests."
    )
    responses = "choices drawn by each learner's fitted response rule"

    def __init__(self, study: Study, log: Learning, options: RecoveryOptions) -> None:
        groups = log.to_frame()["group"]
        self.keys = Keys(analysis="learning", data=log.name, group=groups.mode().iloc[0])
        self._data, tasks, self.dropped = usable_tasks(log.take(groups == self.keys.group))
        if not tasks:
            raise InputError(self.dropped[-1].reason)
        self._learners = learners_for(study.learners)
        fits = fit_learners(tasks, self._learners, np.random.default_rng(study.seed))
        self._truths = {
            name: (fit.population.learner, fit.population.grid, fit.x) for name, fit in fits.items()
        }
        self.roles = {learner.name: learner.role for learner in self._learners}
        self.truths, self.listed, self.noises = list(self.roles), len(self._data.subjects), {}
        self.powered = powered(self.truths, options, [Deep.name])

    def runs(self, truth: str, people: int, streams: Sequence[np.random.Generator]) -> list[SimulatedStudy]:
        people = max(people, FEWEST_PEOPLE)
        chosen = pd.DataFrame({"subject": np.array(self._data.subjects)[reused_people(self.listed, people)]})
        frame = self._data.to_frame().merge(chosen.reset_index(names="copy"), on="subject")
        design = Learning(frame.assign(subject=frame["copy"].astype(str)), self._data.inputs, self._data.name)
        tasks, (learner, grid, x) = LearningTask.match(design), self._truths[truth]
        world = Population(tasks, learner, people, grid)
        true, found = world.setting(x)[learner.varies], []
        for rng in streams:
            answered = [
                replace(task, chosen=np.where(task.chosen < 0, -1, choices))
                for task, choices in zip(tasks, world.simulate(x, rng), strict=True)
            ]
            fitted = LearnerComparison(
                self.keys, design, answered, fit_learners(answered, self._learners, rng)
            )
            row = fitted.parameter(truth, learner.varies)
            found.append(
                SimulatedStudy(
                    winners({score.model: score.estimate for score in fitted.scores}),
                    verdicts(truth, fitted.comparisons, self.roles),
                    [Recovered(learner.varies, true, row.estimate, (row.ci_low, row.ci_high))],
                )
            )
        return found
