"""The curve of a response scale, found from behaviour alone.

A scale that saturates, or reports only order, flattens the spectrum and so hides a square. The mean response
to a pair is modelled as f(μ), where f is smooth and rises, and

    μ_ij = ‖x_i − x_j‖² + b_i + b_j

has a few modes, and a distinctiveness b for each item. A response y then becomes μ + (y − f(μ))/f′(μ), which
keeps each person's noise and any further modes.
"""

import numpy as np
from scipy import special
from scipy.optimize import minimize, nnls

from cogfit.arrays import Array
from cogfit.data.geometry import centred_kernel, item_count, pair_items, square
from cogfit.fit.spectra import eigenmodes, noise_band

KNOTS = np.array([-1.5, -0.75, 0, 0.75, 1.5, 2.5])
"""f is a line plus a sigmoid at each of these many SDs of μ, all with positive weights."""
LEAST_SLOPE = 0.2
"""Where the scale is flatter than this, responses say little, and their noise is not magnified further."""
MOST_STEPS = 21
FIRST_RANK, ADEQUATE = 4, 0.002
"""Spare modes can mimic a curve. So more are used only if this share of variance is left, beyond noise."""
LEAST_GAIN, SURE = 0.005, 0.001
"""A continuous scale may be curved if f explains this much more variance than a line, at this level."""


def is_ordinal(values: Array) -> bool:
    """Whether most people's responses (people, pairs) are ranks, or the few steps of a rating scale."""

    def ordinal(responses: Array) -> bool:
        levels = np.unique(responses[~np.isnan(responses)])
        gaps = np.diff(levels)
        return len(levels) <= min(MOST_STEPS, len(responses) / 2) or bool(np.allclose(gaps, gaps[0], atol=0))

    return sum(map(ordinal, values)) > len(values) / 2


def straightened(values: Array, ordinal: bool) -> Array | None:
    """Responses (people, pairs) that rise with distance, as squared distances up to a scale and a constant.

    None if the scale is not `ordinal` and shows no curve.
    """
    responses = (values - np.nanmean(values, 1, keepdims=True)) / np.nanstd(values, 1, keepdims=True)
    responses /= np.nanmean(responses, 0).std() or 1
    mean = np.nanmean(responses, 0)
    responses, mean, items = responses - mean.mean(), mean - mean.mean(), item_count(len(mean))
    kernel = centred_kernel(mean)
    strengths, modes = eigenmodes(kernel)
    noise = _noise(responses, strengths)
    most = min(items // 3, int(np.clip(items // 8, 8, 12)))
    for rank in sorted({min(FIRST_RANK, most), most}):
        sizes = np.sqrt(strengths[:rank] - strengths[rank] + 0.1)
        start = np.column_stack([np.zeros(items), modes[:, :rank] * sizes])
        dof = len(mean) - start.size
        line, line_loss = _fitted(start, mean, KNOTS[:0], 25)
        if not ordinal and line_loss - noise * dof < LEAST_GAIN * len(mean):
            return None
        curve, curve_loss = _fitted(line, mean, KNOTS, 60)
        if curve_loss - noise * dof < ADEQUATE * len(mean):
            break

    gain = max(line_loss - curve_loss, 0)
    p = special.fdtrc(len(KNOTS), dof, gain / len(KNOTS) / max(curve_loss / dof, 1e-300))
    if not ordinal and not (gain > LEAST_GAIN * len(mean) and p < SURE):
        return None
    latent = _latent(curve)[0]
    expected, slope = _link(latent, mean, KNOTS)
    straight = latent + (responses - expected) / np.maximum(slope, LEAST_SLOPE)
    return np.asarray(straight - np.nanmin(straight, 1, keepdims=True))


def _noise(responses: Array, strengths: Array) -> float:
    """The variance of a pair's mean: from people or, in a pooled RDM, from the band in its spectrum."""
    counts = (~np.isnan(responses)).sum(0)
    if len(responses) < 3 or counts.max() < 2:
        return noise_band(strengths)[1] ** 2 / (len(strengths) + 1)
    within = np.nansum((responses - np.nanmean(responses, 0)) ** 2) / (counts - 1).sum()
    return float(within * np.mean(1 / counts))


def _latent(points: Array) -> tuple[Array, float]:
    """μ (pairs,) standardised, and its SD. Each row of `points` is an item's b, then its x."""
    first, second = pair_items(len(points))
    products = points[:, 1:] @ points[:, 1:].T
    own = np.diag(products) + points[:, 0]
    latent = own[first] + own[second] - 2 * products[first, second]
    spread = float(latent.std()) + 1e-12
    return (latent - latent.mean()) / spread, spread


def _link(latent: Array, mean: Array, knots: Array) -> tuple[Array, Array]:
    """f(μ) and f′(μ) of the f that fits best."""
    sigmoids = np.tanh(latent[:, None] - knots)
    terms = np.column_stack([latent, sigmoids - sigmoids.mean(0)])
    root = np.linalg.cholesky(terms.T @ terms + 1e-8 * len(mean) * np.eye(terms.shape[1]))
    weights = nnls(root.T, np.linalg.solve(root, mean @ terms))[0]
    return terms @ weights, weights[0] + (1 - sigmoids**2) @ weights[1:]


def _fitted(start: Array, mean: Array, knots: Array, steps: int) -> tuple[Array, float]:
    """The points, and their sum of squared errors. f is solved for at every step."""

    def loss(flat: Array) -> tuple[float, Array]:
        points = flat.reshape(start.shape)
        latent, spread = _latent(points)
        expected, slope = _link(latent, mean, knots)
        errors = expected - mean
        by_pair = 2 * errors * slope
        by_pair = square(by_pair - by_pair.mean() - latent * (by_pair @ latent) / len(latent)) / spread
        by_item, x = by_pair.sum(1, keepdims=True), points[:, 1:]
        return float(errors @ errors), np.column_stack([by_item, 2 * (by_item * x - by_pair @ x)]).ravel()

    found = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": steps})
    return found.x.reshape(start.shape), float(found.fun)
