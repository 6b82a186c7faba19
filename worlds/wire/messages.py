"""The world protocol's requests and replies, and their msgpack form."""

import hashlib
import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import msgspec
import numpy as np

from agentd.base.files import home
from agentd.net import envelope
from agentd.net.sockets import Endpoint
from agentd.worlds.protocol import Action, Observation, Task

if TYPE_CHECKING:
    from agentd.net.keys import KeyFolder

MAX_REQUEST_BYTES = 1 << 20
MAX_REPLY_BYTES = 512 << 20

Tick: TypeAlias = Annotated[int, msgspec.Meta(ge=0)]


class Request(envelope.Request, kw_only=True, omit_defaults=True):
    client: Annotated[str, msgspec.Meta(max_length=200)] | None = None
    """Who asks: unique to the client, and shown to others that are refused."""


class Hello(Request):
    version: int


class Reset(Request):
    episode: str
    seed: int
    task: Task


class Observe(Request):
    pass


class Step(Request):
    episode: str
    tick: int
    action: Action


AnyRequest: TypeAlias = Hello | Reset | Observe | Step


class Stepped(msgspec.Struct, kw_only=True):
    tick: Tick
    obs: Observation
    reward: float | None = None
    done: bool = False
    reason: str | None = None
    debug: dict[str, Any] | None = None


class Observed(Stepped, kw_only=True):
    episode: str
    seed: int
    task: Task


class _Array(msgspec.Struct):
    dtype: str
    shape: list[Annotated[int, msgspec.Meta(ge=0)]]
    data: bytes


def _from_numpy(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return _Array(value.dtype.name, list(value.shape), value.tobytes())
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"a value of type {type(value).__name__} cannot be sent")


encode = msgspec.msgpack.Encoder(enc_hook=_from_numpy).encode


def with_arrays(values: dict[str, Any]) -> dict[str, Any]:
    """Turn the array maps in `values` into read-only numpy arrays, in place. Raises `ValueError`."""
    for key, value in values.items():
        if type(value) is dict:
            values[key] = _array(key, value) if "dtype" in value and "data" in value else with_arrays(value)
    return values


def _array(key: str, fields: dict[str, Any]) -> Any:
    try:
        array = msgspec.convert(fields, _Array)
        dtype = np.dtype(array.dtype)
    except (msgspec.ValidationError, TypeError, SyntaxError) as error:
        raise ValueError(f"'{key}' is not an array: {error}") from error
    if dtype.kind not in "biuf" or math.prod(array.shape) * dtype.itemsize != len(array.data):
        raise ValueError(f"'{key}' is not {array.shape} numbers of type {array.dtype}")
    return np.frombuffer(array.data, dtype).reshape(array.shape)


def world_endpoint(text: str) -> Endpoint:
    """`tcp://HOST:PORT`, `ipc://PATH`, or a name such as `sim` for a private socket in AGENTD_HOME."""
    if re.fullmatch(r"[A-Za-z][\w-]{0,63}", text, re.ASCII):
        return Endpoint(path=home("run") / f"world-{text.lower()}")
    return Endpoint.parse(text)


def world_id(endpoint: Endpoint) -> str:
    """The same short word for each way of writing one endpoint, to name files by."""
    where = bytes(endpoint.path.resolve()) if endpoint.path else endpoint.address().encode()
    return hashlib.sha256(where).hexdigest()[:16]


def world_keys(endpoint: Endpoint, folder: Path | None) -> "KeyFolder | None":
    """A world beyond loopback always uses CURVE, and a local one does if it is given keys."""
    from agentd.net.keys import KeyFolder

    return KeyFolder.at(folder) if folder or not endpoint.is_local else None
