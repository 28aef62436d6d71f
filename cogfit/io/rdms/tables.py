"""RDMs from tables: a row for each pair, a labelled matrix, bare numbers, or items' coordinates."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from cogfit.arrays import Indices
from cogfit.errors import InputError, warn
from cogfit.io.containers.variables import HAS_LABELS
from cogfit.io.rdms.matrices import from_matrices, from_numbers
from cogfit.io.rdms.rows import check_once_each, one_rdm, row_groups
from cogfit.io.rdms.stack import Stack, check_size
from cogfit.io.rdms.values import Request, check_diagonal, check_pairs
from cogfit.io.spelling import spellings
from cogfit.io.tables.cells import Cells, each_distinct, heading_key
from cogfit.io.tables.design import DESIGN, category_as_block
from cogfit.io.tables.planned import with_people, with_placeholders, with_responses
from cogfit.io.tables.selection import Selection
from cogfit.io.tables.table import Table
from cogfit.io.tables.wide import (
    by_person,
    numbered_alike,
)
from cogfit.io.values import check_values
from cogfit.observations.rdms import pair_index

_PAIR = ("item1", "item2")
_METRICS = {"distance": "euclidean", "squared_distance": "sqeuclidean", "correlation_distance": "correlation"}


def table_stacks(table: Table, request: Request, selection: Selection) -> list[Stack]:
    """The RDMs of the rows that the selection keeps. Conditions on `item` are left to the caller."""
    options = request.options
    table = category_as_block(table)
    if request.kind == "model" and table.has("model") and not table.has("subject"):
        table = table.named(table.column("model"), "subject")
    pairs = options.layout in ("long", "wide") or (options.layout is None and _lists_pairs(table))
    unlabelled = options.items is not None or options.by_position
    if unlabelled and (pairs or options.coordinates):
        raise InputError(f"{table.origin} {HAS_LABELS}")
    if pairs and not options.coordinates:
        table = with_placeholders(_with_values(table, request, selection), "value", options)
    later = [role for role in DESIGN if not table.has(role)] + ([] if options.coordinates else ["item"])
    described = selection.columns(table)
    table = selection.rows(table, later)
    if not len(table):
        return []
    if options.coordinates:
        return list(_from_coordinates(table, request))
    if pairs:
        return list(_from_pairs(table, request))
    if unlabelled:
        return [from_numbers(table, request)]
    return list(from_matrices(table, request, described))


def _lists_pairs(table: Table) -> bool:
    """Columns item1 and item2 hold pairs, unless they start a matrix of item 1, item 2, item 3, ..."""
    return any(map(table.has, _PAIR)) and (table.has("value") or not table.has("item3"))


def _item_codes(table: Table, columns: Sequence[int], request: Request) -> tuple[Indices, Cells]:
    """Item numbers of shape (rows, columns), and the items in one spelling."""
    labels = np.column_stack([table.labels(column) for column in columns])
    spelt = spellings(labels.ravel(), table.origin, request.options.aliases)
    codes, items = pd.factorize(each_distinct(spelt.__getitem__, labels).ravel())
    return codes.reshape(labels.shape), items


def _with_values(table: Table, request: Request, selection: Selection) -> Table:
    """A table of pairs with one column of values, whether or not it had one for each person."""
    fixed = [table.column(name) for name in (*_PAIR, *filter(table.has, DESIGN))]
    if request.options.layout != "wide" and table.has("value"):
        return table
    fixed = list(dict.fromkeys([*fixed, *selection.columns(table)]))
    if not table.headings[0] and 0 not in fixed and table.origin.headings:  # row names
        return _with_values(table.keep(range(1, len(table.headings))), request, selection)
    if request.options.layout == "wide" or (
        request.options.layout is None and numbered_alike(table, table.others(fixed))
    ):
        return by_person(with_people(table, fixed, request.options), fixed, "value")
    mend = 'Name it with columns = {value = "..."}; or, with a column for each person, set layout = "wide".'
    return with_responses(table, "value", mend, request.options)


def _from_pairs(table: Table, request: Request) -> Iterator[Stack]:
    column = table.column("value")
    values = table.numbers([column])[:, 0]
    if np.isnan(values).all():
        return
    table, values = table.take(~np.isnan(values)), values[~np.isnan(values)]
    codes, items = _item_codes(table, [table.column(name) for name in _PAIR], request)
    own, others = np.flatnonzero(codes[:, 0] == codes[:, 1]), np.flatnonzero(codes[:, 0] != codes[:, 1])
    check_pairs(values[others], lambda k: table.place(int(others[k]), column), request)
    check_diagonal(values[own], values[others], lambda k: table.place(int(own[k]), column), request)
    if heading_key(table.headings[column]) in ("similarity", "sim") and not request.high_is_alike:
        warn(
            f"{table.origin}: {table.column_name(column)} is declared as {request.measure}. Check `measure`."
        )
    if not others.size:
        return
    table, values, codes = table.take(others), values[others], codes[others]
    groups = list(row_groups(table, request, list(filter(table.has, DESIGN))))
    check_size(len(groups), max(len(np.unique(codes[rows])) for _, rows in groups), table.origin)
    clashes: list[Indices] = []
    for design, rows in groups:
        used, places = np.unique(codes[rows].ravel(), return_inverse=True)
        pair = pair_index(places[0::2], places[1::2], len(used))
        order = np.lexsort([values[rows], pair])  # so that sums do not depend on the order of the rows
        rows, pair = rows[order], pair[order]
        for k in np.flatnonzero((np.diff(pair) == 0) & (np.diff(values[rows]) != 0))[:1]:
            clashes.append(np.sort(rows[k : k + 2]))
        size = len(used) * (len(used) - 1) // 2
        with np.errstate(invalid="ignore"):
            means = np.bincount(pair, values[rows], size) / np.bincount(pair, minlength=size)
        yield one_rdm(table, design, items[used].tolist(), means)
    for first, second in clashes[:1]:
        people = (
            ""
            if table.has("subject")
            else ' If they are different people\'s, set columns = {subject = "..."}.'
        )
        warn(
            f"{table.origin}: {table.line_name(first)} and {table.line_name(second)} give different values "
            f"for {' and '.join(map(repr, items[codes[first]]))}. Each pair is the mean of its values, in "
            f"either order.{people}"
        )


def _from_coordinates(table: Table, request: Request) -> Iterator[Stack]:
    if request.measure not in _METRICS or request.options.reverse:
        raise InputError(
            f"{table.origin}: coordinates give one of {', '.join(_METRICS)}. Check `measure` and `reverse`."
        )
    columns = [table.column(place, "Check `coordinates`.") for place in request.options.coordinates]
    points = table.numbers(columns)
    check_values(points, lambda row, k: table.place(row, columns[k]), request.options.scale, refuse=False)
    for row, k in np.argwhere(np.isnan(points))[:1]:
        warn(
            f"{table.place(row, columns[k])} has no value. The pairs of an item with no position count as "
            "missing."
        )
    codes, items = _item_codes(table, [table.column("item")], request)
    groups = list(row_groups(table, request, list(filter(table.has, DESIGN))))
    check_size(len(groups), max(len(rows) for _, rows in groups), table.origin)
    for design, rows in groups:
        labels = items[codes[rows, 0]].tolist()
        check_once_each(table, rows, labels)
        yield one_rdm(table, design, labels, pdist(points[rows], _METRICS[request.measure]))
