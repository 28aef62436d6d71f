"""How responses follow from a prediction: scoring the real ones, and simulating new ones."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from cogfit.arrays import Array, Indices
from cogfit.models.learner import Range


class Likelihood(ABC):
    """Responses, ready to be scored against many predictions. `parameters` are those of the response rule."""

    parameters: ClassVar[Mapping[str, Range]] = {}

    @abstractmethod
    def losses(self, predictions: Array, setting: Mapping[str, float]) -> Array:
        """−ln L of shape (points, rows), from predictions (points, ...). A row is one person's responses."""

    @staticmethod
    @abstractmethod
    def simulate(predictions: Array, setting: Mapping[str, Any], rng: np.random.Generator) -> np.ndarray:
        """One response to each prediction."""


class SoftmaxChoice(Likelihood):
    """P(option) = (1 − lapse)·softmax(gain·ŷ) + lapse/K, for predictions ŷ (points, options, cells).

    Each trial has a `person`, a cell and the option `chosen`. `shape` is (people, options, cells).
    """

    parameters: ClassVar[Mapping[str, Range]] = {"gain": (0.1, 1e4), "lapse": (1e-4, 0.9)}

    def __init__(self, person: Indices, chosen: Indices, cell: Indices, shape: tuple[int, int, int]) -> None:
        self._seen, column = np.unique(chosen * shape[2] + cell, return_inverse=True)
        self._counts = sparse.csr_array((np.ones(len(person)), (person, column)), (shape[0], len(self._seen)))

    @staticmethod
    def probabilities(predictions: Array, setting: Mapping[str, float]) -> Array:
        p = np.exp(setting["gain"] * (predictions - predictions.max(axis=-2, keepdims=True)))
        p *= (1 - setting["lapse"]) / p.sum(axis=-2, keepdims=True)
        return np.add(p, setting["lapse"] / p.shape[-2], out=p)

    def losses(self, predictions: Array, setting: Mapping[str, float]) -> Array:
        p = self.probabilities(predictions, setting).reshape(len(predictions), -1)
        return -(self._counts @ np.log(p.take(self._seen, axis=1)).T).T

    @staticmethod
    def simulate(predictions: Array, setting: Mapping[str, Any], rng: np.random.Generator) -> Indices:
        below = SoftmaxChoice.probabilities(predictions, setting).cumsum(axis=-2)[..., :-1, :]
        return (below < rng.random((*below.shape[:-2], 1, below.shape[-1]))).sum(axis=-2)
