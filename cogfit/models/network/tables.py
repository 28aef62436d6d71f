"""The tables in which `DeepLinear` describes its modes, its illusions and a user's categories."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from cogfit.arrays import Array, Indices
from cogfit.observations import Features
from cogfit.observations.labels import sort_key
from cogfit.theory.coherence import measured_coherence
from cogfit.theory.illusions import Illusions
from cogfit.theory.modes import Modes
from cogfit.theory.readouts import category_modes, mode_typicality

NEGLIGIBLE = 0.05
"""A loading below this share of the mode's largest does not describe the mode."""


def group_name(group: Indices) -> str:
    """Such as "3" for one mode and "3 to 5" for tied ones, counting from 1."""
    return f"{group[0] + 1}" if len(group) == 1 else f"{group[0] + 1} to {group[-1] + 1}"


def modes_table(features: Features, modes: Modes, count: int | None, leading: int) -> pd.DataFrame:
    """A row for each mode. `share` is its part of the sum of squares, and `tied` counts its equals."""
    groups = modes.tied_groups()
    shown = range(modes.rank)[:count]
    columns: dict[str, object] = {
        "strength": modes.s[:count],
        "share": (modes.s**2 / np.sum(modes.s**2))[:count],
        "tied": [len(group) - 1 for group in groups for _ in group][:count],
    }
    for kind, labels, loadings in (
        ("items", features.items, modes.v),
        ("features", features.features, modes.u),
    ):
        for end, sign in (("positive", 1), ("negative", -1)):
            columns[f"{end}_{kind}"] = [_leaders(sign * loadings[:, k], labels, leading) for k in shown]
    return pd.DataFrame(columns, pd.RangeIndex(1, len(shown) + 1, name="mode"))


def illusions_table(
    features: Features, modes: Modes, found: Illusions, rows: Indices, columns: Indices
) -> pd.DataFrame:
    """A row for each illusion. Its `mode_…` columns, one for each mode or run of tied ones, sum to `peak`."""
    shares = {f"mode_{group_name(g)}": found.shares[:, g].sum(axis=1) for g in modes.tied_groups()}
    return pd.DataFrame(
        {
            "item": [features.items[row] for row in rows],
            "feature": [features.features[column] for column in columns],
            "target": features.values[rows, columns],
            "peak": found.shares.sum(axis=1),
            "peak_time": found.times,
            "size": found.sizes,
            **shares,
        }
    )


def coherence_table(features: Features, modes: Modes, categories: Mapping[str, Indices]) -> pd.DataFrame:
    """A row for each category. `alignment` is the squared cosine between its indicator and its `mode`."""
    rows = [
        (
            len(members),
            measured_coherence(features.values, members),
            min(category_modes(modes, members) + 1, default=0),
            mode_typicality(modes, members)[members].sum() ** 2 / len(members),
        )
        for members in categories.values()
    ]
    index = pd.Index(list(categories), name="category")
    return pd.DataFrame(rows, index, ["members", "coherence", "mode", "alignment"])


def _leaders(loadings: Array, labels: Sequence[str], count: int) -> str:
    """The labels with the largest positive loadings; equal ones in label order."""
    scaled = np.round(loadings / np.abs(loadings).max(), 8)
    close = np.flatnonzero(scaled >= max(np.sort(scaled)[-count:][0], NEGLIGIBLE)).tolist()
    return ", ".join(
        labels[k] for k in sorted(close, key=lambda k: (-scaled[k], sort_key(labels[k])))[:count]
    )
