"""The one tick loop: tick the tree, record, send one action. The daemon, evaluation and training use it."""

import traceback
import weakref
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from agentd.base.errors import InputError, UnreachableError
from agentd.base.plain import encodable, plain_data
from agentd.models.provider import Models
from agentd.net.envelope import UNWRITABLE
from agentd.runtime.events import (
    BlueprintShown,
    EndStatus,
    EpisodeEnded,
    EpisodeStarted,
    Event,
    Noted,
    NoteKind,
    Observer,
    Result,
    Ticked,
    TreeLoaded,
)
from agentd.skills.agent import Agent
from agentd.trees.checks import models_needed, task_for
from agentd.trees.nodes import Change
from agentd.trees.spec import TreeSpec
from agentd.trees.tree import Tick, Tree
from agentd.trees.watchdog import Interrupted, Watchdog, describe, is_signal
from agentd.worlds.protocol import (
    Action,
    Capabilities,
    State,
    Task,
    World,
    WorldError,
    check_choices,
    check_keys,
)
from agentd.worlds.wire.messages import encode

MAX_STALE_REPLIES = 100
FOLLOWER = "a skill's follow callback"


def play(
    spec: TreeSpec, world: World, seed: int, models: Models, observers: Iterable[Observer] = ()
) -> Result:
    """Play one episode to its end, and leave the world and the models open.

    Raises `InputError` if the tree cannot start in this world. A world's fault is a result.
    """
    try:
        capabilities = world.hello()
        task = task_for(spec, capabilities)
        models.require(models_needed(spec), spec.pins)
        state = reset(world, seed, task)
    except (WorldError, UnreachableError) as error:
        return Result(status="failure", reason=str(error), seed=seed, ticks=0, inventory={}, world_fault=True)
    episode = Episode(spec, world, capabilities, state, models, observers)
    try:
        while episode.result is None:
            for kind, facts in models.swap():
                episode.note(kind, facts)
            episode.tick()
    except (WorldError, UnreachableError) as error:
        episode.note("world_fault", {"reason": str(error)})
        return episode.end("failure", str(error), world_fault=True)
    return episode.result


def reset(world: World, seed: int, task: Task) -> State:
    try:
        return world.reset(seed, task)
    except WorldError as error:
        if refusal := refusal_to_start(error):
            raise refusal from error
        raise


def refusal_to_start(error: WorldError) -> InputError | None:
    """What to tell the user, if trying again would not help."""
    if error.code in ("bad_request", "unsupported"):
        return InputError(f"the world refuses to start: {error}")
    return InputError(str(error)) if error.code == "conflict" else None


