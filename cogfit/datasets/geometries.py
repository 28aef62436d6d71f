"""Parsers of neural, behavioural and model RDMs. Each takes the paths of its files."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogfit.observations import Features, Kind, Measure, RDMs
from cogfit.rsa.geometry import condensed

IMAGES_92 = tuple(str(number) for number in range(1, 93))
"""The files name no image, and share one order."""
CONNOLLY_ANIMALS = ("monkey", "lemur", "mallard", "warbler", "ladybug", "lunamoth")
RANDOM_CATEGORIES = ("rand24", "rand48", "other48")


def _variable(path: Path, name: str) -> Any:
    from scipy.io import loadmat

    return loadmat(path, variable_names=[name], squeeze_me=True)[name]


def _named_rdms(path: Path, variable: str) -> dict[str, np.ndarray]:
    """The pairs of each RDM in an array of structs, by name."""
    rdms = {str(struct["name"]): struct["RDM"].astype(float) for struct in _variable(path, variable).flat}
    return {name: condensed(rdm) if rdm.ndim == 2 else rdm for name, rdm in rdms.items()}


def kriegeskorte_monkey_it(path: Path) -> RDMs:
    values = _named_rdms(path, "RDMs_mIT_hIT_fig1")["mIT_674neurons"]
    return RDMs(IMAGES_92, values, "correlation_distance", "neural")


def kriegeskorte_human_it(path: Path) -> RDMs:
    """The names run "hIT | BE | Session: 1"."""
    rdms = _named_rdms(path, "RDMs")
    _, people, _, sessions = zip(*(re.findall(r"\w+", name) for name in rdms), strict=True)
    values = np.array([*rdms.values()])
    return RDMs(IMAGES_92, values, "correlation_distance", "neural", subjects=people, sessions=sessions)


def kriegeskorte_judgments(path: Path) -> RDMs:
    rdms = _named_rdms(path, "rdms_behav_92")
    people = tuple(name.split()[-1] for name in rdms)
    return RDMs(IMAGES_92, np.array([*rdms.values()]), "distance", subjects=people)


def kriegeskorte_models(path: Path) -> RDMs:
    """Without `monkeyIT`, which is the monkey data itself."""
    rdms = _named_rdms(path, "Models")
    del rdms["monkeyIT"]
    return RDMs(IMAGES_92, np.array([*rdms.values()]), "distance", "model", subjects=tuple(rdms))


def kriegeskorte_features(path: Path) -> Features:
    names = _variable(path, "categoryLabels")
    table = pd.DataFrame(_variable(path, "categoryVectors"), index=list(IMAGES_92), columns=names)
    return Features.from_frame(table.drop(columns=list(RANDOM_CATEGORIES)))


def cichy_region(path: Path, *, variable: str) -> RDMs:
    import h5py

    with h5py.File(path, "r") as file:
        matrices = file[variable][()].T
    return RDMs(IMAGES_92, condensed(matrices), "correlation_distance", "neural")


def connolly_matrix(path: Path, *, variable: str, measure: Measure, kind: Kind, label: str) -> RDMs:
    return RDMs(CONNOLLY_ANIMALS, condensed(_variable(path, variable)), measure, kind, subjects=(label,))


def woodard_arrangements(path: Path, *, by_year: bool) -> tuple[RDMs, ...]:
    """Distances on the screen. Adults are at infinity; `by_year` puts a child of 3 to 4 at 3.5."""
    from scipy.spatial.distance import pdist

    table = pd.read_csv(path).sort_values("image")
    table["time"] = (np.floor(table["Age"]) + 0.5 if by_year else table["Age"]).fillna(np.inf)
    blocks = []
    for sort, rows in table[table["sort"] != "Practice"].groupby("sort"):
        people = rows.groupby("subject")
        times = people["time"].first()
        blocks.append(
            RDMs(
                tuple(rows["image"].unique()),
                np.array([pdist(placed[["posX", "posY"]]) for _, placed in people]),
                "distance",
                block=str(sort),
                subjects=tuple(times.index),
                times=tuple(times),
            )
        )
    return tuple(blocks)
