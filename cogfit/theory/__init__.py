"""The theory in plain NumPy. Tables are items × features, t is in epochs, and τ = 1/λ.

`cogfit.DeepLinear` asks the same questions of a labelled table.
"""

from cogfit.theory.coherence import category_recovery, planted_coherence
from cogfit.theory.dynamics import deep_strengths, half_times, shallow_strengths
from cogfit.theory.experience import balanced_weights, exact_course
from cogfit.theory.forms import Form
from cogfit.theory.modes import Modes, decompose
from cogfit.theory.simulator import Run, train
from cogfit.theory.trees import Tree, level_strengths
from cogfit.theory.weights import coupling, coupling_over_time, initial_coupling
from cogfit.theory.worlds import (
    balanced_tree,
    diffusion_strengths,
    diffusion_tree,
    eight_items,
    four_items,
    hierarchy,
    planted_category,
)

__all__ = [
    "Form",
    "Modes",
    "Run",
    "Tree",
    "balanced_tree",
    "balanced_weights",
    "category_recovery",
    "coupling",
    "coupling_over_time",
    "decompose",
    "deep_strengths",
    "diffusion_strengths",
    "diffusion_tree",
    "eight_items",
    "exact_course",
    "four_items",
    "half_times",
    "hierarchy",
    "initial_coupling",
    "level_strengths",
    "planted_category",
    "planted_coherence",
    "shallow_strengths",
    "train",
]
