"""RDMs to and from rsatoolbox, as objects and as HDF5 files. Its pickle files are never opened."""

import io
import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import is_valid_y, squareform

from cogfit import limits
from cogfit.arrays import Array, first_of
from cogfit.data import Kind, Measure, RDMs
from cogfit.data.geometry import item_count, predicted_rdm, squared_distances
from cogfit.data.labels import distinct_labels, label_key, positions_of
from cogfit.errors import InputError, warn
from cogfit.io.containers import numbered
from cogfit.io.packed import reading
from cogfit.io.rdms.stack import Stack, joined
from cogfit.io.tables.cells import any_number
from cogfit.io.tables.design import APART
from cogfit.models.network import DeepLinear

MEASURE_NAMES: dict[Measure, str] = {
    "distance": "euclidean",
    "squared_distance": "squared euclidean",
    "correlation_distance": "correlation",
    "crossnobis": "crossnobis",
}
_DESCRIPTORS = {
    "item": (
        "item",
        "items",
        "conds",
        "cond",
        "condition",
        "conditions",
        "stimulus",
        "stimuli",
        "label",
        "name",
    ),
    "subject": ("subject", "subjects", "subj", "sub", "participant", "model", "name"),
    "session": ("session", "sessions", "sess", "ses", "run"),
    "group": ("group",),
    "time": ("time",),
    "region": ("region", "roi"),
    "latency": ("latency",),
}
_JUDGED_ITEMS = 200
_GROUPS = ("descriptors", "rdm_descriptors", "pattern_descriptors")


def to_rsatoolbox(rdms: RDMs) -> Any:
    """An `rsatoolbox.rdm.RDMs`, with the pattern descriptor `item`. Similarities are reversed."""
    from rsatoolbox.rdm import rdms_from_dict

    return rdms_from_dict(_as_dictionary(rdms))


def from_rsatoolbox(
    rdms: Any,
    *,
    measure: Measure,
    kind: Kind = "behavioral",
    name: str = "rdm",
    items: Sequence[object] | None = None,
    columns: Mapping[str, object] | None = None,
) -> RDMs:
    """From an `rsatoolbox.rdm.RDMs`.

    `columns` says which descriptors hold the item, subject, session, group and time, if their names are not
    the usual ones. `items` labels patterns that have no descriptor.
    """
    if not hasattr(rdms, "pattern_descriptors"):
        raise InputError(f"Expected an rsatoolbox RDMs object, not {type(rdms).__name__}.")
    stack = _stack(rdms.to_dict(), repr(name), measure, items, columns or {})
    for role in APART:
        if len(set(stack.texts(role))) > 1:
            warn(
                f"The RDMs of {name!r} differ in {role}, but were pooled. To score one, pick it with "
                "rdms.subset."
            )
    return joined([stack], measure, kind, name)


def is_rsatoolbox_hdf5(path: Path) -> bool:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            return "dissimilarities" in file and "pattern_descriptors" in file
    except OSError:
        return False


def rsatoolbox_stack(
    path: Path,
    measure: Measure,
    items: Sequence[object] | None,
    columns: Mapping[str, object],
    by_position: bool = False,
) -> Stack:
    """From a file that rsatoolbox's `RDMs.save` wrote. See `from_rsatoolbox` for the options."""
    import h5py

    with reading(path, "an HDF5 file"), h5py.File(path, "r") as file:
        content = _read_group(file, path, [])
    if by_position:
        items = numbered(item_count(np.shape(content["dissimilarities"])[-1]))
    return _stack(content, str(path), measure, items, columns)


def write_rsatoolbox_hdf5(rdms: RDMs, path: str | os.PathLike[str]) -> None:
    """Write a new file for `rsatoolbox.rdm.load_rdm`.

    Text is stored in attributes, the only place from which rsatoolbox reads accented labels back as text.
    """
    import h5py

    content, buffer = _as_dictionary(rdms), io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file["dissimilarities"] = content["dissimilarities"]
        file.attrs["dissimilarity_measure"] = content["dissimilarity_measure"]
        for key in _GROUPS:
            file.create_group(key, track_order=True).attrs.update(content[key])  # tracking allows large ones
    try:
        with Path(path).open("xb") as target:
            target.write(buffer.getvalue())
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}). Choose a new name.") from None


