"""A drafted study file loads once its questions are answered, and gives the right data."""

import shutil
import tomllib
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.spatial.distance import pdist, squareform

from cogfit.errors import InputError
from cogfit.study.draft import draft_study
from cogfit.study.load import load_study

DATA = Path(__file__).parents[2] / "data"
ITEMS = ["ant", "bee", "cat", "dog", "eel"]
POINTS = np.array([[0, 0], [1, 0.5], [4, 3], [4, 5], [9, 1]])
MATRIX = pd.DataFrame(squareform(pdist(POINTS)), ITEMS, ITEMS)
ANSWERS = {"kind": '"neural"', "measure": '"distance"', "items": repr(ITEMS), "category": '"animal"'}


def drafted(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content, "utf-8")
    return draft_study([path for path in folder.rglob("*") if path.is_file()], folder)


def answered(folder, draft, **answers):
    for key, value in (ANSWERS | answers).items():
        draft = draft.replace(f'{key} = "?"', f"{key} = {value}")
    (folder / "study.toml").write_text(draft, "utf-8")
    return load_study(folder / "study.toml")


def test_only_kind_and_measure_are_asked_of_standard_files(tmp_path):
    files = [shutil.copy(path, tmp_path) for path in DATA.glob("*.csv")]
    (folder := tmp_path / "elsewhere").mkdir()
    draft = draft_study(files, folder)
    (folder / "study.toml").write_text(draft)
    with pytest.raises(InputError, match="4 things to mend") as error:
        load_study(folder / "study.toml")
    assert str(error.value).count("fill in `kind`") == str(error.value).count("fill in `measure`") == 2
    study = answered(folder, draft)
    assert [len(data) for data in (*study.typicality, *study.induction, *study.rdms)] == [160, 360, 10, 10]
    assert study.features[0].values.shape == (16, 46)
    assert study.learning[0].inputs == ("size", "colour", "shape") and len(study.learning[0]) == 1920


