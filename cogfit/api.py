"""Running a whole study, and reopening its results."""

import html
import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path

from cogfit.analyses.resuming import Archive, study_key
from cogfit.analyses.runner import design_study, run_study
from cogfit.analyses.study import Study
from cogfit.errors import InputError, collect_warnings, warn, within_memory, wrong_type
from cogfit.io.folder import check_folder, holding
from cogfit.parallel import Workers, one_thread, open_workers
from cogfit.progress import Progress, working
from cogfit.result import AnyPath, Result
from cogfit.results import Record
from cogfit.results.record import ALWAYS_WRITTEN, RESULTS
from cogfit.study.load import load_study


class Results(Result):
    """The `Result` of a whole study. As the last line of a notebook cell, it shows the report.

    `failures` has the message of each analysis that failed, and `reused` names those that were taken from
    the output folder.
    """

    def __init__(self, record: Record, reused: Sequence[str] = ()) -> None:
        super().__init__(record.sections, record.warnings, record)
        self.failures = {failure.analysis: failure.message for failure in record.failures}
        self.reused = tuple(reused)

    def summary(self) -> str:
        title = self._record.title + (" (simulated data)" if self._record.simulated else "")
        failed = (f"The {analysis} analysis failed: {message}" for analysis, message in self.failures.items())
        return "\n\n".join(filter(None, (title, super().summary(), *failed)))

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
    fresh: bool = False,
) -> Results:
    """Run every analysis that a study asks for, or that its data allow.

    Parameters
    ----------
    study : Study or path
        The data and options, in memory or as a study file.
    out : path, optional
        A folder for the report, tables and figures. A run into it that was interrupted is resumed.
    jobs : int
        The number of local processes, or -1 for one a core. It changes no result.
    scheduler : str, optional
        The address of a Dask scheduler, which then does the work.
    progress : callable, optional
        Called with a label, the steps done and the steps in all, in place of the line that shows progress.
    fresh : bool
        Redo the analyses that were finished in `out`, even if nothing has changed.

    Examples
    --------
    >>> results = cogfit.run("study.toml", "results")
    >>> results.verdicts
    """
    return _perform(run_study, study, out, jobs, scheduler, progress, fresh)


def recover(
    study: Study | AnyPath,
    out: AnyPath | None = None,
    *,
    runs: int | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress | None = None,
    fresh: bool = False,
) -> Results:
    """Simulate a study's design from each model and refit: parameter recovery, confusion and power.

    Parameters
    ----------
    study : Study or path
        A finished study, a pilot, or a design that has no responses yet.
    out : path, optional
        A folder for the report, tables and figures. Simulations that were finished there are reused.
    runs : int, optional
        The number of simulated studies behind each figure. It overrides the one under [recover].
    jobs, scheduler, progress, fresh
        As in `run`.

    Examples
    --------
    >>> cogfit.recover("study.toml", runs=20).summary()
    """
    from cogfit.analyses.recover import recover_study

    def simulate(loaded: Study, workers: Workers, archive: Archive | None) -> Record:
        return recover_study(loaded, workers, runs, archive)

    return _perform(simulate, study, out, jobs, scheduler, progress, fresh, planned=True)


def design(
    study: Study | AnyPath,
    out: AnyPath | None = None,
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress | None = None,
    fresh: bool = False,
) -> Results:
    """Design the experiment that a study's [design_arguments], [design_training] or [design_ages] asks for.

    Parameters
    ----------
    study, out, jobs, scheduler, progress, fresh
        As in `run`.

    Examples
    --------
    >>> cogfit.design("plan.toml").tables["design"]
    """
    return _perform(design_study, study, out, jobs, scheduler, progress, fresh, planned=True)


def _perform(
    work: Callable[[Study, Workers, Archive | None], Record],
    study: Study | AnyPath,
    out: AnyPath | None,
    jobs: int,
    scheduler: str | None,
    progress: Progress | None,
    fresh: bool,
    planned: bool = False,
) -> Results:
    """The folder is held throughout, and is looked at first, since reading can be slow."""
    if not isinstance(study, Study | str | os.PathLike):
        raise wrong_type(
            "study", study, "the path of a study file, or a cogfit.Study(features=..., typicality=...)"
        )
    with nullcontext() if out is None else holding(Path(out)), within_memory():
        if out is not None:
            check_folder(Path(out), ALWAYS_WRITTEN)
        with collect_warnings(), working("Reading the data"):
            loaded = study if isinstance(study, Study) else load_study(Path(study), planned)
        # The files of the user's models count only if a study file has just run them.
        names = [source.path for source in loaded.sources if source.path.endswith(".py")]
        scripts = [] if isinstance(study, Study) else [Path(study).parent / name for name in names]
        archive = None
        if out is not None and (key := study_key(loaded, scripts)):
            archive = Archive(Path(out), key, fresh)
        with open_workers(jobs, scheduler, progress) as workers, one_thread():
            results = Results(work(loaded, workers, archive), archive.reused if archive else ())
        if out is not None:
            results.save(out)
    for message in results._record.warnings:
        if not (isinstance(study, Study) and message in study.warnings):
            warn(message)
    return results


def load_results(path: AnyPath) -> Results:
    """Reopen what a run, or any result's `save`, wrote.

    Parameters
    ----------
    path : path
        The folder, or its results.json.

    Examples
    --------
    >>> cogfit.load_results("results").export("paper")
    """
    source = Path(path, RESULTS) if Path(path).is_dir() else Path(path)
    try:
        return Results(Record.from_json(source.read_bytes(), str(source)))
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}. Give the folder that `cogfit run` wrote.") from None
