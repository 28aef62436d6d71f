"""The square law Σ^ŷ = (Σ^h)², tested so that noise in the brain data cannot confirm it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cogfit.arrays import Array
from cogfit.data import Features, RDMs
from cogfit.data.geometry import centred_kernel, condensed, predicted_rdm, squared_distances
from cogfit.fit.calibration import UNCALIBRATED, Calibration, calibrate
from cogfit.fit.evidence import Evidence, LawVerdict, weigh
from cogfit.fit.response_curve import is_ordinal
from cogfit.fit.samples import as_squared, correlations, from_patterns
from cogfit.fit.sharing import MOST_BENT, Sharing, mode_sharing
from cogfit.fit.sides import FEWEST_ITEMS, FEWEST_PEOPLE, UNCLEAR_CURVE_DOUBT, Side, Sides, as_measured
from cogfit.stats.intervals import Interval
from cogfit.stats.jackknife import Jackknife, jackknife, person_mean

MOST_LONE_PAIRS, ITEMS_FOR_CROSSNOBIS = 0.05, 6
ITEM_NOISE_COST, CURVE_COST = 0.02, 0.005
"""Unequal item noise, and a curved response scale, are undone if that raises the sharing by so much."""
UNSEEN_CURVE_COST = 0.05
"""The same for a curve that behaviour alone does not show, because spare modes can stand in for it."""
EVEN_LENGTHS = 0.5
"""If items' lengths vary less in behaviour than this share of the brain's, people may judge by cosines."""


@dataclass(frozen=True, eq=False, repr=False)
class SquareLawTest:
    """The test of behaviour ∝ neural^γ. Each `Interval` is (estimate, low, high), and NaN if withheld.

    `verdict` is "square", "linear", "neither", "undecided" or "withheld", and `reasons` say why it was
    withheld. The fields are the working, and are not part of the stable interface.
    """

    evidence: Evidence
    limitations: tuple[str, ...]
    calibration: Calibration | None
    uncalibrated: Evidence
    table_fault: str
    scale_unknown: bool
    lengths_lost: bool

    @property
    def reasons(self) -> tuple[str, ...]:
        if not self.evidence.shared:
            return (*self.limitations, "the two sides are not shown to share their modes")
        return (
            (*self.limitations, "some modes fit no one exponent") if self.evidence.stray else self.limitations
        )

    @property
    def verdict(self) -> LawVerdict:
        return "withheld" if self.reasons else self.evidence.verdict

    @property
    def modes_differ(self) -> bool:
        """Whether the modes contradict the law, so that no exponent is needed."""
        return not self.limitations and (self.evidence.unshared or self.evidence.stray)

    @property
    def inconclusive(self) -> str:
        """Why an exponent that is not 2 may yet come from the law: "scale", "lengths", "stimuli" or ""."""
        exponent = self.evidence.exponent
        if exponent.low > 2:
            return "stimuli" if self.calibration is None and exponent.low < MOST_BENT else ""
        if not exponent.high < 2:
            return ""
        return "scale" if self.scale_unknown else "lengths" if self.lengths_lost else ""

    @property
    def sharing(self) -> Interval:
        """1 if the two sides have the same modes in the same order, and about 0 if they are unrelated."""
        return self.evidence.sharing.interval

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
    def uncalibrated_exponent(self) -> Interval:
        """The exponent of these stimuli, as if no feature table had been given."""
        return self.uncalibrated.exponent if self.uncalibrated.identified and not self.reasons else Interval()

    @property
    def imbalance(self) -> Interval:
        """λ in Σ^ŷ = (Σ^h)² + λΣ^h, over the strongest neural mode: 0 for the law, and infinite if linear."""
        return self.evidence.imbalance if self.evidence.graded and not self.reasons else Interval()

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
    """A neural and a behavioural sample over the same items, and each made ready for the test."""

    neural: RDMs
    behavioral: RDMs
    brain: Side
    behaviour: Side

    @classmethod
    def of(cls, neural: RDMs, behavioral: RDMs) -> "Pair":
        """Sharing decides on the corrections that may do harm. It favours no exponent."""
        neural, behavioral = from_patterns(neural), from_patterns(behavioral)
        brain, behaviour = Side.of(neural), Side.of(behavioral)
        sharing = _sharing(brain, behaviour)
        plain = neural.measure in ("distance", "squared_distance") and len(neural.items) >= FEWEST_ITEMS
        if plain and sharing < 1 - ITEM_NOISE_COST:
            evened = brain.evened()
            if not (raised := _sharing(evened, behaviour)) < sharing + ITEM_NOISE_COST:
                brain, sharing = evened, raised
        ordinal = is_ordinal(behavioral.values)
        if (straight := behaviour.straightened(behavioral, ordinal)) is not None:
            if _sharing(brain, straight) > sharing + (0 if ordinal else CURVE_COST):
                behaviour = straight
            elif ordinal:
                behaviour = replace(behaviour, doubts=((UNCLEAR_CURVE_DOUBT, straight.kernels),))
        elif sharing < 1 - UNSEEN_CURVE_COST and (straight := behaviour.straightened(behavioral, True)):
            behaviour = straight if _sharing(brain, straight) > sharing + UNSEEN_CURVE_COST else behaviour
        return cls(neural, behavioral, brain, behaviour)

    @property
    def has_floor(self) -> bool:
        return self.neural.measure != "crossnobis"

    @cached_property
    def sides(self) -> Sides:
        return Sides.of(self.brain, self.behaviour)

    @cached_property
    def sharing(self) -> Sharing:
        return mode_sharing(self.sides)

    def fit(self, features: Features | None) -> SquareLawTest:
        plain = weigh(self.sides, self.sharing, self.has_floor)
        scale_unknown = len(self.neural.items) < FEWEST_ITEMS and is_ordinal(self.behavioral.values)
        lengths_lost = _unevenness(self.behaviour) < EVEN_LENGTHS * _unevenness(self.brain)
        law = SquareLawTest(plain, self._limitations(), None, plain, "", scale_unknown, lengths_lost)
        if features is None:
            return law
        found = calibrate(features, self.neural.items, self.sides, self.has_floor)
        if isinstance(found, str):
            return replace(law, table_fault=found)
        return replace(
            law, evidence=weigh(self.sides, self.sharing, self.has_floor, found), calibration=found
        )

    def variants(self) -> dict[str, Evidence]:
        """The uncalibrated evidence under other readings of the same numbers."""
        found = {"uncentred": weigh(self.sides, self.sharing, self.has_floor, UNCALIBRATED, centred=False)}
        given = ("brain", self.neural, self.brain), ("behaviour", self.behavioral, self.behaviour)
        for place, (name, rdms, side) in enumerate(given):
            readings = {"measured": rdms} if side.steps else {}
            readings |= dict([_other_reading(rdms)] if rdms.measure != "crossnobis" else [])
            for reading, other in readings.items():
                both = [self.brain, self.behaviour]
                both[place] = Side(as_measured(other))
                sides = Sides.of(*both)
                found[f"{name} as {reading}"] = weigh(sides, mode_sharing(sides), self.has_floor)
        return found

    def _limitations(self) -> tuple[str, ...]:
        found, items = [], len(self.neural.items)
        for rdms, side in ((self.neural, self.brain), (self.behavioral, self.behaviour)):
            if side.failure:
                found.append(f"{rdms.name} {side.failure}")
            if (people := len(set(rdms.subjects))) >= FEWEST_PEOPLE:
                if (lone := np.mean((~np.isnan(rdms.by_subject().values)).sum(0) == 1)) > MOST_LONE_PAIRS:
                    found.append(f"{lone:.0%} of the pairs of {rdms.name} come from one person only")
            elif items < FEWEST_ITEMS:
                held = "is a single RDM" if people == 1 else f"has only {people} people"
                found.append(f"{rdms.name} {held}, whose noise cannot be read from {items} items")
        if items < ITEMS_FOR_CROSSNOBIS:
            found.append(f"{items} items give too few modes")
        elif self.has_floor and items < FEWEST_ITEMS:
            found.append(f"with {items} items the noise floor cannot be told from signal (use crossnobis)")
        return tuple(found)


def _sharing(brain: Side, behaviour: Side) -> float:
    return mode_sharing(Sides(brain.kernels, behaviour.kernels)).interval.estimate


def _unevenness(side: Side) -> float:
    """How much the items' squared lengths vary, beside their products with each other."""
    kernel = side.kernels.values.mean(0)
    return float(np.diag(kernel).std() / (condensed(kernel).std() or 1))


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
