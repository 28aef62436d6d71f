"""The table of parameters, and the rules by which an estimate is withheld."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cogfit.arrays import Array, Indices
from cogfit.fit.development.bootstrap import Sharing, spread_interval
from cogfit.fit.development.clock import DEPTH, HIDDEN, NAMES, Settings
from cogfit.fit.development.comparison import Contest
from cogfit.fit.development.design import Design
from cogfit.fit.development.free_modes import WEAKEST
from cogfit.fit.development.profile import Side
from cogfit.fit.development.sampling import Sampling
from cogfit.fit.development.selection import Choice
from cogfit.fit.development.surface import Surface

MOST_HALF_TIMES = 8
WIDEST = 10.0
"""A rate, time or strength whose interval spans a larger factor is not identified."""
DRIFT = 0.25
"""A quantity is on a ridge if its logarithm changes this fast where a profile leaves the range."""
UNSHARED = 0.01
LIMITS = {"onset": (-np.inf, np.inf), "depth": (1.0, np.inf), "hidden": (1.0, np.inf)}


@dataclass(frozen=True, eq=False)
class Evidence:
    """Everything that was computed for one fit. `x` is the optimum and `refits` those of the resamples."""

    design: Design
    settings: Settings
    sampling: Sampling
    choice: Choice
    x: Array
    sides: Sequence[Side]
    refits: Array
    contest: Contest
    sharing: Sharing | None
    has_clock: bool
    """False for a geometry that is fitted without features and taken not to change."""

    @property
    def surface(self) -> Surface:
        return self.choice.best.surface

    def visible(self, x: Array) -> Indices:
        """The positions (points, modes) of the modes that are reported, strongest first."""
        if self.design.readings:
            count = min(self.choice.best.rank, len(self.surface.places))
            return np.tile(np.arange(count), (len(x), 1))
        return 1 + np.argsort(-self.surface.final_strengths(x)[:, 1:], axis=1, kind="stable")

    def quantities(self, x: Array) -> pd.DataFrame:
        """Every parameter, and all that is derived from them, at each point x (points, d)."""
        surface, design, order = self.surface, self.design, self.visible(x)
        table = dict(zip(NAMES, surface.clock.values(x).T, strict=True))
        table["tau_over_s1"] = table["tau"] / design.strongest ** (2 - 2 / x[:, DEPTH])
        if len(design.ages) == 1:
            table["t_over_tau"] = (design.ages[0] - table["onset"]) / table["tau"]
        s = surface.final_strengths(x)
        halves = np.take_along_axis(surface.clock.half_times(x, s, surface.places), order, axis=1)
        if design.readings:
            halves = halves[:, :MOST_HALF_TIMES]
        else:
            table |= {f"s_{k + 1}": each for k, each in enumerate(np.take_along_axis(s, order, axis=1).T)}
        return pd.DataFrame(table | {f"half_time_{k + 1}": each for k, each in enumerate(halves.T)})


def parameter_table(evidence: Evidence) -> pd.DataFrame:
    """By parameter: optimum, estimate, ci_low, ci_high, identified, note, and both kinds of interval."""
    best = evidence.quantities(evidence.x[None]).iloc[0]
    table = pd.DataFrame({"optimum": best})
    table[["profile_low", "profile_high"]] = _profile_intervals(evidence, best)
    table[["bootstrap_low", "bootstrap_high"]] = _bootstrap_intervals(evidence, best)
    table["ci_low"] = table["profile_low"].fillna(table["bootstrap_low"])
    table["ci_high"] = table["profile_high"].fillna(table["bootstrap_high"])
    fixed, ridges = _fixed(evidence), _ridges(evidence)
    notes = {}
    for name, row in table.iterrows():
        name, unbounded = str(name), _unbounded(str(name), row, evidence)
        obstacle = _obstacle(name, best, evidence)
        notes[name] = (
            "" if name in fixed else obstacle or unbounded or ridges.get(name) or _too_wide(name, row)
        )
        one_sided = unbounded and "lower or upper" not in unbounded
        bound_holds = unbounded if not obstacle else one_sided and obstacle.startswith("deep does not")
        if name in fixed or (notes[name] and not (bound_holds and np.isfinite(row["profile_low"]))):
            table.loc[name, table.columns[1:]] = np.nan
    table["identified"] = [not note for note in notes.values()]
    table["estimate"] = table["optimum"].where(table["identified"])
    table["note"] = ["fixed" if name in fixed else note for name, note in notes.items()]
    unused = [name for name in NAMES[2:] if name in fixed and best[name] == getattr(Settings, name)]
    table = table.drop(index=unused)
    if not evidence.design.readings or evidence.settings.rank is not None:
        table = pd.concat([table.iloc[:2], _rank_row(evidence), table.iloc[2:]])
    return table.rename_axis("parameter")


def _fixed(evidence: Evidence) -> set[str]:
    clock = evidence.surface.clock
    fixed = {name for k, name in enumerate(NAMES) if k not in clock.free and (evidence.has_clock or k > 1)}
    return fixed | {"s_1"} | ({"tau_over_s1", "t_over_tau"} if {"tau", "depth", "onset"} <= fixed else set())


def _profile_intervals(evidence: Evidence, best: pd.Series) -> pd.DataFrame:
    ends: dict[str, list[float]] = {}
    for low, high in zip(evidence.sides[::2], evidence.sides[1::2], strict=True):
        name, points = NAMES[low.coordinate], np.tile(evidence.x, (2, 1))
        points[:, low.coordinate] = low.end, high.end
        values = evidence.surface.clock.values(points)[:, low.coordinate]
        order = slice(None, None, -1 if name in ("a0", "hidden") else 1)
        ends[name] = list(
            np.where([low.open, high.open][order], LIMITS.get(name, (0, np.inf)), values[order])
        )
    if "tau" in ends and "depth" not in ends:
        ends["tau_over_s1"] = [end * best["tau_over_s1"] / best["tau"] for end in ends["tau"]]
    if "tau" in ends and "t_over_tau" in best and "onset" not in ends:
        with np.errstate(divide="ignore"):
            ends["t_over_tau"] = list(best["t_over_tau"] * best["tau"] / np.array(ends["tau"][::-1]))
    return pd.DataFrame.from_dict(ends, orient="index", columns=["low", "high"], dtype=float).reindex(
        best.index
    )


def _bootstrap_intervals(evidence: Evidence, best: pd.Series) -> Array:
    """Symmetric in the fitted coordinates for the clock's parameters, and in logarithms for the rest."""
    if not len(evidence.refits):
        return np.full((len(best), 2), np.nan)
    samples = evidence.quantities(evidence.refits).to_numpy()[:, len(NAMES) :]
    derived = best.to_numpy()[len(NAMES) :]
    positive = (samples > 0).all(axis=0) & (derived > 0)
    scaled = [np.where(positive, np.log(np.where(positive, each, 1)), each) for each in (derived, samples)]
    ends = np.array(spread_interval(scaled[0], scaled[1], evidence.sampling))
    corners = np.array(spread_interval(evidence.x, evidence.refits, evidence.sampling))[:, : len(NAMES)]
    corners[:, HIDDEN] = np.maximum(corners[:, HIDDEN], 0)
    with np.errstate(over="ignore"):
        ends = np.hstack([evidence.surface.clock.values(corners), np.where(positive, np.exp(ends), ends)])
    return np.sort(ends, axis=0).T


