"""Other people's text, made safe to print or to use as a name."""

import re

from agentd.base.errors import InputError

_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def plain(text: object) -> str:
    """`text` with the characters that would steer a terminal spelt out."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def check_name(name: str, of: str) -> str:
    """Pass on a name that is safe as a file's name."""
    if not re.fullmatch(r"\w[\w.@-]{0,63}", name, re.ASCII):
        raise InputError(f"'{name}' cannot name {of}: use up to 64 letters, digits and the signs _ . @ -")
    return name
