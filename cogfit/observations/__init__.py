"""Frozen, labelled, validated data, and the matching of items by label."""

from cogfit.observations.features import Features
from cogfit.observations.labels import Match, label_key, match_labels
from cogfit.observations.rdms import Kind, Measure, RDMs
from cogfit.observations.trials import Covariate, Induction, JudgedFeatures, Typicality

__all__ = [
    "Covariate",
    "Features",
    "Induction",
    "JudgedFeatures",
    "Kind",
    "Match",
    "Measure",
    "RDMs",
    "Typicality",
    "label_key",
    "match_labels",
]
