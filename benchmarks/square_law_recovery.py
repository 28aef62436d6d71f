"""Does the square-law test recover a planted exponent, and stay silent when it should?

python benchmarks/square_law_recovery.py [--runs 200] [--jobs 2] [--only home|away|leuven|conservation]

The Leuven table needs the public data (see docs/datasets.md).
"""

import argparse
import math
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from cogfit import datasets
from cogfit.analyses.conservation import measure_conservation
from cogfit.analyses.square_law.analysis import fit_square_law
from cogfit.data import RDMs
from cogfit.data.geometry import centred_kernel, predicted_rdm
from cogfit.parallel import Workers
from cogfit.theory.kernels import kernel
from cogfit.theory.modes import decompose

CHANNELS = 200


@dataclass(frozen=True)
class Design:
    """Mode α has the neural strength α^−decay, and that to the power γ in behaviour.

    A person's patterns are V √A W + noise, with W standard normal (modes × channels).
    """

    neural_noise: float = 0.7
    behavioral_noise: float = 0.3
    noise_on_pairs: bool = False
    """Behavioural noise is added to each pair, in SDs of the RDM, and not to each channel."""
    items: int = 40
    modes: int = 8
    decay: float = 0.8
    people: int = 10
    crossnobis: bool = False
    own_weights: float = 0.0
    """The SD of the log of each person's own weight on each mode."""
    own_modes: float = 0.0
    """The strength of each of three modes that a person shares with nobody."""
    same_people: bool = False
    item_noise: float = 0.0
    """The SD of the log of each item's neural noise SD, which is the same in everybody."""
    scatter: float = 0.0
    """The SD of the log of each mode's departure from the power law, which is the same in everybody."""
    behavioral_modes: int | None = None
    first_mode: float = 1.0
    """A factor on the behavioural strength of the first mode alone."""
    missing: float = 0.0
    unrelated: bool = False


def random_modes(items, count, rng):
    draws = rng.normal(size=(items, count))
    return np.linalg.qr(draws - draws.mean(0))[0]


def simulate(design, exponent, rng):
    """A neural and a behavioural data set, each person on a scale of their own."""
    d = design
    v = random_modes(d.items, d.modes, rng)
    a = np.arange(1, d.modes + 1) ** -d.decay
    b = a**exponent * rng.lognormal(0, d.scatter, d.modes)
    b[d.behavioral_modes or d.modes :] = 0
    b[0] *= d.first_mode
    scanned = _quirks(d, rng)
    asked = scanned if d.same_people else _quirks(d, rng)

    signal = _patterns(v, a, scanned, rng)
    sd = d.neural_noise * rng.lognormal(0, d.item_noise, (d.items, 1))
    runs = signal + sd * np.sqrt(2) * rng.normal(size=(2, *signal.shape))
    neural = _distances(*runs) if d.crossnobis else _distances(runs.mean(0), runs.mean(0))

    outputs = _patterns(random_modes(d.items, d.modes, rng) if d.unrelated else v, b, asked, rng)
    if not d.noise_on_pairs:
        outputs += d.behavioral_noise * rng.normal(size=outputs.shape)
    judged = _distances(outputs, outputs)
    if d.noise_on_pairs:
        judged += d.behavioral_noise * judged.std() * rng.normal(size=judged.shape)
    judged[rng.random(judged.shape) < d.missing] = np.nan

    items = [f"item {k}" for k in range(d.items)]
    measure = "crossnobis" if d.crossnobis else "squared_distance"
    return (
        labelled(items, neural, measure, "neural", "p", rng),
        labelled(items, judged, "squared_distance", "behavioral", "p" if d.same_people else "q", rng),
    )


def _quirks(d, rng):
    weights = rng.lognormal(0, d.own_weights, (d.people, 1, d.modes))
    return weights, rng.normal(0, np.sqrt(d.own_modes / d.items), (d.people, d.items, 3))


def _patterns(v, strengths, quirks, rng):
    weights, own = quirks
    loadings = np.concatenate([v * np.sqrt(strengths * weights), own], axis=2)
    return loadings @ rng.normal(size=(len(own), loadings.shape[2], CHANNELS))


def _distances(first, second):
    products = first @ second.swapaxes(1, 2) / CHANNELS
    rows, columns = np.triu_indices(products.shape[1], 1)
    own = np.einsum("pii->pi", products)
    return own[:, rows] + own[:, columns] - products[:, rows, columns] - products[:, columns, rows]


def labelled(items, values, measure, kind, prefix, rng):
    scaled = values * rng.lognormal(0, 0.3, (len(values), 1))
    people = [f"{prefix}{k}" for k in range(len(values))]
    return RDMs(items, scaled, measure, kind, name=kind, subjects=people)


def naive_exponent(neural, behavioral):
    """The power of the mean neural kernel whose distances correlate best with mean behaviour."""
    strengths, v = np.linalg.eigh(centred_kernel(neural.values.mean(0)))
    grid = np.geomspace(0.5, 8, 41)
    predicted = predicted_rdm(kernel(v, np.maximum(strengths, 0) ** grid[:, None]), "squared_distance")
    return grid[np.corrcoef(np.nanmean(behavioral.values, 0), predicted)[0, 1:].argmax()]


