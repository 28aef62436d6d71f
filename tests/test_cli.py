"""The command, from files to folder."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import cogfit
from cogfit.cli import app
from cogfit.results.glossary import GLOSSARY
from cogfit.study.demo import write_demo
from tests.released.tables import assert_as_released, tables_in
from tests.report.browser import inspect_page

ROOT = Path(__file__).parents[1]
KEYS = ["analysis", "data", "reference", "block", "group", "time", "model"]


def cogfit_command(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


def snapshot(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def example_study(folder, settings=""):
    shutil.copytree(ROOT / "data", folder, dirs_exist_ok=True)
    study = folder / "study.toml"
    study.write_text(settings + study.read_text().replace("resamples = 1000", "resamples = 100"))
    return study


def test_the_demo_finds_the_truth_that_it_planted_and_its_report_opens(tmp_path, chromium):
    outcome = cogfit_command("demo", "--out", tmp_path)
    assert outcome.exit_code == 0, outcome.output
    assert "SIMULATED" in (tmp_path / "study/study.toml").read_text()
    for name, last in {"scores": "metric", "parameters": "parameter", "comparisons": "rival"}.items():
        table = pd.read_csv(tmp_path / f"tables/{name}.csv")
        assert list(table.columns[:8]) == [*KEYS, last]
        assert not table.duplicated([*KEYS, last, *table.columns.intersection(["metric"])]).any()
    fitted = cogfit.load_results(tmp_path).parameters.query("analysis in ('development', 'square_law')")
    estimates = fitted.set_index("parameter")["estimate"]
    assert estimates["tau"] == pytest.approx(500, rel=0.1)
    assert estimates["exponent"] == pytest.approx(2, abs=0.25)
    released, now = tables_in(ROOT / "tests/fixtures/released/demo"), tables_in(tmp_path / "tables")
    for name in released.keys() & now.keys():
        assert list(now[name].columns[: released[name].shape[1]]) == list(released[name].columns), name
    verdicts = now["verdicts"].groupby("analysis")["verdict"].first().to_dict()
    told = dict.fromkeys(("development", "learning", "square_law"), "supports")
    assert verdicts == told | {"induction": "cannot tell"} and "contradicts" not in set(
        now["verdicts"]["verdict"]
    )
    page = inspect_page(tmp_path / "report.html", chromium)
    assert (page.errors, page.requests, page.broken) == ([], [], [])
    assert [page.figures] * 2 == [len(list(tmp_path.glob(f"figures/*.{kind}"))) for kind in ("svg", "png")]
    assert "These data are simulated" in page.shown
    assert len(page.shown.split()) < 800 and not page.overflows
    [advice] = re.findall(r"which cogfit\.design_arguments\((.*?)\) finds", " ".join(page.shown.split()))
    given = {"cogfit": cogfit, "features": tmp_path / "study/features.csv"}
    assert len(eval(f"cogfit.design_arguments({advice}, runs=0)", given).tables["design"]) == 60
    prose = re.sub(r"cogfit\.design_arguments\(.*?\)", "", page.shown)
    assert not [model for model in GLOSSARY if "_" in model and model in prose]
    laptop, phone = page.first_screens
    assert len(laptop) == 4 and "τ" in phone[0]
    assert all(page.shown.count(question) == 1 for question in ("Is behaviour the", "Does broad structure"))


@pytest.mark.slow
def test_the_design_that_the_demo_advises_tells_what_the_demo_cannot(tmp_path, rng):
    advice = tomllib.loads(write_demo(tmp_path).read_text(encoding="utf-8"))["description"].split(": ")[-1]
    features = cogfit.read_features(tmp_path / "features.csv")
    call = advice.replace('"features.csv"', "features, runs=0")
    design = eval(call, {"cogfit": cogfit, "features": features}).tables["design"]
    kernel = cogfit.DeepLinear(features).hidden_similarity()
    strengths = np.array([kernel.loc[c, p] / kernel.loc[p, p] for p, c in design.to_numpy()])
    rated = (design.assign(subject=k, rating=rng.normal(strengths, strengths.std())) for k in range(12))
    result = cogfit.compare_induction(pd.concat(rated), features, resamples=200)
    assert len(design) == 60 and result.verdicts["verdict"].tolist() == ["supports"]


@pytest.mark.slow
def test_neither_the_order_in_files_nor_the_number_of_jobs_changes_a_number(tmp_path, rng):
    study = example_study(tmp_path, 'models = ["own.py"]\n')
    (tmp_path / "own.py").write_text(
        "def rooted(features):\n    return features**0.5 @ features.T**0.5 + 1\n"
    )
    expected = cogfit.run(study)
    assert not expected.failures
    for path in tmp_path.glob("*.csv"):
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
        columns = [0, *(1 + rng.permutation(table.shape[1] - 1))]
        table.iloc[rng.permutation(len(table)), columns].to_csv(path, index=False)
    shuffled = cogfit.run(study, jobs=2).tables
    for name, table in expected.tables.items():
        pd.testing.assert_frame_equal(shuffled[name], table, check_exact=True, obj=name)


@pytest.mark.slow
def test_one_failing_analysis_keeps_the_others_and_the_earlier_results(tmp_path, monkeypatch):
    study = example_study(tmp_path, 'analyses = ["induction", "conservation"]\n')
    monkeypatch.chdir(tmp_path)
    assert cogfit_command("run", study).exit_code == 0
    earlier = snapshot(tmp_path / "study")

    def broken(*_):
        raise np.linalg.LinAlgError("no convergence")

    monkeypatch.setattr("cogfit.analyses.ratings.analysis._section", broken)
    outcome = cogfit_command("run", study, "--fresh")
    assert outcome.exit_code == 1
    assert "induction failed" in outcome.output and "Traceback" not in outcome.output
    assert set(cogfit.load_results("study").scores["analysis"]) == {"conservation"}
    assert "The induction analysis failed" in (tmp_path / "study/report.html").read_text(encoding="utf-8")
    assert str(ROOT) not in (tmp_path / "study/results.json").read_text(encoding="utf-8")
    (aside,) = (tmp_path / "study").glob("earlier-*")
    assert snapshot(aside) == {name: held for name, held in earlier.items() if "kept" not in str(name)}


def test_bad_input_exits_2_names_the_place_and_changes_nothing(tmp_path):
    study = example_study(tmp_path, 'analyses = ["conservation"]\n')
    assert cogfit_command("run", study, "--out", tmp_path / "out").exit_code == 0
    (tmp_path / "typicality.csv").write_text(
        "item,category,rating\nrobin,bird,7\neagle,bird,high\neel,fish,2\n"
    )
    before = snapshot(tmp_path)
    for arguments in (["run", study, "--out", tmp_path / "out"], ["check", study]):
        outcome = cogfit_command(*arguments)
        assert outcome.exit_code == 2
        assert all(part in outcome.output for part in ("typicality.csv", "line 3", "'high'"))
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("command", ["run", "check", "report", "init", "recover"])
def test_a_missing_file_exits_2(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = cogfit_command(command, "absent.csv")
    assert outcome.exit_code == 2 and "absent.csv" in outcome.output
    assert not list(tmp_path.iterdir())


def test_init_never_overwrites_a_study(tmp_path):
    study = example_study(tmp_path)
    before = study.read_bytes()
    assert cogfit_command("init", tmp_path / "features.csv", "--out", study).exit_code == 2
    assert study.read_bytes() == before


def test_format_1_results_reopen_whole_and_rebuild(tmp_path):
    shutil.copy(ROOT / "tests/fixtures/format-1/results.json", tmp_path)
    saved = (tmp_path / "results.json").read_bytes()
    assert cogfit_command("report", tmp_path).exit_code == 0
    assert (tmp_path / "results.json").read_bytes() == saved
    sections = json.loads(saved)["sections"]
    for name, column in {"scores": "estimate", "parameters": "estimate", "comparisons": "difference"}.items():
        stored = np.array([row[column] for section in sections for row in section[name]], dtype=float)
        assert len(stored)
        np.testing.assert_allclose(pd.read_csv(tmp_path / f"tables/{name}.csv")[column], stored)
    assert len(list(tmp_path.glob("figures/*.svg"))) == sum(len(section["charts"]) for section in sections)
    assert len(list(tmp_path.glob("maps/*"))) == sum(len(section["volumes"]) for section in sections) > 0
    opening = (tmp_path / "report.html").read_text(encoding="utf-8").split("<h2>Details")[0]
    assert all(f'href="#section-{k}"' in opening for k, each in enumerate(sections, 1) if each["findings"])


def still_promised(tables):
    """Development now has another likelihood and contest. So few items get no map of `square`, and `linear`
    is then the judges' plain mean."""
    kept = {name: table for name, table in tables.items() if not name.startswith("development")}
    for name, table in kept.items():
        keys = table.reindex(columns=["analysis", "model"]).astype(str)
        squared = (keys["analysis"] == "searchlight") & keys["model"].str.startswith(("square", "linear"))
        kept[name] = table[(keys["analysis"] != "development") & ~squared]
    return kept


