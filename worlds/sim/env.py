"""The survival tasks behind Gymnasium's interface: one environment, or many shared out among the cores."""

import os
from contextlib import suppress
from multiprocessing import Pipe, Process, RawArray, parent_process
from multiprocessing.connection import Connection
from typing import Any, TypeAlias

import gymnasium
import msgspec
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from agentd.net.service import exit_with_parent
from agentd.net.sockets import EagerWait
from agentd.worlds.protocol import Action, Observation, State, Task, check_keys
from agentd.worlds.sim.game import CHOICES
from agentd.worlds.sim.survival_world import TIME_LIMIT, SurvivalWorld
from agentd.worlds.sim.tasks import TRAINING_SEEDS
from agentd.worlds.survival import FRAME_SIZE, ITEMS, KEYS, SLOTS, STACK, TOOLS

HELD = tuple(sorted(("air", "none", "other", *TOOLS)))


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
        sizes = dict.fromkeys(KEYS, 2) | {verb: len(names) for verb, names in CHOICES.items()}
        choices = {key: spaces.Discrete(size) for key, size in sizes.items()}
        self.action_space = spaces.Dict({**choices, "camera": spaces.Box(-180, 180, (2,), np.float32)})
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


ROW = np.dtype(
    [
        ("pov", "u1", (FRAME_SIZE, FRAME_SIZE, 3)),
        ("inventory", "i8", len(ITEMS)),
        ("equipped", "i8"),
        ("reward", "f8"),
        ("terminated", "?"),
        ("truncated", "?"),
    ],
    align=True,
)
Infos: TypeAlias = dict[int, dict[str, Any]]
"""Those that are not empty, by the number of their environment."""


class _Share:
    """The environments of one process, which write their results into shared memory."""

    def __init__(self, memory: Any, part: slice, settings: dict[str, Any]) -> None:
        rows = np.frombuffer(memory, ROW)[part]
        self._columns = {name: rows[name] for name in ROW.names or ()}
        self._envs = [SurvivalEnv(**settings) for _ in rows]
        self._over = [False] * len(self._envs)
        self._first = part.start
        self._infos: Infos = {}

    def reset(self, seeds: list[int | None], chosen: NDArray[np.bool_], options: dict[str, Any]) -> None:
        for number in np.flatnonzero(chosen).tolist():
            obs, info = self._envs[number].reset(seed=seeds[number], options=options)
            self._write(number, obs, 0, False, False, info)

    def step(self, keys: list[str], columns: list[list[Any]]) -> None:
        for number, env in enumerate(self._envs):
            if self._over[number]:
                obs, info = env.reset()
                self._write(number, obs, 0, False, False, info)
            else:
                action = {key: column[number] for key, column in zip(keys, columns, strict=True)}
                self._write(number, *env.step(action))

    def _write(
        self, number: int, obs: Observation, reward: float, ended: bool, cut: bool, info: dict[str, Any]
    ) -> None:
        for name, value in (obs | {"reward": reward, "terminated": ended, "truncated": cut}).items():
            self._columns[name][number] = value
        self._over[number] = ended or cut
        if info:
            self._infos[self._first + number] = info

    def call(self, method: str, *arguments: Any) -> Infos | Exception:
        self._infos = {}
        try:
            getattr(self, method)(*arguments)
        except Exception as error:
            return error
        return self._infos


def _serve(pipe: Connection, *share_arguments: Any) -> None:
    parent = parent_process()
    assert parent
    exit_with_parent(parent.sentinel)
    share, wait_eagerly = _Share(*share_arguments), EagerWait()
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            wait_eagerly(pipe.poll)
            pipe.send(share.call(*pipe.recv()))


class SurvivalVectorEnv(VectorEnv[Observation, Action, NDArray[Any]]):
    """An environment that has ended starts again on the next step. This process plays one share itself."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(self, num_envs: int = 1, processes: int | None = None, **settings: Any) -> None:
        single = SurvivalEnv(**settings)
        self.num_envs = num_envs
        self.single_observation_space = single.observation_space
        self.single_action_space = single.action_space
        self.observation_space = batch_space(single.observation_space, num_envs)
        self.action_space = batch_space(single.action_space, num_envs)
        shares = min(num_envs, processes or os.cpu_count() or 1)
        self._parts = [slice(num_envs * n // shares, num_envs * (n + 1) // shares) for n in range(shares)]
        memory = RawArray("B", num_envs * ROW.itemsize)
        self._rows = np.frombuffer(memory, ROW)
        self._own = _Share(memory, self._parts[-1], settings)
        self._wait_eagerly = EagerWait()
        self._workers = []
        for part in self._parts[:-1]:
            ours, theirs = Pipe()
            worker = Process(target=_serve, args=(theirs, memory, part, settings), daemon=True)
            worker.start()
            theirs.close()
            self._workers.append((ours, worker))

    def reset(
        self, *, seed: int | list[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        seeds: Any = (
            range(seed, seed + self.num_envs) if isinstance(seed, int) else seed or [None] * self.num_envs
        )
        options = dict(options or {})
        chosen = np.asarray(options.pop("reset_mask", [True] * self.num_envs))
        if len(seeds) != self.num_envs or chosen.shape != (self.num_envs,) or chosen.dtype != bool:
            raise ValueError(f"a list of seeds, or a `reset_mask` of booleans, needs {self.num_envs} entries")
        infos = self._run([("reset", list(seeds[part]), chosen[part], options) for part in self._parts])
        return self._observations(), infos

    def step(
        self, actions: Action
    ) -> tuple[Observation, NDArray[Any], NDArray[Any], NDArray[Any], dict[str, Any]]:
        columns = [np.asarray(column).tolist() for column in actions.values()]
        calls = [("step", list(actions), [column[part] for column in columns]) for part in self._parts]
        infos = self._run(calls)
        rewards, ended, cut = (self._rows[name].copy() for name in ("reward", "terminated", "truncated"))
        return self._observations(), rewards, ended, cut, infos

    def close_extras(self, **_: Any) -> None:
        for pipe, worker in self._workers:
            pipe.close()
            worker.kill()
            worker.join()

    def _run(self, calls: list[tuple[Any, ...]]) -> dict[str, Any]:
        for (pipe, _), call in zip(self._workers, calls, strict=False):
            pipe.send(call)
        own_outcome = self._own.call(*calls[-1])
        self._wait_eagerly(lambda: all(pipe.poll() for pipe, _ in self._workers))
        infos: dict[str, Any] = {}
        for outcome in [own_outcome, *(pipe.recv() for pipe, _ in self._workers)]:
            if isinstance(outcome, Exception):
                raise outcome
            for number, info in outcome.items():
                infos = self._add_info(infos, info, number)
        return infos

    def _observations(self) -> Observation:
        return {key: self._rows[key].copy() for key in ("pov", "inventory", "equipped")}