def _obstacle(name: str, best: pd.Series, evidence: Evidence) -> str:
    """Why the design or the verdict rules the parameter out, whatever its interval."""
    design, unbeaten = evidence.design, evidence.contest.unbeaten
    if name.startswith("s_"):
        late = evidence.has_clock and best[f"half_time_{name[2:]}"] > design.times[-1]
        return "the mode is not yet half learned at the last time" if late else ""
    if not evidence.has_clock:
        return "one time shows no change"
    if not len(design.ages):
        return "no time lies between 0 and infinity"
    speed = name not in ("t_over_tau", "a0", "depth", "hidden")
    if len(design.ages) == 1 and speed and "tau" not in _fixed(evidence):
        return "one time gives only t/τ"
    if len(design.times) > 1 and unbeaten:
        return f"deep does not beat {' or '.join(unbeaten)}"
    misfit = evidence.contest.falls_short or evidence.contest.loses_to_blend
    if misfit and not design.readings:  # no feature table can be blamed for that
        return "the geometry changes in ways that the deep model cannot follow"
    if evidence.sharing and evidence.sharing.p < UNSHARED:
        return "the data sets do not share it"
    early = best["half_time_1"] > design.ages[-1] and "a0" not in _fixed(evidence)
    if early and (name == "a0" or name.startswith("half_time")):
        return "every time is before the first transition"
    return ""


