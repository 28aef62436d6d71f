"""The reader of feature tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogfit import limits
from cogfit.errors import InputError, warn
from cogfit.io.containers import is_container
from cogfit.io.features.layouts import AXES, COMBINE, Matrix, array_matrix, filled, table_matrix
from cogfit.io.options import FeatureOptions, checked
from cogfit.io.paths import expand
from cogfit.io.spelling import spellings
from cogfit.io.tables.opening import Source, check_roles, default_name, frame_table, open_table
from cogfit.io.tables.selection import Selection
from cogfit.io.tables.wide import is_summary_name, summarises
from cogfit.io.values import check_values
from cogfit.observations import Features


def read_features(
    source: Source | Features, *, name: str | None = None, base: Path = Path(), **options: Any
) -> Features:
    """An items × features table: a row for each item, or the columns item, feature and value.

    `source` is a path, a pattern, a list of these (whose items are stacked) or a DataFrame. Paths start at
    `base`. The `options` are the fields of `FeatureOptions`, described in docs/file-formats.md.
    """
    chosen = checked(FeatureOptions, options)
    check_roles(chosen, (*AXES, "value"))
    selection = Selection(chosen)
    name = name or (source.name if isinstance(source, Features) else default_name(source, "features"))
    if isinstance(source, Features):
        matrices = [Matrix(repr(name), source.items, source.features, source.values)]
    elif isinstance(source, pd.DataFrame):
        matrices = [table_matrix(frame_table(source, chosen, name), chosen, selection, base)]
    else:
        matrices = [
            array_matrix(file.path, chosen, base)
            if is_container(file.path)
            else table_matrix(open_table(file.path, chosen, file.fields), chosen, selection, base)
            for file in expand(source, base)
        ]
    frames = [_checked_frame(matrix, chosen, selection) for matrix in matrices]
    selection.finish(matrices[0].origin, sum(frame.size for frame in frames))
    return Features.from_frame(_stacked(frames, [matrix.origin for matrix in matrices], chosen), name)


def _checked_frame(matrix: Matrix, options: FeatureOptions, selection: Selection) -> pd.DataFrame:
    limits.ITEMS.check(len(matrix.items), matrix.origin)
    kept = [
        np.flatnonzero(selection.mask({axis: np.array(labels, dtype=object)}, len(labels)))
        for axis, labels in zip(AXES, (matrix.items, matrix.features), strict=True)
    ]
    values = matrix.values[np.ix_(*kept)]

    def locate(row: int, column: int) -> str:
        return matrix.place(kept[0][row], kept[1][column])

    if not matrix.tidied:
        check_values(values, locate, None, refuse=False)
    frame = pd.DataFrame(filled(values, locate, options), index=kept[0], columns=kept[1])
    aliases = {} if matrix.tidied else options.aliases
    frame = _with_row_labels(frame, matrix, "item", aliases, options)
    return _with_row_labels(frame.T, matrix.transposed(), "feature", {}, options).T


def _with_row_labels(
    frame: pd.DataFrame, matrix: Matrix, axis: str, aliases: dict[str, str], options: FeatureOptions
) -> pd.DataFrame:
    """Swap the frame's row numbers for labels, dealing with blank ones, totals and repeats."""
    rows: dict[str, int] = {}
    spelt = spellings((matrix.items[k] for k in frame.index), matrix.origin, aliases)
    for k in frame.index:
        label, place = spelt[matrix.items[k]], f"{matrix.origin}, {matrix.item_place(k)}"
        if not label:
            raise InputError(
                f"{place} has no {axis} label. Give it one, or list its number in `ignore_columns`."
            )
        if is_summary_name(label) and summarises(frame.loc[k].to_numpy(), frame.drop(index=k).to_numpy().T):
            warn(f"{place} summarises the other {axis}s, so was left out.")
            frame = frame.drop(index=k)
        elif is_summary_name(label):
            warn(
                f"{place}: {label!r} was read as an ordinary {axis}. If it is a summary, ignore or "
                "`exclude` it."
            )
        if rows.setdefault(label, k) != k and options.repeats is None:
            raise InputError(
                f"{place} repeats the {axis} {label!r} of {matrix.item_place(rows[label])}. Rename or "
                f"remove one, or {COMBINE}. A table with a row for each pair needs `columns` to name item, "
                "feature and value."
            )
    frame = frame.set_axis([spelt[matrix.items[k]] for k in frame.index])
    return frame.groupby(level=0, sort=False).agg(options.repeats) if frame.index.has_duplicates else frame


def _stacked(frames: Sequence[pd.DataFrame], origins: Sequence[str], options: FeatureOptions) -> pd.DataFrame:
    """The items of several files in one table."""
    if len(frames) == 1:
        return frames[0]
    items = spellings((item for frame in frames for item in frame.index), origins[0])
    features = spellings((feature for frame in frames for feature in frame.columns), origins[0])
    limits.ITEMS.check(len(items), origins[0])
    limits.CELLS.check(sum(map(len, frames)) * len(features), origins[0])
    whole = pd.concat([frame.rename(index=items, columns=features) for frame in frames])
    files = np.repeat(origins, [len(frame) for frame in frames])
    values = filled(
        whole.to_numpy(), lambda row, k: f"{files[row]}: the feature {whole.columns[k]!r}", options
    )
    for row in np.flatnonzero(whole.index.duplicated())[: 0 if options.repeats else 1]:
        raise InputError(
            f"{files[row]} repeats the item {whole.index[row]!r} of an earlier file. Remove one, or "
            f"{COMBINE}."
        )
    return (
        pd.DataFrame(values, whole.index, whole.columns)
        .groupby(level=0, sort=False)
        .agg(options.repeats or "first")
    )
