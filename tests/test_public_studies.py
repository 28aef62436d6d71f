"""A study of public data, from its study file to its report."""

import re
from pathlib import Path

import pytest

import cogfit


@pytest.mark.slow
def test_osherson_gives_a_report_with_the_reference_scores(public_data, tmp_path):
    results = cogfit.run(Path(__file__).parents[1] / "analyses/osherson.toml", tmp_path)
    assert not results.failures
    scores = results.scores.query("analysis == 'similarity' and metric == 'spearman'").set_index("model")
    assert scores.loc[["deep_hidden", "deep_output"], "estimate"].tolist() == pytest.approx(
        [0.83, 0.85], abs=0.01
    )
    assert re.search(
        r"Data credits.*Osherson.*github", (tmp_path / "report.html").read_text(encoding="utf-8"), re.S
    )
