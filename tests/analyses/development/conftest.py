import numpy as np
import pytest

from cogfit.data import Features, RDMs
from cogfit.theory.worlds import diffusion_tree


class Plan:
    """An eight-item world, and studies of it computed from the equations without the code under test."""

    tau, a0 = 500.0, 1e-4
    items = tuple("abcdefgh")

    def __init__(self):
        self.table = diffusion_tree((2, 2, 2), 60, 0.12, np.random.default_rng(1))
        self.features = Features(self.items, tuple(f"f{k}" for k in range(60)), self.table)
        self.v, self.s, ut = np.linalg.svd(self.table, full_matrices=False)
        self.u = ut.T
        self.halves = self.tau / (2 * self.s) * np.log(self.s / self.a0 - 1)
        self.times = np.geomspace(0.8 * self.halves[1], 1.3 * self.halves[5], 5)
        self.pairs = np.triu_indices(8, 1)

    def strengths(self, time):
        return self.s / (1 + (self.s / self.a0 - 1) * np.exp(-2 * self.s * time / self.tau))

    def kernel(self, time, power):
        return self.v @ np.diag(self.strengths(time) ** power) @ self.v.T

    def distances(self, time, power=2):
        kernel = self.kernel(time, power)
        return (np.diag(kernel)[:, None] + np.diag(kernel) - 2 * kernel)[self.pairs]

    @staticmethod
    def noisy(clean, rng, noise=0.15):
        """With a scale and an offset of its own."""
        return (
            rng.uniform(0.5, 2) * (clean / clean.std() + noise * rng.normal(size=clean.shape)) + rng.normal()
        )

    def rdms(self, rng, times=None, people=6, at=lambda time: time, noise=0.15, **described):
        """`at` gives the network's age from the recorded time."""
        times = np.repeat(self.times if times is None else times, people)
        power = 1 if described.get("kind") == "neural" else 2
        values = [self.noisy(self.distances(at(time), power), rng, noise) for time in times]
        return RDMs(self.items, values, "squared_distance", times=times, **described)


@pytest.fixture(scope="session")
def plan():
    return Plan()
