"""Aliases, and one spelling for each label."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping

from cogfit.errors import warn
from cogfit.observations.labels import label_key, tidy_label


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
