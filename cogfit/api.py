"""Running a study, and results that display and save."""

import hashlib
import html
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from cogfit.analyses.recovery.runner import recover_study
from cogfit.analyses.runner import run_study
from cogfit.analyses.study import Study
from cogfit.errors import InputError, collect_warnings, warn, wrong_type
from cogfit.io.folder import check_folder, read_folder, write_folder
from cogfit.parallel import SERIAL, Progress, Workers, one_thread, open_workers
from cogfit.report.page import ALWAYS_WRITTEN, RESULTS, draw_pictures, render_page, result_files
from cogfit.results import Record, Result
from cogfit.study.load import load_study

AnyPath = str | os.PathLike[str]


class Results(Result):
    """What a study found. As the last line of a notebook cell, it shows the report."""

    def __init__(self, record: Record) -> None:
        super().__init__(record.sections, record.warnings)
        self._record = record

    @property
    def failures(self) -> dict[str, str]:
        """The message of each analysis that failed."""
        return {failure.analysis: failure.message for failure in self._record.failures}

    def summary(self) -> str:
        """The findings, as plain text."""
        lines = [self._record.title + (" (simulated data)" if self._record.simulated else "")]
        lines += ["", super().summary()] if self._sections else []
        for analysis, message in self.failures.items():
            lines += ["", f"The {analysis} analysis failed: {message}"]
        return "\n".join(lines)

    def to_html(self) -> str:
        """The report, as one page that needs no other file."""
        return render_page(self._record, draw_pictures(self._record))

    def save(self, folder: AnyPath) -> None:
        """Write report.html, results.json, tables/ and figures/: all of them, or none."""
        _save(self._record, Path(folder), SERIAL)

    def _repr_html_(self) -> str:
        # Without a base, links inside the frame would lead to the notebook's own address.
        page = html.escape(self.to_html().replace("<head>", '<head><base href="about:srcdoc">', 1))
        return (
            f'<iframe title="cogfit report" srcdoc="{page}" style="width:100%;height:48em;border:0"></iframe>'
        )


def run(
    study: Study | AnyPath,
    out: AnyPath | None = None,
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Results:
    """Run the analyses of a `Study` or a study file, and save the results if `out` names a folder.

    `jobs` is a number of local processes and `scheduler` the address of a Dask scheduler; neither changes a
    result. `progress` is called with a label, the steps done and the steps in all.
    """
    return _results(study, run_study, out, open_workers(jobs, scheduler, progress))


def recover(
    study: Study | AnyPath,
    out: AnyPath | None = None,
    *,
    runs: int | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Results:
    """Simulate a study's design from each model and refit: parameter recovery, confusion and power.

    The study needs no responses yet. `runs` is the number of simulated studies behind each figure, and
    overrides that under [recover]. The other arguments are those of `run`.
    """
    workers = open_workers(jobs, scheduler, progress)
    return _results(study, partial(recover_study, runs=runs), out, workers, planned=True)


def _results(
    study: Study | AnyPath,
    analyse: Callable[[Study, Workers], Record],
    out: AnyPath | None,
    pool: AbstractContextManager[Workers],
    planned: bool = False,
) -> Results:
    if out is not None:
        check_folder(Path(out), ALWAYS_WRITTEN)
    issued = study.warnings if isinstance(study, Study) else ()
    if isinstance(study, str | os.PathLike):
        with collect_warnings():
            study = load_study(Path(study), planned)
    elif not isinstance(study, Study):
        raise wrong_type(
            "study", study, "the path of a study file, or a cogfit.Study(features=..., typicality=...)"
        )
    with pool as workers, one_thread():
        record = analyse(study, workers)
        if out is not None:
            _save(record, Path(out), workers)
    for message in record.warnings:
        if message not in issued:
            warn(message)
    return Results(record)


def load_results(path: AnyPath) -> Results:
    """Reopen saved results, from their folder or their results.json."""
    return Results(_read_record(_results_file(Path(path))))


def rebuild_report(path: Path) -> Path:
    """Redraw the page, figures and tables from results.json, which stays as it is. Returns its folder."""
    source = _results_file(path)
    files = result_files(_read_record(source))
    del files[RESULTS]
    write_folder(source.parent, files, keep=[RESULTS])
    return source.parent


def _results_file(path: Path) -> Path:
    return path / RESULTS if path.is_dir() else path


def _read_record(path: Path) -> Record:
    try:
        return Record.from_json(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the folder that `cogfit run` wrote.") from None


def _save(record: Record, folder: Path, workers: Workers) -> None:
    """Results with a failure never take the place of earlier ones: those move to a folder of their own."""
    files = result_files(record, workers)
    earlier = folder / RESULTS
    if record.failures and earlier.is_file() and (content := earlier.read_bytes()) != files[RESULTS]:
        check_folder(folder, ALWAYS_WRITTEN)
        aside = folder / f"earlier-{hashlib.sha256(content).hexdigest()[:8]}"
        write_folder(aside, read_folder(folder))
        warn(f"An analysis failed, so the earlier results are kept in {aside}.")
    write_folder(folder, files)
