"""Paths, globs and patterns such as `{subject}/run_*.csv`, turned into files."""

import glob
import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cogfit.data.labels import near_misses, sort_key
from cogfit.errors import InputError, wrong_type

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
DESIGN_PLACEHOLDERS = ("subject", "session", "category", "block", "time", "group")
PLACEHOLDERS = (*DESIGN_PLACEHOLDERS, "region", "latency")

_TOKEN = re.compile(r"(\{[^{}/]*\}|\*\*/|\*|\?|\[[^\[\]/]+\])")
_WILDCARDS = {"**/": "(?:[^/]+/)*", "*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True)
class Found:
    """A file, and the text that stood for each placeholder in its path."""

    path: Path
    fields: Mapping[str, str]


def expand(paths: Paths, base: Path = Path(), placeholders: Collection[str] = PLACEHOLDERS) -> list[Found]:
    """The files that `paths` name, relative to `base`. The matches of a pattern come in label order."""
    listed = (
        isinstance(paths, Iterable) and not isinstance(paths, str | Mapping) and not hasattr(paths, "shape")
    )
    patterns: list[Any] = list(paths) if listed else [paths]  # type: ignore[arg-type]
    if strays := [each for each in patterns if not isinstance(each, str | os.PathLike)]:
        raise wrong_type("These data", strays[0], "a DataFrame, a path, or a list of paths")
    if not patterns:
        raise InputError("The list of files is empty. Give at least one path.")
    found: dict[str, Found] = {}
    for pattern in patterns:
        for file in _matches(os.path.expanduser(pattern), base, placeholders):  # noqa: PTH111
            found.setdefault(os.path.normpath(file.path), file)
    return list(found.values())


def _matches(pattern: str, base: Path, placeholders: Collection[str]) -> list[Found]:
    if "\0" in pattern:
        raise InputError(f"{pattern!r} is not a path. Write it with forward slashes.")
    if os.path.isfile(base / pattern):  # noqa: PTH113 (Path.is_file raises on an overlong name)
        return [Found(base / pattern, {})]
    wildcard, expression = _translate(Path(pattern.replace("\\", "/")).as_posix(), placeholders)
    names = glob.glob(wildcard, root_dir=base, recursive=True)  # noqa: PTH207 (patterns may be absolute)
    files = [
        Found(base / name, match.groupdict())
        for name in sorted(names, key=lambda name: (sort_key(name), name))
        if (match := expression.fullmatch(Path(name).as_posix()))
        and (base / name).is_file()
        and not Path(name).name.startswith("~$")  # Excel's lock file
    ]
    if not files:
        raise InputError(_not_found(base / pattern))
    return files


def _translate(pattern: str, placeholders: Collection[str]) -> tuple[str, re.Pattern[str]]:
    """The pattern as a glob, and as a regular expression that captures its placeholders."""
    wildcard, expression = "", ""
    for place, token in enumerate(_TOKEN.split(pattern)):
        if place % 2 == 0:
            wildcard, expression = wildcard + glob.escape(token), expression + re.escape(token)
        elif token.startswith("{"):
            name = token[1:-1]
            if name not in placeholders:
                choices = ", ".join(f"{{{choice}}}" for choice in placeholders)
                raise InputError(f"{pattern}: there is no placeholder {token}. Choose from {choices}.")
            wildcard += "?*"
            expression += f"(?P={name})" if f"(?P<{name}>" in expression else f"(?P<{name}>[^/]+?)"
        else:
            wildcard, expression = wildcard + token, expression + _WILDCARDS.get(token, "[^/]")
    return wildcard, re.compile(expression)


def _not_found(path: Path) -> str:
    if os.path.isdir(path):  # noqa: PTH112
        return f"{path} is a folder. Name a file, or several with a pattern such as {path / '*.csv'}."
    beside = near_misses(path.name, glob.glob("*", root_dir=path.parent))  # noqa: PTH207
    hint = f"Did you mean {beside[0]!r}?" if beside else "Check the path."
    return f"{path}: no such file. {hint}"
