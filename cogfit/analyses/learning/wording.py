"""What the report says about learning."""

from collections.abc import Iterator, Mapping

import numpy as np

from cogfit.analyses.learning.comparison import TESTED, LearnerComparison
from cogfit.analyses.learning.estimates import MISFITS, Estimates
from cogfit.analyses.phrases import describe, effect, listed, number
from cogfit.fit.learning.learners import FEWEST_PEOPLE, FOLDS, STRETCHES
from cogfit.learners.descriptive import ClosedForm
from cogfit.learners.networks import Deep, Shallow
from cogfit.results import Outcome, Parameter, Verdict
from cogfit.stats.intervals import ALPHA, Interval
from cogfit.stats.questions import QUESTIONS, Standing

MOSTLY_LINEAR, COMMON = 0.9, 0.1
SOURCES = {
    "shallow": "the delta rule (Rescorla & Wagner, 1972)",
    "configural": "configural cues (Gluck & Bower, 1988)",
    "alcove": "ALCOVE (Kruschke, 1992)",
    "all_or_none": "all-or-none learning of modes",
    "all_or_none_items": "all-or-none learning of items (Bower, 1961)",
    "free_rates": "an exponential with a free rate for each level",
    "q_learning": "Q-learning (Watkins & Dayan, 1992)",
    "working_memory": "working memory with reinforcement learning (Collins & Frank, 2012)",
    "nonlinear": "a nonlinear network (Rogers & McClelland, 2004)",
    "static": "no learning",
}
RESPONSE_RULES = {
    "choice": "A choice had the probability (1 − lapse)·softmax(gain·ŷ) + lapse/K",
    "continuous": "A response was normal about gain·ŷ, with lapses",
    "circular": "A response was von Mises about the direction of ŷ, with lapses",
}
SIGNATURES = {
    "rate_ratio": "People learn a weaker level at {} times the rate of the next stronger one.",
    "plateau": "People's plateau index, which is 0 for an exponential and more for a slow start, is {}.",
}


def _estimate(row: Parameter, digits: int = 2) -> str:
    return effect(row.estimate, row.ci_low, row.ci_high, digits)


def _held_out(found: LearnerComparison) -> str:
    return "held-out people" if found.people >= FEWEST_PEOPLE else "their held-out trials"


def _speed(estimates: Estimates) -> str:
    found, tau, spread = estimates.found, estimates.tau, estimates.by_learner[Deep.name].get("tau_sd")
    who = (
        f"the {f'{found.people:,} people' if found.people > 1 else 'one subject'} of “{describe(found.keys)}”"
    )
    if not tau.identified:
        return f"No τ is reported for {who}, as {tau.note}."
    varies = f", and the SD of ln τ is {spread.estimate:.2f}" if spread else ""
    if (
        found.fits[Deep.name].fit.population.scales.get("a0")
        and found.fits[Deep.name].fit.bound("a0") == "upper"
    ):
        varies += (
            ". The network may start from weights as large as it is allowed, and τ depends on that bound"
        )
    median = "the median τ" if found.people > 1 else "τ"
    return f"For {who}, {median} is {_estimate(tau, 1).replace(' (', ' trials (', 1)}{varies}."


def _effects(estimates: Estimates) -> str:
    said = []
    for row in (row for row in estimates.effects if row.model in (Deep.name, "")):
        name, kind = row.parameter.split("_")[:2]
        if name == "tau" and not row.identified and estimates.tau.identified:
            said.append(
                f"No {kind} of τ is given{f' for “{row.group}”' if row.group else ''}, as {row.note}."
            )
        elif row.identified and name != "lapse":
            what = {"half": "ratio of half-times", "tau": f"{kind} of τ", "gain": f"{kind} of the gain"}
            said.append(f"The {what.get(name, f'difference in {name}')} ({row.note}) is {_estimate(row)}.")
    return " ".join(said[:8])


