"""The reader of trial-by-trial logs of learning."""

from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import ConfigDict, Field, StrictBool, StrictInt

from cogfit.arrays import Array, Mask
from cogfit.data import Learning, label_key
from cogfit.data.labels import sorted_labels
from cogfit.data.learning import COLUMNS, RUN, Teaches
from cogfit.errors import InputError, collect_warnings, within_memory
from cogfit.io.learning_checks import check_constant, check_order, doubt_design, doubt_values
from cogfit.io.options import ONE_OR_MORE, TableOptions, checked
from cogfit.io.tables.cells import (
    Cells,
    MissingCodes,
    age_in_years,
    any_number,
    as_text,
    each_distinct,
    is_na,
    is_number,
    is_text,
    unwrapped,
    yes_or_no,
)
from cogfit.io.tables.design import NoResponses, Selection, design_labels
from cogfit.io.tables.opening import Source, check_roles, default_name, open_tables
from cogfit.io.tables.table import Table
from cogfit.io.tables.times import times
from cogfit.io.trials import describe_tables, further_column
from cogfit.io.values import aliased, spellings


class LearningOptions(TableOptions):
    model_config = ConfigDict(populate_by_name=True)

    inputs: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    """The columns that describe the stimulus. Without them, each `item` is an input of its own."""
    covariates: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    """Columns on which ln τ depends. Each has one value for a person's whole block."""
    offered: Annotated[StrictInt | None, Field(ge=2, alias="options")] = None
    """The key `options`. With `correct`: how many answers were offered."""
    teaches: Teaches = "row"
    """Whether feedback on an item shows all its features, or only the one asked about."""
    planned: StrictBool = False
    """Whether the log is a design, with no responses yet."""


@within_memory()
def read_learning(
    source: Source, *, name: str | None = None, base: Path = Path(), **options: Any
) -> Learning:
    """A log with subject and trial [, feedback, block, group, condition], and one of two kinds of answer.

    Choices among labels have label (the right one), response [, question], and an item or `inputs`. Answers
    about the feature table have item, feature, and response (yes or no) or correct. `source` and the other
    `options` are as for `read_typicality`.
    """
    chosen, name = checked(LearningOptions, options), name or default_name(source, "learning")
    check_roles(chosen, [*COLUMNS, "correct", "condition"])
    selection = Selection(chosen)
    tables = [selection.rows(table) for table in open_tables(source, base, chosen, name)]
    what = describe_tables(tables)
    selection.finish(what, sum(map(len, tables)))
    tables = [table for table in tables if len(table)]
    parts = [_trials(table, chosen) for table in tables]
    for role, (table, part) in product([*COLUMNS, "condition"], zip(tables, parts, strict=True)):
        if role not in part and any(role in other for other in parts):
            raise InputError(f"{table.origin} has no {role}. Give every file one.")
    frame = pd.concat(parts, keys=range(len(tables)))
    for role in (*RUN, "item", "question", "feature"):
        aliases = chosen.aliases if role in ("item", "feature") else None
        given = frame[role] if role in frame else pd.Series("", frame.index)
        frame[role] = given.map(spellings(list(filter(None, given.unique())), what, aliases) | {"": ""})
    if "label" in frame:
        _settle_answers(frame, tables, chosen)
    covariates = tuple(dict.fromkeys([*_conditions(frame), *chosen.covariates]))
    covariates = tuple(column for column in covariates if column != "group")
    check_order(frame, tables)
    check_constant(
        frame,
        tables,
        [*RUN, "trial"],
        chosen.inputs or ["item"],
        "trial. Give each stimulus a trial number of its own",
    )
    check_constant(
        frame, tables, RUN, covariates, "run of trials. A covariate has one value for a person's whole block"
    )
    doubt_design(frame, what, list(chosen.inputs or ["item"]), covariates, chosen)
    doubt_values(frame, tables, [*chosen.inputs, *covariates])
    log = Learning(
        frame, chosen.inputs, name, covariates, None if "label" in frame else chosen.offered, chosen.teaches
    )
    if not (chosen.planned or log.answered.any()):
        raise NoResponses(f"{what} has no responses.")
    return log


