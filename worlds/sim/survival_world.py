"""The `forest` and `survival` tasks: their starts, observations, rewards and ends."""

from collections import deque
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Annotated, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from agentd.base.errors import suggest
from agentd.worlds.protocol import Action, Capabilities, State, Task, WorldError
from agentd.worlds.sim.body import BODY
from agentd.worlds.sim.camera import Camera
from agentd.worlds.sim.game import Game, read_controls, spellings_of
from agentd.worlds.sim.items import ITEMS, RECIPES, Inventory, Recipe
from agentd.worlds.sim.look import named_look
from agentd.worlds.sim.tasks import MILESTONES, SURVIVAL_TASKS, SurvivalTask, survival_hello
from agentd.worlds.sim.terrain import Terrain
from agentd.worlds.survival import FIELD_OF_VIEW, SLOTS

TIME_LIMIT = "time limit"
_DEBUG = itemgetter(*map(list(BODY.fields or ()).index, ("x", "y", "z", "yaw", "pitch", "health")))


class Options(msgspec.Struct, forbid_unknown_fields=True):
    """What `task.options` may change, to test how well skills carry over."""

    look: Literal["default", "neon", "random"] | Annotated[int, msgspec.Meta(ge=0)] = "default"
    field_of_view: Annotated[float, msgspec.Meta(ge=30, le=150)] = FIELD_OF_VIEW
    speed: Annotated[float, msgspec.Meta(ge=0.25, le=1.5)] = 1.0
    inventory_lag: Annotated[int, msgspec.Meta(ge=0, le=20)] | None = None
    frame_lag: Annotated[int, msgspec.Meta(ge=0, le=20)] = 0
    camera_gain: Annotated[float, msgspec.Meta(ge=0.5, le=2)] = 1.0
    lost_turns: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0
    start_yaw: Literal["random"] | Annotated[float, msgspec.Meta(ge=-180, le=180)] = 0.0


class SurvivalWorld:
    """It plays on past the task's goal, since a tree says when it is done. MineRL would `end_at_goal`."""

    def __init__(
        self,
        recipes: Mapping[str, Recipe] = RECIPES,
        items: Sequence[str] = ITEMS,
        *,
        end_at_goal: bool = False,
    ) -> None:
        self._recipes, self._items = recipes, items
        self._hello = survival_hello(items, recipes)
        self._spellings = spellings_of(self._hello.commands)
        self._end_at_goal = end_at_goal
        self._terrain = Terrain()
        self._state: State | None = None

    def hello(self) -> Capabilities:
        return self._hello

    def reset(self, seed: int, task: Task) -> State:
        rules, options = _check(seed, task)
        items = rules.start | (task.inventory or {})
        inventory = self._inventory_of(items)
        random = np.random.default_rng(seed)
        self._terrain.generate(random, forest=rules.all_forest)
        self.game = Game(self._terrain, random, inventory, options.speed)
        look = named_look(seed if options.look == "random" else options.look)
        self.camera = Camera(look, options.field_of_view)
        drawn_lag = int(random.integers(1, 3))
        lag = drawn_lag if options.inventory_lag is None else options.inventory_lag
        self._reports = deque([inventory.report()] * (lag + 1), maxlen=lag + 1)
        self._frames: deque[NDArray[np.uint8]] = deque(maxlen=options.frame_lag + 1)
        # A stream of its own, so that these options change nothing else in the episode.
        self._options, self._mishaps = options, np.random.default_rng([seed, 1])
        is_random = options.start_yaw == "random"
        self.game.body["yaw"] = self._mishaps.uniform(-180, 180) if is_random else options.start_yaw
        self._counts = self._reports[0][0]
        self._unpaid = dict(MILESTONES)
        self._gathered = 0
        self._seed, self._rules = seed, rules
        self._max_ticks = task.max_ticks or rules.max_ticks
        self._task = msgspec.structs.replace(task, max_ticks=self._max_ticks, inventory=items)
        return self._show(0, 0.0)

    def observe(self) -> State:
        if self._state is None:
            raise WorldError("lost", "no episode has started")
        return self._state

    def step(self, action: Action) -> State:
        state = self.observe()
        if state.done:
            raise WorldError("stale", f"the episode has ended: {state.reason}")
        keys, pitch, yaw, commands = read_controls(action, self._spellings)
        options = self._options
        gain = (
            0 if options.lost_turns and self._mishaps.random() < options.lost_turns else options.camera_gain
        )
        self.game.tick((keys, gain * pitch, gain * yaw, commands))
        inventory, reward = self.game.inventory, 0.0
        if inventory.changed:
            inventory.changed = False
            self._reports.append(inventory.report())
            reward = self._reward(self._reports[-1][0])
        else:
            self._reports.append(self._reports[-1])
        return self._show(state.tick + 1, reward)

    def close(self) -> None:
        self._state = None

    def _inventory_of(self, items: Mapping[str, int]) -> Inventory:
        inventory = Inventory(self._items, self._recipes)
        for item, count in items.items():
            if item not in self._items:
                problem = f"no item '{item}'; {suggest(item, self._items)}"
                raise WorldError("bad_request", f"task.inventory: {problem}")
            if not inventory.add(item, count):
                problem = f"{count} {item} do not fit in the {SLOTS} slots"
                raise WorldError("bad_request", f"task.inventory: {problem}")
        return inventory

    def _reward(self, counts: dict[str, int]) -> float:
        gains = {item: count - self._counts.get(item, 0) for item, count in counts.items()}
        self._counts = counts
        gathered = max(0, gains.get(self._rules.goal[0], 0))
        self._gathered += gathered
        if not self._rules.pays_milestones:
            return float(gathered)
        return float(sum(self._unpaid.pop(item, 0) for item, gain in gains.items() if gain > 0))

    def _show(self, tick: int, reward: float) -> State:
        game, reason = self.game, None
        if game.death:
            reason = f"died: {game.death}"
        elif self._end_at_goal and self._gathered >= self._rules.goal[1]:
            reason = "goal reached"
        elif tick >= self._max_ticks:
            reason = TIME_LIMIT
        # No later tick would bring the last changes, so the final observation is not late.
        inventory, equipped = self._reports[-1 if reason else 0]
        self._frames.append(self.camera.draw(self._terrain, game.bodies, game.drops.rows))
        x, y, z, yaw, pitch, health = _DEBUG(game.body.item())
        self._state = State(
            seed=self._seed,
            task=self._task,
            tick=tick,
            obs={"pov": self._frames[0], "inventory": inventory.copy(), "equipped": equipped},
            reward=reward,
            done=reason is not None,
            reason=reason,
            debug={"position": [x, y, z], "yaw": yaw, "pitch": pitch, "health": health},
        )
        return self._state


def _check(seed: int, task: Task) -> tuple[SurvivalTask, Options]:
    if task.name not in SURVIVAL_TASKS:
        raise WorldError("unsupported", f"no task '{task.name}'; {suggest(task.name, SURVIVAL_TASKS)}")
    if seed < 0:
        raise WorldError("bad_request", f"the seed must be 0 or more, not {seed}")
    try:
        return SURVIVAL_TASKS[task.name], msgspec.convert(task.options, Options)
    except msgspec.ValidationError as error:
        raise WorldError("bad_request", f"task.options: {error}") from None
