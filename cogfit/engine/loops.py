"""Running a step, written in plain NumPy for one person and one trial, over many runs and parameter draws.

The step *means* its plain loop. It is traced and compiled where that can be done, and the machine code is
used only if it agrees with the loop on some of the runs.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from cogfit.arrays import Array, Indices
from cogfit.engine import machine_code
from cogfit.engine.machine_code import Kind, needed
from cogfit.engine.tracing import Graph, Untraceable, traced

CHECKED_RUNS, CHECKED_ROWS = 3, 300
EXACT_ROWS, LEAST_CLOSE = 20, 0.95
"""Machine code is in single precision, and a long run can magnify its rounding on a few rows."""


class Column(NamedTuple):
    """An array for each row, or each run: row k has `table[codes[k]]`."""

    table: Array
    codes: Indices

    @classmethod
    def of(cls, values: np.ndarray) -> "Column":
        """From an array for every row."""
        index, first = distinct(*values.reshape(len(values), -1).T)
        return cls(values[first].astype(float), index)

    @property
    def values(self) -> Array:
        return self.table[self.codes]


def distinct(*keys: np.ndarray) -> tuple[Indices, Indices]:
    """A number for each combination of the keys, in order of appearance, and the first row that has each."""
    index = np.zeros(len(keys[0]), dtype=np.intp)
    for key in keys:
        codes, values = pd.factorize(key, use_na_sentinel=False)
        index = pd.factorize(index * len(values) + codes)[0]
    return index, np.unique(index, return_index=True)[1]


class Step(Protocol):
    def begin(self, own: Array, given: Any) -> tuple[Any, Any]:
        """From a run's parameters and its `given` columns: what stays fixed, and the first state."""

    def for_tracing(self) -> "Step":
        """The same step, made ready to take symbols."""

    def step(self, fixed: Any, state: Any, row: Any, noise: Array) -> tuple[Sequence[Any], Any]:
        """Some numbers, and the next state."""


@dataclass(frozen=True, eq=False)
class Loop:
    """`run` numbers the rows' runs, in order. Rows of one `kind` are traced together: a number that is the
    same in all of them is a constant, and the rest are symbols."""

    stepper: Step
    run: Indices
    given: Mapping[str, Column]
    rows: Mapping[str, Column]

    def plainly(self, own: Array, noise: Array, run: int, most: int | None = None) -> Array:
        """The results (rows, results) of one run, at one draw of `own` (parameters) and `noise` (rows,
        numbers)."""
        rows, found = range(*np.searchsorted(self.run, [run, run + 1]))[:most], []
        fixed, state = self.stepper.begin(own, row_of(self.given, run))
        for k in rows:
            results, state = self.stepper.step(fixed, state, row_of(self.rows, k), noise[k])
            found.append(results)
        return np.array(found, dtype=float)

    def __call__(self, own: Array, noise: Array, unit: Indices) -> Array:
        """The sums (units, results, draws) of the results over each `unit`'s rows.

        `own` is (runs, parameters, draws), and `noise` (rows, numbers, draws).
        """
        each_draw = [
            np.vstack([self.plainly(own[run, :, k], noise[..., k], run) for run in range(len(own))])
            for k in range(own.shape[2])
        ]
        sums = np.zeros((unit.max() + 1, each_draw[0].shape[1], own.shape[2]))
        np.add.at(sums, unit, np.stack(each_draw, axis=2))
        return sums

    def compiled(self, kind: Indices, own: Array, noise: Array, checked: bool) -> "Compiled":
        """`own` (runs, parameters) and `noise` (rows, numbers) are usual values, at which it is checked."""
        fast = Compiled(self, kind, own.shape[1], noise.shape[1])
        if not checked:
            return fast
        found = fast(own[..., None], noise[..., None], np.arange(len(self.run)))[..., 0]
        for run in np.unique(np.linspace(0, len(own) - 1, CHECKED_RUNS).astype(int)):
            wanted = self.plainly(own[run], noise, run, CHECKED_ROWS)
            close = np.isclose(found[self.run == run][: len(wanted)], wanted, 2e-3, 2e-3)
            close = (close | ~np.isfinite(wanted)).all(axis=1)
            if not close[:EXACT_ROWS].all() or close.mean() < LEAST_CLOSE:
                raise Untraceable("its traced form gives other numbers")
        return fast


