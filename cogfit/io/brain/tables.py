"""Tables and arrays of activity patterns: channels, such as neurons or voxels, by item."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogfit import limits
from cogfit.arrays import first_of
from cogfit.data.labels import label_key, sort_key, sorted_labels
from cogfit.data.patterns import Patterns, Recording
from cogfit.errors import InputError, warn
from cogfit.io.brain.files import PatternOptions, chosen_items, declared_items, recording_of, renamed
from cogfit.io.containers import (
    ITEM_VARIABLES,
    NO_LABELS,
    as_labels,
    is_container,
    is_numeric,
    numbered,
    pick_variable,
    read_variables,
)
from cogfit.io.paths import Found, expand
from cogfit.io.tables.cells import MissingCodes
from cogfit.io.tables.design import Selection, times
from cogfit.io.tables.opening import check_roles, frame_table, open_table
from cogfit.io.tables.table import Table
from cogfit.io.tables.wide import check_headings, is_summary_name, with_label_column, without_row_numbers
from cogfit.io.values import check_values, spellings

DESIGN = ("subject", "session", "group", "time", "run")
_CHANNELS = ("channel", "neuron", "unit", "cell", "voxel", "vertex", "electrode", "sensor")
_NOT_CHANNELS = (
    *("trial", "trialnumber", "repetition", "repeat", "rep", "block", "category", "condition", "index", "id"),
    *("onset", "duration", "rt", "accuracy", "correct", "age", "participant", "subj", "sub"),
)

Run = tuple[Recording, str, pd.DataFrame]
"""Whose it is, what tells it from their other runs, and its values: items (which may repeat) × channels."""


def read_pattern_tables(
    options: PatternOptions, base: Path, name: str, held: Mapping[str, Any] | None = None
) -> tuple[dict[Recording, Patterns], tuple[Path, ...]]:
    """Each recording's patterns, and the files read. Without a `run`, each of a person's files is one.

    Patterns that are `held` in memory, by person, take the place of files.
    """
    check_roles(options, (*DESIGN, "item", "channel", "value"))
    selection, read = Selection(options), list[Path]()
    runs: list[Run] = []
    for subject, source in (held or {}).items():
        place = Found(Path(f"{name} {subject}".strip()), {"subject": subject} if subject else {})
        if isinstance(source, pd.DataFrame):
            table = frame_table(source.assign(**place.fields), options, str(place.path))
            runs += _from_table(table, place, options, selection, base, read)
        else:
            runs += _from_container({name: source}, place, options, selection, base, read)
    for file in () if held else expand(options.patterns, base, DESIGN):
        read.append(file.path)
        if is_container(file.path):
            runs += _from_container(read_variables(file.path), file, options, selection, base, read)
        else:
            runs += _from_table(
                open_table(file.path, options, file.fields), file, options, selection, base, read
            )
    spelt = spellings((item for _, _, frame in runs for item in frame.index), repr(name))
    items = chosen_items(sorted_labels(spelt.values()), options, selection, name)
    people: dict[Recording, dict[str, list[pd.DataFrame]]] = {}
    for recording, run, frame in runs:
        people.setdefault(recording, {}).setdefault(run, []).append(frame.rename(index=spelt))
    patterns = {who: _stacked(own, items, name, who) for who, own in people.items()}
    return patterns, tuple(dict.fromkeys(read))


def _stacked(
    runs: dict[str, list[pd.DataFrame]], items: tuple[str, ...], name: str, who: Recording
) -> Patterns:
    """Channels are matched by label. Those that the person never has are not theirs."""
    frames = [pd.concat(runs[run]) for run in sorted(runs, key=sort_key)]
    if any(frame.index.has_duplicates for frame in frames):
        warn(f"In {name!r}, rows for the same item are averaged. A `run` column would keep them apart.")
    channels = sorted_labels(label for frame in frames for label in frame.columns[frame.notna().any()])
    limits.CELLS.check(len(frames) * len(items) * len(channels), name)
    values = [
        frame.groupby(level=0).mean().reindex(index=items, columns=channels).to_numpy() for frame in frames
    ]
    return Patterns(items, np.array(values), f"{name!r} ({who})")


def _from_table(
    table: Table, file: Found, options: PatternOptions, selection: Selection, base: Path, read: list[Path]
) -> Iterator[Run]:
    table = without_row_numbers(table, options.by_position)
    if table.has("run"):  # so that it is never taken for the labels
        table = table.named(table.column("run"), "run")
    channel = next((key for key in _CHANNELS if table.has(key)), None)
    by_row = "item" if not channel else "long" if table.has("item") else "channel"
    by_row = {"wide": "item", "long": "long", "channels_as_rows": "channel", None: by_row}[options.layout]
    unlabelled = bool(options.by_position or (options.items and not table.origin.headings))
    if by_row != "item" and channel:
        table = table.named(table.column(channel), "channel")
    elif by_row != "long" and not unlabelled:
        if not table.origin.headings and not table.has(by_row):
            raise InputError(f"{table.origin} {NO_LABELS}")
        table = with_label_column(table, by_row)
    if unlabelled and by_row == "item" and not table.has("item"):
        table = table.added(
            "item", _fitting(declared_items(options, base, file, len(table), read), len(table), file)
        )
    table = selection.rows(table, later=("item",))
    if not len(table):
        return
    if by_row == "long":
        frame = _long(table)
    else:
        frame = _wide(table, by_row, selection.columns(table))
        if by_row == "channel" and unlabelled:
            count = frame.shape[1]
            frame.columns = _fitting(declared_items(options, base, file, count, read), count, file)
    for (recording, run), rows in _design(table, file, options).items():
        part = frame.iloc[rows]
        if by_row == "long":
            part = _unstacked(part)
        elif by_row == "channel":
            if (row := first_of(np.flatnonzero(part.index.duplicated()))) is not None:
                raise InputError(
                    f"{table.origin}: {table.line_name(rows[row])} repeats the channel {part.index[row]!r}. "
                    "Rename or remove one, or add a `subject` or `run` column."
                )
            part = part.T
        yield recording, run, part.set_axis(renamed(part.index, options)).rename(columns=label_key)


def _long(table: Table) -> pd.DataFrame:
    value = table.column("value")
    frame = pd.DataFrame({key: table.labels(table.column(key)) for key in ("item", "channel")})
    frame["value"] = table.numbers([value])[:, 0]
    check_values(frame["value"].to_numpy(), lambda row: table.place(row, value), None, refuse=False)
    return frame.assign(channel=frame["channel"].map(label_key))


def _unstacked(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each item, and a further one for each time that it is measured again."""
    again = rows.groupby(["item", "channel"]).cumcount()
    return (
        rows.assign(again=again)
        .pivot(index=["item", "again"], columns="channel", values="value")
        .droplevel(1)
    )


