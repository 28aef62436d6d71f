"""Does the searchlight's map of square − linear lean the right way under noise, and do its tests hold?

Up to 8 modes of strength α^−0.8, and 100 spheres of 33 voxels. Each cell is the share of 200 data sets in
which the mean advantage over spheres is positive: it should be 0% at γ = 1 and 100% at γ = 2.
"""

import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import zscore

from cogfit.data.geometry import centred_kernel, predicted_rdm
from cogfit.data.patterns import Grid, Patterns
from cogfit.fit.spectra import law_models
from cogfit.rsa.searchlight import corrected_p, searchlight

MODES, SPHERES, VOXELS, DATA_SETS = 8, 100, 33, 200
SETTINGS = ((40, 10, 0.9), (40, 10, 3.0), (40, 1, 3.0), (12, 10, 3.0), (12, 1, 3.0), (6, 10, 3.0))
"""Items, people who judge them, and the ratio of neural noise to signal."""


def mean_fit(rdms, model):
    return (zscore(rdms, axis=1) @ zscore(model)).mean() / len(model)


def leanings(rng, exponent, items, people, neural_noise):
    """Whether square is ahead by the root of behaviour, and by the square of each sphere's kernel."""
    strengths = np.arange(1, min(MODES, items - 1) + 1) ** -0.8
    modes = np.linalg.qr(zscore(rng.normal(size=(items, len(strengths)))))[0]
    judged = pdist(modes * strengths ** (exponent / 2), "sqeuclidean")
    judged = judged + 0.5 * judged.std() * rng.normal(size=(people, len(judged)))
    patterns = modes * np.sqrt(strengths) @ rng.normal(size=(SPHERES, len(strengths), VOXELS))
    patterns += rng.normal(0, neural_noise * patterns.std(), patterns.shape)
    spheres = np.array([pdist(sphere, "sqeuclidean") for sphere in patterns])
    linear, square = law_models(judged)
    squared = predicted_rdm(np.linalg.matrix_power(centred_kernel(spheres), 2), "squared_distance")
    return (
        mean_fit(spheres, square) > mean_fit(spheres, linear),
        mean_fit(squared, judged.mean(0)) > mean_fit(spheres, judged.mean(0)),
    )


def false_alarm(rng, measure, people=12, items=12, shape=(6, 6, 6)):
    """Whether a group searchlight through pure noise has any centre with corrected p < .05."""
    grid, voxels = Grid(shape, np.diag([2.0, 2, 2, 1])), np.arange(np.prod(shape))
    model = pdist(rng.normal(size=(items, 3)), "sqeuclidean")[None]
    noise = (Patterns(range(items), rng.normal(size=(2, items, len(voxels)))) for _ in range(people))
    maps = [searchlight(own, grid, voxels, model, radius=4, measure=measure).scores[0] for own in noise]
    return corrected_p(np.array(maps), 1000, rng).min() < 0.05


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    print("| items | people judging | neural noise ÷ signal | γ = 1 | γ = 2 | brain squared: γ = 1 | γ = 2 |")
    print("|---|---|---|---|---|---|---|")
    for setting in SETTINGS:
        shares = [np.mean([leanings(rng, g, *setting) for _ in range(DATA_SETS)], axis=0) for g in (1, 2)]
        cells = [
            *(f"{value:g}" for value in setting),
            *(f"{share:.0%}" for share in np.transpose(shares).flat),
        ]
        print(f"| {' | '.join(cells)} |")
    print("\n| distance | pure-noise groups, of 300, with any corrected p < .05 |\n|---|---|")
    for measure in ("correlation_distance", "crossnobis"):
        print(f"| {measure} | {np.mean([false_alarm(rng, measure) for _ in range(300)]):.1%} |")
