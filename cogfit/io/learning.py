"""The reader of trial-by-trial logs of learning."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd

from cogfit.arrays import Array
from cogfit.data import Learning, label_key
from cogfit.data.labels import sorted_labels
from cogfit.data.learning import COLUMNS, SEQUENCE
from cogfit.errors import InputError, collect_warnings, warn
from cogfit.io.options import ONE_OR_MORE, TableOptions, checked
from cogfit.io.tables.cells import MissingCodes, any_number, as_text, each_distinct, is_na, is_number, is_text
from cogfit.io.tables.design import Selection, design_labels
from cogfit.io.tables.opening import Source, check_roles, default_name, open_tables
from cogfit.io.tables.table import Table
from cogfit.io.trials import describe_tables, further_column
from cogfit.io.values import spellings


class LearningOptions(TableOptions):
    inputs: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    """The columns that describe the stimulus. Without them, each `item` is an input of its own."""


def read_learning(
    source: Source, *, name: str | None = None, base: Path = Path(), **options: Any
) -> Learning:
    """Choices among labels: subject, trial, label, response [, item, feedback, block, group].

    `label` is the right answer, and `inputs` lists the columns that describe the stimulus. `source` and the
    other `options` are as for `read_typicality`.
    """
    chosen, name = checked(LearningOptions, options), name or default_name(source, "learning")
    check_roles(chosen, COLUMNS)
    selection = Selection(chosen)
    tables = [selection.rows(table) for table in open_tables(source, base, chosen, name)]
    what = describe_tables(tables)
    selection.finish(what, sum(map(len, tables)))
    tables = [table for table in tables if len(table)]
    frame = pd.concat([_trials(table, chosen) for table in tables], keys=range(len(tables)))
    for role in COLUMNS:
        if role in frame and frame[role].isna().any():
            raise InputError(
                f"{tables[frame[role].isna().idxmax()[0]].origin} has no {role}. Give every file one."
            )
        if role in frame and role in (*SEQUENCE, "item"):
            frame[role] = frame[role].map(
                spellings(frame[role], what, chosen.aliases if role == "item" else None)
            )
    frame = frame.assign(**{role: "" for role in SEQUENCE if role not in frame})
    _settle_answers(frame, tables, chosen)
    _check_order(frame, tables)
    return Learning(frame, chosen.inputs, name)


def _trials(table: Table, options: LearningOptions) -> pd.DataFrame:
    if not options.inputs:
        table.column(
            "item", 'Name it with columns = {item = "..."}, or describe stimuli with inputs = [...].'
        )
    used = {role: table.column(role) for role in COLUMNS if role in COLUMNS[:4] or table.has(role)}
    columns: dict[str, Any] = {}
    for role, k in used.items():
        if role in ("trial", "feedback"):
            columns[role] = _numbers(table, k)
        elif role in ("label", "response"):
            columns[role] = each_distinct(_answer, table.labels(k, blank=role == "response"))
        elif role == "subject" or any(table.cells[:, k]):
            columns[role] = design_labels(table, k)
    feedback = columns.get("feedback", np.ones(len(table)))
    if len(rows := np.flatnonzero(~np.isin(feedback, (0, 1)))):
        raise InputError(
            f"{table.place(rows[0], used['feedback'])} holds {feedback[rows[0]]:g}. Give 1 if the label was "
            "shown and 0 if not; or, if the column means something else, list it in `ignore_columns`."
        )
    inputs = {heading: table.column(heading, "Check `inputs`.") for heading in options.inputs}
    for heading, k in inputs.items():
        if heading in COLUMNS or (k in used.values() and k != used.get("item")):
            raise InputError(
                f"`inputs` names {heading!r}, which is not part of the stimulus. Remove or rename it."
            )
        words = each_distinct(is_text, table.cells[:, k], bool)
        columns[heading] = each_distinct(label_key, table.labels(k)) if words.all() else _numbers(table, k)
    for k in table.others([*used.values(), *inputs.values()]):
        if table.keys[k] and table.headings[k] not in (*columns, *COLUMNS):
            with collect_warnings():  # a log's other columns are rarely used, and need not be numbers
                columns[table.headings[k]] = further_column(table, k)
    return pd.DataFrame(columns | {"feedback": feedback == 1})


def _numbers(table: Table, column: int) -> Array:
    values = table.numbers([column])[:, 0]
    if len(rows := np.flatnonzero(np.isnan(values))):
        raise InputError(
            f"{table.place(rows[0], column)} has no value. Fill it in, or list the line in `ignore_rows`."
        )
    return values


def _answer(text: str) -> str:
    """A column of numbered answers is written as 1.0 once one of them is missing."""
    return as_text(any_number(text)) if is_number(text) else text


def _settle_answers(frame: pd.DataFrame, tables: Sequence[Table], options: LearningOptions) -> None:
    """Spell labels and responses alike. A response that is no label is missed if it says so, or else
    refused."""
    spelt = spellings(
        [*frame["label"], *filter(None, frame["response"])], tables[0].origin, options.aliases
    ) | {"": ""}
    frame["label"], frame["response"] = frame["label"].map(spelt), frame["response"].map(spelt)
    codes = MissingCodes.of(options.missing).texts
    for block, rows in frame.groupby("block", sort=False):
        labels, where = sorted_labels(rows["label"]), f" of the block {block!r}" if block else ""
        if len(labels) < 2:
            raise InputError(
                f"{tables[0].origin}: every label{where} is {labels[0]!r}. A choice needs two or more."
            )
        other = rows["response"][~rows["response"].isin(labels)]
        if len(strays := other[[not is_na(text) and label_key(text) not in codes for text in other]]):
            (file, row), text = next(iter(strays.items()))
            raise InputError(
                f"{tables[file].place(row, tables[file].column('response'))} holds {text!r}, but the "
                f"labels{where} are {list(labels[:12])}. Set missing = [{text!r}] if it means no response, "
                f"or map it to a label with aliases = {{{text!r} = {labels[0]!r}}}."
            )
        frame.loc[other.index, "response"] = ""


def _check_order(frame: pd.DataFrame, tables: Sequence[Table]) -> None:
    repeated = frame.duplicated([*SEQUENCE, "trial"])
    if repeated.any():
        (file, row), (subject, trial) = repeated.idxmax(), frame.loc[repeated, ["subject", "trial"]].iloc[0]
        raise InputError(
            f"{tables[file].origin}, {tables[file].line_name(row)} repeats trial {trial:g} of {subject!r}. "
            "Number each person's trials through the whole task. A `block` is a separate task, with a rule "
            "of its own."
        )
    if gaps := int((frame.sort_values("trial").groupby(SEQUENCE)["trial"].diff() > 1).sum()):
        warn(
            f"{tables[0].origin}: the trial numbers skip in {gaps:,} places. Only the trials that are listed "
            "teach the models, so keep the rows of missed trials, with a blank response."
        )
