from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from typer.testing import CliRunner

import cogfit
from cogfit import InputError
from cogfit.analyses.design import training
from cogfit.analyses.design.ages import AgeOptions
from cogfit.analyses.design.arguments import exchanged
from cogfit.analyses.design.power import people_needed
from cogfit.analyses.learning.recovery import expected_z
from cogfit.analyses.recovery.experiment import SimulatedStudy
from cogfit.analyses.recovery.simulator import Simulator
from cogfit.cli import app
from cogfit.models.scaled_normal import matched_noise
from cogfit.parallel import SERIAL
from cogfit.results import Keys

FEATURES = Path(__file__).parents[2] / "data" / "features.csv"
TREE = ("A", "A", "B", "B", "C", "D", "C", "D")


@pytest.fixture(scope="module")
def world():
    rng = np.random.default_rng(0)
    table = rng.random((20, 4)) ** 2 @ rng.random((4, 80)) ** 2 + 0.3 * rng.random((20, 80)) > 0.65
    return pd.DataFrame(1.0 * table, [f"item{k}" for k in range(20)], [f"f{k}" for k in range(80)])


def test_exchange_finds_the_cases_on_which_models_part(rng):
    theory = rng.normal(size=400)
    planted = np.flatnonzero(np.abs(theory) > 1)[-20:]
    rival = theory.copy()
    rival[planted] *= -1
    chosen = exchanged([theory[None], rival[None]], np.ones((1, 400), bool), 16, 3)
    assert len(set(chosen)) == 16
    assert set(chosen) <= set(planted)


@pytest.mark.slow
def test_chosen_arguments_tell_both_ways_and_are_read_back(world, rng):
    result = cogfit.design_arguments(world, size=40, people=20, runs=8, noise=1.5)
    power = result.tables["design_power"].pivot_table("power", "model", "design")
    assert (power["chosen"] >= 0.75).all()
    assert (power["chosen"] > power["random"]).all()
    design, predicted = result.tables["design"], result.tables["design_predictions"]
    assert list(design) == ["premise1", "premise2", "conclusion"]
    assert not design.duplicated().any()
    assert (design.nunique(axis=1) == 3).all()
    rival = predicted["similarity_coverage"]
    ratings = pd.concat(design.assign(subject=k, rating=rival + rng.normal(size=40)) for k in range(20))
    assert list(cogfit.compare_induction(ratings, world, resamples=50).verdicts["verdict"]) == ["contradicts"]


@pytest.mark.slow
def test_arguments_need_only_a_number_of_people_that_was_enough():
    """These 16 items are too few for a true rival, however many people rate them."""
    table = cogfit.design_arguments(FEATURES, people=(5, 40), runs=20).tables["design_power"]
    enough = table[table["power"] >= 0.8].groupby(["design", "model"])["people"].min().to_dict()
    assert ("chosen", "deep_hidden") in enough and ("random", "similarity_coverage") not in enough
    assert table.dropna().set_index(["design", "model"])["needed"].to_dict() == enough


@pytest.mark.parametrize(
    ("truth", "sign", "expected"),
    [("similarity_coverage", 1, ("contradicts", False)), ("deep_hidden", -1, ("cannot tell", True))],
)
def test_a_rival_that_opposes_the_theory_is_not_taken_for_a_reversed_scale(
    truth, sign, expected, public_data, rng
):
    features = cogfit.datasets.load("leuven/animal_features")
    keys = {"categories": {"mammal": cogfit.datasets.load("leuven/typicality").categories["mammal"]}}
    tables = cogfit.design_arguments(features, items="mammal", noise=2, people=30, runs=0, **keys).tables
    design, true = tables["design"], sign * tables["design_predictions"][truth]
    ratings = pd.concat(design.assign(subject=k, rating=true + rng.normal(0, 2, 60)) for k in range(30))
    (row,) = cogfit.compare_induction(ratings, features, resamples=50, **keys).verdicts.itertuples()
    assert (row.verdict, "other way" in row.sentence) == expected


