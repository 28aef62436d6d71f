"""One path pattern for files that differ only in whose they are."""

import re
from collections.abc import Sequence
from pathlib import Path

from cogfit.errors import InputError
from cogfit.io.paths import expand

_NUMBERED = {
    "subject": r"(s|p|pp|ppt|id|sub|subj|subject|participant|person|child)",
    "session": r"(ses|sess|session)",
    "time": r"(age|epoch|time)",
    "run": r"(run)",
}


def numbered_pattern(path: str, roles: Sequence[str]) -> str:
    """`sub-01/ses2.csv` gives `sub-{subject}/ses{session}.csv`. A person is labelled by their number."""
    for role in roles:
        path = re.sub(
            rf"(?<![a-z])({_NUMBERED[role]}[-_ ]?)[0-9]+", rf"\1{{{role}}}", path, flags=re.IGNORECASE
        )
    return path


def varying_pattern(paths: Sequence[str], role: str) -> str:
    """The words that all paths begin and end with, around a placeholder for the rest."""
    words = [re.split(r"([-_ ./])", path) for path in paths]

    def shared(lists: Sequence[list[str]]) -> list[str]:
        same = (len(set(column)) == 1 for column in zip(*lists, strict=False))
        return lists[0][: next((k for k, alike in enumerate(same) if not alike), 0)]

    start, end = shared(words), shared([word[::-1] for word in words])[::-1]
    return "".join([*start, f"{{{role}}}", *end])


def names_exactly(pattern: str, paths: Sequence[str], folder: Path) -> bool:
    """Whether the pattern finds these files, and no other."""
    try:
        found = expand(pattern, folder, (*_NUMBERED, "category"))
    except InputError:
        return False
    return {file.path for file in found} == {folder / path for path in paths}
