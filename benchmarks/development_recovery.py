"""How often the deep model wins, and how well τ is recovered, in worlds where the theory is true and false.

python benchmarks/development_recovery.py [--studies 100] [the beginnings of some worlds' names]
"""

import argparse
import time
import warnings
from functools import partial

import development_worlds as worlds
import numpy as np
import pandas as pd
from scipy.stats import zscore

import cogfit

ITEMS = [f"item {k:02}" for k in range(worlds.ITEMS)]


def features(table):
    return cogfit.Features(tuple(ITEMS), tuple(f"f{k}" for k in range(table.shape[1])), table)


TABLES = {}


def study(world, values, times=None, **settings):
    """The arguments of a fit to squared distances."""
    data = cogfit.RDMs(ITEMS, values, "squared_distance", times=world.times if times is None else times)
    return {"data": data, "features": TABLES.setdefault(world, features(world.table))} | settings


def from_strengths(world, strengths, rng, noise=0.25):
    return worlds.noisy(worlds.distances(world.outputs(strengths)), noise, rng)


def without_stages(world, course):
    t = world.times[:, None] / np.sqrt(world.ages[0] * world.ages[-1])
    return world.s * course(world.s / world.s[1], t)


def stage_free(course, noise, seed, rng):
    world = worlds.tree(seed)
    return study(world, from_strengths(world, without_stages(world, course), rng, noise))


def trained(seed, rng, frequencies=None, **settings):
    seed %= worlds.TREES
    outputs = worlds.networks(seed, rng, frequencies=frequencies, **settings)
    given = None if frequencies is None else pd.Series(frequencies(seed), ITEMS)
    return study(worlds.tree(seed), worlds.noisy(worlds.distances(outputs), 0.25, rng), frequencies=given)


def exact(seed, rng, sd=0.0, share=0.0):
    world = worlds.tree(seed)
    t = world.times[:, None] / rng.lognormal(0, sd, (len(world.times), 1))
    return world, worlds.sigmoid(world.s, t, worlds.A0 + share * world.s)


def deep(seed, rng, **settings):
    world, strengths = exact(seed, rng, **settings)
    return study(world, from_strengths(world, strengths, rng))


