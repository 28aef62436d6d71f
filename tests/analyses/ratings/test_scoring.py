"""Scores, folds, ceilings and intervals, against SciPy and planted truths."""

from itertools import combinations

import numpy as np
import pytest
from scipy.stats import pearsonr, rankdata, spearmanr

from cogfit.fit.ratings.design import Design, Folds, Predictions, Responses, scorable
from cogfit.fit.ratings.inference import evaluate, grid_estimates
from cogfit.fit.ratings.scoring import noise_ceiling, score, spearman, split_half
from cogfit.parallel import Workers


def design_of(blocks, size):
    labels = tuple(map(str, range(blocks * size)))
    return Design(tuple(str(k // size) for k in range(len(labels))), labels, tuple((x,) for x in labels))


def responses_of(ratings):
    people, cases = np.nonzero(np.isfinite(ratings := np.atleast_2d(ratings)))
    return Responses.of(people, cases, ratings[people, cases], ratings.shape[1])


def grid_of(values):
    return Predictions("fitted", values, tuple({"x": float(k)} for k in range(len(values))))


def scored(model, design, means):
    return score([model], design, Folds.of(design), np.atleast_2d(means), np.ones((1, len(design))))


def width(test):
    return (test.high - test.low)[0, -1]


def test_counts_stand_for_repeated_cases(rng):
    predicted, means, counts = rng.integers(5, size=(3, 30))
    expected = spearmanr(np.repeat(predicted, counts), np.repeat(means, counts))[0]
    assert spearman(predicted * 1.0, means * 1.0, counts * 1.0) == pytest.approx(expected)


def test_flat_predictions_score_zero_and_flat_means_nothing():
    assert spearman(np.ones(4), np.arange(4.0), np.ones(4)) == 0
    assert np.isnan(spearman(np.arange(4.0), np.ones(4), np.ones(4)))


def test_a_person_s_repeats_count_once_and_equal_means_tie():
    responses = Responses.of(
        np.array([0, 0, 1, 0, 1]), np.array([0, 0, 0, 1, 1]), np.array([0, 0.2, 0.2, 0.3, 0]), 3
    )
    means = responses.means()
    assert means[0] == means[1] == pytest.approx(0.15)
    assert np.isnan(means[2])


def test_blocks_that_are_too_small_or_flat_are_not_scorable():
    ratings = np.array([1, 2, 3, 4, np.nan, 1, 2, 3, np.nan, np.nan, 2, 2, 2, 2, 2])
    assert np.flatnonzero(scorable(design_of(3, 5), responses_of(ratings))).tolist() == [0, 1, 2, 3]


def test_each_block_is_scored_at_the_setting_that_the_others_choose(rng):
    values, means = rng.normal(size=(6, 40)), rng.normal(size=40)
    rho = np.array(
        [[spearmanr(row[k : k + 10], means[k : k + 10])[0] for k in range(0, 40, 10)] for row in values]
    )
    expected = [rho[np.delete(rho, block, axis=1).sum(axis=1).argmax(), block] for block in range(4)]
    assert scored(grid_of(values), design_of(4, 10), means).held_out[0, 0] == pytest.approx(expected)


def test_within_a_block_held_out_ranks_are_pooled_and_not_raw_predictions(rng):
    values, means = rng.normal(size=(6, 30)) * 10.0 ** np.arange(6)[:, None], rng.normal(size=30)
    pooled, chosen = np.empty(30), set()
    for fold in range(5):
        test = np.arange(30) % 5 == fold
        best = np.argmax([spearmanr(row[~test], means[~test])[0] for row in values])
        pooled[test] = rankdata(values[best])[test]
        chosen.add(best)
    assert len(chosen) > 1
    held_out = scored(grid_of(values), design_of(1, 30), means).held_out
    assert held_out.item() == pytest.approx(pearsonr(pooled, rankdata(means))[0])


@pytest.mark.parametrize(("blocks", "size"), [(4, 12), (1, 20), (2, 10)])
def test_on_shuffled_ratings_fitted_models_are_at_chance(rng, blocks, size):
    shuffles = rng.permuted(np.tile(np.arange(blocks * size * 1.0), (4000, 1)), axis=1)
    scores = scored(grid_of(rng.normal(size=(20, blocks * size))), design_of(blocks, size), shuffles)
    assert abs(scores.held_out.mean()) < 0.015
    assert scores.grids[0].mean(axis=-1).max(axis=-1).mean() > 0.25  # what leaking would give


def test_a_case_that_recurs_is_held_out_everywhere_at_once():
    design = design_of(4, 4)
    linked = Design(design.blocks, (*design.labels[:-1], "0"), design.items)
    folds = Folds.of(linked)
    assert (len(folds), folds.whole_blocks) == (3, True)
    for each in (folds, Folds.of(linked, "cases")):
        assert each.of_case[0] == each.of_case[-1]


@pytest.mark.parametrize("share_rated", [1, 0.25])
def test_the_ceiling_is_what_new_people_and_the_truth_score(rng, share_rated):
    truth, people = rng.normal(size=1500), round(12 / share_rated)
    ratings = truth + 2.5 * rng.normal(size=(2, people, 1500))
    ratings[rng.random(ratings.shape) > share_rated] = np.nan
    ours, theirs = map(responses_of, ratings)
    lower, upper = noise_ceiling(split_half(design_of(1, 1500), ours, rng))[:, 0]
    assert lower == pytest.approx(spearmanr(theirs.means(), ours.means())[0], abs=0.05)
    assert upper == pytest.approx(spearmanr(truth, ours.means())[0], abs=0.04)


def test_there_is_no_ceiling_from_one_person(rng):
    assert np.isnan(split_half(design_of(1, 8), responses_of(rng.normal(size=8)), rng)).all()


def test_the_interval_over_items_has_the_width_that_theory_gives(rng):
    model = Predictions("m", rng.normal(size=(1, 400)))
    evaluation = evaluate([model], design_of(4, 100), responses_of(rng.normal(size=400)), 1000, rng)
    assert width(evaluation.scores()) == pytest.approx(2 * 1.96 / np.sqrt(396), rel=0.12)


def test_a_better_model_is_found_unless_people_disagree_about_it(rng):
    first, second = rng.normal(size=(2, 1, 300))
    models = [Predictions("first", first), Predictions("second", second)]
    noise, p = rng.normal(size=(10, 300)), []
    for spread in (0, 2):
        leaning = 0.3 + spread * np.linspace(-1, 1, 10)[:, None]
        responses = responses_of((1 + leaning) * first + (1 - leaning) * second + noise)
        p.append(evaluate(models, design_of(3, 100), responses, 300, rng).differences([(0, 1)]).p[0, -1])
    assert p[0] < 0.001
    assert p[1] > 0.2


def test_arguments_that_share_items_are_not_counted_as_independent(rng):
    pairs = np.array(list(combinations(range(20), 2)))
    predicted, means = rng.normal(size=(2, 20))[:, pairs].sum(axis=-1)
    apart = design_of(1, len(pairs))
    shared = Design(apart.blocks, apart.labels, tuple(tuple(map(str, pair)) for pair in pairs))
    model, responses = Predictions("m", predicted[None]), responses_of(means)
    naive, clustered = (
        width(evaluate([model], each, responses, 300, rng).scores()) for each in (apart, shared)
    )
    assert clustered > 2 * naive


def test_a_few_cases_in_perfect_order_prove_nothing(rng):
    models = [Predictions("up", np.arange(4.0)[None]), Predictions("down", -np.arange(4.0)[None])]
    evaluation = evaluate(models, design_of(1, 4), responses_of(np.arange(4.0)), 200, rng)
    assert np.isnan(evaluation.scores().low).all()
    assert np.isnan(evaluation.differences([(0, 1)]).p).all()


def test_a_planted_parameter_is_recovered_and_others_are_doubted(rng):
    first, second, noise = rng.normal(size=(3, 300))
    angles = np.linspace(0, np.pi / 2, 9)[:, None]
    model = grid_of(np.cos(angles) * first + np.sin(angles) * second)

    def estimate(model, means):
        return grid_estimates(evaluate([model], design_of(3, 100), responses_of(means), 200, rng), 0)[0]

    found = estimate(model, model.values[3] + 0.3 * noise)
    assert (found.best, found.doubt) == (3, "")
    assert 1 <= found.low < 3 < found.high <= 5
    beyond = estimate(model, second - first)
    assert (beyond.low, beyond.doubt) == (7, "resamples reach the end of the grid at 8")
    assert np.isnan(beyond.high)
    assert "at 0 and 4" in estimate(grid_of(np.tile(first, (5, 1))), first + noise).doubt


def test_results_do_not_depend_on_the_number_of_workers(rng):
    class Backwards(Workers):
        def map(self, function, tasks, label=""):
            return [function(task) for task in tasks[::-1]][::-1]

    given = [grid_of(rng.normal(size=(3, 24)))], design_of(3, 8), responses_of(rng.normal(size=(5, 24))), 600
    one, other = (evaluate(*given, np.random.default_rng(1), workers=w) for w in (Workers(), Backwards()))
    assert np.array_equal(one.samples, other.samples)
