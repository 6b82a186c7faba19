"""Errors that end a command with a message and an exit status, never with a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class AgentdError(Exception):
    """A job or a tree failed."""

    exit_status = 1


class InputError(AgentdError):
    """Something that the user gave is wrong. The message names the cause and the place."""

    exit_status = 2


class UnreachableError(AgentdError):
    """A world or a daemon does not answer."""

    exit_status = 3


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, or the choices."""
    choices = sorted(known)
    nearest = get_close_matches(word.lower(), choices, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"expected one of: {', '.join(choices)}"