def _wide(table: Table, by_row: str, described: Sequence[int]) -> pd.DataFrame:
    """The table's numbers, with the labels of its rows and its headings."""
    design = [table.column(key) for key in (*DESIGN, by_row) if table.has(key)]
    data = table.others([*design, *described])
    if not data:
        raise InputError(f"{table.origin} has no column of activity. Check the file, or set `delimiter`.")
    for column in data if by_row == "item" else ():
        if table.keys[column] in _NOT_CHANNELS or is_summary_name(table.headings[column]):
            raise InputError(
                f"{table.origin}: {table.column_name(column)} does not look like a channel. List it in "
                "`ignore_columns`; or, if it tells runs apart, make it the `run` in `columns`."
            )
    headings = numbered(len(data))
    if table.origin.headings:
        check_headings(table, data, "channel" if by_row == "item" else "item")
        headings = [table.headings[column] for column in data]
    values = table.numbers(data)
    check_values(values, lambda row, k: table.place(row, data[k]), None, refuse=False)
    labels = table.labels(table.column(by_row)) if table.has(by_row) else numbered(len(table))
    for label in filter(is_summary_name, dict.fromkeys([*labels, *headings])):
        warn(
            f"{table.origin}: {label!r} is read as activity. If it is a summary, list it in `ignore_rows` "
            "or `ignore_columns`."
        )
    return pd.DataFrame(
        values, index=[label_key(x) if by_row == "channel" else x for x in labels], columns=headings
    )


def _design(table: Table, file: Found, options: PatternOptions) -> dict[tuple[Recording, str], list[int]]:
    """The rows of each run of each recording."""
    columns = {}
    for key in ("subject", "session", "group", "run"):
        labels = table.labels(table.column(key)) if table.has(key) else [""] * len(table)
        columns[key] = list(map(spellings(labels, table.origin).get, labels))
    rows: dict[tuple[Recording, str], list[int]] = {}
    for row, (subject, session, group, run, time) in enumerate(
        zip(*columns.values(), times(table, options), strict=True)
    ):
        recording = Recording(
            subject or Recording.subject, session or "", group or "", None if np.isnan(time) else float(time)
        )
        rows.setdefault((recording, run or str(file.path)), []).append(row)
    return rows


def _from_container(
    variables: Mapping[str, Any],
    file: Found,
    options: PatternOptions,
    selection: Selection,
    base: Path,
    read: list[Path],
) -> Iterator[Run]:
    """An array of items × channels, or of runs × items × channels."""
    fields = {key: str(value) for key, value in options.constants.items()} | dict(file.fields)
    if not selection.mask({key: np.array([value], dtype=object) for key, value in fields.items()}, 1)[0]:
        return
    key = pick_variable(
        variables, options.variable, lambda _, v: is_numeric(v) and v.squeeze().ndim > 1, file.path
    )
    if not is_numeric(variables[key]) or variables[key].ndim not in (2, 3):
        raise InputError(
            f"{file.path}: {key!r} is not an array of items × channels or of runs × items × channels."
        )
    values = MissingCodes.of(options.missing).blank_out(np.array(variables[key], dtype=float, ndmin=3))
    if options.layout == "channels_as_rows":
        values = values.transpose(0, 2, 1)
    stored = ITEM_VARIABLES if options.items is None and not options.by_position else [str(options.items)]
    labels = next((as_labels(variables[name]) for name in stored if name in variables), None)
    items = _fitting(
        labels or declared_items(options, base, file, values.shape[1], read), values.shape[1], file
    )
    for run, matrix in enumerate(values):
        frame = pd.DataFrame(matrix, index=renamed(items, options), columns=numbered(matrix.shape[1]))
        yield recording_of(fields, file.path), f"{file.path} {run}", frame


def _fitting(items: Sequence[str] | None, count: int, file: Found) -> list[str]:
    if items is None:
        raise InputError(f"{file.path} {NO_LABELS}")
    if len(items) != count:
        raise InputError(
            f"{file.path} holds {count} patterns, but there are {len(items)} items. Give one for each, and "
            "set "
            'layout = "channels_as_rows" if the items run across.'
        )
    return list(items)
