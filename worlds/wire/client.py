"""A `World` that runs behind a socket."""

import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from agentd.base.errors import InputError
from agentd.base.files import home
from agentd.base.locks import Lock, Taken
from agentd.net.envelope import header_of
from agentd.worlds.protocol import VERSION, Action, Capabilities, Observation, State, Task, WorldError
from agentd.worlds.wire.link import Deadlines, InvalidReply, Link, Pending
from agentd.worlds.wire.messages import (
    Hello,
    Observe,
    Observed,
    Request,
    Reset,
    Step,
    Stepped,
    with_arrays,
    world_endpoint,
    world_id,
    world_keys,
)
from agentd.worlds.wire.server import owned_by

T = TypeVar("T")

STEP_TIMEOUT_S = 2.0
RESET_TIMEOUT_S = 600.0
PATIENCE_S = 30.0
FIRST_CONTACT_S = 5.0

_capabilities = msgspec.msgpack.Decoder(Capabilities).decode
_observed = msgspec.msgpack.Decoder(Observed).decode
_stepped = msgspec.msgpack.Decoder(Stepped).decode


class RemoteWorld:
    """Resends and reconnects by itself, and never has an action applied twice.

    Raises `UnreachableError` once a fault has lasted `patience_s`. Each method of `World` has a `begin_`
    form, which leaves the waiting to its caller.

    From its first `reset`, `step` or `claim` until `close`, it owns the world, and others are refused
    with the code `conflict` and its `name`.
    """

    def __init__(
        self,
        endpoint: str,
        keys: Path | None = None,
        *,
        name: str = "a client",
        patience_s: float | None = None,
    ) -> None:
        where = world_endpoint(endpoint)
        self.episode: str | None = None
        """The episode that `step` and `observe` belong to. Set it to pick up an earlier one."""
        self.episode_prefix = ""
        """What the names of new episodes begin with, so that their owner can know them again."""
        self._name = f"{name} (pid {os.getpid()}, {secrets.token_hex(4)})"
        self._lock: Lock | None = None
        self._is_owner = False
        self._link = Link(where, world_keys(where, keys))
        self._patience_s = patience_s
        self._capabilities: Capabilities | None = None
        self._steps = Deadlines(STEP_TIMEOUT_S, RESET_TIMEOUT_S)
        self._resets = Deadlines(RESET_TIMEOUT_S, RESET_TIMEOUT_S)
        self._seed, self._task, self._tick = 0, Task(""), 0
        self._keys_seen: frozenset[str] = frozenset()
        self._frame: tuple[int, int] | None = None

    def hello(self) -> Capabilities:
        return self.wait(self.begin_hello())

    def reset(self, seed: int, task: Task) -> State:
        if self._capabilities is None:
            self.hello()
        return self.wait(self.begin_reset(seed, task))

    def observe(self) -> State:
        return self.wait(self.begin_observe())

    def step(self, action: Action) -> State:
        return self.wait(self.begin_step(action))

    def claim(self) -> State | None:
        """Become the world's owner. Gives its episode, if it has one."""
        try:
            return self.wait(self.begin_claim())
        except WorldError as error:
            if error.code == "conflict":
                raise
            return None

    def wait(self, request: Pending[T]) -> T:
        while (answer := request.poll()) is None:
            pass
        return answer

    def begin_hello(self) -> Pending[Capabilities]:
        return self._ask(Hello(version=VERSION), self._read_hello, self._steps)

    def begin_reset(self, seed: int, task: Task) -> Pending[State]:
        self._own()
        episode = (self.episode_prefix + secrets.token_hex(16))[:32]

        def read(body: bytes) -> State:
            reply = _observed(body)
            if reply.episode != episode:
                raise InvalidReply("the reply to a reset names another episode")
            return self._adopt(reply)

        return self._ask(Reset(episode=episode, seed=seed, task=task), read, self._resets)

    def begin_observe(self) -> Pending[State]:
        return self._ask(Observe(), self._read_observed, self._steps)

    def begin_claim(self) -> Pending[State]:
        """Take the world as it stands, and observe whatever episode it has."""
        self._own()
        self.episode = None
        return self.begin_observe()

    def begin_step(self, action: Action) -> Pending[State]:
        if self.episode is None:
            raise WorldError("lost", "no episode is under way")
        self._own()
        request = Step(episode=self.episode, tick=self._tick, action=action)
        return self._ask(request, self._read_step, self._steps)

    def close(self) -> None:
        self._link.close()
        if self._lock:
            self._lock.close()

    def _own(self) -> None:
        """Our server knows its owner, but other worlds may not. So a lock keeps local clients apart too."""
        if self._is_owner:
            return
        path = home("run") / f"driver-{world_id(self._link.endpoint)}.lock"
        with suppress(OSError):  # A full disk must not keep anyone from playing.
            try:
                self._lock = Lock(path)
            except Taken:
                raise WorldError("conflict", owned_by(path.read_text() or "another client")) from None
            path.write_text(self._name)
        self._is_owner = True

    def _ask(self, request: Request, read: Callable[[bytes], T], limits: Deadlines) -> Pending[T]:
        usual_s = PATIENCE_S if self._capabilities else FIRST_CONTACT_S
        patience_s = usual_s if self._patience_s is None else self._patience_s
        request.client = self._name if self._is_owner else None
        return self._link.ask(request, read, limits, patience_s)

    def _read_hello(self, body: bytes) -> Capabilities:
        if (version := header_of(body).version) not in (None, VERSION):
            raise WorldError("unsupported", f"the world speaks version {version}, not {VERSION}")
        try:
            world = self._capabilities = _capabilities(body)
        except msgspec.ValidationError as error:  # Asking again would not help its author.
            raise InputError(f"the world at {self._link.endpoint} gave a wrong hello: {error}") from None
        reset_s = max(world.reset_timeout_s or RESET_TIMEOUT_S, 0.01)
        self._steps = Deadlines(max(world.step_timeout_s or STEP_TIMEOUT_S, 0.01), reset_s)
        self._resets = Deadlines(reset_s, reset_s)
        return world

    def _read_observed(self, body: bytes) -> State:
        reply = _observed(body)
        if self.episode not in (None, reply.episode):
            raise WorldError("lost", "the world has moved on to another episode")
        return self._adopt(reply)

    def _read_step(self, body: bytes) -> State:
        reply = _stepped(body)
        _check(reply, self._frame)
        if reply.tick != self._tick + 1:
            raise InvalidReply(f"tick {reply.tick} cannot follow tick {self._tick}")
        if not (reply.done or self._keys_seen.issubset(reply.obs)):
            raise InvalidReply(f"the observation lacks '{min(self._keys_seen.difference(reply.obs))}'")
        return self._state(reply)

    def _adopt(self, reply: Observed) -> State:
        self._frame = self._capabilities.for_task(reply.task.name).frame if self._capabilities else None
        _check(reply, self._frame)
        self.episode, self._seed, self._task = reply.episode, reply.seed, reply.task
        # A site that was claimed in a survival world can be left again.
        lasting = {"pov"} if reply.tick and "pov" in reply.obs else {"pov", "pose"}
        self._keys_seen = frozenset(lasting.intersection(reply.obs))
        return self._state(reply)

    def _state(self, reply: Stepped) -> State:
        self._tick = reply.tick
        return State(
            seed=self._seed,
            task=self._task,
            tick=reply.tick,
            obs=reply.obs,
            reward=reply.reward or 0.0,
            done=reply.done,
            reason=reply.reason,
            debug=reply.debug,
        )