def test_a_format_1_study_file_gives_the_tables_that_it_gave():
    results = cogfit.run(ROOT / "tests/fixtures/format-1/study.toml")
    assert not results.failures
    released = cogfit.load_results(ROOT / "tests/fixtures/format-1").tables
    taus = [
        each["parameters"].query("parameter == 'tau'")["estimate"].item()
        for each in (released, results.tables)
    ]
    assert taus[1] == pytest.approx(taus[0], rel=0.01)
    assert_as_released(still_promised(released), results.tables)


def test_results_show_in_a_notebook_inside_their_own_frame(tmp_path):
    shown = cogfit.run(example_study(tmp_path, 'analyses = ["conservation"]\n'))._repr_html_()
    assert shown.startswith("<iframe") and shown.count("<") == 2 and "Findings" in shown
    assert "about:srcdoc" in shown


def test_import_and_help_load_no_heavy_library():
    code = (
        "import sys, cogfit; from cogfit.cli import app; app(['--help'], standalone_mode=False);"
        "print('loaded', {'numpy', 'pandas', 'matplotlib', 'pydantic'} & sys.modules.keys())"
    )
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "demo" in output and output.endswith("loaded set()\n")


def test_features_that_tell_nothing_apart_predict_nothing(tmp_path):
    study = example_study(tmp_path, 'analyses = ["typicality"]\n')
    (pd.read_csv(tmp_path / "features.csv", index_col=0) * 0 + 1).to_csv(tmp_path / "features.csv")
    (verdict,) = cogfit.run(study).verdicts.itertuples()
    assert verdict.verdict == "cannot tell" and "too alike" in verdict.sentence


