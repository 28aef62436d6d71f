"""RDMs from tables that are matrices, with labels or without."""

from collections.abc import Iterator, Sequence

import numpy as np

from cogfit.arrays import Array, Mask
from cogfit.errors import InputError, warn
from cogfit.io.containers.variables import HAS_LABELS, NO_LABELS, given_labels
from cogfit.io.rdms.arrays import array_stack
from cogfit.io.rdms.rows import check_once_each, one_rdm, row_groups
from cogfit.io.rdms.stack import Stack, check_size
from cogfit.io.rdms.values import Request, condensed
from cogfit.io.spelling import spellings
from cogfit.io.tables.cells import is_text
from cogfit.io.tables.design import DESIGN
from cogfit.io.tables.row_names import r_spelling, without_row_numbers
from cogfit.io.tables.table import Table
from cogfit.io.tables.wide import (
    check_headings,
    is_summary_name,
    with_label_column,
)
from cogfit.observations.labels import label_key, near_misses


def from_numbers(table: Table, request: Request) -> Stack:
    """A matrix or condensed RDMs whose labels are in the options."""
    table = without_row_numbers(table, labels_elsewhere=True)
    columns = table.others([])
    if all(map(is_text, table.cells[:, 0])):
        raise InputError(
            f"{table.origin} has labels in {table.column_name(0)}. Drop `items` and `by_position`, or list "
            "the column in `ignore_columns`."
        )
    values, items = table.numbers(columns), given_labels(request.options.items, request.base)
    own, given = [label_key(table.headings[k]) for k in columns], list(map(label_key, items or ()))
    if own != given and set(own) == set(given):
        raise InputError(f"{table.origin} {HAS_LABELS}")
    size, filled = len(values), table.cells[:, columns] != ""
    if values.shape == (size, size) and size > 1:
        _check_padded(table, filled)
        triangle = not (np.triu(filled, 1).any() and np.tril(filled, -1).any())
        if triangle and (len(items) == size + 1 if items else np.ptp(np.diagonal(values)) > 0):
            return _from_strict_triangle(table, columns, values, items, request)
        if (
            items is None
            and np.diff(table.columns[0, columns]).max() > 1
            and np.diff(table.lines[:, 0]).max() > 1
        ):
            warn(
                f"{table.origin} has blank rows and columns, which were not counted as items. Fill them "
                "with NA."
            )
    stack = array_stack(
        values, str(table.origin), items, request, lambda row, k: table.place(row, columns[k])
    )
    return _with_constants(stack, table, request)


def _check_padded(table: Table, filled: Mask) -> None:
    """An upper triangle whose rows all start at the left would put each value under the wrong item."""
    size = len(filled)
    if any(size + k > 1 and np.array_equal(filled, np.tri(size, k=k, dtype=bool)[::-1]) for k in (0, -1)):
        raise InputError(
            f"{table.origin}: the rows of an upper triangle must start with blank cells. Add them."
        )


def _from_strict_triangle(
    table: Table, columns: Sequence[int], values: Array, items: list[str] | None, request: Request
) -> Stack:
    """Without its diagonal, a triangle of n items fills n − 1 rows and columns."""
    down = int(np.isnan(values[np.triu_indices(len(values), 1)]).all())
    whole = np.pad(values, ((down, 1 - down), (1 - down, down)), constant_values=np.nan)
    stack = array_stack(
        whole, str(table.origin), items, request, lambda r, k: table.place(r - down, columns[k - 1 + down])
    )
    return _with_constants(stack, table, request)


def _with_constants(stack: Stack, table: Table, request: Request) -> Stack:
    roles = [role for role in DESIGN if table.has(role) and not table.in_file(table.column(role))]
    design, _ = next(row_groups(table, request, roles))
    return stack.described(**{role: [text] * len(stack) for role, text in design.items()})


