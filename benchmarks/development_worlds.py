"""The worlds, times and trained networks of the recovery study in development_recovery.py."""

import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from cogfit import datasets
from cogfit.data import Features, RDMs
from cogfit.data.geometry import predicted_rdm
from cogfit.theory.dynamics import deep_strengths, half_times, shallow_strengths
from cogfit.theory.kernels import output_kernel
from cogfit.theory.modes import decompose
from cogfit.theory.simulator import train
from cogfit.theory.worlds import balanced_tree, diffusion_tree

RATE, SD, TIMES, PEOPLE, NOISE = 0.002, 0.001, 6, 12, 0.25
TAU = 1 / RATE
POOL = 120
CACHE = Path(tempfile.gettempdir()) / "cogfit-networks"


@dataclass(frozen=True)
class World:
    features: Features
    hidden: int = 64

    @cached_property
    def modes(self):
        return decompose(self.features.values)

    @cached_property
    def a0(self):
        return self.hidden * SD**2 / 2

    @cached_property
    def half_times(self):
        return half_times(self.modes.s, TAU, self.a0)

    @cached_property
    def times(self):
        return np.round(np.geomspace(0.7 * self.half_times[1], 1.3 * self.half_times[7], TIMES))

    def pool(self):
        """Squared output distances (times, networks, pairs) of networks trained by online SGD, cached."""
        path = CACHE / f"{self.features.name}-{self.hidden}-{POOL}.npy"
        if not path.exists():
            settings = {"networks": 4, "hidden": self.hidden, "sd": SD, "rate": RATE}
            streams = np.random.default_rng(self.hidden).spawn(POOL // 4)
            runs = [
                train(self.features.values, self.times, rng, **settings).output_kernel() for rng in streams
            ]
            CACHE.mkdir(exist_ok=True)
            np.save(path, predicted_rdm(np.concatenate(runs, axis=1), "squared_distance"))
        return np.load(path)

    def trained(self, rng):
        """A study whose people are different networks of the pool, each seen once."""
        people = rng.permutation(POOL)[: TIMES * PEOPLE].reshape(TIMES, PEOPLE)
        return self.observed(self.pool()[np.arange(TIMES)[:, None], people], rng)

    def exact(self, times, rng, noise=NOISE, rank=None):
        """A study from the closed form at `times`, labelled with the world's own times."""
        strengths = deep_strengths(self.modes.s, times[:, None], TAU, self.a0) * self.modes.kept(rank)
        return self._from_strengths(strengths, rng, noise)

    def shallow(self, rng):
        return self._from_strengths(shallow_strengths(self.modes.s, self.times[:, None], TAU, SD), rng, NOISE)

    def _from_strengths(self, strengths, rng, noise):
        clean = predicted_rdm(output_kernel(self.modes.v, strengths), "squared_distance")
        return self.observed(np.repeat(clean[:, None], PEOPLE, axis=1), rng, noise)

    def observed(self, clean, rng, noise=NOISE):
        """Squared distances (times, people, pairs), with pair noise and a scale for each person."""
        spread = clean.std(axis=-1, keepdims=True)
        noisy = clean + np.reshape(noise, (-1, 1, 1)) * spread * rng.normal(size=clean.shape)
        values = noisy / spread * rng.lognormal(0, 0.5, spread.shape)
        times = np.repeat(self.times[: len(clean)], clean.shape[1])
        return RDMs(self.features.items, values.reshape(len(times), -1), "squared_distance", times=times)


def worlds():
    rng = np.random.default_rng(0)
    animals = datasets.load("leuven/animal_features")
    chosen = animals.values[np.sort(rng.choice(len(animals.items), 16, replace=False))]
    tables = {
        "balanced": balanced_tree(),
        "diffusion": diffusion_tree((2, 2, 2, 2), 200, 0.1, rng),
        "leuven": chosen[:, chosen.any(axis=0)],
    }
    return [
        Features(tuple(map(str, range(16))), tuple(map(str, range(table.shape[1]))), table, name)
        for name, table in tables.items()
    ]
