import numpy as np
import pytest
from numpy.testing import assert_allclose

from cogfit import theory
from cogfit.errors import InputError
from cogfit.theory.coherence import measured_coherence
from cogfit.theory.worlds import diffusion_overlap

UNEVEN = theory.Tree((0, 0, 1, 1, 1, 3, 3))


def held(vector, basis):
    """The share of the vector that lies in the span of the orthonormal basis."""
    return np.sum((vector @ basis) ** 2) / np.sum(vector**2)


def test_overlap_falls_with_each_branch_between_two_items():
    assert UNEVEN.leaves.tolist() == [2, 4, 5, 6, 7]
    assert_allclose(diffusion_overlap(UNEVEN, 0.1)[3], 0.8 ** np.array([4, 3, 3, 0, 2]))


@pytest.mark.parametrize(
    ("tree", "flip"), [((2, 3), 0.15), (UNEVEN, 0.1), (UNEVEN, np.linspace(0.02, 0.4, 7))]
)
def test_diffusion_has_its_analytic_spectrum(tree, flip, rng):
    table = theory.diffusion_tree(tree, 20000, flip, rng)
    assert_allclose(theory.decompose(table).s, theory.diffusion_strengths(tree, 20000, flip), rtol=0.03)


def test_modes_of_diffusion_mirror_the_tree_from_the_top_down(rng):
    v = theory.decompose(theory.diffusion_tree((2, 2, 2), 5000, 0.1, rng)).v
    assert held(np.repeat([1, -1], 4), v[:, [1]]) > 0.99
    assert held(np.repeat([1, -1, 0, 0], 2), v[:, 2:4]) > 0.99


def test_a_hierarchy_has_the_similarities_that_were_chosen():
    table = theory.hierarchy((2, 3, 2), [0.1, -0.1, 0.6, 1.5])
    assert_allclose((table @ table.T)[0], [1.5, 0.6, *[-0.1] * 4, *[0.1] * 6])
    spectrum = np.repeat(theory.level_strengths((2, 3, 2), [0.1, -0.1, 0.6, 1.5]), [1, 1, 4, 6])
    assert_allclose(theory.decompose(table).s, np.sort(spectrum)[::-1])