def _outcomes(found: LearnerComparison) -> str:
    verbs = "loses to", "cannot be told from", "is equivalent to", "beats"
    clauses: dict[str, list[str]] = {verb: [] for verb in verbs}
    for row in found.against_rivals:
        standing = found.decision.rivals[row.rival]
        verb = {Standing.EXCLUDED: "beats", Standing.EQUIVALENT: "is equivalent to"}.get(standing)
        lost = row.difference < 0 and row.p_adjusted < ALPHA
        clauses[verb or ("loses to" if lost else "cannot be told from")].append(row.rival)
    told = [f"{verb} {listed(names, 4)}" for verb, names in clauses.items() if names]
    return f"On {_held_out(found)}, deep {'; it '.join(told)}."


def _mixture(found: LearnerComparison) -> str:
    common = found.frequencies[found.frequencies["frequency"] > COMMON].sort_values(
        "frequency", ascending=False
    )
    if common.empty:
        return ""
    shares = [f"{row.model} ({row.frequency:.0%})" for row in common.itertuples()]
    sentence = f"Over people, the mixture of learners is mostly {listed(shares)}."
    if found.mixture_lead.low > 0:
        sentence += f" It leads the best single one by {effect(*found.mixture_lead, 1)} in log likelihood."
    return sentence


def findings(estimates: Estimates, signatures: list[Verdict]) -> list[str]:
    found, shape = estimates.found, " ".join(row.sentence for row in signatures)
    return [*filter(None, [_speed(estimates), _outcomes(found), _effects(estimates), shape, _mixture(found)])]


def signature_verdicts(estimates: Estimates, counts: tuple[int, int]) -> Iterator[Verdict]:
    found, rows = estimates.found, {row.parameter: row for row in estimates.signatures()}
    for name, decision in found.signature_decisions.items():
        question, row, own = QUESTIONS[TESTED[name]], rows[name], found.expected[name][Deep.name]
        holds, outcome = row.estimate < 1 if name == "rate_ratio" else row.identified, decision.outcome
        outcome = Outcome.CANNOT_TELL if outcome is Outcome.SUPPORTS and not holds else outcome
        said = number(row.estimate) if row.identified else "not shown to be above the delta rule's"
        text = SIGNATURES[name].format(said)
        text += f" Simulations of deep give {number(own.low)} to {number(own.high)}"
        near = decision.theory is Standing.SURVIVES and (row.estimate < own.low or row.estimate > own.high)
        text += ", which is too near to exclude it." if near else "."
        if sharing := decision.those(Standing.SURVIVES):
            text += f" It could also come from {listed(sharing, 4)}."
        seen = Interval(row.estimate)  # it is tested against the simulations' range, which holds its error
        yield found.keys.judged(Deep.name, question.text, outcome, text, counts, question.quantity, seen)


def judged(estimates: Estimates, counts: tuple[int, int], signatures: list[Verdict]) -> Verdict:
    found, tau = estimates.found, estimates.tau
    row, outcome = found.against_rivals[0], found.decision.outcome
    lead = effect(*row.interval, 1)
    sentence = (
        f"{_outcomes(found)} Its lead over the strongest rival, {row.rival}, is {lead} in log likelihood."
    )
    failed = [each.quantity for each in signatures if each.verdict == Outcome.CONTRADICTS]
    if outcome in (Outcome.SUPPORTS, Outcome.EQUIVALENT):
        doubt = ""
        if misfit := found.misfit(Deep.name):
            doubt = f"it does not describe these data: {MISFITS[misfit]}"
        elif Shallow.name not in found.fits:
            doubt = "support needs shallow among them"
        elif failed:
            doubt = f"the {listed(failed)} goes against it"
        if doubt:
            outcome, sentence = Outcome.CANNOT_TELL, f"No rival that was fitted beats deep, but {doubt}."
    elif outcome is Outcome.CANNOT_TELL:
        sentence += " cogfit.design_training designs an experiment that would tell."
    numbers = tau.estimate, tau.ci_low, tau.ci_high
    return found.keys.judged(Deep.name, QUESTIONS["learning"].text, outcome, sentence, counts, "τ", numbers)


