"""What cogfit raises and warns with."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class InputError(ValueError):
    """Input that cannot be used. The message names the file, the place and the mend."""


class InputWarning(UserWarning):
    """Input that was used, but under a rule or with a doubt that the user should know of."""


def warn(message: str) -> None:
    """Issue an `InputWarning`. A study run collects these and prints them in its report."""
    warnings.warn(message, InputWarning, stacklevel=3)


@contextmanager
def collect_warnings(passed_on: bool = False) -> Iterator[list[str]]:
    """Gather each distinct `InputWarning`, and issue them at the end if they are to be `passed_on`."""
    messages: list[str] = []
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", InputWarning)
            show = warnings.showwarning

            def route(message: Warning | str, category: type[Warning], *place: object) -> None:
                if not issubclass(category, InputWarning):
                    show(message, category, *place)  # type: ignore[arg-type]
                elif str(message) not in messages:
                    messages.append(str(message))

            warnings.showwarning = route  # type: ignore[assignment]
            yield messages
    finally:
        for message in messages if passed_on else ():
            warnings.warn(message, InputWarning, stacklevel=4)


@contextmanager
def within_memory() -> Iterator[None]:
    """Refuse data that are within the limits, but too large for this computer. It can decorate a reader."""
    try:
        yield
    except MemoryError as error:
        detail = f" ({error})" if str(error) else ""
        raise InputError(
            f"These data need more memory than is free{detail}. Read fewer items or people at a time, and "
            "check that the right columns name them."
        ) from None


def wrong_type(what: str, value: object, accepted: str) -> InputError:
    return InputError(f"{what} cannot be of type {type(value).__name__}. Give {accepted}.")


def check_choice(what: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"{what} is {value!r}. Choose from {', '.join(choices)}.")
