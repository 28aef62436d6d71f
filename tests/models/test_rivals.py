"""Each rival on a case small enough to work out from its definition."""

from math import exp, log, sqrt

import numpy as np
import pytest

from cogfit.data import Features
from cogfit.models import Argument, Unavailable, World, models_for
from cogfit.models import rivals as ind
from cogfit.models import rivals as sim
from cogfit.models import rivals as typ
from cogfit.models.rated import SimilarityCoverageRated
from cogfit.models.representations import Embedding

TABLE = {
    "a": [1, 1, 1, 0],
    "b": [1, 1, 0, 0],
    "c": [1, 0, 0, 1],
    "d": [0, 0, 1, 1],
    "e": [0, 1, 1, 1],
}
ABC = ("a", "b", "c")
AB, AC, BC, AD, BD, CD, AE, BE = 2 / sqrt(6), 1 / sqrt(6), 1 / 2, 1 / sqrt(6), 0, 1 / 2, 2 / 3, 1 / sqrt(6)


def world_of(table, **categories):
    values = np.array(list(table.values()))
    return World(Features(tuple(table), tuple(map(str, range(values.shape[1]))), values), categories)


def built_in(task, name):
    return next(model for model in models_for(task) if model.name == name)


def argument(premises, conclusion):
    return Argument(tuple(premises), tuple(conclusion))


@pytest.fixture
def world():
    return world_of(TABLE, first="abc", second="d", third="e")


def test_family_resemblance_counts_the_members_that_share_each_feature(world):
    assert typ.FamilyResemblance().typicality(world, ("a", "b", "c", "d"), ABC) * 3 == pytest.approx(
        [6, 5, 4, 2]
    )


def test_a_feature_is_present_from_half_the_raters_or_from_any_production_count():
    raters = world_of({"a": [4, 2, 1], "b": [3, 1, 0]})
    assert typ.FamilyResemblance().typicality(raters, "ab", "ab") == pytest.approx([1.5, 1])
    productions = world_of({"a": [30, 6, 5], "b": [7, 5, 0]})
    assert typ.FamilyResemblance().typicality(productions, "ab", "ab") == pytest.approx([2.5, 2])


def test_graded_family_resemblance_keeps_the_degrees():
    graded = world_of({"a": [4, 2, 1], "b": [3, 1, 0]})
    assert typ.FamilyResemblanceGraded().typicality(graded, "ab", "ab") == pytest.approx([17.5, 12])


def test_cosine_prototype(world):
    expected = np.array([6 / sqrt(3), 5 / sqrt(2), 4 / sqrt(2)]) / sqrt(9 + 4 + 1 + 1)
    assert built_in("typicality", "cosine_prototype").typicality(world, ABC, ABC) == pytest.approx(expected)


@pytest.mark.parametrize(("normalised", "ab", "ac", "bc"), [(0, 1, 3, 2), (1, 2 / 3, 4 / 3, 1)])
def test_exemplar_sums_similarity_to_the_other_members(world, normalised, ab, ac, bc):
    model, mean = typ.Exemplar().at({"sensitivity": 2, "normalised": normalised}), (ab + ac + bc) / 3
    expected = [log((exp(-2 * x / mean) + exp(-2 * y / mean)) / 2) for x, y in [(ab, ac), (ab, bc), (ac, bc)]]
    assert model.typicality(world, ABC, ABC) == pytest.approx(expected)


def test_the_contrast_is_the_nearest_category_or_else_the_rest(world):
    model, own = typ.ContrastCategory().at({"contrast_weight": 0.5}), np.array([6, 5, 4]) / 3
    assert model.typicality(world, ABC, ABC) == pytest.approx(own - 0.5 * np.array([2, 1, 1]))
    rest = np.array([1.5, 0.5, 1])
    assert model.typicality(world_of(TABLE, first="abc"), ABC, ABC) == pytest.approx(own - 0.5 * rest)
    with pytest.raises(Unavailable, match="outside the category"):
        model.typicality(world, ABC, tuple(TABLE))


