"""Parsers of the induction studies of Han et al. (2024) and Osherson et al. (1990)."""

import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from cogfit.observations import Features, Induction, RDMs

HAN_ALIASES = {
    "Buses": "bus",
    "Camels": "dromedary",
    "Canaries": "canary",
    "Caravans": "trailer",
    "Foxes": "fox",
    "Hippos": "hippopotamus",
    "Mice": "mouse",
    "Mopeds": "motorbike (brommer)",
    "Motorbikes": "motorbike (moto)",
    "Ostriches": "ostrich",
    "Rhinos": "rhinoceros",
    "Trucks": "truck (vrachtwagen)",
    "Wolves": "wolf",
}
"""Model-labelled: the Leuven item for each plural that is not simply that item with an s."""

OSHERSON_SHORT_NAMES = {"chimpanzee": "chimp", "rhinoceros": "rhino"}


def _leuven_label(plural: str) -> str:
    return HAN_ALIASES.get(plural, plural.lower().removeprefix("all ").removesuffix("s"))


def han_arguments(path: Path, *, conclusions: str) -> Induction:
    """Trials without the controls and the people whom the authors dropped.

    `rating` is the trial's rank among the person's arguments with as many premises (controls included),
    divided by their number. Its mean for each argument is the authors' `average_ranking`. `raw_rating` is the
    response itself, from 0 to 100.
    """
    trials = pd.read_csv(path)
    trials["rank"] = trials.groupby(["pid", "is_single_premise"])["rating"].rank(pct=True)
    trials = trials[~trials["is_control"] & ~trials["light_cut"] & (trials["conclusion_type"] == conclusions)]
    size = trials["is_single_premise"].map({True: "one premise", False: "two premises"})
    table = {
        "premises": [tuple(map(_leuven_label, re.findall(r"\w+", cell))) for cell in trials["premises"]],
        "conclusion": trials["conclusion"].map(_leuven_label),
        "rating": trials["rank"],
        "block": trials["domain"].str.lower() + ", " + size,
        "subject": trials["pid"],
        "raw_rating": trials["rating"].astype(float),
    }
    return Induction(pd.DataFrame(table))


def _osherson_mammals(numbering: Path) -> dict[int, str]:
    return dict(pd.read_csv(numbering, index_col="number")["category"])


def osherson_arguments(path: Path, numbering: Path, *, general: bool) -> Induction:
    """A line is three mammals and a strength: three premises, or else two premises and the conclusion."""
    mammal = _osherson_mammals(numbering)
    rows = []
    for *numbers, strength in np.loadtxt(path):
        names = tuple(mammal[int(number)] for number in numbers)
        rows.append((names, "mammal", strength) if general else (names[:2], names[2], strength))
    return Induction(pd.DataFrame(rows, columns=["premises", "conclusion", "rating"]))


def osherson_categories(numbering: Path) -> dict[str, tuple[str, ...]]:
    return {"mammal": tuple(_osherson_mammals(numbering).values())}


def osherson_similarity(path: Path, numbering: Path) -> RDMs:
    mammals = tuple(_osherson_mammals(numbering).values())
    rated = {frozenset(pair): value for *pair, value in pd.read_csv(path, header=None).to_numpy()}
    return RDMs(
        mammals, np.array([rated[frozenset(pair)] for pair in combinations(mammals, 2)]), "similarity"
    )


def osherson_features(path: Path) -> Features:
    """Items are spelt as in the arguments. An item with infinite cells (antelope) is left out."""
    from scipy.io import loadmat

    variables = loadmat(path, simplify_cells=True)
    items = [OSHERSON_SHORT_NAMES.get(name, name.lower()) for name in variables["names"]]
    table = pd.DataFrame(variables["data"], index=items, columns=variables["features"], dtype=float)
    return Features.from_frame(table[np.isfinite(table).all(axis=1)])
