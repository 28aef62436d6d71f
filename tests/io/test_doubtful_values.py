"""Values that cannot be data, and columns that are not what their names say."""

import itertools

import numpy as np
import pandas as pd
import pytest

import cogfit
from cogfit.data.labels import near_misses
from cogfit.errors import InputError, InputWarning, collect_warnings
from cogfit.io import read_features, read_induction, read_rdm_blocks, read_rdms, read_typicality
from cogfit.io.rdms import stack
from cogfit.io.values import stray_values

pytestmark = pytest.mark.filterwarnings("error::cogfit.errors.InputWarning")

SCALE = [1, 2, 3, 4, 5, 6, 7] * 3


def ratings(**columns):
    """Three people rate six items of two categories."""
    rows = [
        (item, "ab"[k // 3], 1 + (k + p) % 7, f"p{p}") for p in range(3) for k, item in enumerate("uvwxyz")
    ]
    return pd.DataFrame(rows, columns=["item", "category", "rating", "subject"]).assign(**columns)


@pytest.mark.parametrize(
    ("usual", "strays"),
    [
        (SCALE, [88]),
        (SCALE, [-99, -98]),
        (SCALE, [77, 9999]),
        (SCALE, [-8, -7]),
        (SCALE, [55]),
        (SCALE, [-1]),
        (range(101), [999]),
        (range(101), [-99, -98]),
        ([0, 1] * 5, [9]),
        (np.linspace(0.1, 0.9, 30), [123.4]),
        ([-3, -2, -1, 0, 1, 2, 3], []),
        ([1, 10, 100, 1000], []),
        ([0, 0, 0, 1, 1, 2, 3, 5, 9, 14, 30], []),
        ([-2, 0, 1, 2, 3], []),
    ],
)
def test_stray_values(usual, strays):
    assert sorted(stray_values(np.array([*usual, *strays], dtype=float))) == strays


def test_skewed_data_are_seldom_questioned():
    samples = np.random.default_rng(0).lognormal(6, 1, (300, 100))
    assert sum(bool(stray_values(sample)) for sample in samples) <= 6


def test_a_code_is_refused_and_a_slip_is_questioned():
    coded = ratings(rating=[-99, -98, *SCALE[:16]])
    with pytest.raises(InputError, match=r"missing = \[-99, -98\]"):
        read_typicality(coded)
    assert read_typicality(coded, missing=[-99, -98]).to_frame()["rating"].tolist() == SCALE[:16]
    with pytest.warns(InputWarning, match="holds 56"):
        assert len(read_typicality(ratings(rating=[56, *SCALE[:17]]))) == 18


@pytest.mark.parametrize(("top", "stray"), [(5, 9), (7, 25)])
def test_a_value_off_a_short_scale(top, stray):
    with pytest.warns(InputWarning, match=f"holds {stray},"):
        read_typicality(ratings(rating=[stray, *(1 + k % top for k in range(17))]))


def test_a_code_among_ages():
    frame = ratings(time=np.repeat([4, 6, 999], 6))
    with pytest.warns(InputWarning, match=r"missing = \[999\] and missing_time"):
        read_typicality(frame)
    assert set(read_typicality(frame, missing=[999], missing_time=np.inf).to_frame()["time"]) == {
        4,
        6,
        np.inf,
    }
    assert len(read_typicality(frame, exclude={"time": 999})) == 12
    assert read_typicality(ratings(time=np.repeat([4, 5, 30], 6))).has_time


@pytest.mark.parametrize(
    "age", ["4;6", "4;06", "4;06.00", "4y6m", "4 years 6 months", "4.5 yrs", "54 months"]
)
def test_ages(age):
    assert set(read_typicality(ratings(time=age), where={"time": 4.5}).to_frame()["time"]) == {4.5}


def test_ambiguous_ages():
    with pytest.warns(InputWarning, match="years.months"):
        read_typicality(ratings(time=np.repeat(["4.1", "4.10", "5.3"], 6)))
    with pytest.raises(InputError, match="Give every age its unit"):
        read_typicality(ratings(time=np.repeat(["54m", "60", "66"], 6)))
    with pytest.raises(InputError, match=r"such as 4;6\. Write it so"):
        read_typicality(ratings(time="4;13"))


@pytest.mark.parametrize("times", [np.linspace(0.5, 3, 18), [1, 2, 3] * 6])
def test_a_time_that_changes_from_trial_to_trial(times):
    with pytest.warns(InputWarning, match=r"'Time'\) changes from trial to trial"):
        read_typicality(ratings(Time=times))
    assert not read_typicality(ratings(Time=times), ignore_columns=["Time"]).has_time
    assert read_typicality(ratings(Time=times), columns={"time": "Time"}).has_time
    assert read_typicality(pd.concat([ratings(time=age) for age in (3, 4, 5)])).has_time


def test_blocks_of_trials():
    frame = ratings(Block=[1, 2, 3] * 6)
    with pytest.warns(InputWarning, match="cuts across the categories"):
        read_typicality(frame)
    assert set(read_typicality(frame, ignore_columns=["Block"]).to_frame()["block"]) == {"a", "b"}
    assert set(read_typicality(frame, columns={"block": "Block"}).to_frame()["block"]) == {"1", "2", "3"}
    assert set(read_typicality(ratings(block="all of them")).to_frame()["block"]) == {"all of them"}


def pairs(heading, values):
    rows = [
        (a, b, 1 + k + n / 10, person, value)
        for person in "pq"
        for n, value in enumerate(values)
        for k, (a, b) in enumerate(itertools.combinations("abc", 2))
    ]
    return pd.DataFrame(rows, columns=["item1", "item2", "value", "subject", heading])


def test_each_latency_is_a_data_set_with_no_time():
    with pytest.raises(InputError, match=r'columns = \{latency = "time"\}'):
        read_rdm_blocks(pairs("time", [0.1, -0.1, 0]), measure="distance")
    for heading in ("time", "latency"):
        options = {"columns": {"latency": "time"}} if heading == "time" else {}
        sets = read_rdm_blocks(pairs(heading, [0.1, -0.1, 0]), measure="distance", name="meg", **options)
        assert [each.name for each in sets] == ["meg/latency -0.1", "meg/latency 0", "meg/latency 0.1"]
        assert [each.values[:, 0].tolist() for each in sets] == [[1.1, 1.1], [1.2, 1.2], [1, 1]]
        assert not any(each.has_time for each in sets)
    assert read_rdms(pairs("latency", [-1, 1]), measure="distance", where={"latency": 1}).values[0, 0] == 1.1


def test_latencies_are_scored_apart_and_start_no_development(tmp_path):
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.random((6, 9)), list("abcdef"))
    features.rename_axis("item").add_prefix("f").to_csv(tmp_path / "features.csv")
    for latency in (-50, 100):
        np.save(tmp_path / f"at{latency}.npy", 1 + rng.random((3, 15)))
    (tmp_path / "study.toml").write_text(
        'resamples = 5\n[[features]]\npath = "features.csv"\n[[rdm]]\nname = "meg"\nkind = "neural"\n'
        'measure = "distance"\npath = "at{latency}.npy"\nitems = ["a", "b", "c", "d", "e", "f"]\n'
    )
    with collect_warnings():
        scores = cogfit.run(tmp_path / "study.toml").tables["scores"]
    assert set(scores["data"][scores["analysis"] == "similarity"]) == {"meg/latency -50", "meg/latency 100"}
    assert "development" not in set(scores["analysis"])


def test_regions_are_apart_but_response_latencies_and_home_regions_are_not():
    sets = read_rdm_blocks(pairs("ROI", ["V1", "IT"]), measure="distance")
    assert [each.name for each in sets] == ["rdm/IT", "rdm/V1"]
    plain = pairs("latency", [0]).assign(latency=range(500, 506), region=[*"nnnsss"])
    assert read_rdms(plain, measure="distance").subjects == ("p", "q")


def test_rows_that_where_drops_are_not_judged(write):
    wide = write("item,a,notes,b\nx,1,odd,0\ny,0,,1\nz,?,,999\n")
    assert read_features(wide, exclude={"item": "z", "feature": "notes"}).values.tolist() == [[1, 0], [0, 1]]
    long = write("item,feature,value\nx,a,1\ny,a,2\nz,a,?\nz,a,?\n")
    assert read_features(long, where={"item": ["x", "y"]}).values.tolist() == [[1], [2]]
    for text in ("item1,item2,value\na,b,1\na,c,?\nb,c,999\n", ",a,b,c\na,0,1,?\nb,1,0,999\nc,?,999,0\n"):
        assert read_rdms(write(text), measure="distance", exclude={"item": "c"}).values.tolist() == [[1]]
    np.savez(
        stacked := wide.with_name("a.npz"),
        rdms=[[1, 999, 2], [999, np.inf, 3]],
        subjects=["p", "q"],
        items=list("abc"),
    )
    assert read_rdms(stacked, measure="distance", exclude={"subject": "q", "item": "c"}).values.tolist() == [
        [1]
    ]
    mixed = write("phase,item,category,rating\npractice,x,tool,1\ntest,y,bird,2\n")
    assert read_typicality(mixed, where={"phase": "test"}, constants={"category": "bird"}).items == ("y",)


def test_a_feature_in_other_units():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 2, (12, 20)), list("abcdefghijkl")).add_prefix("f")
    frame["SUBTLEX"] = np.linspace(100, 4000, 12)
    with pytest.warns(InputWarning, match="variance of all 21 features is in 'SUBTLEX'"):
        read_features(frame)
    assert len(read_features(frame, exclude={"feature": ["SUBTLEX"]}).features) == 20


