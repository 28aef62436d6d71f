from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.spatial.distance import pdist

from cogfit.analyses.development.analysis import fit_development
from cogfit.data import RDMs
from cogfit.errors import InputError
from cogfit.fit.development.free_modes import FreeModes
from cogfit.fit.development.geometries import FixedGeometry
from cogfit.fit.development.parameters import Constraints, LearningParameters
from cogfit.models.scaled_normal import ScaledNormal


def test_gradient_and_scan_match_the_plain_loss(plan, rng):
    data = plan.rdms(rng, people=2)
    times, weights = np.array(data.times), rng.random((1, 20))
    gappy = np.where(rng.random(data.values.shape) < 0.2, np.nan, data.values)
    responses = [
        ScaledNormal(values, times, np.isfinite(values).sum(axis=1)) for values in (data.values, gappy)
    ]
    objective = FreeModes(LearningParameters(Constraints(), times, 1.0), responses, [2, 1], 3, general=True)
    x = objective.starts(weights[0])[-1:] + 0.01 * rng.normal(size=(1, len(objective.lower))) * (
        objective.lower < objective.upper
    )
    free = np.flatnonzero(objective.lower < objective.upper)
    steps = 1e-6 * np.eye(x.shape[1])[free]
    numeric = (objective.loss(x + steps, weights) - objective.loss(x - steps, weights)) / 2e-6
    assert objective.slope(x, weights)[0][0, free] == pytest.approx(numeric, rel=1e-3, abs=1e-2)
    grid = objective.with_parameters(x[0], objective.parameters.grid(objective.lower, objective.upper)[::20])
    assert objective.parameter_losses(grid) == pytest.approx(objective.row_losses(grid), abs=1e-3)


@pytest.mark.slow
def test_recovers_modes_and_tau(plan, rng):
    fit = fit_development(plan.rdms(rng, noise=0.08), resamples=20)
    visible = plan.v[:, 1:4] - plan.v[:, 1:4].mean(axis=0)
    assert fit.deep_wins
    assert fit.params["half_time_1"] == pytest.approx(plan.halves[1], rel=0.1)
    assert fit.params["tau"] == pytest.approx(plan.tau / plan.s[1], rel=0.2)
    assert fit.params["s_2"] == pytest.approx(plan.s[2] / plan.s[1], abs=0.05)
    assert np.degrees(subspace_angles(fit.modes.to_numpy()[:, :3], visible)[0]) < 10


def planted(rng, times):
    """Three modes, of which the second and third are tied."""
    v = np.linalg.qr(np.column_stack([np.ones(10), rng.normal(size=(10, 3))]))[0][:, 1:]
    first, second = np.triu_indices(10, 1)
    clean = (v[first] - v[second]) ** 2 @ np.array([1, 0.6, 0.6]) ** 2
    values = clean + 0.2 * clean.std() * rng.normal(size=(len(times), len(clean)))
    return v, RDMs(tuple("abcdefghij"), values, "squared_distance", times=times)


@pytest.mark.parametrize("times", [[4.0] * 15, [3.0, 4.0, 5.0] * 5], ids=["one time", "no change"])
@pytest.mark.slow
def test_an_unchanging_geometry_gives_modes_but_no_tau(rng, times):
    v, data = planted(rng, times)
    fit = fit_development(data, resamples=50)
    assert not fit.deep_wins
    assert not fit.identified[["tau", "a0", "half_time_1"]].any()
    assert fit.params[["rank", "s_1", "s_2", "s_3"]].tolist() == pytest.approx([3, 1, 0.6, 0.6], abs=0.03)
    assert fit.structure.subspaces["subspace"].tolist() == ["1", "2 to 3"]
    assert (
        np.degrees(subspace_angles(fit.modes[[2, 3]], v[:, 1:])[0])
        < 2 * fit.structure.subspaces["angle"][1]
        < 15
    )


@pytest.mark.slow
def test_the_general_mode_does_not_win_as_a_spare_fixed_mode(plan, rng, monkeypatch):
    """The truth never changes, and has more modes than the search for a rank goes up to."""
    monkeypatch.setattr("cogfit.fit.development.selection.MOST_MODES", 3)
    assert not fit_development(plan.rdms(rng, at=lambda _: np.inf, noise=0.05), resamples=0).deep_wins


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.slow
def test_a_geometry_that_fades_gives_no_tau(rng, missing):
    """The theory's modes never weaken, so a change from one geometry to another has no τ. With a person
    alone at one age, there is no noise ceiling to show that the fit is poor."""
    times = np.append(np.repeat([1.0, 2, 3, 4], 8), 2.5)
    one, other = (pdist(points, "sqeuclidean") for points in rng.normal(size=(2, 12, 2)))
    clean = (4 - times[:, None]) * 2 * one + (times[:, None] - 1) * other
    values = clean + 0.5 * clean.std(axis=1, keepdims=True) * rng.normal(size=clean.shape)
    values[rng.random(values.shape) < missing] = np.nan
    data = RDMs(tuple("abcdefghijkl"), values, "squared_distance", times=times)
    fit = fit_development(data, rank=4, resamples=0)
    assert "cannot follow" in fit.notes["tau"] and fit.conf_int().loc["tau"].isna().all()


def test_the_static_rival_finds_a_planted_geometry(rng):
    v, data = planted(rng, [1.0, 2.0] * 20)
    rival = FixedGeometry(
        ScaledNormal(data.values, np.array(data.times), np.full(40, 45.0)), np.ones((1, 40))
    )
    truth = pdist(v * [1, 0.6, 0.6], "sqeuclidean")
    assert np.corrcoef(rival.fit(3)[0, 0], truth)[0, 1] > 0.999
    x, steps = rng.normal(size=(1, 30)), 1e-6 * np.eye(30)
    x += (v * 10).ravel()
    numeric = (rival.loss(x + steps, rival.weights) - rival.loss(x - steps, rival.weights)) / 2e-6
    assert rival.slope(x, rival.weights)[0][0] == pytest.approx(numeric, rel=1e-4, abs=1e-5)


def test_data_sets_with_other_items_cannot_share_modes(plan, rng):
    data = plan.rdms(rng)
    with pytest.raises(InputError, match="Fit them apart"):
        fit_development([data, replace(data, name="other", items=tuple("stuvwxyz"))])
