"""A neural and a behavioural sample as kernels, whatever was measured, and the doubts that this leaves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from cogfit.arrays import Array, Indices
from cogfit.data import RDMs
from cogfit.data.geometry import condensed, double_centred, square
from cogfit.fit.response_curve import straightened
from cogfit.fit.restoration import with_diagonal, with_lengths
from cogfit.fit.samples import as_squared
from cogfit.fit.spectra import (
    MOST_MODES,
    Kernels,
    eigenmodes,
    filled,
    noise_band,
    shape_products,
    unit_kernels,
    with_remainder,
)
from cogfit.stats.jackknife import Jackknife, jackknife
from cogfit.stats.units import dealt

FEWEST_PEOPLE, FEWEST_ITEMS = 3, 12
"""Fewer people are pooled. With fewer items, a spectrum has no weak end to read noise from."""
FEWEST_CORRELATED = 20
"""From 12 or 16 items, restored lengths put a true exponent of 1 below 1 in nearly a tenth of studies."""
ITEM_GROUPS = 12
CURVE_DOUBT, UNCLEAR_CURVE_DOUBT = 0.25, 0.5
"""Standard errors, as shares of what straightening changes: if it is done, and if it is only in question."""
LOOSEST_LENGTHS = 0.4
"""Lengths are not restored if a typical person's log squared lengths are further from the group's."""
MOST_AT_STAKE = 0.05
"""Nor if more of the geometry than this hangs on lengths that follow the modes."""

Step = Literal["lengths", "diagonal", "curve", "item noise"]


@dataclass(frozen=True, eq=False)
class PooledKernel(Kernels):
    """One kernel with nobody to hold out. Its noise is read from the band that its weaker modes fill."""

    @cached_property
    def _eigenvalues(self) -> Array:
        return eigenmodes(self.values[0])[0]

    @cached_property
    def noise(self) -> float:
        """Noise that fills a band of half-width e adds e²/4 to ‖Ku‖² in every direction u."""
        return noise_band(self._eigenvalues)[1] ** 2 / 4 if self.items >= FEWEST_ITEMS - 1 else 0.0

    def spectrum(self, count: int = MOST_MODES) -> Array:
        """A mode that stands λ above the band's middle has an expected true strength of √(λ² − e²)."""
        values = self._eigenvalues[: min(count, self.folds[0][1].shape[1])]
        if self.noise:
            middle = noise_band(self._eigenvalues)[0]
            values = middle + np.sqrt(np.maximum(np.maximum(values - middle, 0) ** 2 - 4 * self.noise, 0))
        return with_remainder(values[None], np.einsum("pii->p", self.values), self.items)


def kernels_of(values: Array, people: tuple[str, ...]) -> Kernels:
    """From squared distances (people, pairs)."""
    kernels = unit_kernels(values)
    if len(people) >= FEWEST_PEOPLE:
        return Kernels(kernels, people)
    return PooledKernel(kernels.mean(0, keepdims=True), people[:1])


def as_measured(rdms: RDMs) -> Kernels:
    squared = as_squared(rdms)
    return kernels_of(squared.values, squared.subjects)


def _from_products(products: Array, people: tuple[str, ...]) -> Kernels:
    lengths = np.einsum("pii->pi", products)
    return kernels_of(condensed(lengths[..., None] + lengths[:, None] - 2 * products), people)


