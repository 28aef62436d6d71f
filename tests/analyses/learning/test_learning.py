"""τ from trial logs, against networks that really learn."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.special import softmax
from scipy.stats import norm

import cogfit
from cogfit.fit.learning import Population
from cogfit.models.choices import LearningTask
from cogfit.models.learners import Deep

INPUTS = ["x", "y", "z"]


def estimates(result, model="deep"):
    return result.parameters.query("model == @model").set_index("parameter")


def test_tau_and_each_persons_own_are_recovered_from_trained_networks(log, rng):
    trials = log(rng, people=40)
    result = cogfit.fit_learning(trials, inputs=INPUTS)
    true = np.log(trials.groupby("subject")["true_tau"].first())
    assert estimates(result).loc["tau", "estimate"] == pytest.approx(np.exp(true.mean()), rel=0.15)
    assert estimates(result).loc["tau_sd", "estimate"] == pytest.approx(true.std(), abs=0.08)
    own = result.tables["learning_people"].query("model == 'deep'").set_index("subject")["tau"]
    assert np.log(own).corr(true) > 0.9
    assert result.verdicts[["verdict", "used", "given"]].values.tolist() == [["supports", 4800, 4800]]


def test_learners_without_stages_do_not_support_the_theory(log, rng):
    result = cogfit.fit_learning(log(rng, depth=1, tau=60), inputs=INPUTS)
    assert result.verdicts["verdict"].item() != "supports"
    assert result.scores.set_index("model")["estimate"].idxmax() == "shallow"


def test_no_tau_is_given_for_people_who_do_not_learn(log, rng):
    result = cogfit.fit_learning(log(rng, depth=0, people=12), inputs=INPUTS)
    assert not estimates(result).loc["tau", "identified"] and result.tables["learning_people"].empty


def test_no_tau_is_given_where_a_linear_network_cannot_learn(log, rng):
    trials = log(rng, people=6, labels=np.array([0, 0, 1, 1, 1, 1, 0, 0])).assign(response="A")
    result = cogfit.fit_learning(trials, inputs=INPUTS)
    assert result.parameters.empty and "does not apply" in result.summary()


def test_the_marginal_likelihood_is_the_integral_that_defines_it():
    """Two stimuli at ±1 with a label each: s = √½, and the right label leads the other by a·√2."""
    trials = pd.DataFrame({"subject": "a", "trial": range(8), "x": [0, 1] * 4, "label": list("AB" * 4)})
    trials["response"] = list("BBAAABAB")
    tasks = LearningTask.match(cogfit.read_learning(trials, inputs="x"))
    population = Population(tasks, Deep(), 1, np.linspace(-4, 6, 200))

    def likelihood(log_tau, s=0.5**0.5):
        a = s / (1 + (s / 0.01 - 1) * np.exp(-2 * s * np.arange(8) / np.exp(log_tau)))
        right = 0.9 * softmax([3 * a * 2**0.5, 0 * a], axis=0)[0] + 0.05
        return np.where(trials["response"] == trials["label"], right, 1 - right).prod() * norm.pdf(
            log_tau, 1, 0.8
        )

    found = population.row_losses(np.log([np.e, 0.8, 0.01, 3, 0.1]))
    assert found == pytest.approx(-np.log(quad(likelihood, -5, 7)[0]), abs=1e-3)


def test_blocked_training_is_replayed(log, rng):
    trials = log(rng, people=12, order=np.repeat([0, 2, 4, 5, 1, 3, 6, 7] * 2, 6), tau=10)
    (task,) = LearningTask.match(cogfit.read_learning(trials, inputs=INPUTS))
    assert task.replays(Deep())
    true = np.exp(np.log(trials["true_tau"]).mean())
    assert estimates(cogfit.fit_learning(trials, inputs=INPUTS)).loc["tau", "estimate"] == pytest.approx(
        true, rel=0.2
    )


def test_the_sfu_learners_have_the_tau_that_independent_scripts_found(public_data):
    """Those scripts kept τ between 1 and 10,000, which moves the median down by about 8%."""
    result = cogfit.run(Path(__file__).parents[3] / "analyses/sfu.toml")
    tau = estimates(result).loc["tau"]
    assert tau["ci_low"] < 33 < tau["ci_high"] and tau["estimate"] == pytest.approx(33.8, rel=0.1)
    assert result.comparisons.set_index("rival").loc["shallow", "ci_low"] > 100
    assert not estimates(result, "shallow").loc["tau", "identified"]
    assert result.tables["learning_people"]["subject"].nunique() == 239
