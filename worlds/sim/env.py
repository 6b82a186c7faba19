"""The survival tasks behind Gymnasium's interface."""

from typing import Any

import gymnasium
import msgspec
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from agentd.worlds.protocol import Action, Observation, State, Task, check_keys
from agentd.worlds.sim.controls import CHOICES
from agentd.worlds.sim.survival_world import TIME_LIMIT, SurvivalWorld
from agentd.worlds.survival import FRAME_SIZE, ITEMS, KEYS, SLOTS, STACK, TOOLS

HELD = tuple(sorted(("air", "none", "other", *TOOLS)))
TRAINING_SEEDS = 1_000_000


class SurvivalEnv(gymnasium.Env[Observation, Action]):
    """`inventory` holds the counts of `ITEMS`, and `equipped` is an index into `HELD`.

    An action has any of MineRL's keys. A command is a name, or its index in `CHOICES`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012

    def __init__(
        self,
        task: str = "survival",
        max_ticks: int | None = None,
        inventory: dict[str, int] | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.render_mode = render_mode
        self.observation_space = spaces.Dict(
            pov=spaces.Box(0, 255, (FRAME_SIZE, FRAME_SIZE, 3), np.uint8),
            inventory=spaces.Box(0, SLOTS * STACK, (len(ITEMS),), np.int64),
            equipped=spaces.Discrete(len(HELD)),
        )
        self.action_space = spaces.Dict(
            {
                **{key: spaces.Discrete(2) for key in KEYS},
                "camera": spaces.Box(-180, 180, (2,), np.float32),
                **{verb: spaces.Discrete(len(names)) for verb, names in CHOICES.items()},
            }
        )
        self._task = Task(task, max_ticks, inventory, options=options)
        self._world = SurvivalWorld(end_at_goal=True)
        self._keys = frozenset(self._world.hello().actions)
        self._inventory: dict[str, int] = {}
        self._counts = np.zeros(len(ITEMS), np.int64)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        world_seed = int(self.np_random.integers(TRAINING_SEEDS)) if seed is None else seed
        task = msgspec.structs.replace(self._task, options=self._task.options | (options or {}))
        return self._observation(self._world.reset(world_seed, task)), {}

    def step(self, action: Action) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        check_keys(action, self._keys)
        state = self._world.step(action)
        truncated = state.reason == TIME_LIMIT
        info = {"reason": state.reason} if state.done else {}
        return self._observation(state), state.reward, state.done and not truncated, truncated, info

    def render(self) -> NDArray[np.uint8]:
        return np.array(self._world.observe().obs["pov"])

    def _observation(self, state: State) -> Observation:
        obs = state.obs
        if obs["inventory"] != self._inventory:
            self._inventory = obs["inventory"]
            self._counts = np.array([self._inventory.get(item, 0) for item in ITEMS])
        return {"pov": obs["pov"], "inventory": self._counts.copy(), "equipped": HELD.index(obs["equipped"])}
