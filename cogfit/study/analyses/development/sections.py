"""A fit as a section of the report."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import combinations

import numpy as np
import pandas as pd

from cogfit.fit.development import DevelopmentFit
from cogfit.fit.development.clock import NAMES
from cogfit.results import Keys, Section, Table
from cogfit.study.analyses.development import wording
from cogfit.study.analyses.development.charts import charts
from cogfit.study.analyses.development.options import Options, Truth
from cogfit.theory.dynamics import half_times


def fit_section(fit: DevelopmentFit, keys: Keys, options: Options) -> Section:
    evidence = fit.evidence
    truth = _true_values(fit, options.truth)
    scores = [keys.score(*row) for row in fit.scores.to_numpy()]
    compared = fit.comparisons.to_numpy() if evidence.has_clock else ()
    parameters = [
        keys.fitted("deep", str(name), *row[["estimate", "ci_low", "ci_high"]], **row[["identified", "note"]])
        for name, row in fit.table.iterrows()
    ]
    return Section(
        analysis="development",
        title=wording.title(keys),
        findings=wording.findings(fit, keys, options.unit, truth),
        caveats=wording.caveats(fit),
        methods=wording.methods(fit),
        scores=tuple(scores),
        parameters=tuple(parameters),
        comparisons=tuple(keys.comparison("deep", *row) for row in compared),
        tables=_tables(fit, keys, truth),
        charts=charts(fit, scores, options.unit, truth),
        dropped=evidence.design.dropped,
    )


def groups_section(fits: Mapping[str, DevelopmentFit], keys: Keys) -> Section:
    """Each pair of groups, as the later name over the earlier."""
    rows, findings = [], []
    for below, above in combinations(fits, 2):
        pair = keys.model_copy(update={"group": f"{above} / {below}"})
        ratios = {name: fits[above].ratio(fits[below], name) for name in ("tau", "half_time_1")}
        for name, (estimate, low, high) in ratios.items():
            held = bool(np.isfinite(estimate))
            note = "" if held else "not identified in both groups"
            rows.append(pair.fitted("deep", f"{name}_ratio", estimate, low, high, identified=held, note=note))
        features = bool(fits[above].evidence.design.readings)
        findings.append(wording.ratio_finding(keys, above, below, ratios, features))
    return Section(
        analysis="development",
        title=f"{wording.title(keys)}, between groups",
        findings=findings,
        methods=wording.RATIO_METHODS,
        parameters=tuple(rows),
    )


def blocks_sections(sections: Sequence[Section]) -> list[Section]:
    """Mean held-out scores, for each data set and group whose blocks were fitted apart.

    The blocks may share people. The mean of their intervals' ends is wide enough however they are correlated.
    """
    blocks: dict[tuple[str, str], list[pd.DataFrame]] = {}
    for section in sections:
        rows = [row for row in section.scores if row.block != "all" and row.metric.startswith("held_out")]
        if rows:
            frame = pd.DataFrame([dict(row) for row in rows]).set_index(["model", "metric"])
            blocks.setdefault((rows[0].data, rows[0].group), []).append(
                frame[["estimate", "ci_low", "ci_high"]]
            )
    means = []
    for (data, group), frames in blocks.items():
        keys = Keys(analysis="development", data=data, group=group)
        mean = (reduce(pd.DataFrame.add, frames) / len(frames)).reindex(frames[0].index).dropna(how="all")
        if mean.empty:  # people were held out in one block, and cells in another
            continue
        scores = tuple(keys.score(*row) for row in mean.reset_index().to_numpy())
        title = f"{wording.title(keys)}, mean over blocks"
        means.append(
            Section(
                analysis="development",
                title=title,
                findings=[wording.mean_finding(keys, scores)],
                methods=wording.MEAN_METHODS,
                scores=scores,
            )
        )
    return means


def _true_values(fit: DevelopmentFit, truth: Truth | None) -> pd.Series:
    """Without features the fit has other units than the truth, and there is nothing to compare."""
    if truth is None or not fit.evidence.design.readings:
        return pd.Series(dtype=float)
    s = fit.evidence.surface.final_strengths(fit.evidence.x[None])[0]
    halves = {f"half_time_{k + 1}": time for k, time in enumerate(half_times(s, truth.tau, truth.a0))}
    values = pd.Series({"tau": truth.tau, "a0": truth.a0} | halves)
    return values[values.index.isin(fit.table.index)]


def _tables(fit: DevelopmentFit, keys: Keys, truth: pd.Series) -> tuple[Table, ...]:
    def table(name: str, caption: str, frame: pd.DataFrame, shown: int) -> Table:
        return Table.of(f"development_{name}", caption, keys.ahead_of(frame, "data", "block", "group"), shown)

    tables = []
    if len(truth):
        frame = fit.table.loc[truth.index, ["estimate", "ci_low", "ci_high"]].rename_axis("parameter")
        frame.insert(0, "true", truth)
        frame["error_percent"] = 100 * (frame["estimate"] / frame["true"] - 1)
        tables.append(table("truth", "True against estimated values", frame.reset_index(), 10))
    held = fit.table[fit.identified & fit.table.index.isin(NAMES) & (fit.notes != "fixed")]
    if len(held):
        frame = held[["estimate", "profile_low", "profile_high", "bootstrap_low", "bootstrap_high"]]
        tables.append(table("intervals", "Profile beside bootstrap intervals", frame.reset_index(), 5))
    if fit.structure:
        caption = "Modes or tied subspaces, with their 95% angles in degrees"
        tables.append(table("subspaces", caption, fit.structure.subspaces, 12))
        tables.append(table("modes", "Estimated modes", fit.structure.loadings, 0))
    if test := fit.evidence.sharing:
        frame = pd.DataFrame([(test.statistic, *test.dof, test.p)], columns=["F", "dof1", "dof2", "p"])
        tables.append(table("sharing", "Test that the data sets share their parameters", frame, 1))
    return tuple(tables)
