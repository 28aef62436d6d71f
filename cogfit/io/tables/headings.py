"""Finding the table among a file's rows: titles above it, its headings, and notes below it."""

import re
from collections.abc import Collection

import numpy as np

from cogfit.data.labels import label_key
from cogfit.errors import InputError, warn
from cogfit.io.options import TableOptions
from cogfit.io.tables.cells import heading_key, is_number, is_text
from cogfit.io.tables.design import DESIGN
from cogfit.io.tables.table import Origin
from cogfit.io.tables.text import Row

STANDARD_NAMES = {*DESIGN, "item", "item1", "item2", "feature", "value", "rating", "category"}
STANDARD_NAMES |= {"premises", "premise1", "premise2", "conclusion"}
_SEARCHED_ROWS = 50


def split_headings(rows: list[Row], origin: Origin, options: TableOptions) -> tuple[list[str], list[Row]]:
    """The headings (none if the file has none) and the rows of data. No row given is blank."""
    if options.header is False:
        return [], rows
    rows = _uncommented(rows)
    if options.header is None:
        known = STANDARD_NAMES | {
            heading_key(str(name)) for name in options.columns.values() if is_text(str(name))
        }
        top = _first_row(rows, origin, known)
        if _is_data(rows[top][1], rows[top + 1 :], known) and not _counts_columns(rows[top:], origin):
            _check_undeclared(rows[top], origin, options)
            return [], rows[top:]
    elif options.header in (lines := [line for line, _ in rows]):
        top = lines.index(options.header)
    else:
        raise InputError(
            f"{origin}: {origin.row(options.header)} is empty. Set `header` to that of the headings."
        )
    headings = rows[top][1]
    body = rows[top + 1 :]
    if any(map(is_text, headings[1:])):  # files joined end to end repeat their headings
        body, names = [row for row in body if row[1] != headings], set(headings)
        for line, cells in body:
            if cells[0] in names and set(cells) == names and len(names) > 2:
                raise InputError(
                    f"{origin}: {origin.row(line)} repeats the headings in another order. Keep the files "
                    "that were joined apart, and give them as a list or a pattern."
                )
    body = _without_notes(body, origin)
    return _aligned(headings, body, origin), body


def _uncommented(rows: list[Row]) -> list[Row]:
    """`numpy.savetxt` puts `# ` before the headings."""
    if len(rows) < 2 or not rows[0][1][0].startswith("#") or not all(map(is_number, rows[1][1])):
        return rows
    line, (first, *rest) = rows[0]
    headings = rest if first == "#" else [first.removeprefix("# "), *rest]
    return [(line, headings), *rows[1:]] if len(headings) == len(rows[1][1]) > 2 else rows


def _counts_columns(rows: list[Row], origin: Origin) -> bool:
    """Whether the first row is the 0, 1, 2, ... that pandas writes above unnamed columns.

    In a square it is data: the distances from the first of some points along a line.
    """
    line, cells = rows[0]
    width, below = len(cells), len(rows) - 1
    if cells != [str(k) for k in range(width)] or below in (0, width - 1) or width < 4 - (below == width):
        return False
    warn(
        f"{origin}: {origin.row(line)} counts from 0, so was taken for headings. Set header = {line} to "
        "confirm it, or header = false if it holds data."
    )
    return True


def _extent(cells: list[str]) -> int:
    return max(k for k, cell in enumerate(cells, start=1) if cell)


