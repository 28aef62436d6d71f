"""Typicality that is measured by verifying membership, and not by rating it."""

from cogfit.data.trials import Trials, Typicality


class Speed(Typicality):
    """`rating` holds −ln(response time), so that larger still means more typical."""


class Accuracy(Typicality):
    """`rating` holds 1 for a correct answer and 0 for an error, or the share that were correct."""


def outcome_name(data: Trials) -> str:
    if isinstance(data, Speed):
        return "speed (−ln time)"
    return "accuracy" if isinstance(data, Accuracy) else "rating"
