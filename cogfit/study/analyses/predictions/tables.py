"""The predictions as tables."""

import numpy as np
import pandas as pd

from cogfit.results import Table
from cogfit.study.analyses.predictions.forecast import Forecast

NAMED = 3
INDUCTION_TIMES = 8


def tables(found: Forecast) -> tuple[Table, ...]:
    def table(name: str, caption: str, frame: pd.DataFrame, shown: int) -> Table:
        keyed = frame.assign(data=found.model.features.name)[["data", *frame.columns]]
        return Table.of(f"predicted_{name}", caption, keyed, shown)

    return (
        table("modes", "The modes, in the order in which they are learned.", _modes(found), 6),
        table(
            "illusions",
            "The largest illusory correlations. Size is how far the error grows before it is mended.",
            _illusions(found),
            5,
        ),
        table(
            "categories",
            "Coherence is about 0 for items picked at random, and learning can find a category from about 1. "
            "Alignment is how much of the category its best mode holds, from 0 to 1.",
            _categories(found),
            12,
        ),
        table("typicality", "Each member's mean hidden similarity to its category.", _typicality(found), 0),
        table("induction", "How far a new feature projects, over time.", _induction(found), 0),
    )


def _modes(found: Forecast) -> pd.DataFrame:
    modes = found.modes
    ends = {
        kind: [
            " ↔ ".join(filter(None, pair))
            for pair in zip(modes[f"positive_{kind}"], modes[f"negative_{kind}"], strict=True)
        ]
        for kind in ("items", "features")
    }
    return modes[["strength", "half_time", "transition_time", "tied"]].assign(**ends).reset_index()


def _illusions(found: Forecast) -> pd.DataFrame:
    shares = found.illusions.filter(like="mode_")
    largest = [
        row.iloc[np.argsort(-row.abs().round(9).to_numpy(), kind="stable")[:NAMED]]
        for _, row in shares.iterrows()
    ]
    named = [
        "; ".join(
            f"{name.replace('_', ' ')}: {share:+.2g}"
            for name, share in row.items()
            if abs(share) > 0.02 * row.abs().max()
        )
        for row in largest
    ]
    return found.illusions.drop(columns=shares.columns).assign(largest_shares=pd.array(named, dtype=object))


def _categories(found: Forecast) -> pd.DataFrame:
    members = {name: list(ranked.index) for name, ranked in found.typicality.items()}
    ends = [_ends(ranked) for ranked in found.typicality.values()]
    table = found.model.coherence(members).reset_index()
    return table.join(pd.DataFrame(ends, columns=["most_typical", "least_typical"]))


def _ends(ranked: pd.Series) -> tuple[str, str]:
    if np.ptp(ranked.to_numpy()) <= 1e-9 * ranked.abs().max():
        return "all equal", ""
    count = min(NAMED, len(ranked) // 2)
    return ", ".join(ranked.index[:count]), ", ".join(ranked.index[::-1][:count])


def _typicality(found: Forecast) -> pd.DataFrame:
    return pd.concat(found.typicality, names=["category", "item"]).reset_index()


def _induction(found: Forecast) -> pd.DataFrame:
    rows = np.unique(np.linspace(0, len(found.reach) - 1, INDUCTION_TIMES).round().astype(int))
    long = found.reach.iloc[rows].rename_axis(index="time", columns="conclusion").unstack()
    return (
        long.rename("projection")
        .reset_index()
        .assign(premise=found.premise)[["premise", "conclusion", "time", "projection"]]
    )
