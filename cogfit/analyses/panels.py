"""The colours and panels that several analyses draw."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from cogfit.results import Estimates, Panel, Points, Score
from cogfit.results.rows import CEILINGS
from cogfit.stats.ranks import mid_ranks

THEORY_COLOR, RIVAL_COLOR, EXTENSION_COLOR = 0, 1, 2
ROLE_COLORS = {"theory": THEORY_COLOR, "extension": EXTENSION_COLOR, "rival": RIVAL_COLOR}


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
    return (mid_ranks(predicted) - mid_ranks(observed)) / len(observed)
