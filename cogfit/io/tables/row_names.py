"""What R and pandas add to a table, and other columns that number or describe its rows."""

import re
from collections.abc import Sequence

from cogfit.errors import warn
from cogfit.io.tables.cells import is_text
from cogfit.io.tables.table import Table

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
        if (numbering and _numbers_each_row(table, column)) or (
            role == "item" and _ABOUT_PEOPLE.fullmatch(key)
        ):
            warn(
                f"{table.origin}: {table.column_name(column)} was read as an ordinary {role}. If it only "
                "numbers or describes the rows, list it in `ignore_columns`."
            )
