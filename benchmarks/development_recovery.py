"""Recovery of τ and the modes, coverage of the intervals, and the verdict under each null.

    python benchmarks/development_recovery.py [--jobs 2] [--scale 1] [PART ...]

Needs the Leuven features. Every data set has its own seed, so the figures do not depend on --jobs.
"""

import argparse
import zlib
from dataclasses import replace

import numpy as np
import pandas as pd
from development_worlds import PEOPLE, TAU, TIMES, World, worlds
from scipy.linalg import subspace_angles
from scipy.spatial.distance import pdist

from cogfit.analyses.development.analysis import fit_development
from cogfit.parallel import Workers


def covers(fit, name, truth, method=None):
    """A withheld estimate has no interval, and so counts as a miss."""
    low, high = fit.conf_int(method).loc[name]
    return bool(low <= truth <= high)


def clock_figures(fit, world):
    return {
        "wins": fit.deep_wins,
        "τ given": fit.identified["tau"],
        "τ error": fit.table["optimum"]["tau"] / TAU - 1,
        "τ profile": covers(fit, "tau", TAU),
        "τ bootstrap": covers(fit, "tau", TAU, "bootstrap"),
        "a0 profile": covers(fit, "a0", world.a0),
        "a0 bootstrap": covers(fit, "a0", world.a0, "bootstrap"),
        "half-time 2 bootstrap": covers(fit, "half_time_2", world.half_times[1]),
    }


def own_model(world, rng):
    return clock_figures(fit_development(world.exact(world.times, rng), world.features, seed=rng), world)


def trained(world, rng, **settings):
    return clock_figures(fit_development(world.trained(rng), world.features, seed=rng, **settings), world)


def width_known(world, rng):
    return trained(world, rng, hidden=world.hidden)


def width_free(world, rng):
    return trained(world, rng, hidden="free")


def without_features(world, rng, data=None, **settings):
    fit = fit_development(data or world.trained(rng), resamples=0, seed=rng, **settings)
    true, best, tau = world.modes.v[:, 1:4], fit.table["optimum"], TAU / world.modes.s[1]
    return {
        "wins": fit.deep_wins,
        "τ given": fit.identified["tau"],
        "half-time error": best["half_time_1"] / world.half_times[1] - 1,
        "τ error": best["tau"] / tau - 1,
        "angle": np.degrees(subspace_angles(fit.modes.to_numpy()[:, :3], true - true.mean(axis=0))[0]),
        "rank": best["rank"],
        "τ profile": covers(fit, "tau", tau),
    }


def own_model_without_features(world, rng):
    """The model is one of seven visible modes, so the truth has the table's first eight."""
    return without_features(world, rng, world.exact(world.times, rng, rank=8), rank=7)


def nulls(world, rng, features=True):
    frozen = np.full(TIMES, world.times[TIMES // 2])
    sets = {
        "shallow": world.shallow(rng),
        "frozen": world.exact(frozen, rng),
        "noise falls": world.exact(np.full(TIMES, np.inf), rng, noise=np.geomspace(2, 0.25, TIMES)),
    }
    table = world.features if features else None
    fits = {name: fit_development(data, table, resamples=0, seed=rng) for name, data in sets.items()}
    return {f"wins on {name}": fit.deep_wins for name, fit in fits.items()}


def nulls_without_features(world, rng):
    return nulls(world, rng, features=False)


def fading(world, rng):
    """One random geometry of two dimensions gives way to another. The world lends only its times."""
    one, other = (pdist(points, "sqeuclidean") for points in rng.normal(size=(2, 16, 2)))
    share = ((world.times - world.times[0]) / np.ptp(world.times))[:, None, None]
    clean = np.repeat((1 - share) * one + share * other, PEOPLE, axis=1)
    fits = {
        noise: fit_development(world.observed(clean, rng, noise), resamples=0, seed=rng)
        for noise in (0.25, 1)
    }
    return {f"τ given, noise {noise}": fit.identified["tau"] for noise, fit in fits.items()} | {
        f"wins, noise {noise}": fit.deep_wins for noise, fit in fits.items()
    }


def blind_designs(world, rng):
    def identified(times, name):
        data = replace(world.exact(times, rng), times=np.repeat(times, PEOPLE))
        return fit_development(data, world.features, resamples=0, seed=rng).identified[name]

    return {
        "τ from one time": identified(world.times[3:4], "tau"),
        "τ after learning": identified(np.geomspace(2, 6, TIMES) * world.half_times[-1], "tau"),
        "a0 before learning": identified(np.linspace(0.2, 0.7, TIMES) * world.half_times[0], "a0"),
    }


def sharing_and_groups(world, rng):
    one, other = (world.exact(world.times, rng) for _ in range(2))
    other = replace(other, name="other", subjects=tuple(f"b{k}" for k in range(len(other))))
    slower = replace(other, times=1.1 * np.array(other.times))
    fits = [fit_development(data, world.features, resamples=0, seed=rng) for data in (slower, one)]
    _, low, high = fits[0].ratio(fits[1])
    return {
        "ratio covered": low <= 1.1 <= high,
        "sharing rejected, same τ": fit_development([one, other], world.features, seed=rng).sharing_p < 0.05,
    }


# name: (one run, hidden units, runs for each world)
PARTS = {
    "own_model": (own_model, 64, 70),
    "trained": (trained, 64, 70),
    "narrow": (trained, 16, 20),
    "narrow_width_known": (width_known, 16, 20),
    "narrow_width_free": (width_free, 16, 20),
    "nulls": (nulls, 64, 34),
    "blind_designs": (blind_designs, 64, 10),
    "sharing_and_groups": (sharing_and_groups, 64, 20),
    "without_features": (without_features, 64, 10),
    "own_model_without_features": (own_model_without_features, 64, 20),
    "nulls_without_features": (nulls_without_features, 64, 5),
    "fading": (fading, 64, 5),
}


def one_run(task):
    part, features, run = task
    function, hidden, _ = PARTS[part]
    rng = np.random.default_rng([zlib.crc32(f"{function.__name__} {features.name}".encode()), run])
    return {"world": features.name} | function(World(features, hidden), rng)


def summarised(runs):
    row = {"runs": str(len(runs))}
    for name, values in runs.drop(columns="world").items():
        if values.dtype == bool:
            row[name] = f"{values.mean():.1%}"
        elif name.endswith("error"):
            row[f"median {name} (signed)"] = f"{values.abs().median():.1%} ({values.median():+.1%})"
        else:
            row[f"median {name}"] = f"{values.median():.1f}"
    return row


def print_table(part, runs):
    rows = {name: summarised(each) for name, each in [*runs.groupby("world"), ("all", runs)]}
    print(f"\n### {part}\n\n| world | {' | '.join(rows['all'])} |\n{'|---' * (len(rows['all']) + 1)}|")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(row.values())} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of runs")
    arguments, tables = parser.parse_args(), worlds()
    for part in arguments.parts:
        _, hidden, runs = PARTS[part]
        for features in tables:
            World(features, hidden).pool()
        tasks = [(part, features, run) for features in tables for run in range(round(runs * arguments.scale))]
        print_table(part, pd.DataFrame(Workers(arguments.jobs).map(one_run, tasks)))


if __name__ == "__main__":
    main()
