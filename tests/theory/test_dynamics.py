import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

from cogfit import theory
from cogfit.errors import InputError
from cogfit.theory.dynamics import learning_times, time_to_reach, transition_times
from cogfit.theory.weights import aligned_weights


def learned(modes, run):
    """(times, networks, modes)."""
    return np.diagonal(theory.coupling(modes, run.outputs()), axis1=-2, axis2=-1)


def reached(times, course, level):
    return times[np.argmax(course >= level, axis=0)]


@pytest.mark.parametrize("depth", [1, 2, 3, 4])
@pytest.mark.parametrize("table", [theory.four_items(), theory.balanced_tree((2, 2))], ids=["toy", "tied"])
def test_closed_forms_match_gradient_flow(depth, table, rng):
    modes, times = theory.decompose(table), np.linspace(0, 75, 151)
    a0 = np.array([1e-3, 4.0, 1e-2, 1e-3])  # the second mode starts above its strength, and falls
    start = aligned_weights(modes, a0, 6, rng, depth)
    run = theory.train(table, times, rng, rate=1 / 3, method="flow", weights=start)
    closed = modes.outputs(theory.deep_strengths(modes.s, times[:, None], 3, a0, depth))
    assert np.abs(closed - run.outputs()[:, 0]).max() < 1e-6 * np.abs(closed).max()


@pytest.mark.parametrize("depth", [1.001, 1.5, 1.98, 2 + 1e-9, 2.7, 10])
def test_any_real_depth_solves_its_equation(depth):
    s, times = np.array([0, 1e-9, 1e-4, 1e-3, 0.01, 1, 7]), np.geomspace(1e-3, 1e3, 30)

    def velocity(_, a):
        return depth * np.abs(a) ** (2 - 2 / depth) * (s - a)

    path = solve_ivp(velocity, (0, 1e3), np.full(7, 1e-3), "LSODA", times, rtol=1e-11, atol=1e-16).y.T
    closed = theory.deep_strengths(s, times[:, None], 1, 1e-3, depth)
    assert np.max(np.abs(closed - path) / path.max(axis=0)) < 1e-6


def test_half_times_match_online_descent_from_random_weights(rng):
    v, _, u = np.linalg.svd(rng.normal(size=(6, 9)), full_matrices=False)
    table, epochs = v[:, :4] * [5, 3.3, 2.2, 1.5] @ u[:4], np.arange(0, 2200, 10)
    modes, run = theory.decompose(table), theory.train(table, epochs, rng, networks=8, sd=1e-3, rate=0.002)
    a0 = np.diagonal(theory.initial_coupling(modes, *(w[0] for w in run.weights)), axis1=1, axis2=2)
    assert a0.mean() == pytest.approx(64 * 1e-3**2 / 2, rel=0.1)
    found = reached(epochs, learned(modes, run), modes.s / 2)
    assert_allclose(theory.half_times(modes.s, 500, a0), found, rtol=0.1)


def test_deep_modes_come_in_sharp_stages_and_shallow_ones_together(rng):
    table, epochs = np.diag([4.0, 2.0, 1.0]), np.arange(900)
    modes = theory.decompose(table)
    for depth, a0, spread, sharp in ((2, 32e-6, (3, 4), (0.3, 0.5)), (1, 0, (0.95, 1.05), (3, 3.4))):
        course = learned(modes, theory.train(table, epochs, rng, depth=depth, rate=0.01))[:, 0]
        early, half, late = (reached(epochs, course, part * modes.s) for part in (0.1, 0.5, 0.9))
        assert spread[0] < half[-1] / half[0] < spread[1]
        assert np.all((sharp[0] < (late - early) / half) & ((late - early) / half < sharp[1]))
        assert_allclose(transition_times(modes.s, 100, a0, depth), late - early, rtol=0.05)


def test_off_diagonal_terms_rise_and_die_as_predicted(rng):
    table, times = theory.four_items(), np.linspace(0, 16, 81)
    modes, run = theory.decompose(table), theory.train(table, times, rng, hidden=6, rate=1, method="flow")
    start = theory.initial_coupling(modes, run.weights[0][0, 0], run.weights[1][0, 0])
    found = theory.coupling(modes, run.outputs()[:, 0])
    assert_allclose(theory.coupling_over_time(modes.s, times, 1, start), found, atol=1e-3)
    off = np.abs(found * (1 - np.eye(4))).max(axis=(1, 2))
    assert off.max() > 0.02 and off[-1] < 1e-4
    assert_allclose(theory.coupling_over_time(modes.s, np.inf, 1, start), np.diag(modes.s))
    with pytest.raises(InputError, match="4 hidden units"):
        theory.coupling_over_time(modes.s, 1, 1, np.ones((4, 4)))


@pytest.mark.parametrize("activation", ["linear", "tanh", "relu"])
def test_broad_distinctions_come_first_with_or_without_a_nonlinearity(activation, rng):
    table, epochs = theory.balanced_tree((2, 2, 2)), np.arange(0, 330, 3)
    options = {"networks": 3, "hidden": 32, "rate": 0.03, "activation": activation}
    kernel = theory.train(table, epochs, rng, **options).output_kernel()
    groups = theory.decompose(table)
    shares = np.sqrt(np.abs(np.einsum("ia,tnij,ja->tna", groups.v, kernel, groups.v))) / groups.s
    halves = [reached(epochs, shares[..., group].mean(axis=-1), 0.5) for group in groups.tied_groups()]
    assert np.all(np.diff(halves, axis=0) > 0)


def powers_of_ten(low, high):
    return st.floats(low, high).map(lambda power: 10.0**power)


@settings(max_examples=200)
@given(
    s=st.just(0.0) | powers_of_ten(-12, 6),
    a0=powers_of_ten(-15, 3),
    tau=powers_of_ten(-6, 6),
    depth=st.sampled_from([1, 2, 3, 4]) | st.floats(1, 8),
)
@example(s=1e6, a0=1e-15, tau=1e-6, depth=2)
@example(s=1e6, a0=1e-15, tau=1e-6, depth=4)
@example(s=1.0, a0=1.0, tau=1.0, depth=3)
def test_strengths_move_steadily_from_a0_to_s_without_overflow(s, a0, tau, depth):
    times = np.array([0, 1e-300, *np.geomspace(1e-12, 1e12, 40), 1e300, np.inf])
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        a, half = theory.deep_strengths(s, times, tau, a0, depth), theory.half_times(s, tau, a0, depth)
        grid = learning_times(np.array([s]), tau, a0, depth)
    assert a[0] == pytest.approx(a0, rel=1e-6) and a[-1] == s
    assert np.all(np.sign(s - a0) * np.diff(a) >= -1e-6 * a[1:] - 1e-90)
    assert 0 <= half < np.inf and (half == 0) == (a0 >= s / 2)
    assert np.isfinite(grid).all() and np.all(np.diff(grid) > -1e-9 * grid[1:])


@pytest.mark.parametrize("depth", [1, 1.5, 2, 3, 4])
def test_times_to_reach_invert_the_strengths(depth):
    s, parts = np.array([0.1, 1, 30]), np.array([[0.1], [0.5], [0.999]])
    when = time_to_reach(parts, s, 7, 1e-3, depth)
    assert_allclose(theory.deep_strengths(s, when, 7, 1e-3, depth), parts * s, rtol=1e-5)


def test_nothing_is_learned_before_time_zero_and_a_depth_below_one_is_refused():
    assert theory.deep_strengths(2, -5, 1, 0.01) == 0.01
    with pytest.raises(InputError, match=r"depth is 0\.5"):
        theory.deep_strengths(1, 1, 1, 0.01, 0.5)
