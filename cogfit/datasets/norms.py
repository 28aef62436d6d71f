"""Parsers of feature norms and ratings of concepts. Each takes the paths of its files."""

from pathlib import Path

import numpy as np
import pandas as pd

from cogfit.observations import Covariate, Features, JudgedFeatures, RDMs, Typicality
from cogfit.rsa.geometry import condensed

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
