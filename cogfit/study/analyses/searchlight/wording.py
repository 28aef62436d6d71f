"""What the searchlight's section says."""

from collections.abc import Collection, Sequence

from cogfit.observations import Measure, RDMs
from cogfit.results import Keys
from cogfit.study.analyses.searchlight.options import Options

FEW_ITEMS = 12
DISTANCES = {
    "correlation_distance": "correlation distance (1 − r)",
    "crossnobis": "cross-validated squared Euclidean distance (crossnobis, with identity noise covariance)",
    "distance": "Euclidean distance",
    "squared_distance": "squared Euclidean distance",
}
SEPARATE_GRIDS = (
    "People's images do not share a grid and a mask, so each has maps of their own and there is no group "
    "map. Register the images to one template for a group map and a corrected test."
)
ONE_GRID = (
    "The group map takes people's images to be registered to one space, because they share a grid. It covers "
    "the centres defined in everybody. A sphere's score belongs to the whole sphere, not to its centre."
)
PEOPLE_ONLY = (
    "Intervals and tests are over the people scanned. They hold for these items and these model RDMs, and "
    "do not generalise to other items."
)


def map_title(keys: Keys) -> str:
    details = ", ".join(filter(None, [keys.reference, keys.block if keys.block != "all" else ""]))
    model = keys.model.replace("_minus_", " − ")
    return f"{model} ({details})" if details and details != model else model


def no_root(rdms: RDMs) -> str:
    return (
        f"There is no map of square against linear for {rdms.name}: its measure, {rdms.measure}, does not "
        "hold each item's length, and without that the comparison can come out the wrong way round."
    )


def law_caveats(people: RDMs) -> list[str]:
    caveats = [
        "The map of square − linear is not a test of the square law. It shows where the brain's spectrum is "
        "flatter than behaviour's, and means something only where both fit; square_law, on a region chosen "
        "beforehand, first checks that the two sides share their modes.",
        "Items that are a subset of what people know inflate the exponent, and so favour square. The root "
        "is taken of a centred kernel, which matches the theory only if the constant vector is one of its "
        "modes.",
    ]
    if len(people) == 1:
        caveats.append(
            f"{people.name} has one RDM, so its noise is judged from its negative eigenvalues alone. What is "
            "left of it tilts the map towards linear."
        )
    return caveats


def few_items(count: int) -> list[str]:
    sentence = (
        f"With {count} items an RDM has {count * (count - 1) // 2} pairs, so single spheres reach high "
        "correlations by chance. Neither one person's peaks nor small differences between models are "
        "reliable."
    )
    return [sentence] if count < FEW_ITEMS else []


def methods(
    options: Options, measures: Collection[Measure], spheres: Sequence[float], law: bool, tested: bool
) -> str:
    sizes = " to ".join(dict.fromkeys(f"{size:.0f}" for size in (min(spheres), max(spheres))))
    text = (
        f"A sphere of radius {options.radius:g} mm (median {sizes} voxels) was centred on each voxel of the "
        f"mask and cut to the mask. Its RDM, by {' or '.join(DISTANCES[m] for m in sorted(measures))}, was "
        f"compared with each model by {options.metric.title()} correlation. Centres with no data, with a "
        f"constant RDM or with under {options.fewest_voxels} voxels were undefined."
    )
    if law:
        text += (
            " The models linear and square were the squared distances of the group's centred behavioural "
            "kernel and of its matrix square root, with mode strengths cross-validated over people where "
            "there were several. Both were compared with squared Euclidean distances, cross-validated "
            "where runs allowed."
        )
    if tested:
        text += (
            " Group maps were tested by flipping the signs of people's maps, with the largest t over centres "
            "controlling each map's family-wise error (one-sided for fits, two-sided for differences)."
        )
    return text
