"""From a study file to a `Study`."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from cogfit import io
from cogfit.analyses.doubts import report_doubts
from cogfit.analyses.study import Study, merged_categories, standardised
from cogfit.data import Kind, RDMs, label_key
from cogfit.data.labels import sort_key
from cogfit.data.trials import Trials
from cogfit.datasets.catalog import find_part
from cogfit.datasets.download import checksum, fetch
from cogfit.errors import InputError, warn
from cogfit.io.paths import expand
from cogfit.io.tables.design import NoResponses
from cogfit.models import load_models, models_for
from cogfit.models.learner import Task
from cogfit.results import Source
from cogfit.study.file import Listed, StudyFile, read_study_file
from cogfit.study.schema import ENTRIES, Entry, FileEntry, PatternEntry, RDMEntry, unknown


@dataclass(frozen=True)
class Loaded:
    """One data set, or an RDM's blocks or regions; the files read; any images, for a searchlight."""

    data: tuple[Any, ...]
    sources: tuple[Source, ...]
    images: tuple[Any, ...] = ()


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


def file_sources(files: Iterable[Path], base: Path) -> tuple[Source, ...]:
    """Paths are kept relative to the study file, so that results do not show the user's folders."""
    ways = {file: Path(relative_path(file, base)) for file in files}
    return tuple(
        Source(path=way.name if way.is_absolute() else way.as_posix(), sha256=checksum(file))
        for file, way in ways.items()
    )


def relative_path(file: Path, base: Path) -> str:
    """The way from `base` to the file. A `..` leads elsewhere once a link has been followed."""
    try:
        way = os.path.relpath(file, base)
        if (base / way).resolve() != file.resolve():
            way = os.path.relpath(file.resolve(), base.resolve())
    except ValueError:  # on another drive
        way = str(file.resolve())
    return Path(way).as_posix()


def load_entry(listed: Listed, name: str) -> Loaded:
    entry, base = listed.entry, listed.place.path.parent
    if isinstance(entry, PatternEntry):
        return _load_patterns(entry, name, base)
    assert isinstance(entry, FileEntry)
    source = find_part(entry.dataset).load(name) if entry.dataset else list(entry.path)
    if isinstance(entry, RDMEntry):
        data = _read_rdms(entry, source, name, base)
    elif entry.dataset and not entry.keywords():
        data = (source,)
    else:
        data = (read_data(listed.place.table, _as_table(source), name, base, entry.keywords()),)
    return Loaded(data, _public_sources(entry) or file_sources(_own_files(entry, base), base))


def _public_sources(entry: Entry) -> tuple[Source, ...]:
    files = find_part(entry.dataset).files if entry.dataset else ()
    return tuple(Source(path=of.name, sha256=of.sha256, credit=of.credit, address=of.address) for of in files)


def _own_files(entry: FileEntry, base: Path) -> list[Path]:
    """Labels given as text are a file's name, or else a variable of the data file."""
    labels = [entry.keywords().get(key) for key in ("items", "feature_names")]
    label_files = [base / text for text in labels if isinstance(text, str) and (base / text).is_file()]
    return [found.path for found in expand(entry.path, base)] + label_files


def _as_table(source: Any) -> Any:
    """Public data as a reader takes them, without the columns that do not apply."""
    if isinstance(source, dict):
        rows = [(item, category) for category, items in source.items() for item in items]
        return pd.DataFrame(rows, columns=["item", "category"])
    if isinstance(source, Trials):
        frame = source.to_frame()
        return frame.loc[:, (frame.notna() & (frame != "")).any()]
    return source


def read_data(table: str, source: Any, name: str, base: Path, keywords: dict[str, Any]) -> Any:
    """What the reader of this table of the study file makes of `source`."""
    if table == "categories":
        return io.read_categories(source, base=base, **keywords)
    readers: dict[str, Callable[..., Any]] = {
        "features": io.read_features,
        "embeddings": io.read_features,
        "typicality": io.read_typicality,
        "induction": io.read_induction,
        "rdm": io.read_rdm_blocks,
        "judged_features": io.read_judged_features,
        "covariates": io.read_covariate,
    }
    return readers[table](source, name=name, base=base, **keywords)


def _read_rdms(entry: RDMEntry, source: Any, name: str, base: Path) -> tuple[Any, ...]:
    if entry.dataset:
        source = source if isinstance(source, tuple) else (source,)
        measure, kind = entry.measure or source[0].measure, entry.kind or source[0].kind
        if not entry.keywords():
            return tuple(replace(block, measure=measure, kind=kind) for block in source)
    else:
        measure, kind = entry.measure, entry.kind or "behavioral"
        if not entry.kind and not entry.coordinates:
            warn(
                f'{name!r} has no `kind`, and is taken as "behavioral", not "neural" or "model". Add the key.'
            )
    blocks = read_data("rdm", source, name, base, entry.keywords() | {"measure": measure, "kind": kind})
    return tuple(sorted(blocks, key=lambda rdms: sort_key(rdms.block)))


def _load_patterns(entry: PatternEntry, name: str, base: Path) -> Loaded:
    from cogfit.io.brain.rdms import read_pattern_rdms

    folder = fetch(find_part(entry.dataset).files) if entry.dataset else base
    measured = read_pattern_rdms(entry, folder, name=name, measure=entry.measure, kind=entry.kind)
    sources = _public_sources(entry) or file_sources(measured.files, base)
    return Loaded(measured.rdms, sources, (measured.images,) if measured.images else ())
