"""The square law's figures."""

import numpy as np

from cogfit.analyses.panels import EXTENSION_COLOR, RIVAL_COLOR, THEORY_COLOR
from cogfit.analyses.square_law import wording
from cogfit.analyses.square_law.wording import Outcome
from cogfit.analyses.strata import pair_title
from cogfit.results import Chart, Estimates, Line, Panel, Points, Rule


def charts(outcome: Outcome) -> tuple[Chart, ...]:
    """Without a common exponent, the modes say more than the spectra do, and come first."""
    both = _spectra(outcome), _modes(outcome)
    if np.isnan(outcome.law.sharing.estimate):
        return both[:1]
    return both[::-1] if outcome.law.reasons else both


def _modes(outcome: Outcome) -> Chart:
    modes = [mode for mode in outcome.law.evidence.modes if mode.side == "behavioral"]
    x = np.array([mode.number for mode in modes], dtype=float)
    y, low, high = np.array([mode.behavioral for mode in modes]).T
    layers = (
        Rule(axis="y", at=0),
        Line(x=x, y=[m.predicted for m in modes], label="the square law's prediction", color=THEORY_COLOR),
        Line(x=x, y=[m.neural for m in modes], label="brain", color=RIVAL_COLOR, style="dashed"),
        Points(x=x, y=y, low=low, high=high, label="behaviour", color=EXTENSION_COLOR),
    )
    title = pair_title(outcome.keys)
    panel = Panel(layers=layers, title=title, xlabel="behavioural mode", ylabel="strength", whole_x=True)
    return Chart(name=f"modes of {title}", caption=wording.MODES_CHART, panels=(panel,))


def _spectra(outcome: Outcome) -> Chart:
    estimate, low, high = np.array([evidence.advantage for evidence in outcome.readings.values()]).T
    readings = Panel(
        layers=(
            Rule(axis="x", at=0),
            Estimates(names=list(outcome.readings), estimate=estimate, low=low, high=high),
        ),
        title="Other readings" + (" (no exponent follows)" if outcome.law.reasons else ""),
        xlabel="held-out R², square − linear",
    )
    panels = (*_spectra_panels(outcome), readings)
    return Chart(name=f"spectra of {pair_title(outcome.keys)}", caption=wording.CHART, panels=panels)


def _spectra_panels(outcome: Outcome) -> list[Panel]:
    """None if no mode stands above the noise on both sides."""
    spectra = outcome.law.spectra
    clear = spectra[~(spectra.neural_low <= 0) & ~(spectra.behavioral_low <= 0)]
    clear = clear[(clear.neural > 1e-4) & (clear.behavioral > 1e-4)]
    if clear.empty:
        return []
    x = np.array([min(clear.neural.min(), 0.5) / 1.15, 1.15])
    scaled, height = x / clear.neural.iloc[0], clear.behavioral.iloc[0]
    square = outcome.law.calibration.square if outcome.law.calibration else 2
    here = " on these stimuli" if outcome.law.calibration else ""
    layers = (
        Line(x=x, y=height * scaled**square, label=f"square (slope {square:.2g}{here})", color=THEORY_COLOR),
        Line(x=x, y=height * scaled, label="linear (slope 1)", color=RIVAL_COLOR, style="dashed"),
        Points(
            x=clear.neural.to_numpy(),
            y=clear.behavioral.to_numpy(),
            low=clear.behavioral_low.to_numpy(),
            high=clear.behavioral_high.to_numpy(),
            names=[str(mode) for mode in clear["mode"]],
            color=EXTENSION_COLOR,
        ),
    )
    labels = {
        "xlabel": "neural strength",
        "ylabel": "behavioural strength",
        "title": pair_title(outcome.keys),
    }
    return [Panel(layers=layers, xlog=True, ylog=True, **labels)]
