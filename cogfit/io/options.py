"""How to read a file. Each field is both a keyword of a reader and a key of a study file's entry."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    ValidationError,
    field_validator,
    model_validator,
)

from cogfit.data.labels import near_misses
from cogfit.errors import InputError

ONE_OR_MORE = BeforeValidator(
    lambda value: (value,) if isinstance(value, str | Path | int | float) else value
)
"""Lets a single value stand for a list of one."""

Number = Annotated[StrictInt, Field(ge=1)]
Place = Number | str
"""A column's heading or a row's label, or its number in the file, counted from 1."""
Places = Annotated[tuple[Place, ...], ONE_OR_MORE]
Value = StrictBool | StrictInt | float | str
Values = Annotated[tuple[Value, ...], ONE_OR_MORE]
Labels = Annotated[
    tuple[str | StrictInt, ...] | str | Path,
    BeforeValidator(lambda labels: labels.tolist() if hasattr(labels, "tolist") else labels),
]
"""The labels themselves, a file with one on each line, or a variable of the same MAT or npz file."""


Axis = Literal[
    "subject", "session", "group", "block", "time", "region", "latency", "run", "item", "pair", "channel"
]
Axes = Annotated[tuple[Axis, ...], ONE_OR_MORE]
"""What each axis of an array runs over, a cell array's axes first. Axes of length 1 are passed over."""


class TableOptions(BaseModel):
    """What every table accepts."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    encoding: str | None = None
    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    decimal: Literal[".", ","] | None = None
    sheet: Place | None = None
    variable: str | None = None
    """Which of the arrays or tables in a MAT, npz, HDF5 or R file holds the data."""
    header: Number | Literal[False] | None = None
    """The line that holds the headings, or false if there are none. By default it is found."""
    ignore_rows: Places = ()
    ignore_columns: Places = ()
    columns: dict[str, Place] = Field(default_factory=dict)
    """Standard name → the file's column."""
    constants: dict[str, Value] = Field(default_factory=dict)
    """Columns that have one value for the whole file, such as `category` or `time`."""
    where: dict[str, Values] = Field(default_factory=dict)
    """Keep the rows that hold one of these values in each of these columns."""
    exclude: dict[str, Values] = Field(default_factory=dict)
    """Drop the rows that hold one of these values in any of these columns."""
    aliases: dict[str, str] = Field(default_factory=dict)
    """The file's label for an item or category → the label to use."""
    missing: Values = ()
    """Codes for a missing value, beyond a blank and the usual spellings of NA."""
    missing_time: Annotated[float, Field(ge=0)] | None = None

    @field_validator("header", mode="before")
    @classmethod
    def _lines_count_from_one(cls, header: object) -> object:
        if header is True or (header == 0 and header is not False):
            raise ValueError(
                "give the line that holds the headings, counted from 1, or false if there are none"
            )
        return header


class MatrixOptions(TableOptions):
    """What files that may lack labels accept."""

    items: Labels | None = None
    by_position: bool = False
    """Label the items "1" to "n", for files that have no labels and share one order."""

    @model_validator(mode="after")
    def _one_source_of_labels(self) -> Self:
        if self.items is not None and self.by_position:
            raise ValueError("give `items` or `by_position`, not both")
        return self


class FeatureOptions(MatrixOptions):
    layout: Literal["wide", "long", "features_as_rows"] | None = None
    feature_names: Labels | None = None
    repeats: Literal["mean", "sum", "max"] | None = None
    """How to combine a long table's rows for one item and feature. By default they are refused."""
    fill: Annotated[float, Field(allow_inf_nan=False)] | None = None
    """The value of a missing cell. By default it is refused."""


class ScaleOptions(BaseModel):
    """The response scale."""

    scale: tuple[float, float] | None = None
    """The lowest and highest possible response. Anything outside is refused."""
    reverse: bool = False
    """Low responses mean more."""
    planned: bool = False
    """The file lists a design. Its responses, if it has any, are replaced by one placeholder."""

    @model_validator(mode="after")
    def _rising_scale(self) -> Self:
        if self.scale and not self.scale[0] < self.scale[1]:
            raise ValueError("`scale` is [lowest, highest]; use `reverse = true` if low responses mean more")
        return self


class RatingOptions(TableOptions, ScaleOptions):
    """For typicality, induction, judged features and covariates."""

    layout: Literal["long", "wide", "people_as_rows"] | None = None


class RDMOptions(MatrixOptions, ScaleOptions):
    layout: Literal["long", "wide", "square", "condensed"] | None = None
    coordinates: Places = ()
    """Columns that hold each item's position, from which distances are worked out."""
    axes: Axes = ()


Options = TypeVar("Options", bound=BaseModel)


def checked(model: type[Options], keywords: dict[str, Any]) -> Options:
    """The options that these keywords give, or an `InputError` about the first bad one."""
    try:
        return model(**keywords)
    except ValidationError as error:
        fault = error.errors()[0]
        key = str(fault["loc"][0]) if fault["loc"] else ""
        if fault["type"] == "extra_forbidden":
            choices = near_misses(key, model.model_fields) or sorted(model.model_fields)
            raise InputError(f"There is no option {key!r}. Choose from {', '.join(choices)}.") from None
        subject = f"Option {key} = {keywords[key]!r}" if key in keywords else "Options"
        raise InputError(f"{subject}: {fault['msg'].removeprefix('Value error, ')}.") from None
