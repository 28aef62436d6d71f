"""Finished analyses, each kept with checksums of what it read, so that a later run need not repeat it.

What an analysis reads is recorded as it runs, and not declared, so no list can fall out of date.
"""

import gzip
import os
import shutil
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self, cast

from cogfit.analyses.fingerprints import fingerprint, software
from cogfit.analyses.study import Study
from cogfit.data import Kind, RDMs
from cogfit.data.trials import Trials
from cogfit.errors import collect_warnings, warn
from cogfit.models.tasks import TASKS, Task, rating_tasks
from cogfit.results import Section
from cogfit.results.rows import Frozen

KEPT = ".cogfit-kept"
"""The subfolder that is saved with the results."""
UNSAVED = ".cogfit-unsaved"
"""Where analyses wait for the end of their run."""


class Finished(Frozen):
    reads: dict[str, str]
    warnings: tuple[str, ...]
    sections: tuple[Section, ...]


class Archive:
    """The finished analyses in an output folder. `saved` holds those of its files that may be reused."""

    def __init__(self, folder: Path, study: Study, saved: Mapping[str, bytes], reuse: bool = True) -> None:
        self._folder, self._study, self._saved, self._reuse = folder, study, saved, reuse
        # Models and tasks come first, before they have run and perhaps changed.
        self._checksums = {name: fingerprint(getattr(study, name)) for name in ("models", "learners")}
        code = software()
        self._checksums["software"] = code and fingerprint([code, dict(TASKS)])
        self.files: dict[str, bytes] = {}
        self.reused: list[str] = []

    def sections(self, name: str, analyse: Callable[[Study], list[Section]]) -> list[Section]:
        """`analyse(study)`, or what it gave before if nothing that it read has changed."""
        for content in self._earlier(name) if self._reuse else ():
            found = _unpacked(content)
            if found and all(self._now(part) == then for part, then in found.reads.items()):
                self.files[f"{KEPT}/{name}"] = content
                self.reused.append(name)
                for message in found.warnings:
                    warn(message)
                return list(found.sections)
        read = {"software"}
        with collect_warnings(passed_on=True) as messages:
            sections = analyse(_Watched.of(self._study, read))
        reads = {part: self._now(part) for part in sorted(read)}
        if None not in reads.values():
            self._keep(
                name, Finished.model_validate({"reads": reads, "warnings": messages, "sections": sections})
            )
        return sections

    def _now(self, part: str) -> str | None:
        """A part is a field of the study, or one of the selections that `_Watched` notes."""
        if part not in self._checksums:
            match part.split(maxsplit=1):
                case ["options", table]:
                    value = self._study.options.get(table)
                case ["trials", task]:
                    value = self._study.trials(rating_tasks()[task]) if task in rating_tasks() else None
                case ["rdm_sets", kinds]:
                    value = self._study.rdm_sets(*cast(list[Kind], kinds.split()))
                case _:
                    value = getattr(self._study, part, None)
            self._checksums[part] = fingerprint(value)
        return self._checksums[part]

    def _earlier(self, name: str) -> Iterator[bytes]:
        if (waiting := self._folder / UNSAVED / name).is_file():
            yield waiting.read_bytes()
        if f"{KEPT}/{name}" in self._saved:
            yield self._saved[f"{KEPT}/{name}"]

    def _keep(self, name: str, finished: Finished) -> None:
        content = self.files[f"{KEPT}/{name}"] = gzip.compress(
            finished.model_dump_json().encode(), 1, mtime=0
        )
        with suppress(OSError):  # a full disk is reported when the results are saved
            draft = self._folder / UNSAVED / f"{name}.{os.getpid()}"
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(content)
            draft.replace(draft.with_name(name))

    def close(self) -> None:
        """Call once `files` are saved."""
        shutil.rmtree(self._folder / UNSAVED, ignore_errors=True)


def _unpacked(content: bytes) -> Finished | None:
    try:
        return Finished.model_validate_json(gzip.decompress(content))
    except (ValueError, OSError, EOFError, zlib.error):
        return None


class _WatchedOptions(Mapping[str, Any]):
    def __init__(self, options: Mapping[str, Any], note: Callable[[str], None]) -> None:
        self._options, self._note = options, note

    def __getitem__(self, table: str) -> Any:
        self._note(f"options {table}")
        return self._options[table]

    def __iter__(self) -> Iterator[str]:
        self._note("options")
        return iter(self._options)

    def __len__(self) -> int:
        return len(list(iter(self)))


class _Watched(Study):
    """A study that notes what is read of it. Of a copy, which may be altered, only whole fields are noted."""

    _read: set[str]
    _copied = False

    @classmethod
    def of(cls, study: Study, read: set[str]) -> Self:
        watched = object.__new__(cls)
        vars(watched).update(vars(study), _read=read)
        return watched

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        if name == "options":
            return _WatchedOptions(value, self._read.add)
        if name in Study.__dataclass_fields__:
            self._read.add(name)
        return value

    def __copy__(self) -> Self:
        copied = self.of(self, self._read)
        vars(copied)["_copied"] = True
        return copied

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        """What another process reads cannot be seen, so a study that is sent there counts as read whole."""
        self._read.update(Study.__dataclass_fields__)
        return partial(object.__new__, Study), (), vars(self._unwatched())

    def _unwatched(self) -> Study:
        plain = object.__new__(Study)
        vars(plain).update(
            {name: value for name, value in vars(self).items() if name not in ("_read", "_copied")}
        )
        return plain

    def trials(self, task: type[Task] | None = None) -> list[Trials]:
        if task is None or self._copied or task not in rating_tasks().values():
            return super().trials(task)
        self._read.add(f"trials {task.name}")
        return self._unwatched().trials(task)

    def rdm_sets(self, *kinds: Kind) -> dict[str, tuple[RDMs, ...]]:
        if self._copied:
            return super().rdm_sets(*kinds)
        self._read.add(" ".join(["rdm_sets", *kinds]))
        return self._unwatched().rdm_sets(*kinds)