def leuven_case(items, exponent, measure, rng, noise=0.3):
    """Ten people a side whose kernels are those of the Leuven animals, cut to `items` of them."""
    features = datasets.load("leuven/animal_features")
    modes = decompose(features.values)
    rows = np.sort(rng.choice(len(features.items), items, replace=False))
    sides = []
    for kind, power, read in (("neural", 1, measure), ("behavioral", exponent, "squared_distance")):
        exact = predicted_rdm(kernel(modes.v[rows], modes.s**power), read)
        values = exact + noise * exact.std() * rng.normal(size=(10, len(exact)))
        sides.append(labelled([features.items[k] for k in rows], values, read, kind, kind, rng))
    return (*sides, features)


@dataclass(frozen=True)
class Leuven:
    items: int
    calibrated: bool = False
    measure: str = "squared_distance"


HOME = {
    f"neural SD {neural}, behavioural {behavioral}{' on pairs' * pairs}": Design(neural, behavioral, pairs)
    for neural, behavioral, pairs in [
        (0.5, 0.1, False),
        (0.5, 0.5, False),
        (0.9, 0.1, False),
        (0.9, 0.5, False),
        (0.9, 0.5, True),
    ]
}
AWAY = {
    "unrelated modes": Design(unrelated=True),
    "all 39 modes": Design(modes=39),
    "all 39 modes, slow decay (α^−0.4)": Design(modes=39, decay=0.4),
    "all 39 modes, slow decay, crossnobis": Design(modes=39, decay=0.4, crossnobis=True),
    "8 tied modes": Design(decay=0),
    "one mode": Design(modes=1),
    "people with their own weights and modes": Design(own_weights=0.4, own_modes=0.3),
    "such people, each on both sides": Design(own_weights=0.4, own_modes=0.3, same_people=True),
    "unequal item noise (log SD 0.1)": Design(item_noise=0.1),
    "unequal item noise (log SD 0.2)": Design(item_noise=0.2),
    "unequal item noise (log SD 0.2), crossnobis": Design(item_noise=0.2, crossnobis=True),
    "modes off the law (log SD 0.3)": Design(scatter=0.3),
    "behaviour lacks modes 4 to 8": Design(behavioral_modes=3),
    "behaviour doubles mode 1": Design(first_mode=2),
    "20% of judgments missing": Design(missing=0.2),
    "4 people a side": Design(people=4),
    "12 items, 11 modes": Design(items=12, modes=11),
    "6 items, 5 modes, crossnobis": Design(items=6, modes=5, crossnobis=True),
}
LEUVEN = {
    "30 of 129 animals": Leuven(30),
    "30, with features": Leuven(30, calibrated=True),
    "60 of 129 animals": Leuven(60),
    "60, with features": Leuven(60, calibrated=True),
    "all 129, correlation distance": Leuven(129, measure="correlation_distance"),
}


def recover(task):
    """One line of a table: `runs` data sets of one design and exponent."""
    design, exponent, runs, rng = task
    rows = []
    for _ in range(runs):
        if isinstance(design, Leuven):
            *data, features = leuven_case(design.items, exponent, design.measure, rng)
            law = fit_square_law(*data, features if design.calibrated else None)
        else:
            law = fit_square_law(*(data := simulate(design, exponent, rng)))
        rows.append((law.verdict, *law.exponent, naive_exponent(*data)))
    found = pd.DataFrame(rows, columns=["verdict", "estimate", "low", "high", "naive"])
    given = found.dropna()
    return {
        "naive γ": found.naive.mean(),
        "γ given": len(given) / runs,
        "bias": given.estimate.mean() - exponent,
        "coverage": ((given.low <= exponent) & (exponent <= given.high)).mean(),
        "median low": given.low.median(),
        "median high": given.high.median(),
        **{verdict: (found.verdict == verdict).mean() for verdict in ("square", "linear", "withheld")},
    }


def conserve(task):
    """At γ = 1 the two simulated groups have one geometry, and differ only in their noise."""
    design, _, runs, rng = task
    found = pd.DataFrame(
        measure_conservation(*simulate(design, 1, rng)).to_frame().loc["relative"] for _ in range(runs)
    )
    covered = (found.ci_low <= 1) & (found.ci_high >= 1)
    return {"bias": found.estimate.mean() - 1, "coverage": covered.mean()}


TABLES = {  # the measurement, its designs, their exponents and their share of the runs
    "home": (recover, HOME, (1, 2), 1),
    "away": (recover, AWAY, (1, 2), 0.5),
    "leuven": (recover, LEUVEN, (1, 2), 0.25),
    "conservation": (
        conserve,
        {"10 people a group": Design(), "4 people a group": Design(people=4)},
        (1,),
        1,
    ),
}
FORMATS = {"naive γ": ".2f", "bias": "+.2f", "median low": ".2f", "median high": ".2f"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--only", choices=list(TABLES))
    given = parser.parse_args()
    for seed, (name, (measure, designs, exponents, share)) in enumerate(TABLES.items()):
        if given.only not in (None, name):
            continue
        runs, cases = math.ceil(share * given.runs), list(product(designs, exponents))
        rngs = np.random.default_rng(seed).spawn(len(cases))
        tasks = [(designs[label], gamma, runs, rng) for (label, gamma), rng in zip(cases, rngs, strict=True)]
        lines = Workers(given.jobs).map(measure, tasks)
        print(f"\n| {name}, {runs} runs a line | γ | {' | '.join(lines[0])} |")
        print(f"|---|{'--:|' * (len(lines[0]) + 1)}")
        for (label, exponent), line in zip(cases, lines, strict=True):
            cells = ["" if np.isnan(x) else format(x, FORMATS.get(key, ".0%")) for key, x in line.items()]
            print(f"| {label if exponent == 1 else ''} | {exponent} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
