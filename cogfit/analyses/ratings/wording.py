"""Findings, caveats and methods in plain sentences."""

from collections.abc import Sequence

import numpy as np

from cogfit.analyses.phrases import SEPARATE_STRATA, backwards, describe, effect, listed, number, verdict
from cogfit.analyses.ratings.matching import LEADING, SECOND, Matched, RatingStratum
from cogfit.fit.ratings.inference import incidence
from cogfit.fit.ratings.scoring import SPLITS
from cogfit.models.deep import DeepBrief, DeepNearest
from cogfit.models.rivals import SimilarityCoverageRated
from cogfit.models.tasks import rating_tasks
from cogfit.results import Comparison, Verdict
from cogfit.results.rows import CEILINGS
from cogfit.stats.intervals import closest, outcome

UNRELIABLE = 0.5
FEW_PEOPLE = 8
FEW_CASES = 15


def findings(scored: Sequence[RatingStratum], comparisons: Sequence[Comparison]) -> list[str]:
    """Every test quoted here is from one corrected family, which covers picking the best rival afterwards."""
    last = scored[-1]
    fixed = [s.overall[model.name] for s in scored for model in s.evaluation.models if not model.fitted]
    if all(row.estimate == 0 and np.isnan(row.ci_low) for row in fixed):
        return [f"The features do not tell the cases of “{last.keys.data}” apart, so nothing is predicted."]
    doubt = backwards(fixed, "If low ratings mean more, set reverse = true.")
    rivals = {name for stratum in scored for name in stratum.with_role("rival")}
    rows = [row for row in comparisons if row.model == LEADING and row.rival in rivals]
    if len(scored) == 1:
        return [*doubt, _score(last), *_against_rivals(last, rows)]
    best = [
        row
        for stratum in scored
        for row in rows
        if describe(row) == describe(stratum.keys) and row.rival == stratum.best(stratum.with_role("rival"))
    ]
    low, high = (pick(scored, key=lambda stratum: stratum.overall[LEADING].estimate) for pick in (min, max))
    wins, losses, open_ = map(len, _outcomes(best))
    return [
        *doubt,
        f"In {last.keys.data}, scored apart for {len(scored)} groups or times, the theory's {LEADING} runs "
        f"from Spearman ρ = {_rho(low, LEADING)} in {describe(low.keys)} to {_rho(high, LEADING)} in "
        f"{describe(high.keys)}.",
        f"After correction it beats the best rival in {wins} of these and loses in {losses}; in {open_} the "
        "data cannot tell.",
    ]


def judged(stratum: RatingStratum, comparisons: Sequence[Comparison]) -> Verdict:
    """The theory is supported if its hidden layer predicts the ratings and beats every rival."""
    rivals, keys = stratum.with_role("rival"), stratum.keys
    rows = [
        row
        for row in comparisons
        if describe(row) == describe(keys) and row.model == LEADING and row.rival in rivals
    ]
    row = closest(rows)
    sign = min(outcome(row), int(stratum.overall[LEADING].ci_low > 0))
    question = f"Does the hidden layer predict {keys.analysis} better than its rivals?"
    counts = len(stratum.evaluation.design), stratum.given
    sentence = f"Against the closest rival, {verdict(row)}."
    return keys.judged(LEADING, question, sign, sentence, counts, "advantage in Spearman ρ", row.interval)


def _rho(stratum: RatingStratum, model: str) -> str:
    row = stratum.overall[model]
    return effect(row.estimate, row.ci_low, row.ci_high)


def _score(stratum: RatingStratum) -> str:
    ceiling = [number(stratum.overall[name].estimate) for name in CEILINGS if name in stratum.overall]
    what = f"the mean ratings in “{describe(stratum.keys)}”"
    return (
        f"The theory's {LEADING} correlates with {what} at Spearman ρ = "
        f"{_rho(stratum, LEADING)}, and {SECOND} at {_rho(stratum, SECOND)}"
        + (f"; the noise ceiling is {' to '.join(ceiling)}." if ceiling else ".")
    )


def _outcomes(rows: Sequence[Comparison]) -> tuple[list[str], list[str], list[str]]:
    """The rivals that are beaten, that win, and that cannot be told from the model."""
    beaten, winning, open_ = ([row.rival for row in rows if outcome(row) == sign] for sign in (1, -1, 0))
    return beaten, winning, open_


def _against_rivals(stratum: RatingStratum, rows: Sequence[Comparison]) -> list[str]:
    best = stratum.best(stratum.with_role("rival"))
    sentences = [
        f"The best of {len(rows)} rivals is {best} (ρ = {number(stratum.overall[best].estimate)}), and "
        f"{verdict(next(row for row in rows if row.rival == best))}."
    ]
    verbs = ("beats", "loses to", "cannot be told from")
    outcomes = zip(verbs, _outcomes([row for row in rows if row.rival != best]), strict=True)
    if clauses := [f"{verb} {listed(names)}" for verb, names in outcomes if names]:
        sentences.append(f"Of the other rivals, {LEADING} {'; it '.join(clauses)}.")
    return sentences


def caveats(scored: Sequence[RatingStratum]) -> list[str]:
    notes = [note for stratum in scored for note in (*_sample_caveats(stratum), *_model_caveats(stratum))]
    if extensions := scored[-1].with_role("extension"):
        notes.append(f"Extensions, which go beyond the paper and are no test of it: {listed(extensions)}.")
    if DeepBrief.name in extensions:
        notes.append(
            f"{DeepBrief.name} and {DeepNearest.name} were devised on the arguments of Han et al. (2024) and "
            "Osherson et al. (1990), so their scores on those data are optimistic."
        )
    if (rated := SimilarityCoverageRated.name) in scored[-1].names:
        notes.append(
            f"{rated} starts from people's own similarity judgments, where others have only features."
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


def methods(matched: Matched, scored: Sequence[RatingStratum], resamples: int, tests: int) -> str:
    last, cases = scored[-1].evaluation, matched.task.noun
    blocks, people = len(last.design.block_names), len(matched.data.subjects)
    tables = listed(list(dict.fromkeys(repr(part.world.table.name) for part in matched.parts)))
    fitted = [model.name for model in last.models if model.fitted]
    parts = [
        f"Predictions for {len(last.design)} {cases}" + (f" rated by {people} people" if people > 1 else ""),
        f" came from the features in {tables}; modes were those of the whole table. Each of",
        f" {len(last.models)} models was scored by Spearman's ρ with the mean ratings",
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
        f" Paired differences were tested with two-sided t-tests, Holm-corrected over {tests} comparisons.",
        (
            f" The noise ceiling runs from the Spearman–Brown reliability of the means ({SPLITS} random "
            "splits of the people) to its square root."
            if "ceiling_upper" in scored[-1].overall
            else ""
        ),
    ]
    return "".join(parts)
