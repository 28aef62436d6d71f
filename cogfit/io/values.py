"""Checks on what was read: the scale, codes for a missing value, and one spelling for each label."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from cogfit.arrays import Array, first_of
from cogfit.data.labels import label_key, tidy_label
from cogfit.errors import InputError, warn
from cogfit.io.options import ScaleOptions

Locate = Callable[..., str]
"""From an index into the values to their place in the file."""

_USUAL_CODES = (-1, -9, -99, -999, -9999, 99, 999, 9999)


def check_values(
    values: Array, locate: Locate, scale: tuple[float, float] | None, refuse: bool = True
) -> None:
    """Refuse values outside the scale; with no scale, refuse or doubt what looks like a missing code."""
    if scale:
        if (index := first_of(np.argwhere((values < scale[0]) | (values > scale[1])))) is not None:
            value = values[tuple(index)]
            raise InputError(
                f"{locate(*index)} holds {value:g}, outside the scale {scale[0]:g} to {scale[1]:g}. Correct "
                f"it or `scale`; or, if it means no value, set missing = [{value:g}]."
            )
    elif (code := _stray_code(values)) is not None:
        doubt = (
            f"{locate(*np.argwhere(values == code)[0])} holds {code}, which is apart from the other values "
            f"and looks like a code for a missing one. If it is, set missing = [{code}]."
        )
        if refuse:
            raise InputError(f"{doubt} If it is a real value, declare scale = [lowest, highest].")
        warn(doubt)


def _stray_code(values: Array) -> int | None:
    """A usual code that is the only negative value, or over three times as far from 0 as any other."""
    present = [code for code in _USUAL_CODES if (values == code).any()]
    rest = values[~np.isin(values, present) & ~np.isnan(values)] if present else np.empty(0)
    for code in present if rest.size else ():
        # -1 beside 0 and 1 may be a response, if it is about as common as they are.
        balanced = rest.max() == -code and (rest.min() == -code or (values == code).sum() > rest.size / 4)
        lone_negative = code < 0 <= rest.min() and not balanced
        if lone_negative or (abs(code) > 9 and abs(code) > 3 * np.abs(rest).max()):
            return code
    return None


def reversed_values(values: Array, options: ScaleOptions, observed: Array) -> Array:
    """lowest + highest − value, with the ends of the declared scale or else of the `observed` values."""
    low, high = options.scale or (observed.min(), observed.max())
    return low + high - values


def aliased(labels: Iterable[str], aliases: Mapping[str, str]) -> dict[str, str]:
    """Each label → its alias, or itself.

    An alias whose exact spelling occurs applies to that spelling alone, so `A` can be told from `a`.
    Otherwise it applies whatever the letter case.
    """
    present = dict.fromkeys(labels)
    exact = {tidy_label(old): tidy_label(new) for old, new in aliases.items()}
    loose = {label_key(old): new for old, new in exact.items() if old not in present}
    return {label: exact.get(label) or loose.get(label_key(label), label) for label in present}


def spellings(
    labels: Iterable[str], what: object, aliases: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Each label → its alias, if it has one, in the commonest of the spellings that differ only in case."""
    counts = Counter(labels)
    alias = aliased(counts, aliases or {})
    variants: dict[str, Counter[str]] = {}
    for label, count in counts.items():
        variants.setdefault(label_key(alias[label]), Counter())[alias[label]] += count
    best = {key: max(sorted(seen, reverse=True), key=seen.__getitem__) for key, seen in variants.items()}
    if merged := sorted(sorted(seen) for seen in variants.values() if len(seen) > 1):
        examples = "; ".join(" and ".join(map(repr, group)) for group in merged[:3])
        warn(
            f"{what}: labels that differ only in letter case were taken as one ({examples}). If they are "
            "meant to differ, rename them; items can be told apart with `aliases`."
        )
    _report_lookalikes(best.values(), what)
    return {label: best[label_key(alias[label])] for label in counts}


def _report_lookalikes(labels: Iterable[str], what: object) -> None:
    """Labels such as `polar bear`, `polar_bear` and `polar bear.`, or `1`, `01` and `1.0`, stay apart.

    They are probably slips.
    """
    seen: dict[str, str] = {}
    for label in sorted(labels):
        bare = label_key(unicodedata.normalize("NFKC", label).replace("_", " ")).rstrip(".,;: ")
        bare = re.sub(r"(?<![0-9.,])0+(?=[0-9])|(?<=[0-9])\.0+$", "", bare)
        if seen.setdefault(bare, label) != label:
            warn(
                f"{what} has both {seen[bare]!r} and {label!r}, which were kept apart. If they are one "
                "thing, spell them alike in the file; for items, `aliases` can do it."
            )
            return
