"""The simulated studies of one design, counted up as tables, sentences and charts."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from cogfit.analyses.phrases import listed, number
from cogfit.analyses.recovery.experiment import Experiment, Recovered, SimulatedStudy
from cogfit.analyses.recovery.simulator import ENOUGH, POWER, evidence, power
from cogfit.analyses.strata import pair_title
from cogfit.results import Chart, Heatmap, Panel, Points, ResultTable, Rule, Section
from cogfit.stats.intervals import share

NO_WINNER = "(no verdict)"
SUMMARY = ["true", "median", "identified", "relative_error", "coverage", "exact", "rank_correlation"]
ORIGINS = {
    "stated": "as stated under [recover]",
    "matched": "matched to the real people's",
    "default": "a default, as there are no two people's responses to match; set noise under [recover]",
}


def percent(estimate: float, low: float, high: float) -> str:
    return f"{estimate:.0%} (95% CI {low:.0%} to {high:.0%})"


class Tally:
    """`runs` is by true model and number of people, and `own` is the design's number."""

    def __init__(
        self, experiment: Experiment, own: int, runs: Mapping[tuple[str, int], Sequence[SimulatedStudy]]
    ) -> None:
        self.experiment, self.own, self.count = experiment, own, len(runs[experiment.truths[0], own])
        names, truths = [*dict.fromkeys([*experiment.truths, *experiment.roles])], experiment.truths
        shares = pd.DataFrame(0.0, truths, [*names, NO_WINNER])
        self.wins, tests, found = {}, [], []
        for (truth, people), each in runs.items():
            tests += [(truth, rival, people, *power(z)) for rival, z in evidence(each).items()]
            found += [(truth, people, k, *row) for k, run in enumerate(each, 1) for row in run.recovered]
        for truth in truths:
            self.wins[truth] = share(sum(truth in run.winners for run in runs[truth, own]), self.count)
            for tied in (run.winners or (NO_WINNER,) for run in runs[truth, own]):
                shares.loc[truth, list(tied)] += 1 / len(tied) / self.count
        self.confusion = shares if shares[NO_WINNER].any() else shares.drop(columns=NO_WINNER)
        self.power = pd.DataFrame(tests, columns=["model", "rival", "people", *POWER])
        self.estimates = pd.DataFrame(found, columns=["model", "people", "run", *Recovered._fields])
        keys = ["model", "parameter", "people"]
        groups = self.estimates.groupby(keys, sort=False)
        summaries = [dict(zip(keys, key, strict=True)) | _summary(rows) for key, rows in groups]
        self.parameters = pd.DataFrame(summaries, columns=keys + SUMMARY)

    def section(self) -> Section:
        experiment, keys = self.experiment, self.experiment.keys
        return Section(
            analysis="recovery",
            title=f"{keys.analysis.replace('_', ' ').capitalize()}: {pair_title(keys)}",
            findings=list(self._findings()),
            caveats=list(self._caveats()),
            methods=f"For each true model and number of people, {self.count} studies of this design were "
            f"simulated, with {experiment.responses}, and analysed as real data are. {experiment.method} "
            "Shares have Wilson intervals.",
            scores=tuple(keys.score(truth, "wins_when_true", *won) for truth, won in self.wins.items()),
            tables=tuple(self._tables()),
            charts=tuple(self._charts()),
            dropped=tuple(experiment.dropped),
        )

    def _tables(self) -> Iterator[ResultTable]:
        keys, noises = self.experiment.keys, [(name, *each) for name, each in self.experiment.noises.items()]
        confusion = self.confusion.reset_index(names="model").melt("model", None, "winner", "share")
        for name, caption, frame, shown in (
            ("power", "Power: how often the true model beats each rival, and is beaten", self.power, 200),
            ("parameters", "Parameter recovery", self.parameters, 50),
            ("confusion", "How often each model wins", confusion.assign(people=self.own), 0),
            ("estimates", "Each run's parameters", self.estimates, 0),
            ("noise", "The noise", pd.DataFrame(noises, columns=["responses", "noise", "origin"]), 0),
        ):
            if len(keyed := keys.ahead_of(frame, "analysis", *keys.columns())):
                yield ResultTable.of(f"recovery_{name}", caption, keyed, shown)

    def _findings(self) -> Iterator[str]:
        experiment, tests = self.experiment, self.power.sort_values("people", kind="stable")
        if experiment.limitations:
            yield f"This design allows no verdict: {'; '.join(experiment.limitations)}."
            return
        for name, words in experiment.effects.items():
            rows = tests[tests["rival"] == name].itertuples()
            shares = [f"{percent(r.power, r.ci_low, r.ci_high)} with {r.people} people" for r in rows]
            yield f"The power to detect {words} is {'; '.join(shares)}."
        first, roles = experiment.truths[0], pd.Series(experiment.roles)
        yield f"If {first} is true, it wins {percent(*self.wins[first])} of studies of {self.own} people."
        rivals, ours = roles.index[roles == "rival"], roles.index[roles != "rival"]
        if len(mistaken := self.confusion.filter(rivals, axis=0)[ours].sum(axis=1)):
            worst = f", most often from {mistaken.idxmax()} ({mistaken.max():.0%})" * bool(mistaken.any())
            yield f"A form of the theory wins {mistaken.mean():.0%} of those simulated from a rival{worst}."
        for truth in experiment.tested:
            if len(own := tests[(tests["model"] == truth) & ~tests["rival"].isin(experiment.effects)]):
                yield f"If {truth} is true, {_people_needed(own)}."
        for row in tests[tests["wrong"] > 0].sort_values("wrong")[-1:].itertuples():
            yield (
                f"At worst, the test wrongly favours {row.rival} in {row.wrong:.0%} of runs, with "
                f"{row.people} people and {row.model} true."
            )
        yield from _recovery(self.parameters[self.parameters["people"] == self.own])

    def _caveats(self) -> Iterator[str]:
        for name, (sd, origin) in self.experiment.noises.items():
            yield f"The noise in “{name}” is {number(sd)} times the signal's SD ({ORIGINS[origin]})."
        yield from self.experiment.caveats
        if self.experiment.listed == 1:
            yield "The design lists no people apart, so every simulated person is given all its trials."
        yield (
            "Here one model is exactly true and people err independently, so these figures are a best case. "
            f"Each rests on {self.count} runs; raise --runs before settling a sample size."
        )

    def _charts(self) -> Iterator[Chart]:
        keys, estimates = self.experiment.keys, self.estimates[self.estimates["people"] == self.own]
        tests = self.power[self.power["model"].isin(self.experiment.powered)]
        figures = {
            "confusion": (
                f"How often each model wins (columns) when each is true (rows), with {self.own} people. A "
                "design that tells them all apart has 1 on the diagonal. Models that tie share a win.",
                [_shares(self.confusion, "", "winner", "true model")],
            ),
            "power": (
                "How often the true model beats each other model in the analysis's own test.",
                [_power_panel(rows) for _, rows in tests.groupby("model", sort=False)],
            ),
            "parameters": (
                f"Recovered parameters, with {self.own} people. One on a grid is drawn afresh in each run. "
                "Others are shown run by run, with 95% intervals and a line at the truth.",
                [_parameter_panel(rows) for _, rows in estimates.groupby(["model", "parameter"], sort=False)],
            ),
        }
        for kind, (caption, panels) in figures.items():
            if panels:
                name, columns = f"{kind} {keys.analysis} {keys.data}", 3 if len(panels) > 4 else 2
                yield Chart(name=name, caption=caption, panels=tuple(panels), columns=columns)


