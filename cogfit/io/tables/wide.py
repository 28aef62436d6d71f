"""Tables with a column for each person, item or feature, and the columns that only number their rows."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cogfit import limits
from cogfit.arrays import Array
from cogfit.data.labels import label_key
from cogfit.errors import InputError, warn
from cogfit.io.tables.cells import heading_key, is_number, is_text
from cogfit.io.tables.design import DESIGN
from cogfit.io.tables.table import Table

_SUMMARY = re.compile(
    r"(row|grand|overall)?(mean|average|avg|median|sd|std|stdev|stddev|standarddeviation|se|sem|var|variance"
    r"|nonmissing|count|total|sum|freq|frequency)(rating|score)?"
)
_PERSON = re.compile(r"(p|pp|s|id|sub|subj|subject|participant|person|rater|respondent|child)[0-9]+")
_LAST_COLUMNS = 8


def with_label_column(table: Table, role: str) -> Table:
    """The table, with its first free column in this role unless another has it."""
    if table.has(role):
        return table
    free = [k for k in table.others([]) if not table.roles[k] and table.keys[k] not in (*DESIGN, "category")]
    if not free or _holds_data(table, free[0]):
        raise InputError(
            f"{table.origin} has no column of {role} labels. Add one; or, if numbers name the {role}s, say "
            f"where with columns = {{{role} = 1}}. A matrix without labels needs `items` or `by_position`."
        )
    return table.named(free[0], role)


def _holds_data(table: Table, column: int) -> bool:
    """Numbers pass for labels only as row names with no heading, or if they head the columns too."""
    cells = table.cells[:, column]
    if not all(map(is_number, cells)) or set(cells) <= set(table.headings):
        return False
    return bool(table.headings[column]) or not all(cell.isdecimal() for cell in cells)


def is_summary_name(label: str) -> bool:
    return bool(_SUMMARY.fullmatch(heading_key(label)))


def summarises(values: Array, others: Array, extremes: bool = False) -> bool:
    """Whether `values` (rows,) are, as rounded, a statistic of each row of `others` (rows, columns)."""
    if others.shape[1] < 2:
        return False
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # rows with no values
        statistics = [np.nanmean(others, 1), np.nansum(others, 1)]
        statistics += [np.nanstd(others, 1, ddof=ddof) for ddof in (0, 1)]
        if extremes:
            statistics += [np.nanmin(others, 1), np.nanmax(others, 1), np.isfinite(others).sum(1)]
        digits = next((d for d in range(1, 6) if np.array_equal(values.round(d), values, equal_nan=True)), 6)
        return any(
            np.allclose(values, s, rtol=0, atol=0.51 * 10.0**-digits, equal_nan=True) for s in statistics
        )


def people_columns(table: Table, columns: Sequence[int]) -> list[int]:
    """The columns that hold someone's responses: not the empty ones, nor means and other summaries.

    A summary is known by its heading, or by its values. `Max` may be either a maximum or a person.
    """
    filled = [k for k in columns if any(table.cells[:, k])]
    people = [k for k in filled if not is_summary_name(table.headings[k])]
    if not people:
        return filled if len(filled) == 1 else []
    values = table.parsed(people)[0]
    kept = list(range(len(people)))
    for last in kept[-_LAST_COLUMNS:]:
        short = heading_key(table.headings[people[last]]) in ("n", "m", "min", "max")
        telling = len(np.unique(values[:, last])) >= 5 and not numbered_alike(
            table, [people[0], people[last]]
        )
        earlier = values[:, [k for k in kept if k < last]]
        if (short or telling) and summarises(values[:, last], earlier, short):
            kept.remove(last)
    people = [people[k] for k in kept]
    if summaries := [table.column_name(k) for k in filled if k not in people]:
        warn(
            f"{table.origin}: {', '.join(summaries)} summarise the others, so were not taken for people. "
            "List them in `ignore_columns` to confirm it."
        )
    return people


def item_columns(table: Table, columns: Sequence[int]) -> list[int]:
    """Without summaries. `Mean` may be an item, so its values must show what it is."""
    named = [k for k in columns if is_summary_name(table.headings[k])]
    if not 0 < len(named) < len(columns):
        return list(columns)
    others = table.parsed([k for k in columns if k not in named])[0]
    found = [k for k in named if summarises(table.parsed([k])[0][:, 0], others)]
    for k in found:
        warn(f"{table.origin}: {table.column_name(k)} summarises the other items, so was left out.")
    return [k for k in columns if k not in found]


def numbered_alike(table: Table, columns: Sequence[int]) -> bool:
    """Whether these columns, summaries aside, are headed like P1, P2, P3, and not like age4, age8."""
    keys = [heading_key(table.headings[k]) for k in columns if not is_summary_name(table.headings[k])]
    return len(keys) > 1 and all(map(_PERSON.fullmatch, keys))


def check_headings(table: Table, columns: Sequence[int], role: str) -> None:
    """Refuse a blank or repeated heading."""
    seen: dict[str, int] = {}
    for column in columns:
        key = label_key(table.headings[column])
        if not key:
            raise InputError(
                f"{table.origin}: {table.column_name(column)} has no heading to name its {role}. Give it "
                "one, or list its number in `ignore_columns`."
            )
        if (first := seen.setdefault(key, column)) != column:
            raise InputError(
                f"{table.origin}: {table.column_name(first)} and {table.column_name(column)} name the same "
                f"{role}. Rename one, or list its number in `ignore_columns`."
            )


def melted(table: Table, fixed: Sequence[int], spread: Sequence[int], role: str, response: str) -> Table:
    """A row for each cell of the `spread` columns: the `fixed` ones, its heading as `role`, and itself."""
    if not spread:
        raise InputError(f"{table.origin} has no column of responses. Check `layout` and `ignore_columns`.")
    if role == "subject":  # people need no names
        names = (
            heading or f"column {n}" for heading, n in zip(table.headings, table.columns[0], strict=True)
        )
        table = replace(table, headings=tuple(names))
    check_headings(table, spread, role)
    report_bookkeeping(table, spread, role)
    limits.TABLE_CELLS.check(len(table) * len(spread), table.origin)
    wide = table.keep(spread)
    long = table.keep(fixed).take(np.repeat(np.arange(len(table)), len(spread)))
    lines, columns = wide.lines.ravel(), wide.columns.ravel()
    long = long.added(role, np.tile(np.array(wide.headings, dtype=object), len(table)), lines, columns)
    return long.added(response, wide.cells.ravel(), lines, columns)


def by_person(table: Table, fixed: Sequence[int], response: str) -> Table:
    """The long form of a table whose other columns are people."""
    if table.has("subject"):
        raise InputError(
            f"{table.origin} has a subject, so its columns are not people. Drop `layout`, and name the "
            f'responses with columns = {{{response} = "..."}}.'
        )
    return melted(table, fixed, people_columns(table, table.others(fixed)), "subject", response)


_UNNAMED = re.compile(r"|Unnamed: [0-9.]+|\.\.\.[0-9]+")
_RESAVED_BY_R = re.compile(r"X(\.[0-9]+)?")
_NUMBERING = re.compile(r"(item|stim|stimulus|concept|row|trial)?(id|index|no|nr|num|number)|row|trial|order")
_ABOUT_PEOPLE = re.compile(r"age(years|months)?|sex|gender|education|handedness|condition|duration|consent")


def without_row_numbers(table: Table, labels_elsewhere: bool = False) -> Table:
    """Without the opening columns of integers that pandas and R add each time that they save a table.

    They stay if they are the only labels that the rows have.
    """
    count = 0
    while count + 1 < len(table.others([])) and _numbers_rows(table, count):
        count += 1
    if count and not (labels_elsewhere or table.has("item") or is_text(table.cells[0, count])):
        count -= 1
    return table.keep(range(count, len(table.headings))) if count else table


def _numbers_rows(table: Table, column: int) -> bool:
    heading, cells = table.headings[column], table.cells[:, column]
    if table.roles[column] or not table.origin.headings or not all(cell.isdecimal() for cell in cells):
        return False
    resaved = _RESAVED_BY_R.fullmatch(heading) and column > 0 and _numbers_each_row(table, column)
    return bool(resaved or _UNNAMED.fullmatch(heading))


def _numbers_each_row(table: Table, column: int) -> bool:
    cells = table.cells[:, column]
    return len(set(cells)) == len(cells) > 2 and all(cell.isdecimal() for cell in cells)


def r_spelling(label: str) -> str:
    """The heading that R's `make.names` makes of a label: `polar.bear`, or `X7up`."""
    start = "" if re.match(r"[^\W\d_]|\.(?![0-9])", label) else "X"
    return start + re.sub(r"[^\w.]", ".", label)


def report_bookkeeping(table: Table, columns: Sequence[int], role: str) -> None:
    """Warn of columns, about to be read as data, that seem to number the rows or to describe people."""
    for column in columns:
        key, heading = table.keys[column], table.headings[column]
        numbering = _NUMBERING.fullmatch(key) or (heading and _UNNAMED.fullmatch(heading))
        describing = (
            _ABOUT_PEOPLE.fullmatch(key) if role == "item" else role == "feature" and key == "category"
        )
        if describing or (numbering and _numbers_each_row(table, column)):
            warn(
                f"{table.origin}: {table.column_name(column)} was read as an ordinary {role}. If it only "
                "numbers or describes the rows, list it in `ignore_columns`."
            )
