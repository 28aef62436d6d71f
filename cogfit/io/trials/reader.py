"""Readers of ratings: typicality, induction, judged features and covariates; and of category members."""

import ast
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from cogfit.errors import InputError, warn
from cogfit.io.options import RatingOptions, TableOptions, checked
from cogfit.io.spelling import spellings
from cogfit.io.tables.cells import Cells, each_distinct, is_na, is_text
from cogfit.io.tables.design import DESIGN, category_as_block, design_labels, times
from cogfit.io.tables.opening import Source, check_roles, default_name, open_tables
from cogfit.io.tables.planned import NoResponses, with_placeholders
from cogfit.io.tables.selection import Selection
from cogfit.io.tables.table import Table
from cogfit.io.trials.layouts import PREMISES, label_columns, long_form
from cogfit.io.values import check_values, reversed_values
from cogfit.observations import Covariate, Induction, JudgedFeatures, Typicality
from cogfit.observations.labels import label_key, sorted_labels, tidy_label
from cogfit.observations.trials import Trials

Data = TypeVar("Data", bound=Trials)


def read_typicality(
    source: Source, *, name: str | None = None, base: Path = Path(), **options: Any
) -> Typicality:
    """Ratings of how typical items are: item, category, rating [, subject, time, block, group].

    `source` is a path, a pattern such as `{category}/*.csv`, a list of these, or a DataFrame. Paths are
    relative to `base`. The `options` are the fields of `RatingOptions`, described in docs/file-formats.md.
    """
    return _read(Typicality, source, name or default_name(source, "typicality"), base, options)


def read_induction(
    source: Source, *, name: str | None = None, base: Path = Path(), **options: Any
) -> Induction:
    """Strengths of arguments: premise1 [, premise2, ...], conclusion, rating. See `read_typicality`."""
    return _read(Induction, source, name or default_name(source, "induction"), base, options)


def read_judged_features(
    source: Source, *, name: str | None = None, base: Path = Path(), **options: Any
) -> JudgedFeatures:
    """Judgments that items have features: item, feature, value [, time, ...]. See `read_typicality`."""
    return _read(JudgedFeatures, source, name or default_name(source, "judged features"), base, options)


def read_covariate(
    source: Source, *, name: str | None = None, base: Path = Path(), **options: Any
) -> Covariate:
    """One property of items, such as familiarity: item, value. See `read_typicality`."""
    return _read(Covariate, source, name or default_name(source, "covariate"), base, options)


def read_categories(source: Source, *, base: Path = Path(), **options: Any) -> dict[str, tuple[str, ...]]:
    """The members of each category, from the columns item and category. An item may be in several."""
    chosen = checked(TableOptions, options)
    check_roles(chosen, ("item", "category"))
    selection = Selection(chosen)
    tables = [selection.rows(table) for table in open_tables(source, base, chosen, "categories")]
    what = _describe(tables)
    selection.finish(what, sum(map(len, tables)))
    frame = pd.DataFrame(
        {role: np.concatenate([t.labels(t.column(role)) for t in tables]) for role in ("item", "category")}
    )
    for role in frame:
        frame[role] = frame[role].map(spellings(frame[role], what, chosen.aliases))
    return {
        name: sorted_labels(frame["item"][frame["category"] == name])
        for name in sorted_labels(frame["category"])
    }


def _read(kind: type[Data], source: Source, name: str, base: Path, keywords: dict[str, Any]) -> Data:
    options = checked(RatingOptions, keywords)
    own = (*PREMISES, "conclusion") if kind is Induction else kind.labels
    check_roles(options, list(dict.fromkeys([*own, kind.response, *DESIGN, "category"])))
    selection = Selection(options)
    tables = []
    for table in open_tables(source, base, options, name):
        table = table if kind is Typicality else category_as_block(table)
        table = with_placeholders(long_form(table, kind, options, selection), kind.response, options)
        tables.append(selection.rows(table))
    what = _describe(tables)
    selection.finish(what, sum(map(len, tables)))
    tables = [table for table in tables if len(table)]
    frames = [_responses(table, kind, options) for table in tables]
    frame = pd.concat(frames, keys=range(len(frames)))
    if frame.empty:
        raise NoResponses(f"{what}: every {kind.response} is missing. Check `columns` and `missing`.")
    _check_same_design(tables, frames)
    _respell(frame, what, options.aliases)
    if kind is not Covariate:
        _report_repeats(frame, tables, kind)
    _report_missing(tables, frames, kind)
    if options.reverse:
        values = frame[kind.response].to_numpy()
        frame[kind.response] = reversed_values(values, options, values)
    return kind(frame, name)


def _describe(tables: Sequence[Table]) -> str:
    return str(tables[0].origin) + (f" and {len(tables) - 1} more" if len(tables) > 1 else "")


def _responses(table: Table, kind: type[Trials], options: RatingOptions) -> pd.DataFrame:
    """The rows that hold a response, in the standard columns and indexed by their position in the table."""
    labels = label_columns(table, kind)
    response = table.column(kind.response)
    values = table.numbers([response])[:, 0]
    check_values(values, lambda row: table.place(row, response), options.scale, refuse=kind is not Covariate)
    design = [table.column(role) for role in DESIGN if table.has(role)]
    rows = np.flatnonzero(~np.isnan(values))
    if not rows.size:
        return pd.DataFrame(index=rows)
    table = table.take(rows)
    columns: dict[str, Any] = {kind.response: values[rows], "time": times(table, options)}
    for k in [*labels, *design]:
        if table.keys[k] not in ("time", *PREMISES) and (k in labels or any(table.cells[:, k])):
            columns[table.keys[k]] = table.labels(k) if k in labels else design_labels(table, k)
    if kind is Induction:
        columns["premises"] = _premises(table, labels[:-1], columns["conclusion"])
    for k in table.others([*labels, response, *design]):
        if table.keys[k] and table.headings[k] not in columns:
            columns[table.headings[k]] = _extra(table, k)
        elif not table.headings[k] and k > response and table.origin.headings and any(table.cells[:, k]):
            warn(
                f"{table.origin}: {table.column_name(k)} has no heading, so was not read. If it holds the "
                "ends of numbers with decimal commas, put those in quotation marks."
            )
    return pd.DataFrame(columns, index=rows)


