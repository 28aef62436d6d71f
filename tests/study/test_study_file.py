"""Faults in a study file are named with their line and their mend."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogfit.analyses.registry import analyses, option_tables
from cogfit.errors import InputError
from cogfit.study.file import read_study_file
from cogfit.study.schema import PatternEntry, Settings, data_tables

FEATURES = '[[features]]\npath = "features.csv"\n'
RDM = '[[rdm]]\npath = "a.csv"\nmeasure = "distance"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "resampels = 5\n" + FEATURES,
            r"line 1: there is no key or table 'resampels'. Did you mean 'resamples'",
        ),
        (FEATURES + "[[typicalty]]\n", r"line 3: .*'typicalty'. Did you mean 'typicality'"),
        (FEATURES + "[[rdms]]\n", r"line 3: .*Did you mean 'rdm'"),
        (
            RDM + RDM + "alias = {}\n",
            r"line 7, in \[\[rdm\]\]: there is no key 'alias'. Did you mean 'aliases'",
        ),
        (FEATURES + "seed = 1\n", r"line 3.*Move it above the first table"),
        ('[[features]]\nfile = "a.csv"\n', r"line 2.*Did you mean 'path'"),
        ("[[features]]\n", r"line 1.*either path .* or dataset"),
        ('features = "features.csv"\n', r"line 1: write a line \[\[features\]\]"),
        ('features = [{ paht = "a.csv" }]\n', r"line 1, in features number 1: .*Did you mean 'path'"),
        ('[[rdm]]\npath = "a.csv"\n', r'line 1.*`measure` has no default.*"crossnobis"'),
        ('[[rdm]]\nimages = "a.nii"\n', r"line 1.*`measure` has no default"),
        ('[[rdm]]\npath = "a.csv"\nmeasure = "euclid"\n', r"line 3.*\"euclid\": it should be 'distance'"),
        (RDM + 'images = "a.nii"\n', r"line 4.*`path` or `images`, not both"),
        (RDM + 'kind = "?"\n', r'line 4.*fill in `kind` with one of "neural"'),
        (FEATURES + "header = -1\n", r"line 3.*header = -1: it should be greater than or equal to 1"),
        ("seed = -1\n" + FEATURES, r"line 1: seed = -1"),
        ("seed = true\n" + FEATURES, r"seed = true: it should be a whole number"),
        ("resamples = 0\n" + FEATURES, r"line 1: resamples = 0"),
        ("resamples = 10_000_000_000\n" + FEATURES, r"less than or equal to 1000000"),
        ('analyses = ["squarelaw"]\n' + FEATURES, r"line 1.*Did you mean 'square_law'"),
        ("analyses = []\n" + FEATURES, r"at least 1 item"),
        ('pairs = ["it", "judgments"]\n' + FEATURES, r"line 1.*list of pairs"),
        (FEATURES + "[similarity]\nmetrcs = 1\n", r"line 4, in \[similarity\].*Did you mean 'metrics'"),
        (FEATURES + "[[similarity]]\n", r"line 3.*one table, headed \[similarity\]"),
        ('[[features]]\ndataset = "leuven/animals_features"\n', r"line 2.*leuven/animal_features"),
        ('[[features]]\ndataset = "leuven/typicality"\n', r"line 2.*belongs under \[\[typicality\]\]"),
        ('[[typicality]]\ndataset = "rosch1975/typicality"\nreverse = true\n', r"`reverse` does not apply"),
        ('[[rdm]]\ndataset = "connolly2012/vt"\nmask = "mine.nii"\n', r"`mask` does not apply"),
        ('title = "Empty"\n', "names no data"),
        ("[[features]]\npath = features.csv\n", r"not valid TOML.*line 2.*straight quotes"),
        ('[[features]]\npath = "data\\my.csv"\n', r"line 2.*Write paths with /"),
        ("[rdm]\n[rdm]\n", "double brackets"),
    ],
)
def test_faults(tmp_path, text, message):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(InputError, match=r"^\S*study.toml.*" + message):
        read_study_file(tmp_path / "study.toml")


def test_every_fault_is_listed_at_once(tmp_path):
    (tmp_path / "study.toml").write_text(f"sead = 1\n{FEATURES}layout = 3\n{RDM}kind = 'brain'\n")
    with pytest.raises(InputError, match="3 things to mend") as error:
        read_study_file(tmp_path / "study.toml")
    assert re.findall(r"line (\d+)", str(error.value)) == ["1", "4", "8"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_as_editors_save_it(tmp_path, encoding, newline):
    (tmp_path / "study.toml").write_text(f'title = "Étude"\n{FEATURES}', encoding, newline=newline)
    assert read_study_file(tmp_path / "study.toml").settings.title == "Étude"


def test_what_is_no_study_file(tmp_path):
    (tmp_path / "latin.toml").write_text('\ntitle = "Étude"', "cp1252")
    (tmp_path / "data.csv").write_text("item,flies\nrobin,1\n")
    messages = {
        "latin.toml": "line 2.*UTF-8",
        "data.csv": "cogfit init",
        "none.toml": "No such",
        "": "study file",
    }
    for name, message in messages.items():
        with pytest.raises(InputError, match=message):
            read_study_file(tmp_path / name)


def test_ratings_options_reach_both_analyses(tmp_path):
    (tmp_path / "study.toml").write_text(f"{FEATURES}[ratings]\n[similarity]\nfitted = false\n")
    options = read_study_file(tmp_path / "study.toml").options
    assert options.keys() == {"ratings", "similarity"}
    assert {analyses()[name].options.table for name in ("typicality", "induction")} == {"ratings"}
    assert options["similarity"].fitted is False


KEYS = sorted(
    {
        field.alias or key
        for model in (Settings, PatternEntry, *data_tables().values())
        for key, field in model.model_fields.items()
    }
)
VALUES = [
    "1",
    "-1",
    "nan",
    "true",
    '""',
    '"?"',
    '"a"',
    "[]",
    "[1, 2]",
    '[["a"]]',
    "{}",
    "{ a = [] }",
    "1979-05-27",
]
LINES = st.one_of(
    st.sampled_from([f"[[{table}]]" for table in data_tables()] + ["[rdm]", "[rdm.columns]", "[ratings]"]),
    st.builds("{} = {}".format, st.sampled_from([*KEYS, *data_tables()]), st.sampled_from(VALUES)),
)


@given(st.lists(LINES, max_size=8))
def test_any_text_is_read_or_refused_in_words(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "fuzzed.toml"
    path.write_text("\n".join(lines))
    try:
        assert read_study_file(path).listed
    except InputError as error:
        assert "fuzzed.toml" in str(error)


def test_the_manual_names_every_key():
    page = (Path(__file__).parents[2] / "docs/study-file.md").read_text("utf-8")
    assert [
        key for key in [*KEYS, *data_tables(), *option_tables()] if not re.search(rf"`\[*{key}\]*`", page)
    ] == []
