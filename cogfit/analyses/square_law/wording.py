"""What the report says about the square law."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cogfit.analyses.phrases import effect, listed, number, p_value
from cogfit.analyses.strata import MISSING, SHARED_PEOPLE, SINGLE_RDM, pair_title, shares_people
from cogfit.fit.evidence import Evidence, LawVerdict
from cogfit.fit.sharing import MARGIN, MOST_BENT, SHARED, SURELY_SHARED, Mode
from cogfit.fit.sides import FEWEST_CORRELATED, FEWEST_ITEMS, FEWEST_PEOPLE, ITEM_GROUPS, Step
from cogfit.fit.square_law import SquareLawTest
from cogfit.results import Comparison, Keys, Verdict
from cogfit.stats.intervals import ALPHA, Interval, holm
from cogfit.stats.jackknife import Jackknife

METRIC = "held_out_r2"


@dataclass(frozen=True)
class TestedSide:
    """One side of a test. `measure` is the one that was tested, and is `unwhitened` if known to be."""

    name: str
    people: tuple[str, ...]
    measure: str
    unwhitened: bool
    steps: tuple[Step, ...]

    @property
    def pooled(self) -> bool:
        return len(self.people) < FEWEST_PEOPLE


@dataclass(frozen=True, eq=False)
class Outcome:
    """`sources` are the neural side, then the behavioural side."""

    keys: Keys
    sources: tuple[TestedSide, ...]
    items: tuple[str, ...]
    given: int
    missing: int
    features: str
    plain: Jackknife
    law: SquareLawTest
    variants: dict[str, Evidence]
    p_adjusted: float

    @property
    def verdict(self) -> LawVerdict:
        """After the correction for all the tests of the study."""
        lost = self.law.verdict in ("square", "linear") and not self.p_adjusted < ALPHA
        return "undecided" if lost else self.law.verdict

    @property
    def readings(self) -> dict[str, Evidence]:
        return {"as declared": self.law.evidence, **self.variants}

    def comparison(self) -> Comparison:
        law = self.law
        row = self.keys.comparison("square", "linear", METRIC, *law.advantage, law.p, law.evidence.dof)
        return row.model_copy(update={"p_adjusted": self.p_adjusted})


def corrected(outcomes: Sequence[Outcome]) -> list[Outcome]:
    rows = holm([outcome.comparison() for outcome in outcomes])
    return [replace(o, p_adjusted=row.p_adjusted) for o, row in zip(outcomes, rows, strict=True)]


def stance(law: SquareLawTest, verdict: LawVerdict) -> int:
    """1 if the data support the law, −1 if they contradict it, and 0 if they cannot tell."""
    if law.modes_differ or (verdict in ("linear", "neither") and not law.inconclusive):
        return -1
    return int(verdict == "square")


STEPS = "The steps of the test in each block, group and time"
READINGS = "Other readings of the same numbers (uncalibrated, and not corrected for repetition)"
SPECTRA = "Strengths along the behavioural modes of other people, above the noise floor."
MODES = "Each mode's strength as a share of the strongest, what the law predicts, and the items at its ends"
CHART = (
    "Left: the strength of each behavioural mode in the brain and in held-out behaviour, above the noise "
    "floor and as a share of the largest, with 95% intervals. Modes lost in noise are left out, and weak "
    "ones drift towards slope 1, which the test allows for. Right: the advantage of square if the measure "
    "or the centring were otherwise."
)
MODES_CHART = (
    "The strength of each behavioural mode in held-out people, with 95% intervals, beside its strength in "
    "the brain and what the square law predicts from that. All are shares of the strongest mode."
)
OPENINGS = {
    1: "In {}, the square law is supported",
    -1: "In {}, the square law is contradicted",
    0: "No verdict on the square law from {}",
}
CLAIMS = {
    "square": "the square predicts held-out behaviour better than a line, as the theory says",
    "linear": "a line predicts held-out behaviour better than the square",
    "undecided": "the data cannot tell it from a linear relation",
}
INCONCLUSIVE = {
    "scale": "A rating scale that compresses would make a true square look like this, and its curve cannot "
    f"be fitted: that needs {FEWEST_ITEMS} or more items.",
    "lengths": "The items are all about equally distinctive in behaviour, and not in the brain. People who "
    "judge by cosines would make a true square look like this.",
    "stimuli": "Stimuli that are only a part of what people know can make a true square look like this. A "
    "feature table of the whole domain would decide it.",
}


def findings(name: str, outcomes: Sequence[Outcome]) -> tuple[str, ...]:
    if len(outcomes) == 1:
        return _verdict(outcomes[0]), *_further(outcomes[0])
    if len(outcomes) <= 3:
        return tuple(map(_verdict, outcomes))
    count = Counter(stance(outcome.law, outcome.verdict) for outcome in outcomes)
    return (
        f"Of {len(outcomes)} tests of the square law on {name}, {count[1]} support it, {count[-1]} "
        f"contradict it and {count[0]} cannot tell.",
    )


def judged(outcome: Outcome) -> Verdict:
    question, law = "Is behavioural similarity the square of neural similarity?", outcome.law
    quantity = ("mode sharing", law.sharing) if law.reasons else ("exponent", law.exponent)
    counts = len(outcome.items), outcome.given
    return outcome.keys.judged(
        "square", question, stance(law, outcome.verdict), _verdict(outcome), counts, *quantity
    )


def _verdict(outcome: Outcome) -> str:
    law, verdict = outcome.law, outcome.verdict
    opening = OPENINGS[stance(law, verdict)].format(pair_title(outcome.keys))
    if law.modes_differ:
        return f"{opening}: {_differences(outcome)}"
    if law.reasons:
        return f"{opening}: {_why_withheld(outcome)}. {_what_would_decide(outcome)}"
    if verdict == "neither":
        size = effect(*law.exponent) if law.evidence.narrow else "poorly held"
        text = f"{opening}: the exponent is {size}, and its interval excludes both 1 and 2."
    else:
        gain = f"R² of square − linear {effect(*law.advantage)}, corrected {p_value(outcome.p_adjusted)}"
        text = f"{opening}: {CLAIMS[verdict]}, with {gain}. {_exponent(outcome)}"
    if verdict == "undecided":
        return f"{text} {_what_would_decide(outcome)}"
    if law.inconclusive:
        return f"{text} {INCONCLUSIVE[law.inconclusive]}"
    if law.evidence.exponent.high < 2:
        straightened = "curve" in outcome.sources[1].steps
        done = "the curve that was fitted may not undo it all" if straightened else "no curve was allowed for"
        return f"{text} A response scale that compresses lowers the exponent, and {done}."
    return text


def ends(mode: Mode, items: Sequence[str], count: int) -> tuple[list[str], list[str]]:
    """The items that load most on a mode, and those that load most the other way."""
    order = np.argsort(np.round(mode.loadings, 9), kind="stable")
    count = min(count, len(items) // 3)
    return [items[k] for k in order[::-1][:count]], [items[k] for k in order[:count]]


def _differences(outcome: Outcome) -> str:
    law = outcome.law
    claim = (
        "brain and behaviour do not share their modes" if law.evidence.unshared else "modes leave its line"
    )
    named = [mode for mode in law.evidence.modes if (mode.departs if law.evidence.unshared else mode.stray)]
    named.sort(key=lambda mode: -abs(mode.behavioral.estimate - mode.predicted))
    sentences = [f"{claim}. Sharing is {effect(*law.sharing)}, where the law requires 1."]
    for mode in named[:2]:
        high, low = (listed([f"“{item}”" for item in end]) for end in ends(mode, outcome.items, 3))
        whose = "Neural" if mode.side == "neural" else "Behavioural"
        seen = mode.behavioral
        strength = effect(*seen) if seen.high - seen.low > 0.005 else number(seen.estimate)
        sentences.append(
            f"{whose} mode {mode.number} ({high} against {low}) has strength {strength} in behaviour, where "
            f"the brain predicts {number(mode.predicted)}."
        )
    return " ".join(sentences)


def _why_withheld(outcome: Outcome) -> str:
    law = outcome.law
    if law.limitations:
        return "; ".join(law.limitations)
    silent = [s.name for s, quiet in zip(outcome.sources, law.evidence.sharing.silent, strict=True) if quiet]
    if silent:
        return f"no geometry is reliably common to the people of {listed(silent)}"
    if np.isnan(law.sharing.estimate):
        return "a side has no geometry that stands out from its noise"
    if law.sharing.high < SHARED and len(outcome.items) < FEWEST_ITEMS:
        return f"their sharing of modes is only {effect(*law.sharing)}, which a curved scale could cause"
    if law.sharing.high < SHARED:
        own = 1 - (max(law.sharing.high, 0) / SHARED) ** 2
        return (
            f"their sharing of modes is only {effect(*law.sharing)}, which contradicts the law unless "
            f"{own:.0%} or more of the pooled geometry is peculiar to that sample"
        )
    return (
        f"their sharing of modes, {effect(*law.sharing)}, is shown neither to reach {SHARED} nor to miss it"
    )


def _what_would_decide(outcome: Outcome) -> str:
    law, neural = outcome.law, outcome.sources[0]
    pooled = [source.name for source in outcome.sources if source.pooled]
    needs = [f"individual RDMs of {FEWEST_PEOPLE} or more people for {listed(pooled)}"] if pooled else []
    correlated = any(source.measure == "correlation_distance" for source in outcome.sources)
    if len(outcome.items) < (fewest := FEWEST_CORRELATED if correlated else FEWEST_ITEMS):
        needs.append(f"{fewest} or more items")
    elif law.limitations:
        needs.append("distances between the patterns themselves, with every pair from several people")
    elif not law.reasons and not law.evidence.graded:
        needs.append("stimuli whose neural modes differ clearly in strength")
    elif not pooled:
        needs += _more_people(outcome)
    if neural.measure != "crossnobis" and not law.limitations and (pooled or not needs):
        needs.append(f"crossnobis distances for {neural.name}")
    return f"Deciding it calls for {', and '.join(needs or ['more items'])}."


def _more_people(outcome: Outcome) -> list[str]:
    """Errors that come from people shrink as 1/√n. Nothing if the others are too large by themselves."""
    law = outcome.law
    if np.isnan(law.sharing.estimate):
        return ["more or longer measurements"]
    if law.reasons:
        gap = abs(law.sharing.estimate - SHARED)
        gap = max(gap, law.sharing.estimate - SURELY_SHARED) if law.sharing.estimate >= SHARED else gap
        wanted, fixed = (gap / (law.sharing.high - law.sharing.estimate)) ** 2, 0.0
    else:
        _, low, high = law.evidence.exponent
        wanted, fixed = (np.log(2) / np.log(high / max(low, 1e-9))) ** 2, law.evidence.fixed_share
    if not wanted > fixed:
        return []
    factor = max((1 - fixed) / (wanted - fixed), 1.5)
    counts = (f"{math.ceil(factor * len(source.people))} for {source.name}" for source in outcome.sources)
    return [f"more people: about {' and '.join(counts)}"] if factor <= 20 else []


def why_unidentified(law: SquareLawTest) -> str:
    if law.reasons:
        return "the modes differ" if law.modes_differ else "these data allow no verdict"
    return "its interval is too wide" if law.evidence.graded else "the neural modes are too alike in strength"


def _exponent(outcome: Outcome) -> str:
    if np.isnan(outcome.law.exponent.estimate):
        return f"The exponent is not identified: {why_unidentified(outcome.law)}."
    return f"The exponent is {effect(*outcome.law.exponent)}."


def _further(outcome: Outcome) -> list[str]:
    """What the verdict's own sentence leaves unsaid."""
    law, found = outcome.law, []
    if law.calibration and np.isfinite(law.uncalibrated_exponent.estimate):
        found.append(
            f"Without calibration by “{outcome.features}” it is {effect(*law.uncalibrated_exponent)}."
        )
    if law.table_fault and not law.reasons:
        found.append(f"It is not calibrated, because “{outcome.features}” {law.table_fault}.")
    if np.isfinite(law.sharing.estimate) and law.limitations:
        found.append(f"Their sharing of modes is {effect(*law.sharing)}, where the law requires 1.")
    if np.isfinite(law.exponent.estimate) and not np.isnan(law.imbalance.estimate):
        found.append(_imbalance(law.imbalance))
    return found


