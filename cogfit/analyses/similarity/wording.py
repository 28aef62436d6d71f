"""Findings, caveats and methods, written from what was run."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cogfit.analyses.gaps import differing_in, shortfall
from cogfit.analyses.phrases import SEPARATE_STRATA, backwards, describe, effect, number, verdict
from cogfit.analyses.similarity.matching import FEWEST_TO_FIT, Block, SimilarityOptions
from cogfit.analyses.similarity.scoring import HELD_OUT, LINKED, SimilarityStratum
from cogfit.arrays import first_of
from cogfit.models.deep import START, DeepTime
from cogfit.models.registry import CROSSED
from cogfit.results import Comparison, Score, Verdict
from cogfit.results.rows import CEILINGS
from cogfit.rsa.bootstrap import DRAWS, FEWEST_TO_RESAMPLE, WHOLE_DATA_DRAWS, default_folds
from cogfit.rsa.fitted import RAMPS
from cogfit.rsa.predictions import on_shared_pairs
from cogfit.rsa.scores import has_own_gaps
from cogfit.stats.intervals import outcome, strongest

QUESTION = "Does the theory predict these similarities better than its rivals?"
NAMES = {
    "pearson": "Pearson r",
    "spearman": "Spearman ρ",
    "whitened_pearson": "whitened Pearson r",
    "whitened_cosine": "whitened cosine",
}
READOUTS = {
    "similarity": "inner products K_ij",
    "distance": "distances √(K_ii + K_jj − 2K_ij)",
    "correlation_distance": "correlation distances 1 − K_ij/√(K_ii K_jj)",
}
OVER = {"both": "people and items", "people": "people", "items": "items"}


def metric_name(metric: str) -> str:
    if metric.endswith(LINKED):
        return f"{metric_name(metric.removesuffix(LINKED))} through a link"
    plain = metric.removesuffix(HELD_OUT)
    return ("held-out " if plain != metric else "") + NAMES.get(plain, plain)


def ranking(stratum: SimilarityStratum, metric: str = "pearson") -> list[Score]:
    """The models' scores on the mean over blocks, best first."""
    rows = [row for row in stratum.means[metric] if row.model not in CEILINGS]
    return sorted(rows, key=lambda row: -round(row.estimate, 9))


def featured(stratum: SimilarityStratum) -> list[str]:
    """The theory's fixed models, best first, and then the best rival; without the theory, the best two."""
    names = [row.model for row in ranking(stratum)]
    theory = [name for name in names if stratum.roles[name] == "theory"][:2]
    return [*theory, *_distinct_rivals(stratum, theory)[: 1 if theory else 2]]


def _distinct_rivals(stratum: SimilarityStratum, theory: Sequence[str]) -> list[str]:
    """Best first, without those that predict just what the theory does."""
    names = (row.model for row in ranking(stratum) if not theory or stratum.roles[row.model] == "rival")
    return [name for name in names if not _twins(stratum, name, theory)]


def displayed(stratum: SimilarityStratum) -> list[str]:
    """The models whose predictions are drawn and listed: the featured ones, the best rival from the
    literature, and the user's own."""
    own = [row.model for row in ranking(stratum) if row.model in stratum.blocks[0].own]
    theory = [name for name in featured(stratum) if stratum.roles[name] == "theory"]
    published = [name for name in _distinct_rivals(stratum, theory) if name not in CROSSED]
    return list(dict.fromkeys([*featured(stratum), *published[:1], *own]))


def _twins(stratum: SimilarityStratum, name: str, others: Sequence[str]) -> list[str]:
    """Those of `others` that predict just what `name` does, as normalised Σ^ŷ and the feature cosine do."""
    return [
        other
        for other in others
        if all(np.allclose(b.fixed[name], b.fixed[other], 1e-8, 1e-9, equal_nan=True) for b in stratum.blocks)
    ]


def findings(strata: Sequence[SimilarityStratum]) -> list[str]:
    fixed = [row for stratum in strata for row in ranking(stratum)]
    doubt = backwards(fixed, "Check whether its values are similarities or distances.")
    return [*doubt, *_results([each for each in strata if featured(each)])]


