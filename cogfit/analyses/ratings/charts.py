"""Figures of the scores, the paired differences and the predictions."""

from collections.abc import Sequence

import numpy as np

from cogfit.analyses.panels import ROLE_COLORS, scatter_panel, score_panel
from cogfit.analyses.phrases import describe
from cogfit.analyses.ratings.matching import LEADING, RatingStratum
from cogfit.fit.ratings.inference import best_setting
from cogfit.results import Chart, Comparison, Estimates, Heatmap, Panel, Rule

MOST_PANELS = 12
MOST_BLOCKS = 30
COLOR_KEY = "Blue is the theory, green its extensions and orange its rivals."


def charts(scored: Sequence[RatingStratum], comparisons: Sequence[Comparison]) -> tuple[Chart, ...]:
    """With several groups or times, only the scores are drawn for all of them."""
    last = scored[-1]
    by_block = [_by_block(last)] if 2 < len(last.columns) <= MOST_BLOCKS + 1 else []
    return (_comparison(scored, comparisons), *by_block, _ranks(last), _predicted(last))


def _comparison(scored: Sequence[RatingStratum], comparisons: Sequence[Comparison]) -> Chart:
    panels = [
        score_panel(
            list(stratum.overall.values()),
            describe(stratum.keys),
            "Spearman ρ with mean ratings",
            stratum.with_role("theory"),
            stratum.with_role("extension"),
        )
        for stratum in scored
    ]
    caption = "Scores with 95% intervals, held out for fitted models. " + COLOR_KEY
    if any("ceiling_upper" in stratum.overall for stratum in scored):
        caption += " The band is the noise ceiling."
    if len(scored) == 1:
        panels.append(_differences(scored[0], comparisons))
        caption += " Judge two models by their paired difference (right, intervals not corrected)."
    return Chart(name="model comparison", caption=caption, panels=tuple(panels))


def _differences(stratum: RatingStratum, comparisons: Sequence[Comparison]) -> Panel:
    rows = sorted((row for row in comparisons if row.model == LEADING), key=lambda row: row.difference)
    roles = {model.name: model.role for model in stratum.evaluation.models}
    estimates = Estimates(
        names=[row.rival for row in rows],
        estimate=[row.difference for row in rows],
        low=[row.ci_low for row in rows],
        high=[row.ci_high for row in rows],
        colors=[ROLE_COLORS[roles[row.rival]] for row in rows],
    )
    layers = (estimates, Rule(axis="x", at=0))
    return Panel(layers=layers, title="Paired differences", xlabel=f"ρ of {LEADING} minus ρ of the model")


def _by_block(stratum: RatingStratum) -> Chart:
    names = sorted(stratum.overall, key=lambda name: -stratum.overall[name].estimate)
    names = [name for name in names if name != "ceiling_lower"]
    blocks = [keys.block for _, keys in stratum.columns[1:]]
    cell = {(row.model, row.block): row.estimate for row in stratum.scores}
    heatmap = Heatmap(
        values=[[cell[name, block] for block in blocks] for name in names],
        rows=names,
        columns=blocks,
        label="Spearman ρ",
        diverging=True,
        limits=(-1, 1),
        annotate=True,
    )
    panel = Panel(layers=(heatmap,), title=describe(stratum.keys))
    return Chart(
        name="scores by block", caption="Each model's score in each block.", panels=(panel,), columns=1
    )


def _ranks(stratum: RatingStratum) -> Chart:
    design = stratum.evaluation.design
    ranks = 100 * (1 - (stratum.ranks - 0.5) / design.block_sizes)
    panels = [
        scatter_panel(
            ranks[1 + stratum.names.index(name)],
            ranks[0],
            design.labels,
            name,
            "predicted percentile",
            "observed percentile",
            named=3,
        )
        for name in stratum.featured
    ]
    caption = (
        f"Percentiles within blocks of “{describe(stratum.keys)}”, for the theory, its best rival and any "
        "models of your own. The worst predicted are named."
    )
    return Chart(name="predicted and observed ranks", caption=caption, panels=tuple(panels))


def _predicted(stratum: RatingStratum) -> Chart:
    evaluation, design = stratum.evaluation, stratum.evaluation.design
    model = stratum.names.index(LEADING)
    predicted = evaluation.models[model].values[best_setting(evaluation, model)]
    means, typicality = evaluation.responses.means(), stratum.keys.analysis == "typicality"
    names = np.array([items[0] for items in design.items] if typicality else design.labels)
    blocks = list(zip(design.block_names, design.block_cases, strict=True))
    panels = [
        scatter_panel(
            predicted[cases],
            means[cases],
            list(names[cases]),
            block,
            LEADING,
            "mean rating",
            3 if typicality else 2,
        )
        for block, cases in blocks[:MOST_PANELS]
    ]
    caption = f"Mean ratings in “{describe(stratum.keys)}” against {LEADING}, with the worst predicted named."
    if len(blocks) > MOST_PANELS:
        caption += f" These are the first {MOST_PANELS} of {len(blocks)} blocks."
    columns = min(len(panels), 3 if typicality else 2)
    return Chart(name=f"{LEADING} by block", caption=caption, panels=tuple(panels), columns=columns)
