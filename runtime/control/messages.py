"""The control protocol's commands and replies. Each is one msgpack map."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import msgspec

from agentd.base.files import home
from agentd.base.text import check_name
from agentd.net import envelope
from agentd.net.sockets import Endpoint
from agentd.runtime.events import Result

VERSION = 1
DEFAULT_NAME = "default"
MAX_MESSAGE_BYTES = 64 << 20

Rate: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=1e6)]
Seed: TypeAlias = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
"""Minecraft's own range."""
Key: TypeAlias = Annotated[str, msgspec.Meta(min_length=1, max_length=200)]


class Command(envelope.Request, kw_only=True):
    version: int = VERSION


class GetStatus(Command, tag="status"):
    pass


class Pause(Command):
    pass


class Resume(Command):
    pass


class Step(Command):
    ticks: Annotated[int, msgspec.Meta(ge=1, le=10**9)] = 1


class SetRate(Command, tag="rate"):
    rate: Rate


class Load(Command):
    tree: dict[str, Any]
    reset: bool = False


class Get(Command):
    key: Key | None = None


class Set(Command):
    key: Key
    value: Any


class Reset(Command):
    seed: Seed | None = None


class Stop(Command):
    pass


AnyCommand: TypeAlias = GetStatus | Pause | Resume | Step | SetRate | Load | Get | Set | Reset | Stop


class Status(msgspec.Struct, kw_only=True):
    state: Literal["running", "paused", "waiting", "reconnecting"]
    tick: int
    tree: str
    running: list[str]
    """The names from the root down to the running leaf."""
    models: dict[str, str]
    refused_models: dict[str, str]
    """By model, why its newest version was not taken."""
    inventory: dict[str, int]
    seed: int
    episodes: int
    """How many this daemon has begun."""
    total_ticks: int
    paused: bool
    steps_left: int
    resetting: bool
    rate: float
    busy: str | None
    """What the daemon is waiting for, if that is taking a while."""
    fault: str | None
    """What is wrong with the world, while the daemon tries again."""
    result: Result | None
    """Of the last episode that ended."""
    name: str
    pid: int
    world: str
    events: str
    log: str | None
    view: str | None


class Reply(envelope.Reply, kw_only=True):
    status: Status | None = None
    values: dict[str, Any] | None = None


def run_file(name: str, role: str) -> Path:
    """A file of the daemon called `name`, in a folder that only this user can enter."""
    return home("run") / f"{check_name(name, 'a daemon')}.{role}"


def named_endpoint(name: str, role: str = "control") -> Endpoint:
    return Endpoint(path=run_file(name, role))