@pytest.mark.parametrize("variant", ["Is red", "is  red", "is red "])
def test_features_that_differ_only_in_spacing_or_case(write, variant):
    for text in (f"item,is red,{variant}\nx,1,0\ny,0,2\n", f"feature,x,y\nis red,1,0\n{variant},0,2\n"):
        with pytest.warns(InputWarning) as doubts:
            assert read_features(write(text)).values.tolist() == [[1, 0], [0, 2]]
        assert "was kept as" in str(doubts[-1].message)
    with pytest.warns(InputWarning):
        assert read_features(write(f"item,feature,value\nx,is red,1\nx,{variant},2\n")).values.item() == 2


def test_premises_joined_by_a_word(write):
    path = write("premises,conclusion,rating\nrobin & eagle,emu,5\neagle and emu,robin,3\nrobin,eagle,4\n")
    assert read_induction(path).to_frame()["premises"].tolist() == [
        ("eagle", "robin"),
        ("eagle", "emu"),
        ("robin",),
    ]
    with pytest.warns(InputWarning, match="'salt and pepper' was read as one premise"):
        assert (
            "salt and pepper"
            in read_induction(write("premises,conclusion,rating\nsalt and pepper,oil,1\n")).items
        )


def test_a_conclusion_that_is_both_an_item_and_a_category():
    with pytest.warns(InputWarning, match="'fish' .* both an item and a category"):
        cogfit.Study(
            features=pd.DataFrame(np.eye(3), ["cod", "eel", "fish"], list("abc")),
            induction=pd.DataFrame({"premise1": ["cod"], "conclusion": "fish", "rating": 1}),
            categories={"fish": ["cod", "eel"]},
        )


