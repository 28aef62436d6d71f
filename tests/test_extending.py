"""The contributing page's new learner and new kind of response reach every analysis with no other edit."""

import re
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import sqrtm
from scipy.stats import spearmanr

import cogfit
from cogfit.models.tasks import TASKS

ROOT = Path(__file__).parents[1]
LEARNER, TASK = re.findall(
    r"^```py\n(.*?)^```", (ROOT / "docs/contributing.md").read_text("utf-8"), re.M | re.S
)


@pytest.mark.slow
def test_a_new_learner_is_fitted_compared_recovered_and_reported(tmp_path):
    (tmp_path / "mine.py").write_text(LEARNER, encoding="utf-8")
    pd.read_csv(ROOT / "data/trials.csv").query("subject < 'p07' and trial <= 70").to_csv(
        tmp_path / "log.csv", index=False
    )
    (tmp_path / "study.toml").write_text(
        'models = "mine.py"\n[[learning]]\npath = "log.csv"\ninputs = ["size", "colour", "shape"]\n'
        "[learners]\nrivals = []\n[recover]\npeople = 6\n"
    )
    results = cogfit.run(tmp_path / "study.toml", jobs=2)
    assert "hebbian" in set(results.comparisons["rival"]) and "hebbian" in results.to_html()
    assert "decay" in set(results.parameters.query("model == 'hebbian'")["parameter"])
    assert "hebbian" in set(
        cogfit.recover(tmp_path / "study.toml", runs=2).tables["recovery_confusion"]["model"]
    )


@pytest.fixture
def associations():
    exec(TASK, {})
    yield
    del TASKS["association"]


@pytest.mark.slow
def test_a_new_kind_of_response_is_compared_fitted_recovered_and_reported(associations, tmp_path, rng):
    features = pd.read_csv(ROOT / "data/features.csv", index_col=0)
    kernel = pd.DataFrame(sqrtm((features @ features.T).to_numpy(float)).real, features.index, features.index)
    cases = pd.DataFrame(permutations(features.index[::2], 2), columns=["cue", "target"])
    true = np.array([kernel.loc[c, t] / kernel.loc[t, t] for c, t in cases.to_numpy()])
    people = [cases.assign(subject=k, rating=true + rng.normal(0, 0.02, len(true))) for k in range(6)]
    pd.concat(people).to_csv(tmp_path / "cued.csv", index=False)
    (tmp_path / "study.toml").write_text(
        f"resamples = 20\n[[features]]\npath = '{ROOT}/data/features.csv'\n"
        "[[association]]\npath = 'cued.csv'\n[development]\ndata = ['cued']\n[recover]\npeople = 6\n"
    )
    results = cogfit.run(tmp_path / "study.toml")
    assert not results.failures and "Association: cued" in results.to_html()
    scores = results.scores.set_index(["analysis", "model", "metric"])["estimate"]
    expected = spearmanr(true, np.mean([each["rating"] for each in people], axis=0)).statistic
    assert scores["association", "deep_hidden", "spearman"] == pytest.approx(expected, abs=0.01)
    held_out = scores["development"].xs("held_out_people", level="metric")
    assert held_out["deep"] > held_out["ceiling_lower"]
    recovered = cogfit.recover(tmp_path / "study.toml", runs=2).scores
    assert set(recovered["analysis"]) == {"association"}
