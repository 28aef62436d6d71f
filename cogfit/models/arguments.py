"""Inductive arguments, and their layout as arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cogfit.arrays import Array, Indices
from cogfit.data.labels import sorted_labels
from cogfit.theory.readouts import SINGULAR, projection


@dataclass(frozen=True)
class Argument:
    """The premises have a property, so the conclusion has it.

    `conclusion` holds one item, or the members of a category if the argument is general.
    """

    premises: tuple[str, ...]
    conclusion: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Layout:
    """Arguments as positions among `items`, so that those with as many premises are worked out together.

    `batches` pairs the positions of some arguments with their premises, of shape (arguments, premises).
    `conclusions`, of shape (arguments, items), has rows that sum to one.
    """

    items: tuple[str, ...]
    batches: tuple[tuple[Indices, Indices], ...]
    conclusions: Array

    @staticmethod
    @lru_cache(maxsize=32)
    def of(arguments: tuple[Argument, ...]) -> "Layout":
        items = sorted_labels(item for each in arguments for item in (*each.premises, *each.conclusion))
        place = {item: position for position, item in enumerate(items)}
        conclusions = np.zeros((len(arguments), len(items)))
        for row, each in zip(conclusions, arguments, strict=True):
            row[[place[item] for item in each.conclusion]] = 1 / len(each.conclusion)
        sizes = np.array([len(each.premises) for each in arguments])
        batches = [
            (which, np.array([[place[item] for item in arguments[k].premises] for k in which]))
            for which in (np.flatnonzero(sizes == size) for size in np.unique(sizes))
        ]
        return Layout(items, tuple(batches), conclusions)

    def strengths(self, reach: Callable[[Indices], Array], over: Array | None = None) -> Array:
        """`reach(premises)`, of shape (arguments, items), averaged over each conclusion or by `over`."""
        weights = self.conclusions if over is None else over
        strengths = np.empty(len(weights))
        for which, premises in self.batches:
            strengths[which] = (reach(premises) * weights[which]).sum(axis=1)
        return strengths

    def projected(self, kernel: Array, noise: float = 0.0) -> Array:
        """K_cP (K_PP + noise·I)⁺ 1 for each argument, from the kernel of `items`."""

        def reach(premises: Indices) -> Array:
            count = premises.shape[1]
            if count == 1 and (own := kernel[premises, premises] + noise).min() > SINGULAR * kernel.max():
                return kernel[premises[:, 0]] / own
            among = kernel[premises[:, :, None], premises[:, None, :]] + noise * np.eye(count)
            columns = np.concatenate([among, kernel[premises].swapaxes(1, 2)], axis=1)
            return projection(columns, np.arange(count))[:, count:]

        return self.strengths(reach)

    def nearest(self, similarity: Array, over: Array | None = None) -> Array:
        """The largest similarity to a premise, averaged as in `strengths`."""
        return self.strengths(lambda premises: similarity[premises].max(axis=1), over)
