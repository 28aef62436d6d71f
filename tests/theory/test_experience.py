"""The dynamics beyond small weights and equal experience, against a general solver of the gradient flow."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

import cogfit
from cogfit.theory import balanced_weights, exact_course
from cogfit.theory.experience import small_weights

TABLE = np.random.default_rng(3).integers(0, 2, (5, 7)).astype(float)


def descended(first, second, times, frequencies=1.0):
    """Outputs and hidden kernels."""

    def split(w):
        return w[: first.size].reshape(first.shape), w[first.size :].reshape(second.shape)

    def downhill(_, w):
        w1, w2 = split(w)
        error = (TABLE.T - w2 @ w1) * frequencies
        return np.append(w2.T @ error, error @ w1.T)

    path = solve_ivp(downhill, (0, times[-1]), np.append(first, second), t_eval=times, rtol=1e-9, atol=1e-12)
    layers = [split(w) for w in path.y.T]
    return np.array([(w2 @ w1).T for w1, w2 in layers]), np.array([w1.T @ w1 for w1, _ in layers])


@pytest.mark.parametrize("imbalance", [0, 2, -1])
def test_prior_knowledge_and_imbalance_follow_gradient_descent(imbalance, rng):
    weights, times = balanced_weights(rng.normal(0, 0.5, TABLE.shape), imbalance), np.array([0.1, 1, 4, 30])
    found = exact_course(TABLE, *weights, 3 * times, tau=3)
    for mine, theirs in zip(found, descended(*weights, times), strict=True):
        assert mine == pytest.approx(theirs, abs=1e-6)


@pytest.mark.parametrize("imbalance", [0, 2])
def test_imbalance_bends_the_square_law_at_any_late_time(imbalance, rng):
    weights = balanced_weights(rng.normal(0, 1e-6, TABLE.shape), imbalance)
    for outputs, hidden in zip(*exact_course(TABLE, *weights, [1e4, 1e12, np.inf]), strict=True):
        assert outputs == pytest.approx(TABLE, abs=1e-6)
        assert outputs @ outputs.T == pytest.approx(hidden @ hidden + imbalance * hidden, abs=1e-6)


def test_weights_without_a_closed_form_are_refused(rng):
    with pytest.raises(cogfit.InputError, match="no closed form"):
        exact_course(TABLE, rng.normal(size=(4, 5)), rng.normal(size=(7, 4)), 1)


def test_a_network_with_frequencies_follows_gradient_descent():
    table, counts = pd.DataFrame(TABLE, list("abcde"), list("pqrstuv")), np.array([10, 5, 2, 2, 1])
    network = cogfit.DeepLinear(table, tau=2, frequencies=pd.Series(counts, list("ABCDE"))[::-1])
    f, half = counts / counts.mean(), network.half_times()[3]
    times = np.array([0.5, 2, half, 40])
    outputs, hidden = descended(*small_weights(TABLE, f, 1e-3), times / 2, f)
    for k, time in enumerate(times):
        assert network.outputs(time).to_numpy() == pytest.approx(outputs[k], abs=2e-3)
        assert network.hidden_similarity(time).to_numpy() == pytest.approx(hidden[k], abs=5e-3)
    v, s, ut = np.linalg.svd(TABLE)
    assert v[:, 2] @ outputs[2] @ ut[2] == pytest.approx(s[2] / 2, rel=0.01)
    assert network.outputs().to_numpy() == pytest.approx(TABLE)
    with pytest.raises(cogfit.InputError, match="no positive number for 'e'"):
        cogfit.DeepLinear(table, frequencies=dict.fromkeys("abcd", 1))
