"""A log of learning, with one row for each trial."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cogfit.data.labels import sorted_labels
from cogfit.errors import InputError

SEQUENCE = ["group", "block", "subject"]
"""The columns that tell one run of trials from another."""
COLUMNS = ["subject", "trial", "label", "response", "feedback", "item", "block", "group"]


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Learning:
    """Choices among labels, in each person's order. `label` is the right one, and `response` is "" if missed.

    The columns named in `inputs` describe the stimulus, or else `item` names it. Further columns are kept.
    """

    _frame: pd.DataFrame
    inputs: tuple[str, ...]
    name: str

    def __init__(self, table: pd.DataFrame, inputs: Sequence[str] = (), name: str = "learning") -> None:
        needed = [*COLUMNS[:4], *(inputs or ["item"])]
        if absent := [column for column in needed if column not in table]:
            raise InputError(f"{name!r} has no column {absent[0]!r}. It needs {', '.join(needed)}.")
        defaults = {"feedback": True, "item": "", "block": "", "group": ""}
        frame = table.assign(**{column: value for column, value in defaults.items() if column not in table})
        ranks = [pd.Index(sorted_labels(frame[column])).get_indexer(frame[column]) for column in SEQUENCE]
        frame = frame.iloc[np.lexsort([frame["trial"], *ranks[::-1]])].reset_index(drop=True)
        frame = frame[[*COLUMNS, *(column for column in frame if column not in COLUMNS)]]
        vars(self).update(_frame=frame, inputs=tuple(inputs), name=name)

    def __len__(self) -> int:
        return len(self._frame)

    def to_frame(self) -> pd.DataFrame:
        """A copy of the table."""
        return self._frame.copy()

    @property
    def subjects(self) -> tuple[str, ...]:
        return sorted_labels(self._frame["subject"])

    def take(self, mask: ArrayLike) -> Self:
        """The rows where `mask` is true."""
        return type(self)(self._frame[np.asarray(mask, dtype=bool)], self.inputs, self.name)

    def renamed(self, name: str) -> Self:
        return type(self)(self._frame, self.inputs, name)

    def __repr__(self) -> str:
        return f"<Learning {self.name!r}: {len(self)} trials of {len(self.subjects)} people>"
