"""The errors that reach users as a message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A mistake that the user can correct. The message says what is wrong and what would work."""


class DivergedError(UserError):
    """The loss or the weights are no longer finite."""


class RankLostError(UserError):
    """Another of the processes that share the run has ended, or cannot be reached."""


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run, which has been saved. Not an `Exception`, so that it ends a sweep too."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message, signal_number)
        self.message, self.signal_number = message, signal_number

    def __str__(self) -> str:
        return self.message


def suggest(typed: str, valid: Iterable[str]) -> str:
    """A sentence with the nearest valid name, or the valid names when none is near."""
    names = sorted(valid)
    if nearest := get_close_matches(typed.lower(), names, n=1, cutoff=0.5):
        return f"Did you mean {nearest[0]}?"
    return f"Choose from {', '.join(names[:24])}{', ...' if len(names) > 24 else '.'}"
