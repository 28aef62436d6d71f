"""Time and peak memory of `cogfit run` at a usual size and at ten times it: python benchmarks/scale.py

Each study has the THINGS features of its items, a full simulated RDM for each of 10 people, and 1,000
resamples, and runs every analysis that they allow. Ten times the items is a hundred times the pairs.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from cogfit import datasets

PEOPLE = 10
STUDY = """
title = "THINGS features and simulated RDMs"
simulated = true
resamples = 1000

[[features]]
name = "things"
path = "features.csv"

[[rdm]]
name = "simulated"
kind = "behavioral"
measure = "squared_distance"
path = "rdms.npy"
layout = "condensed"
items = "items.txt"
"""
RUNS = [
    (185, "all: ranks resampled, models fitted", ""),
    (185, "as for large studies", "[similarity]\nmost_items = 0"),
    (1854, "as for large studies", ""),
]


def write_study(folder, items, options):
    rng = np.random.default_rng(0)
    things = datasets.load("things/features")
    features = things.select(rng.choice(things.items, items, replace=False))
    features.to_frame().rename_axis("item").to_csv(folder / "features.csv")
    (folder / "items.txt").write_text("\n".join(features.items), encoding="utf-8")
    noise = rng.normal(scale=features.values.std() / 2, size=(PEOPLE, *features.values.shape))
    np.save(folder / "rdms.npy", [pdist(features.values + each, "sqeuclidean") for each in noise])
    (folder / "study.toml").write_text(STUDY + options, encoding="utf-8")


def measure(folder):
    """Seconds by the clock and of the processor, and peak gigabytes, of one run in a process of its own."""
    command = [sys.executable, "-m", "cogfit", "run", folder / "study.toml", "--out", folder / "results"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("cogfit run failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the studies and their results")
    keep = parser.parse_args().keep
    print("| items | pairs | `similarity` | clock (s) | processor (s) | peak (GB) | `deep_output` r |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as temporary:
        for number, (items, what, options) in enumerate(RUNS, start=1):
            folder = (keep or Path(temporary)) / f"study{number}"
            folder.mkdir(parents=True, exist_ok=True)
            write_study(folder, items, options)
            clock, processor, peak = measure(folder)
            scores = pd.read_csv(folder / "results" / "tables" / "scores.csv")
            r = scores.query(
                "analysis == 'similarity' and model == 'deep_output' and metric == 'pearson'"
            ).iloc[0]
            print(
                f"| {items:,} | {items * (items - 1) // 2:,} | {what} | {clock:.0f} | {processor:.0f} "
                f"| {peak:.2f} | {r.estimate:.3f} ({r.ci_low:.3f} to {r.ci_high:.3f}) |",
                flush=True,
            )


if __name__ == "__main__":
    main()
