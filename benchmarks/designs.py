"""Whether chosen designs tell models apart better than usual ones, and whether their stated power holds.

python benchmarks/designs.py arguments|deep|shallow|ages|sfu [STUDIES] [SEED]

`deep` and `shallow` are designs of training, with that learner true. The people of all but `sfu` come from
simulators that share no code with cogfit, and are analysed by its public functions.
"""

import sys
import time
import warnings
from functools import partial
from itertools import permutations, product

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from scipy.spatial.distance import pdist

import cogfit

INPUTS = ["input1", "input2", "input3"]
SFU = ("A1", "A1", "A2", "A2", "B1", "B2", "B1", "B2")
HIDDEN = 8


def stated(plan: cogfit.Result, design: str, truth: str) -> str:
    row = plan.tables["design_power"].set_index(["design", "model"]).loc[design, truth]
    return f"{design}, {truth} true: stated {row['power']:.2f} ({row['runs']:.0f} runs)"


def won(lead: pd.Series, theory_is_true: bool) -> bool:
    """Whether the theory's lead over a rival is decided rightly. A loss is corrected for all its rivals."""
    return lead["ci_low"] > 0 if theory_is_true else lead["difference"] < 0 and lead["p_adjusted"] < 0.05


def strengths(table: pd.DataFrame, members: list[str], arguments: pd.DataFrame) -> dict[str, np.ndarray]:
    """Each model's (settings, arguments): the theory's projection, and similarity-coverage at each α."""
    v, s, _ = np.linalg.svd(table, full_matrices=False)
    unit = table.to_numpy() / np.linalg.norm(table, axis=1, keepdims=True)
    kernel, cosine, rows = v * s @ v.T, unit @ unit.T, table.index.get_indexer
    p, c = np.c_[rows(arguments["premise1"]), rows(arguments["premise2"])], rows(arguments["conclusion"])
    projection = np.sum(kernel[c[:, None], p] * np.linalg.inv(kernel[p[..., None], p[:, None]]).sum(2), 1)
    nearest, coverage = cosine[c[:, None], p].max(1), cosine[rows(members)][:, p].max(2).mean(0)
    alpha = np.linspace(0, 1, 11)[:, None]
    return {"deep_hidden": projection[None], "similarity_coverage": alpha * nearest + (1 - alpha) * coverage}


def arguments(studies: int, seed: int, people: int = 30, noise: float = 5.0) -> None:
    """Raters have their own biases and noise, and round. Each study draws α, and any random arguments."""
    features, rng = cogfit.datasets.load("leuven/animal_features"), np.random.default_rng(seed)
    categories, table = cogfit.datasets.load("leuven/typicality").categories, features.to_frame()
    for name in ("mammal", "bird"):
        members = [item for item in categories[name] if item in table.index]
        keys = {"categories": {name: members}}
        asked = {"items": name, "noise": noise, "people": people, "runs": studies, "seed": seed}
        plan = cogfit.design_arguments(features, **asked, **keys)
        chosen = plan.tables["design"]
        every = pd.DataFrame(
            [row for row in permutations(members, 3) if row[0] < row[1]], columns=list(chosen)
        )
        usual = strengths(table, members, every)
        for truth, design in product(usual, ("chosen", "random")):
            spread, wins = usual[truth].std(axis=1), 0
            for k in rng.integers(len(spread), size=studies):
                rated = chosen if design == "chosen" else every.sample(len(chosen), random_state=rng)
                true = (strengths(table, members, rated)[truth][k] - usual[truth][k].mean()) / spread[k]
                errors = rng.normal(size=(people, len(rated))) * noise * rng.uniform(0.6, 1.5, (people, 1))
                felt = 50 + rng.normal(0, 8, (people, 1)) + 16 / noise * (true + errors)
                ratings = pd.concat(
                    rated.assign(subject=n, rating=each) for n, each in enumerate(felt.round().clip(0, 100))
                )
                read = cogfit.read_induction(ratings, scale=(0, 100))
                result = cogfit.compare_induction(read, features, resamples=100, **keys)
                lead = result.comparisons.query("model == 'deep_hidden' and rival == 'similarity_coverage'")
                contradicted = result.verdicts["verdict"].iloc[0] == "contradicts"
                wins += won(lead.iloc[0], truth == "deep_hidden") and contradicted == (truth != "deep_hidden")
            print(name, stated(plan, design, truth), f"checked {wins / studies:.2f}", flush=True)


