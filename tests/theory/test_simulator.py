import ast
import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cogfit.errors import InputError
from cogfit.theory import descent, four_items, simulator, train

TABLE = four_items().to_numpy()


def test_the_simulator_shares_no_code_with_the_closed_forms():
    for module in (simulator, descent):
        nodes = ast.walk(ast.parse(inspect.getsource(module)))
        ours = {n.module for n in nodes if isinstance(n, ast.ImportFrom) and n.module.startswith("cogfit")}
        assert ours <= {"cogfit.arrays", "cogfit.errors", "cogfit.theory.descent"}


@pytest.mark.parametrize("activation", ["linear", "tanh", "relu"])
def test_backpropagation_matches_finite_differences(activation, rng):
    weights = [rng.normal(size=shape) for shape in ((5, 4), (3, 5), (8, 3))]
    nudges, counts = [rng.normal(size=w.shape) for w in weights], np.array([[1], [2], [0.5], [3]])

    def loss(size):
        moved = [w + size * nudge for w, nudge in zip(weights, nudges, strict=True)]
        return np.sum(counts * (TABLE - descent.forward(moved, np.eye(4), activation)[-1]) ** 2) / 2

    steps = descent.downhill(weights, np.eye(4), TABLE, counts, activation)
    slope = -sum(np.sum(step * nudge) for step, nudge in zip(steps, nudges, strict=True))
    assert slope == pytest.approx((loss(1e-6) - loss(-1e-6)) / 2e-6, rel=1e-6)


@pytest.mark.parametrize("count", [4, 16, 17])
@pytest.mark.parametrize("shortcut", [True, False])
def test_an_online_epoch_is_one_update_for_each_item_in_turn(shortcut, count, rng):
    first, second = rng.normal(size=(2, 3, count)), rng.normal(size=(2, 8, 3))
    weights, order = [first.copy(), second.copy()], rng.random((2, count)).argsort(axis=1)
    table = rng.random((count, 8))
    if shortcut:
        descent.present_each_once(weights, table, order, 0.05)
    else:
        descent.present(weights, table, order, 0.05, "linear")
    for w1, w2, items in zip(first, second, order, strict=True):
        for item in items:
            hidden = w1[:, item].copy()
            error = table[item] - w2 @ hidden
            w1[:, item] += 0.05 * w2.T @ error
            w2 += 0.05 * np.outer(error, hidden)
    assert_allclose(weights[0], first, rtol=0, atol=1e-12)
    assert_allclose(weights[1], second, rtol=0, atol=1e-12)


@pytest.mark.parametrize("hidden", [5, 40])
def test_narrow_and_wide_networks_end_with_the_weights_of_plain_descent(hidden, rng):
    first, second = rng.normal(0, 0.1, (hidden, 4)), rng.normal(0, 0.1, (8, hidden))
    run = train(TABLE, [30], rng, rate=0.05, method="batch", weights=[first, second])
    for _ in range(30):
        error = 0.05 * (TABLE.T - second @ first)
        first, second = first + second.T @ error, second + error @ first.T
    assert_allclose(run.weights[0][0, 0], first, atol=1e-12)
    assert_allclose(run.weights[1][0, 0], second, atol=1e-12)


@pytest.mark.parametrize("frequencies", [None, [3, 1, 0.5, 1]])
def test_the_three_methods_agree_when_steps_are_small(frequencies, rng):
    start = [rng.normal(0, 0.2, shape) for shape in ((5, 4), (5, 5), (8, 5))]
    online, batch, flow = (
        train(
            TABLE, [150, 400], rng, networks=n, rate=0.005, method=m, frequencies=frequencies, weights=start
        )
        .outputs()
        .mean(axis=1)
        for m, n in (("online", 30), ("batch", 1), ("flow", 1))
    )
    assert np.abs(flow[1] - flow[0]).max() > 0.3
    assert_allclose(batch, flow, atol=0.02)
    assert_allclose(online, flow, atol=0.04)


def test_an_items_frequency_is_its_learning_rate_in_a_shallow_network(rng):
    frequencies = np.array([4, 1, 0.5, 0])
    run = train(TABLE, [1], rng, depth=1, sd=0, rate=1, method="flow", frequencies=frequencies)
    assert_allclose(run.outputs()[0, 0], TABLE * (1 - np.exp(-frequencies))[:, None], atol=1e-8)


def test_snapshots_keep_the_order_asked_for_and_a_seed_repeats_them():
    one = train(TABLE, [30, 0, 9.6, 30], np.random.default_rng(1), networks=2)
    other = train(TABLE, [0, 10, 30], np.random.default_rng(1), networks=2)
    assert one.epochs.tolist() == [30, 0, 10, 30]
    assert_array_equal(one.outputs(), other.outputs()[[2, 0, 1, 2]])
    assert not np.allclose(one.activity(1)[:, 0], one.activity(1)[:, 1])


def test_given_weights_are_left_alone(rng):
    start = [np.zeros((8, 4))]
    assert train(TABLE, [5], rng, weights=start).outputs().any() and not start[0].any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["online", "batch"])
@pytest.mark.parametrize("depth", [1, 2, 3])
def test_a_diverging_run_says_what_to_change(method, depth, rng):
    with pytest.raises(InputError, match=r"diverged.*Lower the learning rate"):
        train(TABLE, [10**9], rng, depth=depth, sd=0.1, rate=2.5, method=method)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epochs": [np.inf]}, "finite times"),
        ({"epochs": []}, "one or more"),
        ({"table": [[np.nan]]}, "finite numbers"),
        ({"rate": 0}, "rate is 0"),
        ({"sd": -1}, "sd is -1"),
        ({"depth": 2.5}, "whole number"),
        ({"method": "adam"}, "online, batch, flow"),
        ({"activation": "step"}, "linear, tanh, relu"),
        ({"frequencies": [1, 2]}, "each of 4 items"),
        ({"weights": [np.ones((3, 4)), np.ones((8, 2))]}, "4 items to 8 features"),
    ],
)
def test_bad_settings_are_named(options, message, rng):
    with pytest.raises(InputError, match=message):
        train(**{"table": TABLE, "epochs": [1], "rng": rng} | options)
