"""What the world protocol and the control protocol share: numbered requests, and replies that may refuse."""

from contextlib import suppress
from typing import Self

import msgspec

UNREADABLE = (msgspec.DecodeError, ValueError, TypeError, RecursionError)
UNWRITABLE = (TypeError, ValueError, OverflowError, RecursionError)
MAX_MESSAGE_LENGTH = 2000


class Request(msgspec.Struct, tag_field="op", tag=str.lower, kw_only=True):
    seq: int | None = None
    """The reply echoes it."""


class Refusal(msgspec.Struct):
    code: str
    message: str = ""


class Reply(msgspec.Struct, kw_only=True, omit_defaults=True):
    ok: bool
    seq: int | None = None
    error: Refusal | None = None

    @classmethod
    def refusing(cls, code: str, message: str) -> Self:
        return cls(ok=False, error=Refusal(code, message[:MAX_MESSAGE_LENGTH]))


class Header(msgspec.Struct):
    seq: int | None = None
    version: int | None = None


def header_of(body: bytes) -> Header:
    """As much as can be read of any request, so that even a refusal reaches its sender."""
    with suppress(*UNREADABLE):
        return msgspec.msgpack.decode(body, type=Header)
    return Header()
