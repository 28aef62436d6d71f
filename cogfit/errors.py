"""What cogfit raises and warns with."""

import warnings


class InputError(ValueError):
    """Input that cannot be used. The message names the file, the place and the mend."""


class InputWarning(UserWarning):
    """Input that was used, but under a rule or with a doubt that the user should know of."""


def warn(message: str) -> None:
    """Issue an `InputWarning`. A study run collects these and prints them in its report."""
    warnings.warn(message, InputWarning, stacklevel=3)