def judged(stratum: SimilarityStratum, given: int) -> Verdict:
    """The theory is supported if its better fixed kernel fits, and beats every rival, fixed or fitted."""
    counts = sum(block.pairs_used for block in stratum.blocks), given
    metrics = [stratum.linked] if stratum.linked else ["pearson", stratum.held_out or ""]
    fixed = (row for row in ranking(stratum, metrics[0]) if row.model not in stratum.fitted)
    best = next((row for row in fixed if stratum.roles[row.model] == "theory"), None)
    rows = [
        row
        for row in stratum.comparisons
        if best and row.model == best.model and stratum.roles[row.rival] == "rival" and row.metric in metrics
    ]
    if not (best and rows):
        sentence = "The theory needs a feature table, and a rival to be set against."
        return stratum.keys.judged("", QUESTION, 0, sentence, counts, "", [np.nan] * 3)
    row, doubt = strongest(rows), backwards(ranking(stratum), "")
    sentence, quantity = (
        f"Against the strongest rival, {verdict(row)}.",
        f"advantage in {metric_name(row.metric)}",
    )
    return stratum.keys.judged(
        best.model,
        QUESTION,
        0 if doubt else min(outcome(row), int(best.ci_low > 0)),
        doubt[0].strip() if doubt else sentence,
        counts,
        quantity,
        row.interval,
    )


def _results(strata: Sequence[SimilarityStratum]) -> list[str]:
    if len(strata) == 1:
        (only,) = strata
        return [*filter(None, [_fit(only), _against_rivals(only), _through_links(only), _fitted(only)])]
    if len(strata) <= 3:
        return [f"{_fit(each)} {_against_rivals(each)}".strip() for each in strata]
    leaders = pd.Series([ranking(each)[0].model for each in strata]).value_counts()
    tally = ", ".join(f"{name} in {count}" for name, count in leaders.items())
    opening = (
        f"Of the {len(strata)} groups and times of “{strata[0].keys.data}”, the best score goes to {tally}."
    )
    return [*filter(None, [opening, _fit(strata[-1]), _against_rivals(strata[-1])])]


def _fit(stratum: SimilarityStratum) -> str:
    rows = {row.model: row for row in stratum.means["pearson"]}
    first, ceiling = rows[featured(stratum)[0]], [rows[name].estimate for name in CEILINGS if name in rows]
    gap = shortfall(first.estimate, ceiling if len(ceiling) == 2 else (), ranking(stratum)[0])
    return f"The RDMs of {_data(stratum)} correlate with {first.model} at r = {_effect(first)}{gap}."


def _against_rivals(stratum: SimilarityStratum) -> str:
    """The theory's best model against the best rival with no free parameter, and any fitted one that does
    better against it."""
    names, sentences = featured(stratum), []
    scores = {row.model: row.estimate for row in ranking(stratum)}
    rivals = [name for name in scores if stratum.roles[name] == "rival"]
    if fixed := _between(stratum, "pearson", names[0], names[-1]):
        opening = f"The next best model scores {number(scores[names[-1]])}"
        if stratum.roles[names[0]] != stratum.roles[names[-1]]:
            opening = f"The best of {len(rivals)} fixed rivals scores {number(scores[names[-1]])}"
        gap = differing_in(stratum.makeups, fixed.model, fixed.rival, scores) if fixed.rival in rivals else ""
        sentences.append(f"{opening}, and {verdict(fixed)}.{gap}")
    if stratum.roles[names[0]] == "theory" and (same := _twins(stratum, names[0], rivals)):
        sentences.append(
            f"On this measure {names[0]} predicts just what the rival {same[0]} does, so its score does not "
            "single out the theory."
        )
    if metric := stratum.held_out:
        ranked = (row.model for row in ranking(stratum, metric) if row.model in stratum.fitted)
        row = _between(
            stratum, metric, names[0], next((n for n in ranked if stratum.roles[n] == "rival"), "")
        )
        if row and (not fixed or outcome(row) < outcome(fixed)):
            sentences.append(f"Against the best fitted rival, on held-out data, {verdict(row)}.")
    return " ".join(sentences)


def _through_links(stratum: SimilarityStratum) -> str:
    if not (metric := stratum.linked):
        return ""
    ranked = ranking(stratum, metric)
    ours = next(
        (r for r in ranked if stratum.roles[r.model] == "theory" and r.model not in stratum.fitted), ranked[0]
    )
    theirs = next((r.model for r in ranked if stratum.roles[r.model] == "rival" and r is not ours), "")
    row = _between(stratum, metric, ours.model, theirs)
    against = f", and {verdict(row)}" if row else ""
    return f"With a monotone link for every model, held out, {ours.model} scores {_effect(ours)}{against}."