def _imbalance(imbalance: Interval) -> str:
    if np.isinf(imbalance.low):
        return "No imbalance between the layers explains an exponent below 1."
    bounded = np.isfinite(imbalance.high)
    size = effect(*imbalance) if bounded else f"at least {number(imbalance.low)}"
    return f"The layers' imbalance λ is {size} times the strongest neural mode, where the law has 0."


VOXELS = (
    "The test takes the channels to see all modes alike. Voxels that favour coarse modes make a true square "
    "look linear, and these data cannot reveal that."
)
WHITENED = (
    "If the distances of {} were whitened by the noise covariance, a true exponent of 1 can come out near 2. "
    "Give unwhitened distances, or the images."
)
STEP_CAVEATS = {
    "lengths": "The items' lengths in {} were restored by taking all items to be equally noisy. If whole "
    "categories differ in noise or in what is peculiar to their items, the exponent comes out too low.",
    "diagonal": "The diagonal of {} was restored from its leading modes. If the values are correlations, "
    "give 1 − r as correlation distances instead.",
    "curve": "The response scale of {} was straightened by a fitted curve, which takes a few modes to carry "
    "the judgments.",
    "item noise": "Some items of {} are noisier than others, so the diagonal of its kernel was evened out.",
}
POOLED = (
    "{} is pooled, so its noise is read from its spectrum and intervals are over items. They say nothing of "
    "how people differ."
)


