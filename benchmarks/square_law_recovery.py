"""Does the square-law test recover a planted exponent, and stay silent when it should?

python benchmarks/square_law_recovery.py [--runs 100] [--only TABLE] [--line WORDS]

Lines on the Leuven animals need the public data (see docs/datasets.md).
"""

import argparse
import sys
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.square_law_worlds import Design, feature_table, simulate, trained, whitened
from cogfit.analyses.conservation import measure_conservation
from cogfit.analyses.square_law.analysis import fit_square_law
from cogfit.analyses.square_law.wording import stance
from cogfit.errors import InputWarning

LIGHT, HEAVY = Design(0.5, 0.1), Design(0.9, 0.5)
CORRELATED = Design(neural="correlation_distance")
SIMILAR = Design(neural="similarity", behavioral="similarity")
RATED = Design(neural_noise=0.5, noise_on_pairs=True)
LEUVEN = Design(neural_noise=0.4, noise_on_pairs=True, leuven=True, items=30)

MEASURES = {
    "distances, light noise": LIGHT,
    "distances, heavy noise": HEAVY,
    "correlations, light noise": replace(LIGHT, neural="correlation_distance"),
    "correlations, heavy noise": replace(HEAVY, neural="correlation_distance"),
    "similarities, light noise": replace(LIGHT, neural="similarity", behavioral="similarity"),
    "similarities, heavy noise": replace(HEAVY, neural="similarity", behavioral="similarity"),
}
SCALES = {
    "7 saturating steps": replace(RATED, scale="7 saturating steps", behavioral="similarity"),
    "7 steps of distance": replace(RATED, scale="7 steps of distance", behavioral="distance"),
    "saturating": replace(RATED, scale="saturating"),
    "ranks": replace(RATED, scale="ranks"),
    "7 steps, clusters": replace(RATED, scale="7 equally used steps", clustered=True),
    "7 steps, pooled": replace(RATED, scale="7 saturating steps", pooled=("behavioral",)),
    "7 steps, Leuven": replace(LEUVEN, scale="7 saturating steps"),
    "triplets by distance": replace(LIGHT, items=30, triplets=1500),
    "triplets by inner products": replace(LIGHT, items=30, triplets=1500, behavioral="similarity"),
}
LIMITS = {
    "correlations, unequal item noise": replace(CORRELATED, item_noise=0.3),
    "correlations, shared baseline": replace(CORRELATED, baseline=1, decay=0.7, geometric=True),
    "correlations, 39 modes": replace(CORRELATED, modes=39),
    "correlations, 20 items": replace(CORRELATED, items=20),
    "correlations, Leuven": replace(LEUVEN, neural="correlation_distance"),
    "similarities, 39 modes": replace(SIMILAR, modes=39),
    "similarities, 12 items": replace(SIMILAR, items=12, modes=6),
    "similarities, Leuven": replace(LEUVEN, neural="similarity", behavioral="similarity"),
    "pooled brain": Design(pooled=("neural",), own_weights=0.3, own_modes=0.2),
    "pooled behaviour": Design(pooled=("behavioral",), own_weights=0.3, own_modes=0.2),
    "both pooled, correlations": replace(CORRELATED, pooled=("neural", "behavioral")),
    "unequal item noise": Design(item_noise=0.2),
    "39 modes, slow decay": Design(modes=39, decay=0.4),
    "people differ": Design(own_weights=0.4, own_modes=0.3),
    "5 people, 20% missing": Design(people=5, missing=0.2),
    "6 items, crossnobis": Design(items=6, modes=5, neural="crossnobis"),
    "8 tied modes": Design(decay=0),
    "no neural signal": Design(neural_noise=100),
}
FEATURES = {
    "no table": LEUVEN,
    **{f"{table} table": replace(LEUVEN, table=table) for table in ("whole", "half", "random", "frequency")},
}
BROKEN = {
    "unrelated modes": Design(unrelated=True),
    "behaviour's mode 4 × 12": Design(boosted=(4, 12)),
    "behaviour lacks mode 1": Design(boosted=(1, 0)),
}
TRUTH = {1: "linear", 2: "square"}


