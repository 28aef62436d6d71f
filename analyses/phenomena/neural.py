"""What the hidden units look like."""

import numpy as np

from cogfit import DeepLinear, theory
from cogfit.results import Heatmap, Line, Points

from .drawing import A0, RATE, TAU, agreement, chart, overlay, panel

STARTS = {"Small initial weights": 0.001, "Large initial weights": 0.3}


def trained(sd, rng):
    return theory.train(theory.eight_items(), [6000], rng, networks=5, hidden=24, sd=sd, rate=RATE)


def weights(rng):
    table, epochs = theory.four_items(), np.arange(0, 4001, 25)
    model, run = DeepLinear(table, TAU, A0), theory.train(table, epochs, rng, rate=RATE)
    panels = []
    for layer, name in enumerate(("W¹", "W²")):
        closed = [np.linalg.svd(model.weights(t)[layer], compute_uv=False) for t in epochs]
        found = np.linalg.svd(run.weights[layer][:, 0], compute_uv=False)[:, :4]
        panels.append(
            panel(overlay(epochs, closed, found), f"{name} against √a", "epochs", "singular values")
        )
    return chart(*panels)


def conservation(rng):
    closed, panels = DeepLinear(theory.eight_items()).hidden_similarity().to_numpy(), []
    for title, sd in STARTS.items():
        run = trained(sd, rng)
        for k, units in enumerate(run.activity(1)[0, :2], start=1):
            layer = Heatmap(values=units, diverging=True, limits=(-1.2, 1.2))
            panels.append(panel([layer], f"Network {k}", "hidden units", "items"))
        kernels = run.layer_kernel(1)[0]
        panels.append(
            panel(
                agreement(np.broadcast_to(closed, kernels.shape), kernels),
                title,
                "V S Vᵀ",
                "Σʰ of five networks",
            )
        )
    return chart(*panels, columns=3)


def square_law(rng):
    panels = []
    for title, sd in STARTS.items():
        run = trained(sd, rng)
        hidden = run.layer_kernel(1)[0]
        panels.append(
            panel(agreement(hidden @ hidden, run.output_kernel()[0]), title, "(Σʰ)²", "output similarity")
        )
    return chart(*panels)


def layers(rng):
    table = theory.eight_items()
    model, lines = DeepLinear(table, depth=4), []
    run = theory.train(table, [60000], rng, hidden=32, depth=4, sd=0.015, rate=0.01, method="batch")
    for layer in range(1, 5):
        closed = np.linalg.eigvalsh(model.hidden_similarity(layer=layer))
        found = np.linalg.eigvalsh(run.layer_kernel(layer)[0, 0])
        lines.append(Line(x=model.modes.s[::-1], y=closed, color=layer - 1, label=f"layer {layer}"))
        lines.append(Points(x=model.modes.s[::-1], y=found, color=layer - 1))
    return chart(
        panel(
            lines,
            "Four weight layers",
            "strength s",
            "eigenvalue of the layer's kernel",
            xlog=True,
            ylog=True,
        )
    )
