"""Any file of rows and columns, or a DataFrame, to a `Table` with the user's options applied."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from cogfit import limits
from cogfit.data.labels import label_key, tidy_label
from cogfit.errors import InputError, warn
from cogfit.io.containers import is_container
from cogfit.io.options import TableOptions
from cogfit.io.packed import check_format
from cogfit.io.paths import Paths, expand
from cogfit.io.tables.cells import NUMERAL, Cells, MissingCodes, as_text, each_distinct, heading_key
from cogfit.io.tables.design import DESIGN
from cogfit.io.tables.headings import split_headings
from cogfit.io.tables.table import Origin, Table
from cogfit.io.tables.text import Row, is_workbook, read_text, sheet_rows, text_rows

Source: TypeAlias = Paths | pd.DataFrame


def open_tables(source: Source, base: Path, options: TableOptions, name: str) -> Iterator[Table]:
    """A table for each file, with all its rows."""
    if isinstance(source, pd.DataFrame):
        yield frame_table(source, options, name)
    else:
        yield from (open_table(found.path, options, found.fields) for found in expand(source, base))


def default_name(source: object, otherwise: str) -> str:
    """The stem of a plain path."""
    stem = Path(source).name.split(".")[0] if isinstance(source, str | Path) else ""
    return stem if stem and not set(stem) & set("*?[{") else otherwise


def check_roles(options: TableOptions, allowed: Collection[str]) -> None:
    """Refuse a misspelt key of `columns` or `constants`, which would otherwise do nothing."""
    for option, names in (("columns", options.columns), ("constants", options.constants)):
        for name in names:
            if heading_key(name) not in allowed:
                raise InputError(
                    f"`{option}` names {name!r}, which these data do not have. Its keys are the standard "
                    f"names: {', '.join(allowed)}."
                )


def open_table(path: Path, options: TableOptions, fields: Mapping[str, str]) -> Table:
    """One file's table. `fields` are further columns with one value each."""
    origin = Origin(str(path), decimal=options.decimal, missing=MissingCodes.of(options.missing))
    rows: Iterable[Row]
    check_format(path)
    if path.suffix.lower() == ".json":
        raise InputError(f"{path} is JSON, but these data need a table. Export them as CSV.")
    if is_container(path):
        raise InputError(f"{path} holds arrays, but these data need a table. Save them as CSV or xlsx.")
    if is_workbook(path):
        rows, sheet = sheet_rows(path, options.sheet)
        origin = replace(origin, sheet=sheet)
    else:
        rows, delimiter = text_rows(read_text(path, options.encoding), path, options.delimiter)
        origin = replace(origin, delimiter=delimiter)
    headings, body = split_headings(_filled(rows, origin, options), origin, options)
    if not body:
        raise InputError(f"{origin} has headings but no data. Check the file, or set `header`.")
    width = max(len(headings), *(len(cells) for _, cells in body))
    cells = np.array([cells + [""] * (width - len(cells)) for _, cells in body], dtype=object)
    return _table(origin, headings, cells, [line for line, _ in body], options, fields)


def frame_table(frame: pd.DataFrame, options: TableOptions, name: str) -> Table:
    """A DataFrame's table. An index that is named, or is not made of integers, becomes the first columns."""
    origin = Origin(f"DataFrame {name!r}", missing=MissingCodes.of(options.missing))
    if frame.empty:
        raise InputError(f"{origin} is empty. Give at least one row.")
    limits.TABLE_CELLS.check(frame.size, origin)
    if options.missing_time is None and "time" in frame and frame["time"].isna().to_numpy().all():
        frame = frame.drop(columns="time")  # how cogfit's own tables say that they have no time
    headings = [as_text(heading) for heading in frame.columns]
    columns = [frame.iloc[:, k] for k in range(frame.shape[1])]
    index = frame.index
    if any(index.names) or not pd.api.types.is_integer_dtype(index) or index.equals(frame.columns):
        levels = [k for k, level in enumerate(index.names) if level is None or level not in frame.columns]
        headings = [as_text(index.names[k]) for k in levels] + headings
        columns = [pd.Series(index.get_level_values(k)) for k in levels] + columns
    named = {
        *DESIGN,
        "item",
        "item1",
        "item2",
        *options.where,
        *options.exclude,
        *map(str, options.columns.values()),
    }
    keys = set(map(heading_key, named))
    cells, numbers = (
        np.empty((len(frame), len(columns)), dtype=object),
        np.full((len(frame), len(columns)), np.nan),
    )
    for k, (heading, column) in enumerate(zip(headings, columns, strict=True)):
        cells[:, k], numbers[:, k] = _typed_cells(
            column, k > 1 and keys.isdisjoint([heading_key(heading), str(k + 1)])
        )
    rows = _filled(enumerate(cells.tolist(), start=1), origin, options)
    lines = [line for line, _ in rows]
    return _table(
        replace(origin, decimal=options.decimal or ".", numbers=numbers),
        headings,
        cells[np.array(lines) - 1],
        lines,
        options,
        {},
    )


