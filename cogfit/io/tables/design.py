"""The columns that say whose response a row is, and when."""

import numpy as np

from cogfit.arrays import Array
from cogfit.errors import InputError, warn
from cogfit.io.options import TableOptions
from cogfit.io.tables.cells import Cells
from cogfit.io.tables.table import Table

DESIGN = ("subject", "session", "group", "block", "time")


def category_as_block(table: Table) -> Table:
    """Where data have no categories, one from the path or from `constants` names the block."""
    if table.has("category") and not table.has("block") and not table.in_file(table.column("category")):
        return table.named(table.column("category"), "block")
    return table


def design_labels(table: Table, column: int) -> Cells:
    """Whose each row is. R writes NA where it does not know, which would make one more person or group."""
    labels, role = table.labels(column), table.keys[column]
    unknown = (labels == "NA") | (labels == "NaN") | (labels == "#N/A")
    for row in np.flatnonzero(unknown)[: 0 if unknown.all() else 1]:
        warn(
            f"{table.place(row, column)} holds {labels[row]!r}, which was read as the name of a {role}. If "
            f"the {role} is unknown, fill it in, or set exclude = {{{role} = {labels[row]!r}}}."
        )
    return labels


def times(table: Table, options: TableOptions) -> Array:
    """A time for each row, or NaN throughout if the table has no time."""
    if not table.has("time"):
        return np.full(len(table), np.nan if options.missing_time is None else options.missing_time)
    column = table.column("time")
    numbers, texts = table.parsed([column])
    values, text = numbers[:, 0], texts[:, 0]
    if options.missing_time is not None:
        values = np.where(np.isnan(values) & ~text, options.missing_time, values)
    for row in np.flatnonzero(~(values >= 0))[:1]:
        cell = table.cells[row, column]
        code = f"missing = [{cell!r}] and " if text[row] or values[row] < 0 else ""
        raise InputError(
            f"{table.place(row, column)} holds {repr(cell) if cell else 'nothing'}, but a time is a number "
            f"from 0 to inf. Correct it, or set {code}missing_time (inf for adults). If the column is not "
            "an age or a stage of learning, list it in `ignore_columns`."
        )
    return values
