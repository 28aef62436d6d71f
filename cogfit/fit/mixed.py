"""Linear mixed models of single trials, y = Xβ + Σ_k Z_k b_k + ε, fitted by REML with statsmodels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.sparse.csgraph import connected_components

from cogfit.arrays import Array, Indices

MOST_EFFECTS = 3000
"""Time grows with the cube of the number of random effects that trials link together."""
VARIANCE_RATIOS = (1e-7, 1e6)
"""The range of a random effect's variance over the residual's. The search is over ln(ratio + SHIFT)."""
SHIFT = 0.01


class TooLarge(Exception):
    """A fit that would not end in reasonable time or memory."""


@dataclass(frozen=True, eq=False)
class MixedFit:
    """β and its standard errors, and the variance of each random effect and of the `residual`."""

    coefficients: Array
    errors: Array
    variances: dict[str, float]
    converged: bool


def indicators(codes: Indices, values: Array | None = None) -> sparse.csr_array:
    """Z of shape (trials, levels): a random intercept for each level, or a random slope on `values`."""
    levels = np.unique(codes, return_inverse=True)[1]
    return sparse.csr_array(
        (np.ones(len(codes)) if values is None else values, (np.arange(len(codes)), levels))
    )


def independent_columns(columns: Array) -> list[int]:
    """The columns of X that are no combination of those before them."""
    kept: list[int] = []
    gram = columns.T @ columns / len(columns)
    for column in range(len(gram)):
        explained = gram[column, kept] @ np.linalg.solve(gram[np.ix_(kept, kept)], gram[kept, column])
        if gram[column, column] - explained > 1e-8:
            kept.append(column)
    return kept


def fit_mixed(outcome: Array, fixed: Array, random: Mapping[str, sparse.csr_array]) -> MixedFit:
    """Random effects are independent, and may be crossed. Without any, this is least squares."""
    from statsmodels.regression.linear_model import OLS

    if not random:
        plain = OLS(outcome, fixed).fit()
        return MixedFit(plain.params, plain.bse, {"residual": plain.scale}, converged=True)
    return _maximised(_model(outcome, fixed, random), list(random))


def _maximised(model: Any, names: list[str]) -> MixedFit:
    """The search is bounded, because `MixedLM.fit` breaks down when a variance reaches zero, as many do."""
    from statsmodels.regression.mixed_linear_model import MixedLMParams

    model.cov_pen, count, no_covariance = None, model.exog.shape[1], np.zeros((0, 0))

    def parameters(logs: Array) -> Any:
        return MixedLMParams.from_components(np.zeros(count), no_covariance, vcomp=np.exp(logs) - SHIFT)

    search = minimize(
        lambda logs: -model.loglike(parameters(logs)),
        np.full(len(names), np.log(0.1)),
        method="L-BFGS-B",
        bounds=[np.log(np.add(VARIANCE_RATIOS, SHIFT))] * len(names),
        options={"eps": 1e-6, "gtol": 1e-2, "ftol": 1e-9},
    )
    best = parameters(search.x)
    best.fe_params = model.get_fe_params(no_covariance, best.vcomp)[0]
    scale = model.get_scale(best.fe_params, no_covariance, best.vcomp)
    errors = np.sqrt(np.diag(np.linalg.inv(-model.hessian(best)[0][:count, :count])))
    variances = dict(zip([*names, "residual"], (scale * np.append(best.vcomp, 1)).tolist(), strict=True))
    return MixedFit(best.fe_params, errors, variances, bool(search.success))


def _model(outcome: Array, fixed: Array, random: Mapping[str, sparse.csr_array]) -> Any:
    """The same likelihood in a form that is far quicker to fit.

    Trials that share no random effect go in separate groups. Rotating a group's trials changes nothing, since
    ε is spherical, so each is rotated until few of its rows are not zero. The zero rows form a last group.
    """
    from statsmodels.regression.mixed_linear_model import MixedLM, VCSpec

    links = abs(sparse.hstack(list(random.values()), format="csr"))
    graph = sparse.block_array([[None, links], [links.T, None]])
    linked = connected_components(graph, directed=False)[1][: len(outcome)]
    known = np.column_stack([outcome, fixed])
    groups = []
    for group in np.unique(linked):
        effects = [effect[linked == group] for effect in random.values()]
        used = [
            effect[:, np.union1d(effect.indices, [0] * (not effect.nnz)).astype(int)] for effect in effects
        ]
        groups.append(_rotated([sparse.csr_array(known[linked == group]), *used]))
    if zeros := len(outcome) - sum(len(group[0]) for group in groups):
        groups.append([np.zeros((zeros, known.shape[1])), *(np.zeros((zeros, 1)) for _ in random)])
    data, *matrices = map(list, zip(*groups, strict=True))
    names = [[list(map(str, range(piece.shape[1]))) for piece in pieces] for pieces in matrices]
    labels, known = np.repeat(np.arange(len(data)), list(map(len, data))), np.concatenate(data)
    return MixedLM(known[:, 0], known[:, 1:], labels, exog_vc=VCSpec(list(random), names, matrices))


def _rotated(parts: list[sparse.csr_array]) -> list[Array]:
    """Matrices with the same cross products as these, and no more rows than they have columns in all."""
    whole = sparse.hstack(parts, format="csr")
    if whole.shape[1] > MOST_EFFECTS:
        raise TooLarge(f"it has {whole.shape[1]:,} linked effects, and the limit is {MOST_EFFECTS:,}")
    squares, axes = np.linalg.eigh((whole.T @ whole).toarray())
    rows = (axes * np.sqrt(np.maximum(squares, 0))).T[-min(whole.shape) :]
    return np.split(rows, np.cumsum([part.shape[1] for part in parts])[:-1], axis=1)
