"""A world on top of minerl 0.4.4. It runs in the bridge environment."""

import json
import logging
import os
import runpy
import warnings
from collections.abc import Mapping
from contextlib import chdir, suppress
from copy import copy
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from agentd.base.errors import InputError, suggest
from agentd.base.files import home
from agentd.worlds.bridges.bridge import Bridge
from agentd.worlds.bridges.environment import ABOUT_MINERL_1, is_built
from agentd.worlds.bridges.settings import Settings
from agentd.worlds.protocol import (
    VERSION,
    Action,
    Capabilities,
    Observation,
    State,
    Task,
    TaskDifferences,
    WorldError,
)
from agentd.worlds.survival import ACTIONS, ITEMS, SLOTS, STACK, TOOLS

# With this set, importing minerl looks for a name server on the network.
os.environ.pop("MINERL_INSTANCE_MANAGER_REMOTE", None)
warnings.filterwarnings("ignore", module="gym")

import gym  # noqa: E402
from minerl.env import _multiagent  # noqa: E402
from minerl.env._singleagent import _SingleAgentEnv  # noqa: E402
from minerl.env.malmo import InstanceManager, MinecraftInstance  # noqa: E402
from minerl.herobraine.env_specs.treechop_specs import Treechop  # noqa: E402
from minerl.herobraine.hero import handlers  # noqa: E402

STANDARD = {"forest": "MineRLTreechop-v0", "survival": "MineRLObtainIronPickaxe-v0"}
LONG_SURVIVAL = "MineRLObtainDiamond-v0"
ONLY_IN_MINERL_1 = "MineRLObtainDiamondShovel-v0"
# These end a mission before the inventory shows the item, so the tree would never see that it is done.
QUITS_AT_AN_ITEM = (handlers.AgentQuitFromCraftingItem, handlers.AgentQuitFromPossessingItem)
MS_PER_TICK = 50
# The game's clock also runs during the reset, and the bridge's limit has to come first.
SPARE_TIME_MS = 3_600_000


class _Env(_SingleAgentEnv):  # type: ignore[misc]
    """Notices a death at once. The mission goes on for a second more, in which the inventory is empty."""

    death: str | None = None

    def _process_observation(self, actor: str, pov: bytes, report: str) -> Any:
        facts = json.loads(report or "{}")  # It may hold NaN, which msgspec refuses.
        if facts.get("living_death_event_fired"):
            self.death = f"died: {facts['damage_source'].get('damage_type', 'unknown')}"
        return super()._process_observation(actor, pov, report)


