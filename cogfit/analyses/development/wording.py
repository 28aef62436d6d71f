"""The sentences of the development sections."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from cogfit.analyses.phrases import describe, effect, number, p_value
from cogfit.data import JudgedFeatures, RDMs
from cogfit.fit.development.design import Series
from cogfit.fit.development.estimates import UNSHARED
from cogfit.fit.development.parameters import NAMES
from cogfit.fit.development.selection import MOST_MODES
from cogfit.results import Keys, Score, Verdict

if TYPE_CHECKING:
    from cogfit.analyses.development.result import DevelopmentFit

RATIO_METHODS = (
    "Each group was fitted on its own, with its own a0. Intervals for ratios combine the two groups' "
    "intervals in logarithms (Zou & Donner 2008), and take the groups to be different people."
)
MEAN_METHODS = (
    "The mean over blocks counts each fitted block equally. Its interval is the mean of theirs, which errs "
    "on the wide side, as blocks may share people."
)


def title(keys: Keys) -> str:
    return f"Development: {describe(keys)}"


def findings(fit: DevelopmentFit, keys: Keys, unit: str, truth: pd.Series) -> list[str]:
    data, unit = f"“{describe(keys)}”", f" {unit}" if unit else ""
    sentences = [_verdict(fit, data)] if len(fit.estimation.design.times) > 1 else []
    sentences.append(_speed(fit, data, unit, truth))
    if fit.structure:
        sentences.append(_modes(fit, data))
    if fit.estimation.sharing:
        shared = "differ in" if fit.sharing_p < 0.05 else "show no sign of differing in"
        sentences.append(
            f"The data sets in {data} {shared} their course of learning ({p_value(fit.sharing_p)})."
        )
    return sentences


def all_rivals(fit: DevelopmentFit) -> str:
    return "both rivals" if len(fit.estimation.comparison.geometries) == 2 else "every rival"


def judged(fit: DevelopmentFit, keys: Keys) -> Verdict:
    """Without features the deep model contains its rival, so it cannot lose."""
    design, rows = fit.estimation.design, fit.comparisons
    timed = len(design.times) > 1
    loses = (
        timed
        and bool(design.matched)
        and (rows["ci_high"][rows["metric"] == fit.estimation.comparison.metric] < 0).any()
    )
    sentence = _verdict(fit, f"“{describe(keys)}”") if timed else "One time cannot show a course of learning."
    tau = fit.table.loc["tau", ["estimate", "ci_low", "ci_high"]]
    question = "Does knowledge change with time as the deep network's does?"
    return keys.judged(
        "deep", question, fit.deep_wins - int(loses), sentence, (design.used, design.given), "τ", tau
    )


def _effect(fit: DevelopmentFit, name: str, unit: str = "") -> str:
    text = effect(*fit.table.loc[name, ["estimate", "ci_low", "ci_high"]])
    return text.replace(" (", f"{unit} (", 1)


def _verdict(fit: DevelopmentFit, data: str) -> str:
    comparison = fit.estimation.comparison
    rows = fit.comparisons[fit.comparisons["metric"] == comparison.metric]
    closest = rows.sort_values("ci_low", kind="stable").iloc[0]
    rival = f"{closest['rival']}, the closer rival," if fit.estimation.design.matched else "static"
    other = (
        "a geometry that does not change" if closest["rival"] in ("shallow", "static") else closest["rival"]
    )
    if fit.deep_wins:
        claim = f"In {data}, the geometry changes with time, and the deep model beats {all_rivals(fit)}"
    elif (rows["ci_high"] < 0).any():
        # Without features the deep model contains its rival, so it cannot truly lose.
        outcome = "loses to" if fit.estimation.design.matched else "gains nothing over"
        claim = f"In {data}, the deep model {outcome} {other}"
    else:
        claim = f"In {data}, the deep model cannot be told from {other}"
    short = (
        f" It falls {effect(*comparison.shortfall)} short of the noise ceiling."
        if comparison.falls_short
        else ""
    )
    if fit.deep_wins and comparison.loses_to_blend and not short:
        gap = effect(*comparison.behind_blend, digits=3)
        short = f" A blend of two geometries predicts better still, by {gap}."
    difference = effect(closest["difference"], closest["ci_low"], closest["ci_high"], digits=3)
    return f"{claim}: its advantage over {rival} in held-out correlation is {difference}." + short


def _speed(fit: DevelopmentFit, data: str, unit: str, truth: pd.Series) -> str:
    if "t_over_tau" in fit.table.index and fit.estimation.changes and not fit.identified["tau"]:
        low = fit.table["ci_low"]["t_over_tau"]
        held = f"t/τ is at least {number(low)}" if low > 0 else "t/τ is not identified either"
        held = f"t/τ is {_effect(fit, 't_over_tau')}" if fit.identified["t_over_tau"] else held
        return f"One time cannot give τ for {data}; {held}."
    if not fit.identified["tau"]:
        return f"No τ is reported for {data}: {fit.notes['tau']}."
    scale = "" if fit.estimation.design.matched else ", with the strongest visible mode as s = 1,"
    value = (
        f"fixed at {number(fit.params['tau'])}" if fit.notes["tau"] == "fixed" else _effect(fit, "tau", unit)
    )
    sentence = f"For {data}{scale} τ is {value}"
    if len(truth):
        return f"{sentence}, against a true {number(truth['tau'])}."
    if fit.identified["half_time_1"]:
        sentence += f", and the first mode is half learned at {_effect(fit, 'half_time_1', unit)}"
        if fit.params["half_time_1"] < fit.estimation.design.ages[0]:
            sentence += ". That is before the first time, so it is extrapolated from the onset"
        return f"{sentence}."
    return f"{sentence}; half-times are not identified: {fit.notes['half_time_1']}."


def _modes(fit: DevelopmentFit, data: str) -> str:
    rank, low, high, note = fit.table.loc["rank", ["optimum", "ci_low", "ci_high", "note"]]
    modes = f"{rank:.0f} mode{'' if rank == 1 else 's'}"
    if note == "fixed":
        return f"The fit to {data} has {modes}, as was asked."
    if math.isnan(low):
        return f"No mode of {data} predicts held-out data."
    others = (
        "more would"
        if math.isinf(high) and low == rank
        else f"{low:.0f} to {high:.0f}".replace("to inf", "or more")
    )
    still = ", taken as one unchanging geometry" if fit.estimation.changes and not fit.deep_wins else ""
    return f"Held-out data choose {modes} for {data}{still}" + (
        f" ({others} fit about as well)." if high > low else "."
    )


def mean_finding(keys: Keys, scores: Sequence[Score]) -> str:
    deep, static = (next(row for row in scores if row.model == model) for model in ("deep", "static"))
    deep_r, static_r = (effect(row.estimate, row.ci_low, row.ci_high, digits=3) for row in (deep, static))
    return (
        f"Over the blocks of “{describe(keys)}”, the mean held-out correlation is {deep_r} for deep "
        f"and {static_r} for static."
    )


def ratio_finding(
    keys: Keys, above: str, below: str, ratios: Mapping[str, tuple[float, float, float]], features: bool
) -> str:
    """A larger τ need not mean later stages, as a0 may differ too. So the half-times are quoted beside it."""
    data = f"“{describe(keys)}”"
    if math.isnan(ratios["tau"][0]):
        return f"In {data}, “{above}” and “{below}” cannot be compared, as τ is not identified in both."
    _, low, high = ratios["tau"]
    claim = "larger" if low > 1 else "smaller" if high < 1 else "not clearly larger or smaller"
    sentence = f"In {data}, τ is {claim} in “{above}” than in “{below}”: ratio {effect(*ratios['tau'])}."
    if not math.isnan(ratios["half_time_1"][0]):
        sentence += f" The ratio of their first half-times is {effect(*ratios['half_time_1'])}."
    if not features:
        sentence += (
            " Each τ is relative to that group's strongest visible mode, so the modes may differ instead."
        )
    return sentence


def caveats(fit: DevelopmentFit) -> list[str]:
    estimation, notes = fit.estimation, []
    comparison, design = estimation.comparison, estimation.design
    if estimation.sampling.unit == "items":
        notes.append(
            "There are too few people, or only group means, so intervals and tests come from leaving out "
            "items (features, for a judged table with a feature table). "
            "They leave out differences between people."
        )
    elif estimation.sampling.count < 10:
        notes.append(f"Intervals rest on only {estimation.sampling.count} people.")
    if comparison.falls_short:
        notes.append(
            "As the deep model falls short of the noise ceiling, its parameters describe an approximation. "
            "Their intervals do not allow for that."
        )
    capped = estimation.choice.best.rank == MOST_MODES and estimation.settings.rank in (None, "free")
    if fit.structure and capped:
        notes.append(
            "The data may hold more modes than were fitted. Those left out make the others seem weaker."
        )
    by_time = fit.comparisons[fit.comparisons["metric"] == "held_out_times"]
    if fit.deep_wins and not (len(by_time) and (by_time["ci_low"] > 0).all()):
        notes.append("The deep model's win is not confirmed at held-out times, so its curves are not tested.")
    if fit.identified["tau"] and "onset" not in fit.table.index:
        notes.append('Learning is taken to begin at time 0. To test that, set onset = "free".')
    if fit.identified["tau"] and not all(isinstance(each.source, JudgedFeatures) for each in design.series):
        notes.append("τ depends on the kernel that the data are read from. To try the other, set kernels.")
    if UNSHARED <= fit.sharing_p < 0.05:
        notes.append("The data sets may not share one course of learning. Compare their separate fits.")
    if fit.structure and estimation.changes and not fit.deep_wins:
        notes.append(
            "As the deep model did not win, the rank, strengths and modes reported "
            "are those of one geometry fitted to all times. The half-times and the figure of strengths "
            "keep the deep model's own modes."
        )
    if not design.matched:
        notes.append(
            "Without features, strengths and τ are relative to the strongest mode that distances can see, "
            "and shallow and static are one model."
        )
    return notes


def methods(fit: DevelopmentFit) -> str:
    estimation = fit.estimation
    design, sampling = estimation.design, estimation.sampling
    kernels = {
        f"“{each.name}” from {_kernel_name(each)}"
        + (f" as {each.source.measure.replace('_', ' ')}" if isinstance(each.source, RDMs) else "")
        for each in design.series
    }
    free = [NAMES[k].replace("tau", "τ") for k in estimation.objective.parameters.free]
    free += [] if design.matched else ["the modes and their strengths"]
    people = sampling.unit == "people"
    resampled = "bootstrap refits of people, within ages" if people else "jackknife refits over items"
    return (
        f"The deep linear model (Saxe, McClelland & Ganguli 2019) was fitted at {len(design.times)} times by "
        "maximum likelihood, with a free scale, offset and noise for each response, reading "
        f"{' and '.join(sorted(kernels))}. Free parameters: {', '.join(free) or 'none'}. Profile intervals "
        f"were calibrated by the variation between {sampling.count} {sampling.unit}; other intervals come "
        f"from {fit.refits} {resampled}. Models were compared by the correlation with held-out "
        f"{'people' if people else 'cells'} in {len(sampling.folds)} folds, and the deep model was taken to "
        "win only if it beat every rival at p < 0.05. AIC and BIC are given less the best model's; they "
        "treat cells as independent, and decided nothing."
    )


def _kernel_name(series: Series) -> str:
    if isinstance(series.source, JudgedFeatures):
        return "the network's outputs"
    return "the hidden kernel" if series.power == 1 else "the output kernel"