def _premises(table: Table, columns: Sequence[int], conclusions: Cells) -> Cells:
    """Tuples of items. After the first premise, NA means none, unless an item is called that."""
    first = table.labels(columns[0])
    if table.keys[columns[0]] == "premises":
        lists = each_distinct(_split_premises, first)
        for row in np.flatnonzero(~lists.astype(bool))[:1]:
            raise InputError(
                f"{table.place(row, columns[0])} holds {first[row][:60]!r}, not a list of premises. Write "
                "them like robin; sparrow, or in columns premise1, premise2."
            )
        return lists
    items = {label_key(label) for label in {*first, *conclusions}}

    def premise(label: str) -> str:
        absent = is_na(label) or label_key(label) in table.origin.missing.texts
        return "" if absent and label_key(label) not in items else label

    later = [each_distinct(premise, table.labels(k, blank=True)) for k in columns[1:]]
    return np.fromiter(
        (tuple(filter(None, row)) for row in zip(first, *later, strict=True)), object, len(table)
    )


def _split_premises(text: str) -> tuple[str, ...]:
    """From `a; b` or `('a', 'b')`. Empty if the text is neither."""
    parts: Any = re.split(r"[;|+]" if re.search(r"[;|+]", text) else ",", text)
    if re.match(r"""[(\[] ?['"0-9)\]]""", text):
        try:
            parts = ast.literal_eval(text)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return ()
    parts = parts if isinstance(parts, list | tuple) else [parts]
    return tuple(label for part in parts if (label := tidy_label(part)))


def _extra(table: Table, column: int) -> Any:
    """A further column: numbers if it holds only numbers, otherwise text."""
    cells = table.cells[:, column]
    if each_distinct(is_text, cells[:100], bool).mean() > 0.5:
        return cells
    try:
        return table.numbers([column])[:, 0]
    except InputError as error:
        warn(f"{error} Until then the column is kept as text.")
        return cells


def _check_same_design(tables: Sequence[Table], frames: Sequence[pd.DataFrame]) -> None:
    filled = [(table, frame) for table, frame in zip(tables, frames, strict=True) if len(frame)]
    for role in DESIGN:
        holders = {role in frame and bool(frame[role].notna().any()): table.origin for table, frame in filled}
        if len(holders) > 1:
            raise InputError(
                f"{holders[True]} has a {role} but {holders[False]} has none. Give every file one."
            )


def _respell(frame: pd.DataFrame, what: str, aliases: Mapping[str, str]) -> None:
    if "premises" in frame:
        spelt = spellings(
            [*(p for cell in frame["premises"] for p in cell), *frame["conclusion"]], what, aliases
        )
        frame["premises"] = each_distinct(
            lambda cell: sorted_labels(map(spelt.__getitem__, cell)), frame["premises"].to_numpy()
        )
        frame["conclusion"] = frame["conclusion"].map(spelt)
    for role in ("item", "category", "block", "feature", "subject", "session", "group"):
        if role in frame and not pd.api.types.is_numeric_dtype(frame[role]):
            own = aliases if role in ("item", "category", "block") else None
            frame[role] = frame[role].map(spellings(frame[role].dropna().tolist(), what, own))


def _report_repeats(frame: pd.DataFrame, tables: Sequence[Table], kind: type[Trials]) -> None:
    keys = [column for column in (*kind.labels, *DESIGN) if column in frame]
    trial = frame.groupby(keys, dropna=False, sort=False).ngroup()
    repeated = trial.duplicated()
    if repeated.any():
        (file, row), (other_file, other_row) = trial.index[trial == trial[repeated].iloc[0]][:2]
        mend = (
            "If they are not real repeats, correct or remove them."
            if "subject" in frame
            else 'If people differ, say who with columns = {subject = "..."} or with {subject} in the path.'
        )
        warn(
            f"{tables[other_file].origin}, {tables[other_file].line_name(other_row)} repeats the "
            f"{' and '.join(kind.labels)} of {tables[file].origin}, {tables[file].line_name(row)} (repeats "
            f"in all: {repeated.sum()}). All were kept. {mend}"
        )


def _report_missing(tables: Sequence[Table], frames: Sequence[pd.DataFrame], kind: type[Trials]) -> None:
    """Blank responses are left out. Those that the user gave a code for need no mention."""
    places = []
    for table, frame in zip(tables, frames, strict=True):
        column = table.column(kind.response)
        rows = np.setdiff1d(np.arange(len(table)), frame.index)
        cells, declared = table.cells[rows, column], table.origin.missing.texts
        blank = rows[
            np.array([is_na(cell) and label_key(cell) not in declared for cell in cells], dtype=bool)
        ]
        places += [(len(blank), table.place(row, column)) for row in blank[:1]]
    if places:
        warn(
            f"{places[0][1]} has no {kind.response}. Such cells were left out: {sum(n for n, _ in places)} "
            "in all."
        )
