"""Tables beyond scores, parameters and comparisons."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cogfit.fit.ratings.parameters import best_setting
from cogfit.results import Comparison, Table
from cogfit.results.rows import rows_to_frame
from cogfit.study.analyses.ratings.strata import Stratum

WORST_SHOWN = 5


def tables(scored: Sequence[Stratum], exploratory: Sequence[Comparison]) -> tuple[Table, ...]:
    task = scored[0].keys.analysis
    cases = pd.concat(map(_cases, scored))
    errors = (cases["predicted_rank"] - cases["observed_rank"]).abs() / cases["out_of"]
    ordered = cases.iloc[np.argsort(-errors.to_numpy().round(10), kind="stable")].drop(columns="prediction")
    worst = pd.concat(ordered[ordered["model"] == name].head(WORST_SHOWN) for name in scored[-1].featured)
    variants = rows_to_frame(exploratory, Comparison)
    return (
        Table.of(f"{task}_worst", "The worst-predicted cases. Rank 1 is the highest.", worst, len(worst)),
        Table.of(f"{task}_cases", "Every model's prediction for every case.", cases, shown=0),
        Table.of(f"{task}_variants", "Other readouts and extensions against rivals.", variants, shown=0),
        Table.of(
            f"{task}_grids", "Scores at every setting, not held out.", pd.concat(map(_grids, scored)), 0
        ),
        Table.of(f"{task}_blocks", "The size and reliability of blocks.", pd.concat(map(_blocks, scored)), 0),
    )


def _keyed(stratum: Stratum, columns: dict[str, object]) -> pd.DataFrame:
    return pd.DataFrame(stratum.keys.columns("data", "group", "time") | columns)


def _cases(stratum: Stratum) -> pd.DataFrame:
    """`prediction` is at the best setting on all the data; `predicted_rank` is held out."""
    evaluation, design = stratum.evaluation, stratum.evaluation.design
    means, ranks = evaluation.responses.means(), stratum.ranks
    return pd.concat(
        _keyed(
            stratum,
            {
                "block": design.blocks,
                "case": design.labels,
                "model": model.name,
                "mean_rating": means,
                "prediction": model.values[best_setting(evaluation, k)],
                "observed_rank": ranks[0],
                "predicted_rank": ranks[k + 1],
                "out_of": design.block_sizes,
            },
        )
        for k, model in enumerate(evaluation.models)
    )


def _grids(stratum: Stratum) -> pd.DataFrame:
    evaluation = stratum.evaluation
    return pd.concat(
        _keyed(
            stratum,
            {
                "model": model.name,
                "setting": [", ".join(f"{k} = {v:g}" for k, v in each.items()) for each in model.settings],
                "spearman": grid[0].mean(axis=-1),
            },
        )
        for model, grid in zip(evaluation.models, evaluation.observed.grids, strict=True)
    )


def _blocks(stratum: Stratum) -> pd.DataFrame:
    design, responses = stratum.evaluation.design, stratum.evaluation.responses
    return _keyed(
        stratum,
        {
            "block": design.block_names,
            "cases": [len(cases) for cases in design.block_cases],
            "people": [responses.people_in(cases) for cases in design.block_cases],
            "split_half": stratum.agreement,
        },
    )
