"""How learning unfolds."""

import numpy as np

from cogfit import DeepLinear, ShallowLinear, theory
from cogfit.results import Line, Points
from cogfit.theory.dynamics import transition_times
from cogfit.theory.layout import flatten
from cogfit.theory.weights import aligned_weights

from .drawing import A0, RATE, TAU, chart, crossing, overlay, panel, print_table

MODES = [f"mode {k}" for k in range(1, 5)]


def learned_strengths(modes, run):
    """(times, networks, modes)."""
    return np.diagonal(theory.coupling(modes, run.outputs()), axis1=-2, axis2=-1)


def aligned_flow(table, modes, times, a0, depth, rng):
    start = aligned_weights(modes, a0, modes.rank, rng, depth)
    return learned_strengths(modes, theory.train(table, times, rng, rate=1, method="flow", weights=start))[
        :, 0
    ]


def trajectories(rng):
    table = theory.four_items()
    modes, panels, rows = theory.decompose(table), [], []
    for depth, end in ((1, 5), (2, 7), (3, 14), (4, 24)):
        times = np.linspace(0, end, 151)
        closed = theory.deep_strengths(modes.s, times[:, None], 1, 1e-3, depth)
        flow = aligned_flow(table, modes, times, 1e-3, depth, rng)
        panels.append(panel(overlay(times, closed, flow, MODES, 4), f"Depth {depth}", "t / τ", "strength a"))
        rows.append([depth, f"{np.abs(closed - flow).max() / flow.max():.0e}"])
    print_table(["depth", "largest gap to gradient flow, over the largest strength"], rows)
    return chart(*panels)


def stages(rng):
    v, _, u = np.linalg.svd(rng.normal(size=(8, 12)), full_matrices=False)
    table = v[:, :5] * [5.0, 3.3, 2.2, 1.5, 1.0] @ u[:5]
    modes, epochs = theory.decompose(table), np.arange(0, 3600, 10)
    halves, rows = [], []
    for color, (name, depth, a0) in enumerate((("shallow", 1, 0), ("deep", 2, A0))):
        run = theory.train(table, epochs, rng, networks=20, depth=depth, rate=RATE)
        found = np.array(
            [crossing(epochs, a, modes.s / 2) for a in learned_strengths(modes, run).swapaxes(0, 1)]
        )
        s = np.geomspace(0.9, 5.5, 50)
        halves.append(Line(x=s, y=theory.half_times(s, TAU, a0, depth), color=color, label=name))
        halves.append(Points(x=np.tile(modes.s, len(found)), y=found.ravel(), color=color))
        if depth == 2:
            a0 = np.diagonal(theory.initial_coupling(modes, *(w[0] for w in run.weights)), axis1=1, axis2=2)
        errors = np.abs(theory.half_times(modes.s, TAU, a0, depth) / found - 1)
        rows.append([name, f"{np.median(errors):.1%}", f"{errors.max():.1%}"])
    print_table(["network", "median error of the half-times", "largest"], rows)
    return chart(
        panel(halves, "When a mode is learned", "strength s", "half-time (epochs)", xlog=True, ylog=True),
        panel(
            _sharpness(rng),
            "How sharp its stage is",
            "a0 / s",
            "10–90% time over half-time",
            xlog=True,
            ylog=True,
        ),
    )


def _sharpness(rng):
    table, starts, depths = np.ones((1, 1)), np.geomspace(1e-6, 1e-2, 9), (1, 2, 3)
    closed, flow = np.empty((2, len(starts), len(depths)))
    for row, column in np.ndindex(closed.shape):
        a0, depth = starts[row], depths[column]
        half = theory.half_times(1, 1, a0, depth)
        closed[row, column] = transition_times(1, 1, a0, depth) / half
        times = np.linspace(0, half + 5, 4000)
        course = aligned_flow(table, theory.decompose(table), times, a0, depth, rng)
        early, middle, late = crossing(times, np.tile(course, 3), (0.1, 0.5, 0.9))
        flow[row, column] = (late - early) / middle
    return overlay(starts, closed, flow, ["shallow", "deep", "three layers"], 1)