def interleaved(rng: np.random.Generator, trials: int) -> pd.DataFrame:
    """SFU's rule, with the eight stimuli shuffled in each block."""
    shown = np.concatenate([rng.permutation(8) for _ in range(trials // 8)])
    table = pd.DataFrame(list(product((0, 1), repeat=3)), columns=INPUTS).assign(label=SFU).iloc[shown]
    return table.assign(trial=1 + np.arange(len(shown)))[["trial", *INPUTS, "label"]]


def trained(
    design: pd.DataFrame, truth: str, tau: float, people: int, rng: np.random.Generator, constant: bool
) -> pd.DataFrame:
    """The choices of two-layer networks from random weights (a0 about 0.01), or of the delta rule."""
    labels, right = np.unique(design["label"], return_inverse=True)
    x, y = 2.0 * design[INPUTS].to_numpy() - 1, np.eye(len(labels))[right]
    x = np.c_[x, np.full(len(x), constant)]
    taus, a0, gain, odds = np.array([tau, 0.01, 6, 0.03])[:, None] * rng.lognormal(0, 0.5, (4, people))
    size, lapse = np.sqrt(2 * a0 / HIDDEN)[:, None, None], (odds / (1 + odds))[:, None]
    first = (
        size * rng.normal(size=(people, HIDDEN, 4)) if truth == "deep" else np.tile(np.eye(4), (people, 1, 1))
    )
    second = size * rng.normal(size=(people, len(labels), first.shape[1])) * (truth == "deep")
    answers = []
    for shown, target in zip(x, y, strict=True):
        hidden = first @ shown
        output = np.einsum("poh,ph->po", second, hidden)
        weights = np.exp(gain[:, None] * output)
        chances = (1 - lapse) * weights / weights.sum(axis=1, keepdims=True) + lapse / len(labels)
        answers.append((chances.cumsum(axis=1) < rng.random((people, 1))).sum(axis=1))
        step = (target - output) / np.maximum(taus, 4)[:, None]
        first = first + np.einsum("poh,po,i->phi", second, step, shown) * (truth == "deep")
        second = second + step[:, :, None] * hidden[:, None]
    return pd.concat(
        design.assign(subject=k, response=labels[own]) for k, own in enumerate(np.transpose(answers))
    )


def training(truth: str, tau: float, people: int, studies: int, seed: int, trials: int = 120) -> None:
    """A true network has the parameters that cogfit assumes. A true delta rule is known to it by a pilot."""
    for constant, bias in ((False, None), (True, True), (True, None)):
        print(f"Learners with{'out' * (not constant)} a constant input, and bias={bias}:")
        rng, read = np.random.default_rng(seed), {"inputs": INPUTS}
        keys = {"rule": SFU, "trials": trials, "against": "shallow", "people": people, "seed": seed}
        pilot = cogfit.read_learning(
            trained(interleaved(rng, trials), truth, tau, 200, rng, constant), **read
        )
        keys |= {"bias": bias, "runs": studies} | ({"tau": tau} if truth == "deep" else {"pilot": pilot})
        plan = cogfit.design_training(**keys)
        usual = cogfit.design_training(**keys | {"candidates": 1, "runs": 0})
        for name, result in {"chosen": plan, "random": usual}.items():
            wins = 0
            for _ in range(studies):
                log = trained(result.tables["design"], truth, tau, people, rng, constant)
                fit = cogfit.fit_learning(log, **read, rivals=["shallow"], bias=bias, signatures=False)
                wins += won(fit.comparisons.set_index("rival").loc["shallow"], truth == "deep")
            print(stated(plan, name, truth), f"checked {wins / studies:.2f}", flush=True)


def gradual(s: np.ndarray, t: np.ndarray, tau: float, lead: float, corner: float, power: float) -> np.ndarray:
    return (1 + (t[:, None] / tau * (s / s[1]) ** lead) ** -corner) ** (-power / corner)


def ages(studies: int, seed: int, people: int = 24, noise: float = 1.0, tau: float = 10.0) -> None:
    """Testing is possible up to five times the age at which the eighth mode is half learned. The true rival
    is the gradual learner that the design draws."""
    features, rng = cogfit.datasets.load("leuven/animal_features"), np.random.default_rng(seed)
    items, between = sorted(map(str, rng.choice(features.items, 16, replace=False))), (0.25, 18)
    keys = {"people": people, "noise": noise, "runs": studies, "seed": seed}
    plan = cogfit.design_ages(features, tau=tau, between=between, items=items, **keys)
    v, s, _ = np.linalg.svd(features.values, full_matrices=False)
    v, drawn = v[[features.items.index(item) for item in items]], plan.tables["design_predictions"]
    drawn = drawn[drawn["model"] == "gradual"]
    curves, axis = drawn.filter(like="mode_").to_numpy(), drawn["time"].to_numpy()
    setting = np.exp(
        least_squares(lambda p: np.ravel(gradual(s[:8], axis, *np.exp(p)) - curves), np.zeros(4)).x
    )
    courses = {
        "deep": lambda t: s / (1 + (s / (1e-4 * s[0]) - 1) * np.exp(-2 * s * t[:, None] / tau)),
        "gradual": lambda t: s * gradual(s, t, *setting),
    }
    designs = {"chosen": plan.tables["design"]["time"], "evenly spaced": np.linspace(*between, 8)}
    for (truth, course), (name, design) in product(courses.items(), designs.items()):
        times, verdicts = np.repeat(design, people // 8), []
        for _ in range(studies):
            true = np.array(
                [pdist(v * a, "sqeuclidean") for a in course(np.array(times) / rng.lognormal(0, 0.3, people))]
            )
            judged = true / true.std(axis=1, keepdims=True) + noise * rng.normal(size=true.shape) + 10 * noise
            fit = cogfit.fit_development(
                cogfit.RDMs(items, judged, "squared_distance", times=times), features
            )
            verdicts.append(fit.verdicts["verdict"].iloc[0])
        right, wrong = ("supports", "contradicts")[:: 1 if truth == "deep" else -1]
        shares = f"checked {verdicts.count(right) / studies:.2f}, wrong {verdicts.count(wrong) / studies:.2f}"
        print(stated(plan, name, truth), shares, flush=True)


def sfu(studies: int, seed: int) -> None:
    """Each learner's people are as fitted to SFU's. The search plays no part in the studies that are counted,
    which are refitted in full. The worst case is a true delta rule, which only the network comes near."""
    from cogfit.analyses.learning.recovery import LearningExperiment
    from cogfit.analyses.recovery.experiment import RecoveryOptions
    from cogfit.analyses.recovery.simulator import CRITICAL

    log, rng = cogfit.datasets.load("sfu_feedback/trials"), np.random.default_rng([seed, 1])
    pilot, start = log.take((log.to_frame()["block"] == "FB2").to_numpy()), time.process_time()
    chosen = cogfit.design_training(pilot=pilot, runs=0, seed=seed).tables["design"]
    print(f"The search took {time.process_time() - start:.0f} CPU seconds.", flush=True)
    learners = ["deep", "shallow", "all_or_none", "alcove"]
    world = LearningExperiment(
        cogfit.Study(options={"learners": {"rivals": learners[1:]}}), pilot, RecoveryOptions()
    )
    cells = [("chosen", chosen, "shallow", learners[:2], 150, studies)]
    cells += [("SFU", interleaved(rng, 200), "shallow", learners[:2], 300, studies // 2)]
    cells += [("chosen", chosen, truth, learners, 75, 2) for truth in learners]
    for name, design, truth, fitted, people, count in cells:
        planned = cogfit.read_learning(design, inputs=INPUTS, planned=True)
        experiment = world.on(planned, fitted)
        z = pd.DataFrame(experiment.run(truth, people, own).evidence for own in rng.spawn(count))
        wins = (z.min(axis=1) > CRITICAL).sum()
        print(
            f"{name}, {truth} true, {people} people: {wins} of {count}, z",
            z.mean().round(2).to_dict(),
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", cogfit.InputWarning)
    parts = {"arguments": arguments, "ages": ages, "sfu": sfu}
    parts |= {"deep": partial(training, "deep", 15, 10), "shallow": partial(training, "shallow", 40, 20)}
    parts[sys.argv[1]](*(int(given) for given in [*sys.argv[2:], *(50, 1)[len(sys.argv) - 2 :]]))
    print(f"{time.process_time():.0f} CPU seconds in all.")
