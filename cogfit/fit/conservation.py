"""Conservation: networks that start small share Σ^h, though their units differ. Do brains?"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cogfit.arrays import Array
from cogfit.data import RDMs, label_key
from cogfit.data.geometry import squared_distances
from cogfit.errors import InputError
from cogfit.fit.samples import as_squared, correlations
from cogfit.fit.spectra import Kernels, between_people, leading_modes, shape_products, strengths, unit_kernels
from cogfit.stats.intervals import Interval
from cogfit.stats.jackknife import Jackknife, jackknife, pair_mean, person_mean, ratio

METRICS = ("pearson", "spearman", "pearson_of_means", "reliability", "reference_reliability", "relative")
MODE_METRICS = ("strength", "strength_elsewhere", "relative")
MODES = 6


@dataclass(frozen=True, eq=False, repr=False)
class Agreement:
    """How alike geometries are: `to_frame()` overall, and `modes()` along the modes of the set `modes_of`.

    The other fields are the working, and are not part of the stable interface.
    """

    modes_of: str
    overall: Jackknife
    by_mode: Jackknife

    def to_frame(self) -> pd.DataFrame:
        """A row for each metric that these data define. `relative` is 1 if only noise sets them apart."""
        rows = metric_intervals(self.overall)
        return pd.DataFrame(list(rows.values()), list(rows), ["estimate", "ci_low", "ci_high"])

    def modes(self) -> pd.DataFrame:
        """Each mode's held-out `strength` where it was found, that elsewhere, and their ratio.

        The ratio is given only for modes whose own strength is clearly above the floor.
        """
        test = self.by_mode.test()
        table = {"mode": np.arange(1, test.estimate.shape[1] + 1)}
        moves = np.where(test.high - test.low > 1e-12, 1, np.nan)
        clear = np.where(test.low[0] <= 0, np.nan, 1)
        for row, name in enumerate(MODE_METRICS):
            for suffix, column in (
                ("", test.estimate),
                ("_low", test.low * moves),
                ("_high", test.high * moves),
            ):
                table[name + suffix] = column[row] * (clear if name == "relative" else 1)
        return pd.DataFrame(table)

    def summary(self) -> str:
        return f"Conservation\n{self.to_frame().round(3)}"

    def __repr__(self) -> str:
        return self.summary()


def metric_intervals(overall: Jackknife) -> dict[str, Interval]:
    """The METRICS that are defined."""
    return {
        metric: overall[k].interval() if metric == "relative" else overall[k].correlation()
        for k, metric in enumerate(METRICS)
        if np.isfinite(overall.value[k])
    }


def conserved(rdms: RDMs, reference: RDMs | None = None) -> Agreement:
    """How far people share one geometry, with each other or with the `reference`. Samples are `aligned`."""
    if reference is not None:
        first, second = as_squared(rdms), as_squared(reference)
        home, away = sorted((first, second), key=len, reverse=True)
        name = home.name if first.name != second.name else (rdms if home is first else reference).groups[0]
        return Agreement(name, _between_sets(first, second), _modes_between_sets(home, away))
    people = as_squared(rdms)
    if len(people) < 2:
        raise InputError(f"{rdms.name!r} holds one person. Give two or more, or a second data set.")
    sessions = replace(rdms, values=squared_distances(rdms.values, rdms.measure), measure="squared_distance")
    by_session = sessions, 1.0 * (np.array(rdms.subjects) == np.array(people.subjects)[:, None]), people
    return Agreement(rdms.name, _across_people(*by_session), _modes_across_people(*by_session))


def _across_people(sessions: RDMs, owner: Array, people: RDMs) -> Jackknife:
    """Single sessions of two people, against two sessions of one. `owner` is (people, sessions).

    relative = mean r_pq / mean √(r_pp r_qq). Against the mean r_pp, unequal noise would look like a gap.
    """
    tables = [_by_owner(correlations(sessions.values, sessions.values, k), owner) for k in (False, True)]
    between = between_people(np.stack(tables, -1))
    gains = _gains(tables[0])
    retested = np.stack([between[..., 0], np.outer(gains, gains)], -1)
    retested[np.isnan(retested).any(-1)] = np.nan

    def statistic(w: Array) -> Array:
        (pearson, spearman), retest = pair_mean(between, w, w).T, person_mean(np.diag(tables[0]), w)
        none = np.full(len(w), np.nan)
        return np.stack([pearson, spearman, none, retest, none, ratio(*pair_mean(retested, w, w).T)], 1)

    return jackknife(statistic, people.subjects)


def _by_owner(table: Array, owner: Array) -> Array:
    """The means (people, people) of a table (sessions, sessions), over pairs of different sessions."""
    others = between_people(table)
    return ratio(owner @ np.nan_to_num(others) @ owner.T, owner @ ~np.isnan(others) @ owner.T)


def _gains(by_owner: Array) -> Array:
    """How much signal a session of each person holds. NaN for those with one session."""
    return np.sqrt(np.maximum(np.diag(by_owner), 0))


def _between_sets(first: RDMs, second: RDMs) -> Jackknife:
    """relative = r_AB / √(r_AA r_BB), each r being the mean between two different people."""
    across = np.stack([correlations(first.values, second.values, ranks) for ranks in (False, True)], -1)
    if min(len(first), len(second)) > 1:
        keys = [np.array([label_key(person) for person in side.subjects]) for side in (first, second)]
        across[keys[0][:, None] == keys[1]] = np.nan
    within = [correlations(side.values, side.values) for side in (first, second)]
    for table in within:
        np.fill_diagonal(table, np.nan)

    def statistic(a: Array, b: Array) -> Array:
        pearson, spearman = pair_mean(across, a, b).T
        means = correlations(person_mean(first.values, a), person_mean(second.values, b)).ravel()
        own = pair_mean(within[0], a, a), pair_mean(within[1], b, b)
        relative = ratio(pearson, np.sqrt(np.maximum(own[0], 0) * np.maximum(own[1], 0)))
        return np.stack(np.broadcast_arrays(pearson, spearman, means, *own, relative), 1)

    return jackknife(statistic, first.subjects, second.subjects)


def _mode_count(items: int) -> int:
    return min(MODES, (items - 1) // 2)


def _heights(spectrum: Array) -> Array:
    """Strengths above the mean of the directions that remain, which holds any noise floor."""
    return spectrum[..., :-1] - spectrum[..., -1:]


def _shared_norm(products: Array, weights: Array) -> Array:
    return np.sqrt(np.maximum(pair_mean(products, weights, weights), 0))[:, None]


def _modes_between_sets(first: RDMs, second: RDMs) -> Jackknife:
    """The modes of the first group, in its held-out people and in the other group.

    Each group's strengths are in units of the norm of the kernel that its people share.
    """
    home, away = Kernels.of(first), Kernels.of(second)
    count = _mode_count(home.items)
    visiting = np.mean([strengths(away.values, modes[:, :count]) for _, modes in home.folds], 0)
    heights = _heights(home.spectrum(count)), _heights(visiting)
    within = [between_people(shape_products(side.values, side.values)) for side in (home, away)]
    known = 1 if len(away.people) > 1 else np.nan

    def statistic(*weights: Array) -> Array:
        own, other = (
            ratio(person_mean(height, w), _shared_norm(products, w))
            for height, products, w in zip(heights, within, weights, strict=True)
        )
        return np.stack(np.broadcast_arrays(own, other, known * ratio(other, own)), 1)

    return jackknife(statistic, home.people, away.people)


def _modes_across_people(sessions: RDMs, owner: Array, people: RDMs) -> Jackknife:
    """The modes of a person's other sessions, in the session held out and in other people.

    Each side is weighted by the other person's gain, so that people may differ in noise. Unless two people
    have several sessions: the modes of the other people, in the person held out.
    """
    count = _mode_count(len(people.items))
    own, other = np.full((len(people), count), np.nan), np.full((len(people), len(people), count), np.nan)
    retested = np.flatnonzero(owner.sum(1) > 1)
    if len(retested) < 2:
        group = Kernels.of(people)
        own, products = _heights(group.spectrum(count)), shape_products(group.values, group.values)
        gains = np.ones(len(people))
    else:
        kernels, shares = unit_kernels(sessions.values), owner / owner.sum(1, keepdims=True)
        products = _by_owner(shape_products(kernels, kernels), owner)
        gains = _gains(products)
        for person in retested:
            rows = np.flatnonzero(owner[person])
            total = kernels[rows].sum(0)
            read = np.array(
                [_heights(strengths(kernels, leading_modes(total - kernels[k], count))) for k in rows]
            )
            own[person] = read[np.arange(len(rows)), rows].mean(0)
            other[person] = shares @ read.mean(0)
    at_home = between_people(own[:, None] * gains[:, None])
    away = np.where(np.isnan(at_home), np.nan, other * gains[:, None, None])
    products = between_people(products)

    def statistic(w: Array) -> Array:
        here, elsewhere = pair_mean(at_home, w, w), pair_mean(away, w, w)
        norm = _shared_norm(products, w) * person_mean(gains, w)[:, None]
        return np.stack([ratio(here, norm), ratio(elsewhere, norm), ratio(elsewhere, here)], 1)

    return jackknife(statistic, people.subjects)
