"""A simulated study, written as ordinary files. Every simulated person is a network trained by online SGD."""

from itertools import combinations, permutations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from cogfit.arrays import Array
from cogfit.io.folder import write_folder
from cogfit.theory.simulator import train
from cogfit.theory.worlds import diffusion_tree

ITEMS = "blick dax fep gazz jick kiv lorp mib nud pilk quib rav sprock toma vug wex".split()  # noqa: SIM905
PAIRS = pd.DataFrame(combinations(ITEMS, 2), columns=["item1", "item2"])
LABELS = np.array(["glimmers", "hummers", "stalkers", "waders"])
FEATURES = 80
FLIP = np.repeat([0.2, 0.11, 0.07, 0.04], [2, 4, 8, 16])
"""The chance that a feature flips along each branch of the tree, from the top down."""
RATE, HIDDEN, WEIGHT_SD = 0.002, 64, 0.001
EPOCHS, ADULT_EPOCH = (300, 430, 600, 850, 1200, 1700), 3500
PEOPLE, VOXELS = 12, 200
JUDGMENT_NOISE, RATING_NOISE, VOXEL_NOISE = 0.25, 1.0, 0.5
"""Each as a share of the SD of what is measured."""
PUPILS, TRIALS, TAU, TAU_SD, GAIN = 20, 100, 12.0, 0.4, 8.0

STUDY = f'''\
# SIMULATED DATA, written by `cogfit demo`. The creatures are invented, and each "person" is a linear network
# trained on features.csv. Copy this file as a start for a study of your own.
title = "Demo: invented creatures, learned by networks"
description = """Each simulated person is a deep linear network, so the theory is true, and three designs \\
can tell. Ratings of random arguments cannot, since some rivals order them much as the theory does. As \\
many chosen arguments often would: \\
cogfit.design_arguments("features.csv", against=["feature_nearest", "similarity_coverage"], premises=1)"""
simulated = true
resamples = 500
analyses = ["development", "learning", "square_law", "induction"]    # without this, all that the data allow
pairs = [["brain", "adults"]]

[[features]]
name = "creatures"
path = "features.csv"

[[induction]]
name = "arguments"
path = "induction.csv"

[[rdm]]
name = "learners"       # {PEOPLE} new people at each of {len(EPOCHS)} times, in epochs
kind = "behavioral"
measure = "squared_distance"
path = "learners.csv"

[[rdm]]
name = "adults"
kind = "behavioral"
measure = "squared_distance"
path = "adults.csv"

[[rdm]]
name = "brain"          # the hidden layers of other adults, seen through noisy voxels
kind = "neural"
measure = "squared_distance"
path = "brain.csv"

[[learning]]
name = "sorting"        # {PUPILS} other networks learn four labels, with a median τ of {TAU:g} trials
path = "trials.csv"
inputs = ["size", "colour", "shape"]

[learners]
rivals = ["shallow"]    # remove these two lines to fit every rival, and the theory's signatures
signatures = false

[development]
unit = "epochs"
truth = {{ tau = {1 / RATE:g}, a0 = {HIDDEN * WEIGHT_SD**2 / 2:g} }}    # known, as the data are simulated
'''


def write_demo(folder: Path) -> Path:
    """Write the study into `folder`, and return its study file."""
    tables = simulate_tables(np.random.default_rng(0)) | {"trials": simulate_trials(np.random.default_rng(1))}
    files = {
        f"{name}.csv": table.to_csv(index=False, float_format="%.5g", lineterminator="\n").encode()
        for name, table in tables.items()
    }
    write_folder(folder, files | {"study.toml": STUDY.encode()})
    return folder / "study.toml"


