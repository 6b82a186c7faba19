"""Collabuilder's task behind Gymnasium's interface."""

from pathlib import Path
from typing import Any

import gymnasium
import msgspec
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from agentd.worlds.blueprints import Blueprint, load_blueprint
from agentd.worlds.building.generators import floor_plan
from agentd.worlds.building.kernels.batch import FINISHED, MAP_SHAPE, RUNNING, Rewards, Senses, SiteBatch
from agentd.worlds.building.picture import draw_site
from agentd.worlds.building.site import ObservedSite
from agentd.worlds.building.verbs import DEFAULT_PLACE_DEPTH, DEFAULT_SIZE

Observation = dict[str, Any]


class BuildEnv(gymnasium.Env[Observation, Any]):
    """Each episode is a new floor plan, or else `blueprint`. `senses` and `rewards` are as in training.

    The actions are forward, left, right, and a place for each block type. `info["action_mask"]` is advice.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}  # noqa: RUF012

    def __init__(
        self,
        blueprint: Path | str | None = None,
        size: tuple[int, int, int] = DEFAULT_SIZE,
        layers: int = 2,
        max_steps: int = 3000,
        place_depth: int = DEFAULT_PLACE_DEPTH,
        senses: dict[str, Any] | None = None,
        rewards: dict[str, float] | None = None,
        render_mode: str | None = None,
    ) -> None:
        self.render_mode = render_mode
        self._fixed = load_blueprint(Path(blueprint)).grid if blueprint else None
        self._size, self._layers, self._max_steps = size, layers, max_steps
        self._senses = msgspec.convert(senses or {}, Senses)
        shape = size if self._fixed is None else self._fixed.shape
        self._batch = SiteBatch(1, shape, self._senses, msgspec.convert(rewards or {}, Rewards), place_depth)
        self._steps = 0
        coarse = {"map": MAP_SHAPE} if self._senses.coarse_map else {}
        self._shapes: dict[str, tuple[int, ...]] = {"window": self._senses.window_shape, **coarse}
        boxes: dict[str, Any] = {key: spaces.Box(0, 1, box, np.uint8) for key, box in self._shapes.items()}
        self.observation_space = spaces.Dict(boxes)
        self.action_space = spaces.Discrete(self._senses.actions)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        wanted = self._fixed
        if wanted is None:
            wanted = floor_plan(self.np_random, self._size, self._layers, self._senses.block_types)
        self._batch.load(0, wanted)
        self._steps = 0
        return self._observe()

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if action not in range(self._senses.actions):
            meanings = f"0 (forward), 1 (left), 2 (right) or up to {self._senses.actions - 1} (place)"
            raise ValueError(f"an action is {meanings}, not {action!r:.40}")
        self._batch.step(np.array([action], np.int64))
        self._steps += 1
        observation, info = self._observe()
        outcome = int(self._batch.outcomes[0])
        truncated = outcome == RUNNING and self._steps >= self._max_steps
        info["is_success"] = outcome == FINISHED
        return observation, float(self._batch.rewards[0]), outcome != RUNNING, truncated, info

    def render(self) -> NDArray[np.uint8]:
        sites, site = self._batch.sites, ObservedSite()
        names = ["air", *(f"type_{number}" for number in range(self._senses.block_types))]
        site.update({"grid": sites.grids[0], "palette": names, "pose": sites.poses[0]})
        return draw_site(Blueprint(sites.wanted[0], tuple(names)), site)

    def _observe(self) -> tuple[Observation, dict[str, Any]]:
        self._batch.observe()
        parts = np.split(self._batch.observations[0].copy(), [self._senses.window_size])
        shapes = zip(self._shapes.items(), parts, strict=False)
        observation = {key: part.reshape(shape) for (key, shape), part in shapes}
        return observation, {"action_mask": self._batch.allowed[0].astype(np.int8)}
