"""The one tick loop: tick the tree, record, send one action. The daemon, evaluation and training use it."""

import traceback
from collections.abc import Iterable
from typing import Any, Literal

from agentd.base.errors import InputError, UnreachableError
from agentd.models.provider import Models
from agentd.runtime.events import (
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
from agentd.trees.spec import TreeSpec
from agentd.trees.tree import Tree
from agentd.worlds.protocol import Action, Capabilities, State, Task, World, WorldError

MAX_STALE_REPLIES = 100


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
        if error.code in ("bad_request", "unsupported"):
            raise InputError(f"the world refuses the task: {error}") from error
        raise


class Episode:
    """A tree at play in a world, from `state` on. Whoever owns it calls `tick` until there is a `result`."""

    def __init__(
        self,
        spec: TreeSpec,
        world: World,
        capabilities: Capabilities,
        state: State,
        models: Models,
        observers: Iterable[Observer] = (),
        agent: Agent | None = None,
    ) -> None:
        self.state = state
        self.agent = agent or Agent(state, capabilities, models)
        self.running: list[str] = []
        """The names from the root to the running leaf. Like `state`, other threads may read it."""
        self.result: Result | None = None
        self._world = world
        self._observers = tuple(observers)
        self._reached: dict[str, int] = {}
        self._stale_replies = 0
        self._note_new_items(state)
        self._emit(EpisodeStarted(state=state, world=capabilities, models=models.versions))
        self._plant(spec)

    def tick(self) -> None:
        """Raises if the world is out of reach, has lost the episode or obeys another client."""
        state = self.state
        tick = self.tree.tick()
        self.running = self.tree.running()
        for facts in tick.errors:
            self.note("skill_error", facts)
        if tick.status == "running" and not state.done:
            action = tick.action or {}
            self._emit(Ticked(state=state, action=action, changes=tick.changes, decision=self.agent.decision))
            self._step(action)
        elif tick.status == "success":
            self.end("success", tick.reason or "the tree succeeded", tick.changes)
        else:
            reason = (state.reason or "the episode ended") if state.done else tick.reason
            self.end("failure", reason, tick.changes)

    def load(self, spec: TreeSpec) -> None:
        """Go on with another tree, whose models are already in place."""
        self.tree.close("another tree was loaded")
        self._plant(spec)

    def note(self, kind: NoteKind, facts: dict[str, Any]) -> None:
        self._emit(Noted(tick=self.state.tick, kind=kind, facts=facts))

    def end(
        self,
        status: Literal["success", "failure"],
        reason: str,
        changes: Iterable[tuple[int, str, str]] = (),
        *,
        world_fault: bool = False,
    ) -> Result:
        state = self.state
        last_changes = [*changes, *self.tree.close(reason)]
        self.running = []
        self._emit(Ticked(state=state, action=None, changes=last_changes, decision=self.agent.decision))
        self.result = Result(
            status=status,
            reason=reason,
            seed=state.seed,
            ticks=state.tick,
            inventory=held(state),
            reached=self._reached,
            world_fault=world_fault,
            details=self.agent.results,
        )
        self._emit(EpisodeEnded(self.result))
        return self.result

    def _plant(self, spec: TreeSpec) -> None:
        self.tree, self.running = Tree(spec, self.agent), []
        self._emit(TreeLoaded(tick=self.state.tick, tree=spec.to_data()))

    def _step(self, action: Action) -> None:
        try:
            state = self._world.step(action)
            self._stale_replies = 0
        except WorldError as error:
            if error.code in ("bad_request", "unsupported"):
                self.end("failure", f"the world refuses the action: {error}")
                return
            self._stale_replies += 1
            if error.code != "stale" or self._stale_replies > MAX_STALE_REPLIES:
                raise
            self.note("world_fault", {"reason": str(error), "code": "stale"})
            action, state = {}, self._world.observe()
        self.state = state
        self._note_new_items(state)
        try:
            self.agent.advance(action, state)
        except Exception as error:  # A skill's `follow` callback, which no node answers for.
            self.note("skill_error", {"error": repr(error), "traceback": traceback.format_exc()})
            self.end("failure", f"a skill could not follow the observation: {error!r}")

    def _note_new_items(self, state: State) -> None:
        for item, count in state.obs.get("inventory", {}).items():
            if count and item not in self._reached:
                self._reached[item] = state.tick

    def _emit(self, event: Event) -> None:
        for observer in self._observers:
            observer(event)


def held(state: State) -> dict[str, int]:
    """The inventory without the items that the agent has none of."""
    return {item: int(count) for item, count in state.obs.get("inventory", {}).items() if count}
