"""How well the theory's kernels and their rivals predict choices among three items."""

from collections.abc import Sequence

import numpy as np

from cogfit.analyses.base import Analysis
from cogfit.analyses.gaps import LEADING, MAKEUPS, differing_in, makeup_table, shortfall
from cogfit.analyses.panels import score_panel
from cogfit.analyses.phrases import SEPARATE_STRATA, describe, effect, listed, number, verdict
from cogfit.analyses.similarity.matching import SimilarityOptions
from cogfit.analyses.strata import strata
from cogfit.analyses.study import Study
from cogfit.analyses.triplets.scoring import (
    FOLDS,
    METRICS,
    MOST_TO_FIT,
    TripletStratum,
    distinct,
    matched,
    score_stratum,
)
from cogfit.data import Triplets
from cogfit.parallel import SERIAL, Workers, named_stream
from cogfit.results import Chart, Comparison, Dropped, Keys, ResultTable, Section, Verdict
from cogfit.results.record import verdict_table
from cogfit.results.rows import CEILINGS
from cogfit.stats.intervals import Interval, outcome, strongest

QUESTION = "Does the theory predict these choices better than its rivals?"
AXES = {"log_likelihood": "log likelihood of a held-out choice", "accuracy": "share of choices predicted"}
FEW_REPEATS = 10
MOST_PANELS = 12


def missing_inputs(study: Study) -> str | None:
    return None if study.triplets else "needs [[triplets]]"


def run(
    study: Study, options: SimilarityOptions, rng: np.random.Generator, workers: Workers = SERIAL
) -> list[Section]:
    seed = int(rng.integers(2**62))
    return [_section(study, data, options, named_stream(seed, data.name), workers) for data in study.triplets]


def _section(
    study: Study, data: Triplets, options: SimilarityOptions, rng: np.random.Generator, workers: Workers
) -> Section:
    scored, dropped = [], []
    for group, time, rows in strata(data):
        keys = Keys(analysis="triplets", data=data.name, group=group, time=time)
        parts, left_out = matched(study, rows, options)
        scored.append(score_stratum(keys, rows, rows.chosen, parts, options, rng, workers))
        dropped += left_out
    resamples, modelled = (
        min(options.held_out_resamples, study.resamples),
        [each for each in scored if each.names],
    )
    tables = [
        ResultTable.of(
            "triplet_models",
            MAKEUPS,
            each.keys.ahead_of(makeup_table(each.makeups, _estimates(each)), "data", "group", "time"),
            20 if each is modelled[-1] else 0,
        )
        for each in modelled
    ]
    return Section(
        analysis="triplets",
        title="Triplets" + (f": {data.name}" if data.name != "triplets" else ""),
        findings=[sentence for each in scored[::-1][:3] for sentence in _findings(each, dropped)],
        caveats=list(dict.fromkeys(_caveats(scored))),
        methods=_methods(modelled[-1]) if modelled else "",
        scores=tuple(row for each in scored for row in each.scores.values()),
        parameters=tuple(row for each in modelled for row in each.parameters(resamples, rng)),
        comparisons=tuple(row for each in modelled for row in each.comparisons),
        tables=(*tables, verdict_table([_judged(each) for each in scored])),
        charts=(_chart(modelled),) if modelled else (),
        dropped=tuple(dict.fromkeys(dropped)),
    )


def _estimates(stratum: TripletStratum, metric: str = METRICS[0]) -> dict[str, float]:
    return {model: row.estimate for (own, model), row in stratum.scores.items() if own == metric}


def _tests(stratum: TripletStratum, model: str) -> dict[str, Comparison]:
    """By the other model."""
    rows = (
        row for row in stratum.comparisons if row.metric == METRICS[0] and model in (row.model, row.rival)
    )
    return {
        other: row
        for row in rows
        if (other := row.rival if row.model == model else row.model) in stratum.rivals
    }


def _above_chance(stratum: TripletStratum, model: str) -> bool:
    return stratum.scores["accuracy", model].ci_low > stratum.chance["accuracy"]


def _below_chance(stratum: TripletStratum) -> list[str]:
    rows = [stratum.scores["accuracy", name] for name in stratum.names if name not in stratum.fitted]
    chance = stratum.chance["accuracy"]
    if any(row.ci_low > chance for row in rows) or not any(row.ci_high < chance for row in rows):
        return []
    return [
        f"The only clear scores on “{describe(stratum.keys)}” are below chance. Check `task`, and that "
        "`choice` is the item that was picked."
    ]


