"""A drafted entry of a study file, and the signs that guesses of every kind go by."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cogfit.io.tables.cells import is_text, yes_or_no
from cogfit.io.tables.table import Table
from cogfit.study.spec import UNFILLED

OPEN_RDM = {"kind": UNFILLED, "measure": UNFILLED}


@dataclass
class Draft:
    """`notes` are comments on `keys`; `remarks` are comments that go above the entry.

    `trial` holds stand-ins for the keys that the user must fill in, so that the file can be read once.
    """

    table: str
    keys: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    trial: dict[str, Any] = field(default_factory=dict)
    has_subject: bool = False
    path_key: str = "path"


def is_rdm(array: Any) -> bool:
    """Whether this is a vector of pairs, or one or more symmetric or triangular matrices."""
    values = np.nan_to_num(np.squeeze(array).astype(float))
    if values.ndim == 1:
        return bool(values.size >= 3 and np.sqrt(8 * values.size + 1).is_integer())
    if values.ndim == 2 and values.shape[0] == values.shape[1]:
        return np.allclose(values, values.T) or not np.triu(values, 1).any() or not np.tril(values, -1).any()
    return bool(values.ndim == 3 and values.shape[1] in (values.shape[0], values.shape[2]))


def numeric_columns(table: Table) -> list[bool]:
    return [not any(map(is_text, cells[:200])) or bool(yes_or_no(cells[:200])) for cells in table.cells.T]
