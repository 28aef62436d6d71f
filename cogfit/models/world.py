"""What a model is given: a whole feature table, its categories and its modes."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from cogfit.arrays import Array, Indices
from cogfit.data import Features, label_key
from cogfit.theory.modes import Modes, decompose

Value = TypeVar("Value")

_REMEMBERED: WeakKeyDictionary[Features, dict[Hashable, Any]] = WeakKeyDictionary()


class World:
    """A feature table, and the members that it holds of each category, by the key of its name."""

    def __init__(self, table: Features, categories: Mapping[str, Iterable[str]] | None = None) -> None:
        self.table = table
        self._row = {label_key(item): row for row, item in enumerate(table.items)}
        self._row |= {item: row for row, item in enumerate(table.items)}
        held = {
            label_key(name): tuple(filter(self.holds, members))
            for name, members in (categories or {}).items()
        }
        self.categories = {name: members for name, members in held.items() if members}

    @property
    def features(self) -> pd.DataFrame:
        """A copy of the whole table, items × features."""
        return self.table.to_frame()

    @property
    def modes(self) -> Modes:
        """Y = U S Vᵀ of the whole table."""
        return self.remember("modes", lambda: decompose(self.table.values))

    def holds(self, item: str) -> bool:
        return item in self._row or label_key(item) in self._row

    def rows(self, items: Iterable[str]) -> Indices:
        """The rows of these items in the table."""
        labels = list(items)
        try:
            return np.array([self._row[item] for item in labels], dtype=np.intp)
        except KeyError:
            return self.table.positions(labels)

    def vectors(self, items: Iterable[str]) -> Array:
        """The features of these items, of shape (items, features)."""
        return self.table.values[self.rows(items)]

    def remember(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """`compute()`, worked out once for each feature table. It must not depend on the categories."""
        known = _REMEMBERED.setdefault(self.table, {})
        if key not in known:
            known[key] = compute()
        return known[key]
