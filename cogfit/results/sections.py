"""What one analysis found in one data set: a section of the report."""

from typing import Literal, Self

import numpy as np
import pandas as pd

from cogfit.results.base import Frozen, Integers, Matrix, Numbers, Texts
from cogfit.results.charts import Chart
from cogfit.results.rows import Comparison, Parameter, Score


class Column(Frozen):
    name: str
    kind: Literal["text", "number", "integer", "flag"]
    texts: Texts = ()
    numbers: Numbers = ()


class Table(Frozen):
    """A further table. Those of one `name` are stacked in `tables/<name>.csv`, so give them key columns.

    The page shows the first `shown` rows; 0 keeps the table out of the page.
    """

    name: str
    caption: str
    columns: tuple[Column, ...]
    shown: int = 20

    @classmethod
    def of(cls, name: str, caption: str, frame: pd.DataFrame, shown: int = 20) -> Self:
        """From a DataFrame, whose index is ignored."""
        columns = []
        for label, cells in frame.items():
            if pd.api.types.is_numeric_dtype(cells):
                kind = {"b": "flag", "i": "integer", "u": "integer"}.get(cells.dtype.kind, "number")
                content = {"kind": kind, "numbers": cells.to_numpy(dtype=float)}
            else:
                content = {"kind": "text", "texts": [str(cell) for cell in cells.where(cells.notna(), "")]}
            columns.append(Column.model_validate({"name": str(label), **content}))
        return cls(name=name, caption=caption, columns=tuple(columns), shown=shown)

    def to_frame(self) -> pd.DataFrame:
        types = {"number": float, "integer": int, "flag": bool}
        return pd.DataFrame(
            {
                c.name: list(c.texts) if c.kind == "text" else np.array(c.numbers).astype(types[c.kind])
                for c in self.columns
            }
        )


class Dropped(Frozen):
    """Something in the data that was not used, and why."""

    data: str
    what: str
    reason: str
    suggestions: Texts = ()


class Volume(Frozen):
    """A brain map, saved as `maps/<name>.nii.gz`: `values` at the C-order flat positions `voxels`."""

    name: str
    shape: tuple[int, int, int]
    affine: Matrix
    voxels: Integers
    values: Numbers


class Source(Frozen):
    """An input file, with the credit that is due if it is public data."""

    path: str
    sha256: str
    credit: str = ""
    address: str = ""


class Section(Frozen):
    """`findings` open the report: a few plain sentences, each with its effect and interval, that make sense
    out of context. `methods` says what was really run, fit for a paper."""

    analysis: str
    title: str
    findings: Texts = ()
    caveats: Texts = ()
    methods: str = ""
    scores: tuple[Score, ...] = ()
    parameters: tuple[Parameter, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    tables: tuple[Table, ...] = ()
    charts: tuple[Chart, ...] = ()
    dropped: tuple[Dropped, ...] = ()
    volumes: tuple[Volume, ...] = ()
