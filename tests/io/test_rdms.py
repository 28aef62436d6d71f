import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.spatial.distance import pdist, squareform

from cogfit.data import RDMs
from cogfit.errors import InputError, InputWarning
from cogfit.io import read_rdm_blocks, read_rdms
from cogfit.io.interchange import write_rsatoolbox_hdf5

pytestmark = pytest.mark.filterwarnings("error")

ITEMS = list("abcd")
PAIRS = np.array([2.0, 3, 4, 5, 6, 7])
PEOPLE = np.array([PAIRS, PAIRS + 1, PAIRS * 2])
SQUARES = np.array([squareform(pairs) for pairs in PEOPLE])
NUMBERED = {"item1": "a", "item2": "b", "item3": "c"}
ABC = {"items": list("abc")}


def distances(source, **options):
    return read_rdms(source, measure="distance", **options)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (",c,a,b\nb,4,2,0\na,3,0,2\nc,0,3,4\n", {}),
        (",a,b,c\na,0\nb,2,0\nc,3,4,0\n", {}),
        (",a,b,c\na,,2,3\nb,,,4\nc,,,\n", {}),
        (",a,b\nb,2,\nc,3,4\n", {}),
        ("a,b,c\n0,2,3\n2,0,4\n3,4,0\n", {}),
        ("a,b,c\na,0,2,3\nb,2,0,4\nc,3,4,0\n", {}),
        ("a,0,2,3\nb,2,0,4\nc,3,4,0\n", {"header": False}),
        (",2,1,3\n1,2,0,3\n2,0,2,4\n3,4,3,0\n", {"aliases": {"1": "a", "2": "b", "3": "c"}}),
        (",time,block,c\ntime,0,2,3\nblock,2,0,4\nc,3,4,0\n", {"aliases": {"time": "a", "block": "b"}}),
        (",item1,item2,item3\nitem1,0\nitem2,2,0\nitem3,3,4,0\n", {"aliases": NUMBERED}),
        ("0 2 3\n2 0 4\n3 4 0\n", ABC),
        ("2\n3 4\n", ABC),
        (",2,3\n,,4\n,,\n", ABC),
        ("2,3,4\n", ABC),
        ("value\n2\n3\n4\n", ABC),
        ("item1,item2,value\nc,b,4\na,a,0\nb,a,2\na,b,2\na,c,3\n", {}),
        ("item1,item2,value\nb,c,2\na,b,4\na,c,3\n", {"reverse": True}),
    ],
)
def test_layouts(write, content, options):
    assert distances(write(content), **options).select("abc").values.tolist() == [[2, 3, 4]]


@pytest.mark.parametrize(
    "content",
    [
        "item1,item2,p1,p2\na,b,2,3\nc,a,3,4\nb,c,4,5\n",
        "subject,item,a,b,c\np2,a,0,3,4\np2,b,3,0,5\np2,c,4,5,0\np1,c,3,4,0\np1,a,0,2,3\np1,b,2,0,4\n",
    ],
)
def test_several_people_in_one_table(write, content):
    rdms = distances(write(content)).sorted()
    assert (rdms.subjects, rdms.values.tolist()) == (("p1", "p2"), [[2, 3, 4], [3, 4, 5]])


