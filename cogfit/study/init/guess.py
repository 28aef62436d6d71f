"""What one data file seems to hold, as an entry of a study file."""

import re
from pathlib import Path

import numpy as np

from cogfit.errors import InputError
from cogfit.io.containers import is_container, read_variables
from cogfit.io.containers.variables import is_numeric
from cogfit.io.interchange import is_rsatoolbox_hdf5
from cogfit.io.options import TableOptions
from cogfit.io.rdms.meadows import is_meadows, read_meadows
from cogfit.io.tables.opening import open_table
from cogfit.io.tables.row_names import without_row_numbers
from cogfit.io.tables.table import Table
from cogfit.study.init.draft import OPEN_RDM, Draft, is_rdm, numeric_columns
from cogfit.study.init.headed import from_headed
from cogfit.study.spec import UNFILLED


def guess(path: Path) -> Draft:
    """An entry without its path. Raises `InputError` if the file is neither a table nor arrays."""
    if is_meadows(path):
        read_meadows(path, measure="distance")  # refuses any other JSON file
        return Draft("rdm", {"kind": "behavioral", "measure": "distance"}, remarks=["A Meadows export."])
    if is_rsatoolbox_hdf5(path):
        return Draft("rdm", dict(OPEN_RDM), has_subject=True)
    if is_container(path):
        return _from_arrays(path)
    try:
        table = open_table(path, TableOptions(), {})
    except InputError:
        table = open_table(path, TableOptions(header=False), {})
    if not table.origin.headings:
        return _from_bare_table(table, path.stem)
    return from_headed(without_row_numbers(table), path.stem)


def _from_arrays(path: Path) -> Draft:
    variables = read_variables(path)
    arrays = {name: value for name, value in variables.items() if is_numeric(value)}
    structs = [
        name for name, of in variables.items() if isinstance(of, list) and of and isinstance(of[0], dict)
    ]
    rdms = [name for name in structs if "RDM" in variables[name][0]]
    rdms += [name for name, array in arrays.items() if array.squeeze().ndim > 1 and is_rdm(array)]
    matrices = [name for name, array in arrays.items() if array.squeeze().ndim == 2]
    if not (rdms or matrices):
        rdms = [name for name, array in arrays.items() if is_rdm(array)]
    if not (choices := rdms or matrices):
        raise InputError(f"{path} holds neither an RDM nor a matrix of features.")
    draft = Draft("rdm", dict(OPEN_RDM)) if rdms else Draft("features")
    if len(choices) > 1:
        draft.keys["variable"], draft.trial["variable"] = UNFILLED, choices[0]
        draft.notes["variable"] = f"one of {', '.join(choices)}; repeat the entry to use several"
    elif len(variables) > 1:
        draft.keys["variable"] = choices[0]
    return draft


def _from_bare_table(table: Table, stem: str) -> Draft:
    numeric = numeric_columns(table)
    if 3 <= len(numeric) <= 5 and numeric[-1] and not any(numeric[:-1]):
        return _from_bare_list(table, stem)
    values = table.parsed(np.flatnonzero(numeric))[0]
    if not values.size:
        raise InputError(f"{table.origin} has no headings and no numbers.")
    header = {} if all(numeric) else {"header": False}
    return Draft("rdm", OPEN_RDM | header) if is_rdm(values) else Draft("features", header)


def _from_bare_list(table: Table, stem: str) -> Draft:
    """Columns of labels, then a number. Only the file's name tells pairs from one-premise arguments."""
    *labels, _ = (set(cells) for cells in table.cells.T)
    named = re.search("argument|induct", stem, re.IGNORECASE)
    if labels[0] & labels[1] and len(labels) == 2 and not named:
        draft, roles = Draft("rdm", dict(OPEN_RDM)), ["item1", "item2", "value"]
        draft.remarks.append(
            "Taken for pairs. Arguments need [[induction]]: premise1, conclusion and rating."
        )
    elif named or all(own & set().union(*labels[:k], *labels[k + 1 :]) for k, own in enumerate(labels[:-1])):
        draft = Draft("induction")
        roles = [*(f"premise{k}" for k in range(1, len(labels))), "conclusion", "rating"]
    else:
        raise InputError(f"{table.origin} has no headings, so its content cannot be told. Add them.")
    draft.keys |= {"header": False, "columns": {role: k for k, role in enumerate(roles, start=1)}}
    draft.notes["columns"] = "guessed from the order: check"
    return draft
