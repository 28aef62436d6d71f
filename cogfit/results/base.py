"""Field types that take NumPy values and survive strict JSON: NaN is null, and infinity is "inf"."""

import math
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


def _from_json(value: Any) -> float:
    if isinstance(value, list | dict):
        raise ValueError("expected a number")
    return math.nan if value is None else float(value)


def _to_json(value: float) -> float | str | None:
    if math.isfinite(value):
        return value
    return None if math.isnan(value) else str(value)


def _listed(values: Any) -> Any:
    return values.tolist() if hasattr(values, "tolist") else values


Number = Annotated[float, BeforeValidator(_from_json), PlainSerializer(_to_json, when_used="json")]

if TYPE_CHECKING:  # these fields accept any array-like and hold tuples
    Numbers = Any
    Integers = Any
    Matrix = Any
    Texts = Any
else:
    Numbers = Annotated[tuple[Number, ...], BeforeValidator(_listed)]
    Integers = Annotated[tuple[int, ...], BeforeValidator(_listed)]
    Matrix = Annotated[tuple[Numbers, ...], BeforeValidator(_listed)]
    Texts = Annotated[tuple[str, ...], BeforeValidator(_listed)]
