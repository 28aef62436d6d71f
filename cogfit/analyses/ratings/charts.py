"""Figures of the scores, the paired differences and the predictions."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from cogfit.analyses.gaps import LEADING, SECOND
from cogfit.analyses.panels import ROLE_COLORS, scatter_panel, score_panel
from cogfit.analyses.phrases import describe
from cogfit.analyses.ratings.stratum import RatingStratum
from cogfit.fit.ratings.inference import best_setting
from cogfit.models.representations import FEATURES
from cogfit.results import Chart, Comparison, Estimates, Heatmap, Panel, Rule
from cogfit.results.rows import CEILINGS

MOST_PANELS = 12
MOST_BLOCKS = 30
COLOR_KEY = "Blue is the theory, green its extensions and orange its rivals."


def charts(scored: Sequence[RatingStratum], comparisons: Sequence[Comparison]) -> tuple[Chart, ...]:
    """With several groups or times, only the scores are drawn for all of them."""
    last = scored[-1]
    by_block = [_by_block(last)] if 2 < len(last.columns) <= MOST_BLOCKS + 1 else []
    return (_comparison(scored, comparisons), _crossed(last), *by_block, _ranks(last), _predicted(last))


def _best_of_each(stratum: RatingStratum) -> list[str]:
    """The theory's kernels, its best extension, the user's models and each representation's best rival."""
    families: dict[str, list[str]] = {}
    for name, model in stratum.models.items():
        if model.role == "rival" or model.makeup.input != FEATURES:
            families.setdefault(model.role + model.makeup.representation, []).append(name)
        elif model.role == "extension":
            families.setdefault(model.role, []).append(name)
    own = [name for name, model in stratum.models.items() if model.own]
    return list(dict.fromkeys([LEADING, SECOND, *map(stratum.best, families.values()), *own]))


def _crossed(stratum: RatingStratum) -> Chart:
    cells: dict[tuple[str, ...], float] = {}
    for name, model in stratum.models.items():
        cells.setdefault(model.makeup[1:], stratum.overall[name].estimate)
    rules = [rule for rule, count in Counter(rule for _, rule in cells).items() if count > 1]
    rows = [row for row, count in Counter(row for row, rule in cells if rule in rules).items() if count > 1]
    rows = rows or list(dict.fromkeys(row for row, _ in cells))
    values = [[cells.get((row, rule), np.nan) for rule in rules] for row in rows]
    heatmap = Heatmap(values=values, rows=rows, columns=rules, label="Spearman ρ", annotate=True)
    caption = "Each representation under each rule. The first row and the first column are the theory's."
    panel = Panel(layers=(heatmap,), title=describe(stratum.keys))
    return Chart(name="representations and rules", caption=caption, panels=(panel,), columns=1)


def _comparison(scored: Sequence[RatingStratum], comparisons: Sequence[Comparison]) -> Chart:
    panels = [
        score_panel(
            [row for name, row in stratum.overall.items() if name in (*_best_of_each(stratum), *CEILINGS)],
            describe(stratum.keys),
            f"Spearman ρ with mean {stratum.outcome}",
            stratum.with_role("theory"),
            stratum.with_role("extension"),
        )
        for stratum in scored
    ]
    caption = "The best model of each representation, with 95% intervals, held out if fitted. " + COLOR_KEY
    if any("ceiling_upper" in stratum.overall for stratum in scored):
        caption += " The band is the noise ceiling."
    if len(scored) == 1:
        panels.append(_differences(scored[0], comparisons))
        caption += " Judge two models by their paired difference (right, intervals not corrected)."
    return Chart(name="model comparison", caption=caption, panels=tuple(panels))


def _differences(stratum: RatingStratum, comparisons: Sequence[Comparison]) -> Panel:
    shown = _best_of_each(stratum)
    rows = [row for row in comparisons if row.model == LEADING and row.rival in shown]
    rows.sort(key=lambda row: row.difference)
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
    names = [name for name in names if name in (*_best_of_each(stratum), "ceiling_upper")]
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
    return Chart(name="scores by block", caption="Scores in each block.", panels=(panel,), columns=1)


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
            f"mean {stratum.outcome}",
            3 if typicality else 2,
        )
        for block, cases in blocks[:MOST_PANELS]
    ]
    caption = f"Mean ratings in “{describe(stratum.keys)}” against {LEADING}, with the worst predicted named."
    if len(blocks) > MOST_PANELS:
        caption += f" These are the first {MOST_PANELS} of {len(blocks)} blocks."
    columns = min(len(panels), 3 if typicality else 2)
    return Chart(name=f"{LEADING} by block", caption=caption, panels=tuple(panels), columns=columns)
