"""The one way to simulate studies of a design under a true model, refit them, and count the outcomes."""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import product

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict
from scipy.special import ndtri

from cogfit.analyses.recovery.experiment import Experiment, SimulatedStudy
from cogfit.analyses.resuming import Archive
from cogfit.arrays import Array
from cogfit.errors import InputWarning
from cogfit.parallel import Workers, named_stream
from cogfit.results import Comparison
from cogfit.stats.grids import TIED_SCORES
from cogfit.stats.intervals import ALPHA, share
from cogfit.stats.questions import Question, Standing

RUNS_A_TASK, ENOUGH, CRITICAL = 20, 0.8, float(ndtri(1 - ALPHA / 2))
POWER = ["power", "ci_low", "ci_high", "wrong"]

Cell = tuple[Experiment, str, int]
"""A design, its true model and its number of people."""


class Batch(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")
    runs: list[SimulatedStudy]


@dataclass(frozen=True)
class Simulator:
    """Each batch of studies is kept in the `archive` as soon as it is done."""

    seed: int
    workers: Workers
    archive: Archive | None = None

    def studies(self, cells: Sequence[Cell], numbers: range) -> dict[Cell, list[SimulatedStudy]]:
        """Those with these numbers, in each cell."""
        parts = [numbers[k : k + RUNS_A_TASK] for k in range(0, len(numbers), RUNS_A_TASK)]
        tasks, archive = list(product(cells, parts)), self.archive
        done = {task: kept for task in tasks if archive and (kept := archive.find(_file(task), Batch))}
        if archive:
            archive.studies += sum(len(batch.runs) for batch in done.values())
        left = [task for task in tasks if task not in done]
        alone = Simulator(self.seed, Workers(), archive)  # a Dask client cannot be sent to its workers
        done |= zip(left, self.workers.map(alone.batch, left, "Simulated studies"), strict=True)
        return {cell: [run for part in parts for run in done[cell, part].runs] for cell in cells}

    def batch(self, task: tuple[Cell, range]) -> Batch:
        """A study's random numbers follow from what it is, and not from its batch. Designs whose keys differ
        only in the block get the same ones."""
        (experiment, truth, people), numbers = task
        names = experiment.keys.columns("analysis", "data", "reference").values()
        streams = [named_stream(self.seed, *names, truth, people, k) for k in numbers]
        with warnings.catch_warnings(action="ignore", category=InputWarning):  # these data are not the user's
            done = Batch(runs=[experiment.run(truth, people, rng) for rng in streams])
        if self.archive:
            self.archive.keep(_file(task), done)
        return done


def _file(task: tuple[Cell, range]) -> str:
    (experiment, *rest), numbers = task
    return "runs-" + sha256(repr((experiment.keys, rest, numbers)).encode()).hexdigest()[:16]


def evidence_for(
    truth: str, theory: str, leads: Callable[[str], Sequence[Comparison]], question: Question, scale: float
) -> dict[str, float]:
    """The true model's lead over each other, as a z that passes ±`CRITICAL` where the verdict's rule would
    decide. `leads` gives a model's tests. The theory loses only after its own tests are corrected."""

    def standard(row: Comparison, family: int) -> float:
        p = max(row.p, 1e-300)
        tests = 1 if row.difference > 0 else family if row.p_adjusted >= 1 else row.p_adjusted / p
        z = np.sign(row.difference) * CRITICAL * ndtri(p / 2) / ndtri(ALPHA / 2 / max(tests, 1))
        close = question.of_leads([row], scale=scale).rivals[row.rival] is Standing.EQUIVALENT
        return 0.0 if close else float(np.nan_to_num(z))

    own = leads(truth)
    found = {row.rival: standard(row, len(own)) for row in own}
    for row in (theirs := leads(theory) if theory in found else ()):
        found |= {theory: -standard(row, len(theirs))} if row.rival == truth else {}
    return found


def evidence_of_effect(true: float, estimate: float, low: float, high: float) -> float:
    """The z of an effect in its true direction, or 0 if it was withheld."""
    reach = estimate - low if estimate > 0 else high - estimate
    return float(np.nan_to_num((np.sign(true) or 1) * CRITICAL * estimate / reach))


def winners(scores: Mapping[str, float], fitted: Collection[str] = ()) -> tuple[str, ...]:
    """The models that score best. In a tie, those with nothing fitted come before those that contain them."""
    top = np.fmax.reduce(list(scores.values()))
    best = [name for name, score in scores.items() if score >= top - TIED_SCORES]
    return tuple([name for name in best if name not in fitted] or best)


def evidence(runs: Sequence[SimulatedStudy]) -> pd.DataFrame:
    """The z in each run (rows) against each opponent. A test that could not be made decides nothing."""
    return pd.DataFrame([run.evidence for run in runs]).fillna(0.0)


def least_sure(runs: Sequence[SimulatedStudy], opponents: Sequence[str]) -> pd.Series:
    return evidence(runs).reindex(columns=opponents, fill_value=0.0).min(axis=1)


def power(z: pd.Series | Array) -> tuple[float, ...]:
    """The `POWER` columns: how often the true model wins, with an interval, and how often it loses."""
    return *share(int(np.sum(z >= CRITICAL)), len(z)), float(np.mean(z <= -CRITICAL))
