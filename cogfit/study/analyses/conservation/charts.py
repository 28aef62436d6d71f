"""The figures of conservation."""

import numpy as np

from cogfit.fit.conservation import Conservation
from cogfit.results import Chart, Estimates, Keys, Line, Panel, Points, Rule
from cogfit.study.analyses.conservation.wording import Overall
from cogfit.study.pairing import title


def overall_chart(across: str, overall: Overall) -> Chart:
    panels = []
    for metric, label in (("pearson", "r between two people"), ("relative", "r relative to reliability")):
        if cases := [
            (title(keys), *found[metric]) for keys, found in overall if np.isfinite(found[metric][0])
        ]:
            names, estimate, low, high = zip(*cases, strict=True)
            rule = Rule(axis="x", at=float(metric == "relative"))
            layers = rule, Estimates(names=names, estimate=estimate, low=low, high=high)
            panels.append(Panel(layers=layers, xlabel=label))
    caption = "Agreement with 95% intervals. Relative to reliability, 1 means that only noise differs."
    return Chart(name=f"agreement across {across}", caption=caption, panels=tuple(panels))


def mode_panel(keys: Keys, result: Conservation) -> Panel:
    modes, layers = result.modes(), list[Line | Points | Rule]([Rule(axis="y", at=0)])
    labels = (f"{result.modes_of}, held out", "the other set" if keys.reference else "other people")
    for color, (name, label) in enumerate(zip(("strength", "strength_elsewhere"), labels, strict=True)):
        if modes[name].notna().any():
            y, low, high = (modes[name + end].to_numpy() for end in ("", "_low", "_high"))
            x = modes["mode"].to_numpy() + 0.16 * color - 0.08
            layers.append(Points(x=x, y=y, low=low, high=high, label=label, color=color))
    return Panel(layers=tuple(layers), title=title(keys), xlabel="mode", ylabel="strength", whole_x=True)
