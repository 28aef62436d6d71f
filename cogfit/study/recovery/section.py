"""One section of the report for each simulated design."""

import pandas as pd

from cogfit.results import Section, Table
from cogfit.study.pairing import title
from cogfit.study.recovery import wording
from cogfit.study.recovery.charts import charts
from cogfit.study.recovery.tally import Tally


def section(tally: Tally, resamples: int) -> Section:
    experiment, keys = tally.experiment, tally.experiment.keys
    return Section(
        analysis="recovery",
        title=f"{keys.analysis.replace('_', ' ').capitalize()}: {title(keys)}",
        findings=wording.findings(tally),
        caveats=wording.caveats(tally),
        methods=wording.methods(tally, resamples),
        scores=tuple(
            keys.score(truth, "wins_when_true", *tally.recovered(truth)) for truth in experiment.truths
        ),
        tables=_tables(tally),
        charts=charts(tally),
        dropped=tuple(experiment.dropped),
    )


def _tables(tally: Tally) -> tuple[Table, ...]:
    keys = tally.experiment.keys
    confusion = (
        tally.confusion.rename_axis("model")
        .reset_index()
        .melt("model", var_name="winner", value_name="share")
    )
    noises = [(name, noise.sd, noise.origin) for name, noise in tally.experiment.noises.items()]
    tables = [
        (
            "power",
            "Power: how often the true model beats each rival, and is wrongly beaten",
            tally.power,
            200,
        ),
        ("parameters", "Parameter recovery", tally.parameters, 50),
        ("confusion", "How often each model wins", confusion.assign(people=tally.own), 0),
        ("estimates", "Each run's parameters", tally.estimates, 0),
        ("noise", "The noise simulated", pd.DataFrame(noises, columns=["responses", "noise", "origin"]), 0),
    ]
    return tuple(
        Table.of(f"recovery_{name}", caption, keys.ahead_of(frame, "analysis", *keys.columns()), shown)
        for name, caption, frame, shown in tables
        if len(frame)
    )