def _unbounded(name: str, row: pd.Series, evidence: Evidence) -> str:
    if name.startswith("s_") and row["optimum"] <= 1.001 * WEAKEST:
        return "at the bound of its range"
    low, high = LIMITS.get(name, (0, np.inf))
    sides = [
        side
        for side, end, limit in (("lower", "low", low), ("upper", "high", high))
        if row[f"profile_{end}"] == limit
    ]
    if not sides:
        return ""
    at_bound = name in NAMES and any(
        evidence.x[NAMES.index(name)] == bound[NAMES.index(name)]
        for bound in (evidence.surface.lower, evidence.surface.upper)
    )
    return f"the data give no {' or '.join(sides)} limit" + " (the best fit is at a bound)" * at_bound


def _ridges(evidence: Evidence) -> dict[str, str]:
    """Quantities that are still changing where another parameter's profile leaves its range."""
    notes: dict[str, str] = {}
    for k, side in enumerate(evidence.sides):
        j = side.coordinate
        if not side.open or (j == HIDDEN and k % 2 == 0):  # an endless layer is no arbitrary bound
            continue
        path = np.vstack([evidence.sides[k ^ 1].points[::-1], side.points])
        gaps = np.abs(path[:, j] - path[-1, j])
        inner = np.flatnonzero(gaps >= min(0.1, gaps.max()))[-1]
        ends = np.log(
            np.abs(evidence.quantities(path[[inner, -1]]).drop(columns=["onset", "hidden"])) + 1e-300
        )
        drifting = (ends.iloc[1] - ends.iloc[0]).abs() > DRIFT * gaps[inner]
        notes = {str(name): f"on a ridge with {NAMES[j]}" for name in ends.columns[drifting]} | notes
    return notes


def _too_wide(name: str, row: pd.Series) -> str:
    if name in ("a0", "onset", "hidden") or not row["ci_high"] > WIDEST * row["ci_low"] > 0:
        return ""
    return f"its interval spans more than a factor of {WIDEST:g}"


def _rank_row(evidence: Evidence) -> pd.DataFrame:
    choice, scores = evidence.choice, evidence.contest.scores
    row = {"optimum": choice.best.rank, "ci_low": choice.rank_low, "ci_high": choice.rank_high, "note": ""}
    if evidence.settings.rank not in (None, "free"):
        row |= {"ci_low": np.nan, "ci_high": np.nan, "note": "fixed"}
    elif not scores.loc[scores["metric"] == evidence.contest.metric, "ci_low"].iloc[:3].max() > 0:
        row |= {"ci_low": np.nan, "ci_high": np.nan, "note": "no mode predicts held-out data"}
    elif choice.at_limit:
        row["note"] = "the most that could be tried"
    held = row["note"] in ("", "fixed")
    return pd.DataFrame(
        [row | {"identified": held, "estimate": row["optimum"] if held else np.nan}], ["rank"]
    )
