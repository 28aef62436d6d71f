"""Reading the data of one entry of a study file, with a record of the files that they came from."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from cogfit import io
from cogfit.datasets.catalog import find_part
from cogfit.datasets.download import checksum, fetch
from cogfit.errors import warn
from cogfit.io.paths import expand
from cogfit.observations.labels import sort_key
from cogfit.observations.trials import Trials
from cogfit.results import Source
from cogfit.study.spec import Entry, FileEntry, PatternEntry, RDMEntry
from cogfit.study.spec.file import Listed


@dataclass(frozen=True)
class Loaded:
    """One data set, or an RDM's blocks or regions; the files read; any images, for a searchlight."""

    data: tuple[Any, ...]
    sources: tuple[Source, ...]
    images: tuple[Any, ...] = ()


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