@dataclass(frozen=True, eq=False)
class Side:
    """One sample's `kernels` after its `steps`. In each of `doubts`, the weight times what the other kernels
    would change is a standard error. `failure` says why a step that is needed could not be taken."""

    kernels: Kernels
    steps: tuple[Step, ...] = ()
    doubts: tuple[tuple[float, Kernels], ...] = ()
    failure: str = ""

    @classmethod
    def of(cls, rdms: RDMs) -> "Side":
        if rdms.measure == "correlation_distance":
            return cls._of_correlations(rdms)
        if rdms.measure != "similarity":
            return cls(as_measured(rdms))
        if len(rdms.items) < FEWEST_ITEMS:
            why = f"holds similarities, whose diagonal cannot be restored from under {FEWEST_ITEMS} items"
            return cls(as_measured(rdms), failure=why)
        squared = as_squared(rdms)
        products = with_diagonal(-square(filled(squared.values)))
        return cls(_from_products(products, squared.subjects), ("diagonal",))

    def straightened(self, rdms: RDMs, ordinal: bool) -> "Side | None":
        """From the same responses with the curve of their scale undone, if one can be fitted."""
        if rdms.measure == "correlation_distance" or len(rdms.items) < FEWEST_ITEMS:
            return None
        squared = as_squared(rdms)
        if (values := straightened(squared.values, ordinal)) is None:
            return None
        similar = rdms.measure == "similarity"
        side = self.of(
            replace(squared, values=-values, measure="similarity")
            if similar
            else replace(squared, values=values)
        )
        return Side(side.kernels, ("curve", *side.steps), ((CURVE_DOUBT, self.kernels),))

    @classmethod
    def _of_correlations(cls, rdms: RDMs) -> "Side":
        def failed(why: str) -> "Side":
            failure = f"holds correlation distances, and the items' lengths cannot be restored {why}"
            return cls(as_measured(rdms), failure=failure)

        if len(rdms.items) < FEWEST_CORRELATED:
            return failed(f"from under {FEWEST_CORRELATED} items")
        people = rdms.by_subject()
        whole, present = filled(people.values), ~np.isnan(people.values)
        found = with_lengths(whole * (np.nansum(people.values, 1) / (whole * present).sum(1))[:, None])
        if found is None or not found.looseness < LOOSEST_LENGTHS:
            return failed("without an even floor of channel noise")
        both = [_from_products(products, people.subjects) for products in (found.kernels, found.cautious)]
        means = np.array([kernels.values.mean(0) for kernels in both])
        products = shape_products(means, means)
        if products[0, 1] < (1 - MOST_AT_STAKE) * np.sqrt(products[0, 0] * products[1, 1]):
            return failed("because they are confounded with its modes")
        return cls(both[0], ("lengths",), ((1.0, both[1]),))

    def evened(self) -> "Side":
        """Without the part of the diagonal that comes from some items being noisier than others."""
        kernels = _from_products(with_diagonal(self.kernels.values), self.kernels.people)
        return replace(self, kernels=kernels, steps=(*self.steps, "item noise"))


@dataclass(frozen=True, eq=False)
class Sides:
    """The two groups' kernels. `others` are weighted variations on them, each giving a standard error.

    `restored` is whether the brain's diagonal or lengths were inferred from its other cells.
    """

    brain: Kernels
    behaviour: Kernels
    others: tuple[tuple[float, "Sides"], ...] = ()
    restored: bool = False

    @classmethod
    def of(cls, neural: Side, behavioral: Side) -> "Sides":
        """A pooled RDM has no people to leave out, so groups of items are left out as well."""
        brain, behaviour = neural.kernels, behavioral.kernels
        others = [(weight, cls(other, behaviour)) for weight, other in neural.doubts]
        others += [(weight, cls(brain, other)) for weight, other in behavioral.doubts]
        if cls(brain, behaviour).pooled and brain.items >= FEWEST_ITEMS:
            group = dealt(np.diag(behaviour.values.mean(0)), ITEM_GROUPS)
            for kept in (np.flatnonzero(group != left_out) for left_out in range(ITEM_GROUPS)):
                others.append((np.sqrt(1 - 1 / ITEM_GROUPS), cls(_cut(brain, kept), _cut(behaviour, kept))))
        return cls(brain, behaviour, tuple(others), restored=bool(neural.steps))

    @property
    def pooled(self) -> bool:
        return min(len(self.brain.people), len(self.behaviour.people)) == 1

    @property
    def each(self) -> list["Sides"]:
        return [self, *(other for _, other in self.others)]

    def jackknife(self, statistics: list[Callable[[Array, Array], Array]]) -> Jackknife:
        """Of a statistic of both groups' weights, given for `each` of the variations."""
        people = self.brain.people, self.behaviour.people
        found, everybody = jackknife(statistics[0], *people), [np.ones((1, len(group))) for group in people]
        errors = [
            weight * (statistic(*everybody)[0] - found.value)
            for (weight, _), statistic in zip(self.others, statistics[1:], strict=True)
        ]
        return replace(found, errors=tuple(errors))


def _cut(kernels: Kernels, kept: Indices) -> Kernels:
    return replace(kernels, values=double_centred(kernels.values[:, kept[:, None], kept]))