def from_matrices(table: Table, request: Request, described: Sequence[int]) -> Iterator[Stack]:
    """Labelled square matrices, one below the other if columns such as `subject` tell them apart."""
    table = without_row_numbers(table, _only_columns_labelled(table))
    has_row_labels = is_text(table.cells[0, 0]) or len(table.others([])) != len(table) or table.has("item")
    if request.options.layout == "condensed" or not (table.origin.headings or is_text(table.cells[0, 0])):
        raise InputError(f"{table.origin} {NO_LABELS}")
    if not has_row_labels and table.headings[0]:  # as R and pandas save a matrix without its row names
        table = table.added("item", [table.headings[k] for k in table.others([])], table.lines[:, 0], 0)
    table = with_label_column(table, "item")
    labels = table.labels(table.column("item"))
    keys = set(map(label_key, labels))
    is_item = [
        table.in_file(k) and not table.roles[k] and label_key(h) in keys for k, h in enumerate(table.headings)
    ]
    roles = [role for role in DESIGN if table.has(role) and not is_item[table.column(role)]]
    columns = table.others([*map(table.column, ["item", *roles]), *(k for k in described if not is_item[k])])
    for design, rows in row_groups(table, request, roles):
        yield one_rdm(table, design, *_matrix(table.take(rows), columns, request))


def _only_columns_labelled(table: Table) -> bool:
    """Whether the rows are merely counted, beside a square whose headings are words."""
    cells = table.cells[:, 0].tolist()
    counted = cells in ([str(k + start) for k in range(len(cells))] for start in (0, 1))
    spelt = {*cells, *map(r_spelling, cells)} if counted else set()
    return counted and len(table.others([0])) == len(cells) and spelt.isdisjoint(table.headings)


def _matrix(table: Table, columns: Sequence[int], request: Request) -> tuple[list[str], Array]:
    """The items and pairs of one matrix, its columns matched to its rows by label."""
    down = list(table.labels(table.column("item")))
    across = [table.headings[k] for k in columns] if table.origin.headings else down[: len(columns)]
    by_r = {r_spelling(label): label for label in down}
    if len(by_r) == len(down) and set(across) == set(by_r):
        across = [by_r[heading] for heading in across]
    spelt = spellings([*down, *across], table.origin, request.options.aliases)
    down, across = [spelt[label] for label in down], [spelt[label] for label in across]
    check_once_each(table, np.arange(len(table)), down)
    if table.origin.headings and len(set(across) - {""}) < len(across):
        check_headings(table, columns, "item")
    if len(set(across)) != len(columns):
        raise InputError(
            f"{table.origin} has {len(columns)} columns for {len(set(across))} items. Check `aliases` and "
            "`header`."
        )
    if down == across:
        _check_padded(table, table.cells[:, columns] != "")
    values = table.numbers(columns)
    items = list(dict.fromkeys([*down, *across]))
    check_size(1, len(items), table.origin)
    place = {item: k for k, item in enumerate(items)}
    column_of = {place[item]: column for item, column in zip(across, columns, strict=True)}
    matrix = np.full((len(items), len(items)), np.nan)
    matrix[: len(down), list(column_of)] = values
    _check_same_items(table, down, across, matrix)
    return items, condensed(matrix, lambda row, k: table.place(row, column_of[k]), request)


def _check_same_items(table: Table, down: list[str], across: list[str], matrix: Array) -> None:
    """Rows and columns hold the same items, though one triangle may leave out its empty row and column."""
    lone = sorted(set(down) ^ set(across))
    given = ~np.isnan(matrix)
    one_triangle = len(lone) <= 2 and np.array_equal(given ^ given.T, ~np.eye(len(given), dtype=bool))
    for label in () if one_triangle and len(down) > 1 and not given.trace() else lone[:1]:
        side, other, rest = ("row", "column", across) if label in down else ("column", "row", down)
        close = near_misses(label, set(lone) & set(rest))
        mend = (
            f"If it is {close[0]!r}, spell them alike."
            if close
            else f"List it in `ignore_{side}s`."
            if is_summary_name(label)
            else "A matrix has the same items both ways. For pairs, give item1, item2 and value in `columns`."
        )
        raise InputError(f"{table.origin}: {label!r} names a {side} but no {other}. {mend}")
