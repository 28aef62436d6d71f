"""Findings, caveats and methods in plain sentences."""

from collections.abc import Sequence

import numpy as np

from cogfit.analyses.gaps import LEADING, SECOND, differing_in, shortfall
from cogfit.analyses.phrases import SEPARATE_STRATA, backwards, describe, effect, listed, number, verdict
from cogfit.analyses.ratings.matching import Matched
from cogfit.analyses.ratings.stratum import RatingStratum
from cogfit.fit.ratings.inference import incidence
from cogfit.fit.ratings.scoring import SPLITS
from cogfit.models.deep import DeepBrief
from cogfit.models.representations import FEATURES
from cogfit.models.tasks import rating_tasks
from cogfit.results import Comparison, Keys, Verdict
from cogfit.results.rows import CEILINGS
from cogfit.stats.intervals import outcome, strongest

UNRELIABLE = 0.5
FEW_PEOPLE = 8
FEW_CASES = 15


def findings(scored: Sequence[RatingStratum], comparisons: Sequence[Comparison]) -> list[str]:
    """Every test quoted here is corrected over all the rivals, which covers picking the best afterwards."""
    last = scored[-1]
    if not any(map(_tells_apart, scored)):
        return [_nothing_predicted(last)]
    fixed = [s.overall[name] for s in scored for name, model in s.models.items() if not model.fitted]
    doubt = backwards(
        fixed, "If low ratings mean more, set reverse = true." if last.outcome == "rating" else ""
    )
    if len(scored) == 1:
        tests = _tests(last, comparisons)
        return [*doubt, _score(last), _against_rivals(last, tests), *_on_ratings(last, tests)]
    low, high = (pick(scored, key=lambda stratum: stratum.overall[LEADING].estimate) for pick in (min, max))
    signs = [outcome(_tests(s, comparisons)[LEADING, s.best(s.rivals())]) for s in scored]
    return [
        *doubt,
        f"In “{last.keys.data}”, scored apart for {len(scored)} groups or times, {LEADING} runs from "
        f"Spearman ρ = {_rho(low, LEADING)} in {describe(low.keys)} to {_rho(high, LEADING)} in "
        f"{describe(high.keys)}{_shortfall(high)}.",
        f"After correction it beats the best rival in {signs.count(1)} of these and loses in "
        f"{signs.count(-1)}; in {signs.count(0)} the data cannot tell.",
    ]


Tests = dict[tuple[str, str], Comparison]


def _tests(stratum: RatingStratum, comparisons: Sequence[Comparison]) -> Tests:
    return {(row.model, row.rival): row for row in comparisons if describe(row) == describe(stratum.keys)}


def _tells_apart(stratum: RatingStratum) -> bool:
    rows = (stratum.overall[name] for name in (LEADING, SECOND))
    return not all(row.estimate == 0 and np.isnan(row.ci_low) for row in rows)


def _nothing_predicted(stratum: RatingStratum) -> str:
    return f"The features do not tell the cases of “{stratum.keys.data}” apart, so nothing is predicted."


def question(keys: Keys) -> str:
    return f"Does the hidden layer predict {keys.analysis} better than its rivals?"


def judged(stratum: RatingStratum, comparisons: Sequence[Comparison]) -> list[Verdict]:
    """The theory is supported if it predicts the ratings and beats every rival. Rivals that start from rated
    similarities are set against the theory's rule on the same ratings."""
    keys, tests, counts = (
        stratum.keys,
        _tests(stratum, comparisons),
        (len(stratum.evaluation.design), stratum.given),
    )
    questions = {
        False: question(keys),
        True: "On rated similarity, does the theory's rule beat the other rules?",
    }
    verdicts = []
    for rated, asked in questions.items():
        if not (pairs := stratum.deciding(rated)):
            continue
        model, row = pairs[0][0], strongest([tests[pair] for pair in pairs])
        sign = min(outcome(row), int(stratum.overall[model].ci_low > 0))
        sentence = f"Against the strongest rival, {verdict(row)}."
        if doubt := backwards([stratum.overall[n] for n, m in stratum.models.items() if not m.fitted], ""):
            sign, sentence = 0, doubt[0].strip()
        if not rated and not _tells_apart(stratum):
            sign, sentence = 0, _nothing_predicted(stratum)
        verdicts.append(
            keys.judged(model, asked, sign, sentence, counts, "advantage in Spearman ρ", row.interval)
        )
    return verdicts


def _rho(stratum: RatingStratum, model: str) -> str:
    row = stratum.overall[model]
    return effect(row.estimate, row.ci_low, row.ci_high)


def _shortfall(stratum: RatingStratum) -> str:
    ceiling = [stratum.overall[name].estimate for name in CEILINGS if name in stratum.overall]
    best = stratum.overall[stratum.best(stratum.names)]
    return shortfall(stratum.overall[LEADING].estimate, ceiling, best)


def _score(stratum: RatingStratum) -> str:
    what = "ratings" if stratum.outcome == "rating" else stratum.outcome
    return (
        f"{LEADING} correlates with the mean {what} in “{describe(stratum.keys)}” at Spearman ρ = "
        f"{_rho(stratum, LEADING)}{_shortfall(stratum)}."
    )