@pytest.mark.slow
def test_a_block_called_all_does_not_pass_for_the_mean_over_blocks(tmp_path):
    study = example_study(tmp_path, 'analyses = ["induction", "similarity", "square_law", "conservation"]\n')
    for name in ("induction", "judgments", "neural"):
        table = pd.read_csv(tmp_path / f"{name}.csv")
        pd.concat([table.assign(block=block) for block in ("all", "b")]).to_csv(
            tmp_path / f"{name}.csv", index=False
        )
    scores = cogfit.run(study).scores
    assert scores.groupby("analysis")["block"].agg(set).tolist() == [{"all", "all (block)", "b"}] * 4
    assert not scores.duplicated([*KEYS, "metric"]).any()


def test_tau_reaches_a_pipe_whatever_the_code_page():
    code = "from cogfit import cli; cli.app = lambda **_: print('\\u03c4'); cli.main()"
    settings = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert subprocess.check_output([sys.executable, "-c", code], env=settings).decode().strip() == "τ"


def rdms(name, kind):
    return cogfit.read_rdms(ROOT / f"data/{name}.csv", measure="squared_distance", kind=kind)


@pytest.mark.parametrize(
    "analyse",
    [
        lambda: cogfit.derive_predictions(ROOT / "data/features.csv"),
        lambda: cogfit.fit_square_law(rdms("neural", "neural"), rdms("judgments", "behavioral")),
        lambda: cogfit.measure_conservation(rdms("neural", "neural")),
    ],
)
def test_any_result_can_be_saved_and_reopened(analyse, tmp_path):
    result = analyse()
    result.save(tmp_path)
    reopened = cogfit.load_results(tmp_path)
    assert reopened.to_html() == result.to_html() == (tmp_path / "report.html").read_text(encoding="utf-8")
    assert reopened.figures == result.figures and reopened.tables.keys() == result.tables.keys()
    for name, table in result.tables.items():
        pd.testing.assert_frame_equal(reopened.tables[name], table)


def test_any_result_can_be_exported_but_not_over_saved_results(tmp_path):
    result = cogfit.measure_conservation(rdms("neural", "neural"))
    result.save(tmp_path)
    with pytest.raises(cogfit.InputError, match="holds results"):
        result.export(tmp_path)
    result.export(tmp_path / "paper")
    assert "Saxe et al., 2019" in (tmp_path / "paper/methods.txt").read_text(encoding="utf-8")