class Episode:
    """A tree at play in a world, from `state` on. Whoever owns it calls `tick` until there is a `result`.

    An owner that cannot wait for the world calls the halves of a tick instead: `decide`, then `advance`.
    """

    def __init__(
        self,
        spec: TreeSpec,
        world: World,
        capabilities: Capabilities,
        state: State,
        models: Models,
        observers: Iterable[Observer] = (),
        agent: Agent | None = None,
        find_log: Callable[[], str | None] = lambda: None,
    ) -> None:
        self.state = state
        self.agent = agent or Agent(state, capabilities, models)
        self.running: list[str] = []
        """The names from the root to the running leaf. Like `state`, other threads may read it."""
        self.result: Result | None = None
        self._world, self._find_log = world, find_log
        self._action_keys = frozenset(self.agent.world.actions)
        self._choices = capabilities.declared_choices(state.task.name)
        self._observers = tuple(observers)
        self.reached: dict[str, int] = {}
        """The tick at which each item was first held."""
        self._stale_replies = 0
        self._watchdog = Watchdog()
        self._watchdog.start()
        weakref.finalize(self, self._watchdog.close)
        self._note_new_items(state)
        self._emit(EpisodeStarted(state=state, world=capabilities, models=models.versions))
        self._plant(spec)

    @property
    def deciding(self) -> str | None:
        """The name of the leaf whose code is running now. Any thread may ask."""
        return self._watchdog.running

    def interrupt(self, reason: str) -> None:
        """Stop the episode, as "LEAF: reason", if a leaf is stuck. For any thread or signal handler.

        It does nothing between ticks, or if this tick's leaves all return within a moment.
        """
        if self.deciding:
            self._watchdog.request = reason

    def tick(self) -> None:
        """Raises if the world is out of reach, has lost the episode or obeys another client."""
        if (action := self.decide()) is None:
            return
        try:
            self.advance(action, self._world.step(action))
        except WorldError as error:
            self.refused(error)
            if not self.result:
                self.advance(None, self._world.observe())

    def decide(self) -> Action | None:
        """Tick the tree, and give the action to send. None if the episode has ended instead."""
        state, self._watchdog.request = self.state, None
        tick = self.tree.tick()
        self.running = self.tree.running()
        for facts in () if self._watchdog.request else tick.errors:  # A stop is no error.
            self.note("skill_error", facts)
        action = tick.action or {}
        if tick.status == "success":
            self.end("success", tick.reason or "the tree succeeded", tick.changes)
        elif tick.status != "running" or state.done:
            self.end("failure", _why_it_failed(tick, state), tick.changes)
        elif problem := self._problem_with(action):
            self.end("failure", f"{self.tree.actor}: {problem}", tick.changes)
        else:
            self._emit_tick(action, tick.changes)
            return action
        return None

    def refused(self, error: WorldError) -> None:
        """The world has refused the step. Unless that ends the episode or raises, observe and `advance`."""
        if error.code in ("bad_request", "unsupported"):
            self.end("failure", f"{self.tree.actor}: the world refuses the action: {error}")
            return
        self._stale_replies += 1
        if error.code != "stale" or self._stale_replies > MAX_STALE_REPLIES:
            raise error
        self.note("world_fault", {"reason": str(error), "code": "stale"})

    def advance(self, action: Action | None, state: State) -> None:
        """The world has applied `action`, or has moved on without one."""
        self.state = state
        if action is not None:
            self._stale_replies = 0
        self._note_new_items(state)
        try:
            self._watchdog.run(FOLLOWER, partial(self.agent.advance, action or {}, state))
        except BaseException as error:  # No node answers for a `follow` callback.
            if is_signal(error):
                raise
            what = error if isinstance(error, Interrupted) else f"raised {describe(error)}"
            reason = f"{FOLLOWER}: {what}"
            self.note("skill_error", {"error": reason, "traceback": traceback.format_exc()})
            self.end("failure", reason)

    def load(self, spec: TreeSpec) -> None:
        """Go on with another tree, whose models are already in place."""
        self._close_tree("another tree was loaded")
        self._plant(spec)

    def note(self, kind: NoteKind, facts: dict[str, Any]) -> None:
        self._emit(Noted(tick=self.state.tick, kind=kind, facts=plain_data(facts)))

    def end(
        self,
        status: EndStatus,
        reason: str,
        changes: Iterable[Change] = (),
        *,
        world_fault: bool = False,
    ) -> Result:
        state = self.state
        if status == "failure" and self._watchdog.request:
            status = "stopped"
        last_changes = [*changes, *self._close_tree(reason)]
        self._watchdog.close()
        self.running = []
        self._emit_tick(None, last_changes)
        self.result = Result(
            status=status,
            reason=encodable(reason),
            seed=state.seed,
            ticks=state.tick,
            inventory=held(state),
            reached=self.reached,
            world_fault=world_fault,
            details=plain_data(results if isinstance(results := self.agent.results, dict) else {}),
            log=self._find_log(),
        )
        self._emit(EpisodeEnded(self.result))
        return self.result

    def _plant(self, spec: TreeSpec) -> None:
        self.tree, self.running = Tree(spec, self.agent, self._watchdog), []
        self._emit(TreeLoaded(tick=self.state.tick, tree=spec.to_data()))

    def _close_tree(self, reason: str) -> list[Change]:
        changes = self.tree.close(reason)
        for facts in self.tree.errors:
            self.note("skill_error", facts)
        return changes

    def _problem_with(self, action: Action) -> Exception | None:
        try:
            check_keys(action, self._action_keys)
            check_choices(action, self._choices)
            encode(action)  # So that a world in this process takes no more than one behind a socket.
        except (WorldError, *UNWRITABLE) as error:
            return error
        return None

    def _note_new_items(self, state: State) -> None:
        for item, count in state.obs.get("inventory", {}).items():
            if count and item not in self.reached:
                self.reached[item] = state.tick

    def _emit_tick(self, action: Action | None, changes: list[Change]) -> None:
        if self._observers:
            if blueprint := self.agent.shown_blueprint:
                self._emit(BlueprintShown(tick=self.state.tick, blueprint=blueprint.to_data()))
            changes = changes and [(node, status, encodable(reason)) for node, status, reason in changes]
            decision = self.agent.decision and plain_data(self.agent.decision)
            self._emit(Ticked(state=self.state, action=action, changes=changes, decision=decision or {}))

    def _emit(self, event: Event) -> None:
        for observer in self._observers:
            observer(event)


def _why_it_failed(tick: Tick, state: State) -> str:
    """A tree that fails on the world's last tick has its own reason, and the world's may be the cause."""
    if not state.done:
        return tick.reason
    ending = state.reason or "the episode ended"
    return ending if tick.status == "running" else f"{ending}; {tick.reason}"


def held(state: State) -> dict[str, int]:
    """The inventory without the items that the agent has none of."""
    return {item: int(count) for item, count in state.obs.get("inventory", {}).items() if count}