def caveats(outcomes: Sequence[Outcome]) -> tuple[str, ...]:
    plain = (
        "pearson, spearman and pearson_of_means are ordinary RSA scores and settle nothing: noise in the "
        "brain data and a small set of stimuli both favour square, and correlation distance can favour "
        "linear."
    )
    return tuple(dict.fromkeys([*(caveat for outcome in outcomes for caveat in _caveats(outcome)), plain]))


def _caveats(outcome: Outcome) -> list[str]:
    law, keys, neural = outcome.law, outcome.keys, outcome.sources[0]
    found = [] if law.limitations else [VOXELS]
    if not law.limitations and not neural.unwhitened:
        found.append(WHITENED.format(neural.name))
    for source in outcome.sources:
        found += [STEP_CAVEATS[step].format(source.name) for step in source.steps]
        if source.pooled:
            found.append((POOLED if len(outcome.items) >= FEWEST_ITEMS else SINGLE_RDM).format(source.name))
    if shares_people(*(source.people for source in outcome.sources)):
        found.append(SHARED_PEOPLE.format(pair_title(keys)))
    if outcome.missing:
        found.append(MISSING.format(pair_title(keys), outcome.missing))
    sound = [name for name, other in outcome.variants.items() if not (other.unshared or other.stray)]
    if law.modes_differ and sound:
        found.append(
            f"In {pair_title(keys)}, the modes are not shown to differ under these readings: "
            f"{'; '.join(sound)}."
        )
    if law.reasons:
        return found
    if law.calibration is None:
        lower = "" if neural.measure == "crossnobis" else ", and lower if weak modes pass for noise"
        why = f"“{outcome.features}” {law.table_fault}" if outcome.features else "no feature table was used"
        found.append(
            "A true exponent of 2 can come out higher if the stimuli are only a part of what people "
            f"know{lower}. A true 1 is not affected. The test was not calibrated, because {why}."
        )
    else:
        found.append(
            f"The test takes “{outcome.features}” as a sample of all that people know, and their learning as "
            "over."
        )
    if "curve" not in outcome.sources[1].steps:
        found.append(
            "Judgments are taken at face value. A response scale that saturates lowers the exponent."
        )
    if law.evidence.scattered:
        found.append(f"In {pair_title(keys)}, modes stray from any one power. The intervals allow for that.")
    if differing := [name for name, other in outcome.variants.items() if other.verdict != law.verdict]:
        found.append(
            f"The verdict on {pair_title(keys)} changes under these readings: {'; '.join(differing)}."
        )
    return found