def test_people_needed_follows_the_textbook(rng):
    """An effect of d = 0.5 needs (2.8/0.5)² = 31 people."""
    evidence = rng.normal(0.5 * 20**0.5, 1, 20_000)
    assert people_needed(evidence, 20, 200) == pytest.approx(31.4, abs=1.5)
    assert np.isnan(people_needed(evidence, 20, 25))
    assert np.isnan(people_needed(-evidence, 20, 200))


def test_the_race_is_won_by_the_design_that_tells_both_ways():
    class People:
        def on(self, log, learners, candidate):
            self.keys = Keys(analysis="learning", data=log.name, block=candidate)
            self.z = dict(zip("ab", log.to_frame()[["a", "b"]].iloc[0], strict=True))
            return self

        def run(self, truth, people, rng):
            z = self.z[truth] + rng.spawn(12)[int(self.keys.block)].normal()
            return SimulatedStudy((), {"a": z, "b": z})

    leads = [(0.0, 0.0), (9.0, 0.0), (0.0, 9.0), (3.0, 3.0), *[(0.5, 0.5)] * 8]
    designs = [pd.DataFrame({"trial": [1], "a": a, "b": b, "label": "A"}) for a, b in leads]
    assert training.race(People(), designs, {"a": ["b"], "b": ["a"]}, Simulator(0, SERIAL)) == 3


def test_the_sizes_of_leads_give_the_z_that_a_test_can_expect(rng):
    """Between N(d, 1) and N(0, 1), the log likelihood ratio of n answers has a z of d√n/2."""
    leads = 0.3 * rng.normal(0.3, 1, (200, 400)) - 0.3**2 / 2
    expected = [expected_z(each) for each in leads]
    assert np.mean(expected) == pytest.approx(3, rel=0.03)
    assert np.std(expected) < 0.2 * np.std(leads.mean(axis=1) / leads.std(axis=1) * 20)


def test_what_is_given_is_held_fixed(rng):
    held = {"rule": TREE, "frequencies": (1, 1, 1, 1, 3, 3, 3, 3), "trials": 160}
    for order in ("interleaved", "staged"):
        design = training.candidate(training.TrainingOptions(order=order, **held), rng)
        shown = design.groupby(["input1", "input2", "input3"])
        assert tuple(shown["label"].agg(lambda labels: "".join(set(labels)))) == TREE
        assert list(shown.size()) == [10] * 4 + [30] * 4
        assert (shown["trial"].min().max() > 20) == (order == "staged")


@pytest.mark.parametrize(
    ("frequencies", "counts"), [((16, 1, 1, 2), [32, 2, 2, 4]), ((500, 1, 1, 1), [37, 1, 1, 1])]
)
def test_frequencies_are_exact_unless_a_stimulus_would_never_be_shown(frequencies, counts, rng):
    options = training.TrainingOptions(inputs=2, rule=tuple("AABB"), frequencies=frequencies, trials=40)
    assert list(training.candidate(options, rng).groupby(["input1", "input2"]).size()) == counts


def test_training_is_designed_for_the_fit_that_the_study_asks_for(rng):
    study = cogfit.Study(options={"learners": {"fix": {"gain": 3, "lapse": 0.2}, "tendencies": "repeat"}})
    options = training.TrainingOptions(
        inputs=2, trials=40, against="static", candidates=1, fix={"gain": 5}, bias=True
    )
    asked = options.designed(study, rng, Simulator(0, SERIAL)).experiments["chosen"]._options
    assert (asked.fix, asked.tendencies, asked.bias) == ({"gain": 5, "lapse": 0.2}, ("repeat",), True)


@pytest.mark.slow
def test_a_fixed_onset_shifts_the_ages_and_the_simulated_people():
    def plan(onset, rng):
        study = cogfit.Study(features=FEATURES, options={"development": {"onset": onset}})
        return AgeOptions(tau=10, size=4, noise=0.3).designed(study, rng, None)

    rng = np.random.default_rng(0)
    usual, late = plan(0.0, np.random.default_rng(0)), plan(50.0, rng)
    assert list(late.design["time"]) == pytest.approx(list(usual.design["time"] + 50))
    runs = [late.experiments["chosen"].run("deep", 24, each) for each in rng.spawn(3)]
    assert {run.winners for run in runs} == {("deep",)}
    assert np.nanmedian([run.recovered[0].estimate for run in runs]) == pytest.approx(10, rel=0.3)