def _trials(table: Table, options: LearningOptions) -> pd.DataFrame:
    filled = [
        role for role in ("label", "feature") if table.has(role) and any(table.cells[:, table.column(role)])
    ]
    facts = filled == ["feature"] or bool(options.offered and "feature" in filled)
    if facts or not options.inputs:
        table.column(
            "item", 'Name it with columns = {item = "..."}, or describe stimuli with inputs = [...].'
        )
    if not facts:
        table.column(
            "label", "It holds the right answer. A log about the feature table has `feature` instead."
        )
    roles = ["subject", "trial", *filter(table.has, ["feedback"]), "feature" if facts else "label"]
    roles += filter(table.has, ["item", "block", "group", "condition", *([] if facts else ["question"])])
    used = {role: table.column(role) for role in roles}
    columns: dict[str, Any] = {}
    for role, k in used.items():
        if role == "trial":
            columns[role] = _numbers(table, k)
        elif role == "feedback":
            columns[role] = _feedback(table, k)
        elif role == "label":
            columns[role] = _labels(table, k, columns.get("feedback", np.ones(len(table), dtype=bool)))
        elif role == "feature":
            columns[role] = np.where(
                each_distinct(is_na, table.cells[:, k], bool), "", table.labels(k, blank=True)
            )
        elif role == "subject" or any(table.cells[:, k]):
            columns[role] = design_labels(table, k)
    columns |= _responses(table, options, columns.get("feature"))
    for key, heading in [*product(["inputs"], options.inputs), *product(["covariates"], options.covariates)]:
        k = table.column(heading, f"Check `{key}`.")
        if key == "covariates" and heading in ("group", "block", "condition"):
            continue
        if heading in COLUMNS or (k in used.values() and k not in (used.get("item"), used.get("condition"))):
            part = "part of the stimulus" if key == "inputs" else "a covariate"
            raise InputError(f"`{key}` names {heading!r}, which is not {part}. Remove or rename it.")
        columns[heading] = _predictor(table, k, label_key if key == "inputs" else str)
    taken = [table.column(heading) for heading in columns if table.has(heading)]
    for k in table.others(taken):
        if table.keys[k] and table.keys[k] not in COLUMNS:
            with collect_warnings():  # a log's other columns are rarely used, and need not be numbers
                columns[table.headings[k]] = further_column(table, k)
    return pd.DataFrame({"feedback": True} | columns)


def _labels(table: Table, column: int, taught: Mask) -> Cells:
    """A trial that teaches nothing needs no right answer."""
    table.take(taught).labels(column)  # refuses a blank
    labels = each_distinct(_answer, table.labels(column, blank=True))
    known = set(labels[taught])
    return each_distinct(lambda label: "" if is_na(label) and label not in known else label, labels)


def _predictor(table: Table, column: int, spelt: Callable[[str], str]) -> Array | Cells:
    """Words, of which "none" may be one; or numbers, with ages such as 4;6 in years."""
    cells = table.cells[:, column]
    ages = np.isfinite(each_distinct(age_in_years, cells, float))
    if ages.any() and (ages | each_distinct(is_number, cells, bool)).all():
        return times(table.keep([column]).named(0, "time"), TableOptions())
    if each_distinct(lambda cell: is_text(cell) or cell.casefold() == "none", cells, bool).all():
        return each_distinct(spelt, table.labels(column))
    return _numbers(table, column)


def _responses(table: Table, options: LearningOptions, features: Cells | None) -> dict[str, Any]:
    """The column `response`, or `correct`. A row that names no feature only teaches."""
    scored = features is not None and table.has("correct") and (options.offered or not table.has("response"))
    if options.offered and not scored and not options.planned:
        raise InputError(
            f"{table.origin}: `options` goes with the columns item, feature and correct. For a choice among "
            "labels, remove it and give the columns label and response."
        )
    role = "correct" if scored or (options.offered and features is not None) else "response"
    if options.planned:
        return {role: np.full(len(table), np.nan if role == "correct" else "")}
    if not table.has(role):
        raise NoResponses(
            f'{table.origin} has no column "response". Name it with columns = {{response = "..."}}.'
        )
    if features is None:
        return {role: each_distinct(_answer, table.labels(table.column(role), blank=True))}
    if scored and not options.offered:
        raise InputError(
            f"{table.origin} says only whether answers were correct. Set `options` to the number of answers "
            "that were offered, such as options = 2."
        )
    mend = 'Map it with aliases = {"..." = "yes"}, or list it in `missing` if it means no response.'
    values = np.where(features == "", np.nan, _yes_or_no(table, table.column(role), options, mend))
    return {role: values if scored else np.select([values == 1, values == 0], ["yes", "no"], "")}


