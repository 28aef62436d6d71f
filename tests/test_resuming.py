"""Finished analyses are reused only if nothing changed, and a killed run loses none of them."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cogfit
from cogfit.analyses import fingerprints
from cogfit.analyses.fingerprints import fingerprint
from cogfit.analyses.finished import KEPT, Archive
from cogfit.models.tasks import TASKS
from cogfit.report.files import may_be_written
from cogfit.results import Section

ROOT = Path(__file__).parents[1]
ANALYSES = ("typicality", "conservation")


def snapshot(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    for name in ("features", "typicality", "neural"):
        shutil.copy(ROOT / f"data/{name}.csv", folder)
    (folder / "own.py").write_text(
        "POWER = 0.5\ndef rooted(features):\n    return features**POWER @ features.T**POWER\n"
    )
    (folder / "study.toml").write_text(
        f'resamples = 20\nanalyses = {list(ANALYSES)}\nmodels = ["own.py"]\n'
        '[[features]]\npath = "features.csv"\n[[typicality]]\npath = "typicality.csv"\n'
        '[[rdm]]\npath = "neural.csv"\nkind = "neural"\nmeasure = "squared_distance"\n'
    )
    assert not cogfit.run(folder / "study.toml", folder / "out").reused
    return folder


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy") / "study.toml"


def rerun(study, **options):
    return cogfit.run(study, study.parent / "out", **options)


def test_an_unchanged_rerun_reuses_everything_and_writes_the_same_files(study, finished):
    assert rerun(study).reused == ANALYSES
    assert snapshot(study.parent / "out") == snapshot(finished / "out")
    next(study.parent.glob("out/figures/*.png")).unlink()
    assert rerun(study).reused == ANALYSES
    assert snapshot(study.parent / "out") == snapshot(finished / "out")
    assert not rerun(study, fresh=True).reused


def nudge(path):
    table = pd.read_csv(path)
    table.loc[0, table.select_dtypes("number").columns[-1]] += 1
    table.to_csv(path, index=False)


@pytest.mark.parametrize(
    ("edit", "reused"),
    [
        (lambda folder: nudge(folder / "typicality.csv"), ("conservation",)),
        (lambda folder: nudge(folder / "neural.csv"), ("typicality",)),
        (lambda folder: replace_in(folder / "own.py", "0.5", "0.25"), ("conservation",)),
        (lambda folder: replace_in(folder / "study.toml", "resamples", "seed = 1\nresamples"), ()),
        (lambda folder: replace_in(folder / "study.toml", "resamples", 'title = "New"\nresamples'), ANALYSES),
        (
            lambda folder: replace_in(
                folder / "study.toml", "[[rdm]]", '[conservation]\nbetween = ["neural"]\n[[rdm]]'
            ),
            ("typicality",),
        ),
        (lambda folder: (folder / "out" / KEPT / "typicality").write_bytes(b"damaged"), ("conservation",)),
    ],
)
@pytest.mark.filterwarnings("ignore:.*was edited after")
@pytest.mark.slow
def test_an_edit_redoes_what_it_bears_on(study, edit, reused):
    edit(study.parent)
    results = rerun(study)
    assert results.reused == reused
    assert cogfit.load_results(study.parent / "out").summary() == results.summary()
    for name, table in cogfit.run(study).tables.items():
        pd.testing.assert_frame_equal(results.tables[name], table, check_exact=True)


def test_other_code_reuses_nothing(study, monkeypatch):
    versions = fingerprints.library_versions() | {"numpy": "0"}
    monkeypatch.setattr(fingerprints, "library_versions", versions.copy)
    assert not rerun(study).reused
    assert rerun(study).reused == ANALYSES
    monkeypatch.setattr(fingerprints, "_IMPORTED", "the files were edited after they were imported")
    assert fingerprints.software() is None and not rerun(study).reused


def test_a_study_sent_to_another_process_counts_as_read_whole(tmp_path):
    def analyse(study):
        return [Section(analysis="a", title=pickle.loads(pickle.dumps(study)).title)]

    for title in ("one", "two"):
        (section,) = Archive(tmp_path, cogfit.Study(title=title), {}).sections("a", analyse)
        assert section.title == title


def test_an_edited_task_reuses_nothing(tmp_path, monkeypatch):
    def reused(sign):
        task = type("Own", (), {"sign": sign, "__module__": "__main__"})
        monkeypatch.setitem(TASKS, "own", task)
        archive = Archive(tmp_path, cogfit.Study(), {})
        archive.sections("a", lambda _: [])
        return archive.reused

    assert [reused(sign) for sign in (1, 1, -1)] == [[], ["a"], []]


@pytest.mark.parametrize(("named", "edited"), [("a.hdr", "a.img"), ("a.img.gz", "a.hdr.gz")])
def test_both_halves_of_an_image_pair_count(tmp_path, named, edited):
    for name in (named, edited):
        (tmp_path / name).write_bytes(b"old")
    before = fingerprint(tmp_path / named)
    (tmp_path / edited).write_bytes(b"new")
    assert fingerprint(tmp_path / named) != before


def cell(source, **names):
    """A model as a notebook defines it, with no file behind it."""
    names |= {"__name__": "__main__", "np": np, "pd": pd, "cogfit": cogfit, "os": os}
    exec(source, names)
    return fingerprint(cogfit.Study(models=[names["model"]]).models)


@pytest.mark.parametrize(
    "source",
    [
        "def model(features): return features * {}",
        "def model(features, k={}): return features * k",
        "W = np.full(3, {})\ndef model(features): return [W * x for x in features]",
        "W = pd.Series([1], index=[{}])\ndef model(features): return W",
        "def helper(): return {}\ndef model(features): return helper()",
        "model = (lambda k: lambda features: features * k)({})",
        "class Base(cogfit.Model):\n  k = {}\nclass model(Base):\n  def kernel(self, *_): return self.k",
        "class M(cogfit.Model):\n  def kernel(self, *_): return self.k\nmodel = M()\nmodel.k = {}",
    ],
)
def test_a_notebook_model_is_known_by_all_that_it_uses(source):
    assert cell(source.format(1)) == cell("\n" + source.format(1)) is not None
    assert cell(source.format(1)) != cell(source.format(2))


@pytest.mark.parametrize(
    "source",
    [
        "def model(features): return np.load('kernel.npy')",
        "def model(features): return pd.read_csv('kernel.csv')",
        "from numpy import loadtxt as get\ndef model(features): return get('kernel.txt')",
        "def model(features): return os.environ['K']",
        "def model(features):\n  import my_lab\n  return my_lab.K",
        "rng = np.random.default_rng()\ndef model(features): return rng.normal()",
    ],
)
def test_a_model_that_reaches_outside_is_never_reused(source):
    assert cell(source) is None


@pytest.mark.parametrize(
    "name", ["figures/01-model-comparison.svg", "tables/typicality_cases.csv", "figures"]
)
def test_a_name_clash_is_found_before_fitting(study, name):
    (study.parent / "new" / name).parent.mkdir(parents=True)
    (study.parent / "new" / name).write_text("mine")
    steps = []
    with pytest.raises(cogfit.InputError, match=Path(name).name):
        cogfit.run(study, study.parent / "new", progress=lambda *step: steps.append(step))
    assert not steps


def test_the_users_other_files_are_no_clash():
    mine = [
        "figures/01-my-design.png",
        "figures/01-model-comparison-edited.svg",
        "tables/typicality_notes.csv",
    ]
    assert not may_be_written(mine, ANALYSES)


KILLER = """
import os, signal, sys
import cogfit.api

