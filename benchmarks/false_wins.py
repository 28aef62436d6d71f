"""How often a verdict is wrong, with every built-in rival: python benchmarks/false_wins.py [runs] [task ...]

Each run has a new table of 36 items in 3 categories, and 15 people whose noise is as large as the signal.
They follow a rival drawn at random; or that rival and the hidden layer equally, with something that neither
explains; or the hidden layer. Support is wrong in the first two cases, and contradiction in the last.
"""

import sys
from itertools import combinations

import numpy as np
import pandas as pd

import cogfit
from cogfit.data.triplets import joined_pairs
from cogfit.models import World, models_for
from cogfit.models.tasks import InductionTask, SimilarityTask, TypicalityTask
from cogfit.stats.ranks import standard_scores

ITEMS = tuple(f"item{k}" for k in range(36))
CATEGORIES = {name: ITEMS[12 * k : 12 * k + 12] for k, name in enumerate("abc")}
PEOPLE, RESAMPLES, TRIPLETS = 15, 100, 3000
TRUTHS = {
    "a rival": ((0, 1, 0), "supports"),
    "a tie": ((1, 1, 1), "supports"),
    "the theory": ((1, 0, 0), "contradicts"),
}
"""The weights of the hidden layer, the rival and the unexplained; and the verdict that is wrong."""


def design(kind, world, rng):
    if kind == "typicality":
        return TypicalityTask(world, tuple((item, name) for name in CATEGORIES for item in CATEGORIES[name]))
    if kind == "induction":
        every = [((a, b), c) for members in CATEGORIES.values() for a, b, c in combinations(members, 3)]
        return InductionTask(world, tuple(every[k] for k in rng.choice(len(every), 60, replace=False)))
    return SimilarityTask(world, ITEMS, "similarity")


def verdict(kind, weights, rng):
    chances = np.repeat(rng.beta(0.5, 1, size=(3, 80)), 12, axis=0) * rng.uniform(0.4, 1, (36, 1))
    table = cogfit.Features(ITEMS, tuple(map(str, range(80))), rng.random(chances.shape) < chances)
    world, (hidden, *others) = World(table, CATEGORIES), models_for(kind)
    task, rivals = design(kind, world, rng), [model for model in others if model.role == "rival"]
    rival = rivals[rng.integers(len(rivals))]
    settings = rival.settings([world])
    parts = [task.predict(hidden), task.predict(rival.at(settings[rng.integers(len(settings))]))]
    blocks = 3 if kind == "typicality" else 1  # scores are within categories
    parts = standard_scores(np.reshape([*parts, rng.normal(size=len(parts[0]))], (3, blocks, -1))).reshape(
        3, -1
    )
    truth = standard_scores(np.array(weights) @ parts)
    values, keys = truth + rng.normal(size=(PEOPLE, len(truth))), {"resamples": RESAMPLES}
    if kind == "triplets":
        shown = np.argsort(rng.random((TRIPLETS, 36)))[:, :3]
        odd = (2 * truth[joined_pairs(shown, "odd_one_out", 36)] + rng.gumbel(size=(3, TRIPLETS))).argmax(
            axis=0
        )
        trials = pd.DataFrame(np.take(ITEMS, shown), columns=["item1", "item2", "item3"])
        trials = trials.assign(
            choice=np.take(ITEMS, shown[np.arange(TRIPLETS), odd]), subject=np.arange(TRIPLETS) % PEOPLE
        )
        result = cogfit.compare_similarity(
            cogfit.Triplets(trials.assign(task="odd_one_out")), table, fitted=False
        )
    elif kind == "similarity":
        result = cogfit.compare_similarity(
            cogfit.RDMs(ITEMS, values, "similarity"), table, held_out_resamples=30, **keys
        )
    else:
        cases = pd.DataFrame(task.cases, columns=task.data.labels)
        trials = task.data(pd.concat(cases.assign(subject=k, rating=row) for k, row in enumerate(values)))
        result = getattr(cogfit, f"compare_{kind}")(trials, table, categories=CATEGORIES, **keys)
    return result.verdicts.iloc[0]


def main(runs, kinds):
    print(f"| task, {runs} runs a cell | " + " | ".join(f"true: {name}" for name in TRUTHS) + " | power |")
    print("|---" * 5 + "|")
    for kind in kinds:
        found = {
            name: pd.DataFrame(verdict(kind, weights, rng) for rng in np.random.default_rng(0).spawn(runs))
            for name, (weights, _) in TRUTHS.items()
        }
        rates = [(found[name]["verdict"] == wrong).mean() for name, (_, wrong) in TRUTHS.items()]
        rates.append((found["the theory"]["verdict"] == "supports").mean())
        print(f"| {kind} | " + " | ".join(f"{rate:.0%}" for rate in rates) + " |", flush=True)


if __name__ == "__main__":
    main(
        int(sys.argv[1]) if sys.argv[1:] else 100,
        sys.argv[2:] or ["typicality", "induction", "similarity", "triplets"],
    )
