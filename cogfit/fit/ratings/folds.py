"""Which cases are held out together when a model's parameters are chosen."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cogfit.arrays import Indices
from cogfit.fit.ratings.design import Design, codes_of

HoldOut = Literal["blocks", "cases"]

FEWEST_BLOCK_FOLDS = 3
CASE_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Folds:
    """The fold of each case. A case that recurs in several blocks is in one fold."""

    of_case: Indices
    whole_blocks: bool

    @classmethod
    def of(cls, design: Design, hold_out: HoldOut = "blocks") -> Self:
        """Whole blocks if asked and there are enough of them. Otherwise cases are dealt out in turn."""
        blocks, cases = codes_of(design.blocks), codes_of(design.labels)
        holds = sparse.csr_array((np.ones(len(design)), (blocks, cases)))
        count, linked = connected_components(holds @ holds.T, directed=False)
        if hold_out == "blocks" and count >= FEWEST_BLOCK_FOLDS:
            return cls(linked[blocks].astype(np.intp), whole_blocks=True)
        return cls(cases % CASE_FOLDS, whole_blocks=False)

    def __len__(self) -> int:
        return int(self.of_case.max()) + 1
