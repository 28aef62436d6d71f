"""Fit and test the deep linear theory of semantic development.

The public names are listed in `__init__.pyi` and imported on first use, so that `import cogfit` is quick.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