def _first_row(rows: list[Row], origin: Origin, known: Collection[str]) -> int:
    """The row with most standard headings, or else the first that is no title."""
    top = [cells for _, cells in rows[:_SEARCHED_ROWS]]
    hits = [len({heading_key(cell) for cell in cells[:200]}.intersection(known)) for cells in top]
    margin = min(next(k for k, cell in enumerate(cells) if cell) for cells in top)
    width = float(np.median([_extent(cells) for cells in top[len(top) // 2 :]])) - margin

    def is_title(cells: list[str]) -> bool:
        opening = next(cell for cell in cells if cell)
        short = _extent(cells) - margin <= width / 2 or (sum(map(bool, cells)) == 1 and width > 2)
        return is_text(opening) and (short or opening.startswith("# "))

    first = (
        hits.index(max(hits))
        if max(hits) >= 2
        else next((k for k, c in enumerate(top) if not is_title(c)), 0)
    )
    while max(hits) < 2 and first + 2 < len(top) and _is_above_headings(*top[first : first + 3]):
        first += 1
    for line, cells in rows[:first]:
        if not is_title(cells) and any(map(is_number, cells)):
            warn(f"{origin}: {origin.row(line)} is above the headings, so it was not read. See `header`.")
            break
    return first


def _is_above_headings(cells: list[str], second: list[str], third: list[str]) -> bool:
    """Whether a row is a title of several cells, or names groups of the headings that come second."""
    if not all(map(is_text, filter(None, cells + second))):
        return False
    groups, headings = (set(row[1:]) - {""} for row in (cells, second))
    return _extent(cells) < _extent(second) or (len(groups) < len(headings) and any(map(is_number, third)))


def _is_data(cells: list[str], below: list[Row], known: Collection[str]) -> bool:
    """Whether a first row is like the rows below it: mostly numbers, but for labels at its start."""
    first = next((k for k, cell in enumerate(cells) if is_number(cell)), None)
    if first is None or any(heading_key(cell) in known for cell in cells):
        return False
    rest = [cell for cell in cells[first:] if cell]
    if sum(map(is_text, rest)) >= sum(map(is_number, rest)):
        return False
    if not first or len(set(rest)) < len(rest):
        return True
    if set(rest) <= {next(filter(None, row)) for _, row in below} and len(below) >= len(rest):
        return False  # a matrix of numbered items
    if not all(re.fullmatch("[0-9]{1,18}", cell) for cell in rest):
        return True
    if not any(cells[:first]):
        return not any(len(row) >= first and row[first - 1] for _, row in below)
    counts = [int(cell) for cell in rest]
    return not (len(counts) > 3 and counts[0] <= 1 and (np.diff(counts) == 1).all())


def _check_undeclared(row: Row, origin: Origin, options: TableOptions) -> None:
    """A row of numbers is surely data. A label followed by numbers may be headings."""
    by_number = options.columns and all(isinstance(place, int) for place in options.columns.values())
    if any(map(is_text, row[1])) and not by_number:
        raise InputError(
            f"{origin}: {origin.row(row[0])} looks like data, not headings: {row[1][:5]}. If it holds the "
            f"headings, set header = {row[0]}. If there are none, set header = false and give `columns` by "
            "number."
        )


def _without_notes(body: list[Row], origin: Origin) -> list[Row]:
    """Drop closing lines of one cell of text that a blank line sets apart from the table."""
    end = len(body)
    while end and len(filled := [cell for cell in body[end - 1][1] if cell]) == 1 and is_text(filled[0]):
        end -= 1
    if 1 < end < len(body) and body[end][0] - body[end - 1][0] > body[1][0] - body[0][0]:
        warn(f"{origin}: the text from {origin.row(body[end][0])} on was taken for a note, and not read.")
        return body[:end]
    return body


def _aligned(headings: list[str], body: list[Row], origin: Origin) -> list[str]:
    """Allow for R's row names, which have no heading, and refuse other cells beyond the headings."""
    long = [(line, cells) for line, cells in body if any(cells[len(headings) :])]
    if not long:
        return headings
    square = {label_key(cell) for cell in headings} == {label_key(cells[0]) for _, cells in body}
    one_over = all(len(cells) == len(headings) + 1 for _, cells in body)
    if square or (one_over and origin.delimiter != "," and len({cells[0] for _, cells in body}) == len(body)):
        return ["", *headings]
    raise InputError(
        f"{origin}: {origin.row(long[0][0])} has {_extent(long[0][1])} cells, under {len(headings)} "
        "headings. Give each column a heading, and put quotation marks round any cell that holds "
        f"{origin.delimiter!r}; or set `delimiter` or `header`."
    )


def is_qualtrics(headings: tuple[str, ...] | list[str]) -> bool:
    return {"startdate", "enddate", "responseid"} <= set(map(heading_key, headings[:40]))
