"""The square law Σ^ŷ = (Σ^h)², tested so that noise in the brain data cannot confirm it."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from cogfit.arrays import Array
from cogfit.data import Features, RDMs
from cogfit.data.geometry import centred_kernel, predicted_rdm, squared_distances
from cogfit.fit.power_law import (
    ADVANTAGE,
    BOUNDS,
    LINEAR,
    LOG_EXPONENT,
    POWER,
    SQUARE,
    UNCALIBRATED,
    Calibration,
    Moments,
    calibrate,
    hidden_signal,
    profile,
    read_moments,
)
from cogfit.fit.samples import as_squared, correlations
from cogfit.fit.spectra import Kernels, between_people, directions_in, shape_products, spectrum_correlation
from cogfit.stats.intervals import Interval
from cogfit.stats.jackknife import Jackknife, jackknife, pair_mean, person_mean, ratio

LEAST_ALIKE = 0.7
"""Spectra that correlate less are mostly noise, and dividing by that would inflate the sharing."""


def mode_sharing(first: Kernels, second: Kernels) -> Jackknife:
    """[r(A, B) / r(a, b), the reliability of A, that of B].

    r(A, B) correlates the two kernels. Its norms are products of different people's kernels, so noise does
    not lower it. No two kernels with the spectra a and b correlate more than r(a, b), which they reach
    when their modes are the same (von Neumann's trace inequality). A reliability is the mean correlation
    between two people's kernels.
    """
    across = shape_products(first.values, second.values)
    own = [shape_products(side.values, side.values) for side in (first, second)]
    within = [between_people(products) for products in own]
    spectra = first.spectrum(), second.spectrum()
    directions = directions_in(spectra[0].shape[1], first.items)

    def statistic(*weights: Array) -> Array:
        signal = [pair_mean(products, w, w) for products, w in zip(within, weights, strict=True)]
        norm = np.sqrt(np.maximum(signal[0], 0) * np.maximum(signal[1], 0))
        a, b = (person_mean(spectrum, w) for spectrum, w in zip(spectra, weights, strict=True))
        most = np.fmax(spectrum_correlation(a, b, directions), LEAST_ALIKE)
        sharing = ratio(pair_mean(across, *weights), norm) / most
        whole = [person_mean(np.diag(products), w) for products, w in zip(own, weights, strict=True)]
        reliable = [ratio(s, w * (len(p) > 1)) for s, w, p in zip(signal, whole, own, strict=True)]
        return np.stack(np.broadcast_arrays(sharing, *reliable), 1)

    return jackknife(statistic, first.people, second.people)


LawVerdict = Literal["square", "linear", "undecided", "withheld"]

SHARED, SURELY_SHARED = 0.8, 0.5
"""Modes count as shared if the estimate of sharing reaches the first and its interval clears the second."""
WIDEST = 4.0
"""An exponent is identified only if the ends of its interval are within this factor."""
LEAST_DECLINE = 0.02
"""Modes of one strength fit every exponent alike, so the interval of their decline must clear this."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """`advantage` is the held-out R² of `square` less that of `linear`. `exponent` may be unidentified."""

    sharing: Interval
    reliabilities: tuple[Interval, Interval]
    explained: dict[str, Interval]
    advantage: Interval
    p: float
    exponent: Interval
    graded: bool
    narrow: bool
    scattered: bool
    spectra: pd.DataFrame

    @property
    def shared(self) -> bool:
        return self.sharing.estimate >= SHARED and self.sharing.low > SURELY_SHARED

    @property
    def identified(self) -> bool:
        return self.shared and self.graded and self.narrow

    @property
    def verdict(self) -> LawVerdict:
        """A model wins if it predicts better and the exponent's interval rules out its rival."""
        if not self.shared:
            return "withheld"
        if not self.graded:
            return "undecided"
        if self.advantage.low > 0 and self.exponent.low > 1:
            return "square"
        return "linear" if self.advantage.high < 0 and self.exponent.high < 2 else "undecided"


def weigh(
    brain: Kernels,
    behaviour: Kernels,
    has_floor: bool,
    calibration: Calibration = UNCALIBRATED,
    centred: bool = True,
) -> Evidence:
    floors = brain.floors() if has_floor else np.zeros(len(brain.people))
    moments = read_moments(brain, floors, behaviour, centred)
    # A calibration already allows for the weak modes that pass for noise.
    hidden = hidden_signal(brain) if has_floor and calibration is UNCALIBRATED else (0.0, 0.0)
    found = profile(moments, hidden, calibration.square, [brain.people, behaviour.people])
    chosen, allowed = found.floors_allowed()
    test = found.test(lambda fits: fits)
    entries = [
        Interval(*row) for row in np.c_[test.estimate[chosen], test.low[chosen], test.high[chosen]].tolist()
    ]
    apparent = entries[LOG_EXPONENT]
    ends = test.low[allowed, LOG_EXPONENT].min(), test.high[allowed, LOG_EXPONENT].max()
    exponent = np.exp(np.clip(calibration.undo([apparent.estimate, *ends]), -50, 50))
    lowest, highest = np.log(BOUNDS)
    scatter = (found.scatter[:, chosen, LOG_EXPONENT] ** 2).sum()
    sharing = mode_sharing(brain, behaviour)
    return Evidence(
        sharing=sharing[0].interval(),
        reliabilities=(sharing[1].interval(), sharing[2].interval()),
        explained={
            "square": entries[SQUARE],
            "linear": entries[LINEAR],
            "power": entries[POWER],
        },
        advantage=entries[ADVANTAGE],
        p=float(test.p[chosen, ADVANTAGE]),
        exponent=Interval(*exponent.tolist()),
        graded=jackknife(moments.decline, brain.people).interval().low > LEAST_DECLINE,
        narrow=bool(lowest < apparent.low and apparent.high < min(highest, apparent.low + np.log(WIDEST))),
        scattered=bool(scatter > max(found.fits.variance()[chosen, LOG_EXPONENT], 1e-4)),
        spectra=_spectra(moments, brain, behaviour),
    )


def _spectra(moments: Moments, brain: Kernels, behaviour: Kernels) -> pd.DataFrame:
    """Both sides' strengths along behaviour's modes, less their floors and as shares of the largest."""
    heights = moments.behaviour - behaviour.floors()[:, None]
    table: dict[str, np.ndarray] = {"mode": np.arange(1, heights.shape[1])}
    for side, values, people in (("neural", moments.first, brain), ("behavioral", heights, behaviour)):
        test = jackknife(lambda w, x=values[:, :-1]: w @ x / w.sum(1, keepdims=True), people.people).test()
        for suffix, column in (("", test.estimate), ("_low", test.low), ("_high", test.high)):
            table[side + suffix] = ratio(column, test.estimate.max())
    return pd.DataFrame(table)


FEWEST_PEOPLE, MOST_LONE_PAIRS = 3, 0.05
ITEMS_FOR_FLOOR, ITEMS_FOR_CROSSNOBIS = 12, 6
DISCARDING = {
    "correlation_distance": "holds correlation distances, which discard each item's length and can reverse "
    "the verdict (Euclidean or crossnobis distances are needed)",
    "similarity": "holds similarities, which lack each item's similarity to itself (use distances)",
}


@dataclass(frozen=True, eq=False, repr=False)
class SquareLawTest:
    """The test of behaviour ∝ neural^γ. Each `Interval` is (estimate, low, high), and NaN if withheld.

    `verdict` is "square", "linear", "undecided" or "withheld", and `reasons` say why it was withheld.
    The fields are the working, and are not part of the stable interface.
    """

    evidence: Evidence
    limitations: tuple[str, ...]
    calibration: Calibration | None

    @property
    def reasons(self) -> tuple[str, ...]:
        unshared = () if self.evidence.shared else ("the two sides are not shown to share their modes",)
        return self.limitations + unshared

    @property
    def verdict(self) -> LawVerdict:
        return "withheld" if self.reasons else self.evidence.verdict

    @property
    def sharing(self) -> Interval:
        """1 if the two sides have the same modes in the same order, and about 0 if they are unrelated."""
        return self.evidence.sharing

    @property
    def advantage(self) -> Interval:
        """The R² of held-out behavioural mode strengths under γ = 2, less that under γ = 1."""
        return Interval() if self.reasons else self.evidence.advantage

    @property
    def p(self) -> float:
        """Two-sided, for the `advantage`."""
        return np.nan if self.reasons else self.evidence.p

    @property
    def exponent(self) -> Interval:
        return self.evidence.exponent if self.evidence.identified and not self.reasons else Interval()

    @property
    def spectra(self) -> pd.DataFrame:
        """The neural and the behavioural strength of each mode, with intervals."""
        return self.evidence.spectra.copy()

    def to_frame(self) -> pd.DataFrame:
        rows = {"sharing": self.sharing, "advantage": self.advantage, "exponent": self.exponent}
        return pd.DataFrame(list(rows.values()), list(rows), ["estimate", "ci_low", "ci_high"])

    def summary(self) -> str:
        why = "".join(f"\n- {reason}" for reason in self.reasons)
        return f"Square law: {self.verdict}{why}\n{self.to_frame().round(3)}"

    def __repr__(self) -> str:
        return self.summary()


@dataclass(frozen=True, eq=False)
class Pair:
    """A neural and a behavioural sample over the same items, with their kernels."""

    neural: RDMs
    behavioral: RDMs
    brain: Kernels
    behaviour: Kernels

    @classmethod
    def of(cls, neural: RDMs, behavioral: RDMs) -> "Pair":
        return cls(neural, behavioral, Kernels.of(as_squared(neural)), Kernels.of(as_squared(behavioral)))

    @property
    def has_floor(self) -> bool:
        return self.neural.measure != "crossnobis"

    def fit(self, features: Features | None) -> SquareLawTest:
        calibration = None if features is None else calibrate(features, self.neural.items, self.has_floor)
        evidence = weigh(self.brain, self.behaviour, self.has_floor, calibration or UNCALIBRATED)
        return SquareLawTest(evidence, self._limitations(), calibration)

    def variants(self) -> dict[str, Evidence]:
        """The uncalibrated evidence under other readings of the same numbers."""
        found = {"uncentred": weigh(self.brain, self.behaviour, self.has_floor, centred=False)}
        for place, (side, rdms) in enumerate((("brain", self.neural), ("behaviour", self.behavioral))):
            if rdms.measure != "crossnobis":
                name, other = _other_reading(rdms)
                sides = [self.brain, self.behaviour]
                sides[place] = Kernels.of(as_squared(other))
                found[f"{side} as {name}"] = weigh(sides[0], sides[1], self.has_floor)
        return found

    def _limitations(self) -> tuple[str, ...]:
        found = []
        for rdms, kernels in ((self.neural, self.brain), (self.behavioral, self.behaviour)):
            if rdms.measure in DISCARDING:
                found.append(f"{rdms.name} {DISCARDING[rdms.measure]}")
            if (people := len(kernels.people)) < FEWEST_PEOPLE:
                held = "is a single RDM" if people == 1 else f"has only {people} people"
                found.append(f"{rdms.name} {held}, so its noise cannot be allowed for")
            elif (lone := np.mean((~np.isnan(rdms.by_subject().values)).sum(0) == 1)) > MOST_LONE_PAIRS:
                found.append(f"{lone:.0%} of the pairs of {rdms.name} come from one person only")
        if (items := self.brain.items) < ITEMS_FOR_CROSSNOBIS:
            found.append(f"{items} items give too few modes")
        elif self.has_floor and items < ITEMS_FOR_FLOOR:
            found.append(f"with {items} items the noise floor cannot be told from signal (use crossnobis)")
        return tuple(found)


def _other_reading(rdms: RDMs) -> tuple[str, RDMs]:
    """Distances as if they were already squared, and anything else as if it had yet to be."""
    if rdms.measure == "distance":
        return "squared", replace(rdms, measure="squared_distance")
    values = squared_distances(rdms.values, rdms.measure)
    return "unsquared", replace(rdms, values=values * np.abs(values), measure="squared_distance")


MODELS = ("square", "linear")
METRICS = ("pearson", "spearman", "pearson_of_means")


def plain_scores(neural: RDMs, behavioral: RDMs) -> Jackknife:
    """Correlations (MODELS, METRICS) of behaviour with the mean neural kernel and with its square.

    Both samples are over the same items, and are compared as squared distances.
    """
    brain, behaviour = as_squared(neural), as_squared(behavioral)

    def scores(brains: Array, raters: Array) -> Array:
        linear = person_mean(brain.values, brains)
        predicted = np.array([*map(_squared, linear), *linear])
        each = [correlations(behaviour.values, predicted, ranks) for ranks in (False, True)]
        of_means = correlations(person_mean(behaviour.values, raters), predicted)
        table = np.stack([*(person_mean(r, raters) for r in each), of_means], -1)
        by_sample = table.reshape(len(raters), len(MODELS), len(brains), -1).swapaxes(1, 2)
        return by_sample.reshape(-1, len(MODELS), len(METRICS))

    return jackknife(scores, brain.subjects, behaviour.subjects)


def _squared(distances: Array) -> Array:
    """A pair that only the person left out had takes the mean of the rest."""
    kernel = centred_kernel(np.nan_to_num(distances, nan=float(np.nanmean(distances))))
    kernel /= np.abs(kernel).max()
    return predicted_rdm(kernel @ kernel, "squared_distance")
