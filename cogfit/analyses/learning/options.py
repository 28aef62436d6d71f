"""The keys of [learners], and which trials and learners can be fitted."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, ConfigDict, Field, StrictBool

from cogfit import limits
from cogfit.analyses.base import AnalysisOptions
from cogfit.analyses.study import Study
from cogfit.arrays import Mask
from cogfit.data import Features, Learning
from cogfit.data.labels import label_key, unknown
from cogfit.data.learning import PERSON, RUN
from cogfit.engine.learner import Learner
from cogfit.errors import InputError, warn
from cogfit.fit.learning.learners import Freedom
from cogfit.io.options import ONE_OR_MORE, Values
from cogfit.io.tables.cells import as_text
from cogfit.learners.built_in import LEARNERS, learners_for
from cogfit.learners.coding import formula_of, terms_of
from cogfit.learners.descriptive import Static
from cogfit.learners.design import LearningDesign
from cogfit.learners.networks import Deep
from cogfit.learners.replay import HEAD_START, Replay
from cogfit.models.model import Unavailable
from cogfit.results import Dropped

BESIDE_TAU = ("gain", "lapse")
"""Noisier choices look like slower learning, so whatever acts on τ acts on these too."""
Finite = Annotated[float, Field(allow_inf_nan=False)]


def _built_in(names: tuple[str, ...]) -> tuple[str, ...]:
    known = [learner.name for learner in LEARNERS]
    if strays := [name for name in names if name not in known]:
        raise ValueError(unknown("learner", strays[0], known))
    return names


class LearnerOptions(AnalysisOptions):
    model_config = ConfigDict(use_attribute_docstrings=True)
    table = "learners"
    rivals: Annotated[tuple[str, ...], ONE_OR_MORE, AfterValidator(_built_in)] | None = None
    """The built-in learners to fit beside `deep` and `static`. By default, all that apply."""
    fix: dict[str, Finite | tuple[Finite, Finite]] = Field(default_factory=dict)
    """A number or a range for a parameter, in every learner that has it, as in {"gain": 4}."""
    vary: Annotated[tuple[str, ...], ONE_OR_MORE] | None = None
    """The parameters that differ between people, among which may be "head_start". By default all do."""
    effects: dict[str, str] = Field(default_factory=dict)
    """A formula for a parameter, as in {"tau": "group + age"}. By default τ depends on the group, the
    condition and the covariates. What acts on τ acts on the gain and the lapse too, unless they are
    listed."""
    tendencies: Annotated[tuple[Literal["bias", "repeat"], ...], ONE_OR_MORE] = ()
    """Give every learner a "bias" for each option, or a tendency to "repeat" its last choice."""
    hold_out: dict[str, Values] = Field(default_factory=dict)
    """Trials to leave out of the fit and score apart, by a column's values, as in {"phase": "test"}."""
    bias: StrictBool | None = None
    """Whether the stimulus has a constant input. By default it has if the task needs one."""
    replay: StrictBool | None = None
    """False uses a learner's closed form, the limit of small steps, wherever trials are interleaved."""
    signatures: StrictBool = True
    """Whether to measure and test the order of the modes and the plateau."""

    def design(self, log: Learning, features: Features | None) -> LearningDesign:
        design, aside = LearningDesign.of(log, features, self.bias), np.zeros(len(log), dtype=bool)
        for name, values in self.hold_out.items():
            if name not in design.frame:
                raise InputError(f"In `hold_out`, {unknown('column', name, list(log.to_frame()))}")
            cells = design.frame[name].map(_key)
            if strays := [value for value in values if _key(value) not in set(cells)]:
                raise InputError(f"In `hold_out`, {unknown(name, str(strays[0]), sorted(set(cells))[:20])}")
            aside |= cells.isin(list(map(_key, values))).to_numpy()
        if not (design.answered & ~aside).any() and design.answered.any():
            raise InputError("`hold_out` leaves no answer to fit. Hold out fewer trials.")
        return design.scoring(~aside)

    def freedom(self, design: LearningDesign) -> Freedom:
        usual = formula_of(["group", *design.log.covariates])
        formulas = {"tau": usual} | self.effects
        formulas = dict.fromkeys(BESIDE_TAU, formulas["tau"]) | formulas
        steady = (design.frame.groupby(RUN, sort=False).nunique() <= 1).all()
        runs = design.frame.iloc[design.first_rows].drop(columns=steady.index[~steady])
        terms = {formula: terms_of(formula or "1", runs) for formula in set(formulas.values())}
        for name in design.log.covariates if "tau" in self.effects else ():
            if not any(name in formula for formula in formulas.values()):
                warn(f"The covariate {name!r} is not used, as no formula in `effects` names it.")
        if self.tendencies and not (design.choices and not design.log.about_features):
            warn("`tendencies` are not used, as they apply only to choices among labels.")
        effects = {name: terms[formula] for name, formula in formulas.items()}
        return Freedom(self.fix, self.vary, effects, self.tendencies, self.replay)

    def replays(
        self, design: LearningDesign, freedom: Freedom, own: Sequence[Learner]
    ) -> tuple[list[Replay], dict[str, str]]:
        """The learners to fit, the theory's first, and why each of the others is not."""
        rivals = [each.name for each in LEARNERS] if self.rivals is None else self.rivals
        names = Deep.name, Static.name, *rivals
        replays, left_out = [], {}
        for learner in learners_for(own, [each for each in LEARNERS if each.name in names]):
            try:
                replay = freedom.replay_of(design, learner)
                if replay.weights > limits.REPLAYED.most and not learner._defines("strengths"):
                    raise Unavailable(f"it would have over {limits.REPLAYED.most:,} weights to replay")
                limits.REPLAYED.check(replay.weights, f"Replaying {learner.name!r} on {design.log.name!r}")
                replays.append(replay)
            except Unavailable as reason:
                left_out[learner.name] = str(reason)
        known = sorted({HEAD_START, *(name for replay in replays for name in replay.parameters)})
        for key in ("fix", "vary", "effects"):
            if strays := [
                n for n in getattr(self, key) or () if n not in known or (n == HEAD_START and key != "vary")
            ]:
                raise InputError(f"In `{key}`, {unknown('parameter', strays[0], known)}")
        if strays := [name for name in self.effects if np.ptp(self.fix.get(name, (0, 1))) == 0]:
            raise InputError(f"{strays[0]!r} is in both `fix` and `effects`. Remove it from one.")
        return replays, left_out


def _key(value: object) -> str:
    return label_key(as_text(float(value) if isinstance(value, bool | np.bool_) else value))


def features_of(study: Study, log: Learning) -> Features | None:
    if not (log.about_features and study.features):
        return None
    return study.features_for(log.to_frame()["item"].unique()) or study.features[0]


def usable(log: Learning, planned: bool = False) -> tuple[Mask, list[Dropped]]:
    """The rows of people who answered, in blocks that teach something; and why the others are left out."""
    frame = log.to_frame()
    answers = (log.answered | planned).groupby([frame[name] for name in PERSON]).transform("any")
    told = frame["feedback"] & (frame["reward"].notna() | planned if log.rewarded else True)
    taught = told.groupby(frame["block"]).transform("any")
    reasons = {f"subject {name}": "there is no response" for name in frame["subject"][~answers].unique()}
    for block in frame["block"][~taught].unique():
        what = f"the block {block}" if block else "the task"
        reasons[what] = (
            "no trial has feedback, so there is nothing to learn from. If it tests what an earlier block "
            'taught, set columns = {run = "block"}'
        )
    dropped = [Dropped(data=log.name, what=what, reason=reason) for what, reason in reasons.items()]
    return (answers & taught).to_numpy(bool), dropped
