"""Everything that predicts responses: learners and models, the tasks that they do, and likelihoods."""

from cogfit.models.arguments import Argument
from cogfit.models.learner import Learner, Model, Setting, Unavailable
from cogfit.models.learners import learners_for
from cogfit.models.own import load_models
from cogfit.models.registry import models_for
from cogfit.models.world import World

__all__ = [
    "Argument",
    "Learner",
    "Model",
    "Setting",
    "Unavailable",
    "World",
    "learners_for",
    "load_models",
    "models_for",
]
