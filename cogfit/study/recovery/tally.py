"""The runs of one experiment, counted up as tables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from cogfit.fit.recovery import share
from cogfit.study.recovery.experiment import Experiment, Run

NO_WINNER = "(no verdict)"


@dataclass(frozen=True, eq=False)
class Tally:
    """`runs` is by true model and number of people. `own` is the design's number, one of the `sizes`."""

    experiment: Experiment
    own: int
    sizes: list[int]
    runs: dict[tuple[str, int], list[Run]]

    @property
    def count(self) -> int:
        return len(next(iter(self.runs.values())))

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """The share of each true model's runs (rows) that each model wins. Tied winners divide a run."""
        truths = self.experiment.truths
        counts = pd.DataFrame(0.0, truths, [*dict.fromkeys([*truths, *self.experiment.roles]), NO_WINNER])
        for truth in truths:
            for run in self.runs[truth, self.own]:
                counts.loc[truth, list(run.winners or [NO_WINNER])] += 1 / (len(run.winners) or 1)
        return (counts if counts[NO_WINNER].any() else counts.drop(columns=NO_WINNER)) / self.count

    def recovered(self, truth: str) -> tuple[float, float, float]:
        """How often the true model wins, alone or tied, with an interval."""
        return share(sum(truth in run.winners for run in self.runs[truth, self.own]), self.count)

    @cached_property
    def power(self) -> pd.DataFrame:
        """How often the true `model` beats each `rival`, and how often it is wrongly beaten."""
        rows = []
        for (truth, people), runs in self.runs.items():
            for rival in dict.fromkeys(name for run in runs for name in run.verdicts):
                signs = [run.verdicts.get(rival, 0) for run in runs]
                rows.append(
                    (truth, rival, people, *share(signs.count(1), len(runs)), signs.count(-1) / len(runs))
                )
        return pd.DataFrame(rows, columns=["model", "rival", "people", "power", "ci_low", "ci_high", "wrong"])

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """Each parameter in each run."""
        rows = [
            (
                truth,
                people,
                k,
                e.parameter,
                e.true,
                e.estimate,
                *(e.interval or (np.nan,) * 2),
                e.interval is None,
            )
            for (truth, people), runs in self.runs.items()
            for k, run in enumerate(runs, start=1)
            for e in run.recovered
        ]
        names = ["model", "people", "run", "parameter", "true", "estimate", "ci_low", "ci_high", "on_grid"]
        return pd.DataFrame(rows, columns=names)

    @cached_property
    def parameters(self) -> pd.DataFrame:
        keys = ["model", "parameter", "people"]
        groups = self.estimates.groupby(keys, sort=False)
        return pd.DataFrame([dict(zip(keys, key, strict=True)) | _summary(rows) for key, rows in groups])


def _summary(rows: pd.DataFrame) -> dict[str, float]:
    """True values are drawn from a model's grid, or else are fixed and have intervals to check."""
    found = dict.fromkeys(
        ("true", "median", "identified", "relative_error", "coverage", "exact", "rank_correlation"), np.nan
    )
    true, estimate = rows["true"], rows["estimate"]
    if rows["on_grid"].all():
        varied = min(true.nunique(), estimate.nunique()) > 1
        rho = spearmanr(true, estimate).statistic if varied else np.nan
        return found | {"exact": (true == estimate).mean(), "rank_correlation": rho}
    held = rows[estimate.notna()]
    found |= {"true": true.iloc[0], "identified": len(held) / len(rows)}
    if held.empty:
        return found
    return found | {
        "median": held["estimate"].median(),
        "relative_error": (held["estimate"] / held["true"] - 1).abs().median(),
        "coverage": held["true"].between(held["ci_low"], held["ci_high"]).mean(),
    }
