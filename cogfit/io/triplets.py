"""The reader of choices among three items."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogfit.arrays import first_of
from cogfit.data import label_key
from cogfit.data.triplets import SHOWN, TripletQuestion, Triplets, check_triplets
from cogfit.errors import InputError, warn, within_memory
from cogfit.io.options import TableOptions, checked
from cogfit.io.tables.cells import Cells, any_number, as_text, each_distinct, is_na, is_number
from cogfit.io.tables.design import Selection, design_labels
from cogfit.io.tables.opening import Source, check_roles, default_name, open_tables
from cogfit.io.tables.table import Table
from cogfit.io.tables.times import report_trial_times, times
from cogfit.io.trials import describe_tables
from cogfit.io.values import spellings

LABELS = (*SHOWN, "choice")
DESIGN = ("subject", "group", "time")
NEVER_BY_CHANCE = 30


class TripletOptions(TableOptions):
    task: TripletQuestion | None = None
    """With "nearest", `item1` is the reference. It has no default, but may be a column."""
    positions: tuple[str | int, ...] = ()
    """If `choice` holds a position or a key, and not a name: what stands for each item that can be chosen."""


@within_memory()
def read_triplets(
    source: Source, *, name: str | None = None, base: Path = Path(), **options: Any
) -> Triplets:
    """Choices among three items: item1, item2, item3, choice [, subject, group, time].

    `choice` names an item. `task` is "odd_one_out", or "nearest" with `item1` as the reference. `source` and
    the other `options` are as for `read_typicality`.
    """
    chosen, name = checked(TripletOptions, options), name or default_name(source, "triplets")
    check_roles(chosen, (*LABELS, *DESIGN, "task"))
    selection = Selection(chosen)
    tables = [selection.rows(table) for table in open_tables(source, base, chosen, name)]
    what = describe_tables(tables)
    selection.finish(what, sum(map(len, tables)))
    tables = [table for table in tables if len(table)]
    task = _task(tables, chosen)
    frame = pd.concat([_trials(table, chosen, task) for table in tables], keys=range(len(tables)))
    if frame.empty:
        raise InputError(f"{what}: every choice is missing. Check `columns` and `missing`.")
    if unanswered := sum(map(len, tables)) - len(frame):
        warn(f"{what}: {unanswered:,} trials have no choice, and were left out.")
    for role in frame:
        if 0 < frame[role].isna().sum() < len(frame):
            lacking = tables[frame[role].isna().idxmax()[0]]
            raise InputError(f"{lacking.origin} has no {role}. Give every file one.")
    for roles in (LABELS, ("subject",), ("group",)):
        if roles[0] in frame:
            labels = [label for role in roles for label in frame[role].unique()]
            spelt = spellings(labels, what, chosen.aliases if roles is LABELS else None)
            frame = frame.assign(**{role: each_distinct(spelt.get, frame[role].to_numpy()) for role in roles})

    def place(row: int) -> str:
        file, line = frame.index[row]
        return f"{tables[file].origin}, {tables[file].line_name(line)}"

    check_triplets(frame, task, place)
    picked = [(frame["choice"] == frame[role]).sum() for role in SHOWN]
    if task == "odd_one_out" and not picked[0] and min(picked[1:]) >= NEVER_BY_CHANCE / 3:
        warn(f'{what}: item1 is never the odd one out. If it is a reference, set task = "nearest".')
    return Triplets(frame.assign(task=task), name)


def _task(tables: list[Table], options: TripletOptions) -> str:
    if options.task:
        return options.task
    stated = {
        label_key(cell)
        for table in tables
        for k in table.find("task")
        for cell in pd.unique(table.cells[:, k])
    }
    if stated not in ({"odd_one_out"}, {"nearest"}):
        raise InputError(
            f'{tables[0].origin}: say what people were asked, with task = "odd_one_out", or task = "nearest" '
            "if they chose which of item2 and item3 is more like item1."
        )
    return stated.pop()


def _trials(table: Table, options: TripletOptions, task: str) -> pd.DataFrame:
    """The answered trials, indexed by their position in the table."""
    shown = [each_distinct(_whole, table.labels(table.column(role))) for role in SHOWN]
    choices = each_distinct(_whole, table.labels(table.column("choice"), blank=True))
    codes = table.origin.missing.texts
    no_answer = each_distinct(lambda text: is_na(text) or label_key(text) in codes, choices, bool)
    if options.positions:
        choices = _at_positions(table, choices, shown[task == "nearest" :], no_answer, options.positions)
    else:
        no_answer &= np.all([choices != items for items in shown], axis=0)
    report_trial_times(table, list(map(table.column, SHOWN)), recurring=False)
    columns = dict(zip(LABELS, (*shown, choices), strict=True))
    for role in ("subject", "group"):
        if table.has(role) and any(table.cells[:, table.column(role)]):
            columns[role] = design_labels(table, table.column(role))
    return pd.DataFrame(columns, dtype=object).assign(time=times(table, options))[~no_answer]


def _whole(text: str) -> str:
    """A column of numbered items is written as 7.0 once one of its cells is missing."""
    return as_text(any_number(text)) if text.endswith(".0") and is_number(text) else text


def _at_positions(
    table: Table, choices: Cells, offered: list[Cells], no_answer: np.ndarray, names: Sequence[str | int]
) -> Cells:
    known = {label_key(str(name)): k for k, name in enumerate(names)}
    if not len(known) == len(names) == len(offered):
        raise InputError(
            f"{table.origin}: `positions` is {list(names)}. Give a different entry for each of "
            f"{', '.join(SHOWN[-len(offered) :])}."
        )
    positions = each_distinct(lambda text: known.get(label_key(text), -1), choices, np.intp)
    if (row := first_of(np.flatnonzero((positions < 0) & ~no_answer))) is not None:
        raise InputError(
            f"{table.place(row, table.column('choice'))} holds {choices[row]!r}, which is not among the "
            f"positions {list(names)}. Correct it or `positions`; or, if it means no answer, set missing = "
            f"[{choices[row]!r}]."
        )
    return np.array(offered)[positions, np.arange(len(choices))]