def caveats(found: LearnerComparison, left_out: Mapping[str, str]) -> list[str]:
    design = found.design
    notes = [
        "τ is the speed of the deep network that fits best, with this coding of the inputs and this response "
        "rule. It is given if that network describes the data, even where a rival fits better.",
        *(f"{name} was not fitted: {reason}." for name, reason in left_out.items() if reason),
    ]
    if not len(found.curves.credit):
        notes.append(
            "The order of modes and the plateau are measured only on interleaved choices among labels."
        )
    if design.explained < MOSTLY_LINEAR and design.described and found.misfit(Deep.name):
        notes.append(
            f"A linear map of these inputs holds {design.explained:.0%} of what the targets tell apart."
        )
    if 1 < found.people < FEWEST_PEOPLE:
        notes.append(
            "With so few people, tests are over trials: they speak of these subjects, not of people."
        )
    if found.fits[Deep.name].learner.head_starts and (
        bare := [n for n in found.rivals if n not in SOURCES and not found.fits[n].learner.head_starts]
    ):
        notes.append(
            f"deep has head starts and {listed(bare)} has none. Set `head_starts` for a fair contest."
        )
    if missed := int(np.sum(~design.answered)):
        notes.append(f"{missed:,} rows have no response, and are not scored.")
    return notes


def methods(estimates: Estimates) -> str:
    found, freedom = estimates.found, estimates.freedom
    design, log = found.design, found.design.log
    inputs = "one-hot items"
    if log.inputs:
        inputs = f"{listed(log.inputs)} (two values as ±1, other numbers as z-scores, words as one-hot)"
        inputs += ", with a constant input" * design.bias
    labels = "the labels" + " as cosine and sine" * (log.responses == "circular")
    targets = "one-hot labels" if design.choices else labels
    targets = "the reward, for the chosen option alone" if log.rewarded else targets
    rule = RESPONSE_RULES[log.responses]
    if log.about_features:
        targets = "the item's features" if log.teaches == "row" else "the features asked about"
        rule = "The odds of an answer were exp(gain·(ŷ − threshold)) times those of a guess, with lapses"
    rule += "".join(
        {"bias": ", with a bias for each option", "repeat": ", with a tendency to repeat"}[t]
        for t in freedom.tendencies
    )
    population = found.fits[Deep.name].fit.population
    varied = listed(
        [*population.varying, *["each mode's start"] * len(population.head_starts)] or ["nothing"]
    )
    fixed = "".join(f" {name} was held at {value}." for name, value in freedom.fix.items())
    terms = "".join(
        f" {name} depended on {listed([t.name for t in own])}."
        for name, own in freedom.effects.items()
        if own
    )
    scored = "each person under the fit to all the others"
    if found.people < FEWEST_PEOPLE:
        scored = f"{STRETCHES} stretches of each person's trials, held out in {FOLDS} folds"
    closed = isinstance(found.fits[Deep.name].learner, ClosedForm)
    course = "in closed form" if closed else "replayed on each person's own trials"
    rivals = "; ".join(SOURCES.get(name, name) for name in list(found.fits)[1:])
    return (
        f"The deep network was {course}, with one gradient step of size 1/τ for each trial. Inputs were "
        f"{inputs}, and targets {targets}. {rule}. In the network {varied} varied over people, and every "
        "rival had the same freedoms. Those were integrated out by adaptive importance sampling to "
        f"maximise the marginal likelihood.{fixed}{terms} Intervals are from the sandwich estimator over "
        "people, and that of τ was checked by its profile likelihood. The network was compared with its "
        f"rivals ({rivals}) by paired t-tests on the log likelihood of {scored}, with Holm's correction of "
        "its losses, and by random-effects model selection (Stephan et al., 2009; Rigoux et al., 2014)."
    )
