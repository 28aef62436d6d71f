"""Results as one self-contained HTML page: the verdicts, then a paragraph and a figure or two for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from cogfit.report.methods import data_credits, methods_of, references_for
from cogfit.report.pictures import Picture, pictures_of, slug
from cogfit.report.tables import PageTable, section_grids
from cogfit.results import Record, Section
from cogfit.results.glossary import GLOSSARY
from cogfit.results.names import Names, models_in, term_for
from cogfit.results.overview import LEADING, answers, findings, leading_first, losses

OPEN_FINDINGS, OPEN_WORDS, OPEN_WARNINGS = 3, 130, 3
FEW_SECTIONS = 6
"""In a longer report, only the leading analyses show a second figure."""


@dataclass(frozen=True)
class Figure:
    picture: Picture
    caption: str


@dataclass(frozen=True)
class Part:
    """A section as the page shows it. What is `further` starts folded."""

    title: str
    paragraph: Sequence[str]
    further_findings: Sequence[str]
    figures: Sequence[Figure]
    further_figures: Sequence[Figure]
    tables: Sequence[PageTable]
    caveats: Sequence[str]


def filled(template: str, **values: Any) -> str:
    templates = Environment(
        loader=PackageLoader("cogfit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template(template).render(**values)


def render_page(record: Record, pictures: Sequence[Picture] = ()) -> str:
    sections = record.sections
    figures, table = _figures(pictures or pictures_of(sections)), answers(sections)
    parts = [
        _part(section, [each for each in figures if each.picture.section == place], len(sections))
        for place, section in enumerate(sections)
    ]
    lost = {message for section in sections for message in losses(section)}
    return filled(
        "report.html",
        record=record,
        answers=table,
        headlines=[]
        if table
        else [(k, parts[k]) for k, section in leading_first(sections) if section.findings],
        warnings=sorted(record.warnings, key=lambda message: message not in lost),
        open_warnings=OPEN_WARNINGS,
        parts=parts,
        glossary=_glossary(sections),
        methods=methods_of(record),
        references=references_for(record),
        credits=data_credits(record),
        slug=slug,
    )


def _part(section: Section, figures: Sequence[Figure], sections: int) -> Part:
    told = findings(section)
    shown = 1 + len(losses(section))
    most = shown + OPEN_FINDINGS - 1
    while shown < min(len(told), most) and len(" ".join(told[: shown + 1]).split()) <= OPEN_WORDS:
        shown += 1
    seen = 2 if sections <= FEW_SECTIONS or section.analysis in LEADING else 1
    caveats = [each for each in map(Names(section).sentence, section.caveats) if each not in told]
    return Part(
        section.title,
        told[:shown],
        told[shown:],
        figures[:seen],
        figures[seen:],
        section_grids(section),
        caveats,
    )


def _figures(pictures: Sequence[Picture]) -> list[Figure]:
    """A caption is given once."""
    first: dict[str, int] = {}
    figures = []
    for picture in pictures:
        earlier = first.setdefault(picture.chart.caption, picture.number)
        figures.append(
            Figure(picture, f"As Figure {earlier}." if earlier < picture.number else picture.chart.caption)
        )
    return figures


def _glossary(sections: Sequence[Section]) -> list[tuple[str, str, str]]:
    """Each model's name, identifier and meaning."""
    scored = dict.fromkeys(row.model for each in sections for row in each.scores)
    named = {model for section in sections for model in models_in(section)}
    models = [
        *(m for m in GLOSSARY if m in named),
        *(m for m in scored if m not in GLOSSARY and term_for(m).name != m),
    ]
    return [(term_for(model).name, model, term_for(model).meaning) for model in models]
