"""Results as one self-contained HTML page, and the files of a results folder."""

import base64
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

from cogfit.io.brain.images import map_bytes
from cogfit.parallel import SERIAL, Workers
from cogfit.plot.figures import render
from cogfit.report.glossary import glossary_for
from cogfit.report.tables import section_grids, to_csv
from cogfit.results import Record
from cogfit.results.record import tables_of


@dataclass(frozen=True)
class Picture:
    """A drawn chart of section number `section`, with its files by suffix."""

    section: int
    number: int
    stem: str
    caption: str
    files: dict[str, bytes]

    @property
    def address(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.files["svg"]).decode()


def slug(text: str) -> str:
    """A short name that is safe for a file on any system."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9_]+", "-", plain.lower())[:70].strip("-")


def draw_pictures(record: Record, workers: Workers = SERIAL) -> list[Picture]:
    charts = [(place, chart) for place, section in enumerate(record.sections) for chart in section.charts]
    drawn = workers.map(render, [chart for _, chart in charts], "Figures")
    return [
        Picture(place, number, slug(f"{number:02d} {chart.name}"), chart.caption, files)
        for number, ((place, chart), files) in enumerate(zip(charts, drawn, strict=True), start=1)
    ]


def render_page(record: Record, pictures: Sequence[Picture]) -> str:
    templates = Environment(
        loader=PackageLoader("cogfit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    methods: dict[str, list[int]] = {}
    for place, section in enumerate(record.sections):
        if section.methods:
            methods.setdefault(section.methods, []).append(place)
    return templates.get_template("report.html").render(
        record=record,
        pictures=pictures,
        grids=[section_grids(section) for section in record.sections],
        methods=methods,
        credits=_credits(record),
        glossary=glossary_for(record.sections),
        slug=slug,
    )


def _credits(record: Record) -> list[str]:
    """Each credit once, with the repository that the files came from."""
    return list(
        dict.fromkeys(
            f"{source.credit.rstrip('.')}. Files from {_repository(source.address)}"
            if source.address
            else source.credit
            for source in record.inputs
            if source.credit
        )
    )


def _repository(address: str) -> str:
    return re.sub(r"https://raw\.githubusercontent\.com/([^/]+/[^/]+)/.*", r"github.com/\1", address)


RESULTS = "results.json"
REPORT = "report.html"
ALWAYS_WRITTEN = (RESULTS, REPORT, "tables/scores.csv", "tables/parameters.csv", "tables/comparisons.csv")


def result_files(record: Record, workers: Workers = SERIAL) -> dict[str, bytes]:
    pictures = draw_pictures(record, workers)
    files = {RESULTS: record.model_dump_json().encode(), REPORT: render_page(record, pictures).encode()}
    files |= {f"tables/{slug(name)}.csv": to_csv(frame) for name, frame in tables_of(record.sections).items()}
    for picture in pictures:
        files |= {f"figures/{picture.stem}.{suffix}": content for suffix, content in picture.files.items()}
    for place, volume in enumerate(volume for section in record.sections for volume in section.volumes):
        stem = slug(volume.name)
        if not stem or f"maps/{stem}.nii.gz" in files:
            stem = f"{stem}-{place + 1}"
        files[f"maps/{stem}.nii.gz"] = map_bytes(volume)
    return files
