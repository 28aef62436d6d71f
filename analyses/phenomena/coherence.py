"""Recovery of planted categories in tables of 1000 items × 1600 features."""

import numpy as np
from scipy.linalg import eigh

from cogfit import theory
from cogfit.results import Line, Points, Rule

from .drawing import chart, panel, print_table

SHAPE, DRAWS = (1000, 1600), 10
SETTINGS = (  # K_o, K_f, p, q
    (20, 30, 0.2, 0.1),
    (100, 100, 0.55, 0.5),
    (40, 40, 0.4, 0.2),
    (50, 100, 0.2, 0.1),
    (30, 60, 0.55, 0.3),
    (60, 80, 0.25, 0.1),
    (40, 100, 0.5, 0.2),
    (50, 100, 0.33, 0.1),
    (200, 300, 0.61, 0.5),
    (80, 50, 0.7, 0.3),
    (100, 160, 0.1, 0.3),
    (40, 200, 0.5, 0.2),
    (200, 80, 0.3, 0.1),
    (50, 50, 0.9, 0.2),
    (300, 400, 0.2, 0.1),
    (100, 160, 0.4, 0.1),
    (60, 120, 0.95, 0.15),
)


def overlaps(v, u, block):
    """Squared cosines with the category's indicators, over items and over features."""
    return [x[:size].sum() ** 2 / (size * x @ x) for x, size in zip((v, u), block, strict=True)]


def top_mode(table):
    v = eigh(table @ table.T, subset_by_index=[len(table) - 1] * 2)[1][:, 0]
    return v, v @ table


def trained_mode(table, q, rng):
    """The weights of a network with one hidden unit, after full-batch descent."""
    rate = 0.2 / np.sqrt(q * (1 - q) * sum(SHAPE) * 10)
    first, second = theory.train(table, [600], rng, hidden=1, rate=rate, method="batch").weights
    return first.ravel(), second.ravel()


def coherence(rng):
    found, trained = [], {}
    for items, features, p, q in SETTINGS:
        block = items, features
        c = theory.planted_coherence(SHAPE, block, p, q)
        draws = []
        for _ in range(DRAWS):
            table = theory.planted_category(SHAPE, block, p, q, rng) - q
            draws.append(overlaps(*top_mode(table), block))
        found.append([c, *np.mean(draws, axis=0), *theory.category_recovery(c, SHAPE)])
        if 2 <= c <= 6:
            trained[c] = overlaps(*trained_mode(table, q, rng), block)
    found = np.array(found)
    rows = [
        [*SETTINGS[k], f"{found[k, 0]:.2f}", *(f"{x:.3f}" for x in found[k, [1, 3, 2, 4]])]
        for k in np.argsort(found[:, 0])
    ]
    print_table(["K_o", "K_f", "p", "q", "C", "items", "curve", "features", "curve"], rows)
    strong, weak = found[found[:, 0] >= 2], found[found[:, 0] <= 0.5]
    print(f"C ≥ 2 ({len(strong)} settings): largest gap {np.abs(strong[:, 1:3] - strong[:, 3:]).max():.3f}")
    print(f"C ≤ 0.5 ({len(weak)} settings): largest overlap {weak[:, 1:3].max():.3f}\n")
    curve, panels = np.geomspace(0.04, 35, 300), []
    for side, title in enumerate(("Over items", "Over features")):
        layers = [
            Line(x=curve, y=theory.category_recovery(curve, SHAPE)[side], color=None, label="theory"),
            Rule(axis="x", at=1),
            Points(x=found[:, 0], y=found[:, 1 + side], label=f"top mode, mean of {DRAWS} tables"),
            Points(
                x=list(trained), y=[x[side] for x in trained.values()], color=1, label="one trained network"
            ),
        ]
        panels.append(panel(layers, title, "coherence C", "squared overlap with the category", xlog=True))
    return chart(*panels)
