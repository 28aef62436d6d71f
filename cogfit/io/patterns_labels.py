"""The items of patterns: their labels, which to keep, and RDMs of people whose items differ."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from cogfit import limits
from cogfit.errors import InputError, warn
from cogfit.io.images_files import companion
from cogfit.io.paths import Found
from cogfit.io.patterns_options import PatternOptions
from cogfit.io.selection import Selection
from cogfit.io.spelling import aliased
from cogfit.io.variables import given_labels, numbered
from cogfit.observations import Kind, RDMs
from cogfit.observations.labels import label_key, positions_of, sorted_labels, tidy_label


def renamed(labels: Iterable[object], options: PatternOptions) -> tuple[str, ...]:
    tidy = [tidy_label(label) for label in labels]
    return tuple(map(aliased(tidy, options.aliases).__getitem__, tidy))


def declared_items(
    options: PatternOptions, base: Path, file: Found, count: int, read: list[Path]
) -> list[str] | None:
    """The labels that the options give to the `count` patterns of `file`. A label file is added to `read`."""
    if options.by_position:
        return numbered(count)
    if isinstance(options.items, str | Path):
        read.append(path := companion(options.items, base, file, "list of items"))
        return given_labels(path, Path())
    return given_labels(options.items, base)


def chosen_items(
    items: Sequence[str], options: PatternOptions, selection: Selection, name: str
) -> tuple[str, ...]:
    """The items that `items`, `where` and `exclude` leave. This ends the `selection`."""
    kept = selection.mask({"item": np.array(items, dtype=object)}, len(items))
    selection.finish(repr(name), int(kept.sum()))
    if isinstance(options.items, tuple):
        listed = positions_of(renamed(options.items, options), items, f"items found for {name!r}")
        kept &= np.isin(np.arange(len(items)), listed)
    limits.ITEMS.check(int(kept.sum()), name)
    if kept.sum() < 2:
        raise InputError(f"{name!r} is left with one item or none. An RDM needs two or more.")
    return tuple(item for item, keep in zip(items, kept, strict=True) if keep)


def joined_rdms(parts: Sequence[RDMs], kind: Kind, name: str) -> RDMs:
    """One data set over everybody's items, matched by label. Pairs that a person lacks are missing."""
    items = sorted_labels({label_key(item): item for part in parts for item in part.items}.values())
    limits.CELLS.check(sum(map(len, parts)) * len(items) * (len(items) - 1) // 2, name)
    rows = []
    for part in parts:
        place = positions_of(part.items, items, "items")
        square = np.full((len(part), len(items), len(items)), np.nan)
        square[:, place[:, None], place] = part.matrices()
        rows.append(square[:, *np.triu_indices(len(items), 1)])
    if short := [part for part in parts if len(part.items) < len(items)]:
        own = set(map(label_key, short[0].items))
        lacking = next(item for item in items if label_key(item) not in own)
        warn(
            f"In {name!r}, {len(short)} of {len(parts)} RDMs lack some items ({short[0].subjects[0]} lacks "
            f"{lacking!r}). Their pairs count as missing."
        )
    described = {
        field: tuple(entry for part in parts for entry in getattr(part, field))
        for field in ("subjects", "sessions", "groups", "times")
    }
    return RDMs(items, np.vstack(rows), parts[0].measure, kind, name, "", **described)
