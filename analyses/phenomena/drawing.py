"""What the figures share."""

import numpy as np

from cogfit.results import Chart, Line, Panel, Points

RATE = 0.002
TAU = 1 / RATE
A0 = 64 * 0.001**2 / 2
"""Nσ²/2, for the simulator's 64 hidden units and initial weights of SD 0.001."""


def overlay(x, theory, simulated, labels=(), every=3):
    """Each column of `theory` as a line, under the same column of `simulated` as points."""
    layers = []
    for k, (line, dots) in enumerate(zip(np.transpose(theory), np.transpose(simulated), strict=True)):
        layers.append(Line(x=x, y=line, color=k, label=labels[k] if len(labels) else ""))
        layers.append(Points(x=x[::every], y=dots[::every], color=k))
    return layers


def agreement(theory, simulated, names=()):
    """Simulated against predicted values, over the line of equality."""
    ends = [np.min(theory), np.max(theory)]
    return [Line(x=ends, y=ends, color=None), Points(x=np.ravel(theory), y=np.ravel(simulated), names=names)]


def panel(layers, title, xlabel, ylabel, **options):
    return Panel(layers=tuple(layers), title=title, xlabel=xlabel, ylabel=ylabel, **options)


def chart(*panels, columns=2):
    return Chart(name="", caption="", panels=panels, columns=columns)


def crossing(times, courses, levels):
    """When each column of `courses` (times, columns) first reaches its level."""
    rising = np.maximum.accumulate(courses, axis=0).T
    return np.array([np.interp(level, course, times) for course, level in zip(rising, levels, strict=True)])


def print_table(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |")
    print()
