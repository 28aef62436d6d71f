"""A parser for each public file."""

import re
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogfit.data.features import Features
from cogfit.data.geometry import condensed
from cogfit.data.rdms import Kind, Measure, RDMs
from cogfit.data.trials import Covariate, Induction, JudgedFeatures, Typicality

LEUVEN_RATERS = 4
MCRAE_PRODUCERS = 30
ROSCH_SCALE = (1, 7)
WEISMAN_AGES = (5.5, 8.5)
"""The middles of the age ranges 4–6 and 7–9."""


def leuven_features(path: Path) -> Features:
    """The share of raters who said yes. One published count is 12 of 4, and is read as 4."""
    return Features.from_frame(pd.read_csv(path, index_col=0).clip(upper=LEUVEN_RATERS) / LEUVEN_RATERS)


def _leuven_category(path: Path) -> str:
    """A file's name is its category and two or three words that all files of its folder share."""
    shared = 3 if path.stem.endswith("similarities_mean") else 2
    return " ".join(path.stem.split("_")[:-shared])


def _leuven_responses(paths: tuple[Path, ...], response: str) -> pd.DataFrame:
    """Respondents are numbered afresh in each file, so the category is part of their label."""
    tables = []
    for path in paths:
        category = _leuven_category(path)
        wide = pd.read_csv(path, index_col=0).filter(like="respondent").rename_axis("item")
        wide.columns = wide.columns.str.replace("respondent", category)
        long = wide.reset_index().melt("item", var_name="subject", value_name=response)
        tables.append(long.dropna().assign(category=category))
    return pd.concat(tables)


def leuven_typicality(*paths: Path) -> Typicality:
    return Typicality(_leuven_responses(paths, "rating"))


def leuven_categories(*paths: Path) -> dict[str, tuple[str, ...]]:
    return leuven_typicality(*paths).categories


def leuven_familiarity(*paths: Path) -> Covariate:
    return Covariate(_leuven_responses(paths, "value").drop(columns="category"))


def leuven_word_frequency(*paths: Path) -> Covariate:
    tables = [pd.read_csv(path, header=0, names=["item", "value"]) for path in paths]
    return Covariate(pd.concat(tables).drop_duplicates())


def leuven_similarity(*paths: Path) -> tuple[RDMs, ...]:
    tables = {_leuven_category(path): pd.read_csv(path, index_col=0) for path in paths}
    return tuple(
        RDMs(tuple(table.index), condensed(table[table.index].to_numpy()), "similarity", block=category)
        for category, table in tables.items()
    )


def rosch_typicality(path: Path) -> Typicality:
    """Rosch's 1 is the most typical, so the scale is turned round."""
    table = pd.read_csv(path, keep_default_na=False)
    return Typicality(table.assign(rating=sum(ROSCH_SCALE) - table["rating"]))


def mcrae_features(path: Path) -> Features:
    """The share of people who listed the feature. Two pairs have two rows each, which are added."""
    table = pd.read_excel(path, engine="calamine", usecols=["Concept", "Feature", "Prod_Freq"])
    counts = table.groupby(["Concept", "Feature"])["Prod_Freq"].sum().unstack(fill_value=0)
    return Features.from_frame(counts / MCRAE_PRODUCERS)


def things_features(embedding: Path, items: Path, dimensions: Path) -> Features:
    item_names, dimension_names = (path.read_text("utf-8").splitlines() for path in (items, dimensions))
    return Features(tuple(item_names), tuple(dimension_names), np.loadtxt(embedding))


def mitchell_features(path: Path) -> Features:
    """Of the file's 1,000 nouns and 229 columns, the 60 scanned nouns and the 218 rated questions."""
    with np.load(path) as arrays:
        nouns, questions, ratings = arrays["stimuli"], arrays["features"], arrays["vectors"]
    return Features(tuple(nouns[:60]), tuple(questions[:218]), ratings[:60, :218])


def mitchell_categories(path: Path) -> dict[str, tuple[str, ...]]:
    """The file has a line for each category and no names, so these names are model-labelled."""
    names = (
        *("animal", "body part", "building", "building part", "clothing", "furniture"),
        *("insect", "kitchen utensil", "man-made object", "tool", "vegetable", "vehicle"),
    )
    lines = path.read_text("utf-8").split()
    return {name: tuple(line.split(",")) for name, line in zip(names, lines, strict=True)}


def weisman_capacities(*paths: Path) -> JudgedFeatures:
    tables = [
        pd.read_csv(path, index_col=0)
        .rename_axis("item")
        .reset_index()
        .melt("item", var_name="feature")
        .assign(time=age)
        for path, age in zip(paths, WEISMAN_AGES, strict=True)
    ]
    return JudgedFeatures(pd.concat(tables))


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