class _KnownObservations(msgspec.Struct):
    """The types that skills rely on. A world may send other keys too."""

    inventory: dict[str, int] = {}
    equipped: str = "air"
    palette: list[str] = []
    pose: tuple[int, int, int, int] = (0, 0, 0, 0)
    changes: list[tuple[int, int, int, str]] = []


def _check(reply: Stepped, frame: tuple[int, int] | None) -> None:
    obs = with_arrays(reply.obs)
    if isinstance(obs.get("pose"), np.ndarray):
        obs["pose"] = obs["pose"].tolist()
    msgspec.convert(obs, _KnownObservations)
    if "pov" in obs and not _is_frame(obs["pov"], frame):
        height, width = frame or ("height", "width")
        raise InvalidReply(
            f"'pov' must be {height} x {width} x 3 bytes, as hello says, not {np.shape(obs['pov'])}"
        )
    if "grid" in obs and not _is_site(obs):
        raise InvalidReply("'grid' must be a three-dimensional array of indices into 'palette'")
    if reply.debug:
        with_arrays(reply.debug)


def _is_frame(pov: Any, frame: tuple[int, int] | None) -> bool:
    return (
        isinstance(pov, np.ndarray) and pov.shape == (*(frame or pov.shape[:2]), 3) and pov.dtype == np.uint8
    )


def _is_site(obs: Observation) -> bool:
    grid = obs["grid"]
    is_volume = isinstance(grid, np.ndarray) and grid.ndim == 3 and grid.dtype.kind in "iu"
    return is_volume and bool(grid.max(initial=0) < len(obs.get("palette", ())))
