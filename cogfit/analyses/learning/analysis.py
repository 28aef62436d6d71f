"""How fast people learn, and whether they learn as the deep network does."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cogfit import io
from cogfit.analyses.base import Analysis, AnalysisOptions
from cogfit.analyses.inputs import Given
from cogfit.analyses.learning import wording
from cogfit.analyses.learning.charts import charts
from cogfit.analyses.learning.comparison import LearnerComparison, usable_tasks
from cogfit.analyses.phrases import describe
from cogfit.analyses.study import Study
from cogfit.data import Learning
from cogfit.data.labels import sorted_labels
from cogfit.errors import collect_warnings
from cogfit.fit.learning import fit_learners
from cogfit.models import Learner, learners_for
from cogfit.parallel import SERIAL, Workers, named_stream
from cogfit.results import Keys, Result, ResultTable, Section
from cogfit.results.record import verdict_table


class LearningAnalysisOptions(AnalysisOptions):
    table = "learners"


def fit_learning(
    trials: Given, features: Given = None, *, learners: Any = (), seed: int = 0, jobs: int = 1, **reading: Any
) -> Result:
    """Fit τ to a log of trials, and compare the deep network with its rivals on held-out people.

    `trials` has the columns subject, trial, label and response. Further keywords are those of
    `read_learning`, such as inputs=["size", "colour"]. `learners` adds to the built-in ones.
    """
    with collect_warnings(passed_on=True) as messages:
        if reading and isinstance(trials, Learning):
            trials, reading = trials.to_frame(), {"inputs": trials.inputs, "name": trials.name} | reading
        study = Study(
            learning=io.read_learning(trials, **reading) if reading else trials,
            features=features,
            learners=learners,
            seed=seed,
        )
    return LEARNING.result(study.altered(warnings=tuple(messages)), {}, jobs)


def missing_inputs(study: Study) -> str | None:
    return None if study.learning else "needs [[learning]]"


def run(
    study: Study, options: LearningAnalysisOptions, rng: np.random.Generator, workers: Workers = SERIAL
) -> list[Section]:
    seed, sections = int(rng.integers(2**62)), []
    for data in study.learning:
        groups = data.to_frame()["group"]
        for group in sorted_labels(groups):
            keys, stream = (
                Keys(analysis="learning", data=data.name, group=group),
                named_stream(seed, data.name, group),
            )
            sections.append(
                _section(keys, data.take(groups == group), learners_for(study.learners), stream, workers)
            )
    return sections


def _section(
    keys: Keys, given: Learning, learners: Sequence[Learner], rng: np.random.Generator, workers: Workers
) -> Section:
    title = f"Learning: {describe(keys)}"
    data, tasks, dropped = usable_tasks(given)
    if not tasks:
        finding = f"No τ is reported for “{describe(keys)}”: {dropped[-1].reason}."
        verdict = keys.judged("deep", wording.QUESTION, 0, finding, (0, len(given)), "τ", [np.nan] * 3)
        return Section(
            analysis="learning",
            title=title,
            findings=[finding],
            tables=(verdict_table([verdict]),),
            dropped=tuple(dropped),
        )
    found = LearnerComparison(keys, data, tasks, fit_learners(tasks, learners, rng, workers))
    people = ResultTable.of(
        "learning_people", "Each person's τ, with its 95% interval", found.people(), shown=0
    )
    return Section(
        analysis="learning",
        title=title,
        findings=wording.findings(found),
        caveats=wording.caveats(found),
        methods=wording.methods(found),
        scores=tuple(found.scores),
        parameters=tuple(found.parameters),
        comparisons=tuple(found.comparisons),
        tables=(people, verdict_table([wording.judged(found, len(given))])),
        charts=charts(found),
        dropped=tuple(dropped),
    )


LEARNING = Analysis("learning", LearningAnalysisOptions, missing_inputs, run)
