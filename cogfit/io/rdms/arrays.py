"""RDMs from arrays, whose labels are kept apart from them, and from the RSA toolbox's MATLAB structs."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cogfit.data.geometry import item_count
from cogfit.data.labels import tidy_label
from cogfit.errors import InputError, warn
from cogfit.io.containers import (
    ITEM_VARIABLES,
    NO_LABELS,
    Variable,
    as_labels,
    given_labels,
    is_numeric,
    numbered,
    pick_variable,
    read_variables,
)
from cogfit.io.rdms.stack import Request, Stack, check_pairs, check_size, condensed
from cogfit.io.tables.cells import MissingCodes, heading_key
from cogfit.io.tables.design import DESIGN

_SESSION = re.compile(r"session\s*:?\s*(\S.*)", re.IGNORECASE)
_LABEL_VARIABLES = {*ITEM_VARIABLES, *DESIGN, *(f"{role}s" for role in DESIGN)}


def read_arrays(path: Path, request: Request) -> Stack:
    """The RDMs of an npy, npz or MAT file."""
    options, variables = request.options, read_variables(path)
    labelling = {*_LABEL_VARIABLES, options.items, *options.columns.values()}
    name = pick_variable(
        variables, options.variable, lambda k, v: k not in labelling and bool(_arrays(v)), path
    )
    origin = str(path) if len(variables) == 1 else f"{path}, variable {name!r}"
    if not (arrays := _arrays(variables[name])):
        raise InputError(f"{origin} is neither numbers nor structs with an RDM field. Check `variable`.")
    items = given_labels(
        options.items, request.base, variables, () if options.by_position else ITEM_VARIABLES
    )
    parts = [
        array_stack(array, origin if len(arrays) == 1 else f"{origin}, RDM {k}", items, request)
        for k, array in enumerate(arrays, start=1)
    ]
    if len({len(part.items) for part in parts}) > 1:
        raise InputError(
            f"{origin} holds RDMs of different sizes, so positions cannot match them. Save them apart."
        )
    values = parts[0].values if len(parts) == 1 else np.vstack([part.values for part in parts])
    names = _struct_names(variables[name]) if len(values) == len(arrays) else []
    design = _design_from_names(names, origin, request)
    design |= _design_from_variables(variables, len(values), origin, request)
    return Stack(origin, parts[0].items, values, design)


def _field(entry: Variable, name: str) -> Variable:
    return next((v for k, v in entry.items() if k.lower() == name), None) if isinstance(entry, dict) else None


def _arrays(variable: Variable) -> list[NDArray[Any]]:
    """The numbers of an array, a cell array or a struct array; none if it holds anything else."""
    entries = variable if isinstance(variable, list) else [variable]
    arrays = [_field(entry, "rdm") if isinstance(entry, dict) else entry for entry in entries]
    return arrays if all(is_numeric(array) and array.size > 1 for array in arrays) else []


def _struct_names(variable: Variable) -> list[str]:
    names = [as_labels(_field(entry, "name")) for entry in variable] if isinstance(variable, list) else []
    given = [name[0] for name in names if name and name[0]]
    return given if len(given) == len(names) else []


def _design_from_names(names: Sequence[str], origin: str, request: Request) -> dict[str, list[str]]:
    """`region | person | Session: 1`. The parts that vary name the person; a model keeps its whole name."""
    if not names or len(set(names)) < len(names):  # a name that was given twice tells nobody apart
        return {}
    if request.kind == "model":
        return {"subject": list(names)}
    split = [[tidy_label(part) for part in name.split("|")] for name in names]
    sessions = [next((m[1] for part in parts if (m := _SESSION.fullmatch(part))), "") for parts in split]
    split = [[part for part in parts if not _SESSION.fullmatch(part)] for parts in split]
    shared = set(split[0]).intersection(*split)
    varying = [[part for part in parts if part not in shared] or parts[-1:] for parts in split]
    design = {"subject": [" | ".join(parts) or "1" for parts in varying], "session": sessions}
    if all(len(parts) == 2 for parts in varying):
        design["block"], design["subject"] = map(list, zip(*varying, strict=True))
        if "block" not in request.options.where:
            warn(
                f"{origin}: names such as {names[0]!r} were read as block | person. To analyse one region, "
                f'set where = {{block = "{varying[0][0]}"}}.'
            )
    return {role: texts for role, texts in design.items() if any(texts)}


def _design_from_variables(
    variables: Mapping[str, Variable], count: int, origin: str, request: Request
) -> dict[str, list[str]]:
    """Variables such as `subjects` and `times`, or those that `columns` names, describe each RDM."""
    names = {role: name for role in DESIGN for name in (role, f"{role}s") if name in variables}
    names |= {heading_key(role): str(name) for role, name in request.options.columns.items()}
    design = {}
    for role, name in names.items():
        labels = as_labels(variables.get(name)) or []
        if role not in DESIGN or len(labels) not in (1, count):
            raise InputError(
                f"{origin}: {name!r} must be a variable that gives each of the {count} RDMs one of "
                f"{', '.join(DESIGN)}. Correct it, or check `columns`."
            )
        design[role] = labels * (count // len(labels))
    return design


def array_stack(
    array: NDArray[Any],
    origin: str,
    items: Sequence[str] | None,
    request: Request,
    locate: Callable[[int, int], str] | None = None,
) -> Stack:
    """From one RDM or several, square or condensed. `locate` gives the place of a cell of a 2-D array."""
    if items is None and not request.options.by_position:
        raise InputError(f"{origin} {NO_LABELS}")
    positions = np.arange(array.ndim)
    axes = _axes(array, None if items is None else len(items), request.options.layout, origin)
    order = [*np.setdiff1d(positions, axes), *axes]
    arranged = array.transpose(order)
    leading, shape = arranged.shape[: -len(axes)], arranged.shape[-len(axes) :]
    count = shape[0] if len(axes) == 2 else item_count(shape[0])
    check_size(math.prod(leading), count, origin)
    values = np.empty((math.prod(leading), count * (count - 1) // 2))
    missing = MissingCodes.of(request.options.missing)
    for k, which in enumerate(np.ndindex(leading)):

        def place(*index: int, which: tuple[int, ...] = which) -> str:
            own = np.array([*which, *index])[np.argsort(order)]
            return (
                locate(*own)
                if locate
                else f"{origin}, element ({', '.join(map(str, own + 1))}) counting from 1,"
            )

        rdm = missing.blank_out(arranged[which].astype(float))
        if len(axes) == 1:
            check_pairs(rdm, place, request)
        values[k] = rdm if len(axes) == 1 else condensed(rdm, place, request)
    return Stack(origin, items or numbered(count), values)


def _axes(array: NDArray[Any], items: int | None, layout: str | None, origin: str) -> list[int]:
    """The two axes of the items, or the one of the pairs. Besides them, one axis may run over the RDMs."""
    shape = array.shape
    long = [k for k, size in enumerate(shape) if size > 1]
    if layout != "condensed" and 2 <= len(long) <= 3:
        squares = [(a, b) for a, b in (long[-2:], long[:2]) if shape[a] == shape[b] == (items or shape[a])]
        if len(set(squares)) > 1:
            squares = [
                s for s in squares if np.allclose(array, array.swapaxes(*s), equal_nan=True)
            ] or squares
        if squares:
            return list(squares[0])
    if layout != "square" and len(long) <= 2 and array.size:
        fitting = [k for k in long[::-1] or [0] if math.comb(items or item_count(shape[k]), 2) == shape[k]]
        if items is None and len(fitting) == 2:  # as many people as pairs would be most unusual
            fitting = [k for k in fitting if shape[k] > 200 and shape[k] == max(shape)]
        if fitting:
            return fitting[:1]
    found = f"{origin} has shape {' × '.join(map(str, shape))}"
    if items:
        raise InputError(
            f"{found}, but {items} items need {items} × {items} or {math.comb(items, 2)} values for each "
            "RDM. Check `items`, `layout` and `header`."
        )
    raise InputError(
        f"{found}, which does not show where the n × n or n(n − 1)/2 values of one RDM are. Give `items`, "
        "and check `layout` and `header`."
    )
