"""Everything that one run produced: the content of `results.json`."""

import json
from typing import Literal, Self

import pandas as pd
from pydantic import ValidationError

from cogfit.errors import InputError
from cogfit.results.base import Frozen, Texts
from cogfit.results.rows import Comparison, Parameter, Score, rows_to_frame
from cogfit.results.sections import Section, Source

FORMAT_VERSION = 1


class Failure(Frozen):
    """An analysis that stopped. `traceback` is empty when the input was at fault."""

    analysis: str
    message: str
    traceback: str = ""


class Record(Frozen):
    """A change that older files cannot pass needs a new `FORMAT_VERSION` and a migration in `from_json`."""

    format: Literal["cogfit-results"] = "cogfit-results"
    format_version: int = FORMAT_VERSION
    title: str
    description: str = ""
    simulated: bool
    seed: int
    resamples: int
    versions: dict[str, str]
    inputs: tuple[Source, ...]
    warnings: Texts
    failures: tuple[Failure, ...]
    sections: tuple[Section, ...]

    @classmethod
    def from_json(cls, text: bytes, origin: str) -> Self:
        """Read saved results. `origin` names the file in messages."""
        mend = "Restore the file from a copy, or run the study again."
        try:
            content = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{origin} is not whole JSON ({error}). {mend}") from None
        if not isinstance(content, dict) or content.get("format") != "cogfit-results":
            raise InputError(f"{origin} was not written by cogfit. Give the folder that `cogfit run` made.")
        if (version := content.get("format_version")) != FORMAT_VERSION:
            raise InputError(
                f"{origin} has format {version}; this cogfit reads up to {FORMAT_VERSION}. Upgrade cogfit."
            )
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"]))
            raise InputError(f"{origin} is damaged at {place}: {fault['msg']}. {mend}") from None

    def tables(self) -> dict[str, pd.DataFrame]:
        """The three standard tables, then the sections' further tables, stacked by name."""
        standard = {
            "scores": rows_to_frame([row for s in self.sections for row in s.scores], Score),
            "parameters": rows_to_frame([row for s in self.sections for row in s.parameters], Parameter),
            "comparisons": rows_to_frame([row for s in self.sections for row in s.comparisons], Comparison),
        }
        dropped = [
            (s.analysis, row.data, row.what, row.reason, "; ".join(row.suggestions))
            for s in self.sections
            for row in s.dropped
        ]
        standard["dropped"] = pd.DataFrame(
            dropped, columns=["analysis", "data", "what", "reason", "suggestions"]
        )
        further: dict[str, list[pd.DataFrame]] = {}
        for section in self.sections:
            for table in section.tables:
                further.setdefault(table.name, []).append(table.to_frame())
        stacked = {
            name: pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
            for name, parts in further.items()
        }
        return standard | stacked