def _summary(rows: pd.DataFrame) -> dict[str, float]:
    """True values are drawn from a model's grid, or else are fixed and have intervals to check."""
    true, estimate, held = rows["true"], rows["estimate"], rows.dropna(subset="estimate")
    if rows["on_grid"].all():
        rho = rows[["true", "estimate"]].rank().corr().iloc[0, 1]
        return {"exact": (true == estimate).mean(), "rank_correlation": rho}
    return {
        "true": true.iloc[0],
        "median": held["estimate"].median(),
        "identified": len(held) / len(rows),
        "relative_error": (held["estimate"] / held["true"] - 1).abs().median(),
        "coverage": held["true"].between(held["ci_low"], held["ci_high"]).mean(),
    }


def _people_needed(tests: pd.DataFrame) -> str:
    """The fewest people tried from which on each opponent is beaten often enough."""
    table = tests.pivot_table("power", "people", "rival", sort=False)
    lasting = table[::-1].cummin()[::-1] >= ENOUGH
    needed = lasting.idxmax()[lasting.any()]
    groups = {people: listed(list(rivals.index)) for people, rivals in needed.groupby(needed)}
    parts = [f"{people} people give {ENOUGH:.0%} power against {rivals}" for people, rivals in groups.items()]
    if short := [f"{name} ({p:.0%})" for name, p in table.iloc[-1].drop(needed.index).sort_values().items()]:
        parts.append(f"{table.index[-1]} people fall short of {ENOUGH:.0%} power against {listed(short, 4)}")
    return "; ".join(parts)


