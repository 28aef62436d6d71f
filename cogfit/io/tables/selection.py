"""`where` and `exclude`."""

from collections.abc import Collection, Mapping
from functools import partial

import numpy as np

from cogfit.arrays import Mask
from cogfit.errors import InputError, warn
from cogfit.io.options import TableOptions, Value
from cogfit.io.tables.cells import Cells, any_number, as_text, each_distinct, heading_key, is_na
from cogfit.io.tables.table import Table
from cogfit.observations.labels import label_key, sorted_labels


class Selection:
    """Applies the conditions to one file after another, and remembers which values it has met."""

    def __init__(self, options: TableOptions) -> None:
        self._conditions = [("where", *pair) for pair in options.where.items()]
        self._conditions += [("exclude", *pair) for pair in options.exclude.items()]
        self._aliases = {label_key(old): label_key(new) for old, new in options.aliases.items()}
        self._missing_time = options.missing_time
        self._met: set[tuple[str, Value]] = set()
        self._examples: dict[str, set[str]] = {}

    def columns(self, table: Table) -> list[int]:
        """The table's columns that a condition looks at."""
        return [column for _, name, _ in self._conditions for column in table.find(name)]

    def rows(self, table: Table, later: Collection[str] = ()) -> Table:
        """The rows that pass. Conditions on the names in `later` are left for `mask`."""
        columns = {
            heading_key(name): table.cells[:, table.column(name, f"Check `{option}`.")]
            for option, name, _ in self._conditions
            if heading_key(name) not in later
        }
        if "time" in columns and self._missing_time is not None:
            blank = np.isnan(table.parsed([table.column("time")])[0][:, 0])
            columns["time"] = np.where(blank, as_text(self._missing_time), columns["time"])
        return table.take(self.mask(columns, len(table))) if columns else table

    def mask(self, columns: Mapping[str, Cells], count: int) -> Mask:
        """Which of `count` entries pass the conditions on these columns."""
        keep = np.ones(count, dtype=bool)
        for option, name, values in self._conditions:
            if (cells := columns.get(heading_key(name))) is not None:
                self._examples.setdefault(name, set()).update(cells)
                hit = each_distinct(partial(self._matches, name, values), cells, bool)
                keep &= hit if option == "where" else ~hit
        return keep

    def _matches(self, name: str, values: tuple[Value, ...], cell: str) -> bool:
        """Text matches a label, before or after `aliases`; a number or a truth value, any spelling of it."""
        key = label_key(cell)
        met = [
            (name, value)
            for value in values
            if (
                label_key(value) in (key, self._aliases.get(key)) or (not value and is_na(cell))
                if isinstance(value, str)
                else any_number(cell) == value
            )
        ]
        self._met.update(met)
        return bool(met)

    def finish(self, what: str, kept: int) -> None:
        """Report a condition that matched nothing, as it is probably misspelt."""
        for option, name, values in self._conditions:
            if name not in self._examples:
                raise InputError(f"{what} has no {name!r} to select by. Check `{option}`.")
            for value in values:
                if (name, value) not in self._met:
                    seen = list(sorted_labels(self._examples[name])[:8])
                    doubt = f"{what}: no {name} is {as_text(value)!r}; it holds {seen}. Check `{option}`."
                    if not kept and option == "where":
                        raise InputError(doubt)
                    warn(doubt)
        if not kept:
            raise InputError(f"{what}: nothing is left after `where` and `exclude`. Loosen them.")
