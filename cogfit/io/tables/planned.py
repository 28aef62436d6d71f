"""Files that list a design, and hold no responses yet."""

from collections.abc import Sequence
from dataclasses import replace

from cogfit.errors import InputError
from cogfit.io.options import RatingOptions, RDMOptions
from cogfit.io.tables.table import Table

ResponseOptions = RatingOptions | RDMOptions


class NoResponses(InputError):
    """A file that has no responses, whether by mistake or because the study is only planned."""

    def __init__(self, fault: str) -> None:
        super().__init__(fault)
        self.fault = fault

    def __str__(self) -> str:
        return f"{self.fault} To see what a design with no responses yet could show, use `cogfit recover`."


def with_responses(table: Table, role: str, mend: str, options: ResponseOptions) -> Table:
    """The table with its column of responses named, which a planned design need not have."""
    if table.find(role):
        return table.named(table.column(role, mend), role)
    if options.planned:
        return table.added(role, "")
    try:
        return table.named(table.column(role, mend), role)
    except InputError as error:
        raise NoResponses(str(error)) from None


def with_people(table: Table, fixed: Sequence[int], options: ResponseOptions) -> Table:
    """A table with a column for each person. If all of those are blank, everybody is to do every row."""
    people = table.others(fixed)
    if not people or (table.cells[:, people] != "").any():
        return table
    if not options.planned:
        raise NoResponses(f"{table.origin}: every person's column is blank.")
    cells = table.cells.copy()
    cells[:, people] = "1"
    return replace(table, cells=cells)


def with_placeholders(table: Table, role: str, options: ResponseOptions) -> Table:
    """In a planned design every response is 1, or the top of the scale."""
    if not options.planned:
        return table
    others = [k for k in range(len(table.headings)) if k != table.column(role)]
    return table.keep(others).added(role, f"{options.scale[1]:g}" if options.scale else "1")
