"""Public data, as their authors saved them, read through options alone."""

import numpy as np
import pandas as pd
import pytest

from cogfit.errors import InputError
from cogfit.io import read_features, read_rdms, read_typicality

ORIGINAL = "format_samples/leuven_original"


@pytest.mark.parametrize("category", ["birds", "mammals", "kitchenutensils"])
def test_leuven_ratings_give_the_files_own_means_and_counts(public_data, category):
    path = public_data / ORIGINAL / f"exemplarTypicalityRatings-{category}.CSV"
    data = read_typicality(
        path,
        layout="wide",
        columns={"item": 2},
        ignore_columns=[1, "mean", "std", "nonmissing"],
        constants={"category": category},
        missing=-1,
    )
    stated = pd.read_csv(path, encoding="latin-1", index_col=1, low_memory=False).dropna(subset="mean")
    found = data.to_frame().groupby("item")["rating"].agg(["mean", "count"]).loc[stated.index.str.strip()]
    assert (len(data.subjects), len(data.items)) == (28, len(stated))
    np.testing.assert_allclose(found, stated[["mean", "nonmissing"]], atol=1e-6)


def test_leuvens_missing_code_must_be_declared(public_data):
    with pytest.raises(InputError, match=r"line 2, column 8 holds -1"):
        read_typicality(
            public_data / ORIGINAL / "*-{category}.CSV",
            layout="wide",
            columns={"item": 2},
            ignore_columns=[1, "mean", "std", "nonmissing"],
        )


def test_leuven_features_as_rows(public_data):
    path = public_data / ORIGINAL / "kempTypeIIAnimalExemplarFeatureMatrix.csv"
    features = read_features(path, layout="features_as_rows", ignore_columns=[2, 3], ignore_rows=2)
    raw = pd.read_csv(path, encoding="latin-1", skiprows=[1], index_col=0).iloc[:, 2:]
    assert features.values.shape == (129, 764)
    np.testing.assert_array_equal(features.values, raw.T)


def test_human_it_is_four_people_in_two_sessions(public_data):
    rdms = read_rdms(
        public_data / "kriegeskorte92/92_brainRDMs.mat", measure="correlation_distance", by_position=True
    ).sorted()
    assert rdms.subjects == ("BE", "BE", "KO", "KO", "SN", "SN", "TI", "TI")
    assert (rdms.sessions, rdms.values.shape) == (("1", "2") * 4, (8, 4186))


def test_a_mat_73_file_agrees_with_the_other_human_it(public_data):
    options = {"measure": "correlation_distance", "by_position": True, "base": public_data}
    cichy = read_rdms("cichy92/target_fmri.mat", variable="IT_RDMs", **options)
    other = read_rdms("kriegeskorte92/92_brainRDMs.mat", **options)
    assert len(cichy) == 15
    assert np.corrcoef(cichy.values.mean(0), other.values.mean(0))[0, 1] == pytest.approx(0.59, abs=0.01)


def test_a_meadows_export_is_recognised(public_data):
    rdms = read_rdms(public_data / "format_samples/meadows/*arrangement*.mat", measure="distance")
    assert (len(rdms), len(rdms.items)) == (3, 118)
