"""The keys of an RDM data set that is worked out from brain images or from tables of activity patterns."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import StrictInt, model_validator

from cogfit.io.options import ONE_OR_MORE, MatrixOptions, TableOptions

Files = Annotated[tuple[str | Path, ...], ONE_OR_MORE]
Numbers = Annotated[tuple[StrictInt, ...], ONE_OR_MORE]
Chosen = Annotated[tuple[StrictInt | str, ...], ONE_OR_MORE]

_FOR_IMAGES = {"mask", "atlas", "regions", "resample", "residuals", "searchlight_mask"}
_FOR_BOTH = {"constants", "where", "exclude", "aliases"}
_FOR_TABLES = {"layout", "variable", *TableOptions.model_fields} - _FOR_BOTH


class PatternOptions(MatrixOptions):
    """Give `images` or `patterns`. Paths may hold {subject}, {session}, {group}, {time} and {run}."""

    images: Files = ()
    """NIfTI, GIFTI or CIFTI files, a map for each of `items`. Paths may also hold {item} and {hemisphere}."""
    patterns: Files = ()
    """Tables or arrays of items × channels."""
    layout: Literal["wide", "long", "channels_as_rows"] | None = None
    mask: str | Path | None = None
    atlas: str | Path | None = None
    regions: dict[str, Numbers] | Chosen = ()
    """The atlas's regions to use: their numbers or names, or a name for each number or set of numbers."""
    resample: bool = False
    """Bring a mask or an atlas on another grid onto the images' grid, by nearest neighbour."""
    residuals: str | Path | None = None
    """Images of the GLM's residuals, whose covariance normalises the noise."""
    searchlight_mask: str | Path | None = None
    """Where a searchlight looks, if not in `mask`."""
    standardize: bool = False
    """Turn each channel into z-scores over the items of each run."""
    zero_channels: Literal["keep", "drop"] | None = None
    """What to do with channels that are zero throughout a run. By default a mask's are kept."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if bool(self.images) == bool(self.patterns):
            raise ValueError("give either `images` or `patterns`")
        source, foreign = ("images", _FOR_TABLES) if self.images else ("patterns", _FOR_IMAGES)
        for key in sorted(foreign):
            if getattr(self, key) != type(self).model_fields[key].get_default(call_default_factory=True):
                raise ValueError(f"`{key}` does not apply to `{source}`; remove it")
        if (self.atlas is None) != (not self.regions):
            raise ValueError(
                "`atlas` and `regions` go together, as in regions = { ffa = 17, ppa = [18, 19] }"
            )
        return self