@pytest.mark.parametrize(
    ("content", "measure", "expected", "message"),
    [
        (
            ",a,b,c\na,0,1,3\nb,3,0,4\nc,3,4,0\n",
            "distance",
            [2, 3, 4],
            "line 2, column 3.*not symmetric.*mean",
        ),
        (",a,b,c\na,0,0,0\nb,2,0,0\nc,3,4,0\n", "distance", [2, 3, 4], "unused triangle"),
        (",a,b,c\na,0,2,3\nb,2,0,4\nc,3,4,0\n", "similarity", [2, 3, 4], "may be distances"),
        (",a,b,c\na,3,2,3\nb,2,0,4\nc,3,4,0\n", "distance", [2, 3, 4], "where a distance is 0"),
        (",a,b,c\na,0,2,3\nb,2,0,4\nc,3,4,0\n", "correlation_distance", [2, 3, 4], "at most 2"),
        ("item1,item2,value\na,b,1\nb,a,3\n", "distance", [2], "line 2 and line 3.*mean"),
        ("item1,item2,value\na,b,-0.5\n", "distance", [-0.5], "never negative"),
        ("item1,item2,value\na,b,2\na,c,3\n", "distance", [2, 3, np.nan], "no value for 'b' and 'c'"),
    ],
)
def test_rules_come_with_a_warning(write, content, measure, expected, message):
    with pytest.warns(InputWarning, match=f"data.csv.*{message}"):
        np.testing.assert_array_equal(read_rdms(write(content), measure=measure).values, [expected])


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (",a,b\na,1,0.4\nb,0.4,1\n", {}, 'line 2, column 2.*Set measure = "similarity"'),
        ("item1,item2,value\na,a,7\na,b,3\n", {}, 'line 2.*Set measure = "similarity"'),
        (",a,b,c\na,0,2,3\nb,2,0,4\nc,-99,4,0\n", {}, r"line 4, column 2.*missing = \[-99\]"),
        (",ant,beetle\nant,0,2\nbeetles,2,0\n", {}, "'beetle' names a column but no row. If it is 'beetles'"),
        (",a,b\na,0,2\na,2,0\n", {}, "line 2 and line 3 both have the item 'a'"),
        ("0,2\n2,0\n", {}, "no item labels"),
        ("0,2,3,4\n", ABC, "shape 1 × 4, but 3 items need"),
        ("0 2 3\n0 4\n0\n", ABC, "upper triangle"),
        (",a,b,c\na,0,2,3\nb,0,4\nc,0\n", {}, "upper triangle"),
        (",a,b,c\na,2,3\nb,4\nc\n", {}, "upper triangle"),
        (",a,b,c\na,0,2,3\nb,2,0,4\nc,3,4,0\n", ABC, "has labels in column 1"),
        ("item1,item2,value\na,b,2\n", {"where": {"group": "x"}}, "no 'group' to select by"),
        ("item,x\na,1\nb,2\na,3\n", {"coordinates": "x"}, "line 2 and line 4.*subject"),
    ],
)
def test_faults(write, content, options, message):
    with pytest.raises(InputError, match=f"data.csv.*{message}"):
        distances(write(content), **options)


def test_measure_has_no_default(write):
    with pytest.raises(InputError, match="needs a `measure`"):
        read_rdms(write("item1,item2,value\na,b,2\n"))


def test_the_wrong_measure_shows_in_the_structure_when_there_is_no_diagonal(rng, tmp_path):
    np.save(tmp_path / "far.npy", far := pdist(rng.normal(size=(24, 3))))
    np.save(tmp_path / "near.npy", np.exp(-far))
    for file, right, wrong in (("far.npy", "distance", "similarity"), ("near.npy", "similarity", "distance")):
        read_rdms(tmp_path / file, measure=right, by_position=True)
        with pytest.warns(InputWarning, match="cluster like"):
            read_rdms(tmp_path / file, measure=wrong, by_position=True)


@pytest.mark.parametrize("array", [PEOPLE, PEOPLE.T, SQUARES, SQUARES.T], ids=lambda array: str(array.shape))
def test_arrays_in_any_orientation(tmp_path, array):
    np.save(tmp_path / "r.npy", array)
    np.savez_compressed(tmp_path / "r.npz", rdms=array)
    savemat(tmp_path / "r.mat", {"rdms": array}, do_compression=True)
    for file in tmp_path.iterdir():
        rdms = distances(file, items=ITEMS)
        assert (rdms.subjects, rdms.values.tolist()) == (("1", "2", "3"), PEOPLE.tolist())
        with pytest.raises(InputError, match="no item labels"):
            distances(file)


def test_shapes_that_could_be_read_in_two_ways(tmp_path):
    np.save(tmp_path / "r.npy", np.dstack([*SQUARES, SQUARES[0]]))
    assert distances(tmp_path / "r.npy", by_position=True).values.tolist() == [*PEOPLE.tolist(), list(PAIRS)]
    np.save(tmp_path / "r.npy", PEOPLE)
    with pytest.raises(InputError, match="shape 3 × 6, which does not show"):
        distances(tmp_path / "r.npy", by_position=True)


def test_uint8_does_not_overflow(tmp_path):
    np.save(tmp_path / "r.npy", np.array([[0, 200], [250, 0]], dtype=np.uint8))
    with pytest.warns(InputWarning, match=r"element \(1, 2\).*not symmetric"):
        assert distances(tmp_path / "r.npy", by_position=True).values.tolist() == [[225]]


def test_an_npz_describes_its_own_rdms(tmp_path):
    np.savez(tmp_path / "r.npz", values=PEOPLE, items=ITEMS, ids=["x", "y", "x"], times=[4, 4, np.inf])
    rdms = distances(
        tmp_path / "r.npz", columns={"subject": "ids"}, where={"subject": "x"}, exclude={"item": "a"}
    )
    assert (rdms.items, rdms.subjects, rdms.times) == (("b", "c", "d"), ("x", "x"), (4, np.inf))
    assert rdms.values.tolist() == [[5, 6, 7], [10, 12, 14]]


def save_structs_5(path, names):
    structs = np.array(list(zip(SQUARES, names, strict=True)), dtype=[("RDM", object), ("name", object)])
    savemat(path, {"RDMs": structs, "labels": np.array(ITEMS, dtype=object)})