def recover(design, exponent, runs, rng):
    """One line of a table. A verdict is false if it names another exponent, or takes the wrong side."""
    rows = []
    for _ in range(runs):
        if design == "whitened":
            with tempfile.TemporaryDirectory() as folder:
                law = fit_square_law(*whitened(exponent, Path(folder), rng))
        else:
            with warnings.catch_warnings(action="ignore", category=InputWarning):
                law = fit_square_law(*simulate(design, exponent, rng), feature_table(design, rng))
        rows.append((law.verdict, stance(law, law.verdict), *law.exponent))
    found = pd.DataFrame(rows, columns=["verdict", "stance", "estimate", "low", "high"])
    given, truth = found.dropna(), TRUTH.get(exponent, "neither")
    misnamed = ~found.verdict.isin([truth, "undecided", "withheld"])
    return {
        "γ given": len(given) / runs,
        "bias": given.estimate.mean() - exponent,
        "coverage": ((given.low <= exponent) & (exponent <= given.high)).mean(),
        "right": (found.verdict == truth).mean(),
        "false": (misnamed | (found.stance == (-1 if exponent == 2 else 1))).mean(),
        "supports": (found.stance == 1).mean(),
        "contradicts": (found.stance == -1).mean(),
    }


def reject(design, exponent, runs, rng):
    """In these worlds the modes break the law, so contradicting it is right."""
    line = recover(design, exponent, runs, rng)
    return {key: line[key] for key in ("γ given", "supports", "contradicts")}


def imbalance(_, share, runs, rng):
    """λ/a₁ from trained networks, whose layers began out of balance by `share` of the largest s."""
    rows = []
    for _ in range(runs):
        neural, behavioral, truth = trained(share, rng)
        rows.append((truth, *fit_square_law(neural, behavioral).imbalance))
    found = pd.DataFrame(rows, columns=["truth", "estimate", "low", "high"])
    covered = (found.low <= found.truth) & (found.truth <= found.high)
    return {"true λ/a₁": found.truth.median(), "median": found.estimate.median(), "coverage": covered.mean()}


def conserve(design, _, runs, rng):
    """At γ = 1 the two simulated groups have one geometry, and differ only in their noise."""
    found = pd.DataFrame(
        measure_conservation(*simulate(design, 1, rng)).to_frame().loc["relative"] for _ in range(runs)
    )
    covered = (found.ci_low <= 1) & (found.ci_high >= 1)
    return {"bias": found.estimate.mean() - 1, "coverage": covered.mean()}


TABLES = {  # the measurement, its designs and their planted values
    "measures": (recover, MEASURES, (1, 2)),
    "scales": (recover, SCALES, (1, 2)),
    "limits": (recover, LIMITS, (1, 2)),
    "features": (recover, FEATURES, (2,)),
    "whitening": (recover, {"whitened by residuals": "whitened"}, (1, 2)),
    "exponents": (recover, {"light noise": LIGHT}, (0.1, 0.4, 1.5, 4)),
    "broken": (reject, BROKEN, (2,)),
    "confound": (recover, {"voxels favour coarse modes": Design(voxel_bias=1)}, (2,)),
    "imbalance": (imbalance, {"trained networks": None}, (0, 0.25, 1)),
    "conservation": (conserve, {"10 people": Design(), "4 people": Design(people=4)}, (1,)),
}
FORMATS = {"bias": "+.2f", "true λ/a₁": ".2f", "median": ".2f"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--only", choices=list(TABLES), nargs="+", default=list(TABLES))
    parser.add_argument("--line", default="", help="only the lines whose names hold this")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    for table, (name, (measure, designs, planted)) in enumerate(TABLES.items()):
        runs, headed = given.runs, False
        for place, (label, value) in enumerate((label, value) for label in designs for value in planted):
            if name not in given.only or given.line not in label:
                continue
            line = measure(designs[label], value, runs, np.random.default_rng([given.seed, table, place]))
            if not headed:
                print(f"\n| {name}, {runs} runs a line | planted | {' | '.join(line)} |")
                print(f"|---|{'--:|' * (len(line) + 1)}")
                headed = True
            cells = ["" if np.isnan(x) else format(x, FORMATS.get(key, ".0%")) for key, x in line.items()]
            print(f"| {label} | {value} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
