"""Scores on the public data, against values that were worked out independently."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from cogfit.fit.ratings.folds import Folds
from cogfit.fit.ratings.scoring import score
from cogfit.study.analyses import induction, typicality
from cogfit.study.analyses.ratings.matching import match, predictions
from cogfit.study.load import load_study

pytestmark = pytest.mark.usefixtures("public_data")


@cache
def study_of(name):
    return replace(load_study(Path(__file__).parents[2] / "analyses" / f"{name}.toml"), resamples=10)


@cache
def scores_of(name, analysis):
    sections = analysis.run(study_of(name), analysis.Options(), np.random.default_rng(0))
    return {(r.data, r.model): r.estimate for section in sections for r in section.scores if r.block == "all"}


@pytest.mark.parametrize(
    ("name", "analysis", "data", "model", "expected"),
    [
        ("leuven", typicality, "typicality", "deep_hidden", "0.674"),
        ("leuven", typicality, "typicality", "deep_output", "0.618"),
        ("leuven", typicality, "typicality", "deep_mode", "0.422"),
        ("leuven", typicality, "typicality", "family_resemblance", "0.587"),
        ("leuven", typicality, "typicality", "cosine_prototype", "0.419"),
        ("leuven", typicality, "typicality", "ceiling_lower", "0.93"),
        ("leuven", induction, "specific arguments", "deep_hidden", "0.686"),
        ("leuven", induction, "specific arguments", "deep_output", "0.546"),
        ("leuven", induction, "specific arguments", "max_similarity", "0.64"),
        ("leuven", induction, "general arguments", "deep_hidden", "0.358"),
        ("leuven", induction, "general arguments", "deep_output", "0.004"),
        ("osherson", induction, "horse arguments", "deep_hidden", "0.86"),
        ("osherson", induction, "horse arguments", "deep_output", "0.78"),
        ("osherson", induction, "horse arguments", "max_similarity", "0.91"),
    ],
)
def test_reference_values(name, analysis, data, model, expected):
    tolerance = 0.005 if len(expected) == len("0.123") else 0.01
    assert scores_of(name, analysis)[data, model] == pytest.approx(float(expected), abs=tolerance)


@pytest.mark.parametrize(("name", "kind"), [("leuven", "typicality"), ("osherson", "induction")])
def test_with_ratings_shuffled_every_fitted_model_is_at_chance(rng, name, kind):
    data = getattr(study_of(name), kind)[0]
    matched = match(study_of(name), data)
    fitted = [model for model in predictions(study_of(name), matched)[0] if model.fitted]
    means, design = matched.responses(matched.trials(data)).means(), matched.design
    shuffles = rng.permuted(np.tile(means, (1000, 1)), axis=1)
    rho = score(fitted, design, Folds.of(design), shuffles, np.ones((1, len(design)))).held_out.mean(axis=-1)
    assert len(fitted) >= 5
    assert np.abs(rho.mean(axis=0)).max() < 0.02
