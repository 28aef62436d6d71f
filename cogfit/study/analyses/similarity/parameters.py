"""The fitted models' parameters on all of a block, with intervals from refits to its resamples."""

import math

import numpy as np
import pandas as pd

from cogfit.arrays import Array, Mask
from cogfit.fit.grids import grid_estimate
from cogfit.models import World
from cogfit.models.network.tables import group_name
from cogfit.results import Parameter
from cogfit.rsa.bootstrap import BATCH, Resamples
from cogfit.rsa.fitted import TIED, fitted_weights, rows_of
from cogfit.rsa.predictions import mode_groups
from cogfit.rsa.products import inverse_root
from cogfit.rsa.resampling import LEVEL
from cogfit.study.analyses.similarity.matching import Block
from cogfit.study.analyses.similarity.options import Options
from cogfit.study.analyses.similarity.scoring import HELD_OUT, Stratum, fitting_data

TAILS = ((1 - LEVEL) / 2, (1 + LEVEL) / 2)
NO_FIT = "the model's held-out score cannot be told from 0"


def fit_block(stratum: Stratum, number: int, options: Options) -> tuple[list[Parameter], pd.DataFrame]:
    """The parameters that are chosen from grids, and a table of the weights of the modes."""
    block = stratum.blocks[number]
    keys = stratum.keys_of(block)
    rows: list[Parameter] = []
    table = pd.DataFrame()
    if not block.fitted:
        return rows, table
    metric = options.held_out_metric + HELD_OUT
    fitting = {row.model for row in stratum.each[number][metric].rows(keys, metric) if row.ci_low > 0}
    scored = np.isfinite(block.data.values).any(0)
    for name, weights in _refits(block, stratum.resamples[number], options).items():
        if name not in block.settings and block.world:
            table = _mode_shares(block.world, weights)
        elif name not in fitting:
            rows += [
                keys.fitted(name, p, math.nan, identified=False, note=NO_FIT) for p in block.settings[name][0]
            ]
        else:
            chosen = _alike(block.fitted[name].rdms[:, scored])[weights.argmax(1)]
            for parameter, grid in pd.DataFrame(block.settings[name]).items():
                fit = grid_estimate(str(parameter), grid.to_numpy(), chosen)
                numbers = fit.best, fit.low, fit.high
                rows.append(keys.fitted(name, fit.name, *numbers, identified=not fit.doubt, note=fit.doubt))
    return rows, table


def _refits(block: Block, resamples: Resamples, options: Options) -> dict[str, Array]:
    """Each model's weights (1 + resamples, its RDMs): on the whole data, then on each resample."""
    values, drawn = fitting_data(block, resamples, options)
    counts = drawn.whole(len(drawn) + 1)
    if options.over != "items":
        counts.people[1:] = drawn.people
    if options.over != "people" or len(values) == 1:
        counts.items[1:] = drawn.items
    models = list(block.fitted.values())
    batches = counts.batches(BATCH, rows_of(models)[-1].stop)
    weights = np.concatenate(
        [fitted_weights(models, values, options.held_out_metric, b.items, b.people) for b in batches]
    )
    return {name: weights[:, rows] for name, rows in zip(block.fitted, rows_of(models), strict=True)}


def _alike(rdms: Array) -> Mask:
    """Which candidates make the same prediction, up to scale and offset."""
    centred = rdms - rdms.mean(1, keepdims=True)
    unit = centred * inverse_root((centred**2).sum(1, keepdims=True))
    return (unit @ unit.T > 1 - TIED) | np.eye(len(rdms), dtype=bool)


def _mode_shares(world: World, weights: Array) -> pd.DataFrame:
    labels = [group_name(group) for group in mode_groups(world)]
    totals = weights.sum(1, keepdims=True)
    shares = weights / np.where(totals > 0, totals, 1)
    low, high = np.quantile(shares, TAILS, axis=0)
    return pd.DataFrame({"modes": labels, "weight": shares[0], "ci_low": low, "ci_high": high})
