"""A feature table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from cogfit.arrays import Array, Indices, first_of, frozen
from cogfit.data.labels import distinct_labels, positions_of, shared_count, sorted_labels
from cogfit.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Features:
    """Finite `values` of shape (items, features): the transpose of the paper's Y."""

    items: tuple[str, ...]
    features: tuple[str, ...]
    values: Array
    name: str = "features"

    def __post_init__(self) -> None:
        object.__setattr__(self, "items", distinct_labels(self.items, f"items of {self.name!r}"))
        object.__setattr__(self, "features", distinct_labels(self.features, f"features of {self.name!r}"))
        try:
            object.__setattr__(self, "values", frozen(self.values))
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.name!r} must hold only numbers: {error}.") from None
        if self.values.shape != (len(self.items), len(self.features)) or not self.values.size:
            raise InputError(
                f"{self.name!r} has {len(self.items)} items and {len(self.features)} features, and values of "
                f"shape {self.values.shape}. Give a row for each item and a column for each feature."
            )
        if (fault := first_of(np.argwhere(~np.isfinite(self.values)))) is not None:
            row, column = fault
            raise InputError(
                f"{self.name!r} has {self.values[row, column]} for item {self.items[row]!r}, feature "
                f"{self.features[column]!r}. Give a finite number."
            )

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, name: str = "features") -> Self:
        """From a DataFrame with items as its index and features as its columns."""
        return cls(tuple(frame.index), tuple(frame.columns), frame.to_numpy(), name)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.values.copy(), index=list(self.items), columns=list(self.features))

    def positions(self, items: Iterable[str]) -> Indices:
        """The rows of these items."""
        return positions_of(items, self.items, f"items of {self.name!r}")

    def select(self, items: Iterable[str]) -> Self:
        """A smaller world. Its modes are not those of the whole table."""
        rows = self.positions(items)
        return replace(self, items=tuple(self.items[row] for row in rows), values=self.values[rows])

    def sorted(self) -> Self:
        """Items and features in label order, so that nothing depends on the order in a file."""
        features = sorted_labels(self.features)
        columns = positions_of(features, self.features, "features")
        return replace(self, features=features, values=self.values[:, columns]).select(
            sorted_labels(self.items)
        )

    def __repr__(self) -> str:
        return f"<Features {self.name!r}: {len(self.items)} items × {len(self.features)} features>"


def best_table(tables: Sequence[Features], items: Iterable[str]) -> Features | None:
    """The table that holds most of these items (the first, in a tie), if any holds some."""
    wanted = set(items)
    held = [shared_count(wanted, table.items) for table in tables]
    return tables[held.index(max(held))] if any(held) else None