study, *folders = sys.argv[1:]
for folder in folders:
    event, ending, count = os.path.basename(folder).split("@")
    if not (child := os.fork()):
        seen = []

        def strike(name, arguments):
            if name == event and str(arguments[0]).endswith(ending):
                seen.append(name)
                if len(seen) == int(count):
                    os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(strike)
        cogfit.run(study, folder, progress=lambda label, done, _: sys.audit("step", f"{label} {done}"))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""
STAGES = {
    "open@typicality.csv@1": (),
    "step@Analyses 1@1": ANALYSES[:1],
    "os.rename@@2": ANALYSES[:1],
    "open@.new@3": ANALYSES,
    "os.rename@.new@2": ANALYSES,
    "os.remove@journal.json@1": ANALYSES,
    "shutil.rmtree@staging@1": ANALYSES,
}
"""Where a run kills itself (reading, fitting, keeping, staging, swapping, tidying), and what it had done."""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.slow
def test_a_run_killed_at_any_stage_is_resumed_and_gives_the_uninterrupted_result(study):
    home = study.parent
    replace_in(study, "resamples", "seed = 1\nresamples")
    cogfit.run(study, home / "whole")
    folders = [shutil.copytree(home / "out", home / stage) for stage in STAGES]
    killed = subprocess.run(
        [sys.executable, "-c", KILLER, study, *folders], cwd=ROOT, capture_output=True, text=True
    )
    assert killed.stdout.split() == [str(-signal.SIGKILL)] * len(STAGES), killed.stderr
    for folder, done in zip(folders, STAGES.values(), strict=True):
        assert cogfit.run(study, folder).reused == done, folder.name
        assert snapshot(folder) == snapshot(home / "whole"), folder.name