def _typed_cells(column: pd.Series, holds_data: bool) -> tuple[Any, Any]:
    """A column's text, and its numbers. Fractions get no text, unless they may be labels and not data."""
    if not isinstance(column.dtype, np.dtype) or column.dtype.kind not in "biuf":
        return list(map(as_text, column.tolist())), np.nan
    values = column.to_numpy()
    fraction = np.zeros(len(values), dtype=bool)
    if holds_data and values.dtype.kind == "f" and not np.isinf(values).any():
        fraction = np.abs(values - values.round()) > 0
    cells = np.empty(len(values), dtype=object)
    cells[fraction] = NUMERAL
    cells[~fraction] = each_distinct(lambda value: as_text(value.item()), values[~fraction])
    return cells, values


def _filled(rows: Iterable[Row], origin: Origin, options: TableOptions) -> list[Row]:
    """The rows that are neither blank nor ignored."""
    lines = {place for place in options.ignore_rows if isinstance(place, int)}
    labels = {label_key(place) for place in options.ignore_rows if isinstance(place, str)}
    kept: list[Row] = []
    width, most = 0, limits.TABLE_CELLS.most
    for line, cells in rows:
        if (
            any(cells)
            and line not in lines
            and not (labels and label_key(next(filter(None, cells))) in labels)
        ):
            kept.append((line, cells))
            width = max(width, len(cells))
            if len(kept) * width > most:
                limits.TABLE_CELLS.check(len(kept) * width, origin)
    if not kept:
        raise InputError(f"{origin} is empty. Check that it is the right file.")
    return kept


def _table(
    origin: Origin,
    headings: list[str],
    cells: Cells,
    lines: list[int],
    options: TableOptions,
    fields: Mapping[str, str],
) -> Table:
    width = cells.shape[1]
    padded = tuple(map(tidy_label, headings)) + ("",) * (width - len(headings))
    table = Table(
        replace(origin, headings=dict(enumerate(padded, start=1)) if headings else {}),
        padded,
        cells,
        np.broadcast_to(np.array(lines, dtype=np.int32)[:, None], cells.shape),
        np.broadcast_to(np.arange(1, width + 1, dtype=np.int32), cells.shape),
        ("",) * width,
    )
    table = _without_ignored(table, options)
    for role, column in [
        (role, table.column(place, "Check `columns`.")) for role, place in options.columns.items()
    ]:
        table = _with_role(table, column, heading_key(role))
    for role, value in {**options.constants, **fields}.items():
        table = _with_constant(table, heading_key(role), as_text(value))
    return table


def _without_ignored(table: Table, options: TableOptions) -> Table:
    """Without blank columns and those in `ignore_columns`."""
    dropped = {k for k, heading in enumerate(table.headings) if not heading and not any(table.cells[:, k])}
    for place in options.ignore_columns:
        found = table.find(place) if isinstance(place, str) else [place - 1][: place <= len(table.headings)]
        if not found:
            warn(f"{table.origin} has no column {place!r} to ignore. Check `ignore_columns`.")
        dropped.update(found)
    if len(dropped) == len(table.headings):
        raise InputError(f"{table.origin} has no column left. Check `ignore_columns`.")
    return table.keep([k for k in range(len(table.headings)) if k not in dropped]) if dropped else table


def _with_role(table: Table, column: int, role: str) -> Table:
    if table.roles[column]:  # one column may play two parts, such as group and time
        return table.added(role, table.cells[:, column], table.lines[:, column], table.columns[:, column])
    return table.named(column, role)


def _with_constant(table: Table, role: str, value: str) -> Table:
    if table.has(role):
        column = table.column(role)
        if len(set(table.cells[:, column])) > 1:
            raise InputError(
                f"{table.origin}: {table.column_name(column)} varies, but `constants` or the path makes the "
                f"{role} {value!r}. Drop one of the two, or list the column in `ignore_columns`."
            )
        table = table.keep([k for k in range(len(table.headings)) if k != column])
    return table.added(role, value)
