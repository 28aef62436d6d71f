"""A log of learning, with one row for each question on each trial."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cogfit.data.labels import sorted_labels
from cogfit.errors import InputError

RUN = ["block", "group", "subject"]
"""The columns that tell one run of trials from another. Each run starts from no knowledge."""
COLUMNS = [
    "subject",
    "trial",
    "label",
    "response",
    "feedback",
    "item",
    "block",
    "group",
    "question",
    "feature",
]
Teaches = Literal["row", "feature"]


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Learning:
    """Answers in each person's order. `response` is "" if missed.

    Either they are choices among labels, and `label` is the right one ("" if a test trial has none). Or they
    are about a `feature` of an `item`: yes or no, or else only `correct` (1, 0 or NaN) among so many
    `options`. The columns named in `inputs` describe the stimulus, or else `item` names it. Further columns
    are kept.
    """

    _frame: pd.DataFrame
    inputs: tuple[str, ...]
    name: str
    covariates: tuple[str, ...]
    options: int | None
    teaches: Teaches

    def __init__(
        self,
        table: pd.DataFrame,
        inputs: Sequence[str] = (),
        name: str = "learning",
        covariates: Sequence[str] = (),
        options: int | None = None,
        teaches: Teaches = "row",
    ) -> None:
        needed = ["subject", "trial", "feature" if "feature" in table else "label", *(inputs or ["item"])]
        if absent := [column for column in (*needed, *covariates) if column not in table]:
            raise InputError(f"{name!r} has no column {absent[0]!r}. It needs {', '.join(needed)}.")
        defaults = dict.fromkeys(COLUMNS, "") | {"feedback": True}
        frame = table.assign(**{column: value for column, value in defaults.items() if column not in table})
        ranks = {
            c: pd.Index(sorted_labels(frame[c].unique())).get_indexer(frame[c]) for c in COLUMNS[6:] + RUN[2:]
        }
        keys = [*(ranks[column] for column in RUN), frame["trial"], ranks["question"], ranks["feature"]]
        frame = frame.iloc[np.lexsort(keys[::-1])].reset_index(drop=True)
        frame = frame[[*COLUMNS, *(column for column in frame if column not in COLUMNS)]]
        vars(self).update(_frame=frame, inputs=tuple(inputs), name=name)
        vars(self).update(covariates=tuple(covariates), options=options, teaches=teaches)

    def __len__(self) -> int:
        return len(self._frame)

    def to_frame(self) -> pd.DataFrame:
        """A copy of the table."""
        return self._frame.copy()

    @property
    def subjects(self) -> tuple[str, ...]:
        return sorted_labels(self._frame["subject"])

    @property
    def about_features(self) -> bool:
        return bool((self._frame["feature"] != "").any())

    @property
    def answered(self) -> pd.Series:
        """Whether each row has a response."""
        return self._frame["correct"].notna() if self.options else self._frame["response"] != ""

    @property
    def keywords(self) -> dict[str, Any]:
        """What `read_learning` needs to make these data from their table."""
        return {key: getattr(self, key) for key in ("inputs", "name", "covariates", "options", "teaches")}

    def with_table(self, table: pd.DataFrame) -> Self:
        return type(self)(table, **self.keywords)

    def take(self, mask: ArrayLike) -> Self:
        """The rows where `mask` is true."""
        return self.with_table(self._frame[np.asarray(mask, dtype=bool)])

    def renamed(self, name: str) -> Self:
        keywords: dict[str, Any] = {**self.keywords, "name": name}
        return self if name == self.name else type(self)(self._frame, **keywords)

    def __repr__(self) -> str:
        return f"<Learning {self.name!r}: {len(self)} trials of {len(self.subjects)} people>"
