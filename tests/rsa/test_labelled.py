"""`score_rdms`, on the inputs where RDM inference most often goes wrong."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import pearsonr, spearmanr

from cogfit.data import RDMs
from cogfit.errors import InputError, InputWarning
from cogfit.rsa import score_rdms
from cogfit.rsa.scores import METRICS, resampled_scores


def study(rng, items=12, people=4, **described):
    labels, points = tuple(f"item{k}" for k in range(items)), rng.normal(size=(items, 3))
    values = [pdist(points + rng.normal(size=points.shape)) for _ in range(people)]
    return RDMs(labels, values, "distance", **described), RDMs(
        labels, pdist(points), "distance", "model", "truth"
    )


def mean_r(model, values, correlate=pearsonr):
    return np.mean([correlate(model[np.isfinite(row)], row[np.isfinite(row)])[0] for row in values])


def test_sessions_are_not_people(rng):
    data, model = study(rng, people=8, subjects=tuple("aabbccdd"), sessions=tuple("12121212"))
    table = score_rdms(data, model, resamples=20)
    assert set(table["dof"]) == {3}
    assert table["estimate"][0] == pytest.approx(
        mean_r(model.values[0], data.values.reshape(4, 2, -1).mean(1))
    )


def test_the_estimate_is_the_score_on_the_whole_data(rng):
    data, model = study(rng)
    table = score_rdms(data, model, metrics=["pearson", "spearman"], resamples=20).set_index(
        ["model", "metric"]
    )
    for metric, correlate in (("pearson", pearsonr), ("spearman", spearmanr)):
        row = table.loc["truth", metric]
        assert row["estimate"] == pytest.approx(mean_r(model.values[0], data.values, correlate), abs=1e-12)
        assert row["ci_low"] < row["estimate"] < row["ci_high"]


def test_the_same_rdm_in_another_order_scores_one(rng):
    _, model = study(rng)
    table = score_rdms(model.select(rng.permutation(model.items)), model, metrics=METRICS, resamples=5)
    np.testing.assert_allclose(table["estimate"], np.ones(len(METRICS)))


def test_unsigned_integers_score_as_floats_do(rng):
    data, model = study(rng)
    small = (model.values * 40).astype(np.uint8)
    tables = [
        score_rdms(data, replace(model, values=values, measure="similarity"), metrics=METRICS, resamples=3)
        for values in (small, small.astype(float))
    ]
    pd.testing.assert_frame_equal(*tables)
    assert tables[0]["estimate"][0] == pytest.approx(-mean_r(small[0].astype(float), data.values))


def test_one_rdm_is_resampled_over_items_and_has_no_ceiling(rng):
    (row,) = score_rdms(*study(rng, people=1), resamples=50).itertuples()
    assert (row.model, row.dof) == ("truth", 11)
    assert row.ci_high - row.ci_low > 0.1


def test_only_shared_pairs_are_used(rng):
    data, model = study(rng)
    values = data.values.copy()
    values[0, :3] = values[2, 2:7] = np.nan
    table = score_rdms(replace(data, values=values), model, resamples=20)
    assert set(table["pairs"]) == {66 - 7}
    assert table["estimate"][0] == pytest.approx(mean_r(model.values[0, 7:], values[:, 7:]))
    assert np.isfinite(table[["ci_low", "ci_high"]]).all(axis=None)


def test_people_who_share_no_pairs_are_scored_on_their_own(rng):
    data, model = study(rng, items=20)
    values = np.where(np.arange(190) % 4 == np.arange(4)[:, None], data.values, np.nan)
    table = score_rdms(
        replace(data, values=values), model, metrics=["pearson", "pearson_of_means"], resamples=30
    )
    expected = [mean_r(model.values[0], values), mean_r(model.values[0], [np.nansum(values, 0)])]
    np.testing.assert_allclose(table["estimate"], expected)
    assert (table["ci_low"] < table["estimate"]).all()


@pytest.mark.parametrize(("items", "resamples"), [(5, 200), (8, 300), (100, 5), (1000, 3)])
@pytest.mark.slow
def test_results_are_finite_at_any_size(rng, items, resamples):
    metrics = ["pearson", "whitened_pearson", "whitened_cosine", "spearman"]
    table = score_rdms(*study(rng, items, 1 if items == 1000 else 6), metrics=metrics, resamples=resamples)
    assert set(table["metric"]) == set(metrics)
    assert np.isfinite(table[["estimate", "ci_low", "ci_high"]]).all(axis=None)


def test_read_only_arrays_are_accepted(rng):
    data, model = study(rng)
    arrays = [model.values + 0, data.values + 0, np.ones((1, 12)), np.ones((1, 4))]
    for array in arrays:
        array.flags.writeable = False
    found = resampled_scores(*arrays[:2], METRICS, *arrays[2:])
    assert found[0, 0, 0] == pytest.approx(mean_r(model.values[0], data.values))


def test_intervals_widen_with_what_they_generalise_over(rng):
    data, model = study(rng, 20, 20)
    rows = {
        over: score_rdms(data, model, over=over, resamples=300).iloc[0]
        for over in ("people", "items", "both")
    }
    widths = {over: row["ci_high"] - row["ci_low"] for over, row in rows.items()}
    assert 0 < widths["people"] < widths["both"] >= widths["items"] > 0


def test_a_labelled_kernel_is_read_in_the_measure_of_the_data(rng):
    points, labels = rng.normal(size=(6, 3)), list("abcdef")
    kernel = pd.DataFrame(points @ points.T, labels, labels).iloc[::-1]
    table = score_rdms(RDMs(labels[:5], pdist(points[:5]), "distance"), {"mine": kernel}, resamples=0)
    assert table["estimate"].tolist() == pytest.approx([1])
    assert table["ci_low"].isna().all()


def test_a_person_who_gave_one_value_is_left_out_with_a_warning(rng):
    data, model = study(rng)
    with pytest.warns(InputWarning, match="Subject 4"):
        table = score_rdms(replace(data, values=[*data.values[:3], np.ones(66)]), model, resamples=0)
    assert table["estimate"][0] == pytest.approx(mean_r(model.values[0], data.values[:3]))


def test_bad_arguments_are_named(rng):
    data, model = study(rng)
    distances = pd.DataFrame(model.matrices()[0], model.items, model.items)
    cases = {
        "'corr'. Choose from pearson": (data, model, {"metrics": "corr"}),
        "over is 'rdm'": (data, model, {"over": "rdm"}),
        "'item11' is not among": (data, model.select(model.items[:-1]), {}),
        "several groups": (replace(data, groups=tuple("aabb")), model, {}),
        "one value for every pair": (data, replace(model, values=np.ones(66)), {}),
        "has no labels": (data, {"k": np.eye(12)}, {}),
        "zero diagonal": (data, {"k": distances}, {}),
    }
    for message, (rdms, models, options) in cases.items():
        with pytest.raises(InputError, match=message):
            score_rdms(rdms, models, **options)