class Compiled:
    """A `Loop` as machine code, which is called in the same way."""

    def __init__(self, loop: Loop, kind: Indices, parameters: int, numbers: int) -> None:
        graph, stepper, runs = Graph(), loop.stepper.for_tracing(), int(loop.run[-1]) + 1
        (which_run, givens), (which_row, rows) = _table(loop.given, runs), _table(loop.rows, len(kind), kind)
        own = graph.leaves("input", parameters, steady=True)
        noise = graph.leaves("input", parameters + numbers)
        noise, given = noise[parameters:], _symbols(graph, loop.given, givens, 0, steady=True)
        begun: list[Any] = []

        def begin() -> list[Any]:
            begun[:] = stepper.begin(own, given)
            return flat(begun[1])

        first = graph.every_way(begin)
        (fixed, layout), slots = begun, graph.leaves("slot", len(first))
        traces, kind_of_row = [], np.empty(len(rows), dtype=np.intp)
        kind_of_row[which_row] = kind
        for k in range(kind.max() + 1):
            row = _symbols(graph, loop.rows, rows[kind_of_row == k], givens.shape[1])

            def step(row: Any = row) -> list[Any]:
                results, state = stepper.step(fixed, _filled(layout, slots.copy()), row, noise)
                if list(map(np.shape, _parts(state))) != list(map(np.shape, _parts(layout))):
                    raise Untraceable("its state changes shape")
                return [*results, *flat(state)]

            traces.append(graph.every_way(step))
        self.results = count = len(traces[0]) - len(first)

        # What is the same on every trial is worked out once, at the start of the run.
        used = (symbol for trace in traces for symbol in needed(trace, lambda each: each.steady))
        steady = {
            symbol: k for k, symbol in enumerate(dict.fromkeys(s for s in used if s.steady), len(first))
        }
        kinds = [
            Kind(trace[:count], {k: v for k, v in enumerate(trace[count:]) if v is not slots[k]}, steady)
            for trace in traces
        ]
        self.code = machine_code.source([*kinds, Kind([], dict(enumerate([*first, *steady])))])
        self.slots, self.table = len(first) + len(steady), np.append(givens, rows).astype(np.float32)
        self._starts = np.searchsorted(loop.run, np.arange(runs))
        row_places = givens.size + which_row * rows.shape[1] - givens.shape[1]
        noise_places = (runs - 1) * parameters + np.arange(len(kind)) * numbers
        beginnings = np.c_[
            np.full(runs, len(kinds)), which_run * givens.shape[1], np.arange(runs) * parameters
        ]
        self._steps = np.insert(np.c_[kind, row_places, noise_places], self._starts, beginnings, axis=0)
        self._last: tuple[Any, Any] = None, None

    def __call__(self, own: Array, noise: Array, unit: Indices) -> Array:
        draws, units = own.shape[2], int(unit.max()) + 1
        if self._last[0] is not unit:
            places = np.insert(unit * self.results, self._starts, 0)
            self._last = unit, np.ascontiguousarray(np.c_[self._steps, places], np.int64)
        inputs = own.reshape(-1, draws)
        inputs = np.vstack([inputs, noise.reshape(-1, draws)], dtype=np.float32) if noise.size else inputs
        _, steps = self._last
        sums = machine_code.execute(self.code, steps, self.table, inputs, units * self.results, self.slots)
        return sums.reshape(units, self.results, draws)


def _table(columns: Mapping[str, Column], count: int, *keys: Indices) -> tuple[Indices, Array]:
    """The distinct rows of all the columns side by side, and which of them each row is."""
    index, first = distinct(np.zeros(count), *keys, *(column.codes for column in columns.values()))
    parts = (table[own[first]].reshape(len(first), -1) for table, own in columns.values())
    return index, np.hstack([np.empty((len(first), 0)), *parts], dtype=np.float32)


def _symbols(
    graph: Graph, columns: Mapping[str, Column], rows: Array, start: int, steady: bool = False
) -> Any:
    values, found = traced(rows[0].astype(float)), SimpleNamespace()
    varies = (rows != rows[0]).any(axis=0)
    for k in np.flatnonzero(varies):
        values[k] = graph.node("row", start + int(k), steady=steady)
    end = 0
    for name, (table, _) in columns.items():
        own = slice(end, end := end + table[0].size)
        part = values[own] if varies[own].any() else rows[0, own].astype(float)
        setattr(found, name, part.reshape(table.shape[1:])[()])
    return found


def row_of(columns: Mapping[str, Column], k: int) -> Any:
    return SimpleNamespace(**{name: table[index[k]].copy() for name, (table, index) in columns.items()})


def _parts(state: Any) -> Iterator[Any]:
    """The arrays and numbers of a state, which may nest them in tuples, lists and dictionaries."""
    if isinstance(state, tuple | list | dict):
        for part in state.values() if isinstance(state, dict) else state:
            yield from _parts(part)
    elif state is not None:
        yield state


def flat(state: Any) -> list[Any]:
    return [each for part in _parts(state) for each in np.asarray(part, dtype=object).ravel().tolist()]


def _filled(layout: Any, slots: Array) -> Any:
    """A state of this layout, whose numbers are the `slots`."""
    end = 0

    def filled(part: Any) -> Any:
        nonlocal end
        if isinstance(part, dict):
            return {name: filled(each) for name, each in part.items()}
        if isinstance(part, tuple | list):
            return getattr(type(part), "_make", type(part))(map(filled, part))
        if part is None:
            return None
        return slots[end : (end := end + np.size(part))].reshape(np.shape(part))[()]

    return filled(layout)
