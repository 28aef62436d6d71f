"""Running a study's analyses, so that one that fails does not take the others with it."""

import platform
import re
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version

from cogfit._version import __version__
from cogfit.analyses.base import ANALYSES, analysis_module
from cogfit.analyses.study import Study
from cogfit.errors import InputError, InputWarning
from cogfit.parallel import SERIAL, Workers, named_stream
from cogfit.results import Failure, Record, Section

LIBRARIES = ("numpy", "scipy", "pandas", "statsmodels", "rsatoolbox", "nibabel", "matplotlib")


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Gather each distinct `InputWarning`. Other warnings are shown as usual."""
    messages: list[str] = []
    with warnings.catch_warnings():
        warnings.simplefilter("always", InputWarning)
        show = warnings.showwarning

        def route(message: Warning | str, category: type[Warning], *place: object) -> None:
            if not issubclass(category, InputWarning):
                show(message, category, *place)  # type: ignore[arg-type]
            elif str(message) not in messages:
                messages.append(str(message))

        warnings.showwarning = route  # type: ignore[assignment]
        yield messages


def runnable(study: Study) -> list[str]:
    """The analyses that the study asks for, or else all that its data allow."""
    obstacles = {name: analysis_module(name).missing_inputs(study) for name in study.analyses or ANALYSES}
    names = [name for name, obstacle in obstacles.items() if obstacle is None]
    if not names or (study.analyses and len(names) < len(obstacles)):
        reasons = "".join(f"\n  {name}: {obstacle}" for name, obstacle in obstacles.items() if obstacle)
        opening = (
            "`analyses` asks for what the data do not allow" if study.analyses else "No analysis can run"
        )
        raise InputError(f"{opening}. Add the data that are needed, or change the study file:{reasons}")
    return names


def run_study(study: Study, workers: Workers = SERIAL, earlier_warnings: Sequence[str] = ()) -> Record:
    """Every analysis has its own random stream, so adding or removing one leaves the others unchanged."""
    names = runnable(study)
    sections: list[Section] = []
    failures = []
    with collect_warnings() as messages:
        for done, name in enumerate(names):
            if workers.progress:
                workers.progress("Analyses", done, len(names))
            module = analysis_module(name)
            rng = named_stream(study.seed, name)
            try:
                sections += module.run(study, study.options.get(name) or module.Options(), rng, workers)
            except Exception as error:
                failures.append(_failure(name, error))
    if workers.progress:
        workers.progress("Analyses", len(names), len(names))
    if not sections and failures and not any(failure.traceback for failure in failures):
        raise InputError("\n".join(f"{failure.analysis}: {failure.message}" for failure in failures))
    return make_record(study, sections, failures, [*earlier_warnings, *messages])


def make_record(
    study: Study, sections: Sequence[Section], failures: Sequence[Failure], messages: Sequence[str]
) -> Record:
    """The sections, with what is needed to repeat them."""
    return Record(
        title=study.title,
        description=study.description,
        simulated=study.simulated,
        seed=study.seed,
        resamples=study.resamples,
        versions={"cogfit": __version__, "python": platform.python_version()}
        | {library: version(library) for library in LIBRARIES},
        inputs=study.sources,
        warnings=tuple(dict.fromkeys(messages)),
        failures=tuple(failures),
        sections=tuple(sections),
    )


def _failure(analysis: str, error: Exception) -> Failure:
    if isinstance(error, InputError):
        return Failure(analysis=analysis, message=str(error))
    # Results are passed around, so the trace keeps file names but not the user's folders.
    trace = re.sub(r'File ".*[/\\]', 'File "', "".join(traceback.format_exception(error)))
    return Failure(analysis=analysis, message=f"{type(error).__name__}: {error}", traceback=trace)
