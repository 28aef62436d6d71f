import numpy as np
import pytest
from scipy.io import savemat

from cogfit.errors import InputError, InputWarning
from cogfit.io import read_features

pytestmark = pytest.mark.filterwarnings("error")

VALUES = [[1, 0, 2], [0, 3, 1]]
LABELS = {"items": ["ant", "bee"], "feature_names": ["x", "y", "z"]}


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("name,z,y,x\nbee,1,3,0\nant,2,0,1\n", {}),
        ("feature,ant,bee\nx,1,0\ny,0,3\nz,2,1\n", {}),
        (",ant,bee\nx,1,0\ny,0,3\nz,2,1\n", {"layout": "features_as_rows"}),
        ("item,feature,value\nant,x,1\nant,z,2\nbee,y,3\nbee,z,1\n", {}),
        ("item,feature,value\nant,x,1\nant,z,1\nbee,y,3\nbee,z,1\nant,z,1\n", {"repeats": "sum"}),
        (
            "C,F,n\nant,x,1\nant,z,2\nbee,y,3\nbee,z,1\n",
            {"columns": {"item": "c", "feature": 2, "value": "n"}},
        ),
        ("1 0 2\n0 3 1\n", LABELS),
        ("x,y,z\n1,0,2\n0,3,1\n", {"items": ["ant", "bee"]}),
        ("item,x,y,z\nant,1,,2\nbee,?,3,1\n", {"fill": 0, "missing": "?"}),
        (
            "item,kind,x,y,z\nAnts,bug,1,0,2\nbee,Bug,0,3,1\noak,tree,1,1,1\n",
            {"where": {"kind": "bug"}, "aliases": {"ants": "ant"}},
        ),
        (
            "item,x,y,z,w\nant,1,0,2,1\nbee,0,3,1,1\noak,1,,1,1\n",
            {"exclude": {"item": "oak", "feature": "w"}},
        ),
    ],
)
def test_layouts(write, content, options):
    features = read_features(write(content), **options).sorted()
    assert (features.items, features.features) == (("ant", "bee"), ("x", "y", "z"))
    assert features.values.tolist() == VALUES


def test_a_list_of_pairs_alone_gives_ones(write):
    assert read_features(write("item,feature\nant,x\nbee,y\n")).values.tolist() == [[1, 0], [0, 1]]


def test_arrays_take_labels_from_variables_or_files(write, tmp_path):
    np.save(tmp_path / "f.npy", np.array(VALUES, dtype=np.uint8))
    np.savez(tmp_path / "f.npz", data=VALUES, items=["ant", "bee"])
    savemat(tmp_path / "f.mat", {"data": np.transpose(VALUES), "who": np.array(["ant", "bee"], dtype=object)})
    write("ant\r\nbee\r\n\r\n", "items.txt")
    for file, items in (("f.npy", "items.txt"), ("f.npz", None), ("f.mat", "who")):
        features = read_features(file, base=tmp_path, items=items)
        assert (features.items, features.values.tolist()) == (("ant", "bee"), VALUES)
    assert read_features(tmp_path / "f.npy", by_position=True).items == ("1", "2")
    with pytest.raises(InputError, match="no item labels"):
        read_features(tmp_path / "f.npy")
    with pytest.raises(InputError, match="`ignore_rows` does not apply"):
        read_features(tmp_path / "f.npz", ignore_rows=1)


def test_files_are_stacked_by_label(write):
    files = [write("item,x,z\nant,1,2\n", "a.csv"), write("item,z,y\nbee,1,3\n", "b.csv")]
    with pytest.raises(InputError, match=r"a.csv: the feature 'y' has no value.*fill = 0"):
        read_features(files)
    assert read_features(files, fill=0).sorted().values.tolist() == VALUES


def test_ready_features_take_aliases_and_conditions(write):
    ready = read_features(write("item,x\nant,1\nbee,2\n"))
    changed = read_features(ready, aliases={"ant": "emmet"}, exclude={"item": "bee"})
    assert (changed.name, changed.items, changed.values.tolist()) == ("data", ("emmet",), [[1]])


def test_totals_are_left_out_but_a_feature_called_mean_is_kept(write):
    with pytest.warns(InputWarning, match="line 4 summarises the other items"):
        assert (
            read_features(write("item,x,y,z\nant,1,0,2\nbee,0,3,1\nTotal,1,3,3\n")).values.tolist() == VALUES
        )
    with pytest.warns(InputWarning, match="'mean' was read as an ordinary feature"):
        assert read_features(write("item,x,y,mean\nant,1,0,2\nbee,0,3,1\n")).values.tolist() == VALUES


def test_aliases_tell_apart_items_that_differ_in_case(write):
    path = write("item,x\nA,1\na,2\n")
    with pytest.warns(InputWarning, match="letter case"), pytest.raises(InputError, match="line 3 repeats"):
        read_features(path)
    assert read_features(path, aliases={"A": "capital a"}).items == ("capital a", "a")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("item,x\nant,1\nbee,2\nant,3\n", {}, "line 4 repeats the item 'ant' of line 2"),
        ("item,x,x\nant,1,2\n", {}, r"column 3 \('x'\) repeats the feature 'x' of column 2"),
        ("item,x,\nant,1,2\n", {}, "column 3 has no feature label"),
        ("item,x,y\nant,1,\n", {}, r"line 2, column 3 \('y'\).*no value.*fill = 0"),
        ("item,feature,value\nant,x,1\nant,x,2\n", {}, "line 2 and line 3 both give 'x' of 'ant'.*repeats"),
        ("item,feature,count\nant,x,2\n", {}, "no column 'value'"),
        ("1,0\n0,1\n", {}, "no item labels"),
        ("item,feature\nant,x\n", {"items": ["ant"]}, "labels of its own"),
        ("x,y\n1,0\n2,1\n", {}, "no column of item labels"),
        ("1,0\n0,1\n", {"items": ["a", "b", "c"]}, "2 items, but 3 labels"),
        ("item,kind,x\nant,bug,1\nbee,bug,0\n", {}, r"column 2 \('kind'\).*ignore_columns"),
        ("item,kind,x\nant,bug,1\n", {"where": {"kind": "bugs"}}, r"no kind is 'bugs'; it holds \['bug'\]"),
    ],
)
def test_faults(write, content, options, message):
    with pytest.raises(InputError, match=f"data.csv.*{message}"):
        read_features(write(content), **options)
