"""Warnings that come from setting one data set beside another."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from cogfit.analyses.doubts import report_doubts
from cogfit.data import Features
from cogfit.errors import InputWarning
from cogfit.study.load import load_study

DATA = Path(__file__).parents[2] / "data"


@pytest.fixture(scope="module")
def study():
    return load_study(DATA / "study.toml")


def doubts(study):
    with warnings.catch_warnings(record=True, action="always") as caught:
        report_doubts(study)
    return [str(warning.message) for warning in caught]


def test_sound_data_raise_none(study):
    assert doubts(study) == []
    assert (
        doubts(study.altered(rdms=[replace(r, values=-r.values, measure="similarity") for r in study.rdms]))
        == []
    )


def test_similarities_declared_as_distances(study):
    wrong, right = replace(study.rdms[0], values=100 - study.rdms[0].values), study.rdms[1]
    (doubt,) = doubts(study.altered(rdms=(wrong,)))
    assert f"close in {wrong.name!r} are far apart in the features" in doubt
    (doubt,) = doubts(study.altered(features=(), rdms=(wrong, right)))
    assert f"far apart in {right.name!r}" in doubt
    (doubt,) = doubts(study.altered(features=(), rdms=(wrong, replace(right.take([0]), kind="model"))))
    assert "model RDM" in doubt


def test_unrelated_rdms_seldom_raise_one(study):
    rng, rdms = np.random.default_rng(0), study.rdms[0]
    bare = study.altered(typicality=(), induction=())
    shuffled = (replace(rdms, items=tuple(rng.permutation(rdms.items))) for _ in range(100))
    assert sum(len(doubts(bare.altered(rdms=(one,)))) for one in shuffled) <= 2


@pytest.mark.parametrize("table", ["typicality", "induction"])
def test_reversed_ratings(tmp_path, table):
    entries = {"features": "", table: "reverse = true"}
    text = "".join(f"[[{name}]]\npath = '{DATA / name}.csv'\n{key}\n" for name, key in entries.items())
    (tmp_path / "study.toml").write_text(text)
    with pytest.warns(InputWarning, match=f"In '{table}', the more features .* the lower the rating"):
        load_study(tmp_path / "study.toml")


def test_features_on_their_side(study):
    table = study.features[0]
    turned = Features(items=table.features, features=table.items, values=table.values.T)
    (doubt,) = doubts(study.altered(features=(turned,)))
    assert 'layout = "features_as_rows"' in doubt