def altered(change, seed, rng):
    world, strengths = exact(seed, rng)
    values, table = from_strengths(world, strengths, rng), world.table
    if change == "seven points":
        return study(world, worlds.seven_points(values))
    if change == "exponential":
        clean = worlds.distances(world.outputs(strengths))
        return study(world, worlds.noisy(1 - np.exp(-clean / clean.mean(axis=1, keepdims=True)), 0.25, rng))
    if change in ("onset", "reversed"):
        return study(world, values, world.times + world.ages[0] if change == "onset" else world.times[::-1])
    flipped = np.abs(table - (rng.random(table.shape) < 0.05))
    half = np.sqrt(2) * table[:, rng.permutation(worlds.FEATURES)[: worlds.FEATURES // 2]]
    return study(world, values, features=features(flipped if change == "flipped" else half))


def rated(kind, seed, rng):
    world = worlds.tree(seed % worlds.TREES)
    outputs = worlds.networks(seed % worlds.TREES, rng, frequencies=None, online=True)
    kernels, arguments = worlds.hidden_kernels(outputs), study(world, np.zeros((len(outputs), 66)))
    if kind is cogfit.Typicality:
        members = {f"kind {k}": slice(4 * k, 4 * k + 4) for k in range(3)}
        cells = pd.DataFrame([(i, name) for name in members for i in ITEMS], columns=["item", "category"])
        clean = np.hstack([kernels[..., each].mean(axis=-1) for each in members.values()])
        arguments["categories"] = {name: ITEMS[each] for name, each in members.items()}
    elif kind is cogfit.Induction:
        premise, conclusion = np.triu_indices(worlds.ITEMS, 1)
        cells = pd.DataFrame(
            {"premises": [(ITEMS[k],) for k in premise], "conclusion": np.take(ITEMS, conclusion)}
        )
        clean = kernels[:, conclusion, premise] / kernels[:, premise, premise]
    else:
        cells = pd.DataFrame([(i, f"f{k}") for i in ITEMS for k in range(10)], columns=["item", "feature"])
        clean = outputs[..., :10].reshape(len(outputs), -1)
    person = np.repeat(np.arange(len(clean)), len(cells))
    table = pd.concat([cells] * len(clean)).assign(subject=person.astype(str), time=world.times[person])
    return arguments | {"data": kind(table.assign(**{kind.response: worlds.noisy(clean, 0.25, rng).ravel()}))}


def triplets(by_distance, seed, rng, course=None):
    world, strengths = exact(seed, rng)
    if course:
        strengths = without_stages(world, course)
    shown, odd = worlds.odd_ones_out(world.outputs(strengths), by_distance, rng)
    person = np.repeat(np.arange(len(odd)), len(shown))
    table = pd.DataFrame(np.take(ITEMS, np.tile(shown, (len(odd), 1))), columns=["item1", "item2", "item3"])
    table = table.assign(choice=np.take(ITEMS, odd.ravel()), subject=person, time=world.times[person])
    return {"data": cogfit.read_triplets(table, task="odd_one_out"), "features": features(world.table)}


def bent(scale, seed, rng):
    """No mode leads. The young use the ends of a short scale, or all modes grow through a saturating one."""
    world = worlds.tree(seed)
    progress = np.linspace(0, 1, worlds.AGES).repeat(worlds.PEOPLE)[:, None]
    clean = worlds.distances(world.outputs(world.s * (0.3 + 0.7 * progress)))
    if scale == "saturating":
        return study(world, worlds.noisy(1 - np.exp(-2 * clean / clean[-1].mean()), 0.25, rng))
    z = zscore(worlds.noisy(clean, 0.25, rng), axis=1)
    return study(world, np.clip(np.round(3 + z * (4 - 3 * progress)), 1, 5))


def group_means(seed, rng):
    world, people = worlds.tree(seed), 30
    t = world.ages.repeat(people)[:, None] / rng.lognormal(0, 0.3, (worlds.AGES * people, 1))
    values = from_strengths(world, worlds.sigmoid(world.s, t), rng)
    return study(world, values.reshape(worlds.AGES, people, -1).mean(axis=1), world.ages)


def without_features(make, seed, rng):
    return make(seed, rng) | {"features": None, "rank": 5}


VERDICT_ONLY = {
    f"{name}, noise {noise}": partial(stage_free, course, noise)
    for name, course in worlds.STAGE_FREE.items()
    for noise in (0.25, 0.5)
} | {"reversed": partial(altered, "reversed")}
VERDICT_ONLY["no features, ramps"] = partial(without_features, VERDICT_ONLY["ramps, noise 0.25"])
VERDICT_ONLY["no features, SGD"] = partial(without_features, partial(trained, online=True))
VERDICT_ONLY["triplets, ramps"] = partial(triplets, True, course=worlds.STAGE_FREE["ramps"])
VERDICT_ONLY |= {f"bent, {scale}": partial(bent, scale) for scale in ("clipped", "saturating")}
RECOVERED = {
    "SGD": partial(trained, online=True),
    "SD .5": partial(deep, sd=0.5),
    "Zipf": partial(trained, frequencies=worlds.zipf),
    "typicality": partial(rated, cogfit.Typicality),
    "induction": partial(rated, cogfit.Induction),
    "judged features": partial(rated, cogfit.JudgedFeatures),
    "triplets by inner products": partial(triplets, False),
    "triplets by distance": partial(triplets, True),
}
CHECKED = {
    "the model itself": deep,
    "SD .3": partial(deep, sd=0.3),
    "log-normal frequencies": partial(trained, frequencies=worlds.log_normal),
    **{name: partial(altered, name) for name in ("seven points", "exponential", "flipped", "half", "onset")},
    "prior": partial(deep, share=0.05),
    "ReLU": partial(trained, relu=True),
    "group means": group_means,
}


def outcome(name, make, seed):
    rng = np.random.default_rng([seed, *name.encode()])
    fit = cogfit.fit_development(**make(seed, rng), resamples=50 if name == "SGD" else 0, seed=rng)
    (low, high), tau = fit.conf_int().loc["tau"], fit.params["tau"]
    row = {
        "deep wins": fit.deep_wins,
        "τ given": np.isfinite(tau),
        "broad first": fit.verdicts["verdict"][1] == "supports",
    }
    if name in VERDICT_ONLY:
        return row | {"loses": bool(fit.estimation.lost_to)}
    row |= {
        "error": abs(tau / worlds.TAU - 1),
        "covered": low <= worlds.TAU <= high,
        "tau_sd": fit.params["tau_sd"],
    }
    if name == "SGD":
        ends = fit.conf_int().loc[[f"half_time_{k}" for k in range(2, 9)]]
        true = worlds.tree(seed % worlds.TREES).halves[1:8]
        inside = (ends["ci_low"] <= true) & (true <= ends["ci_high"])
        row |= {"half-time 2 covered": inside.iloc[0], "half-times 2–8 covered": inside.mean()}
    if name in CHECKED:
        # The range is the costly part, and is needed only where the interval misses and no misfit is found.
        misfit = bool(fit.residuals) and fit.residuals.p < 0.05
        inside = row["covered"] or (not misfit and fit.tau_range[0] <= worlds.TAU <= fit.tau_range[1])
        row |= {"misfit": misfit, "in range or warned": inside or misfit or bool(fit.warnings)}
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""])
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--first", type=int, default=1000, help="the first study's seed")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    known = RECOVERED | VERDICT_ONLY | CHECKED
    for name in (name for start in arguments.names for name in known if name.startswith(start)):
        began, seeds = time.process_time(), range(arguments.first, arguments.first + arguments.studies)
        rows = pd.DataFrame([outcome(name, known[name], seed) for seed in seeds]).astype(float)
        medians = rows.columns.intersection(["error", "tau_sd"])
        parts = [f"{c} {rows[c].median():.3f}" if c in medians else f"{c} {rows[c].mean():.0%}" for c in rows]
        print(
            f"{name} ({len(rows)}): {', '.join(parts)}; {time.process_time() - began:.0f} CPU s", flush=True
        )


if __name__ == "__main__":
    main()
