"""Everything that predicts responses from features. The theory and its rivals are all `Model`s."""

from cogfit.models.arguments import Argument
from cogfit.models.learner import Model, Setting, Task, Unavailable
from cogfit.models.own import load_models
from cogfit.models.registry import models_for
from cogfit.models.world import World

__all__ = ["Argument", "Model", "Setting", "Task", "Unavailable", "World", "load_models", "models_for"]
