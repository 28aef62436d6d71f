"""The square law on labelled RDMs: what the evidence is, and whether such data can bear a verdict."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cogfit.errors import InputError, warn
from cogfit.fit.jackknife import Interval
from cogfit.fit.samples import as_squared, checked
from cogfit.fit.spectra import Kernels
from cogfit.fit.square_law.calibration import UNCALIBRATED, Calibration, calibrate
from cogfit.fit.square_law.evidence import Evidence, Verdict, weigh
from cogfit.observations import Features, RDMs
from cogfit.rsa.geometry import squared_distances

FEWEST_PEOPLE, MOST_LONE_PAIRS = 3, 0.05
ITEMS_FOR_FLOOR, ITEMS_FOR_CROSSNOBIS = 12, 6
DISCARDING = {
    "correlation_distance": "holds correlation distances, which discard each item's length and can reverse "
    "the verdict (Euclidean or crossnobis distances are needed)",
    "similarity": "holds similarities, which lack each item's similarity to itself (use distances)",
}


@dataclass(frozen=True, eq=False, repr=False)
class SquareLaw:
    """The test of behaviour ∝ neural^γ. Each `Interval` is (estimate, low, high), and NaN if withheld.

    `verdict` is "square", "linear", "undecided" or "withheld", and `reasons` say why it was withheld.
    The fields are the working, and are not part of the stable interface.
    """

    evidence: Evidence
    obstacles: tuple[str, ...]
    calibration: Calibration | None

    @property
    def reasons(self) -> tuple[str, ...]:
        unshared = () if self.evidence.shared else ("the two sides are not shown to share their modes",)
        return self.obstacles + unshared

    @property
    def verdict(self) -> Verdict:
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


def fit_square_law(neural: RDMs, behavioral: RDMs, features: Features | None = None) -> SquareLaw:
    """Test Σ^ŷ = (Σ^h)² against Σ^ŷ ∝ Σ^h, on the items that the two data sets share.

    Each holds one group at one time. With `features`, the table of the whole world, the test allows for
    the stimuli being only a part of it.
    """
    if (neural.kind, behavioral.kind) == ("behavioral", "neural"):
        raise InputError(f"{neural.name!r} is behavioral. Give the neural data first.")
    law = Pair.of(*checked(neural, behavioral)).fit(features)
    if features is not None and law.calibration is None:
        warn(f"{features.name!r} lacks some stimuli or cannot tell exponents apart, so it was not used.")
    return law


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

    def fit(self, features: Features | None) -> SquareLaw:
        calibration = None if features is None else calibrate(features, self.neural.items, self.has_floor)
        evidence = weigh(self.brain, self.behaviour, self.has_floor, calibration or UNCALIBRATED)
        return SquareLaw(evidence, self._obstacles(), calibration)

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

    def _obstacles(self) -> tuple[str, ...]:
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