class MineRLWorld(Bridge):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        for plugin in settings.plugins:
            _run_plugin(plugin)
        self._ids = {task: settings.env or standard for task, standard in STANDARD.items()}
        self._specs = {task: _spec(name) for task, name in self._ids.items()}
        self._instance: Any = None
        self._env: Any = None
        self._state: State | None = None
        self._treechop_inventory: dict[str, int] | None = None
        InstanceManager.DEFAULT_IP = settings.host
        InstanceManager.managed = False  # Or a refused connection would launch a game.
        if settings.minecraft:
            InstanceManager.MINECRAFT_DIR = settings.minecraft
        if settings.port is None and not is_built(Path(InstanceManager.MINECRAFT_DIR)):
            raise InputError(
                "there is no built game to launch: attach to a running one with --port, "
                "or build it with `agentd world setup --game`"
            )
        # minerl's own limits on a reset give way to the bridge's.
        _multiagent.SOCKTIME = _multiagent.MAX_WAIT = settings.reset_timeout_s + settings.step_timeout_s
        logging.getLogger(_multiagent.__name__).setLevel(logging.CRITICAL)

    def hello(self) -> Capabilities:
        tasks = {task: _declared(spec) for task, spec in self._specs.items()}
        return Capabilities(
            version=VERSION,
            name="minerl",
            tasks=list(tasks),
            observations=sorted({key for task in tasks.values() for key in task.observations or ()}),
            actions=sorted({key for task in tasks.values() for key in task.actions or ()}),
            by_task=tasks,
            reset_timeout_s=self.longest_reset_s,
            step_timeout_s=self.settings.step_timeout_s + 5,
        )

    def reset(self, seed: int, task: Task) -> State:
        if task.options:
            raise WorldError("unsupported", f"MineRL has no task option {min(task.options)!r}")
        if not -(2**63) <= seed < 2**63:
            raise WorldError("bad_request", "Minecraft's seeds have 64 bits, with a sign")
        name = self._ids[task.name]
        longer = (task.max_ticks or 0) > (_spec(name).max_episode_steps or 0)
        if name == STANDARD["survival"] and not self.settings.env and longer:
            name = LONG_SURVIVAL
        spec, limit = _for_episode(_spec(name), task)
        obs = self.start_episode(lambda: self._begin(spec, seed))
        self._treechop_inventory = None
        if _counts_logs(spec):
            self._treechop_inventory = {"iron_axe": 1, "log": 0, **(task.inventory or {})}
        task = msgspec.structs.replace(task, max_ticks=limit)
        self._state = State(seed=seed, task=task, tick=0, obs=_observation(obs, self._treechop_inventory))
        return self._state

    def observe(self) -> State:
        if self._state is None:
            raise WorldError("lost", "no episode is under way")
        return self._state

    def step(self, action: Action) -> State:
        last = self.observe()
        keys = _full_action(action, self._env.task)
        with self.stepping():
            obs, reward, ended, info = self._env.step(keys)
            if "error" in info:  # `obs` is then random noise.
                raise ConnectionError("it closed the connection or stopped answering")
        if self._treechop_inventory is not None:
            self._treechop_inventory["log"] += round(reward)
        reason = self._env.death
        if not reason and last.tick + 1 == last.task.max_ticks:
            reason = "time limit"
        elif not reason and ended:  # The game does not say why.
            reason = "died, or the task ended" if self._env.task.agent_handlers else "died"
        self._state = State(
            seed=last.seed,
            task=last.task,
            tick=last.tick + 1,
            obs=_observation(obs, self._treechop_inventory),
            reward=float(reward),
            done=reason is not None,
            reason=reason,
            debug=info or None,
        )
        return self._state

    def disconnect(self) -> None:
        instance, self._instance, self._state = self._instance, None, None
        if instance is not None:
            with suppress(Exception):
                instance.client_socket_close()
            with suppress(Exception):
                instance.close()

    def ask_game_to_exit(self) -> None:
        if self.settings.port:
            MinecraftInstance._kill_minecraft_via_malmoenv(self.settings.host, self.settings.port)

    def _begin(self, spec: Any, seed: int) -> dict[str, Any]:
        if self._instance is None:
            self.find_game()
        self._env = _Env(spec, [self._instance])
        self._env._send_mission = self.offering(self._env._send_mission)
        self._env.seed(seed, seed_spaces=False)
        return dict(self._env.reset())

    def find_game(self) -> None:
        if self.settings.port:
            super().find_game()
            self._instance = MinecraftInstance(port=self.settings.port, existing=True)
            return
        self._episodes = 0
        self._instance = MinecraftInstance(InstanceManager._get_valid_port())
        folder = home() / "minecraft"
        folder.mkdir(parents=True, exist_ok=True)
        os.environ.setdefault("MALMO_MINECRAFT_OUTPUT_LOGDIR", str(folder))
        with chdir(folder):  # minerl's process watcher logs to the working folder.
            self._instance.launch(replaceable=False)


def _run_plugin(path: str) -> None:
    try:
        runpy.run_path(path)
    except Exception as error:
        raise InputError(f"{path}: the plugin failed: {error!r}") from error


def _spec(name: str) -> Any:
    try:
        spec = gym.spec(name)._kwargs["env_spec"]
    except (gym.error.Error, KeyError) as error:
        if name == ONLY_IN_MINERL_1:
            raise InputError(f"{name} belongs to MineRL 1.0. {ABOUT_MINERL_1}") from error
        hint = suggest(name, [each.id for each in gym.envs.registry.all() if "env_spec" in each._kwargs])
        raise InputError(f"no MineRL task is registered as {name!r} (--plugin adds yours); {hint}") from error
    pov = spec.observation_space.spaces.get("pov") if spec.is_single_agent else None
    if pov is None or pov.shape[2:] != (3,) or pov.dtype != np.uint8:
        raise InputError(f"{name} must have one agent, whose `pov` is RGB")
    return spec


def _counts_logs(spec: Any) -> bool:
    return isinstance(spec, Treechop) and "inventory" not in spec.observation_space.spaces


def _declared(spec: Any) -> TaskDifferences:
    seen, actions = spec.observation_space.spaces, spec.action_space.spaces
    keys = {"equipped" if key == "equipped_items" else key for key in seen}
    return TaskDifferences(
        observations=sorted(keys | {"inventory", "equipped"} if _counts_logs(spec) else keys),
        actions=sorted(actions),
        items=_items(spec),
        commands={
            key: list(map(str, space.values)) for key, space in actions.items() if hasattr(space, "values")
        },
        frame=seen["pov"].shape[:2],
    )


