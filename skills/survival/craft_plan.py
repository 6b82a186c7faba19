"""Inventory-gain MPC: roll the learned inventory model forward, and keep what brings the target nearest."""

import math
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from agentd.models.survival.inventory import InventoryDynamics
from agentd.models.survival.model import SurvivalModel
from agentd.models.survival.names import LEVELS, Command
from agentd.skills.registry import Item
from agentd.skills.survival.looking import require_trained

State: TypeAlias = tuple[int, ...]
Target: TypeAlias = tuple[tuple[str, int], ...]

HORIZON, BEAM = 3, 2
RAW_COST = 100
"""Gathering one more item counts as this many commands, so wasting one is never worth it."""


class Bill(NamedTuple):
    commands: int
    missing: Mapping[str, int]
    """The raw materials still to be gathered."""
    smelts: bool

    @property
    def cost(self) -> int:
        return self.commands + RAW_COST * sum(self.missing.values())


def target_of(items: Item | Mapping[Item, int]) -> Target:
    return ((items, 1),) if isinstance(items, str) else tuple(items.items())


@lru_cache(maxsize=1)
def planner_for(model: SurvivalModel, usable: frozenset[Command]) -> "CraftPlanner":
    """It knows only those of the model's commands that are `usable`."""
    names = model.inventory.names
    commands = tuple(command for command in names.commands if command in usable)
    return CraftPlanner(model.inventory.renamed(names.changed(commands=commands)))


class CraftPlanner:
    def __init__(self, dynamics: InventoryDynamics) -> None:
        self._dynamics, self.state_of = dynamics, dynamics.names.state_of
        self._commands, self._parts = dynamics.names.commands, dynamics.names.parts
        self._effects = np.rint(dynamics.effects).astype(int)
        self._needs = _needs(dynamics)
        self._makers = {int(part): int(command) for command, part in np.argwhere(self._effects > 0)}
        self.bill = lru_cache(maxsize=4096)(self._bill)

    def plan(self, state: State, target: Target) -> list[Command]:
        """The next few commands. Empty if the model sees no gain."""
        beam: list[tuple[State, list[int]]] = [(state, [])]
        for _ in range(HORIZON):
            works = self._dynamics.works([reached for reached, _ in beam])
            futures: dict[State, list[int]] = {}
            for (reached, commands), row in zip(beam, works, strict=True):
                for command in np.flatnonzero(row).tolist():
                    future = tuple((reached + self._effects[command]).tolist())
                    futures.setdefault(future, [*commands, command])
            best = sorted(futures, key=lambda future: self.bill(future, target).cost)[:BEAM]
            if not best or self.bill(best[0], target).cost >= self.bill(beam[0][0], target).cost:
                break
            beam = [(future, futures[future]) for future in best]
        return [self._commands[command] for command in beam[0][1]]

    def after(self, state: State, command: Command) -> State | None:
        """None if the command would not work."""
        if command not in self._commands:
            return None
        row = self._commands.index(command)
        return tuple((state + self._effects[row]).tolist()) if self._dynamics.works([state])[0, row] else None

    def changes(self, command: Command) -> dict[str, int]:
        effect = zip(self._dynamics.names.items, self._effects[self._commands.index(command)], strict=False)
        return {item: int(change) for item, change in effect if change}

    def needs_station(self, command: Command, station: str) -> bool:
        return self._parts.index(f"{station} at hand") in self._needs[self._commands.index(command)]

    def _bill(self, state: State, target: Target) -> Bill:
        """What the target still takes, worked back through the learned effects."""
        stock, missing, verbs = list(state), Counter[str](), set[str]()

        def set_aside(part: int, count: int, making: tuple[int, ...]) -> int:
            short, commands = count - stock[part], 0
            if short > 0 and (part in making or part not in self._makers):
                missing[self._parts[part]] += short
                stock[part] += short
            elif short > 0:
                maker = self._makers[part]
                verbs.add(self._commands[maker][0])
                effect = self._effects[maker].tolist()
                commands = batches = math.ceil(short / effect[part])
                taken = {
                    need: least - min(0, effect[need]) * (batches - 1)
                    for need, least in self._needs[maker].items()
                }
                for need, amount in taken.items():
                    commands += set_aside(need, amount, (*making, part))
                for other, change in enumerate(effect):
                    stock[other] += taken.get(other, 0) + change * batches
            stock[part] -= count
            return commands

        for item, _ in target:
            require_trained(item, self._parts)
        commands = sum(set_aside(self._parts.index(item), count, ()) for item, count in target)
        return Bill(commands, missing, "nearbySmelt" in verbs)


def _needs(dynamics: InventoryDynamics) -> list[dict[int, int]]:
    """The least of each part with which each command works, found by asking the model."""
    commands, parts = dynamics.effects.shape
    probes = np.full((parts, LEVELS, parts), LEVELS)
    probes[np.arange(parts), :, np.arange(parts)] = np.arange(LEVELS)
    closed = ~dynamics.works(probes.reshape(-1, parts)).reshape(parts, LEVELS, commands)
    return [{part: least for part, least in enumerate(row) if least} for row in closed.sum(1).T.tolist()]
