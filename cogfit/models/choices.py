"""Learning to choose among labels. Time counts trials, so Σ^x and Σ^yx are means over trials."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from cogfit import limits
from cogfit.arrays import Array, Indices, Mask
from cogfit.data import Learning
from cogfit.data.labels import sorted_labels
from cogfit.data.learning import SEQUENCE
from cogfit.models.learner import Learner
from cogfit.models.likelihoods import SoftmaxChoice
from cogfit.models.own import blamed
from cogfit.models.tasks import Task
from cogfit.stats.ranks import standard_scores
from cogfit.theory.modes import decompose

LEAKAGE = 0.1
"""A mode diagonalises Σ^x if Σ^x turns it by less than this many radians."""
SAME_LEVEL, FAINTEST_LEVEL = 0.1, 0.1
"""Modes within the first share of each other's strength form a level. Those under the second are not
shown."""
LEAST_EXPLAINED = 0.02


@dataclass(frozen=True, eq=False)
class LearningTask(Task):
    """One block. `stimuli` (stimuli, inputs) are coded as inputs, and the other arrays run over trials.

    A trial's `position` counts its person's earlier trials. `chosen` is −1 where there was no response.
    """

    name, data = "learning", Learning
    likelihood: ClassVar[type[SoftmaxChoice]] = SoftmaxChoice
    block: str
    options: tuple[str, ...]
    stimuli: Array
    person: Indices
    position: Indices
    stimulus: Indices
    label: Indices
    chosen: Indices
    taught: Mask

    @classmethod
    def match(cls, data: Learning) -> list[Self]:
        """A task for each block of one group's data, with people numbered as in `data.subjects`."""
        tasks, people = [], pd.Index(data.subjects)
        for block, rows in data.to_frame().groupby("block", sort=False):
            options = pd.Index(sorted_labels(rows["label"]))
            coded = [_coded(rows[name]) for name in data.inputs] or [_one_hot(rows["item"])]
            stimuli, stimulus = np.unique(np.hstack(coded), axis=0, return_inverse=True)
            person, position = (
                people.get_indexer(rows["subject"]),
                rows.groupby(SEQUENCE).cumcount().to_numpy(),
            )
            label, chosen = (options.get_indexer(rows[role]) for role in ("label", "response"))
            taught = rows["feedback"].to_numpy(dtype=bool)
            tasks.append(
                cls(
                    str(block),
                    tuple(options),
                    stimuli,
                    person,
                    position,
                    stimulus.ravel(),
                    label,
                    chosen,
                    taught,
                )
            )
        return tasks

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        """Σ^x and Σ^yx."""
        shares = np.zeros((len(self.options), len(self.stimuli)))
        np.add.at(shares, (self.label, self.stimulus), self.taught / max(self.taught.sum(), 1))
        return (self.stimuli.T * shares.sum(axis=0)) @ self.stimuli, shares @ self.stimuli

    @cached_property
    def _solution(self) -> Array:
        return self._moments[1] @ np.linalg.pinv(self._moments[0], 1e-10)

    @cached_property
    def _diagonal(self) -> bool:
        """Whether the modes of Σ^yx also diagonalise Σ^x."""
        modes = decompose(self._moments[1].T)
        v = modes.v[:, modes.s > FAINTEST_LEVEL * modes.s.max(initial=0)]
        images = self._moments[0] @ v
        return bool(np.all(np.sum(v * images, axis=0) > np.cos(LEAKAGE) * np.linalg.norm(images, axis=0)))

    @cached_property
    def modes(self) -> tuple[Array, Array, Array, Array]:
        """s, the inputs' variance d along each mode, u (options, modes) and v (inputs, modes)."""
        found = decompose((self._moments[1] if self._diagonal else self._solution).T)
        d = np.sum(found.v * (self._moments[0] @ found.v), axis=0)
        s = found.s if self._diagonal else found.s * d
        order = np.argsort(-s, kind="stable")
        return s[order], d[order], found.u[:, order], found.v[:, order]

    @property
    def levels(self) -> list[Indices]:
        """The modes that tell labels apart, in runs of about equal strength, strongest first."""
        s, _, u, _ = self.modes
        contrasts = np.flatnonzero(u.std(axis=0) * np.sqrt(len(u)) > 0.5)
        shown = contrasts[s[contrasts] > FAINTEST_LEVEL * s[contrasts].max(initial=0)]
        return np.split(shown, np.flatnonzero(np.diff(np.log(s[shown])) < -SAME_LEVEL) + 1)[: len(shown)]

    @property
    def learnable(self) -> bool:
        """Whether a linear map from these inputs tells the labels apart at all, as it does not for XOR."""
        contrasts = self._solution - self._solution.mean(axis=0)
        return bool(np.sum(contrasts * self._moments[1]) > LEAST_EXPLAINED * (1 - 1 / len(self.options)))

    @cached_property
    def interleaved(self) -> bool:
        """Whether the mean over trials stands for every stretch of everybody's sequence.

        Each quarter of each sequence must hold the pairs of stimulus and label about as a random draw would,
        and a pair must not follow itself much more often than by chance.
        """
        pair = pd.factorize(self.stimulus * len(self.options) + self.label)[0]
        shares = np.bincount(pair) / len(pair)
        quarter = pd.factorize(4 * self.person + 4 * self.position // np.bincount(self.person)[self.person])[
            0
        ]
        cells, counts = np.unique(quarter * len(shares) + pair, return_counts=True)
        sizes = np.bincount(quarter)
        chi_square = np.sum(counts**2 / (sizes[cells // len(shares)] * shares[cells % len(shares)])) - len(
            pair
        )
        repeats = np.mean(pair[1:] == pair[:-1])
        return bool(chi_square < 1.25 * len(sizes) * (len(shares) - 1) and repeats < shares @ shares + 0.15)

    def replays(self, learner: Learner) -> bool:
        """Whether each person's own sequence is replayed. Otherwise the learner's closed form is used."""
        exact = learner._defines("strengths") and self._diagonal and self.interleaved
        return learner._defines("update") and not exact

    @cached_property
    def _elapsed(self) -> Indices:
        """How many trials have taught the person before each one."""
        return pd.Series(self.taught).groupby(self.person).cumsum().to_numpy(dtype=np.intp) - self.taught

    @cached_property
    def _cells(self) -> tuple[Indices, Indices]:
        return np.unique(self._elapsed * len(self.stimuli) + self.stimulus, return_inverse=True)

    def cell_of(self, learner: Learner) -> Indices:
        """Each trial's cell of the predictions. In closed form, people share a cell for a time and
        stimulus."""
        return np.arange(len(self.person)) if self.replays(learner) else self._cells[1]

    def responses(self, learner: Learner, people: int) -> SoftmaxChoice:
        cell, answered = self.cell_of(learner), self.chosen >= 0
        shape = people, len(self.options), cell.max() + 1
        return self.likelihood(self.person[answered], self.chosen[answered], cell[answered], shape)

    def predict(self, learner: Learner) -> Array:
        """ŷ of shape (points, options, cells), for a learner whose varying parameter is (points, 1, 1, 1).

        A step so large that learning diverges leaves outputs that are not finite, which count as guesses.
        """
        points = len(getattr(learner, learner.varies))
        with blamed(learner), np.errstate(all="ignore"):
            outputs = (self._replay if self.replays(learner) else self._closed_form)(learner, points)
        return outputs if np.abs(outputs).max() < 1e100 else np.where(np.abs(outputs) < 1e100, outputs, 0)

    def _closed_form(self, learner: Learner, points: int) -> Array:
        """With variance d along a mode, τ da/dt = 2a(s − d·a): the usual course, to s/d, at d times the
        pace."""
        s, d, u, v = self.modes
        time, stimulus = np.divmod(self._cells[0], len(self.stimuli))
        times = np.arange(time.max() + 1)[:, None] * d
        a = np.broadcast_to(learner.strengths(s / d, times), (points, 1, *times.shape))[:, 0]
        return u @ (a.swapaxes(1, 2).take(time, axis=2) * (self.stimuli @ v)[stimulus].T)

    def _replay(self, learner: Learner, points: int) -> Array:
        person = np.unique(self.person, return_inverse=True)[1]
        trial_at = np.full((self.position.max() + 1, person.max() + 1), -1)
        trial_at[self.position, person] = np.arange(len(person))
        targets, shape = (
            np.eye(len(self.options))[..., None],
            (points, trial_at.shape[1], len(self.options), 1),
        )
        outputs = np.empty((len(person) + 1, points, len(self.options)))  # the last row takes finished people
        state = learner.start(self.stimuli.shape[1], len(self.options))
        for trials in trial_at:
            x = self.stimuli[self.stimulus[trials], :, None]
            outputs[trials] = np.broadcast_to(learner.predict(state, x), shape)[..., 0].swapaxes(0, 1)
            after, untaught = learner.update(state, x, targets[self.label[trials]]), ~self.taught[trials]
            state = _kept(untaught[:, None, None], state, after) if untaught.any() else after
        return np.ascontiguousarray(outputs[:-1].transpose(1, 2, 0))


def _kept(where: Mask, before: Any, after: Any) -> Any:
    if isinstance(after, tuple):
        return tuple(_kept(where, *pair) for pair in zip(before, after, strict=True))
    return np.where(where, before, after)


def _coded(column: pd.Series) -> Array:
    """Two values are ±1. Other numbers are z-scores, and other words an input each."""
    if column.nunique() == 2:
        return 2 * _one_hot(column)[:, 1:] - 1
    if pd.api.types.is_numeric_dtype(column):
        return standard_scores(column.to_numpy(dtype=float))[:, None]
    return _one_hot(column)


def _one_hot(column: pd.Series) -> Array:
    codes, values = pd.factorize(column, sort=True)
    limits.TABLE_CELLS.check(len(codes) * len(values), f"The trials by values of {column.name!r}")
    return np.eye(len(values))[codes]