def _yes_or_no(table: Table, column: int, options: TableOptions, mend: str) -> Array:
    """1, 0, or NaN where there is no answer."""
    codes = MissingCodes.of(options.missing).texts
    aliases = {label_key(old): new for old, new in options.aliases.items()}

    def value(text: str) -> float:
        text = unwrapped(text)
        text = _answer(aliases.get(label_key(text), text))
        if label_key(text) in codes:
            return np.nan
        return float(text) if text in ("0", "1") else (yes_or_no([text]) or [np.inf])[0]

    values = each_distinct(value, table.cells[:, column], float)
    if len(rows := np.flatnonzero(np.isinf(values))):
        place, text = table.place(rows[0], column), table.cells[rows[0], column]
        raise InputError(f"{place} holds {text!r}, which is not yes, no, 1 or 0. {mend}")
    return values


def _feedback(table: Table, column: int) -> Mask:
    mend = (
        "Give 1 if the right answer was shown and 0 if not; or, if the column means something else, list it "
        "in `ignore_columns`."
    )
    values = _yes_or_no(table, column, TableOptions(), mend)
    if len(rows := np.flatnonzero(np.isnan(values))):
        raise InputError(f"{table.place(rows[0], column)} has no value. {mend}")
    return np.asarray(values == 1)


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
    codes, aliases = MissingCodes.of(options.missing).texts, options.aliases

    def answers(responses: pd.Series) -> list[str]:
        return [text for text in sorted_labels(responses) if not is_na(text) and label_key(text) not in codes]

    given = set(map(label_key, answers(frame["response"])))
    if given <= set(map(label_key, aliases)) and not given <= set(map(label_key, frame["label"].unique())):
        # Keys or buttons have names of their own, and button 1 need not be label 1.
        frame["response"], aliases = frame["response"].map(aliased(frame["response"], aliases)), {}
    written = filter(None, [*frame["label"], *frame["response"]])
    spelt = spellings(written, tables[0].origin, aliases) | {"": ""}
    frame["label"], frame["response"] = frame["label"].map(spelt), frame["response"].map(spelt)
    for (block, question), rows in frame.groupby(["block", "question"], sort=False):
        labels = sorted_labels(filter(None, rows["label"]))
        where = f" of the question {question!r}" if question else ""
        where += f" of the block {block!r}" if block else ""
        if len(labels) < 2:
            raise InputError(
                f"{tables[0].origin}: every label{where} is {labels[0] if labels else ''!r}. A choice needs "
                "two or more."
            )
        other = rows["response"][~rows["response"].isin(labels)]
        if len(strays := other[other.isin(answers(other))]):
            (file, row), text = next(iter(strays.items()))
            buttons = answers(rows["response"])
            each = ", ".join(f'"{button}" = "..."' for button in buttons[:12])
            mend = (
                f"If responses are keys or buttons, give the label of every one, with aliases = {{{each}}}."
                if not set(labels) <= set(buttons)
                else f'Or map it to a label with aliases = {{"{text}" = "..."}}.'
            )
            raise InputError(
                f"{tables[file].place(row, tables[file].column('response'))} holds {text!r}, but the "
                f"labels{where} are {list(labels[:12])}. Set missing = [{text!r}] if it means no response. "
                + mend
            )
        frame.loc[other.index, "response"] = ""


def _conditions(frame: pd.DataFrame) -> list[str]:
    """`condition` is a covariate if it holds for whole runs. If trials are numbered afresh in each of a
    person's conditions, those are blocks too."""
    if "condition" not in frame:
        return []
    key = [*RUN, "trial", "question", "feature"]
    if frame.duplicated(key).any() and not frame.duplicated([*key, "condition"]).any():
        frame["block"] = (frame["block"] + " " + frame["condition"].astype(str)).str.strip()
    return ["condition"] if frame.groupby(RUN)["condition"].nunique().max() == 1 else []
