"""Steps of the development fit that no recovery of τ would notice, each against its definition."""

from dataclasses import replace

import numpy as np
import pytest

import cogfit
from cogfit.fit.development.design import design_of
from cogfit.fit.development.parameters import Constraints, LearningParameters
from cogfit.fit.development.sampling import Items
from cogfit.models.scaled_normal import ScaledNormal


def test_the_jackknife_over_items_gives_the_variance_of_a_mean(plan, rng):
    """Leaving out each of n values in turn must give s²/n."""
    sampling = Items(design_of([plan.rdms(rng, times=[100], people=1)], None).series, rng)
    values, quantities = rng.normal(size=8), np.zeros(len(sampling.full))
    quantities[1:9] = [np.delete(values, k).mean() for k in range(8)]
    assert sampling.variance(quantities)[0] == pytest.approx(values.var(ddof=1) / 8)


def test_the_lower_ceiling_leaves_the_person_out(plan, rng):
    data = plan.rdms(rng, people=3, noise=1.0)
    z = (data.values - data.values.mean(1, keepdims=True)) / data.values.std(1, keepdims=True)
    peers = np.equal.outer(data.times, data.times)
    expected = [
        np.mean([np.corrcoef(own, pool)[0, 1] for own, pool in zip(z, members @ z, strict=True)])
        for members in (peers - np.eye(len(z)), peers)
    ]
    scores = cogfit.fit_development(data, plan.features, resamples=0).scores.set_index("model")["estimate"]
    assert scores[["ceiling_lower", "ceiling_upper"]].tolist() == pytest.approx(expected)


@pytest.mark.slow
def test_a_held_out_time_is_predicted_by_a_fit_to_the_other_times(plan, rng):
    data = plan.rdms(rng, times=plan.times[:4], at=lambda time: time * (1.6 if time == plan.times[1] else 1))
    correlations = []
    for time in plan.times[:4]:
        held = np.equal(data.times, time)
        others = cogfit.fit_development(data.take(~held), plan.features, a0=plan.a0, tau_sd=0, resamples=0)
        correlations += list(np.corrcoef(others.predict(time)["predicted"], data.values[held])[0, 1:])
    scores = cogfit.fit_development(data, plan.features, a0=plan.a0, tau_sd=0, resamples=0).scores
    found = scores.query("model == 'deep'").set_index("metric")["estimate"]
    assert found["held_out_times"] == pytest.approx(np.mean(correlations), abs=5e-4)


def test_later_modes_start_lower_in_a_narrow_network(rng):
    """With k of N hidden units used up, a mode starts from a0 χ²/N on N − k degrees of freedom."""
    parameters = LearningParameters(Constraints(tau=1.0, a0=1e-6, hidden=12), np.array([10.0]), 1.0)
    found = parameters.half_times(parameters.lower[None], np.ones(7), np.arange(7.0))[0]
    starts = 1e-6 * rng.chisquare(12 - np.arange(7), (20_000, 7)) / 12
    assert found == pytest.approx(np.mean(np.log(1 / starts - 1) / 2, axis=0), abs=0.015)


def test_a_reversed_response_fits_no_better_than_an_unrelated_one():
    prediction, unrelated = np.array([1.0, 2, 3, 4]), np.array([1.0, -1, -1, 1])
    responses = ScaledNormal(np.array([prediction, -prediction, unrelated]), np.ones(3), np.full(3, 4))
    same, reversed_, neither = responses.losses(prediction[None, None])[0]
    assert same < reversed_ == pytest.approx(neither)


def test_a_users_learner_is_a_rival_and_wins_where_it_is_true(plan, rng):
    class Ramp(cogfit.Learner):
        parameters = {"tau": (10, 1e6)}  # noqa: RUF012

        def strengths(self, s, t):
            return s * np.minimum(1, s * t / self.tau)

    data = plan.rdms(rng)
    assert cogfit.fit_development(data, plan.features, learners=[Ramp], resamples=0).deep_wins
    ramps = [plan.v * (plan.s * np.minimum(1, plan.s * time / 3000)) for time in data.times]
    distances = [((h[:, None] - h) ** 2).sum(axis=2)[plan.pairs] for h in ramps]
    data = replace(data, values=[plan.noisy(each, rng, 0.05) for each in distances])
    fit = cogfit.fit_development(data, plan.features, learners=[Ramp], resamples=0)
    assert fit.comparisons.query("rival == 'ramp' and metric == 'held_out_people'")["ci_high"].item() < 0
    assert fit.verdicts["verdict"][0] == "contradicts" and np.isnan(fit.params["tau"])
