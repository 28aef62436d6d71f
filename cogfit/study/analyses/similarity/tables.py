"""The further tables: readouts, permutation tests, worst pairs, and what each block was scored on."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from cogfit.arrays import Array, Indices
from cogfit.results import Keys
from cogfit.rsa.permutation import permutation_test
from cogfit.rsa.predictions import readouts
from cogfit.rsa.resampling import defined_mean
from cogfit.rsa.scores import resampled_scores
from cogfit.study.analyses.similarity.matching import Block
from cogfit.study.analyses.similarity.scoring import Stratum
from cogfit.study.panels import rank_errors

KEYS = ["data", "block", "group", "time"]
WORST = 10


def keyed(keys: Keys, frame: pd.DataFrame) -> pd.DataFrame:
    return keys.ahead_of(frame, *KEYS)


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    filled = [frame for frame in frames if len(frame)]
    return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame()


def by_block(stratum: Stratum, table: Callable[[Block], pd.DataFrame]) -> pd.DataFrame:
    return stacked([keyed(stratum.keys_of(block), table(block)) for block in stratum.blocks])


def readout_table(stratum: Stratum) -> pd.DataFrame:
    """Kernels read out in all three ways, in each block and on average."""
    each = by_block(stratum, _readouts)
    if not len(each) or (each["block"] == "all").all():
        return each
    grouped = each.drop(columns=KEYS).groupby(["model", "readout", "used"], sort=False)
    means = grouped.mean()[grouped.size() == len(stratum.blocks)].reset_index()
    return stacked([keyed(stratum.keys, means), each])


def _readouts(block: Block) -> pd.DataFrame:
    data, rows, rdms = block.data, [], []
    if not (block.world and block.kernels):
        return pd.DataFrame()
    for model in block.kernels:
        for way, (rdm, used) in readouts(model.kernel(block.world, data.items), data.measure).items():
            rows.append({"model": model.name, "readout": way, "used": used})
            rdms.append(rdm)
    whole = np.ones((1, len(data.items))), np.ones((1, len(data)))
    scores = resampled_scores(
        np.array(rdms), data.values, ["pearson", "spearman"], *whole, rank_ceilings=False
    )
    return pd.DataFrame(rows).assign(pearson=scores[0, 0, :-2], spearman=scores[1, 0, :-2])


def permutation_table(stratum: Stratum, shuffles: int, rng: np.random.Generator) -> pd.DataFrame:
    def test(block: Block) -> pd.DataFrame:
        if block.large:
            return pd.DataFrame()
        models, frames = np.array(list(block.fixed.values())), []
        for metric in ("pearson", "spearman"):
            p = permutation_test(models, block.data.values, shuffles, rng, ranked=metric == "spearman")
            frames.append(pd.DataFrame({"model": list(block.fixed), "metric": metric, "p": p}))
        return stacked(frames)

    return by_block(stratum, test)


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


def worst_pairs(stratum: Stratum, models: Sequence[str]) -> pd.DataFrame:
    """For each of these models and each block, the pairs whose predicted and observed ranks differ most."""

    def worst(block: Block) -> pd.DataFrame:
        pairs, observed = observed_pairs(block)
        frames = []
        for name in models:
            predicted = block.fixed[name][pairs]
            top, errors = worst_places(predicted, observed)
            first, second = pair_names(block, pairs[top])
            alike = (errors > 0) == (block.data.measure == "similarity")
            columns = {
                "model": name,
                "item1": first,
                "item2": second,
                "observed": observed[top],
                "predicted": predicted[top],
                "rank_error": np.abs(errors),
                "model_says": np.where(alike, "too alike", "too different"),
            }
            frames.append(pd.DataFrame(columns))
        return stacked(frames)

    table = by_block(stratum, worst)
    return table.sort_values("rank_error", ascending=False, kind="stable") if len(table) else table


def design_table(stratum: Stratum) -> pd.DataFrame:
    rows = []
    for block, scores in zip(stratum.blocks, stratum.each, strict=True):
        inference = scores["pearson"].inference
        counts = {"people": inference.people, "items": inference.items, "pairs": block.pairs_given}
        counts |= {
            "pairs_used": block.pairs_used,
            "dof": inference.dof,
            "resamples_discarded": inference.discarded,
        }
        rows.append(keyed(stratum.keys_of(block), pd.DataFrame([counts])))
    return stacked(rows)