def _as_dictionary(rdms: RDMs) -> dict[str, Any]:
    described = {"subject": rdms.subjects, "session": rdms.sessions, "group": rdms.groups}
    by_rdm: dict[str, list[Any]] = {key: list(labels) for key, labels in described.items() if any(labels)}
    if rdms.has_time:
        by_rdm["time"] = list(rdms.times)
    similar = rdms.measure == "similarity"
    if similar:
        warn(
            f"rsatoolbox expects dissimilarities, so {rdms.name!r} is subtracted from each RDM's largest "
            "value."
        )
    return {
        "dissimilarities": np.array(squared_distances(rdms.values, "similarity") if similar else rdms.values),
        "dissimilarity_measure": MEASURE_NAMES.get(rdms.measure, "reversed similarity"),
        "descriptors": {"name": rdms.name},
        "rdm_descriptors": by_rdm,
        "pattern_descriptors": {"item": list(rdms.items)},
    }


def _stack(
    content: Mapping[str, Any],
    source: str,
    measure: Measure,
    items: Sequence[object] | None,
    columns: Mapping[str, object],
) -> Stack:
    values = np.atleast_2d(content.get("dissimilarities", ""))
    if values.ndim != 2 or values.dtype.kind not in "iufb":
        raise InputError(f"{source} has no table of `dissimilarities`. Save an RDMs object with rsatoolbox.")
    if (role := first_of(sorted(set(columns) - set(_DESCRIPTORS)))) is not None:
        raise InputError(f"{source} has no use for columns.{role}. Choose from {', '.join(_DESCRIPTORS)}.")
    ours = "name" in _listed(content, "descriptors") and "item" in _listed(content, "pattern_descriptors")
    stored = _text(content.get("dissimilarity_measure"))
    if label_key(stored) != "euclidean" or ours or measure not in ("distance", "squared_distance"):
        _check_measure(stored, measure, source)
    elif measure == "distance" and _may_be_squared(content, values):
        warn(
            f'{source} says "euclidean", which is ambiguous: calc_rdm_unbalanced and calc_rdm_movie give '
            'that name to squared distances. If they made it, set measure = "squared_distance".'
        )
    shared = {k: [v] * len(values) for k, v in _listed(content, "descriptors").items() if k != "name"}
    by_rdm = {k: [cell[0] for cell in v] for k, v in shared.items() if len(v[0]) == 1}
    by_rdm |= _listed(content, "rdm_descriptors")
    chosen = {role: _descriptor(by_rdm, role, columns, source) for role in list(_DESCRIPTORS)[1:]}
    if "time" not in columns and (key := chosen["time"]):
        if key == chosen["latency"] or (
            not ours and any((any_number(time) or 0) < 0 for time in by_rdm[key])
        ):
            chosen["time"], chosen["latency"] = None, key
        elif not ours and len(set(by_rdm[key])) > 1:
            warn(
                f"The {key!r} of {source} was read as an age or a stage of learning. If it is time after a "
                f'stimulus, set columns = {{latency = "{key}"}}. If not, confirm it with columns = {{time = '
                f'"{key}"}}.'
            )
    for key in sorted(set(by_rdm) - {"index", *chosen.values()}):
        if len(set(by_rdm[key])) > 1:
            warn(
                f"The RDMs of {source} differ in {key!r}, which is not used. If it tells people or sessions "
                f'apart, say so: columns = {{ subject = "{key}" }}.'
            )
    design = {role: by_rdm[key] for role, key in chosen.items() if key}
    if any(len(texts) != len(values) for texts in design.values()):
        raise InputError(f"The descriptors of {source} do not fit its {len(values)} RDMs. Save it again.")
    for time in design.get("time", ()):
        if any_number(time) is None and time != "nan":
            raise InputError(f"{source} has the time {time!r}. Give a number, or rename the descriptor.")
    if items is None:
        items = _item_labels(_listed(content, "pattern_descriptors"), columns, source)
    if len(items) * (len(items) - 1) // 2 != values.shape[1]:
        count = item_count(values.shape[1])
        raise InputError(f"{source} has {count} patterns, but there are {len(items)} items. Give one each.")
    return Stack(source, distinct_labels(items, f"items of {source}"), values.astype(float), design)


def _may_be_squared(content: Mapping[str, Any], values: Array) -> bool:
    """Whether the descriptors show those functions' work, or the values are the squares of some distances."""
    if "cv_descriptor" in content.get("descriptors", {}) or "time" in content.get("rdm_descriptors", {}):
        return True
    if not (values.size and np.isfinite(values[0]).all() and is_valid_y(values[0])):
        return False
    matrix = squareform(values[0], checks=False)[:_JUDGED_ITEMS, :_JUDGED_ITEMS]
    centring = np.eye(len(matrix)) - 1 / len(matrix)
    as_squares, as_distances = (np.linalg.eigvalsh(-centring @ matrix**power @ centring) for power in (1, 2))
    return bool(as_squares[0] > -1e-6 * as_squares[-1] and as_distances[0] < -1e-3 * as_distances[-1])


