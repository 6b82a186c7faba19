"""Learns crafting by trying it: in any world, and most of all what the inventory model gets wrong."""

from pathlib import Path

import msgspec
import numpy as np

from agentd.base.errors import UnreachableError
from agentd.models.provider import Loaded, Models
from agentd.models.survival.inventory import COMMANDS, state_of
from agentd.models.survival.model import SurvivalModel
from agentd.models.survival.readouts import STATIONS
from agentd.runtime.loop import play
from agentd.skills.agent import Agent
from agentd.skills.registry import Steps, condition
from agentd.skills.survival.craft import crafting_skill, send
from agentd.skills.survival.digging import look
from agentd.skills.survival.looking import model_of, see
from agentd.training.survival.inventory_fit import COUNTS, Trial
from agentd.training.survival.studio import TRAINING_SEEDS
from agentd.trees.loader import load_tree
from agentd.worlds.protocol import World
from agentd.worlds.survival import ITEMS, TOOLS

TRIALS_PER_EPISODE = 24
SETTLE_TICKS = 4


class SelfPlay:
    def __init__(self, world: World, random: np.random.Generator) -> None:
        self.world = world
        self.random = random
        self.surprise = np.ones((len(COMMANDS), 2))
        """How wrong the model has lately been about each command, when it expected failure and success."""
        self.successes = np.zeros(len(COMMANDS))
        self._spec = load_tree(str(Path(__file__).with_name("self_play.yaml")), {})

    def episode(self, model: SurvivalModel) -> list[Trial]:
        random = self.random
        counts = random.choice([1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 12], len(ITEMS))
        held = random.random(len(ITEMS)) < random.uniform(0.35, 0.95)
        inventory = {
            item: 1 if item in TOOLS else int(n)
            for item, n, kept in zip(ITEMS, counts, held, strict=True)
            if kept
        }
        inventory |= {station: 1 for station in STATIONS if random.random() < 0.6}
        task = msgspec.structs.replace(self._spec.task, inventory=inventory)
        models = Models(given={"survival": Loaded("in training", model), "self_play": Loaded("", self)})
        spec = msgspec.structs.replace(self._spec, task=task)
        result = play(spec, self.world, int(random.integers(TRAINING_SEEDS)), models)
        if result.world_fault:
            raise UnreachableError(f"self-play lost its world: {result.reason}")
        return [Trial(tuple(was), tried, tuple(now)) for was, tried, now in result.details.get("trials", [])]

    def choose(self, expected: np.ndarray) -> int:
        interest = self.surprise[np.arange(len(COMMANDS)), expected.astype(int)] + 0.1
        interest += 8 * expected / np.sqrt(1 + self.successes)
        return int(self.random.choice(len(COMMANDS), p=interest / interest.sum()))


@crafting_skill
def try_commands(agent: Agent) -> Steps:
    """For `agentd train survival`: set up any stations held, then try commands and note what they do."""
    player: SelfPlay = agent.model("self_play")
    dynamics, trials = model_of(agent).inventory, agent.results.setdefault("trials", [])
    openings = [COMMANDS.index(("place", station)) for station in STATIONS if agent.count(station)]
    yaw, placed = agent.yaw, dict[str, float]()
    for number in range(TRIALS_PER_EPISODE):
        if number <= len(openings) or player.random.random() < 0.15:
            yield from look(agent, yaw + player.random.uniform(-28, 28), player.random.uniform(28, 48))
        state = state_of(agent.inventory, see(agent).flags | placed)
        expected = dynamics.works([state])[0] & dynamics.effects.any(1)
        command = openings[number] if number < len(openings) else player.choose(expected)
        verb, item = COMMANDS[command]
        if (yield from send(agent, verb, item, SETTLE_TICKS)) and verb == "place":
            placed[item] = 1
        trial = Trial(state, command, state_of(agent.inventory, see(agent).flags | placed))
        trials.append(trial)
        predicted = np.rint(dynamics.effects[command] * expected[command])
        wrong = (predicted != np.subtract(trial.following, state))[:COUNTS].any()
        player.successes[command] += trial.worked
        row = command, int(expected[command])
        player.surprise[row] += 0.1 * (wrong - player.surprise[row])


@condition(needs=("inventory",))
def has_anything(agent: Agent) -> bool:
    """For `agentd train survival`: the inventory is not empty."""
    return any(agent.inventory.values())