def _fitted(stratum: SimilarityStratum) -> str:
    """The best of any forms whose free parameters reliably improve on the theory's first kernel."""
    if not (metric := stratum.held_out):
        return ""
    for best in ranking(stratum, metric):
        row = _between(stratum, metric, best.model, stratum.overall[metric].names[0])
        if row and row.model == best.model and best.model in stratum.fitted and outcome(row) > 0:
            kind = ", an extension" if stratum.roles[best.model] == "extension" else ""
            return (
                f"The best fitted form of the theory on {_data(stratum)} is {best.model}{kind}, with a "
                f"{metric_name(metric)} of {_effect(best)}; {verdict(row)}."
            )
    return ""


def _data(stratum: SimilarityStratum) -> str:
    return describe(stratum.keys.model_copy(update={"data": f"“{stratum.keys.data}”"}))


def _effect(row: Score) -> str:
    return effect(row.estimate, row.ci_low, row.ci_high)


def _between(stratum: SimilarityStratum, metric: str, one: str, other: str) -> Comparison | None:
    rows = (row for row in stratum.comparisons if row.metric == metric)
    return next((row for row in rows if {row.model, row.rival} == {one, other}), None)


def caveats(
    strata: Sequence[SimilarityStratum], readouts: pd.DataFrame, options: SimilarityOptions
) -> list[str]:
    found = [text for stratum in strata for text in _stratum_caveats(stratum)]
    if len(strata) > 1:
        found.append(f"{SEPARATE_STRATA} The p-values are corrected within each, not across them.")
    blocks = [block for stratum in strata for block in stratum.blocks]
    found += [text for block in blocks for text in _block_caveats(block, options)]
    gapped = [block for block in blocks if block.pairs_used < block.pairs_given]
    if gapped := [block for block in gapped if not has_own_gaps(block.data.values)]:
        found.append(
            f"Some pairs are missing, so only those that every person and model has are scored: "
            f"{sum(b.pairs_used for b in gapped):,} of {sum(b.pairs_given for b in gapped):,}."
        )
    if len(readouts):
        theory = [name for stratum in strata for name, role in stratum.roles.items() if role == "theory"]
        overall = readouts[(readouts["block"] == "all") & readouts["model"].isin(theory)]
        for _, rows in overall.groupby(["group", "time"], dropna=False):
            best = rows.loc[rows["pearson"].round(9).groupby(rows["readout"]).idxmax(), "model"]
            if best.nunique() > 1:
                found.append(
                    "Which of the theory's kernels scores best depends on whether it is read as inner "
                    "products, normalised or as distances. The data's measure chose the readout; the table "
                    "gives all three."
                )
    return list(dict.fromkeys(found))


def _stratum_caveats(stratum: SimilarityStratum) -> list[str]:
    found = []
    for metric, scored in stratum.overall.items():
        if (count := sum(metric in each for each in stratum.each)) < len(stratum.blocks):
            found.append(
                f"The mean {metric_name(metric)} covers {count} of the {len(stratum.blocks)} blocks."
            )
        elif absent := sorted(
            {name for each in stratum.each for name in each[metric].names} - {*scored.names}
        ):
            found.append(f"Not every block could score {', '.join(absent)}, so there is no mean over blocks.")
    names = stratum.overall["pearson"].names[:-2]
    for k, name in enumerate(names):
        if (twin := first_of(_twins(stratum, name, names[:k]))) is not None:
            found.append(f"On this measure {name} makes the same predictions as {twin}.")
    for row in ranking(stratum):
        if row.estimate > 1 - 1e-9:
            found.append(
                f"The model {row.model} matches the data exactly. If made from them, it is no rival."
            )
    return found


