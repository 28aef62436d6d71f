"""The public API."""

from . import datasets, rsa, theory
from ._version import __version__
from .analyses.development.analysis import fit_development, simulate_development
from .api import Results, load_results, recover, run
from .data import Features, Induction, JudgedFeatures, RDMs, Typicality
from .errors import InputError, InputWarning
from .fit.conservation import measure_conservation
from .fit.square_law import fit_square_law
from .io import (
    read_features,
    read_induction,
    read_judged_features,
    read_rdm_blocks,
    read_rdms,
    read_typicality,
)
from .io.interchange import from_rsatoolbox, to_rsatoolbox, to_rsatoolbox_models, write_rsatoolbox_hdf5
from .models import Model
from .models.network import DeepLinear, ShallowLinear

__all__ = [
    "DeepLinear",
    "Features",
    "Induction",
    "InputError",
    "InputWarning",
    "JudgedFeatures",
    "Model",
    "RDMs",
    "Results",
    "ShallowLinear",
    "Typicality",
    "__version__",
    "datasets",
    "fit_development",
    "fit_square_law",
    "from_rsatoolbox",
    "load_results",
    "measure_conservation",
    "read_features",
    "read_induction",
    "read_judged_features",
    "read_rdm_blocks",
    "read_rdms",
    "read_typicality",
    "recover",
    "rsa",
    "run",
    "simulate_development",
    "theory",
    "to_rsatoolbox",
    "to_rsatoolbox_models",
    "write_rsatoolbox_hdf5",
]
