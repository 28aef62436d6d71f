"""Feature tables of known structure, all of shape (items, features)."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from cogfit.arrays import Array
from cogfit.errors import InputError
from cogfit.theory.trees import Tree, level_strengths, mode_levels, nodes_by_level

if TYPE_CHECKING:
    import pandas as pd


def four_items() -> "pd.DataFrame":
    """The canary, the salmon, the oak and the rose. Its four modes differ in strength."""
    return _listed(
        {
            "canary": "grows, moves, flies",
            "salmon": "grows, moves, swims",
            "oak": "grows, has roots, has bark, has acorns",
            "rose": "grows, has roots, has petals",
        }
    )


def eight_items() -> "pd.DataFrame":
    """Birds, fish, trees and flowers, with one exception: the penguin swims and does not fly."""
    animal, plant = "grows, moves, eats, has eyes", "grows, has roots, has leaves"
    return _listed(
        {
            "sparrow": f"{animal}, has feathers, has a beak, flies, sings",
            "penguin": f"{animal}, has feathers, has a beak, swims, waddles",
            "trout": f"{animal}, has gills, has fins, swims, has speckles",
            "shark": f"{animal}, has gills, has fins, swims, has teeth, is large",
            "birch": f"{plant}, has bark, has branches, has catkins",
            "cedar": f"{plant}, has bark, has branches, has cones, is large",
            "tulip": f"{plant}, has petals, has a bulb",
            "poppy": f"{plant}, has petals, is red",
        }
    )


def balanced_tree(branching: Sequence[int] = (2, 2, 2, 2)) -> Array:
    """One feature for each node of the tree, held by the items below it. Each level's modes are tied."""
    return Tree.balanced(branching).ancestry()


def diffusion_tree(
    tree: Tree | Sequence[int], features: int, flip: ArrayLike, rng: np.random.Generator
) -> Array:
    """Features of ±1, drawn at the root and flipped with probability `flip` along each branch.

    `tree` is a `Tree`, or the branching of a balanced one. `flip` may differ from branch to branch.
    """
    paths, chances = _branches(tree, flip)
    flips = rng.random((1 + len(chances), features)) < np.append(0.5, chances)[:, None]
    return 1 - 2 * (paths @ flips % 2)


def diffusion_overlap(tree: Tree | Sequence[int], flip: ArrayLike) -> Array:
    """E[YᵀY] / features (items, items): the product of 1 − 2 flip along the path between two items."""
    paths, chances = _branches(tree, flip)
    overlap = np.ones((len(paths), len(paths)))
    for below, chance in zip(paths.T[1:], chances, strict=True):
        overlap[below[:, None] != below] *= 1 - 2 * chance
    return overlap


def diffusion_strengths(tree: Tree | Sequence[int], features: int, flip: ArrayLike) -> Array:
    """The strengths (items,) that `diffusion_tree` tends to as features grow many, strongest first.

    With L balanced levels and one `flip`, they are the level strengths of q_k = (1 − 2 flip)^(2(L − k)).
    """
    if isinstance(tree, Tree) or np.ndim(flip):
        return np.sqrt(features * np.maximum(np.linalg.eigvalsh(diffusion_overlap(tree, flip))[::-1], 0))
    overlaps = (1 - 2 * _probabilities(flip, "flip")) ** (2 * np.arange(len(tree), -1, -1))
    return level_strengths(tree, features * overlaps)[mode_levels(tree)]


def hierarchy(branching: Sequence[int], similarities: ArrayLike) -> Array:
    """A balanced hierarchy whose feature overlaps are exactly `similarities`, as in `level_strengths`."""
    counts = nodes_by_level(branching)
    sizes = counts[-1] // counts
    steps = -np.diff(level_strengths(branching, similarities), append=0)
    category = np.arange(counts[-1]) // sizes[:, None]
    return np.tensordot(steps / sizes, category[:, :, None] == category[:, None, :], axes=1)


def planted_category(
    shape: tuple[int, int], block: tuple[int, int], p: float, q: float, rng: np.random.Generator
) -> Array:
    """The first K_o items hold the first K_f features with probability p, against a background of q.

    `shape` is (N_o, N_f) and `block` is (K_o, K_f). Subtract q before taking the modes.
    """
    if not all(0 < part <= whole for part, whole in zip(block, shape, strict=True)):
        raise InputError(f"A category of {block} items and features does not fit in a table of {shape}.")
    chances = np.full(shape, _probabilities(q, "q"))
    chances[: block[0], : block[1]] = _probabilities(p, "p")
    return (rng.random(shape) < chances).astype(float)


def _branches(tree: Tree | Sequence[int], flip: ArrayLike) -> tuple[Array, Array]:
    tree = tree if isinstance(tree, Tree) else Tree.balanced(tree)
    if np.shape(flip) not in ((), (len(tree.parents),)):
        raise InputError(f"Give one flip probability, or one for each of the {len(tree.parents)} branches.")
    return tree.ancestry(), np.broadcast_to(_probabilities(flip, "flip"), len(tree.parents))


def _probabilities(values: ArrayLike, name: str) -> Array:
    chances = np.asarray(values, dtype=float)
    if not np.all((chances >= 0) & (chances <= 1)):
        raise InputError(f"{name} is {values!r}. Give a probability, from 0 to 1.")
    return chances


def _listed(features_of: Mapping[str, str]) -> "pd.DataFrame":
    import pandas as pd

    rows = [dict.fromkeys(features.split(", "), 1.0) for features in features_of.values()]
    return pd.DataFrame(rows, index=list(features_of)).fillna(0.0)
