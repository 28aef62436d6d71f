"""Fit and test the deep linear theory of semantic development.

Names are imported on first use, so that `import cogfit` is quick.
"""

from importlib import import_module
from typing import Any

from cogfit._version import __version__

_HOMES = {
    "api": ("run", "recover", "load_results", "Results"),
    "errors": ("InputError", "InputWarning"),
    "io": (
        "read_features",
        "read_typicality",
        "read_induction",
        "read_rdms",
        "read_rdm_blocks",
        "read_judged_features",
    ),
    "io.interchange": ("to_rsatoolbox", "from_rsatoolbox", "write_rsatoolbox_hdf5"),
    "io.interchange.models": ("to_rsatoolbox_models",),
    "fit.development": ("fit_development", "simulate_development"),
    "fit.square_law": ("fit_square_law",),
    "fit.conservation": ("measure_conservation",),
    "models": ("Model",),
    "models.network": ("DeepLinear", "ShallowLinear"),
    "observations": ("Features", "Typicality", "Induction", "RDMs", "JudgedFeatures"),
}
_SUBPACKAGES = ("datasets", "rsa", "theory")

__all__ = ["__version__"]
__all__ += [*_SUBPACKAGES, *(name for names in _HOMES.values() for name in names)]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"cogfit.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"cogfit.{home}"), name)
    raise AttributeError(f"module 'cogfit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
