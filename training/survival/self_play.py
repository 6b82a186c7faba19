"""Learns crafting by trying it: in any world, and most of all what the inventory model gets wrong."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from agentd.base.errors import InputError, UnreachableError
from agentd.models.provider import Loaded, Models
from agentd.models.survival.model import SurvivalModel
from agentd.models.survival.names import RELEASED, STATIONS, TrainedNames
from agentd.runtime.loop import Episode, reset
from agentd.skills.agent import Agent
from agentd.skills.registry import Steps
from agentd.skills.survival.craft import send, stations_in_view, usable_commands
from agentd.skills.survival.digging import look
from agentd.skills.survival.looking import LOOKING, missing_keys, model_of
from agentd.training.survival.inventory_fit import CommandTrial
from agentd.trees.checks import task_for
from agentd.trees.loader import load_tree
from agentd.worlds.protocol import Capabilities, World, WorldError
from agentd.worlds.sim.tasks import TRAINING_SEEDS
from agentd.worlds.survival import SLOTS, TOOLS

TASK = "survival"
TRIALS_PER_EPISODE = 24
SETTLE_TICKS = 4
STARTING_COUNTS, SHARE_HELD, STATION_HELD = (1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 12), (0.35, 0.95), 0.6
GLANCES, GLANCE_YAW, GLANCE_PITCH = 0.15, (-28, 28), (28, 48)
SURPRISE_RATE, LEAST_INTEREST, RARE_SUCCESS_INTEREST = 0.1, 0.1, 8


def with_names_of(world: Capabilities, known: TrainedNames) -> TrainedNames:
    """The known names, and then the world's other items and the commands that make or use them."""
    items = set(world.item_names or ())
    commands = {command for command in usable_commands(world) if command[1] in items}
    all_items = _extended(known.items, items, RELEASED.items)
    return known.changed(items=all_items, commands=_extended(known.commands, commands, RELEASED.commands))


def _extended(known: Sequence[Any], further: set[Any], released: Sequence[Any]) -> tuple[Any, ...]:
    """In an order that does not depend on the world's."""
    return tuple(dict.fromkeys([*known, *(name for name in released if name in further), *sorted(further)]))


class SelfPlay:
    def __init__(self, world: World, names: TrainedNames, random: np.random.Generator) -> None:
        self._world, self._hello, self._names, self._random = world, world.hello(), names, random
        self._offered = self._hello.for_task(TASK)
        usable = usable_commands(self._offered)
        self._is_usable = np.array([command in usable for command in names.commands])
        if not self._is_usable.any():
            raise InputError(f"the world {self._hello.name!r} has no command to try in the task {TASK!r}")
        self._surprise = np.ones((len(names.commands), 2))
        """How wrong the model has lately been about each command, when it expected failure and success."""
        self._successes = np.zeros(len(names.commands))
        self._gathering = load_tree(str(Path(__file__).with_name("self_play.yaml")), {"task.name": TASK})

    def episode(self, model: SurvivalModel) -> list[CommandTrial]:
        world, models = self._world, Models(given={"survival": Loaded("in training", model)})
        trials: list[CommandTrial] = []
        task = msgspec.structs.replace(self._gathering.task, inventory=self._starting_inventory())
        try:
            state = reset(world, int(self._random.integers(TRAINING_SEEDS)), task)
            agent = Agent(state, self._hello, models)
            if not any(agent.inventory.values()):
                task_for(self._gathering, self._hello)
                episode = Episode(self._gathering, world, self._hello, state, models, agent=agent)
                while not episode.result:
                    episode.tick()
                state = episode.state
            for action in self._try_commands(agent, trials):
                if state.done:
                    break
                agent.advance(action, state := world.step(action))
        except (WorldError, UnreachableError) as error:
            if getattr(error, "code", None) != "stale":  # That only cuts this episode short.
                raise UnreachableError(f"self-play lost its world: {error}") from error
        return trials

    def _starting_inventory(self) -> dict[str, int]:
        random, tools = self._random, {*TOOLS, *self._offered.commands.get("equip", ())}
        items = sorted(self._offered.item_names or ())
        counts = dict(zip(items, random.choice(STARTING_COUNTS, len(items)).tolist(), strict=True))
        # However many items there are, they must fit.
        held = random.random(len(items)) < random.uniform(*SHARE_HELD) * min(1, SLOTS / 2 / len(items))
        inventory = {item: 1 if item in tools else counts[item] for item in compress(items, held)}
        return inventory | {name: 1 for name in STATIONS if name in items and random.random() < STATION_HELD}

    def _try_commands(self, agent: Agent, trials: list[CommandTrial]) -> Steps:
        """Set up any stations held, then try commands and note what they do."""
        random, names, dynamics = self._random, self._names, model_of(agent).inventory
        placings = [("place", station) for station in STATIONS if agent.count(station)]
        openings = [n for n in np.flatnonzero(self._is_usable).tolist() if names.commands[n] in placings]
        yaw, placed, can_look = agent.yaw, dict[str, float](), not missing_keys(agent.world, LOOKING)
        for number in range(TRIALS_PER_EPISODE):
            if can_look and (number <= len(openings) or random.random() < GLANCES):
                yield from look(agent, yaw + random.uniform(*GLANCE_YAW), random.uniform(*GLANCE_PITCH))
            state = names.state_of(agent.inventory, stations_in_view(agent) | placed)
            expected = dynamics.works([state])[0] & dynamics.effects.any(1)
            command = openings[number] if number < len(openings) else self._choose(expected)
            verb, item = names.commands[command]
            if (yield from send(agent, verb, item, SETTLE_TICKS)) and verb == "place":
                placed[item] = 1
            following = names.state_of(agent.inventory, stations_in_view(agent) | placed)
            trials.append(trial := CommandTrial(state, command, following))
            predicted = np.rint(dynamics.effects[command] * expected[command])
            wrong = (predicted != np.subtract(following, state))[: len(names.items)].any()
            self._successes[command] += trial.worked(names)
            row = command, int(expected[command])
            self._surprise[row] += SURPRISE_RATE * (wrong - self._surprise[row])

    def _choose(self, expected: np.ndarray) -> int:
        interest = self._surprise[np.arange(len(expected)), expected.astype(int)] + LEAST_INTEREST
        interest += RARE_SUCCESS_INTEREST * expected / np.sqrt(1 + self._successes)
        interest *= self._is_usable
        return int(self._random.choice(len(expected), p=interest / interest.sum()))