def test_logs_of_learning_are_recognised_under_a_labs_own_headings(tmp_path):
    log = pd.read_csv(DATA / "trials.csv").head(240)
    log = log.assign(cycle=log["trial"] // 40, acc=log["label"] == log["response"], RT=log.index % 97)
    log = log.rename(columns={"subject": "ppt", "trial": "TrialID", "label": "CorrectResponse"})
    quiz = "subject,trial,item,feature,correct\na,1,oak,leaves,1\na,2,hen,wings,0\n"
    draft = drafted(tmp_path, {"log.csv": log.to_csv(index=False), "quiz.csv": quiz})
    sorting, facts = answered(tmp_path, draft, options=4).learning
    assert sorting.inputs == ("size", "colour", "shape") and facts.options == 4


@pytest.mark.parametrize(
    "content",
    [
        MATRIX.to_csv(),
        MATRIX.to_csv(sep=";", decimal=","),
        MATRIX.to_csv(index=False),
        MATRIX.to_csv(header=False, index=False),
        MATRIX.to_csv(header=False),
        MATRIX.where(np.tri(5, k=-1, dtype=bool)).to_csv(),
        MATRIX.stack().rename_axis(["Word 1", "Word 2"]).rename("Distance").to_csv(),
        MATRIX.stack().to_csv(header=False),
        pd.DataFrame(POINTS, pd.Index(ITEMS, name="stimulus"), ["posX", "posY"]).to_csv(),
    ],
    ids=[
        "square",
        "semicolons",
        "top labels",
        "bare",
        "side labels",
        "triangle",
        "long",
        "bare long",
        "places",
    ],
)
def test_rdms(tmp_path, content):
    (rdms,) = answered(tmp_path, drafted(tmp_path, {"a.csv": content})).rdms
    np.testing.assert_allclose(rdms.select(ITEMS).values, [pdist(POINTS)])


@pytest.mark.parametrize(
    ("name", "content", "table", "rows"),
    [
        ("a.csv", "Exemplar;Category;Participant;Typicality\nant;bug;1;6\nbee;bug;1;5\n", "typicality", 2),
        ("a.csv", "item,category,how good\nant,bug,6\nbee,bug,5\n", "typicality", 2),
        ("a.csv", "word,P1,P2,P3\nant,6,5,7\nbee,1,2,4\n", "typicality", 6),
        ("typicality.csv", "word,mean\nant,6.5\nbee,1.5\n", "typicality", 2),
        ("familiarity.csv", "word,P1,P2,P3\nant,6,5,7\nbee,1,2,4\n", "covariates", 6),
        ("a.csv", "word,log frequency\nant,6.5\nbee,1.5\n", "covariates", 2),
        ("a.csv", "premise1,conclusion,strength\nant,bee,6\nbee,ant,5\n", "induction", 2),
        ("a.csv", "item,feature,value,time\nant,digs,1,4\nant,digs,0.5,6\n", "judged_features", 2),
    ],
)
def test_ratings(tmp_path, name, content, table, rows):
    (trials,) = getattr(answered(tmp_path, drafted(tmp_path, {name: content})), table)
    assert len(trials) == rows
    assert "ant" in trials.items


@pytest.mark.parametrize(
    "content",
    [
        "item,f1,f2\nant,1,0\nbee,3,2\n",
        ",digs,flies\nant,1,0\nbee,3,2\n",
        "feature,ant,bee\ndigs,1,3\nflies,0,2\n",
        "Concept,Feature,Prod_Freq\nant,digs,1\nbee,digs,3\nbee,flies,2\n",
        "name,category,digs,flies\nant,bug,1,0\nbee,bug,3,2\n",
    ],
)
def test_features(tmp_path, content):
    (features,) = answered(tmp_path, drafted(tmp_path, {"a.csv": content})).features
    assert (features.items, features.values.tolist()) == (("ant", "bee"), [[1, 0], [3, 2]])


def test_categories(tmp_path):
    draft = drafted(tmp_path, {"a.csv": "item,category\nant,bug\nbee,bug\n"})
    assert answered(tmp_path, draft).categories == {"bug": ("ant", "bee")}


def test_a_file_a_person_is_one_data_set_but_a_file_a_region_is_not(tmp_path):
    files = {f"sub-0{k}/judged.csv": (k * MATRIX).to_csv() for k in (1, 2)}
    files |= {f"v{k}.csv": MATRIX.to_csv() for k in (1, 4)}
    study = answered(tmp_path, drafted(tmp_path, files))
    assert [rdms.subjects for rdms in study.rdms] == [("01", "02"), ("1",), ("1",)]


def test_a_pattern_never_takes_in_a_file_that_was_not_given(tmp_path):
    for number in (1, 2, 3):
        (tmp_path / f"s{number}.csv").write_text(MATRIX.to_csv())
    study = answered(tmp_path, draft_study([tmp_path / "s1.csv", tmp_path / "s2.csv"], tmp_path))
    assert [source.path for source in study.sources] == ["study.toml", "s1.csv", "s2.csv"]
    assert [len(rdms) for rdms in study.rdms] == [2]


def test_a_file_a_category(tmp_path):
    files = {f"{name}_typicality.csv": "item,rating\nant,1\nbee,2\n" for name in ("small_bug", "pest")}
    assert set(answered(tmp_path, drafted(tmp_path, files)).categories) == {"small_bug", "pest"}


def test_arrays(tmp_path):
    np.save(tmp_path / "vectors.npy", POINTS)
    savemat(tmp_path / "regions.mat", {"it": MATRIX.to_numpy(), "v1": 2 * MATRIX.to_numpy()})
    draft = drafted(tmp_path, {})
    assert "one of it, v1" in draft
    study = answered(tmp_path, draft, variable='"v1"')
    np.testing.assert_array_equal(study.features[0].values, POINTS)
    np.testing.assert_allclose(study.rdms[0].values, [2 * pdist(POINTS)])


def test_images(tmp_path, rng):
    for person in ("s1", "s2"):
        (tmp_path / person).mkdir()
        volumes = {"vt_mask": np.ones((2, 2, 2))} | {f"run{k}": rng.normal(size=(2, 2, 2, 5)) for k in (1, 2)}
        for name, volume in volumes.items():
            nibabel.save(nibabel.Nifti1Image(volume, np.eye(4)), tmp_path / person / f"{name}.nii.gz")
    (rdms,) = answered(tmp_path, drafted(tmp_path, {})).rdms
    assert (rdms.subjects, rdms.kind) == (("1", "2"), "neural")


def test_doubts_become_comments_and_odd_text_stays_text(tmp_path):
    files = {
        'é "a".csv': 'item,category,"how\ngood",Age\nant,bug,6,4\nbee,bug,5,4\n',
        "gaps.csv": "item,digs,flies\nant,1,\nbee,0,1\n",
        "empty.csv": "",
        "script.py": "raise SystemExit",
    }
    draft = drafted(tmp_path, files)
    assert tomllib.loads(draft)["typicality"] == [{"path": 'é "a".csv', "columns": {"rating": "how good"}}]
    assert "models" not in tomllib.loads(draft)
    comments = " ".join(line[2:] for line in draft.splitlines() if line.startswith("# "))
    for doubt in ("time = 'Age'", "fill = 0", "empty.csv is empty", "script.py"):
        assert doubt in comments


def test_nothing_usable(tmp_path):
    with pytest.raises(InputError, match="None of these files"):
        drafted(tmp_path, {"empty.csv": ""})
    with pytest.raises(InputError, match="no such file"):
        draft_study([tmp_path / "absent.csv"], tmp_path)


def test_paths_hold_when_the_study_is_in_a_linked_folder(tmp_path):
    (tmp_path / "real/deep").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "real/deep")
    draft = draft_study([shutil.copy(DATA / "features.csv", tmp_path)], tmp_path / "link")
    assert answered(tmp_path / "link", draft).sources[1].path == "../../features.csv"