def simulate_tables(rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    world = (diffusion_tree((2, 2, 2, 2), FEATURES, FLIP, rng) + 1) / 2
    features = pd.DataFrame(world, columns=[f"feature {k + 1}" for k in range(FEATURES)])
    features.insert(0, "item", ITEMS)
    # Rotating the features changes no kernel, and leaves 16 outputs to train in place of 80.
    targets = np.linalg.qr(world.T)[1].T

    def layers_at(epoch: int, people: int) -> tuple[Array, Array]:
        run = train(targets, [epoch], rng, networks=people, hidden=HIDDEN, sd=WEIGHT_SD, rate=RATE)
        return run.activity(1)[0], run.outputs()[0]

    learners = [
        _judgments(layers_at(epoch, PEOPLE)[1], f"learner {epoch}-", rng).assign(time=epoch)
        for epoch in EPOCHS
    ]
    hidden, outputs = layers_at(ADULT_EPOCH, 2 * PEOPLE)
    kernels = hidden[:PEOPLE] @ hidden[:PEOPLE].swapaxes(1, 2)
    voxels = hidden[PEOPLE:] @ rng.normal(size=(PEOPLE, HIDDEN, VOXELS))
    voxels += rng.normal(0, VOXEL_NOISE * voxels.std(), voxels.shape)
    return {
        "features": features,
        "induction": _induction(kernels, rng),
        "learners": pd.concat(learners),
        "adults": _judgments(outputs[:PEOPLE], "adult ", rng),
        "brain": _by_person(PAIRS, _squared_distances(voxels) / VOXELS, "value", "scanned "),
    }


def simulate_trials(rng: np.random.Generator) -> pd.DataFrame:
    """Size says which pair of categories a creature is in, and its colour or shape says which of the two."""
    shown = rng.integers(2, size=(TRIALS, PUPILS, 3))
    label = 2 * shown[..., 0] + np.where(shown[..., 0], shown[..., 2], shown[..., 1])
    rate, response = 1 / rng.lognormal(np.log(TAU), TAU_SD, (PUPILS, 1, 1)), np.empty_like(label)
    first, second = rng.normal(0, 0.01, (PUPILS, HIDDEN, 3)), rng.normal(0, 0.01, (PUPILS, 4, HIDDEN))
    for t, x in enumerate(2.0 * shown[..., None] - 1):
        hidden = first @ x
        outputs = second @ hidden
        response[t] = np.argmax(GAIN * outputs + rng.gumbel(size=outputs.shape), axis=1)[:, 0]
        step = rate * (np.eye(4)[label[t], :, None] - outputs)
        first += second.swapaxes(1, 2) @ step * x.swapaxes(1, 2)
        second += step * hidden.swapaxes(1, 2)
    trial, pupil = np.indices(label.shape).reshape(2, -1) + 1
    columns = dict(zip(("size", "colour", "shape"), shown.reshape(-1, 3).T, strict=True))
    log = pd.DataFrame({"subject": pupil, "trial": trial} | columns)
    log = log.assign(label=LABELS[label.ravel()], response=LABELS[response.ravel()])
    return log.sort_values(["subject", "trial"])


def _squared_distances(patterns: Array) -> Array:
    return np.array([pdist(person, "sqeuclidean") for person in patterns])


def _judgments(outputs: Array, who: str, rng: np.random.Generator) -> pd.DataFrame:
    """Noisy squared distances between outputs, on a scale of each person's own whose least value is 0."""
    distances = _squared_distances(outputs)
    noisy = distances / distances.std(axis=1, keepdims=True) + rng.normal(0, JUDGMENT_NOISE, distances.shape)
    noisy -= np.minimum(noisy.min(axis=1, keepdims=True), 0)
    return _by_person(PAIRS, noisy * rng.lognormal(0, 0.3, (len(noisy), 1)), "value", who)


def _by_person(cases: pd.DataFrame, values: Array, column: str, who: str) -> pd.DataFrame:
    people = (cases.assign(**{column: row}, subject=f"{who}{k + 1}") for k, row in enumerate(values))
    return pd.concat(people, ignore_index=True)


def _induction(kernels: Array, rng: np.random.Generator) -> pd.DataFrame:
    """A feature taught for the premise reaches the conclusion as K_cp / K_pp. Ratings run from 1 to 9."""
    every = np.array(list(permutations(range(len(ITEMS)), 2)))
    premise, conclusion = rng.choice(every, 60, replace=False).T
    cases = pd.DataFrame({"premise1": np.take(ITEMS, premise), "conclusion": np.take(ITEMS, conclusion)})
    strengths = kernels[:, conclusion, premise] / kernels[:, premise, premise]
    scores = (strengths - strengths.mean()) / strengths.std() + rng.normal(0, RATING_NOISE, strengths.shape)
    return _by_person(cases, np.clip(np.round(5 + 1.3 * scores), 1, 9), "rating", "adult ")
