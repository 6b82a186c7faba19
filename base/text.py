"""Other people's text, made safe to print, or read as a name or a setting."""

import re

from agentd.base.errors import InputError

_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """`text` on one line, with the characters that would steer a terminal spelt out."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def printable_lines(text: object) -> str:
    """The same for text whose line breaks are our own. Other people's words in it must be printable."""
    return "\n".join(map(printable, str(text).split("\n")))


def check_name(name: str, of: str) -> str:
    """Pass on a name that is safe as a file's name."""
    if not re.fullmatch(r"\w[\w.@-]{0,63}", name, re.ASCII):
        raise InputError(f"'{name}' cannot name {of}: use up to 64 letters, digits and the signs _ . @ -")
    return name