def _recovery(parameters: pd.DataFrame) -> Iterator[str]:
    for row in parameters.dropna(subset="true").to_dict("records"):
        error = f", with a median error of {row['relative_error']:.0%}"
        covered = f"; its interval holds the truth in {row['coverage']:.0%} of those"
        yield (
            f"If {row['model']} is true, its {row['parameter'].replace('tau', 'τ')} of {row['true']:.3g} is "
            f"identified in {row['identified']:.0%} of runs{(error + covered) * bool(row['identified'])}."
        )
    ranked = parameters.dropna(subset="rank_correlation").sort_values("rank_correlation")
    for row in ranked[:1].to_dict("records"):
        rho, name = number(row["rank_correlation"]), f"{row['parameter']} in {row['model']}"
        yield f"The least rank correlation of true with recovered values is {rho}, for {name}."


def _shares(table: pd.DataFrame, title: str, xlabel: str, ylabel: str) -> Panel:
    rows, columns, values = list(map(str, table.index)), list(map(str, table)), table[table > 0].to_numpy()
    layer = Heatmap(values=values, rows=rows, columns=columns, label="share", limits=(0, 1), annotate=True)
    return Panel(layers=(layer,), title=title, xlabel=xlabel, ylabel=ylabel)


def _power_panel(tests: pd.DataFrame) -> Panel:
    table = tests.pivot_table("power", "rival", "people", sort=False)
    return _shares(table, f"{tests['model'].iloc[0]} is true", "people", "against")


def _parameter_panel(rows: pd.DataFrame) -> Panel:
    first = rows.iloc[0]
    title, name = f"{first['model']}: {first['parameter']}", first["parameter"]
    if first["on_grid"]:
        points = np.unique(rows[["true", "estimate"]])
        table = pd.crosstab(rows["estimate"], rows["true"], normalize="columns")
        names = {point: f"{point:.3g}".replace("inf", "∞") for point in points}
        table = table.reindex(points[::-1], columns=points).rename(index=names, columns=names)
        return _shares(table, title, "true", "recovered")
    held = rows.dropna(subset="estimate").sort_values("estimate")
    runs = Points(x=1 + np.arange(len(held)), y=held["estimate"], low=held["ci_low"], high=held["ci_high"])
    xlabel, truth = f"the {len(held)} of {len(rows)} runs that identify it", Rule(axis="y", at=first["true"])
    return Panel(layers=(truth, runs), title=title, xlabel=xlabel, ylabel="estimate", ylog=name == "a0")
