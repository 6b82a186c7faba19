"""Everything that a skill or a condition may know."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from agentd.worlds.building.site import ObservedSite
from agentd.worlds.protocol import Action, Capabilities, Observation, State, Task

if TYPE_CHECKING:
    from agentd.worlds.blueprints import Blueprint

T = TypeVar("T")


class Agent:
    """One episode as the agent sees it. It outlives a change of tree, but not a reset."""

    def __init__(self, state: State, world: Capabilities, model: Callable[[str], Any]) -> None:
        self.world = world.for_task(state.task.name)
        """What the world has in this episode's task."""
        self.task: Task = state.task
        self.tick = state.tick
        self.obs: Observation = state.obs
        self.model = model
        """Gives a model by name. Ask at each decision, so that a new version takes effect."""
        self.site = ObservedSite()
        """A building world's grid and pose, with every change so far folded in."""
        self.site.update(state.obs)
        self.last_action: Action = {}
        self.yaw = 0.0
        self.pitch: float | None = None if state.tick else 0.0
        """Both add up the agent's own turns. An episode picked up halfway starts with its pitch unknown."""
        self.blackboard: dict[str, Any] = {}
        self.notes: dict[str, Any] = {}
        """What skills must not forget when the daemon restarts, as a few small JSON values."""
        self.results: dict[str, Any] = {}
        """Entries that skills add to the episode's final result."""
        self.decision: dict[str, Any] = {}
        self.shown_blueprint: Blueprint | None = None
        self.random = np.random.default_rng(0)
        """The same stream in every episode: runs repeat, and the world's seed stays hidden."""
        self._memories: dict[Callable[[Agent], Any], Any] = {}
        self._followers: list[Callable[[], None]] = []

    @property
    def frame(self) -> NDArray[np.uint8]:
        return cast(NDArray[np.uint8], self.obs["pov"])

    @property
    def inventory(self) -> Mapping[str, int]:
        return cast(Mapping[str, int], self.obs.get("inventory", {}))

    @property
    def equipped(self) -> str:
        return cast(str, self.obs.get("equipped", "air"))

    def count(self, item: str) -> int:
        return self.inventory.get(item, 0)

    def memory(self, kind: Callable[["Agent"], T]) -> T:
        """The episode's one `kind(agent)`, made on first use and shared by all skills."""
        if kind not in self._memories:
            self._memories[kind] = kind(self)
        return cast(T, self._memories[kind])

    def follow(self, callback: Callable[[], None]) -> None:
        """Call `callback` after every new observation, whichever skill is running."""
        self._followers.append(callback)

    def explain(self, **facts: Any) -> None:
        """Say, in JSON values, what this tick's decision rested on. The log keeps it with the frame."""
        self.decision.update(facts)

    def show_blueprint(self, blueprint: "Blueprint") -> None:
        """Have the log and the viewer draw this on the site, as what is to be built."""
        self.shown_blueprint = blueprint

    def advance(self, action: Action, state: State) -> None:
        """For the tick loop: `action` was sent, and `state` came back."""
        self.last_action = action
        if "camera" in action:
            self.turn(*action["camera"])
        self.tick = state.tick
        self.obs = state.obs
        self.decision, self.shown_blueprint = {}, None
        self.site.update(state.obs)
        for callback in self._followers:
            callback()

    def turn(self, pitch: float, yaw: float) -> None:
        """Count a turn of the camera that the world has applied."""
        self.yaw += yaw
        if self.pitch is not None or abs(pitch) >= 180:
            self.pitch = min(90.0, max(-90.0, (self.pitch or 0) + pitch))