def test_max_similarity(world):
    arguments = [argument("bc", "a"), argument("d", "b"), argument("b", "abc")]
    assert ind.MaxSimilarity().induction(world, arguments) == pytest.approx([AB, 0, (AB + 1 + BC) / 3])


def test_coverage_is_of_the_smallest_category_that_holds_the_argument(world):
    model = built_in("induction", "similarity_coverage").at({"alpha": 0.25})
    within = 0.25 * AC + 0.75 * (1 + 1 + BC) / 3
    across = 0.25 * BD + 0.75 * (AB + 1 + BC + BD + BE) / 5
    strengths = model.induction(world, [argument("a", "c"), argument("ab", "c"), argument("b", "d")])
    assert strengths == pytest.approx(
        [0.25 * AC + 0.75 * (1 + AB + AC) / 3, within + 0.25 * (BC - AC), across]
    )


def test_coverage_from_rated_similarity(world):
    rated = [(("C", "B", "A"), np.array([[9, 2, 6], [2, 9, 4], [6, 4, 9.0]]))]
    model = SimilarityCoverageRated(rated).at({"alpha": 0.5})
    strengths = model.induction(world, [argument("b", "c"), argument("bc", "abc")])
    assert strengths == pytest.approx([(2 + (4 + 9 + 2) / 3) / 2, (6 + 9 + 9) / 3])
    with pytest.raises(Unavailable, match="holds all of a, d"):
        model.induction(world, [argument("a", "d")])


def test_sloman_is_coverage_of_the_conclusion_s_features(world):
    # After b, c is half covered, so its new feature gets weight ½; and the same the other way round.
    b_then_c, c_then_b = np.array([1, 1, 0, 0.5]), np.array([1, 0.5, 0, 1])
    both = (b_then_c + c_then_b) / 2 @ TABLE["a"] / 3
    arguments = [argument("a", "b"), argument("b", "a"), argument("bc", "a"), argument("b", "abc")]
    assert ind.Sloman().induction(world, arguments) == pytest.approx([1, 2 / 3, both, (5 / 3) / (15 / 9)])


def test_gaussian_process_is_the_posterior_mean(world):
    model = ind.GaussianProcess().at({"length_scale": 0.5, "noise": 0.3})
    ab, ac, bc = (exp(4 * (cosine - 1)) for cosine in (AB, AC, BC))
    strengths = model.induction(world, [argument("a", "b"), argument("bc", "a")])
    assert strengths == pytest.approx([ab / 1.3, (ab + ac) / (1.3 + bc)])


def test_feature_cosine(world):
    expected = [[1, AD, AE], [AD, 1, 2 / sqrt(6)], [AE, 2 / sqrt(6), 1]]
    assert built_in("similarity", "feature_cosine").similarity(world, "ade") == pytest.approx(
        np.array(expected)
    )


def test_tversky_weighs_common_against_distinctive_features(world):
    similarity = sim.Tversky().at({"common_weight": 0.8}).similarity(world, ABC)
    assert similarity[np.triu_indices(3, 1)] == pytest.approx([1.6 - 0.1, 0.8 - 0.3, 0.8 - 0.2])
    assert not sim.Tversky().has_kernel


def test_an_embedding_is_matched_by_label(world):
    model = Embedding(Features(("C", "A"), ("x", "y"), np.array([[3, 4], [-1, 0]]), "vectors"))
    assert model.similarity(world, "ac")[0, 1] == pytest.approx(-0.6)
    with pytest.raises(Unavailable, match="such as 'b'"):
        model.similarity(world, ABC)


def test_models_of_features_as_sets_decline_negative_values():
    with pytest.raises(Unavailable, match="never negative"):
        ind.Sloman().induction(world_of({"a": [1, -1], "b": [1, 1]}), [argument("a", "b")])
