"""Running a study's analyses, so that one that fails does not take the others with it."""

import platform
import re
import traceback
from collections.abc import Sequence
from functools import partial

from cogfit._version import __version__
from cogfit.analyses.fingerprints import library_versions
from cogfit.analyses.finished import Archive
from cogfit.analyses.registry import runnable
from cogfit.analyses.study import Study
from cogfit.errors import InputError, collect_warnings, within_memory
from cogfit.parallel import SERIAL, Workers
from cogfit.results import Failure, Record, Section
from cogfit.results.overview import losses


def run_study(study: Study, workers: Workers = SERIAL, archive: Archive | None = None) -> Record:
    """Each analysis is taken from the `archive` if it can be, and is otherwise added to it."""
    chosen = runnable(study)
    sections: list[Section] = []
    failures = []
    with collect_warnings() as messages:
        for done, analysis in enumerate(chosen):
            if workers.progress:
                workers.progress("Analyses", done, len(chosen))
            try:
                analyse = partial(analysis.sections, workers=workers)
                with within_memory():
                    sections += archive.sections(analysis.name, analyse) if archive else analyse(study)
            except Exception as error:
                failures.append(_failure(analysis.name, error))
    if workers.progress:
        workers.progress("Analyses", len(chosen), len(chosen))
    if not sections and failures and not any(failure.traceback for failure in failures):
        raise InputError("\n".join(f"{failure.analysis}: {failure.message}" for failure in failures))
    return make_record(study, sections, failures, messages)


def make_record(
    study: Study, sections: Sequence[Section], failures: Sequence[Failure], messages: Sequence[str]
) -> Record:
    """The sections, with what is needed to repeat them."""
    lost = [message for section in sections for message in losses(section)]
    return Record(
        title=study.title,
        description=study.description,
        simulated=study.simulated,
        seed=study.seed,
        resamples=study.resamples,
        versions={"cogfit": __version__, "python": platform.python_version()} | library_versions(),
        inputs=study.sources,
        warnings=tuple(dict.fromkeys([*study.warnings, *lost, *messages])),
        failures=tuple(failures),
        sections=tuple(sections),
    )


def _failure(analysis: str, error: Exception) -> Failure:
    if isinstance(error, InputError):
        return Failure(analysis=analysis, message=str(error))
    # Results are passed around, so the trace keeps file names but not the user's folders.
    trace = re.sub(r'File ".*[/\\]', 'File "', "".join(traceback.format_exception(error)))
    return Failure(analysis=analysis, message=f"{type(error).__name__}: {error}", traceback=trace)
