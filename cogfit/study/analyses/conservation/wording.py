"""What the report says about conservation."""

from collections.abc import Sequence

import numpy as np

from cogfit.fit.jackknife import Interval
from cogfit.results import Keys
from cogfit.study import pairing
from cogfit.study.pairing import Case, title
from cogfit.study.phrases import effect

MOST_FINDINGS = 3
JACKKNIFE = " Intervals are from a jackknife over people and apply to these stimuli."
ACROSS_PEOPLE = (
    "Squared distances were correlated between single sessions of two people (pearson, spearman), and "
    "between two sessions of one person (reliability); relative is pearson over the mean, across pairs of "
    "people, of the geometric mean of their two reliabilities. Modes were taken from a "
    "person's other sessions and read in the session held out and in other people or, without sessions, "
    "taken from the other people and read in the person held out."
)
ACROSS_SETS = (
    "Squared distances, averaged over sessions, were correlated between a person of each data set (pearson, "
    "spearman) and between the group means (pearson_of_means). A set's reliability is the mean r between two "
    "of its people, and relative is pearson over the geometric mean of the two reliabilities. The modes of "
    "the larger set were read in its own held-out people and in the other set."
)
METHODS = {"people": ACROSS_PEOPLE, "data sets and groups": ACROSS_SETS}
MODES = (
    "Mode by mode: how strongly each of a data set's leading modes shows in its own held-out data (blue), "
    "and elsewhere (orange). A conserved mode is as strong in both. Strengths are above the noise floor, in "
    "units of the norm of the kernel that people share."
)
SHARED_NOISE = (
    "Where people are in both data sets, pearson_of_means includes their agreement with themselves, and any "
    "noise that their scans share. The other scores compare different people only."
)
SHARED_STIMULI = (
    "The theory expects conservation, but so does any account on which the stimuli drive the geometry."
)


Overall = Sequence[tuple[Keys, dict[str, Interval]]]


def same_people_in(case: Case) -> bool:
    return len(case.samples) == 2 and pairing.shares_people(*(set(s.subjects) for s in case.samples))


def findings(overall: Overall, overlapping: set[tuple[str, str]]) -> tuple[str, ...]:
    """Every case if they are few, and otherwise the most alike and the least.

    The means of `overlapping` data sets hold the same people's noise, so they are not quoted or ranked.
    """

    def sentence(keys: Keys, found: dict[str, Interval]) -> str:
        return _finding(keys, found, (keys.data, keys.reference) in overlapping)

    if len(overall) <= MOST_FINDINGS:
        return tuple(sentence(*case) for case in overall)
    apart = [
        case for case in overall if case[0].reference and (case[0].data, case[0].reference) not in overlapping
    ]
    cases, metric = (apart, "pearson_of_means") if len(apart) > 1 else (overall, "pearson")
    among = " between different people" if len(cases) < len(overall) else ""
    ranked = sorted(cases, key=lambda case: np.nan_to_num(case[1][metric].estimate))
    return (
        f"Most alike of {len(cases)} comparisons{among}: {sentence(*ranked[-1])}",
        f"Least alike: {sentence(*ranked[0])}",
    )


def _finding(keys: Keys, found: dict[str, Interval], same_people: bool) -> str:
    relative = found["relative"]
    if keys.reference:
        whose, metric = ("Different people's", "pearson") if same_people else ("The mean", "pearson_of_means")
        text = f"{whose} geometries in {title(keys)} correlate {effect(*found[metric])}."
        limit, lacking = "what their reliabilities allow", "a reliability for both"
    else:
        text = f"In {title(keys)}, two people's geometries correlate {effect(*found['pearson'])}."
        limit, lacking = "what their retest reliabilities allow", "repeated sessions"
    if not found["pearson"].low > 0:
        return text + (" That is not clearly above chance." if found["pearson"].low <= 0 else "")
    if np.isnan(relative.low):
        return f"{text} Without {lacking}, noise cannot be told from real differences."
    claim = "so they differ by more than noise" if relative.high < 1 else "so noise may explain the rest"
    return f"{text} Their agreement is {effect(*relative)} of {limit}, {claim}."


def caveats(cases: Sequence[Case]) -> tuple[str, ...]:
    found = [SHARED_STIMULI]
    for case in cases:
        names, people = [s.name for s in case.samples], [set(s.subjects) for s in case.samples]
        found += [pairing.SINGLE_RDM.format(n) for n, p in zip(names, people, strict=True) if len(p) == 1]
        if same_people_in(case):
            found += [pairing.SHARED_PEOPLE.format(title(case.keys)), SHARED_NOISE]
        if len({sample.measure for sample in case.samples}) > 1:
            found.append(f"{title(case.keys)} have different measures, which alone can set them apart.")
        if missing := sum(int(np.isnan(sample.values).sum()) for sample in case.samples):
            found.append(pairing.MISSING.format(title(case.keys), missing))
    return tuple(dict.fromkeys(found))
