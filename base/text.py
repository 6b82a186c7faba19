"""Other people's text, made safe to print, or read as a name or a setting."""

import re
from collections.abc import Iterable

from agentd.base.errors import InputError

_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    """`text` on one line, with the characters that would steer a terminal spelt out."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def plain_lines(text: object) -> str:
    """The same for text whose line breaks are our own. Other people's words in it must be `plain` already."""
    return "\n".join(map(plain, str(text).split("\n")))


def check_name(name: str, of: str) -> str:
    """Pass on a name that is safe as a file's name."""
    if not re.fullmatch(r"\w[\w.@-]{0,63}", name, re.ASCII):
        raise InputError(f"'{name}' cannot name {of}: use up to 64 letters, digits and the signs _ . @ -")
    return name


def parse_assignments(assignments: Iterable[str] | None) -> dict[str, str]:
    """The values of `--set KEY=VALUE`, still as text. The last one for a key wins."""
    values = {}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set {assignment}: expected KEY=VALUE")
        values[key.strip()] = value
    return values
