"""Feature tables in any layout to a matrix of items × features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cogfit import limits
from cogfit.arrays import Array
from cogfit.errors import InputError
from cogfit.io.containers import read_variables
from cogfit.io.containers.variables import (
    HAS_LABELS,
    ITEM_VARIABLES,
    NO_LABELS,
    check_array_options,
    given_labels,
    is_numeric,
    numbered,
    pick_variable,
)
from cogfit.io.options import FeatureOptions
from cogfit.io.spelling import spellings
from cogfit.io.tables.cells import MissingCodes, heading_key
from cogfit.io.tables.row_names import report_bookkeeping, without_row_numbers
from cogfit.io.tables.selection import Selection
from cogfit.io.tables.table import Table
from cogfit.io.tables.wide import with_label_column
from cogfit.io.values import check_values

AXES = ("item", "feature")
COMBINE = 'set repeats = "mean", "sum" or "max" to combine them'


@dataclass(frozen=True, eq=False)
class Matrix:
    """Values of shape (items, features), not yet checked, and their places in the file."""

    origin: str
    items: Sequence[str]
    features: Sequence[str]
    values: Array
    item_place: Callable[[int], str] = lambda k: f"item {k + 1}"
    feature_place: Callable[[int], str] = lambda k: f"feature {k + 1}"
    tidied: bool = False
    """Aliases have been applied and values checked, as a long table must before it can be spread out."""

    def place(self, item: int, feature: int) -> str:
        return (
            f"{self.origin}, {self.item_place(item)}, {self.feature_place(feature)}, for "
            f"{self.items[item]!r} and {self.features[feature]!r},"
        )

    def transposed(self) -> "Matrix":
        return Matrix(
            self.origin, self.features, self.items, self.values.T, self.feature_place, self.item_place
        )


def table_matrix(table: Table, options: FeatureOptions, selection: Selection, base: Path) -> Matrix:
    table = without_row_numbers(table, bool(options.items or options.by_position))
    layout = options.layout or _likely_layout(table)
    described = [k for k in selection.columns(table) if table.keys[k] not in AXES]
    rows, columns = AXES[::-1] if layout == "features_as_rows" else AXES
    labelled = not (options.items or options.by_position) or bool(rows == "feature" and table.has(rows))
    if (table.has("item") and not labelled) or (layout == "long" and options.feature_names):
        raise InputError(f"{table.origin} {HAS_LABELS}")
    if layout != "long" and labelled:
        if not table.origin.headings and not table.has(rows) and options.header is None:
            raise InputError(f"{table.origin} {NO_LABELS}")
        table = with_label_column(table, rows)
    table = selection.rows(table, later=AXES)
    if not len(table):
        return Matrix(str(table.origin), [], [], np.empty((0, 0)))
    if layout == "long":
        return _from_long(table, options, described)
    data = table.others([*described, *([table.column(rows)] if labelled else [])])
    if not data:
        raise InputError(f"{table.origin} has only one column. Add the {columns}s, or set `delimiter`.")
    report_bookkeeping(table, data, columns)
    matrix = Matrix(
        str(table.origin),
        list(table.labels(table.column(rows))) if labelled else [],
        [table.headings[k] for k in data] if table.origin.headings else [],
        table.numbers(data),
        table.line_name,
        lambda k: table.column_name(data[k]),
    )
    matrix = matrix if rows == "item" else matrix.transposed()
    return _labelled(
        matrix, options, given_labels(options.items, base), given_labels(options.feature_names, base)
    )


def _likely_layout(table: Table) -> str:
    if table.has("feature") and table.has("item"):
        return "long"
    return (
        "features_as_rows" if heading_key(table.headings[0]) == "features" or table.has("feature") else "wide"
    )


def _from_long(table: Table, options: FeatureOptions, described: Sequence[int]) -> Matrix:
    """A pair that is not listed is 0. With no column of values, a pair that is listed is 1."""
    labels = [table.column(axis) for axis in AXES]
    if not table.has("value") and not table.others([*labels, *described]):
        table = table.added("value", "1")
    value = table.column("value")
    values = table.numbers([value])[:, 0]
    check_values(values, lambda row: table.place(row, value), None, refuse=False)
    pairs = pd.DataFrame({"value": filled(values, lambda row: table.place(row, value), options)})
    for axis, column in zip(AXES, labels, strict=True):
        cells = pd.Series(table.labels(column))
        pairs[axis] = cells.map(spellings(cells, table.origin, options.aliases if axis == "item" else None))
    limits.CELLS.check(pairs["item"].nunique() * pairs["feature"].nunique(), table.origin)
    grouped = pairs.groupby(list(AXES), sort=False)["value"]
    pair = grouped.ngroup()
    if options.repeats is None and pair.duplicated().any():
        first, second = np.flatnonzero(pair == pair[pair.duplicated()].iloc[0])[:2]
        raise InputError(
            f"{table.origin}: {table.line_name(first)} and {table.line_name(second)} both give "
            f"{pairs['feature'][first]!r} of {pairs['item'][first]!r}. Remove one, or {COMBINE}."
        )
    wide = grouped.agg(options.repeats or "first").unstack(fill_value=0.0)
    return Matrix(str(table.origin), list(wide.index), list(wide.columns), wide.to_numpy(), tidied=True)


def array_matrix(path: Path, options: FeatureOptions, base: Path) -> Matrix:
    check_array_options(options, path)
    variables = read_variables(path)
    name = pick_variable(
        variables, options.variable, lambda _, v: is_numeric(v) and v.squeeze().ndim == 2, path
    )
    if not is_numeric(variables[name]) or variables[name].ndim != 2 or not variables[name].size:
        raise InputError(f"{path}: {name!r} is not a matrix of numbers. Set `variable` to one that is.")
    values = MissingCodes.of(options.missing).blank_out(variables[name].astype(float))
    items = given_labels(options.items, base, variables, () if options.by_position else ITEM_VARIABLES)
    features = given_labels(options.feature_names, base, variables, ("features", "feature_names"))
    only_columns_fit = (
        options.layout is None and items is not None and values.shape[0] != len(items) == values.shape[1]
    )
    if options.layout == "features_as_rows" or only_columns_fit:
        values = values.T
    return _labelled(Matrix(f"{path}, variable {name!r}", [], [], values), options, items, features)


def _labelled(
    matrix: Matrix, options: FeatureOptions, items: list[str] | None, features: list[str] | None
) -> Matrix:
    """With the labels that the options give, where the file has none."""
    count, width = matrix.values.shape
    if matrix.items and (items or options.by_position):
        raise InputError(f"{matrix.origin} {HAS_LABELS}")
    if not (matrix.items or items or options.by_position):
        raise InputError(f"{matrix.origin} {NO_LABELS}")
    for labels, size, axis in ((items, count, "items"), (features, width, "features")):
        if labels is not None and len(labels) != size:
            raise InputError(
                f"{matrix.origin} has {size} {axis}, but {len(labels)} labels for them. Give one each, and "
                "check `header` and `layout`."
            )
    return replace(
        matrix,
        items=matrix.items or items or numbered(count),
        features=features or matrix.features or numbered(width),
    )


def filled(values: Array, locate: Callable[..., str], options: FeatureOptions) -> Array:
    for index in np.argwhere(np.isinf(values))[:1]:
        raise InputError(
            f"{locate(*index)} is infinite. Correct it, or set missing = ['{values[tuple(index)]}'] and "
            "`fill`."
        )
    if options.fill is not None:
        return np.where(np.isnan(values), options.fill, values)
    for index in np.argwhere(np.isnan(values))[:1]:
        raise InputError(
            f"{locate(*index)} has no value. Give one; or, if a blank means that the item lacks the "
            "feature, set fill = 0."
        )
    return values
