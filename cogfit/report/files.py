"""The files of a results folder."""

import re
from collections.abc import Iterable, Mapping

from cogfit.io.brain.images import map_bytes
from cogfit.report.page import render_page
from cogfit.report.pictures import figure_files, pictures_of, slug
from cogfit.report.tables import to_csv
from cogfit.results import Record
from cogfit.results.record import tables_of

RESULTS = "results.json"
REPORT = "report.html"
SUBFOLDERS = ("tables", "figures", "maps")
ALWAYS_WRITTEN = (
    RESULTS,
    REPORT,
    *(f"tables/{name}.csv" for name in ("scores", "parameters", "comparisons", "verdicts", "dropped")),
)


def may_be_written(names: Iterable[str], analyses: Iterable[str]) -> list[str]:
    """Those of these file names that a run of these analyses could choose, which is known only after it."""
    stems = "|".join(re.escape(_TABLE_STEMS.get(name, name)) for name in analyses)
    forms = [rf"tables/({stems})(_[a-z_]+)?\.csv", r"figures/\d{2,3}-[a-z0-9_-]+\.(svg|png)"]
    if "searchlight" in stems:
        forms.append(r"maps/[a-z0-9_-]+\.nii\.gz")
    return [name for name in names if any(re.fullmatch(form, name) for form in forms)]


_TABLE_STEMS = {"mixed_models": "mixed", "predictions": "predicted"}


def result_files(record: Record, earlier: Mapping[str, bytes] | None = None) -> dict[str, bytes]:
    """Figures among the `earlier` files are not painted again."""
    pictures = pictures_of(record.sections)
    files = {RESULTS: record.model_dump_json().encode(), REPORT: render_page(record, pictures).encode()}
    files |= {f"tables/{slug(name)}.csv": to_csv(frame) for name, frame in tables_of(record.sections).items()}
    files.update(figure_files(pictures, earlier or {}))
    for place, volume in enumerate(volume for section in record.sections for volume in section.volumes):
        stem = slug(volume.name)
        if not stem or f"maps/{stem}.nii.gz" in files:
            stem = f"{stem}-{place + 1}"
        files[f"maps/{stem}.nii.gz"] = map_bytes(volume)
    return files
