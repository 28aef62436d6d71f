"""Running a study, and results that display and save."""

import hashlib
import html
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from cogfit.analyses.runner import collect_warnings, run_study
from cogfit.analyses.study import Study
from cogfit.errors import InputError, warn
from cogfit.io.folder import check_folder, read_folder, write_folder
from cogfit.parallel import SERIAL, Progress, Workers, one_thread, open_workers
from cogfit.report.page import ALWAYS_WRITTEN, RESULTS, draw_pictures, render_page, result_files
from cogfit.results import Record
from cogfit.study.load import load_study

AnyPath = str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class Results:
    """What a study found. As the last line of a notebook cell, it shows the report."""

    _record: Record

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by the name of its CSV file."""
        return self._record.tables()

    @property
    def scores(self) -> pd.DataFrame:
        return self.tables["scores"]

    @property
    def parameters(self) -> pd.DataFrame:
        return self.tables["parameters"]

    @property
    def comparisons(self) -> pd.DataFrame:
        return self.tables["comparisons"]

    @property
    def warnings(self) -> tuple[str, ...]:
        """Doubts about the input, and rules that were applied to it."""
        return tuple(self._record.warnings)

    @property
    def failures(self) -> dict[str, str]:
        """The message of each analysis that failed."""
        return {failure.analysis: failure.message for failure in self._record.failures}

    def summary(self) -> str:
        """The findings, as plain text."""
        lines = [self._record.title + (" (simulated data)" if self._record.simulated else "")]
        for section in self._record.sections:
            lines += ["", section.title, *(f"  {finding}" for finding in section.findings)]
        for analysis, message in self.failures.items():
            lines += ["", f"The {analysis} analysis failed: {message}"]
        return "\n".join(lines)

    def to_html(self) -> str:
        """The report, as one page that needs no other file."""
        return render_page(self._record, draw_pictures(self._record))

    def save(self, folder: AnyPath) -> None:
        """Write report.html, results.json, tables/ and figures/: all of them, or none."""
        _save(self._record, Path(folder), SERIAL)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        # Without a base, links inside the frame would lead to the notebook's own address.
        page = html.escape(self.to_html().replace("<head>", '<head><base href="about:srcdoc">', 1))
        return (
            f'<iframe title="cogfit report" srcdoc="{page}" style="width:100%;height:48em;border:0"></iframe>'
        )


def run(
    study: AnyPath,
    out: AnyPath | None = None,
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Results:
    """Run the analyses of a study file, and save the results if `out` names a folder.

    `jobs` is a number of local processes and `scheduler` the address of a Dask scheduler; neither changes a
    result. `progress` is called with a label, the steps done and the steps in all.
    """
    return _results(partial(load_study, Path(study)), run_study, out, open_workers(jobs, scheduler, progress))


def recover(
    study: AnyPath,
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
    from cogfit.analyses.recovery.runner import recover_study

    load, analyse = partial(load_study, Path(study), planned=True), partial(recover_study, runs=runs)
    return _results(load, analyse, out, open_workers(jobs, scheduler, progress))


def _results(
    load: Callable[[], Study],
    analyse: Callable[[Study, Workers, Sequence[str]], Record],
    out: AnyPath | None,
    pool: AbstractContextManager[Workers],
) -> Results:
    if out is not None:
        check_folder(Path(out), ALWAYS_WRITTEN)
    with collect_warnings() as messages:
        loaded = load()
    with pool as workers, one_thread():
        record = analyse(loaded, workers, messages)
        if out is not None:
            _save(record, Path(out), workers)
    for message in record.warnings:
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