def decoupling(rng):
    table, epochs = theory.four_items(), np.arange(0, 4001, 25)
    modes = theory.decompose(table)
    run = theory.train(table, epochs, rng, hidden=16, sd=0.003, rate=RATE)
    start = theory.initial_coupling(modes, run.weights[0][0, 0], run.weights[1][0, 0])
    closed = theory.coupling_over_time(modes.s, epochs, TAU, start)
    found = theory.coupling(modes, run.outputs()[:, 0])
    on, (above, below) = np.arange(4), np.triu_indices(4, 1)
    pairs = [f"modes {a + 1}, {b + 1}" for a, b in zip(above, below, strict=True)]
    off = overlay(epochs, closed[:, above, below], found[:, above, below], pairs)
    return chart(
        panel(
            overlay(epochs, closed[:, on, on], found[:, on, on], MODES), "Diagonal terms", "epochs", "UᵀW²W¹V"
        ),
        panel(off, "Off-diagonal terms", "epochs", "UᵀW²W¹V"),
    )


def differentiation(rng):
    table, epochs = theory.eight_items(), np.arange(0, 4001, 25)
    model = DeepLinear(table, TAU, A0)
    closed = np.array([model.hidden_representations(t) for t in epochs])
    hidden = theory.train(table, epochs, rng, rate=RATE).activity(1)[:, 0]
    left, _, right = np.linalg.svd(hidden[-1].T @ closed[-1], full_matrices=False)
    found, paths = np.split(flatten(np.concatenate([hidden @ left @ right, closed])), 2)
    layers = []
    for k, item in enumerate(table.index):
        layers.append(Line(x=paths[:, k, 0], y=paths[:, k, 1], color=k // 2))
        layers.append(Points(x=found[::5, k, 0], y=found[::5, k, 1], color=k // 2))
        layers.append(Points(x=paths[-1:, k, 0], y=paths[-1:, k, 1], names=[item], color=k // 2))
    return chart(panel(layers, "Items part in stages", "dimension 1", "dimension 2"))


def nonlinear(rng):
    table, epochs = theory.balanced_tree((2, 2, 2)), np.arange(0, 1201, 10)
    modes, panels = theory.decompose(table), []
    groups = modes.tied_groups()
    closed = theory.deep_strengths(modes.s, epochs[:, None], 100, 32 * 0.003**2 / 2) / modes.s
    for activation in ("tanh", "relu"):
        run = theory.train(
            table, epochs, rng, networks=5, hidden=32, sd=0.003, rate=0.01, activation=activation
        )
        found = learned_strengths(modes, run).mean(axis=1) / modes.s
        levels = [np.column_stack([x[:, group].mean(axis=1) for group in groups]) for x in (closed, found)]
        layers = overlay(epochs, *levels, ["what all share", "halves", "quarters", "single items"], 2)
        panels.append(panel(layers, f"{activation} units, and the linear theory", "epochs", "share learned"))
    return chart(*panels)


def illusions(rng):
    table, epochs = theory.eight_items(), np.arange(0, 3001, 25)
    deep, shallow = DeepLinear(table, TAU, A0), ShallowLinear(table, TAU)
    cells = [("sparrow", "swims"), ("penguin", "has fins"), ("penguin", "flies"), ("sparrow", "flies")]
    rows, columns = (
        table.index.get_indexer([c[0] for c in cells]),
        table.columns.get_indexer([c[1] for c in cells]),
    )
    panels = []
    for model, title in ((deep, "Deep"), (shallow, "Shallow")):
        closed = model.modes.outputs(model.strengths(epochs))[:, rows, columns]
        found = theory.train(table, epochs, rng, depth=model.depth, rate=RATE).outputs()[:, 0, rows, columns]
        panels.append(
            panel(overlay(epochs, closed, found, [" ".join(c) for c in cells]), title, "epochs", "output")
        )
    return chart(*panels)