def _items(spec: Any) -> list[str]:
    counted = getattr(spec.observation_space.spaces.get("inventory"), "spaces", ())
    return sorted({*ITEMS, *counted})


def _for_episode(registered: Any, task: Task) -> tuple[Any, int | None]:
    """A copy of a MineRL task that starts with `task`'s items and leaves the ending to us, and its ticks."""
    spec = copy(registered)
    endings = [each for each in spec.create_agent_handlers() if not isinstance(each, QUITS_AT_AN_ITEM)]
    server_endings = [copy(each) for each in spec.create_server_quit_producers()]
    limits = [task.max_ticks, spec.max_episode_steps]
    for each in server_endings:
        if isinstance(each, handlers.ServerQuitFromTimeUp):
            limits.append(int(each.time_limit_ms) // MS_PER_TICK)
            each.time_limit_ms += SPARE_TIME_MS
    start = spec.create_agent_start()
    if task.inventory:
        kits = [each for each in start if isinstance(each, handlers.InventoryAgentStart)]
        stacks = _starting_stacks(
            [stack for kit in kits for stack in kit.inventory.values()], task.inventory, _items(spec)
        )
        start = [each for each in start if not isinstance(each, handlers.InventoryAgentStart)]
        start.append(handlers.SimpleInventoryAgentStart(stacks))
    # minerl calls these again in its reset.
    spec.create_agent_handlers = lambda: endings
    spec.create_server_quit_producers = lambda: server_endings
    spec.create_agent_start = lambda: start
    return spec, min(filter(None, limits), default=None)


def _full_action(action: Action, spec: Any) -> dict[str, Any]:
    """Every key of the task, since the game keeps an omitted key pressed."""
    spaces = spec.action_space.spaces
    keys = dict(spec.action_space.no_op())
    for key, value in action.items():
        if key in spaces:
            keys[key] = _value(key, value, spaces[key])
        elif key not in ACTIONS or str(value) not in ("none", "0", "False"):
            raise WorldError("unsupported", f"{spec.name} has no action {key!r}")
    return keys


def _value(key: str, value: Any, space: Any) -> Any:
    if hasattr(space, "values"):
        choices = list(map(str, space.values))
        # A command may be given by its place in the alphabet, but only its name is safe to send.
        name = choices[value] if isinstance(value, int) and 0 <= value < len(choices) else str(value)
        if name not in choices:
            raise WorldError("unsupported", f"cannot {key} {name!r:.40}; {suggest(name, choices)}")
        return name
    try:
        numbers = np.array(value, np.float32).reshape(space.shape)
    except (TypeError, ValueError) as error:
        raise WorldError("bad_request", f"{key} cannot be {value!r:.40}") from error
    if hasattr(space, "n") and numbers in range(space.n):
        return int(numbers)  # The game ignores the word True.
    if hasattr(space, "low") and np.all((space.low <= numbers) & (numbers <= space.high)):
        return numbers
    raise WorldError("bad_request", f"{key} cannot be {value!r:.40}")


def _observation(obs: Mapping[str, Any], derived_inventory: Mapping[str, int] | None) -> Observation:
    """Keys of a user's own task pass through. `derived_inventory` stands in for Treechop's missing one."""
    seen = {**obs, "pov": np.ascontiguousarray(obs["pov"])}
    if derived_inventory is not None:
        seen["inventory"] = derived_inventory
        seen["equipped"] = "iron_axe" if derived_inventory["iron_axe"] else "air"
    if "inventory" in seen:
        seen["inventory"] = {item: int(count) for item, count in seen["inventory"].items() if count}
    if held := seen.pop("equipped_items", {}).get("mainhand"):
        seen["equipped"] = str(held["type"])
    return seen


def _starting_stacks(
    usual: list[dict[str, Any]], inventory: Mapping[str, int], items: list[str]
) -> list[dict[str, Any]]:
    """The `usual` slots with `inventory` laid over them. Their order is kept, since the first is the hand."""
    slots = [stack for stack in usual if stack["type"] not in inventory]
    for item, count in inventory.items():
        if item not in items:
            raise WorldError("bad_request", f"there is no item {item!r}; {suggest(item, items)}")
        most = 1 if item in TOOLS else STACK
        if len(slots) + count / most > SLOTS:
            raise WorldError("bad_request", f"the inventory does not fit into {SLOTS} slots")
        slots += [{"type": item, "quantity": min(most, left)} for left in range(count, 0, -most)]
    order = [stack["type"] for stack in usual] + list(inventory)
    return sorted(slots, key=lambda stack: order.index(stack["type"]))
