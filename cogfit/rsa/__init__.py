"""RDM geometry, comparison and resampling."""

from cogfit.rsa.labelled import score_rdms

__all__ = ["score_rdms"]
