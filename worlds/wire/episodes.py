"""What the protocol adds to a `World`: episodes, safe repeats and error codes."""

from typing import Any, TypeAlias

import msgspec
import structlog

from agentd.base.errors import InputError, suggest
from agentd.net import envelope
from agentd.worlds.protocol import VERSION, ErrorCode, State, World, WorldError
from agentd.worlds.wire.messages import AnyRequest, Hello, Observe, Reset, Step, encode, with_arrays

Reply: TypeAlias = dict[str, Any]

REMEMBERED_EPISODES = 10_000

log = structlog.get_logger()


def refusal(code: ErrorCode, message: str) -> Reply:
    return msgspec.structs.asdict(envelope.Reply.refusing(code, message))


class Episodes:
    """Answers requests. Each reset and each step reaches the world once, however often it is sent."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._capabilities = world.hello()
        self._episode: str | None = None
        self._earlier: dict[str, None] = {}
        self._tick = 0
        self._done = False
        self._reset_reply: Reply = {}
        self._last_step: tuple[Step, Reply] | None = None

    def answer(self, request: AnyRequest) -> Reply:
        try:
            match request:
                case Step():
                    return self._step(request)
                case Reset():
                    return self._reset(request)
                case Observe():
                    return self._observe()
                case Hello():
                    return self._hello(request)
        except WorldError as error:
            if error.code == "lost":
                self._episode = None
            return refusal(error.code, error.message)
        except InputError as error:
            return refusal("bad_request", str(error))
        except Exception as error:
            # Nobody knows how far the world got, so its episode cannot go on.
            log.exception("the world failed", request=type(request).__name__.lower())
            self._episode = None
            return refusal("lost", f"the world failed: {error!r}")

    def _hello(self, request: Hello) -> Reply:
        if request.version != VERSION:
            return refusal("unsupported", f"this world speaks version {VERSION}, not {request.version}")
        fields = msgspec.structs.asdict(self._capabilities)
        return {"ok": True, **{key: value for key, value in fields.items() if value is not None}}

    def _reset(self, request: Reset) -> Reply:
        if request.episode == self._episode:
            return self._reset_reply
        if request.episode in self._earlier:
            return refusal("stale", "that reset belongs to an earlier episode")
        if request.task.name not in self._capabilities.tasks:
            hint = suggest(request.task.name, self._capabilities.tasks)
            return refusal("unsupported", f"this world has no task '{request.task.name}'; {hint}")
        state = self._world.reset(request.seed, request.task)
        self._episode, self._last_step = request.episode, None
        self._earlier[request.episode] = None
        if len(self._earlier) > REMEMBERED_EPISODES:
            del self._earlier[next(iter(self._earlier))]
        self._reset_reply = self._in_full(state)
        return self._reset_reply

    def _observe(self) -> Reply:
        if self._episode is None:
            return refusal("lost", "no episode is under way")
        return self._in_full(self._world.observe())

    def _step(self, request: Step) -> Reply:
        if request.episode != self._episode:
            return refusal("lost", "this world has no such episode")
        if self._last_step and request.tick == self._last_step[0].tick:
            if _same(request.action, self._last_step[0].action):
                return self._last_step[1]
            return refusal("conflict", f"tick {request.tick} was already played with another action")
        if self._done:
            return refusal("stale", "the episode has ended")
        if request.tick != self._tick:
            return refusal("stale", f"the episode is at tick {self._tick}, not {request.tick}")
        try:
            action = with_arrays(dict(request.action))
        except ValueError as error:
            return refusal("bad_request", str(error))
        state = self._world.step(action)
        self._last_step = (request, {**self._in_brief(state), "reward": state.reward})
        return self._last_step[1]

    def _in_full(self, state: State) -> Reply:
        return {**self._in_brief(state), "episode": self._episode, "seed": state.seed, "task": state.task}

    def _in_brief(self, state: State) -> Reply:
        self._tick, self._done = state.tick, state.done
        # Encoded now, because a world may reuse its arrays before this reply is asked for again.
        reply: Reply = {"ok": True, "tick": state.tick, "obs": _frozen(state.obs), "done": state.done}
        if state.done:
            reply["reason"] = state.reason or "ended"
        if state.debug:
            reply["debug"] = _frozen(state.debug)
        return reply


def _frozen(values: dict[str, Any]) -> msgspec.Raw:
    return msgspec.Raw(encode(values))


def _same(action: dict[str, Any], other: dict[str, Any]) -> bool:
    return action == other or encode(action) == encode(other)  # The bytes, for an action that holds NaN.