STEP_METHODS = {
    "lengths": "Items' lengths in {} were restored by factor analysis, assuming equal noise over items.",
    "diagonal": "The diagonal of {} was restored by factor analysis.",
    "curve": "Responses in {} were linearised by a monotone curve, fitted with a low-rank model.",
    "item noise": "Differences between items' noise in {} were removed by factor analysis.",
}


def methods(outcomes: Sequence[Outcome]) -> str:
    first = outcomes[0]
    sides = [
        f"{source.name} ({source.measure.replace('_', ' ')}, n = "
        f"{max(len(outcome.sources[side].people) for outcome in outcomes)})"
        for side, source in enumerate(first.sources)
    ]
    items = "–".join(map(str, sorted({pick(len(o.items) for o in outcomes) for pick in (min, max)})))
    sources = [source for outcome in outcomes for source in outcome.sources]
    text = [
        f"The RDMs of {sides[0]} and {sides[1]} over {items} items were converted to squared distances, "
        "averaged over sessions and double-centred.",
        *(
            f"Unwhitened distances between the patterns of {s.name} were used."
            for s in sources
            if s.unwhitened
        ),
        *(STEP_METHODS[step].format(source.name) for source in sources for step in source.steps),
        "Mode sharing was the correlation of the two kernels, corrected for noise by products of different "
        "people's kernels, as a share of the most that their spectra allow; an exponent needed it to reach "
        f"{SHARED} with an interval above {SURELY_SHARED}. Behavioural modes were taken from some people, "
        "and their strengths in the others were predicted from the neural kernel, its square (again from "
        "products of different people), a free power, or the square plus λ times the kernel. Modes "
        f"contradicted the law if the interval of sharing lay below {SHARED}, or if one missed every "
        f"exponent from 1 to {MOST_BENT:g} by over {MARGIN} of the strongest mode (Bonferroni over modes). "
        "Intervals are from a jackknife over the people of both groups, widened for any restoration and any "
        "scatter of modes about the power. P-values of square against linear were corrected by Holm's "
        "method.",
    ]
    if any(source.pooled for source in sources) and len(first.items) >= FEWEST_ITEMS:
        text.append(f"With a pooled RDM, the jackknife also left out each of {ITEM_GROUPS} groups of items.")
    if squares := [number(o.law.calibration.square) for o in outcomes if o.law.calibration]:
        text.append(
            f"Exact kernels from {first.features or 'the features'} showed a true exponent of 2 as "
            f"{', '.join(dict.fromkeys(squares))} on these stimuli. The test was calibrated to that, with a "
            "jackknife over features."
        )
    return " ".join(dict.fromkeys(text))
