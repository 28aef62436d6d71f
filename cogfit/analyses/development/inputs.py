"""What a development fit is given beside its responses, and responses that belong to another analysis."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from cogfit.analyses.study import Study
from cogfit.arrays import Array, first_of
from cogfit.data import Features, JudgedFeatures, Learning
from cogfit.data.labels import positions_of
from cogfit.data.trials import Trials
from cogfit.errors import InputError, warn
from cogfit.fit.development.design import Data, DevelopmentDesign
from cogfit.fit.development.experience import Experience
from cogfit.fit.development.parameters import Constraint, ConstraintError, Constraints
from cogfit.models.network import item_frequencies

ACCURACY = (
    "Development fits the pattern of each response and discards its level, so it cannot see accuracy rise. "
    "For that, use the `learning` analysis: cogfit.fit_learning, or [[learning]] in a study file."
)
ACCURACY_COLUMNS = {"correct", "accuracy", "acc", "proportion_correct", "percent_correct"}


def _accuracy_column(frame: pd.DataFrame) -> str | None:
    return first_of([c for c in map(str, frame) if "_".join(c.lower().split()) in ACCURACY_COLUMNS])


def check_not_accuracy(data: object) -> None:
    """Refuses a log of trials, and a table whose only response is accuracy."""
    parts = data.values() if isinstance(data, Mapping) else data if isinstance(data, list) else [data]
    for part in parts:
        if isinstance(part, Learning):
            raise InputError(f"{part.name!r} is a log of learning trials. {ACCURACY}")
        if isinstance(part, pd.DataFrame) and not {"value", "rating"} & {str(c).lower() for c in part}:
            if column := _accuracy_column(part):
                raise InputError(f"The column {column!r} holds accuracy. {ACCURACY}")
            if {"trial", "label", "response"} <= set(part):
                raise InputError(f"The table is a log of learning trials. {ACCURACY}")


def question_accuracy(design: DevelopmentDesign) -> None:
    """Answers of yes or no are fitted rightly, but look just like right or wrong."""
    for source in dict.fromkeys(each.source for each in design.series if not each.task.choices):
        if isinstance(source, Trials):
            frame = source.to_frame()
            values = frame[source.response]
            shares = isinstance(source, JudgedFeatures) and values.between(0, 1).all()
            if shares or values.isin([0, 1]).all() or _accuracy_column(frame):
                warn(f"The responses of {source.name!r} are taken as judgments, not as accuracy. {ACCURACY}")


def experiences_of(
    design: DevelopmentDesign,
    settings: Constraints,
    frequencies: object,
    known: Features | pd.DataFrame | None,
) -> list[Experience]:
    """One for each series, or none if all items are met equally often and no table is known."""
    given = frequencies is not None or known is not None
    if not design.matched and (given or settings.link == "curved"):
        raise InputError('frequencies, a table as prior, and link = "curved" need a feature table. Give one.')
    tables = [part.world.table for part in design.matched]
    found = [
        Experience(
            np.ones(len(table.items)) if frequencies is None else item_frequencies(frequencies, table),
            None if known is None else _known(known, table),
        )
        for table in tables
    ]
    if known is None and all(np.allclose(each.frequencies, 1) for each in found):
        return []
    for name in ("depth", "hidden", "rank", "prior"):
        if getattr(settings, name) != getattr(Constraints, name):
            raise ConstraintError(
                f"{name} cannot be set beside frequencies or a table as prior. Leave one out."
            )
    return found


def _known(known: Features | pd.DataFrame, table: Features) -> Array:
    """On the rows and columns of `table`. What `known` leaves out is not known at all."""
    known = known if isinstance(known, Features) else Features.from_frame(known)
    rows = positions_of(known.items, table.items, f"items of {table.name!r}")
    columns = positions_of(known.features, table.features, f"features of {table.name!r}")
    values = np.zeros(table.values.shape)
    values[np.ix_(rows, columns)] = known.values
    return values


def frequencies_in(study: Study, name: str | None, data: Sequence[Data]) -> pd.Series | None:
    """The covariate of this name, or else the data's own column."""
    if name is None:
        return None
    for covariate in study.covariates:
        if covariate.name == name:
            return covariate.to_frame().groupby("item")["value"].mean()
    frames = [each.to_frame() for each in (*data, *study.observed()) if isinstance(each, Trials)]
    for frame in frames:
        if name in frame and "item" in frame:
            return frame.set_index("item")[name]
    raise ConstraintError(
        f"[development] frequencies is {name!r}. Name a [[covariates]] table "
        f"(the study has {[each.name for each in study.covariates]}), or a column of ratings by item."
    )


def prior_in(study: Study, prior: Constraint | str) -> Constraint | Features:
    """A name stands for that feature table."""
    if not isinstance(prior, str):
        return prior
    if prior == "free":
        return "free"
    if (table := first_of([each for each in study.features if each.name == prior])) is None:
        raise ConstraintError(
            f'[development] prior is {prior!r}. Give a share, "free", or the name of a feature table.'
        )
    return table