def _check_measure(stored: str, measure: Measure, source: str) -> None:
    known = {name: own for own, name in MEASURE_NAMES.items()} | {"squared mahalanobis": "squared_distance"}
    if re.search("rank|transform", stored, re.IGNORECASE):
        warn(
            f"{source} says that it holds {stored!r}, which are not distances. Only comparisons by rank mean "
            "anything for them, and the square law does not. Save the RDMs before they are transformed."
        )
    elif (meant := known.get(label_key(stored), measure)) != measure:
        warn(
            f"{source} says that it holds {stored} distances, which is {meant!r}, but measure is {measure!r}."
        )


def _descriptor(
    found: Mapping[str, Any], role: str, columns: Mapping[str, object], source: str
) -> str | None:
    spelling = {label_key(key): key for key in found}
    if role not in columns:
        return next((spelling[key] for key in _DESCRIPTORS[role] if key in spelling), None)
    if label_key(columns[role]) not in spelling:
        raise InputError(f"{source} has no descriptor {columns[role]!r}. Choose from {', '.join(found)}.")
    return spelling[label_key(columns[role])]


def _item_labels(found: Mapping[str, list[str]], columns: Mapping[str, object], source: str) -> list[str]:
    """Never rsatoolbox's `index`, unless asked: it is a position, not a name."""
    distinct = {
        key: labels for key, labels in found.items() if len(set(labels)) == len(labels) and key != "index"
    }
    if key := _descriptor(found if "item" in columns else distinct, "item", columns, source):
        return found[key]
    if len(distinct) == 1:
        return next(iter(distinct.values()))
    if distinct:
        raise InputError(
            f"Any of {', '.join(distinct)} could name the items of {source}. "
            f'Choose one: columns = {{ item = "{next(iter(distinct))}" }}.'
        )
    raise InputError(f"No descriptor of {source} gives each pattern a name of its own. List them as `items`.")


def _listed(content: Mapping[str, Any], group: str) -> dict[str, list[str]]:
    """A group's descriptors as lists of text. rsatoolbox saves a ragged list as a numbered group."""
    lists = {}
    descriptors = content.get(group)
    for key, cells in descriptors.items() if isinstance(descriptors, Mapping) else ():
        if isinstance(cells, Mapping):
            cells = [cells.get(str(k)) for k in range(len(cells))]
        if isinstance(cells, str | bytes) or not np.iterable(cells):
            cells = [cells]
        if all(np.ndim(cell) == 0 for cell in cells):
            lists[str(key)] = [_text(cell) for cell in cells]
    return lists


def _text(cell: Any) -> str:
    cell = cell.item() if isinstance(cell, np.ndarray | np.generic) and cell.size == 1 else cell
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return "" if cell is None else str(cell)


def _read_group(group: Any, path: Path, sizes: list[int]) -> dict[str, Any]:
    """The group as nested dictionaries. Links and data kept in other files are not followed."""
    import h5py

    content = dict(group.attrs)
    for key in group:
        if not isinstance(group.get(key, getlink=True), h5py.HardLink):
            continue
        member = group[key]
        if isinstance(member, h5py.Group):
            content[key] = _read_group(member, path, sizes)
        elif (
            isinstance(member, h5py.Dataset)
            and member.shape is not None
            and not (member.external or member.is_virtual)
        ):
            sizes.append(math.prod(member.shape) * member.dtype.itemsize)
            limits.UNPACKED_BYTES.check(sum(sizes), path)
            content[key] = member[()]
    return content


def to_rsatoolbox_models(
    network: DeepLinear, items: Sequence[str], *, measure: Measure, t: float = math.inf
) -> list[Any]:
    """A `ModelFixed` for each of `deep_hidden` and `deep_output` at time t, for data of this `measure`.

    rsatoolbox matches patterns by position, so `items` must be in the order of the data. The kernels come
    from the whole feature table and are then cut down to these items.
    """
    from rsatoolbox.model import ModelFixed

    models = []
    kernels = {"deep_hidden": network.hidden_similarity(t), "deep_output": network.output_similarity(t)}
    for name, kernel in kernels.items():
        rows = positions_of(items, list(kernel.index), "items of the feature table")
        values = predicted_rdm(kernel.to_numpy()[rows][:, rows], measure)
        rdm = RDMs(tuple(items), values, measure, "model", name, subjects=(name,))
        models.append(ModelFixed(name, to_rsatoolbox(rdm)))
    return models