def _findings(stratum: TripletStratum, dropped: Sequence[Dropped]) -> list[str]:
    where, chance = f"“{describe(stratum.keys)}”", stratum.chance["accuracy"]
    repeated = _estimates(stratum, "accuracy" + stratum.ceiling_ending)
    ceiling = [repeated.pop(name) for name in CEILINGS if name in repeated]
    if not stratum.names:
        reason = dropped[-1].reason if dropped else "that needs features, an embedding or a model RDM"
        sentences = [f"No model could be scored on {where}: {reason}."]
        if ceiling:
            low, high = map(number, ceiling)
            sentences.append(
                f"On repeated triplets, a model could predict at best {low} to {high} of the choices; chance "
                f"is {number(chance)}."
            )
        return sentences
    model = stratum.best(stratum.kernels)
    row = stratum.scores["accuracy", model]
    gap = ""
    if ceiling:
        best = stratum.scores["accuracy" + stratum.ceiling_ending, max(repeated, key=repeated.__getitem__)]
        gap = shortfall(repeated[model], ceiling, best, chance)
    if gap and stratum.ceiling_ending:
        gap = f". On repeated triplets it predicts {number(repeated[model])}{gap}"
    sentences = [
        f"{model} predicts {effect(row.estimate, row.ci_low, row.ci_high)} of {len(stratum.used):,} choices "
        f"in {where} (chance is {number(chance)}){gap}."
    ]
    sentences = [*_below_chance(stratum), *sentences]
    if stratum.rivals:
        test = _tests(stratum, model)[stratum.best(stratum.rivals)]
        sentences.append(
            f"By held-out log likelihood, against the best rival of {len(stratum.rivals)}, {verdict(test)}."
            + differing_in(stratum.makeups, test.model, test.rival, _estimates(stratum))
        )
    return sentences


def _judged(stratum: TripletStratum) -> Verdict:
    """The theory is supported if its better fixed kernel is above chance, and beats every rival."""
    counts = len(stratum.used) if stratum.names else 0, len(stratum.data)
    if LEADING not in stratum.names or not stratum.rivals:
        sentence = "The theory needs a feature table that holds the items and tells them apart."
        return stratum.keys.judged("", QUESTION, 0, sentence, counts, "", Interval())
    model = stratum.best(stratum.kernels)
    row = strongest(list(_tests(stratum, model).values()))
    sign, sentence = (
        min(outcome(row), int(_above_chance(stratum, model))),
        f"Against the strongest rival, {verdict(row)}.",
    )
    if doubt := _below_chance(stratum):
        sign, sentence = 0, doubt[0]
    return stratum.keys.judged(
        model, QUESTION, sign, sentence, counts, "advantage in log likelihood", row.interval
    )


def _caveats(scored: Sequence[TripletStratum]) -> list[str]:
    notes = [SEPARATE_STRATA] if len(scored) > 1 else []
    for each in scored:
        repeats = np.bincount(distinct(each.data.shown[each.used]))
        conditions = {
            "Too few triplets were asked more than once to give a noise ceiling.": not each.repeated.any(),
            f"Most repeated triplets have under {FEW_REPEATS} answers, so the noise ceiling's bounds are far "
            "apart, and a model can pass the lower one.": each.repeated.any()
            and np.median(repeats[repeats > 1]) < FEW_REPEATS,
            "The data do not distinguish several people, so intervals are over items only.": each.names
            and not each.data.people.any(),
            f"Models with grids were skipped, as there are over {MOST_TO_FIT:,} trials or "
            f"{each.options.most_items} items.": each.options.fitted
            and any(part.block.large or len(each.data) > MOST_TO_FIT for part in each.parts),
        }
        notes += [text for text, applies in conditions.items() if applies]
        if partly := sorted({name for fits in each.fits for name in fits} - set(each.names)):
            notes.append(f"Not every feature table could score {listed(partly)}, so there is no score.")
    return notes


def _methods(stratum: TripletStratum) -> str:
    means = stratum.means[METRICS[0]]
    link = "a rising function of four straight pieces" if stratum.options.link == "monotone" else "a gain"
    return (
        "Each answer puts two items together. Its probability was a softmax of that pair's similarity, "
        f"through {link}, mixed with a rate of lapses. These and any other parameters were fitted for each "
        f"model and feature table by maximum likelihood, in {FOLDS} folds of distinct triplets, and "
        f"{len(stratum.used):,} choices were scored where they were held out. Variances came from the "
        f"jackknife over {'people and items' if means.over == 'both' else means.over}. Paired two-sided "
        f"t-tests ({means.dof} degrees of freedom) were corrected by Holm's method over all the rivals."
        + (
            " The noise ceiling predicts each answer to a repeated triplet from the others (lower) and from "
            "all (upper)."
            if stratum.repeated.any()
            else ""
        )
    )


def _chart(scored: Sequence[TripletStratum]) -> Chart:
    panels = []
    for each in scored[-MOST_PANELS:]:
        theory, extensions = (
            [n for n, r in each.roles.items() if r == role] for role in ("theory", "extension")
        )
        for metric in METRICS if len(scored) == 1 else METRICS[:1]:
            rows = [row for (own, _), row in each.scores.items() if own == metric]
            panels.append(score_panel(rows, describe(each.keys), AXES[metric], theory, extensions))
    caption = (
        "Each model's score with its 95% interval. Whether two models differ is in the paired comparisons, "
        "not in the overlap of their intervals."
    )
    return Chart(name=f"{scored[0].keys.data} choices", caption=caption, panels=tuple(panels))


TRIPLETS = Analysis("triplets", SimilarityOptions, missing_inputs, run)
