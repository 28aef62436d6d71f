from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from cogfit.data import Features, Induction, RDMs, Typicality, match_labels
from cogfit.errors import InputError


def test_features_are_a_frozen_copy():
    values = np.eye(2)
    features = Features(("a", "b"), ("x", "y"), values)
    values[0, 0] = 9
    assert features.values[0, 0] == 1
    with pytest.raises(ValueError, match="read-only"):
        features.values[0, 0] = 2
    with pytest.raises(FrozenInstanceError):
        features.items = ("c", "d")


@pytest.mark.parametrize(
    ("items", "values", "message"),
    [
        (("Robin", "robin "), np.eye(2), "'robin' is repeated"),
        (("a", "b"), [[1, np.inf], [0, 1]], "item 'a', feature 'y'"),
        (("a",), np.eye(2), "a row for each item"),
        (("a", "b"), [[1, "lots"], [0, 1]], "only numbers"),
    ],
)
def test_bad_features_are_refused(items, values, message):
    with pytest.raises(InputError, match=message):
        Features(items, ("x", "y"), values)


def test_labels_match_across_case_spaces_and_accents_but_near_misses_are_only_suggested():
    match = match_labels(
        [" cafe\u0301", "chimp", "sparow", "bat"], ["sparrow", "chimpanzee", "CAFÉ", "bat_(animal)"]
    )
    assert match.positions.tolist() == [2]
    assert match.missing == {"chimp": ("chimpanzee",), "sparow": ("sparrow",), "bat": ("bat_(animal)",)}


def test_selecting_items_moves_their_pairs(rng):
    points = rng.normal(size=(6, 3))
    rdms = RDMs(tuple("abcdef"), pdist(points), "distance")
    np.testing.assert_allclose(rdms.select("fbda").values[0], pdist(points[[5, 1, 3, 0]]))


def test_sessions_are_averaged_within_people_over_what_is_there():
    values = [[1, 2, np.nan], [3, np.nan, np.nan], [5, 5, 5]]
    people = RDMs(
        tuple("abc"), values, "distance", subjects=("p", "p", "q"), sessions=("1", "2", "1")
    ).by_subject()
    assert people.subjects == ("p", "q")
    np.testing.assert_array_equal(people.values, [[2, 2, np.nan], [5, 5, 5]])


def test_trials_sort_to_one_order(rng):
    table = pd.DataFrame(
        {
            "premises": [("b", "a"), "c", ("a", "b")],
            "conclusion": "d",
            "rating": [1, 2, 3],
            "subject": list("qpp"),
        }
    )
    ordered = Induction(table).sorted().to_frame()
    pd.testing.assert_frame_equal(Induction(table.iloc[::-1]).sorted().to_frame(), ordered)
    assert set(ordered["premises"]) == {("a", "b"), ("c",)}


def test_a_blank_time_among_times_is_refused():
    table = pd.DataFrame({"item": ["a", "b"], "category": "c", "rating": 1, "time": [3, None]})
    with pytest.raises(InputError, match="row 2 has no time"):
        Typicality(table)
