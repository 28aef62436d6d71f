"""From a study file to a `Study`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from cogfit.errors import InputError, warn
from cogfit.io.paths import expand
from cogfit.io.tables.planned import NoResponses
from cogfit.models import load_models, models_for
from cogfit.models.protocol import Task
from cogfit.observations import Kind, RDMs, label_key
from cogfit.results import Source
from cogfit.study.data import Study
from cogfit.study.load.doubts import report_doubts
from cogfit.study.load.entries import Loaded, file_sources, load_entry
from cogfit.study.load.spelling import merged_categories, standardised
from cogfit.study.spec import ENTRIES, FileEntry
from cogfit.study.spec.faults import unknown
from cogfit.study.spec.file import Listed, StudyFile, read_study_file


def load_study(path: str | Path, planned: bool = False) -> Study:
    """Check the study file and read everything that it names. Paths in it are relative to its folder.

    If the study may be `planned`, a file with no responses is read as a design, with placeholders.
    """
    path = Path(path)
    file = read_study_file(path)
    settings = file.settings
    data: dict[str, tuple[Any, ...]] = dict.fromkeys(ENTRIES, ())
    sources = list(file_sources([path], path.parent))
    images: list[Any] = []
    for listed, name in zip(file.listed, _names(file.listed), strict=True):
        with _faults_at(listed.place.at()):
            loaded = _load(listed, name, planned)
        data[listed.place.table] += loaded.data
        sources += loaded.sources
        images += loaded.images
    _check_timed_names(data, path)
    models, model_sources = _own_models(file, data["embeddings"])
    with _faults_at(file.top.at("pairs")):
        pairs = settings.pairs and tuple(dict.fromkeys(_pair(pair, data["rdm"]) for pair in settings.pairs))
    study = Study(
        title=settings.title or path.stem,
        seed=settings.seed,
        resamples=settings.resamples,
        description=settings.description,
        simulated=settings.simulated,
        features=data["features"],
        typicality=data["typicality"],
        induction=data["induction"],
        rdms=data["rdm"],
        judged_features=data["judged_features"],
        covariates=data["covariates"],
        embeddings=data["embeddings"],
        images=tuple(images),
        categories=merged_categories(listing.items() for listing in data["categories"]),
        models=models,
        pairs=pairs,
        analyses=settings.analyses and tuple(dict.fromkeys(settings.analyses)),
        options=file.options,
        sources=tuple(dict.fromkeys([*sources, *model_sources])),
    )
    study = standardised(study)
    report_doubts(study)
    return study


def _load(listed: Listed, name: str, planned: bool) -> Loaded:
    if getattr(listed.entry, "planned", False) and not planned:
        raise NoResponses(f"{name!r} is marked as planned. Once it has responses, remove `planned`.")
    try:
        return load_entry(listed, name)
    except NoResponses as error:
        if not planned or listed.place.table == "covariates":
            raise
        warn(f"{name!r} is taken as a planned design, with no responses yet. If it has some: {error.fault}")
        return load_entry(replace(listed, entry=listed.entry.model_copy(update={"planned": True})), name)


@contextmanager
def _faults_at(place: str) -> Iterator[None]:
    """Add the study file's line to a fault that was found further on."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{error}\n  (from {place})") from None


def _names(entries: Sequence[Listed]) -> list[str]:
    """A name given is kept. A default is the entry's first candidate that no other entry could take."""
    given: set[tuple[str, str]] = set()
    for listed in (listed for listed in entries if listed.entry.name):
        if (key := (listed.place.table, label_key(listed.entry.name))) in given:
            raise InputError(
                f"{listed.place.at('name')}: another data set is called {listed.entry.name!r}. Rename "
                'one, or list the files of one data set together, as in path = ["a.csv", "b.csv"].'
            )
        given.add(key)
    candidates = [_candidates(listed) for listed in entries]
    claims = Counter(key for names in candidates for key in set(map(label_key, names)))
    return [
        listed.entry.name or next((name for name in names if claims[label_key(name)] == 1), names[-1])
        for listed, names in zip(entries, candidates, strict=True)
    ]


def _candidates(listed: Listed) -> list[str]:
    entry, table = listed.entry, listed.place.table
    if entry.name:
        return [entry.name]
    paths = entry.path if isinstance(entry, FileEntry) else ()
    if entry.dataset:
        names = [entry.dataset.partition("/")[2], entry.dataset]
    elif len(paths) == 1 and not re.search(r"[*?{\[]", paths[0]):
        file = Path(paths[0].replace("\\", "/").removesuffix(".gz"))
        names = [file.stem, "/".join([*file.parent.parts[-1:], file.stem])]
    else:
        names = [table]
    return [*names, f"{table} {listed.place.number + 1}"]


def _check_timed_names(data: dict[str, tuple[Any, ...]], path: Path) -> None:
    """Different kinds of data may share a name, unless `development` would have to report both under it."""
    tables: dict[str, str] = {}
    for table in ("typicality", "induction", "rdm", "judged_features"):
        for name in (timed.name for timed in data[table] if timed.has_time):
            if (other := tables.setdefault(label_key(name), table)) != table:
                raise InputError(
                    f"{path}: [[{other}]] and [[{table}]] both have timed data called {name!r}. Rename one."
                )


def _own_models(file: StudyFile, embeddings: tuple[Any, ...]) -> tuple[tuple[Any, ...], tuple[Source, ...]]:
    base, patterns = file.top.path.parent, file.settings.models
    with _faults_at(file.top.at("models")):
        paths = [found.path for found in expand(patterns, base)] if patterns else []
        models = tuple(model for path in paths for model in load_models(path))
        for task in get_args(Task):
            models_for(task, models, embeddings)  # refuses names that clash
    return models, file_sources(paths, base)


def _pair(names: tuple[str, str], rdms: Sequence[RDMs]) -> tuple[str, str]:
    """The (neural, behavioral) names as the study spells them, in whichever order they were given."""
    known = {label_key(block.name): block for block in rdms}
    by_kind: dict[Kind, str] = {}
    for name in names:
        if label_key(name) not in known:
            choices = {block.name for block in rdms}
            raise InputError(f"In `pairs`, {unknown('[[rdm]] called', name, choices or ['(none)'])}")
        by_kind[known[label_key(name)].kind] = known[label_key(name)].name
    if by_kind.keys() != {"neural", "behavioral"}:
        raise InputError(
            f"In `pairs`, {names[0]!r} and {names[1]!r} are {' and '.join(by_kind)} data. "
            "Pair one neural data set with one behavioral one."
        )
    return by_kind["neural"], by_kind["behavioral"]
