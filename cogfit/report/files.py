"""The files of a results folder, by relative path."""

from cogfit.io.brain.maps import map_bytes
from cogfit.parallel import SERIAL, Workers
from cogfit.report.page import draw_pictures, render_page, slug
from cogfit.report.tables import to_csv
from cogfit.results import Record

RESULTS = "results.json"
REPORT = "report.html"
ALWAYS_WRITTEN = (RESULTS, REPORT, "tables/scores.csv", "tables/parameters.csv", "tables/comparisons.csv")


def result_files(record: Record, workers: Workers = SERIAL) -> dict[str, bytes]:
    pictures = draw_pictures(record, workers)
    files = {RESULTS: record.model_dump_json().encode(), REPORT: render_page(record, pictures).encode()}
    files |= {f"tables/{slug(name)}.csv": to_csv(frame) for name, frame in record.tables().items()}
    for picture in pictures:
        files |= {f"figures/{picture.stem}.{suffix}": content for suffix, content in picture.files.items()}
    for place, volume in enumerate(volume for section in record.sections for volume in section.volumes):
        stem = slug(volume.name)
        if not stem or f"maps/{stem}.nii.gz" in files:
            stem = f"{stem}-{place + 1}"
        files[f"maps/{stem}.nii.gz"] = map_bytes(volume)
    return files
