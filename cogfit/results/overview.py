"""The verdict table, with which the report and `summary()` open, and the warning about lost cases."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from cogfit.results.digits import alike
from cogfit.results.names import Names
from cogfit.results.record import Section
from cogfit.results.rows import Verdict

MOST_LOST = 0.1
LEADING = ("development", "learning", "square_law")
"""The theory's own predictions, τ and the square law, come before what rivals predict too."""
MOST_STRATA = 3
"""A question that is asked of more groups or times than this gets one line for them all."""


@dataclass(frozen=True)
class Answer:
    """One line of the table, for section number `section`."""

    section: int
    question: str
    about: str
    verdict: str
    quantity: str
    estimate: str
    cases: str
    lossy: bool


def verdicts_in(section: Section) -> list[Verdict]:
    found = []
    for table in (table for table in section.tables if table.name == "verdicts"):
        columns = {
            each.name: each.texts or each.numbers
            for each in table.columns
            if each.name in Verdict.model_fields
        }
        found += [
            Verdict.model_validate(dict(zip(columns, row, strict=True)))
            for row in zip(*columns.values(), strict=True)
        ]
    return found


def leading_first(sections: Sequence[Section]) -> list[tuple[int, Section]]:
    return sorted(enumerate(sections), key=lambda pair: pair[1].analysis not in LEADING)


def answers(sections: Sequence[Section]) -> list[Answer]:
    """The main question of each leading analysis comes first."""
    found = []
    for place, section in leading_first(sections):
        names, asked = Names(section), dict[tuple[str, str, str], list[Verdict]]()
        for row in verdicts_in(section):
            asked.setdefault((row.question, row.data, row.reference), []).append(row)
        for rows in asked.values():
            rows = [row for row in rows if row.block == "all"] or rows
            parts = [rows] if len(rows) > MOST_STRATA else [[row] for row in rows]
            found += [_answer(place, part, names) for part in parts]
    firsts = {answer.section: answer for answer in reversed(found)}
    leading = [answer for place, answer in firsts.items() if sections[place].analysis in LEADING]
    return sorted(found, key=lambda answer: answer not in leading)


def _answer(place: int, rows: Sequence[Verdict], names: Names) -> Answer:
    row, tally = rows[0], Counter(each.verdict for each in rows).most_common()
    estimates = [each.estimate for each in rows if not math.isnan(each.estimate)]
    if len(rows) == 1:
        about, estimate = _about(row), _estimate(row)
    else:
        about = f"{_data(row)}, in {len(rows)} parts"
        estimate = "from {} to {}".format(*alike((min(estimates), max(estimates)))) if estimates else ""
    if len({each.quantity for each in rows}) > 1:
        estimate = ""
    verdict = row.verdict if len(tally) == 1 else ", ".join(f"{word} in {count}" for word, count in tally)
    cases = f"{sum(each.used for each in rows):,} of {sum(each.given for each in rows):,}"
    quantity = names.label(row.quantity) if estimate else ""
    question = names.sentence(row.question)
    return Answer(place, question, about, verdict, quantity, estimate, cases, any(map(_is_lossy, rows)))


def _estimate(row: Verdict) -> str:
    estimate, low, high = alike((row.estimate, row.ci_low, row.ci_high), 1 if abs(row.estimate) >= 10 else 2)
    if math.isnan(row.estimate):
        bounded = math.isfinite(row.ci_low) and row.ci_low != 0, math.isfinite(row.ci_high)
        sides = {
            (True, True): f"between {low} and {high}",
            (True, False): f"above {low}",
            (False, True): f"below {high}",
        }
        return sides.get(bounded, "")
    return estimate if math.isnan(row.ci_low) and math.isnan(row.ci_high) else f"{estimate} [{low}, {high}]"


def _data(row: Verdict) -> str:
    return " and ".join(filter(None, (row.data, row.reference)))


def _about(row: Verdict) -> str:
    block = "" if row.block == "all" else row.block
    time = "" if math.isnan(row.time) else f"time {row.time:g}"
    return ", ".join(filter(None, (_data(row), block, row.group, time)))


def _is_lossy(row: Verdict) -> bool:
    return row.given - row.used > MOST_LOST * row.given


def losses(section: Section) -> list[str]:
    """A sentence for each data set of which over a tenth went unused."""
    worst: dict[str, Verdict] = {}
    for row in sorted(filter(_is_lossy, verdicts_in(section)), key=lambda row: row.used / row.given):
        worst.setdefault(_data(row), row)
    return [_loss(section.analysis.replace("_", " "), row) for row in worst.values()]


def _loss(analysis: str, row: Verdict) -> str:
    used = f"only {row.used:,}" if row.used else "none"
    place = f" in “{_about(row)}”" if _about(row) else ""
    return f"The {analysis} analysis used {used} of the {row.given:,} cases{place}."


def findings(section: Section) -> list[str]:
    """With readable names, and with any loss of data straight after the first."""
    told = list(map(Names(section).sentence, section.findings))
    return [*told[:1], *losses(section), *told[1:]]


def answers_as_text(sections: Sequence[Section]) -> str:
    """Two lines for each answer, so that the table fits a terminal."""
    found = answers(sections)
    width = max((len(answer.verdict) for answer in found if "," not in answer.verdict), default=12)
    lines = []
    for answer in found:
        mixed = "," in answer.verdict
        facts = (
            answer.verdict if mixed else "",
            f"{answer.quantity}: {answer.estimate}".strip(": "),
            f"{answer.cases} cases used",
        )
        lines += [
            f"{'mixed' if mixed else answer.verdict:{width}}  {answer.question}"
            + (f" ({answer.about})" if answer.about else ""),
            f"{'':{width}}  {'; '.join(filter(None, facts))}",
        ]
    return "\n".join(["Verdicts on the theory, with 95% intervals", *lines]) if lines else ""


def findings_as_text(sections: Sequence[Section]) -> str:
    return "\n\n".join(
        "\n".join([section.title, *(f"  {line}" for line in findings(section))]) for section in sections
    )