@pytest.mark.parametrize(
    ("similarities", "first"), [([0, 0.3, 0.8, 1.8], 0), ([0, -0.3, 0.8, 1.8], 1), ([0, 0, -0.5, 1.8], 2)]
)
def test_the_most_coherent_level_is_learned_first(similarities, first, rng):
    table, epochs = theory.hierarchy((2, 2, 2), similarities), np.arange(0, 400, 2)
    outputs = theory.train(table, epochs, rng, networks=3, rate=0.02).outputs()
    contrasts = np.array([np.repeat([1, -1] * 2**k, 4 // 2**k) for k in range(3)])
    share = np.einsum("li,tnij,lj->tnl", contrasts, outputs, contrasts) / np.diag(
        contrasts @ table @ contrasts.T
    )
    assert np.argmax(share > 0.5, axis=0).argmin(axis=1).tolist() == [first] * 3
    assert np.argmax(theory.level_strengths((2, 2, 2), similarities)[1:]) == first


ANGLES = np.arange(12) * 2 * np.pi / 12


@pytest.mark.parametrize(
    ("form", "shape", "modes"),
    [
        (theory.Form.clusters((7, 3, 2)), np.repeat([1, 0], [7, 5]), [0]),
        (theory.Form.tree((2, 2, 3)), np.repeat([1, -1], 6), [1]),
        (theory.Form.tree((2, 2, 3)), np.repeat([1, -1, 0, 0], 3), [2, 3]),
        (theory.Form.ordering(12), np.cos(np.pi * (np.arange(12) + 0.5) / 12), [1]),
        (theory.Form.ordering(12), np.cos(2 * np.pi * (np.arange(12) + 0.5) / 12), [2]),
        (theory.Form.ring(12), np.sin(ANGLES), [1, 2]),
        (theory.Form.ring(12), np.cos(2 * ANGLES), [3, 4]),
        (theory.Form.tree((2, 6)).cross_cut([0, 1] * 6), np.tile([1, -1], 6), [1, 2]),
    ],
)
def test_each_form_has_its_modes_and_a_network_finds_them(form, shape, modes, rng):
    assert held(shape, theory.decompose(form.covariance()).v[:, modes]) > 0.999
    sampled = theory.decompose(form.sample(5000, rng))
    run = theory.train(sampled.v * sampled.s / sampled.s[0], [600], rng, hidden=5, rate=0.3, method="batch")
    assert held(shape, np.linalg.eigh(run.layer_kernel(1)[0, 0])[1][:, ::-1][:, modes]) > 0.95


def test_a_plain_tree_has_no_leading_mode_across_its_branches():
    assert held(np.tile([1, -1], 6), theory.decompose(theory.Form.tree((2, 6)).covariance()).v[:, :2]) < 1e-9


def test_recovery_curves_have_the_papers_form():
    c, x = 1000 / 1600, 2.02 * np.sqrt(1000 / 1600)
    expected = 1 - c * (1 + x) / (x * (x + c)), 1 - (c + x) / (x * (x + 1))
    assert_allclose(theory.category_recovery(2.02, (1000, 1600)), expected)
    assert_allclose(theory.category_recovery(2.02, (1600, 1000)), expected[::-1])
    assert_allclose(theory.category_recovery([0, 0.5, 1, np.inf], (10, 16)), [[0, 0, 0, 1]] * 2)


@pytest.mark.parametrize(
    ("block", "p", "q"), [((15, 20), 0.4, 0.2), ((25, 40), 0.7, 0.2), ((40, 30), 0.9, 0.5)]
)
@pytest.mark.slow
def test_a_network_recovers_a_category_as_far_as_its_coherence_allows(block, p, q, rng):
    shape, overlaps = (200, 400), []
    coherence = theory.planted_coherence(shape, block, p, q)
    for _ in range(4):
        table = theory.planted_category(shape, block, p, q, rng) - q
        weights = theory.train(table, [250], rng, hidden=1, sd=0.01, rate=0.02, method="batch").weights
        overlaps.append(
            [w.ravel()[:k].sum() ** 2 / (k * np.sum(w**2)) for w, k in zip(weights, block, strict=True)]
        )
    assert_allclose(np.mean(overlaps, axis=0), theory.category_recovery(coherence, shape), atol=0.05)


def test_measured_coherence_finds_the_planted_value_and_nothing_in_random_members(rng):
    shape, block = (200, 400), (30, 60)
    tables = [theory.planted_category(shape, block, 0.6, 0.2, rng) for _ in range(10)]
    planted = np.mean([measured_coherence(table, np.arange(30)) for table in tables])
    assert planted == pytest.approx(theory.planted_coherence(shape, block, 0.6, 0.2), rel=0.06)
    assert abs(np.mean([measured_coherence(table, rng.permutation(200)[:30]) for table in tables])) < 0.15
    assert np.isnan(measured_coherence(tables[0], np.arange(199)))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: theory.Tree((0, 2)), "parent before its children"),
        (lambda: theory.balanced_tree((2, 1)), "2 or more"),
        (lambda: theory.hierarchy((2, 2), [0, 1, 0.5]), "negative variance"),
        (lambda: theory.hierarchy((2, 2), [0, 1]), "Give 3 similarities"),
        (lambda: theory.diffusion_tree((2, 2), 5, 1.5, None), "probability"),
        (lambda: theory.diffusion_tree((2, 2), 5, [0.1, 0.2], None), "6 branches"),
        (lambda: theory.planted_category((5, 5), (6, 2), 0.5, 0.1, None), "does not fit"),
        (lambda: theory.Form.ring(4).cross_cut([0, 1]), "each of the 4 items"),
    ],
)
def test_impossible_worlds_are_refused(build, message):
    with pytest.raises(InputError, match=message):
        build()
