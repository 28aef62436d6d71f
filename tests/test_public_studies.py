"""The studies of public data run from their study files."""

import re
from pathlib import Path

import pytest

import cogfit
from cogfit.study.load import load_study
from cogfit.study.runner import runnable

STUDIES = sorted((Path(__file__).parents[1] / "analyses").glob("*.toml"))


@pytest.mark.parametrize("study", STUDIES, ids=lambda path: path.stem)
def test_every_study_loads_with_its_credits_and_has_something_to_run(study, public_data):
    loaded = load_study(study)
    assert runnable(loaded)
    assert any(source.credit for source in loaded.sources)


def test_osherson_gives_a_report_with_the_reference_scores(public_data, tmp_path):
    (study,) = (path for path in STUDIES if path.stem == "osherson")
    results = cogfit.run(study, tmp_path)
    assert not results.failures
    scores = results.scores.query("analysis == 'similarity' and metric == 'spearman'").set_index("model")
    assert scores.loc[["deep_hidden", "deep_output"], "estimate"].tolist() == pytest.approx(
        [0.83, 0.85], abs=0.01
    )
    assert re.search(r"Data credits.*Osherson", (tmp_path / "report.html").read_text(encoding="utf-8"), re.S)
