"""Wording, corrections and panels that analyses share, so that every section reads alike."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TypeVar, cast

import numpy as np

from cogfit.errors import warn
from cogfit.observations import Match, RDMs
from cogfit.observations.trials import Trials
from cogfit.results import Comparison, Dropped, Estimates, Keys, Panel, Points, Score
from cogfit.rsa.scores import CEILINGS

ALPHA = 0.05
THEORY_COLOR, RIVAL_COLOR, EXTENSION_COLOR = 0, 1, 2
MOST_TIMES = 12

Data = TypeVar("Data", bound=RDMs | Trials)


def strata(data: Data) -> list[tuple[str, float, Data]]:
    """(group, time, their data) to score apart. Too many times, as with one age a person, are pooled."""
    times = data.times if isinstance(data, RDMs) else data.to_frame()["time"]
    pooled: RDMs | Trials = data
    if (count := len(np.unique(times))) > MOST_TIMES:
        warn(f"{data.name!r} has {count} different times, so analyses other than development pool them.")
        if isinstance(data, RDMs):
            pooled = replace(data, times=())
        else:
            pooled = type(data)(data.to_frame().drop(columns="time"), data.name)
    return cast("list[tuple[str, float, Data]]", list(pooled.strata()))


def number(value: float, digits: int = 2) -> str:
    """A number for a sentence: `digits` decimals, or three significant digits if large or tiny."""
    if math.isnan(value):
        return "undefined"
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if 100 <= abs(value) < 1e7:
        text = f"{float(f'{value:.3g}'):,.0f}"
    elif abs(value) >= 1e7 or 1e-12 < abs(value) < 10.0**-digits:
        text = f"{value:.2g}"
    else:
        text = f"{round(value, digits) + 0.0:.{digits}f}"
    return "−" + text[1:] if text.startswith("-") else text


def effect(estimate: float, low: float, high: float, digits: int = 2) -> str:
    """Such as "0.67 (95% CI 0.61 to 0.73)"."""
    if math.isnan(low) and math.isnan(high):
        return f"{number(estimate, digits)} (no interval)"
    return f"{number(estimate, digits)} (95% CI {number(low, digits)} to {number(high, digits)})"


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.{3 if p < 0.1 else 2}f}"


def describe(keys: Keys) -> str:
    """The data that a sentence is about, such as "judgments (patients, time 4)"."""
    details = [keys.block if keys.block != "all" else "", keys.group]
    details.append("" if math.isnan(keys.time) else f"time {keys.time:g}")
    inside = ", ".join(filter(None, details))
    return f"{keys.data} ({inside})" if inside else keys.data


def holm(family: Sequence[Comparison]) -> list[Comparison]:
    """The comparisons with `p_adjusted` set by Holm's method. Undefined p-values stay undefined.

    statsmodels gives the same, but collects garbage on each call, which doubles the time of a recovery study.
    """
    adjusted = np.array([row.p for row in family], dtype=float)
    order = np.argsort(adjusted)[: np.isfinite(adjusted).sum()]
    adjusted[order] = np.minimum(np.maximum.accumulate(adjusted[order] * np.arange(len(order), 0, -1)), 1)
    return [row.model_copy(update={"p_adjusted": float(p)}) for row, p in zip(family, adjusted, strict=True)]


def verdict(row: Comparison) -> str:
    """A clause such as "a beats b: difference 0.05 (95% CI 0.02 to 0.08), corrected p = 0.004"."""
    if not row.p_adjusted < ALPHA:
        claim = f"these data cannot tell {row.model} from {row.rival}"
    else:
        claim = f"{row.model} {'beats' if row.difference > 0 else 'loses to'} {row.rival}"
    test = "" if math.isnan(row.p_adjusted) else f", corrected {p_value(row.p_adjusted)}"
    return f"{claim}: difference {effect(row.difference, row.ci_low, row.ci_high)}{test}"


def unmatched(data: str, match: Match, where: str) -> list[Dropped]:
    """The labels of `data` that are not in the data set called `where`."""
    return [
        Dropped(data=data, what=label, reason=f"not in {where}", suggestions=suggestions)
        for label, suggestions in match.missing.items()
    ]


def score_panel(
    scores: Sequence[Score],
    title: str,
    xlabel: str,
    theory: Collection[str] = (),
    extensions: Collection[str] = (),
) -> Panel:
    """The scores of one block on one metric, best first, over the band between any ceilings among them."""
    ceiling = [row.estimate for row in scores if row.model in CEILINGS and math.isfinite(row.estimate)]
    rows = [row for row in scores if row.model not in CEILINGS]
    rows.sort(key=lambda row: -row.estimate if math.isfinite(row.estimate) else math.inf)
    colors = dict.fromkeys(theory, THEORY_COLOR) | dict.fromkeys(extensions, EXTENSION_COLOR)
    layer = Estimates(
        names=[row.model for row in rows],
        estimate=[row.estimate for row in rows],
        low=[row.ci_low for row in rows],
        high=[row.ci_high for row in rows],
        colors=[colors.get(row.model, RIVAL_COLOR) for row in rows],
        ceiling=(min(ceiling), max(ceiling)) if ceiling else None,
    )
    return Panel(layers=(layer,), title=title, xlabel=xlabel)


def scatter_panel(
    predicted: np.ndarray,
    observed: np.ndarray,
    names: Sequence[str],
    title: str,
    xlabel: str,
    ylabel: str,
    named: int = 5,
) -> Panel:
    """Observed against predicted, with the `named` points whose ranks disagree most labelled."""
    worst = set(np.argsort(-np.abs(rank_errors(predicted, observed)), kind="stable")[:named])
    shown = [name if k in worst else "" for k, name in enumerate(names)]
    return Panel(
        layers=(Points(x=predicted, y=observed, names=shown),), title=title, xlabel=xlabel, ylabel=ylabel
    )


def rank_errors(predicted: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Predicted minus observed rank, as a share of the number of cases."""
    from scipy.stats import rankdata

    return (rankdata(predicted) - rankdata(observed)) / len(observed)
