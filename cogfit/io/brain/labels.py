"""The items of patterns: their labels, and which to keep."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from cogfit import limits
from cogfit.errors import InputError
from cogfit.io.brain.files import companion
from cogfit.io.brain.options import PatternOptions
from cogfit.io.containers.variables import given_labels, numbered
from cogfit.io.paths import Found
from cogfit.io.spelling import aliased
from cogfit.io.tables.selection import Selection
from cogfit.observations.labels import positions_of, tidy_label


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