def _against_rivals(stratum: RatingStratum, tests: Tests) -> str:
    """The test quoted is against the best rival; or, if some rivals win, against the best of those."""
    rivals = stratum.rivals()
    best = stratum.best(rivals)
    source = stratum.models[best].makeup.input
    given = "the same features" if source == FEATURES else f"your {source}"
    rival = stratum.best([name for name in rivals if outcome(tests[LEADING, name]) < 0] or rivals)
    named = "" if rival == best else f", {best},"
    return (
        f"The best of {len(rivals)} rivals{named} scores {number(stratum.overall[best].estimate)} from "
        f"{given}, and "
        f"{verdict(tests[LEADING, rival])}.{differing_in(stratum.makeups, LEADING, rival, stratum.estimates)}"
    )


def _on_ratings(stratum: RatingStratum, tests: Tests) -> list[str]:
    if not (pairs := stratum.deciding(rated=True)):
        return []
    row = tests[pairs[0][0], stratum.best(stratum.rivals(rated=True))]
    same = not any(np.round(row.interval, 10))
    return [
        f"Given rated similarity in place of features, the theory's rule scores "
        f"{number(stratum.overall[row.model].estimate)}, and "
        + (f"predicts just what {row.rival} does." if same else f"{verdict(row)}.")
    ]


def caveats(scored: Sequence[RatingStratum]) -> list[str]:
    notes = [note for stratum in scored for note in (*_sample_caveats(stratum), *_model_caveats(stratum))]
    if extensions := scored[-1].with_role("extension"):
        notes.append(f"Extensions, which go beyond the paper and are no test of it: {listed(extensions)}.")
    if DeepBrief.name in extensions:
        notes.append(
            f"{DeepBrief.name} and deep_nearest were devised on the arguments of Han et al. (2024) and "
            "Osherson et al. (1990), so their scores on those data are optimistic."
        )
    if rated := scored[-1].rivals(rated=True):
        notes.append(
            f"{listed(rated)} had people's own similarity judgments, so the verdict on the hidden layer "
            "leaves them out."
        )
    if len(scored) > 1:
        notes.append(SEPARATE_STRATA)
        notes.append(f"Figures other than the scores show only {describe(scored[-1].keys)}.")
    return list(dict.fromkeys(notes))


def _sample_caveats(stratum: RatingStratum) -> list[str]:
    design, people = stratum.evaluation.design, stratum.evaluation.responses.people
    cases, notes = rating_tasks()[stratum.keys.analysis].noun, []
    if people == 1:
        notes.append(
            f"The data do not distinguish several people, so intervals are over {cases} only and there is no "
            "noise ceiling."
        )
    elif np.isnan(stratum.agreement).any():
        notes.append(f"There is no overall noise ceiling: in some block most {cases} have a single rater.")
    if 1 < people < FEW_PEOPLE or len(design) < FEW_CASES:
        notes.append(f"With so few {cases if len(design) < FEW_CASES else 'people'}, intervals are rough.")
    noisy = [
        name for name, rho in zip(design.block_names, stratum.agreement, strict=True) if rho < UNRELIABLE
    ]
    if noisy:
        where = listed(noisy) if len(design.block_names) > 1 else describe(stratum.keys)
        notes.append(
            f"People agree little (split-half ρ under {UNRELIABLE}) in {where}, which limits every score."
        )
    return notes


def _model_caveats(stratum: RatingStratum) -> list[str]:
    evaluation, notes = stratum.evaluation, []
    ranks = dict(zip(stratum.names, evaluation.held_out, strict=True))
    flat = [n for n, z in ranks.items() if any(not z[cases].any() for cases in evaluation.design.block_cases)]
    if flat:
        notes.append(f"In some block every case gets one prediction, which scores 0, from {listed(flat)}.")
    for theory in (LEADING, SECOND):
        if same := [n for n in stratum.with_role("rival") if np.allclose(ranks[n], ranks[theory])]:
            notes.append(
                f"{theory} puts these cases in the same order as {listed(same)}, so they score alike."
            )
    return notes


def methods(matched: Matched, scored: Sequence[RatingStratum], resamples: int) -> str:
    last, cases = scored[-1].evaluation, matched.task.noun
    blocks, people = len(last.design.block_names), len(matched.data.subjects)
    tables = listed(list(dict.fromkeys(repr(part.world.table.name) for part in matched.parts)))
    fitted = [model.name for model in last.models if model.fitted]
    parts = [
        f"Predictions for {len(last.design)} {cases}" + (f" rated by {people} people" if people > 1 else ""),
        f" came from the features in {tables}; modes were those of the whole table. Each of",
        f" {len(last.models)} models was scored by Spearman's ρ with the mean {scored[-1].outcome}",
        f", averaged without weights over {blocks} blocks." if blocks > 1 else ".",
        f" The parameters of {', '.join(fitted)} were chosen on a grid, by cross-validation over",
        f" {len(last.folds)} folds of {'whole blocks' if last.folds.whole_blocks else cases},",
        f" and afresh in each of {resamples:,} bootstrap resamples of {cases}"
        + (" within blocks" if blocks > 1 else ""),
        ", of people and of both, whose variances were combined as in Schütt et al. (2023)."
        if people > 1
        else ".",
        (
            " The covariance of cases that name the same item was estimated by the jackknife and added."
            if incidence(last.design).shape[0]
            else ""
        ),
        " Paired differences were tested with two-sided t-tests. Holm's correction covered all the rivals",
        f" that {LEADING} was set against; the other comparisons were corrected apart.",
        (
            f" The noise ceiling runs from the Spearman–Brown reliability of the means ({SPLITS} random "
            "splits of the people) to its square root."
            if "ceiling_upper" in scored[-1].overall
            else ""
        ),
    ]
    return "".join(parts)