def test_pattern_tables_are_not_features(tmp_path):
    table = pd.DataFrame(POINTS, ITEMS, ["voxel1", "voxel2"]).to_csv()
    study = answered(tmp_path, drafted(tmp_path, {"sub1.csv": table, "sub2.csv": table}))
    assert (study.features, study.rdms[0].kind, len(study.rdms[0])) == ((), "neural", 2)
    np.testing.assert_allclose(
        study.rdms[0].values[0] / study.rdms[0].values[0, 0], pdist(POINTS) / pdist(POINTS)[0]
    )


@pytest.mark.parametrize(
    ("name", "text", "premises"),
    [
        ("a.csv", "ant,bee,cat,3\nbee,,ant,4\ncat,ant,bee,5\n", ("ant", "bee")),
        ("arguments.csv", "ant,cat,3\nbee,ant,4\ncat,bee,5\n", ("ant",)),
        ("a.csv", "P1,P2,C,strength\nant,bee,cat,3\nbee,,ant,4\n", ("ant", "bee")),
    ],
)
def test_arguments_without_the_standard_headings(tmp_path, name, text, premises):
    frame = answered(tmp_path, drafted(tmp_path, {name: text})).induction[0].to_frame().set_index("rating")
    assert tuple(frame.loc[3, ["premises", "conclusion"]]) == (premises, "cat")


@pytest.mark.parametrize(
    "text",
    [
        "participant,ant,bee,cat\n101,1,2,3\n",
        "StartDate,EndDate,ResponseId,ant,bee,cat\nStart Date,End Date,Response ID,a,b,c\nx,y,R_1,1,2,3\n",
        "trial_type,rt,item,response\nintro,900,,ok\nslider,500,ant,1\nslider,600,bee,2\nslider,700,cat,3\n",
    ],
)
def test_ratings_from_online_studies(tmp_path, text):
    frame = answered(tmp_path, drafted(tmp_path, {"typicality.csv": text})).typicality[0].to_frame()
    assert dict(zip(frame["item"], frame["rating"], strict=True)) == {"ant": 1, "bee": 2, "cat": 3}
