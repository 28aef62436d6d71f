"""Figures: scores under the noise ceiling, the RDMs themselves, and predicted against observed."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage

from cogfit.analyses.panels import rank_errors, scatter_panel, score_panel
from cogfit.analyses.phrases import describe
from cogfit.analyses.similarity.matching import Block
from cogfit.analyses.similarity.scoring import HELD_OUT, LINKED, SimilarityStratum
from cogfit.analyses.similarity.wording import metric_name
from cogfit.arrays import Array, Indices
from cogfit.data.geometry import condensed, square
from cogfit.results import Chart, Heatmap, Panel
from cogfit.stats.intervals import defined_mean
from cogfit.stats.ranks import mid_ranks

WORST = 10


def observed_pairs(block: Block) -> tuple[Indices, Array]:
    """The pairs that were scored, and the people's mean for each."""
    mean = defined_mean(block.data.values)
    pairs = np.flatnonzero(np.isfinite(mean))
    return pairs, mean[pairs]


def pair_names(block: Block, pairs: Indices) -> tuple[list[str], list[str]]:
    items = block.data.items
    first, second = np.triu_indices(len(items), 1)
    return [items[k] for k in first[pairs]], [items[k] for k in second[pairs]]


def worst_places(predicted: Array, observed: Array) -> tuple[Indices, Array]:
    """Where predicted and observed ranks differ most, and by how much."""
    errors = rank_errors(predicted, observed)
    top = np.argsort(-np.abs(errors), kind="stable")[: min(WORST, np.count_nonzero(errors))]
    return top, errors[top]


MOST_CELLS = 100
MOST_LABELS = 35
MOST_POINTS = 600
MOST_PANELS = 12
NAMED = 3


def score_chart(strata: Sequence[SimilarityStratum]) -> Chart:
    if len(strata) == 1:
        metrics = ["pearson", strata[0].linked or strata[0].held_out or "spearman"]
        panels = [_score_panel(strata[0], metric, _panel_title(metric)) for metric in metrics]
    else:
        panels = [_score_panel(each, "pearson", describe(each.keys)) for each in strata[-MOST_PANELS:]]
    return Chart(
        name=f"{strata[0].keys.data} scores",
        caption="Each model's score, averaged over any people, with its 95% interval: the theory in blue, "
        "its extensions in green and rivals in orange. Whether two models differ is in the paired "
        "comparisons, not in the overlap of their intervals.",
        panels=tuple(panels),
    )


def _panel_title(metric: str) -> str:
    return (
        "All models, on held-out folds"
        if metric.endswith((HELD_OUT, LINKED))
        else "Models with no free parameter"
    )


def _score_panel(stratum: SimilarityStratum, metric: str, title: str) -> Panel:
    theory, extensions = (
        [n for n, r in stratum.roles.items() if r == role] for role in ("theory", "extension")
    )
    rows = stratum.means[metric]
    return score_panel(rows, title, metric_name(metric), theory, extensions)


def block_chart(stratum: SimilarityStratum) -> Chart:
    labels = [stratum.keys_of(block).block for block in stratum.blocks]
    models = list(dict.fromkeys(name for block in stratum.blocks for name in block.fixed))
    found = {(row.block, row.model): row.estimate for row in stratum.scores if row.metric == "pearson"}
    values = [[found.get((label, model), np.nan) for label in labels] for model in models]
    layer = Heatmap(
        values=values,
        rows=models,
        columns=labels,
        label="Pearson r",
        diverging=True,
        annotate=len(labels) <= 15,
    )
    return Chart(
        name=f"{stratum.keys.data} blocks",
        caption=f"Each fixed model's score in each block of {describe(stratum.keys)}.",
        panels=(Panel(layers=(layer,)),),
        columns=1,
    )


def rdm_chart(stratum: SimilarityStratum, block: Block, models: Sequence[str]) -> Chart:
    """Every RDM is shown as dissimilarity percentiles, so that one colour scale serves them all."""
    items, sign = block.data.items, -1 if block.data.measure == "similarity" else 1
    shown = _evenly(len(items), MOST_CELLS)
    rdms = {"Data (mean)": defined_mean(block.data.values)} | {name: block.fixed[name] for name in models}
    cells = {name: _percentiles(sign * square(values)[np.ix_(shown, shown)]) for name, values in rdms.items()}
    numbered = all(item.isdigit() for item in items)
    order = np.arange(len(shown))
    if not numbered:
        tree = linkage(
            np.nan_to_num(condensed(cells["Data (mean)"]), nan=50), "average", optimal_ordering=True
        )
        order = leaves_list(tree)
    labels = [items[k] for k in shown[order]] if len(shown) <= MOST_LABELS else []
    panels = []
    for name, values in cells.items():
        layer = Heatmap(
            values=values[np.ix_(order, order)],
            rows=labels,
            columns=labels,
            label="dissimilarity (percentile)",
            limits=(0, 100),
        )
        panels.append(Panel(layers=(layer,), title=name, equal_aspect=True))
    which = f"{len(shown)} of the {len(items)} items" if len(shown) < len(items) else "The items"
    return Chart(
        name=f"{stratum.keys.data} RDMs",
        caption=f"The mean RDM of {describe(stratum.keys_of(block))}, and what the models predict. {which} "
        f"are in one order throughout, {'by number' if numbered else 'from a clustering of the data'}.",
        panels=tuple(panels),
    )


def _percentiles(matrix: Array) -> Array:
    ranks = mid_ranks(condensed(matrix))
    cells = square((100 * ranks / max(np.isfinite(ranks).sum(), 1)).round())
    np.fill_diagonal(cells, np.nan)
    return cells


def scatter_chart(stratum: SimilarityStratum, block: Block, models: Sequence[str]) -> Chart:
    pairs, observed = observed_pairs(block)
    worst = [worst_places(block.fixed[name][pairs], observed)[0][:NAMED] for name in models]
    shown = np.union1d(_evenly(len(pairs), MOST_POINTS), np.concatenate(worst))
    names = [f"{first}–{second}" for first, second in zip(*pair_names(block, pairs[shown]), strict=True)]
    measure = block.data.measure.replace("_", " ")
    panels = [
        scatter_panel(
            block.fixed[name][pairs[shown]],
            observed[shown],
            names,
            name,
            "predicted",
            f"observed {measure}",
            NAMED,
        )
        for name in models
    ]
    which = f"{len(shown):,} of its {len(pairs):,} pairs" if len(shown) < len(pairs) else "each pair"
    return Chart(
        name=f"{stratum.keys.data} predicted against observed",
        caption=f"The people's mean in {describe(stratum.keys_of(block))} against the prediction, for "
        f"{which}. The worst predicted are named.",
        panels=tuple(panels),
        columns=3 if len(panels) == 3 else 2,
    )


def _evenly(count: int, most: int) -> Indices:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
