"""When two labels are the same, and what to suggest when they are not."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import permutations, takewhile

import numpy as np

from cogfit.arrays import Indices, first_of
from cogfit.errors import InputError


def tidy_label(label: object) -> str:
    """The label with composed accents and without stray spaces."""
    return _tidy(str(label))


@lru_cache(maxsize=65_536)  # long tables repeat a few labels many times
def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def respaced(labels: Iterable[object]) -> set[str]:
    """The tidy forms of those labels that are not tidy."""
    return {tidy for label in set(map(str, labels)) if (tidy := tidy_label(label)) != label}


def label_key(label: object) -> str:
    """Labels with the same key name the same thing: letter case, spacing and accent encoding aside."""
    return tidy_label(label).casefold()


@lru_cache(maxsize=65_536)
def sort_key(label: str) -> tuple[tuple[str | int, ...], str]:
    """Orders labels alphabetically, with `item2` before `item10`."""
    key = label_key(label)
    parts = re.split(r"([0-9]{1,18})", key)
    return tuple(int(part) if place % 2 else part for place, part in enumerate(parts)), key


def sorted_labels(labels: Iterable[str]) -> tuple[str, ...]:
    """The distinct labels, in the one order that analyses use."""
    return tuple(sorted(set(labels), key=lambda label: (sort_key(label), label)))


def distinct_labels(labels: Iterable[object], what: str) -> tuple[str, ...]:
    """Tidy labels, refusing blank and repeated ones. `what` says whose they are: "items of 'birds'"."""
    tidy = tuple(tidy_label(label) for label in labels)
    seen: dict[str, int] = {}
    for place, label in enumerate(tidy, start=1):
        if not label:
            raise InputError(f"Number {place} of the {what} has no label. Give it one.")
        first = seen.setdefault(label_key(label), place)
        if first != place:
            raise InputError(
                f"{label!r} is repeated among the {what} (numbers {first} and {place}). Rename or remove one."
            )
    return tidy


def shared_count(first: Iterable[str], second: Iterable[str]) -> int:
    """How many distinct labels are in both."""
    return len(set(map(label_key, first)).intersection(map(label_key, second)))


def shared_start(texts: Iterable[Sequence[str]]) -> int:
    """How many words all these lists of words begin with."""
    return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*texts, strict=False))))


def check_numbering(sets: Iterable[tuple[str, Iterable[str]]]) -> None:
    """Refuse named sets of numbered items, if one counts from 0 and another from 1."""
    numbered: dict[str, set[int]] = {}
    for name, items in ((name, set(items)) for name, items in sets):
        if items and all(item.isdecimal() for item in items):
            numbered.setdefault(name, set()).update(map(int, items))
    for (one, low), (other, high) in permutations(numbered.items(), 2):
        raised = {number + 1 for number in low}
        if 0 in low - high and (raised <= high or (high <= raised and not high <= low)):
            raise InputError(
                f"{one} numbers its items from 0, but {other} from 1, so each would be matched with its "
                "neighbour. Number them alike, or rename the items of one with `aliases`."
            )


def near_misses(label: str, available: Iterable[str]) -> tuple[str, ...]:
    """Up to three labels that `label` may have meant: misspelt, shortened or with a sense tag."""
    spelling = {label_key(other): other for other in available}
    key = label_key(label)
    longer = [k for k in sorted(spelling) if min(len(k), len(key)) >= 3 and _extends(k, key)]
    close = difflib.get_close_matches(key, sorted(spelling), n=10, cutoff=0.8)
    close = [other for other in close if _is_slip(key, other)]
    return tuple(spelling[k] for k in dict.fromkeys([*close, *longer]))[:3]


def _is_slip(one: str, other: str) -> bool:
    """Slips seldom change how a word starts, as from "water" to "sweater", or add much to it."""
    same_start = one[:1] == other[:1] or one[:2] == other[1::-1]
    nearly_all = difflib.SequenceMatcher(None, one, other).ratio() > 0.92 or (
        one[1:] == other[1:] and len(one) > 6
    )
    return nearly_all or (same_start and abs(len(one) - len(other)) <= max(2, len(one) // 4))


def _extends(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return long.startswith(short) and (len(short) >= 5 or not long[len(short) :][:1].isalpha())


@dataclass(frozen=True, eq=False)
class Match:
    """`found[k]` is at `positions[k]` among the available labels; `missing` maps to near misses."""

    found: tuple[str, ...]
    positions: Indices
    missing: Mapping[str, tuple[str, ...]]


def match_labels(wanted: Iterable[str], available: Sequence[str]) -> Match:
    """Look `wanted` up in `available`. Near misses are suggested and never applied."""
    place = {label_key(label): position for position, label in enumerate(available)}
    labels = list(wanted)
    found = tuple(label for label in labels if label_key(label) in place)
    taken = {label_key(label) for label in found}
    spare = [label for label in available if label_key(label) not in taken]
    return Match(
        found,
        np.array([place[label_key(label)] for label in found], dtype=np.intp),
        {label: near_misses(label, spare) for label in labels if label_key(label) not in place},
    )


def positions_of(wanted: Iterable[str], available: Sequence[str], what: str) -> Indices:
    """Where each wanted label is, refusing any that is absent. `what` names the available labels."""
    match = match_labels(wanted, available)
    if (fault := first_of(match.missing.items())) is not None:
        label, suggestions = fault
        hint = f"Did you mean {suggestions[0]!r}?" if suggestions else f"They include {list(available[:5])}."
        raise InputError(f"{label!r} is not among the {what}. {hint}")
    return match.positions


_MEANT = {"file": "path", "files": "path", "rdms": "rdm", "bootstrap": "resamples", "random_seed": "seed"}


def unknown(what: str, label: str, choices: Collection[str]) -> str:
    meant = [choice for choice in choices if choice == _MEANT.get(label) or sorted(choice) == sorted(label)]
    close = meant or near_misses(label, choices)
    mend = f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(sorted(choices))}."
    return f"there is no {what} {label!r}. {mend if len(choices) else 'None were given.'}"
