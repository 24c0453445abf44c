"""The errors that a user can cause. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable


class WiserError(Exception):
    """A mistake in the input. The message names the cause and the fix.

    Examples:
        >>> try:
        ...     read_documents("missing.txt")
        ... except WiserError as error:
        ...     print(error)
        missing.txt does not exist...
    """


class ConfigError(WiserError):
    """A wrong key, type, name or value in a config."""

    def __init__(self, problem: str, place: str = "") -> None:
        super().__init__(f"{place}: {problem}" if place else problem)
        self.problem = problem
        self.place = place


class DataError(WiserError):
    """A file that cannot be read as it stands."""


class RuleError(WiserError):
    """A rule that cannot be loaded, raises, or returns something that is not a vote."""


def suggest(wrong: object, choices: Iterable[str]) -> str:
    """A sentence that names the closest choice, if one is close, and lists them all."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    if not by_lowercase:
        return "There are none to choose from."
    close = difflib.get_close_matches(str(wrong).lower(), by_lowercase, n=1)
    guess = f"Did you mean '{by_lowercase[close[0]]}'? " if close else ""
    return f"{guess}Choices: {', '.join(sorted(by_lowercase.values()))}."


def abridge(value: object, limit: int = 80) -> str:
    """`repr(value)`, short enough for a message."""
    shown = repr(value)
    return shown if len(shown) <= limit else shown[: limit - 3] + "..."


def counted(number: int, noun: str) -> str:
    """The number with its noun, as in "1 span" and "1,200 spans"."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