@pytest.mark.slow
def test_the_command_designs_training_that_is_read_back(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keys = 'trials = 80\ninputs = 2\nagainst = "static"\ncandidates = 2\nruns = 2\npeople = 12'
    Path("plan.toml").write_text(f"[design_training]\n{keys}", encoding="utf-8")
    outcome = CliRunner().invoke(app, ["design", "plan.toml"])
    assert outcome.exit_code == 0, outcome.output
    log = cogfit.read_learning("plan-design/tables/design.csv", inputs=["input1", "input2"], planned=True)
    assert len(log) == 80
    power = cogfit.load_results("plan-design").tables["design_power"].set_index(["design", "model"])
    assert power.loc[("chosen", "deep"), "power"] == 1
    assert not power["wrong"].any()


@pytest.mark.slow
def test_a_true_rival_has_the_stated_noise_and_the_course_that_is_drawn(rng):
    table = cogfit.read_features(FEATURES)
    options = AgeOptions(tau=10, size=4, noise=0.5, tau_sd=0, items=table.items)
    plan = options.designed(cogfit.Study(features=table), rng, Simulator(0, SERIAL))
    (rdms,) = plan.experiments["chosen"]._simulated("gradual", 80, rng)
    youngest = rdms.values[np.equal(rdms.times, min(rdms.times))]
    assert matched_noise([youngest]) == pytest.approx(0.5, rel=0.1)
    first = plan.predictions.query("model == 'gradual'").filter(like="mode_").iloc[0].to_numpy()
    v, s, _ = np.linalg.svd(table.to_frame().loc[list(rdms.items)], full_matrices=False)
    drawn = pdist(v[:, :8] * s[:8] * first, "sqeuclidean")
    assert np.corrcoef(drawn, youngest.mean(axis=0))[0, 1] > 0.98


def test_ages_span_the_transitions_in_equal_ratios():
    table = cogfit.read_features(FEATURES)
    keys = {"a0": 1e-3, "items": list(table.items), "runs": 0}
    result = cogfit.design_ages(table, tau=10, **keys)
    times, s = result.tables["design"]["time"], np.linalg.svd(table.to_frame(), compute_uv=False)
    assert np.ptp(np.diff(np.log(times))) < 0.01
    halves = 10 / (2 * s[:8]) * np.log(s[:8] / 1e-3)
    assert (times.min(), times.max()) == pytest.approx((halves[0] / 2, 1.5 * halves[-1]), rel=0.01)
    within = cogfit.design_ages(table, tau=10, between=(times[2], 1e3), **keys).tables["design"]["time"]
    assert (within.min(), within.max()) == pytest.approx((times[2], times.max()), rel=0.01)
    assert cogfit.design_ages(table, tau=1e3, between=(1000, 1002), **keys).tables["design"]["time"].is_unique
    with pytest.raises(InputError, match="holds none"):
        cogfit.design_ages(table, tau=10, between=(1e3, 2e3), **keys)


@pytest.mark.parametrize(
    ("call", "keys", "message"),
    [
        ("arguments", {"against": "similarity_covrage"}, "Did you mean 'similarity_coverage'"),
        ("arguments", {"items": ["robin", "oak", "pine", "salmon"]}, "only 12 arguments"),
        ("arguments", {"items": "birds"}, "no category .birds.. None were given"),
        ("training", {"rule": TREE[:4]}, "each of the 8 stimuli"),
        ("training", {"rule": ["A"] * 8}, "same label"),
        ("training", {"tau_ratio": 2, "fix": {"tau": 10}}, "fixed τ"),
        ("arguments", {"items": ["robin", "oak", "pine", "salmon"], "premises": 4}, "only 0 arguments"),
        ("training", {"inputs": 1}, "No linear rule"),
        ("training", {"against": "deep"}, "rival"),
        ("ages", {}, "tau"),
        ("ages", {"tau": 10, "people": 8}, "16 people"),
    ],
)
def test_bad_requests_are_refused(call, keys, message):
    with pytest.raises(InputError, match=message):
        getattr(cogfit, f"design_{call}")(*[FEATURES] * (call != "training"), **keys)
