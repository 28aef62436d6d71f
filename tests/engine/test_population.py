"""The fit of people who differ, against a linear mixed model, whose likelihood is known exactly."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

from cogfit.engine.fit import Climb, fit_population
from cogfit.engine.population import Population

X = np.linspace(-1, 1, 8)
RANGES = {"level": (0.01, 1000), "slope": (-10, 10), "noise": (0.01, 10)}


def lines(people, seed=0):
    rng, group = np.random.default_rng(seed), np.arange(people) % 2
    level, slope = 1 + 0.4 * group + rng.normal(0, 0.5, people), rng.normal(-2, 1, people)
    return level[:, None] + slope[:, None] * X + rng.normal(0, 0.8, (people, len(X))), group, level


def population(y, **settings):
    def log_likelihood(values):
        level, slope, noise = (values[name][..., None] for name in RANGES)
        misses = (y[:, None] - np.log(level) - slope * X) / noise
        return np.sum(-(misses**2) / 2 - np.log(noise * np.sqrt(2 * np.pi)), axis=2)

    return Population(log_likelihood, np.arange(len(y)), RANGES, vary=["level", "slope"], **settings)


def exact(fit, y):
    """Each row's log likelihood at the fit. A slope's coordinate is in steps of 2."""
    medians, loadings = fit.medians(), np.c_[np.ones(len(X)), 2 * X] @ fit.point.root
    covariance = loadings @ loadings.T + medians["noise"] ** 2 * np.eye(len(X))
    return multivariate_normal(np.log(medians["level"]) + medians["slope"] * X, covariance).logpdf(y)


def test_estimates_intervals_and_the_likelihood_are_those_of_a_mixed_model():
    from statsmodels.formula.api import mixedlm

    y, group, level = lines(160)
    fit = fit_population(population(y, effects={"level": {"group": 1.0 * group}}))
    rows = {"y": y.ravel(), "x": np.tile(X, 160), "g": group.repeat(8), "person": np.arange(160).repeat(8)}
    peer = mixedlm("y ~ x + g", pd.DataFrame(rows), groups="person", re_formula="~x").fit(reml=False)
    assert fit.log_likelihood.sum() == pytest.approx(peer.llf, abs=0.7)
    assert fit.coefficient(("level", "group")).numbers[1:3] == pytest.approx(
        peer.conf_int().loc["g"].tolist(), abs=0.02
    )
    assert fit.medians()["noise"] == pytest.approx(peer.scale**0.5, rel=0.01)
    assert fit.spread("level").estimate == pytest.approx(peer.cov_re.iloc[0, 0] ** 0.5, rel=0.05)
    _, low, high = np.log(fit.own("level")).T
    assert 0.9 < np.mean((low < level) & (level < high)) < 0.99


def test_each_person_is_scored_by_a_fit_that_did_not_see_them():
    y = lines(12)[0]
    y[0] += 2
    fit = fit_population(population(y), effort=4)
    refitted = [exact(fit_population(population(np.delete(y, k, 0)), effort=4), y[k]) for k in range(12)]
    assert fit.log_likelihood == pytest.approx(exact(fit, y), abs=0.1)
    assert fit.held_out[1:] == pytest.approx(refitted[1:], abs=0.5)
    assert fit.held_out[0] < fit.log_likelihood[0] - 1.5 and fit.held_out.sum() < fit.log_likelihood.sum() - 4


@pytest.mark.parametrize(
    ("heights", "gain", "rounds"),
    [
        (np.arange(40) + 3 * (-1) ** np.arange(40), 9, 40),
        (-np.abs(np.arange(40) - 20.2), 9, 27),
        (-np.arange(40), np.inf, 40),
    ],
    ids=["rising", "past the top", "too few draws count"],
)
def test_a_climb_with_noisy_steps_stops_only_when_it_no_longer_rises(monkeypatch, heights, gain, rounds):
    left, model = list(heights), population(lines(12)[0])
    monkeypatch.setattr(Climb, "round", lambda climb, rng: replace(climb, gain=gain, height=left.pop(0)))
    Climb.start(model, model.start, 1).to_the_top(None, 40)
    assert len(heights) - len(left) == rounds


def test_an_interval_may_reach_far_on_one_side_if_it_is_short_on_the_other():
    """The likelihood falls by 1.92 where the mean has moved by 1.96/√600, which is at ln a = 1.6."""
    y = np.random.default_rng(0).normal(0, 1, (30, 20))
    y -= y.mean(axis=1, keepdims=True)

    def lopsided(values):
        x = np.log(values["a"])
        return -np.sum((y[:, None] - 0.05 * x[..., None]) ** 2, axis=2) / 2 - 2 * np.minimum(x, 0) ** 2

    fit = fit_population(Population(lopsided, np.arange(30), {"a": (1e-3, 1e3)}, known_sds={"a": 0.05}))
    _, low, high = fit.profile("a")
    assert -0.7 < low < 0 and high == pytest.approx(1.6, abs=0.3)


def test_a_ridge_is_not_bounded_and_a_peak_is():
    y = np.random.default_rng(0).normal(1, 1, (30, 20))

    def ridge(values):
        return -np.sum((y[:, None] - np.log(values["a"] / values["b"])[..., None]) ** 2, axis=2) / 2

    ranges = {"a": (1e-4, 1e4), "b": (1e-4, 1e4)}
    assert np.isinf(fit_population(Population(ridge, np.arange(30), ranges)).profile("a")[1:]).all()
    peak = fit_population(Population(ridge, np.arange(30), ranges | {"b": 1.0}))
    estimate, low, high = peak.profile("a")
    assert estimate == pytest.approx(y.mean(), abs=0.02) and 0.16 < high - low < 0.4
    assert fit_population(Population(ridge, np.arange(30), {"a": (0.1, 2), "b": 1.0})).bound("a") == "upper"


def test_a_median_that_is_held_far_from_the_people_still_reaches_the_top():
    y = lines(160)[0]
    y += 1.5 * y.mean(axis=1, keepdims=True) * X  # so that level and slope go together
    design = np.c_[np.ones(len(X)), X]

    def loss(numbers):
        loadings = design @ [[numbers[0], 0], numbers[1:3]]
        covariance = loadings @ loadings.T + numbers[3] ** 2 * np.eye(len(X))
        return -multivariate_normal(np.log(0.5) + numbers[4] * X, covariance).logpdf(y).sum()

    top = -minimize(loss, [1, 0, 1, 1, 0]).fun
    for seed in range(3):
        fit = fit_population(population(y, highest_medians={"level": 0.5}), seed)
        assert fit.log_likelihood.sum() == pytest.approx(top, abs=3)  # the prior on the correlation costs 2
        assert top - 12 < fit.held_out.sum() < top


def test_one_subjects_interval_reaches_past_a_flat_shoulder():
    """The curvature at the top gives ±0.2, but the likelihood falls by 1.92 only at ±0.53."""

    def shoulders(values):
        a = np.log(values["a"]) + 0 * values["start"][0]
        return np.logaddexp(-0.5 * (a / 0.08) ** 2, -0.5 - 1.42 * (a / 0.55) ** 8 - 0.5 * np.exp(-50 * a**2))

    population = Population(
        shoulders, np.zeros(1, int), {"a": (0.01, 100)}, vary=[], head_starts={"start": 1}
    )
    _, low, high = fit_population(population).profile("a")
    assert 0.5 < -low < 0.8 and 0.5 < high < 0.8
