"""How what is learned is organized."""

import numpy as np
import pandas as pd

from cogfit import DeepLinear, theory
from cogfit.results import Heatmap, Line, Points, Rule

from .drawing import A0, TAU, agreement, chart, crossing, overlay, panel


def settled(table, rng, hidden=64):
    """A network after full-batch descent has converged on the modes that it has room for."""
    s = np.linalg.svd(table, compute_uv=False)[:hidden]
    rate = 0.2 / s[0]
    return theory.train(table, [30 / (rate * s[-1])], rng, hidden=hidden, rate=rate, method="batch")


def spectrum(rng):
    uneven = theory.Tree((0, 0, 1, 1, 1, 2, 2, 3, 3, 6, 6, 6, 8, 8, 7, 7))
    panels = []
    for tree, title in (((2, 2, 3), "A balanced tree"), (uneven, "An uneven tree")):
        closed = theory.diffusion_strengths(tree, 2000, 0.1)
        hidden = settled(theory.diffusion_tree(tree, 2000, 0.1, rng), rng, 16).layer_kernel(1)[0, 0]
        layers = overlay(
            np.arange(1, len(closed) + 1), closed[:, None], np.linalg.eigvalsh(hidden)[::-1, None], every=1
        )
        panels.append(panel(layers, title, "mode", "strength"))
    return chart(*panels)


def typicality(rng):
    table = pd.DataFrame(
        rng.random((14, 40)) < np.linspace(0.95, 0.35, 14)[:, None] * np.linspace(1, 0.2, 40)
    )
    model, everything = DeepLinear(table), table.index
    typical, prototype = model.typicality(everything, readout="mode"), model.prototype(everything)
    outputs = settled(table.to_numpy(float), rng, hidden=1).outputs()[0, 0]
    s = model.modes.s[0]
    return chart(
        panel(agreement(typical, outputs @ prototype / s), "Items", "typicality v", "output · prototype / s"),
        panel(
            agreement(prototype, typical.to_numpy() @ outputs / s),
            "Features",
            "prototype u",
            "outputs summed by typicality / s",
        ),
    )


def reordering(rng):
    chances = 0.1 + 0.6 * np.kron(np.eye(3), np.ones((20, 30)))
    table = pd.DataFrame(rng.permutation(rng.permutation(rng.random(chances.shape) < chances), axis=1))
    ordered = DeepLinear(table).reordered(modes=3)
    learned = settled(ordered.to_numpy(), rng, hidden=3).outputs()[0, 0]
    views = {
        "As given": table.to_numpy(float),
        "Reordered by V": ordered.to_numpy(),
        "Learned by 3 hidden units": learned,
    }
    panels = [
        panel([Heatmap(values=x, limits=(0, 1))], title, "features", "items") for title, x in views.items()
    ]
    return chart(*panels, columns=3)


def levels(rng):
    offsets = np.linspace(-0.3, 0.3, 25)
    basic = _level_times(offsets, [[0, q, 1, 1.8] for q in offsets], rng)
    subordinate = _level_times(offsets, [[0, 0.3, 0.3 + q, 1.8] for q in offsets], rng)
    return chart(
        panel(basic, "Basic before superordinate", "q₁ − q₀", "half-time (epochs)"),
        panel(subordinate, "Subordinate before basic", "q₂ − q₁", "half-time (epochs)"),
    )


def _level_times(offsets, similarities, rng):
    branching, epochs = (2, 2, 2), np.arange(0, 4001, 20)
    contrasts = np.array([np.repeat([1, -1] * 2**k, 4 // 2**k) for k in range(3)]) / np.sqrt(8)
    s = np.array([theory.level_strengths(branching, q)[1:] for q in similarities])
    found = np.full(s.shape, np.nan)
    for row in range(0, len(s), 4):
        outputs = theory.train(
            theory.hierarchy(branching, similarities[row]), epochs, rng, networks=4
        ).outputs()
        learned = np.einsum("li,tij,lj->tl", contrasts, outputs.mean(axis=1), contrasts)
        found[row] = crossing(epochs, learned, s[row] / 2)
    names = ["superordinate", "basic", "subordinate"]
    return [*overlay(offsets, theory.half_times(s, TAU, A0), found, names, 4), Rule(axis="x", at=0)]


def forms(rng):
    tree = theory.Form.tree((2, 2, 3))
    shapes = {
        "Clusters": (theory.Form.clusters((7, 3, 2)), (0, 1, 2)),
        "Tree": (tree, (1, 2, 3)),
        "Ordering": (theory.Form.ordering(12), (1, 2, 3)),
        "Ring": (theory.Form.ring(12), (1, 2)),
        "Cross-cutting": (theory.Form.tree((2, 6)).cross_cut([0, 0, 1, 1, 2, 2] * 2), (3, 1)),
    }
    panels = []
    for title, (form, shown) in shapes.items():
        modes = theory.decompose(form.covariance())
        hidden = settled(form.sample(10000, rng), rng, hidden=5).layer_kernel(1)[0, 0]
        learned = np.linalg.eigh(hidden)[1][:, ::-1]
        layers = []
        for color, mode in enumerate(shown):
            tied = next(learned[:, group] for group in modes.tied_groups() if mode in group)
            items, v = np.arange(1, 13), modes.v[:, mode]
            layers += [Line(x=items, y=v, color=color), Points(x=items, y=tied @ (v @ tied), color=color)]
        panels.append(panel(layers, title, "item", "loading v"))
    return chart(*panels, columns=3)
