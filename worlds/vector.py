"""Many survival environments, shared out among the cores: what `gymnasium.make_vec` gives."""

import multiprocessing
import os
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from agentd.base.eager import EagerWait
from agentd.worlds.protocol import Action, Observation
from agentd.worlds.sim.env import SurvivalEnv
from agentd.worlds.survival import FRAME_SIZE, ITEMS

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


class _Share:
    """The environments of one process, which write their results into shared memory."""

    def __init__(self, memory: Any, part: slice, settings: dict[str, Any]) -> None:
        rows = np.frombuffer(memory, ROW)[part]
        self._columns = [rows[name] for name in ROW.names or ()]
        self._envs = [SurvivalEnv(**settings) for _ in rows]
        self._over = [False] * len(self._envs)

    def reset(self, seeds: list[int | None], options: dict[str, Any] | None) -> None:
        for number, seed in enumerate(seeds):
            self._write(number, self._envs[number].reset(seed=seed, options=options)[0])

    def step(self, keys: list[str], columns: list[list[Any]]) -> None:
        for number, env in enumerate(self._envs):
            if self._over[number]:
                self._write(number, env.reset()[0])
            else:
                self._write(
                    number,
                    *env.step({key: column[number] for key, column in zip(keys, columns, strict=True)})[:4],
                )

    def _write(
        self, number: int, obs: Observation, reward: float = 0, ended: bool = False, cut: bool = False
    ) -> None:
        for column, value in zip(self._columns, (*obs.values(), reward, ended, cut), strict=True):
            column[number] = value
        self._over[number] = ended or cut

    def call(self, method: str, *arguments: Any) -> Exception | None:
        try:
            getattr(self, method)(*arguments)
        except Exception as error:
            return error
        return None


def _serve(pipe: Connection, parents_end: Connection, *share_arguments: Any) -> None:
    parents_end.close()  # So that the parent's death ends this process.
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
        self.single_observation_space, self.single_action_space = (
            single.observation_space,
            single.action_space,
        )
        self.observation_space = batch_space(single.observation_space, num_envs)
        self.action_space = batch_space(single.action_space, num_envs)
        shares = min(num_envs, processes or os.cpu_count() or 1)
        self._parts = [slice(num_envs * n // shares, num_envs * (n + 1) // shares) for n in range(shares)]
        memory = multiprocessing.RawArray("B", num_envs * ROW.itemsize)
        self._rows = np.frombuffer(memory, ROW)
        self._own = _Share(memory, self._parts[-1], settings)
        self._wait_eagerly = EagerWait()
        self._workers = []
        for part in self._parts[:-1]:
            ours, theirs = multiprocessing.Pipe()
            worker = multiprocessing.Process(
                target=_serve, args=(theirs, ours, memory, part, settings), daemon=True
            )
            worker.start()
            theirs.close()
            self._workers.append((ours, worker))

    def reset(
        self, *, seed: int | list[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        seeds: Any = (
            range(seed, seed + self.num_envs) if isinstance(seed, int) else seed or [None] * self.num_envs
        )
        self._run([("reset", list(seeds[part]), options) for part in self._parts])
        return self._observations(), {}

    def step(
        self, actions: Action
    ) -> tuple[Observation, NDArray[Any], NDArray[Any], NDArray[Any], dict[str, Any]]:
        columns = [np.asarray(column).tolist() for column in actions.values()]
        self._run([("step", list(actions), [column[part] for column in columns]) for part in self._parts])
        rows = self._rows
        return (
            self._observations(),
            rows["reward"].copy(),
            rows["terminated"].copy(),
            rows["truncated"].copy(),
            {},
        )

    def close_extras(self, **_: Any) -> None:
        for pipe, worker in self._workers:
            pipe.close()
            worker.kill()
            worker.join()

    def _run(self, calls: list[tuple[Any, ...]]) -> None:
        for (pipe, _), call in zip(self._workers, calls, strict=False):
            pipe.send(call)
        own_error = self._own.call(*calls[-1])
        self._wait_eagerly(lambda: all(pipe.poll() for pipe, _ in self._workers))
        for error in [own_error, *(pipe.recv() for pipe, _ in self._workers)]:
            if error:
                raise error

    def _observations(self) -> Observation:
        return {key: self._rows[key].copy() for key in ("pov", "inventory", "equipped")}
