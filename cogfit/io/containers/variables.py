"""Picking the data and their labels: among a file's variables, or from the options."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from cogfit.errors import InputError
from cogfit.io.containers import Variable
from cogfit.io.options import Labels, TableOptions
from cogfit.io.tables.cells import as_text
from cogfit.io.tables.text import read_text
from cogfit.observations.labels import tidy_label

ITEM_VARIABLES = ("items", "labels", "names")
NO_LABELS = (
    'has no item labels. Give them in the file\'s order with items = [...] or items = "labels.txt"; or set '
    "by_position = true if all the study's files share one order."
)
HAS_LABELS = (
    "has labels of its own. Drop `items`, `feature_names` and `by_position`; rename items with `aliases`, "
    "and pick some with where = {item = [...]}."
)


def is_numeric(variable: Variable) -> bool:
    return isinstance(variable, np.ndarray) and variable.dtype.kind in "biuf"


def check_array_options(options: TableOptions, path: Path) -> None:
    """Refuse options that would change a table, as they would do nothing to an array."""
    for name in ("header", "sheet", "ignore_rows", "ignore_columns", "coordinates"):
        if getattr(options, name, None):
            raise InputError(f"{path} is not a table, so `{name}` does not apply. Drop it, or save a CSV.")


def pick_variable(
    variables: Mapping[str, Variable], name: str | None, fits: Callable[[str, Variable], bool], path: Path
) -> str:
    """`name`, or else the only variable that fits."""
    if name in variables:
        return str(name)
    fitting = [key for key, value in variables.items() if fits(key, value)]
    if name is None and len(fitting) == 1:
        return fitting[0]
    fault = (
        f"has no variable {name!r}"
        if name
        else "holds several arrays"
        if fitting
        else "holds no matrix of numbers"
    )
    raise InputError(f"{path} {fault}. Set `variable` to one of {fitting or list(variables)}.")


def as_labels(variable: Variable) -> list[str] | None:
    """The labels that a list of texts or a vector of numbers spells."""
    if is_numeric(variable) and variable.size == max(variable.shape, default=1):
        return [as_text(value) for value in variable.ravel().tolist()]
    if isinstance(variable, list) and all(isinstance(entry, str) for entry in variable):
        return [tidy_label(entry) for entry in variable]
    return None


def given_labels(
    given: Labels | None,
    base: Path,
    variables: Mapping[str, Variable] | None = None,
    usual: Sequence[str] = (),
) -> list[str] | None:
    """The labels of an option such as `items`; without it, the first text variable with a `usual` name."""
    variables = variables or {}
    if given is None:
        lists = [key for key, value in variables.items() if isinstance(value, list)]
        for name in usual:
            found = [name] if name in lists else [key for key in lists if key.endswith(f".{name}")]
            if len(found) == 1:
                return as_labels(variables[found[0]])
        return None
    if isinstance(given, tuple):
        return [tidy_label(label) for label in given]
    if labels := as_labels(variables.get(str(given))):
        return labels
    if not (base / given).is_file():
        others = f", nor a variable of labels among {list(variables)}" if variables else ""
        raise InputError(
            f"{base / given} is not a file{others}. Give a list of labels, or a file with one on each line."
        )
    return [label for line in read_text(base / given).splitlines() if (label := tidy_label(line).strip('"'))]


def numbered(count: int) -> list[str]:
    return [str(k + 1) for k in range(count)]
