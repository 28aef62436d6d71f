"""Whether a table is a log of learning, and the keys that it seems to need."""

import re
from typing import Any

import numpy as np
import pandas as pd

from cogfit.io.tables.cells import is_na, yes_or_no
from cogfit.io.tables.table import Table
from cogfit.study.schema import UNFILLED

SYNONYMS = {
    "trial": "trialid trialnumber trialnum trialno trialn trialindex",
    "label": "correctresponse correctanswer correctlabel correctkey truelabel category cat target",
    "response": "resp choice answer key keypress",
    "correct": "accuracy acc iscorrect",
}
MOST_VALUES = 8
"""Of a column that is taken for an input."""
_NO_INPUT = re.compile("correct|acc|error|score|reward|feedback|confiden|block|group|condition|question|^rt")


def learning_keys(table: Table, found: dict[str, int | None]) -> dict[str, Any] | None:
    """None if it is no log. `found` has the columns that seem to hold the subject, item and feature."""
    for role, others in SYNONYMS.items():
        found[role] = next((table.keys.index(k) for k in (role, *others.split()) if k in table.keys), None)
    at = {role: k for role, k in found.items() if k is not None}
    if not {"subject", "trial"} <= set(at):
        return None
    cells = pd.DataFrame(table.cells)
    answers = {text for text in set(cells[at["response"]]) if not is_na(text)} if "response" in at else set()
    keys: dict[str, Any] = {}
    if {"item", "feature"} <= set(at) and not (table.has("label") or table.has("time")):
        if answers and (answers <= {"0", "1"} or yes_or_no(answers)):
            roles = ["item", "feature", "response"]
        elif "correct" in at:
            roles, keys = ["item", "feature", "correct"], {"options": UNFILLED}
        else:
            return None
    elif "label" in at and (_among(cells, at) if answers else table.has("label")):
        roles = ["label", "response", "item"]
        if (inputs := _inputs(table, cells, at)) or "item" not in at:
            keys["inputs"] = inputs or UNFILLED
    else:
        return None
    renamed = [role for role in ("subject", "trial", *roles) if role in at and not table.has(role)]
    return keys | ({"columns": {role: table.headings[at[role]] for role in renamed}} if renamed else {})


def _among(cells: pd.DataFrame, at: dict[str, int]) -> bool:
    """Whether most responses are labels, as ratings of a category are not."""
    label, response = (
        cells[at[role]].str.casefold().str.removesuffix(".0") for role in ("label", "response")
    )
    return bool(response.isin(label.unique()).mean() > 0.5)


def _inputs(table: Table, cells: pd.DataFrame, at: dict[str, int]) -> list[str]:
    """Columns with a few values that go up and down within a person, and are fixed for any named item."""
    inputs = []
    for k in table.others(list(at.values())):
        codes, values = pd.factorize(cells[k])
        if not (table.keys[k] and 2 <= len(values) <= MOST_VALUES) or _NO_INPUT.search(table.keys[k]):
            continue
        steps = pd.Series(codes).groupby(cells[at["subject"]]).diff().dropna()
        fixed = "item" not in at or cells.groupby(at["item"])[k].nunique().max() == 1
        if fixed and np.any(steps < 0) and not any(map(is_na, values)):
            inputs.append(table.headings[k])
    return inputs
