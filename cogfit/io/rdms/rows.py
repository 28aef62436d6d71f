"""Which rows of a table belong to which RDM."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from cogfit.arrays import Array, Indices
from cogfit.errors import InputError
from cogfit.io.rdms.stack import Stack
from cogfit.io.rdms.values import Request
from cogfit.io.spelling import spellings
from cogfit.io.tables.cells import as_text, each_distinct
from cogfit.io.tables.design import design_labels, times
from cogfit.io.tables.table import Table


def row_groups(
    table: Table, request: Request, roles: Sequence[str]
) -> Iterator[tuple[dict[str, str], Indices]]:
    """The design of each RDM, and its rows."""
    design = {}
    for role in roles:
        if role == "time":
            design[role] = each_distinct(as_text, times(table, request.options).astype(object))
        elif any(table.cells[:, table.column(role)]):
            labels = design_labels(table, table.column(role))
            design[role] = each_distinct(spellings(labels, table.origin).__getitem__, labels)
    if not design:
        yield {}, np.arange(len(table))
        return
    for rows in pd.DataFrame(design).groupby(list(design), sort=False).indices.values():
        yield {role: labels[rows[0]] for role, labels in design.items()}, rows


def one_rdm(table: Table, design: dict[str, str], items: Sequence[str], values: Array) -> Stack:
    said = [f"{role} {text}" for role, text in design.items() if table.in_file(table.column(role))]
    origin = f"{table.origin} ({', '.join(said)})" if said else str(table.origin)
    return Stack(origin, items, values[None], {role: [text] for role, text in design.items()})


def check_once_each(table: Table, rows: Indices, labels: Sequence[str]) -> None:
    seen: dict[str, int] = {}
    for row, label in zip(rows, labels, strict=True):
        if seen.setdefault(label, row) != row:
            raise InputError(
                f"{table.origin}: {table.line_name(seen[label])} and {table.line_name(row)} both have the "
                f"item {label!r}. Rename or remove one, or name with `columns` what tells them apart: "
                "subject, session or block. A table with a row for each pair needs `columns` to name "
                "item1, item2 and value."
            )
