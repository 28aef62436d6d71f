"""What the report says about learning."""

from cogfit.analyses.learning.comparison import LearnerComparison
from cogfit.analyses.phrases import describe, effect, listed, verdict
from cogfit.fit.learning import FOLDS
from cogfit.models.learners import Deep, Static
from cogfit.results import Verdict
from cogfit.stats.intervals import closest, outcome

QUESTION = "Do people learn as the deep network does?"


def findings(found: LearnerComparison) -> list[str]:
    tau, spread = (found.parameter(Deep.name, name) for name in ("tau", "tau_sd"))
    who = f"the {len(found.data.subjects):,} people of “{describe(found.keys)}”"
    speed = f"No τ is reported for {who}: {tau.note}."
    if tau.identified:
        speed = (
            f"For {who}, the median τ is "
            f"{effect(tau.estimate, tau.ci_low, tau.ci_high, 1).replace(' (', ' trials (', 1)}."
        )
    if tau.identified and spread.identified:
        speed += f" The SD of ln τ over people is {effect(spread.estimate, spread.ci_low, spread.ci_high)}."
    return [speed, f"In the log likelihood of held-out people, {'; '.join(map(verdict, found.comparisons))}."]


def judged(found: LearnerComparison, given: int) -> Verdict:
    row, tau = closest(found.comparisons), found.parameter(Deep.name, "tau")
    sentence, numbers = f"Against the closest rival, {verdict(row)}.", (tau.estimate, tau.ci_low, tau.ci_high)
    return found.keys.judged(
        Deep.name, QUESTION, outcome(row), sentence, (found.responses, given), "τ", numbers
    )


def caveats(found: LearnerComparison) -> list[str]:
    notes = [
        "τ depends on how the inputs are coded and on the response rule. It is the speed of the deep network "
        "that fits best, and is given whether or not a rival fits better.",
        f"A win is over these rivals alone: {listed([row.rival for row in found.comparisons])}.",
    ]
    rough = [
        name
        for name, fit in found.fits.items()
        if name != Static.name
        and any(task.replays(Deep()) and not task.replays(fit.population.learner) for task in found.tasks)
    ]
    if rough:
        notes.append(
            f"With no rule for single trials, {listed(rough)} cannot see the order or the mix of these."
        )
    if missed := len(found.data) - found.responses:
        notes.append(f"{missed:,} trials have no response. They teach the models, but are not scored.")
    return notes


def methods(found: LearnerComparison) -> str:
    inputs = "one-hot items"
    if found.data.inputs:
        inputs = (
            f"{listed(found.data.inputs)} (two values as ±1, other numbers as z-scores, words as one-hot)"
        )
    ways = {
        "by replaying each person's own trials" if task.replays(Deep()) else "in closed form"
        for task in found.tasks
    }
    return (
        f"Each learner was fitted to {found.responses:,} responses by marginal maximum likelihood. Inputs "
        f"were {inputs}, and targets one-hot labels. A trial was one gradient step of size 1/τ, and the "
        f"networks' courses were worked out {' or '.join(sorted(ways))}. A choice had the probability (1 − "
        "lapse)·softmax(gain·ŷ) + lapse/K. ln τ was normal over people, and was integrated on a grid. "
        "Intervals are from the sandwich estimator over people. Learners were compared by the log likelihood "
        f"of held-out people in {FOLDS} folds, with paired t-tests corrected by Holm's method."
    )
