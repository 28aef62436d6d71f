"""Ratings in any layout to one row for each response."""

import numpy as np

from cogfit.errors import InputError, warn
from cogfit.io.options import RatingOptions
from cogfit.io.tables.cells import is_text
from cogfit.io.tables.design import DESIGN
from cogfit.io.tables.planned import with_people, with_responses
from cogfit.io.tables.qualtrics import is_qualtrics, session_columns
from cogfit.io.tables.row_names import without_row_numbers
from cogfit.io.tables.selection import Selection
from cogfit.io.tables.table import Table
from cogfit.io.tables.wide import (
    by_person,
    is_summary_name,
    melted,
    numbered_alike,
    with_label_column,
)
from cogfit.observations import Covariate, Induction, JudgedFeatures
from cogfit.observations.labels import label_key
from cogfit.observations.trials import Trials

PREMISES = ("premises", "premise", *(f"premise{k}" for k in range(1, 10)))
PERSON_HEADINGS = ("participant", "participantid", "subjectid", "subj", "pid", "ppt", "responseid")


def label_columns(table: Table, kind: type[Trials]) -> list[int]:
    """The columns that say what was judged. For arguments: the premises, then the conclusion."""
    if kind is Induction:
        names = [
            key for key in table.keys if key.removeprefix("premise").isdecimal() and key.startswith("premise")
        ]
        names = sorted(names, key=lambda key: (len(key), key))
        if "premise1" not in names:
            names = (
                ["premises"]
                if table.has("premises")
                else ["premise" if table.has("premise") else "premise1", *names]
            )
        return [table.column(name) for name in (*names, "conclusion")]
    one_category = (
        'Name it with columns = {category = "..."}, or give one with constants = {category = "..."}.'
    )
    return [table.column(name, one_category if name == "category" else "") for name in kind.labels]


def long_form(table: Table, kind: type[Trials], options: RatingOptions, selection: Selection) -> Table:
    """The table with a column of responses, whatever its layout."""
    if options.layout == "long" or (options.layout is None and table.has(kind.response)):
        table = with_responses(table, kind.response, "", options)
        return _without_summary_rows(table) if kind is Covariate else table
    if options.layout == "people_as_rows":
        return _from_people_as_rows(table, kind, options, selection)
    if is_qualtrics(table.headings) and options.layout is None and kind is not Induction:
        raise InputError(
            f'{table.origin} is from Qualtrics, with a row for each person. Set layout = "people_as_rows".'
        )
    table = without_row_numbers(table)
    if kind is not Induction:
        table = with_label_column(table, "item")
    fixed = _describing(table, kind, selection)
    rest = table.others(fixed)
    if options.layout == "wide" and kind is JudgedFeatures and not table.has("feature"):
        fixed = _settled(table, fixed, "feature", options, selection)
        return melted(_without_summary_rows(table), fixed, table.others(fixed), "feature", kind.response)
    if options.layout == "wide" or numbered_alike(table, rest):
        return by_person(with_people(_without_summary_rows(table), fixed, options), fixed, kind.response)
    if kind is Covariate and len(rest) == 1:
        return _without_summary_rows(table).named(rest[0], kind.response)
    spread = "feature" if kind is JudgedFeatures else "person"
    mend = (
        f'Name it with columns = {{{kind.response} = "..."}}; or, with a column for each {spread}, set '
        'layout = "wide".'
    )
    return with_responses(table, kind.response, mend, options)


def _describing(table: Table, kind: type[Trials], selection: Selection) -> list[int]:
    """The columns that describe a row, rather than hold responses."""
    names = {*kind.labels, *DESIGN, "category", *(PREMISES if kind is Induction else ())}
    selected = selection.columns(table)
    return [k for k, key in enumerate(table.keys) if key in names or k in selected]


def _settled(
    table: Table, fixed: list[int], role: str, options: RatingOptions, selection: Selection
) -> list[int]:
    """Among columns of items, one called `block` or `time` may be an item too. An alias says that it is."""
    chosen, aliased = selection.columns(table), set(map(label_key, options.aliases))
    unsure = [k for k in fixed if k and table.in_file(k) and not table.roles[k] and k not in chosen]
    responses = table.parsed(table.others(fixed))[0]
    responses = responses[np.isfinite(responses)]
    settled = list(fixed)
    for column in unsure if responses.size else ():
        heading, key = table.headings[column], table.keys[column]
        values = table.parsed([column])[0]
        values = values[~np.isnan(values)]
        if key == role or (label_key(heading) in aliased and key not in ("subject", "item")):
            settled.remove(column)
        elif values.size and values.min() >= responses.min() - 1 and values.max() <= responses.max() + 1:
            mend = (
                f"name the right column with columns = {{{key} = 1}}"
                if key in ("subject", "item")
                else f"set aliases = {{{heading!r} = {heading!r}}}"
            )
            warn(
                f"{table.origin}: {table.column_name(column)} was taken for each row's {key}, though it "
                f"looks like the responses. If it is one of the {role}s, {mend}. If not, confirm it with "
                f"columns = {{{key} = {heading!r}}}."
            )
    return settled


def _from_people_as_rows(
    table: Table, kind: type[Trials], options: RatingOptions, selection: Selection
) -> Table:
    if kind is Induction:
        raise InputError(f'{table.origin}: arguments need a row each. Use layout = "long" or "wide".')
    named = next(filter(table.has, ("subject", *PERSON_HEADINGS)), "id" if "id" in table.keys[:2] else None)
    table = without_row_numbers(table, labels_elsewhere=named is not None)
    if named and named != "subject":
        table = table.named(table.column(named), "subject")
    elif not named and (not table.headings[0] or is_text(table.cells[0, 0])):
        table = with_label_column(table, "subject")
    elif not named:
        warn(
            f"{table.origin} has no subject column, so each row is a person and {table.column_name(0)} "
            "is an item. If it names the people, set columns = {subject = 1}."
        )
        table = table.added("subject", [f"row {line}" for line in table.lines[:, 0]])
    unused = set(session_columns(table)) - set(selection.columns(table))
    table = table.keep([k for k in range(len(table.headings)) if k not in unused])
    fixed = _settled(table, _describing(table, kind, selection), "item", options, selection)
    return melted(_without_summary_rows(table, "subject"), fixed, table.others(fixed), "item", kind.response)


def _without_summary_rows(table: Table, role: str = "item") -> Table:
    """Without closing rows such as `Mean` and `SD`."""
    column = table.column(role) if table.has(role) else 0
    end = len(table)
    while end > 1 and is_summary_name(table.cells[end - 1, column]):
        end -= 1
    if end < len(table):
        warn(
            f"{table.place(end, column)}: the rows from {table.cells[end, column]!r} on were taken for "
            "summaries, and left out. If they are data, move them up."
        )
    return table.take(range(end))
