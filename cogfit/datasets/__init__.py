"""Public data by name. Files are downloaded on first use, checked against their checksums and cached."""

from cogfit.datasets.catalog import available, credit, download_all, load, paths

__all__ = ["available", "credit", "download_all", "load", "paths"]
