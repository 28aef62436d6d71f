"""What was found for one block, group and time of a neural and a behavioural data set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cogfit.fit.jackknife import Jackknife
from cogfit.fit.square_law import SquareLaw
from cogfit.fit.square_law.evidence import Evidence, Verdict
from cogfit.results import Comparison, Keys
from cogfit.study.significance import ALPHA, holm

METRIC = "held_out_r2"


@dataclass(frozen=True, eq=False)
class Outcome:
    """`people` and `measures` are those of the neural side, then of the behavioural side."""

    keys: Keys
    people: tuple[tuple[str, ...], tuple[str, ...]]
    measures: tuple[str, str]
    items: int
    missing: int
    features: str
    plain: Jackknife
    law: SquareLaw
    variants: dict[str, Evidence]
    p_adjusted: float

    @property
    def verdict(self) -> Verdict:
        """After the correction for all the tests of the study."""
        return self.law.verdict if self.law.reasons or self.p_adjusted < ALPHA else "undecided"

    @property
    def readings(self) -> dict[str, Evidence]:
        return {"as declared": self.law.evidence, **self.variants}

    def comparison(self) -> Comparison:
        row = self.keys.comparison("square", "linear", METRIC, *self.law.advantage, self.law.p)
        return row.model_copy(update={"p_adjusted": self.p_adjusted})


def corrected(outcomes: Sequence[Outcome]) -> list[Outcome]:
    rows = holm([outcome.comparison() for outcome in outcomes])
    return [replace(o, p_adjusted=row.p_adjusted) for o, row in zip(outcomes, rows, strict=True)]