def _block_caveats(block: Block, options: SimilarityOptions) -> list[str]:
    people, items, own_pairs = len(block.data), len(block.data.items), has_own_gaps(block.data.values)
    conditions = {
        "With one RDM, intervals and tests are over items only and say nothing about other people, and the "
        "noise ceiling is unavailable.": people == 1,
        "With fewer than five people, intervals are wide and the noise ceiling is loose.": 1 < people < 5,
        f"Fewer than {FEWEST_TO_RESAMPLE} items are too few to resample, so such a block, and any mean "
        "that includes it, has no intervals over items.": items < FEWEST_TO_RESAMPLE,
        "People rated different pairs. Each is scored on their own pairs, and the noise ceiling sets them "
        "against others who rated those. Fitted models use the pairs that all share.": own_pairs,
        "Where people share too few pairs to be pooled in folds, fitted models use the mean RDM, and are "
        "resampled over items only.": bool(block.fitted) and has_own_gaps(on_shared_pairs(block.data.values)),
        f"A link is fitted only in blocks of {FEWEST_TO_FIT} to {options.most_items} items.": options.link
        == "monotone"
        and (block.large or items < FEWEST_TO_FIT),
        f"With more than {options.most_items} items, rank correlations have no intervals, and fitted "
        "models and permutation tests are skipped. Raise `most_items` under [similarity] to have "
        "them.": block.large,
        f"Models with free parameters need {FEWEST_TO_FIT} items in a block to be cross-validated, and are "
        "left out of smaller ones.": options.fitted and block.world is not None and items < FEWEST_TO_FIT,
        "Held-out scores come from small folds of items. Compare them with each other, not with the "
        "scores on all items.": bool(block.fitted),
    }
    return [text for text, applies in conditions.items() if applies]


def methods(strata: Sequence[SimilarityStratum], options: SimilarityOptions) -> str:
    blocks = [block for stratum in strata for block in stratum.blocks]
    overall = [stratum.overall["pearson"].inference for stratum in strata]
    data, draws = blocks[0].data, len(strata[0].resamples[0])
    over = " or, with one RDM, ".join(
        OVER[way] for way in OVER if way in {each.resampled for each in overall}
    )
    discarded = sum(scores["pearson"].inference.discarded for stratum in strata for scores in stratum.each)
    parts = [
        f"Each person's RDM in “{data.name}” (averaged over any sessions) was correlated with each "
        "model's, and the scores were averaged"
    ]
    parts[0] += " over people and then over blocks." if any(len(s.blocks) > 1 for s in strata) else "."
    if tables := sorted({block.world.table.name for block in blocks if block.world}):
        readout = READOUTS.get(data.measure, "squared distances K_ii + K_jj − 2K_ij")
        parts.append(f"Kernels K came from the whole of {' and '.join(tables)}, and were read as {readout}.")
    parts.append(
        f"Intervals and paired two-sided t-tests ({_span([each.dof for each in overall])} degrees of "
        f"freedom) used the variance of {draws:,} bootstrap resamples of {over}"
        + (", corrected as in Schütt et al. (2023)" if OVER["both"] in over else "")
        + f"; {discarded} resamples were discarded as too small. "
        "The p-values of each metric were corrected by Holm's method over all the rivals; the intervals "
        "were not."
    )
    if any(np.isfinite(each.estimates[0, -1]) for each in overall):
        parts.append(
            "The noise ceiling scores each person against the pooled others (lower) and against everybody "
            "(upper; Nili et al. 2014)."
        )
    if fitted := [block for block in blocks if block.fitted]:
        folds = [
            default_folds(
                1 if has_own_gaps(on_shared_pairs(b.data.values)) else len(b.data), len(b.data.items)
            )
            for b in fitted
        ]
        people, items = zip(*folds, strict=True)
        crossed = f" crossed with {_span(people)} folds of people" if max(people) > 1 else ""
        parts.append(
            f"Free parameters were fitted within each block, in each of {_span(items)} folds of items"
            f"{crossed}. Held-out scores average {WHOLE_DATA_DRAWS} such splits, and their variance came "
            f"from {min(draws, options.held_out_resamples)} resamples of {DRAWS} splits each. Held-out "
            "comparisons within the theory and against rivals were corrected apart."
        )
    if any(stratum.linked for stratum in strata):
        parts.append(
            f"Each model's link was a rising function of {RAMPS} straight pieces between the quartiles of "
            "its predictions, fitted and scored on separate folds."
        )
    if any(DeepTime.name in block.fitted for block in fitted):
        parts.append(f"In {DeepTime.name}, t/τ assumes that every mode starts at {START:g} of the strongest.")
    return " ".join(parts)


def _span(values: Sequence[int]) -> str:
    return f"{min(values)}" if min(values) == max(values) else f"{min(values)} to {max(values)}"