def save_structs_73(path, names):
    """MATLAB's layout: transposed arrays, UTF-16 text, and references for cells and struct fields."""
    with h5py.File(path, "w", userblock_size=512) as file:
        pool = file.create_group("#refs#")

        def references(name, values):
            stored = []
            for value in values:
                text = isinstance(value, str)
                node = pool.create_dataset(
                    str(len(pool)), data=(np.array([list(map(ord, value))], "u2") if text else value).T
                )
                node.attrs["MATLAB_class"] = np.bytes_("char" if text else "double")
                stored.append([node.ref])
            return file.create_dataset(name, data=stored, dtype=h5py.ref_dtype)

        references("RDMs/RDM", SQUARES)
        references("RDMs/name", names)
        references("labels", ITEMS).attrs["MATLAB_class"] = np.bytes_("cell")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


@pytest.mark.parametrize("save", [save_structs_5, save_structs_73])
def test_matlab_structs(tmp_path, save):
    path = tmp_path / "r.mat"
    save(path, ["IT | Zoë | Session: 1", "IT | Zoë | Session: 2", "IT | Bo | Session: 1"])
    rdms = distances(path)
    assert (rdms.items, rdms.subjects, rdms.sessions) == (tuple(ITEMS), ("Zoë", "Zoë", "Bo"), ("1", "2", "1"))
    assert rdms.values.tolist() == PEOPLE.tolist()
    save(path, ["IT | Ann", "V1 | Ann", "IT | Bo"])
    assert distances(path, where={"block": "IT"}).subjects == ("Ann", "Bo")
    assert distances(path, kind="model").subjects == ("IT | Ann", "V1 | Ann", "IT | Bo")


def test_pickles_are_never_opened(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "opened").mkdir, ()

    np.save(tmp_path / "r.npy", np.array([Trap()]))
    np.savez(tmp_path / "r.npz", values=PAIRS, items=np.array([Trap()]))
    (tmp_path / "r.pkl").write_bytes(b"")
    for file in ("r.npy", "r.pkl"):
        with pytest.raises(InputError, match="can run code"):
            distances(tmp_path / file, items=ITEMS)
    with pytest.warns(InputWarning, match="'items' holds pickled objects"):
        assert distances(tmp_path / "r.npz", items=ITEMS).values.tolist() == [list(PAIRS)]
    assert not (tmp_path / "opened").exists()


def test_files_are_matched_by_label(write, tmp_path):
    write(",a,b,c\na,0,2,3\nb,2,0,4\nc,3,4,0\n", "ann_4.csv")
    write(",c,b\nc,0,9\nb,9,0\n", "bo_6.csv")
    with pytest.warns(InputWarning, match="bo_6.csv lacks 1 of the items.*'a'"):
        rdms, unnamed = (distances(pattern, base=tmp_path) for pattern in ("{subject}_{time}.csv", "*.csv"))
    assert (rdms.subjects, rdms.times, unnamed.subjects) == (("ann", "bo"), (4, 6), ("ann_4", "bo_6"))
    np.testing.assert_array_equal(rdms.values, [[2, 3, 4], [np.nan, np.nan, 9]])
    with pytest.raises(InputError, match="second RDM of 'x'"):
        distances("*.csv", base=tmp_path, constants={"subject": "x"})


def test_blocks_from_coordinates():
    frame = pd.DataFrame({"sort": [1, 1, 2, 2], "item": list("abcd"), "x": [0, 3, 1, 1], "y": [0, 4, 0, 2]})
    options = {"coordinates": ["x", "y"], "columns": {"block": "sort"}}
    blocks = read_rdm_blocks(frame, measure="squared_distance", **options)
    assert [(b.block, b.items, b.values.item()) for b in blocks] == [
        ("1", ("a", "b"), 25),
        ("2", ("c", "d"), 4),
    ]
    assert distances(frame, where={"sort": 1}, **options).values.item() == 5
    with pytest.raises(InputError, match="read_rdm_blocks"):
        distances(frame, **options)


def test_ready_rdms_and_rsatoolbox_files_take_aliases_and_conditions(tmp_path):
    ready = RDMs(tuple(ITEMS), PEOPLE, "distance", "neural", "it", subjects=("x", "y", "z"))
    write_rsatoolbox_hdf5(ready, tmp_path / "r.h5")
    options = {"aliases": {"A": "ant"}, "where": {"subject": "y"}, "constants": {"group": "adults"}}
    for rdms in (read_rdms(ready, **options), distances(tmp_path / "r.h5", kind="neural", **options)):
        assert (rdms.items[0], rdms.subjects, rdms.groups, rdms.kind) == (
            "ant",
            ("y",),
            ("adults",),
            "neural",
        )
        assert rdms.values.tolist() == [list(PAIRS + 1)]
