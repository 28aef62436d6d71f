"""What the report says about the square law."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cogfit.analyses.phrases import effect, number, p_value
from cogfit.analyses.strata import MISSING, SHARED_PEOPLE, SINGLE_RDM, pair_title, shares_people
from cogfit.fit.square_law import SHARED, SURELY_SHARED, Evidence, LawVerdict, SquareLawTest
from cogfit.results import Comparison, Keys, Verdict
from cogfit.stats.intervals import ALPHA, holm
from cogfit.stats.jackknife import Jackknife

METRIC = "held_out_r2"


@dataclass(frozen=True, eq=False)
class Outcome:
    """`people` and `measures` are those of the neural side, then of the behavioural side."""

    keys: Keys
    people: tuple[tuple[str, ...], tuple[str, ...]]
    measures: tuple[str, str]
    items: int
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
        return self.law.verdict if self.law.reasons or self.p_adjusted < ALPHA else "undecided"

    @property
    def readings(self) -> dict[str, Evidence]:
        return {"as declared": self.law.evidence, **self.variants}

    def comparison(self) -> Comparison:
        row = self.keys.comparison("square", "linear", METRIC, *self.law.advantage, self.law.p)
        return row.model_copy(update={"p_adjusted": self.p_adjusted})


def corrected(outcomes: Sequence[Outcome]) -> list[Outcome]:
    rows = holm([outcome.comparison() for outcome in outcomes])
    return [replace(o, p_adjusted=row.p_adjusted) for o, row in zip(outcomes, rows, strict=True)]


STEPS = "The three steps in each block, group and time"
READINGS = "Other readings of the same numbers (uncalibrated, and not corrected for repetition)"
SPECTRA = "Strengths along the behavioural modes of other people, above the noise floor."
CHART = (
    "Left: the strength of each behavioural mode in the brain and in held-out behaviour, above the noise "
    "floor and as a share of the largest, with 95% intervals. Modes lost in noise are left out, and weak "
    "ones drift towards slope 1, which the test allows for. Right: the advantage of square if the measure "
    "or the centring were otherwise."
)
CLAIMS = {
    "square": "the square of neural similarity predicts held-out behaviour better than neural similarity "
    "itself, as the theory says",
    "linear": "neural similarity itself predicts held-out behaviour better than its square, against "
    "the theory",
    "undecided": "the data cannot tell the square law from a linear relation",
}


def findings(name: str, outcomes: Sequence[Outcome]) -> tuple[str, ...]:
    if len(outcomes) == 1:
        return _verdict(outcomes[0]), _sharing(outcomes[0])
    if len(outcomes) <= 3:
        return tuple(map(_verdict, outcomes))
    count = Counter(outcome.verdict for outcome in outcomes)
    return (
        f"In {len(outcomes)} tests of the square law on {name}, square wins {count['square']} and linear "
        f"{count['linear']}; {count['undecided']} cannot tell, and {count['withheld']} allow no verdict.",
    )


def judged(outcome: Outcome) -> Verdict:
    question = "Is behavioural similarity the square of neural similarity?"
    sign, counts = {"square": 1, "linear": -1}.get(outcome.verdict, 0), (outcome.items, outcome.given)
    return outcome.keys.judged(
        "square", question, sign, _verdict(outcome), counts, "exponent", outcome.law.exponent
    )


def _verdict(outcome: Outcome) -> str:
    law, name = outcome.law, pair_title(outcome.keys)
    if law.reasons:
        return f"No verdict on the square law from {name}: {'; '.join(law.limitations or law.reasons)}."
    gain = f"{effect(*law.advantage)}, corrected {p_value(outcome.p_adjusted)}"
    return f"In {name}, {CLAIMS[outcome.verdict]}: R² of square − linear {gain}. {_exponent(outcome)}"


def why_unidentified(outcome: Outcome) -> str:
    if outcome.law.reasons:
        return "these data allow no verdict"
    return (
        "its interval is too wide"
        if outcome.law.evidence.graded
        else "the neural modes are too alike in strength"
    )


def _exponent(outcome: Outcome) -> str:
    exponent = outcome.law.exponent
    if np.isnan(exponent.estimate):
        return f"The exponent is not identified: {why_unidentified(outcome)}."
    excluded = [str(value) for value in (1, 2) if not exponent.low - 0.005 <= value <= exponent.high + 0.005]
    both = ", which is neither 1 nor 2" if len(excluded) == 2 else ""
    return f"The exponent is {effect(*exponent)}{both}."


def _sharing(outcome: Outcome) -> str:
    law, name = outcome.law, pair_title(outcome.keys)
    if np.isnan(law.sharing.estimate):
        return f"One of {name} has no geometry that its people share, so their modes cannot be compared."
    pooled = min(map(len, outcome.people)) == 1
    if law.evidence.shared:
        claim = "share their modes"
    elif law.sharing.high < SHARED and not pooled:
        claim = "do not share their modes well enough for an exponent"
    else:
        claim = "may or may not share their modes"
    scale = "lowered by the single RDM's noise" if pooled else "noise allowed for"
    return f"{name} {claim}: sharing {effect(*law.sharing)}, where 1 is complete ({scale})."


def caveats(outcomes: Sequence[Outcome]) -> tuple[str, ...]:
    plain = (
        "pearson, spearman and pearson_of_means are ordinary RSA scores and settle nothing: noise in the "
        "brain data and a small set of stimuli both favour square, and correlation distance can favour "
        "linear."
    )
    return tuple(dict.fromkeys([plain, *(caveat for outcome in outcomes for caveat in _caveats(outcome))]))


def _caveats(outcome: Outcome) -> list[str]:
    law, keys, found = outcome.law, outcome.keys, []
    for name, people in zip((keys.data, keys.reference), outcome.people, strict=True):
        if len(people) == 1:
            found.append(SINGLE_RDM.format(name))
    if shares_people(*outcome.people):
        found.append(SHARED_PEOPLE.format(pair_title(keys)))
    if outcome.missing:
        found.append(MISSING.format(pair_title(keys), outcome.missing))
    if law.reasons:
        return found
    if law.calibration is None:
        lower = "" if outcome.measures[0] == "crossnobis" else ", and lower if weak modes pass for noise"
        why = f"{outcome.features} could not be used" if outcome.features else "no feature table was used"
        found.append(
            "A true exponent of 2 can come out higher if the stimuli are only a part of what people "
            f"know{lower}. A true 1 is not affected. The test was not calibrated, because {why}."
        )
    else:
        found.append(
            f"The test takes {outcome.features} as all that people know, and their learning as over."
        )
    found.append("Judgments are taken at face value. A response scale that saturates lowers the exponent.")
    if law.evidence.scattered:
        found.append(f"In {pair_title(keys)}, modes stray from any one power. The intervals allow for that.")
    if differing := [name for name, other in outcome.variants.items() if other.verdict != law.verdict]:
        found.append(
            f"The verdict on {pair_title(keys)} changes under these readings: {'; '.join(differing)}."
        )
    return found


def methods(outcomes: Sequence[Outcome]) -> str:
    first = outcomes[0]
    neural, behavioral = (max(len(outcome.people[side]) for outcome in outcomes) for side in (0, 1))
    items = "–".join(map(str, sorted({pick(outcome.items for outcome in outcomes) for pick in (min, max)})))
    measures = [measure.replace("_", " ") for measure in first.measures]
    text = (
        f"The RDMs of {first.keys.data} ({measures[0]}, n = {neural}) and {first.keys.reference} "
        f"({measures[1]}, n = {behavioral}) over {items} items were converted to squared distances, averaged "
        "over sessions and double-centred. Mode sharing was the correlation of the two kernels, corrected "
        "for noise by products of different people's kernels, as a share of the most that their spectra "
        f"allow; it had to reach {SHARED} with an interval above {SURELY_SHARED}. Behavioural modes were "
        "taken from some people, and their strengths in the others were predicted from the neural kernel, "
        "its square (again from products of different people) or a free power. Intervals are from a "
        "jackknife over the people of both groups, widened for any scatter of modes about the power, "
        "and apply to these stimuli. P-values were corrected by Holm's method."
    )
    squares = [number(o.law.calibration.square) for o in outcomes if o.law.calibration]
    if squares:
        text += (
            f" Exact kernels from {first.features or 'the features'} showed a true exponent of 2 as "
            f"{', '.join(dict.fromkeys(squares))} on these stimuli, and the test was calibrated to that."
        )
    return text
