"""Which image files belong to which person, run, item and hemisphere."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import compress
from pathlib import Path
from typing import TypeVar

import numpy as np

from cogfit.errors import InputError, warn
from cogfit.io.brain.options import PatternOptions
from cogfit.io.paths import Found, expand
from cogfit.io.tables.opening import check_roles
from cogfit.io.tables.selection import Selection
from cogfit.observations.labels import label_key, tidy_label
from cogfit.observations.patterns import Recording

PLACEHOLDERS = ("subject", "session", "group", "time", "run", "item", "hemisphere")

Key = TypeVar("Key", bound=Hashable)


def grouped(files: Iterable[Found], key: Callable[[Found], Key]) -> dict[Key, list[Found]]:
    groups = defaultdict(list)
    for file in files:
        groups[key(file)].append(file)
    return dict(groups)


def image_files(
    options: PatternOptions, base: Path, selection: Selection
) -> dict[Recording, list[list[Found]]]:
    """The files of each run of each recording, after `constants`, `where` and `exclude`."""
    check_roles(options, PLACEHOLDERS[:4])
    constants = {key: str(value) for key, value in options.constants.items()}
    files = [Found(f.path, {**constants, **f.fields}) for f in expand(options.images, base, PLACEHOLDERS)]
    if options.mask:
        _check_everybody_found(files, options.mask, base)
    fields = {field for file in files for field in file.fields} - {"item"}
    columns = {key: np.array([file.fields.get(key, "") for file in files], dtype=object) for key in fields}
    kept = compress(files, selection.mask(columns, len(files)))
    recordings = grouped(kept, lambda file: recording_of(file.fields, file.path))
    return {recording: _runs(own) for recording, own in recordings.items()}


def _check_everybody_found(files: list[Found], mask: str | Path, base: Path) -> None:
    """A pattern passes over a person whose images are missing or misnamed, but their mask gives them away."""
    people = {file.fields.get("subject") for file in files}
    masked = {found.fields.get("subject") for found in expand(mask, base, PLACEHOLDERS)}
    if None not in people | masked and (absent := sorted(map(str, masked - people))):
        warn(f"Left out, with a mask but no images: {', '.join(absent)}. Check `images`.")


def recording_of(fields: Mapping[str, str], path: Path) -> Recording:
    time = None
    if "time" in fields:
        try:
            time = float(fields["time"])
        except ValueError:
            time = float("nan")
        if not time >= 0:
            raise InputError(
                f"{path}: the time {fields['time']!r} is not a number from zero up. Put any letters outside "
                "the placeholder, as in age{time}."
            )
    subject, session, group = (tidy_label(fields.get(key, "")) for key in ("subject", "session", "group"))
    return Recording(subject or Recording.subject, session, group, time)


def companions(pattern: str | Path, base: Path, file: Found, what: str) -> list[Path]:
    """The files of `pattern`, such as a person's masks, whose placeholders agree with those of `file`."""
    text = str(pattern)
    for field, value in file.fields.items():
        text = text.replace(f"{{{field}}}", "".join(f"[{c}]" if c in "*?" else c for c in value))
    try:
        return [found.path for found in expand(text, base, PLACEHOLDERS)]
    except InputError as error:
        raise InputError(f"The {what} for {file.path} cannot be found. {error}") from None


def companion(pattern: str | Path, base: Path, file: Found, what: str) -> Path:
    first, *others = companions(pattern, base, file, what)
    if others:
        raise InputError(
            f"Both {first} and {others[0]} could be the {what} for {file.path}. Make the path name one file, "
            "with the same placeholders as in `images`."
        )
    return first


def _runs(files: list[Found]) -> list[list[Found]]:
    """Runs are told apart by {run}, or else by whatever in their paths is not an item or a hemisphere."""
    if all("run" in file.fields for file in files):
        runs = list(grouped(files, lambda file: file.fields["run"]).values())
    elif len(set(map(_slot, files))) == len(files):
        runs = [files]
    else:
        runs = list(grouped(files, _without_slot).values())
        if len({frozenset(map(_slot, run)) for run in runs}) > 1:
            raise InputError(
                f"The files beside {files[0].path} do not fall into runs that each hold the same items and "
                "hemispheres. Put {run} in `images`, or look for a missing file."
            )
    for run in runs:
        for first, *others in grouped(run, _slot).values():
            if others:
                raise InputError(
                    f"{first.path} and {others[0].path} are both taken for the same part of one run. "
                    "Tell them apart in `images` with {item}, {hemisphere} or {session}."
                )
    return runs


def _slot(file: Found) -> tuple[str, str]:
    return label_key(file.fields.get("item", "")), file.fields.get("hemisphere", "")


def _without_slot(file: Found) -> str:
    text = str(file.path)
    for field in ("item", "hemisphere"):
        if value := file.fields.get(field):
            text = "".join(text.rsplit(value, 1))
    return text
