"""What each model's name means, for a reader who has only the report."""

from collections.abc import Iterable

from cogfit.results import Section

GLOSSARY = {
    "deep_hidden": "The theory: how alike two items are in the network's hidden layer. Nothing is fitted.",
    "deep_output": "The theory: how alike the network's outputs are, which is plain feature overlap.",
    "deep_mode": "The paper's own typicality: an item's place on the mode that best matches its category.",
    "deep_time": "The hidden layer part of the way through learning, with t/τ fitted.",
    "deep_rank": "The hidden layer when only the strongest modes are kept, with their number fitted.",
    "deep_power": "Extension: mode strengths raised to a fitted power (1 is deep_hidden, 2 is deep_output).",
    "deep_weights": "Extension: a fitted, non-negative weight for each of the strongest modes.",
    "deep_brief": "Extension: the new feature is taught only for a fitted, limited time.",
    "deep_nearest": "Extension: hidden-layer similarity to the nearest premise.",
    "family_resemblance": "Rival: how many of an item's features other members have (Rosch & Mervis, 1975).",
    "family_resemblance_graded": "Rival: family resemblance on graded features. It equals deep_output.",
    "cosine_prototype": "Rival: the cosine between an item's features and the category's mean.",
    "exemplar": "Rival: summed similarity to the other members, with its decay fitted (Nosofsky, 1986).",
    "contrast_category": "Rival: overlap with one's own category, less a fitted share of its contrast's.",
    "max_similarity": "Rival: the largest feature cosine between a premise and the conclusion.",
    "similarity_coverage": "Rival: a fitted mix of similarity and coverage (Osherson et al., 1990).",
    "similarity_coverage_rated": "Rival: similarity-coverage from people's own similarity ratings.",
    "sloman": "Rival: the share of the conclusion's features that the premises cover (Sloman, 1993).",
    "gaussian_process": "Rival: Bayesian generalisation from the premises, with a fitted Gaussian process.",
    "feature_cosine": "Rival: the cosine between two items' features.",
    "tversky": "Rival: shared less distinctive features, with their balance fitted (Tversky, 1977).",
    "deep": "The theory over time: modes are learned one after another, strongest first.",
    "shallow": "Rival: a network with no hidden layer, which learns all modes together.",
    "static": "Rival: a structure that never changes, seen through more or less noise.",
    "square": "The theory: behavioural similarity is the matrix square of neural similarity.",
    "linear": "Rival: behavioural similarity is neural similarity itself, as ordinary RSA assumes.",
    "square_minus_linear": "In a searchlight, the fit of square less that of linear.",
    "power": "Behavioural similarity is a fitted power γ of neural similarity (2 is square, 1 is linear).",
    "ceiling_lower": "The noise ceiling lies between this and ceiling_upper: about the best that any model "
    "could score, given how much people disagree.",
}


def glossary_for(sections: Iterable[Section]) -> dict[str, str]:
    """The entries for the built-in models that these sections name."""
    named = {row.model for section in sections for row in (*section.scores, *section.parameters)}
    return {name: meaning for name, meaning in GLOSSARY.items() if name in named}
