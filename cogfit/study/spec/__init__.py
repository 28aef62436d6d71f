"""The keys of a study file. An entry takes its reader's options, and says where its data are."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    field_validator,
    model_validator,
)

from cogfit import limits
from cogfit.datasets.catalog import find_part
from cogfit.io.brain.options import PatternOptions
from cogfit.io.options import FeatureOptions, RatingOptions, RDMOptions, TableOptions
from cogfit.observations import Kind, Measure
from cogfit.observations.labels import tidy_label

UNFILLED = "?"
"""The value that `cogfit init` writes where only the user knows the answer."""
DATASET_KEYS = (
    *("name", "dataset", "kind", "measure", "where", "exclude", "aliases", "constants", "columns"),
    *("standardize", "zero_channels"),
)
"""What an entry may set when its data are public, and so come parsed."""

Texts = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str) else value)
]


class Settings(BaseModel):
    """The keys above the first table."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    title: str = ""
    seed: Annotated[StrictInt, Field(ge=0)] = 0
    resamples: Annotated[StrictInt, Field(ge=2, le=limits.RESAMPLES.most)] = 1000
    description: str = ""
    simulated: StrictBool = False
    analyses: Annotated[Texts, Field(min_length=1)] | None = None
    models: Texts = ()
    pairs: tuple[tuple[str, str], ...] | None = None

    @field_validator("pairs", mode="before")
    @classmethod
    def _pairs_of_names(cls, pairs: Any) -> Any:
        if not isinstance(pairs, list) or not all(
            isinstance(pair, list) and len(pair) == 2 for pair in pairs
        ):
            raise ValueError('give a list of pairs of names, as in [["it", "judgments"]]')
        return pairs


class Entry(BaseModel):
    """One data set. `options` is the model of the keys that go to its reader."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    options: ClassVar[type[BaseModel]]

    name: Annotated[str, AfterValidator(tidy_label)] = ""
    dataset: str = ""

    @field_validator("dataset")
    @classmethod
    def _published(cls, dataset: str) -> str:
        find_part(dataset)
        return dataset

    def keywords(self) -> dict[str, Any]:
        """The reader's options that the study file sets."""
        return {key: getattr(self, key) for key in self.options.model_fields if key in self.model_fields_set}


class FileEntry(Entry):
    path: Texts = ()

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.path) == bool(self.dataset):
            raise ValueError('give either path = "file.csv" or dataset = "set/part"')
        return self


class FeatureEntry(FileEntry, FeatureOptions):
    options = FeatureOptions


class RatingEntry(FileEntry, RatingOptions):
    options = RatingOptions


class CategoryEntry(FileEntry, TableOptions):
    options = TableOptions


class RDMEntry(FileEntry, RDMOptions):
    options = RDMOptions

    kind: Kind | None = None
    measure: Measure | None = None


class PatternEntry(Entry, PatternOptions):
    options = PatternOptions

    kind: Kind = "neural"
    measure: Measure


ENTRIES: dict[str, type[FileEntry]] = {
    "features": FeatureEntry,
    "embeddings": FeatureEntry,
    "typicality": RatingEntry,
    "induction": RatingEntry,
    "rdm": RDMEntry,
    "judged_features": RatingEntry,
    "covariates": RatingEntry,
    "categories": CategoryEntry,
}
"""The tables that hold data. Each may repeat."""
