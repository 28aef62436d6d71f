"""Qualtrics exports, which have up to three rows of headings and open with columns about the session."""

import re

from cogfit.errors import warn
from cogfit.io.tables.cells import heading_key
from cogfit.io.tables.table import Origin, Table
from cogfit.io.tables.text import Row

_ABOUT_THE_SESSION = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|duration\(inseconds\)|finished|responseid|recipient.*"
    r"|externalreference|location(lat|long)itude|distributionchannel|userlanguage|qrecaptchascore"
)


def is_qualtrics(headings: tuple[str, ...] | list[str]) -> bool:
    return {"StartDate", "EndDate", "ResponseId"} <= set(headings)


def with_one_heading_row(rows: list[Row], origin: Origin) -> list[Row]:
    """Without the questions' wording and import codes. A column `Q1_1` takes the text of its statement."""
    if len(rows) < 2 or not is_qualtrics(rows[0][1]):
        return rows
    (line, tags), *body = rows
    headings = list(tags)
    if "startdate" in map(heading_key, body[0][1]):
        for k, (tag, question) in enumerate(zip(tags, body.pop(0)[1], strict=False)):
            if re.fullmatch(r"Q[0-9.]+_[0-9]+", tag) and " - " in question:
                headings[k] = question.rpartition(" - ")[2]
    for tag, heading in [pair for pair in zip(tags, headings, strict=True) if pair[0] != pair[1]][:1]:
        warn(f"{origin}: Qualtrics columns are named after their statements, so {tag} is {heading!r}.")
    return [(line, headings), *(row for row in body if not row[1][0].startswith('{"ImportId"'))]


def session_columns(table: Table) -> list[int]:
    """The columns that Qualtrics adds to the questions."""
    if not is_qualtrics(tuple(table.origin.headings.values())):
        return []
    return [k for k in table.others([]) if _ABOUT_THE_SESSION.fullmatch(table.keys[k])]