def test_only_plausible_near_misses():
    known = ["water", "house", "penguin", "elephant", "polar bear"]
    assert [near_misses(label, known) for label in ("sweater", "mouse", "later")] == [()] * 3
    slips = {"pengiun": "penguin", "lephant": "elephant", "polar_bear": "polar bear", "houses": "house"}
    assert {slip: near_misses(slip, known)[0] for slip in slips} == slips


def test_too_little_memory_is_a_refusal(monkeypatch):
    monkeypatch.setattr(stack, "_spread", lambda *_: np.empty(2**55))
    with pytest.raises(InputError, match="more memory than is free"):
        read_rdms(pairs("block", ["x"]), measure="distance")


def answers(cells):
    return pd.DataFrame({"item": [f"i{k}" for k in range(len(cells))], "category": "a", "rating": cells})


@pytest.mark.parametrize("ends", [(1, 7), ("1 - poco", "7 - molto")])
@pytest.mark.parametrize(("extra", "code"), [("8 - non so", 8), ("0 - mai sentito", 0)])
def test_a_worded_point_beyond_the_scale_is_questioned_in_any_language(ends, extra, code):
    scale = [ends[0], 2, 3, 4, 5, 6, ends[1]] * 2
    assert len(read_typicality(answers(scale))) == 14
    with pytest.warns(InputWarning, match=rf"row 15, .*missing = \[{code}\]"):
        read_typicality(answers([*scale, extra]))
    assert (
        read_typicality(answers([*scale, extra]), missing=[code]).to_frame()["rating"].tolist() == SCALE[:14]
    )


@pytest.mark.parametrize("cell", [-9, "3-Mai", "2. Okt"])
def test_a_code_below_a_scale_with_negative_points_and_a_date_are_refused(cell):
    with pytest.raises(InputError, match="row 22"):
        read_typicality(answers([*(np.array(SCALE) - 4), cell]))


def test_years_and_months_with_a_decimal_comma_are_questioned():
    with pytest.warns(InputWarning, match=r"years\.months"):
        read_typicality(ratings(time=np.repeat(["4,9", "4,10", "4,11"], 6)), decimal=",")


def test_margins_are_known_by_their_values_whatever_their_name():
    pairs = pd.Series(list("aabbcd"), name="item"), pd.Series(list("wxwyzz"))
    with pytest.warns(InputWarning, match="summarises the other"):
        table = read_features(pd.crosstab(*pairs, margins=True, margins_name="Summe"))
    assert table.values.tolist() == pd.crosstab(*pairs).to_numpy().tolist()


@pytest.mark.parametrize(("last", "items"), [([6, 4.5], 2), ([1, 2], 3)])
def test_a_column_called_mean_is_an_item_unless_it_holds_the_means(last, items):
    rows = pd.DataFrame({"subject": ["a", "b"], "kind": [7, 6], "rude": [5, 3], "mean": last})
    with collect_warnings():
        assert len(read_typicality(rows, layout="people_as_rows", constants={"category": "x"}).items) == items
