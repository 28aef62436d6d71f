"""What the designs share: their power in fresh simulations, beside that of a usual design."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
from pydantic import ConfigDict, Field, StrictInt
from scipy.special import ndtri

from cogfit.analyses.base import Analysis, AnalysisOptions
from cogfit.analyses.phrases import listed
from cogfit.analyses.recovery.experiment import MOST_RUNS, Experiment
from cogfit.analyses.recovery.section import percent
from cogfit.analyses.recovery.simulator import CRITICAL, ENOUGH, POWER, Simulator, least_sure, power
from cogfit.analyses.resuming import Archive
from cogfit.analyses.study import Study
from cogfit.arrays import Array
from cogfit.fit.learning.learners import FEWEST_PEOPLE
from cogfit.io.options import ONE_OR_MORE
from cogfit.parallel import Workers
from cogfit.result import Result
from cogfit.results import Chart, Panel, ResultTable, Section

Names = Annotated[tuple[str, ...], ONE_OR_MORE, Field(min_length=1)]
Count = Annotated[StrictInt, Field(ge=FEWEST_PEOPLE, le=10_000)]
People = Annotated[tuple[Count, ...], ONE_OR_MORE, Field(min_length=1)]
Aims = Mapping[str, Sequence[str]]
"""For each true model, those that it must beat."""

CHOSEN = "chosen"
RUNS_A_ROUND, WIDEST_INTERVAL, FARTHEST = 20, 0.2, 3
"""The people needed are given up to `FARTHEST` times the most that were simulated."""


class Designed(NamedTuple):
    """The chosen `design`, and the `predictions` for it, which the `panels` draw. `experiments` has it under
    `CHOSEN`, and then the usual design that it is set beside."""

    design: pd.DataFrame
    predictions: pd.DataFrame
    panels: Sequence[Panel]
    experiments: Mapping[str, Experiment]
    aims: Aims
    caption: str
    finding: str
    methods: str
    caveat: str


class DesignOptions(AnalysisOptions):
    model_config = ConfigDict(use_attribute_docstrings=True)
    people: People = (20,)
    """The numbers of people, in all, for which power is simulated."""
    runs: Annotated[StrictInt, Field(ge=0, le=MOST_RUNS)] | None = None
    """Simulated studies behind each power. With 0, only the design is given. By default, as many as give
    the power to ±10 points, which is 20 to 100."""

    @abstractmethod
    def designed(self, study: Study, rng: np.random.Generator, simulator: Simulator) -> Designed: ...

    def result(self, study: Study, jobs: int) -> Result:
        return self.analysis().result(study, dict(self), jobs)

    def analysis(self, archive: Archive | None = None) -> Analysis:
        def run(study: Study, _: object, rng: np.random.Generator, workers: Workers) -> list[Section]:
            simulator = Simulator(study.seed, workers, archive)
            return [self._section(self.designed(study, rng, simulator), simulator)]

        return Analysis(self.table, type(self), lambda study: None, run)

    def _section(self, plan: Designed, simulator: Simulator) -> Section:
        findings, methods = [plan.finding], plan.methods
        tables = [
            ResultTable.of("design", "The design", plan.design),
            ResultTable.of("design_predictions", "What each model predicts", plan.predictions, shown=0),
        ]
        if self.runs != 0:
            most = max(self.people) * (1 if (levels_off := plan.experiments[CHOSEN].over_items) else FARTHEST)
            rows = self._power(plan, simulator, most)
            findings += [_sentence(plan, truth, rows[rows["model"] == truth], most) for truth in plan.aims]
            caption = f"How often the true model wins and is beaten, and the people needed for {ENOUGH:.0%}"
            tables.append(ResultTable.of("design_power", caption, rows, 100))
            methods += (
                " Each power is a share of fresh simulated studies, analysed as real data are, with a Wilson "
                "interval." + " The people needed take the tests' mean z to grow as √n." * (not levels_off)
            )
        return Section(
            analysis="design",
            title=self.table.replace("design_", "Design: "),
            findings=findings,
            caveats=[plan.caveat],
            methods=methods,
            tables=tuple(tables),
            charts=(Chart(name="predictions", caption=plan.caption, panels=tuple(plan.panels)),),
        )

    def _power(self, plan: Designed, simulator: Simulator, most: int) -> pd.DataFrame:
        """A study is won if the true model's least sure lead is. Tests that generalise over items level off
        as people are added, so they need the fewest simulated people that were enough."""
        keys = list(product(plan.experiments, plan.aims, sorted(set(self.people))))
        left = {(plan.experiments[key[0]], *key[1:]): key for key in keys}
        z, numbers = {key: np.empty(0) for key in keys}, range(self.runs or RUNS_A_ROUND)
        while left:
            for cell, runs in simulator.studies(list(left), numbers).items():
                key = left[cell]
                z[key] = np.append(z[key], least_sure(runs, plan.aims[cell[1]]))
                if self.runs or np.ptp(power(z[key])[1:3]) <= WIDEST_INTERVAL:
                    del left[cell]
            numbers = range(numbers.stop, numbers.stop + RUNS_A_ROUND)
        rows = [(*key, *power(z[key]), len(z[key])) for key in keys]
        table = pd.DataFrame(rows, columns=["design", "model", "people", *POWER, "runs"])
        if not plan.experiments[CHOSEN].over_items:
            return table.assign(needed=[people_needed(z[key], key[2], most) for key in keys])
        enough = table["people"].where(table["power"] >= ENOUGH).groupby([table["design"], table["model"]])
        return table.assign(needed=enough.transform("min"))


def people_needed(z: Array, people: int, most: int) -> float:
    """For 80% power, or NaN above `most`, if the z of studies of so many `people` grows as √n."""
    needed = np.ceil(people * ((CRITICAL + ndtri(ENOUGH) * z.std()) / max(z.mean(), 1e-9)) ** 2)
    return max(needed, FEWEST_PEOPLE) if needed <= most else np.nan


def _sentence(plan: Designed, truth: str, rows: pd.DataFrame, most: int) -> str:
    """At the number of people for which the chosen design's power is nearest to enough."""
    people = rows["people"][(rows["power"] - ENOUGH)[rows["design"] == CHOSEN].abs().idxmin()]
    ours, theirs = rows[rows["people"] == people].itertuples()
    aim = "the ratio shows" if plan.experiments[CHOSEN].effects else f"it beats {listed(plan.aims[truth])}"
    near = "at most" if plan.experiments[CHOSEN].over_items else "about"
    few, many = (f"over {most}" if np.isnan(n) else f"{near} {n:.0f}" for n in (ours.needed, theirs.needed))
    return (
        f"If {truth} is true, {aim} in {percent(ours.power, ours.ci_low, ours.ci_high)} of studies of "
        f"{people} people, against {theirs.power:.0%} with the {theirs.design} design. For {ENOUGH:.0%} it "
        f"takes {few} people{' with either' if few == many else f', against {many}'}."
    )
