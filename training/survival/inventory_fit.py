"""Fits the inventory dynamics to trials: a state, a command, and the state that followed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from agentd.models.survival.inventory import InventoryDynamics, lacking
from agentd.models.survival.names import LEVELS, TrainedNames

STEPS = 250
LEAST_NEED = 0.6
"""A lack that does not close the gate by half is noise."""
SPARSITY = 2e-3
"""Keeps each command's needs as few as the trials allow, or as near those of the model it started from."""


class CommandTrial(NamedTuple):
    """Its numbers are laid out by the names of the model that is being fitted."""

    state: tuple[int, ...]
    command: int
    following: tuple[int, ...]

    def worked(self, names: TrainedNames) -> bool:
        item = names.items.index(names.commands[self.command][1])
        return self.state[item] != self.following[item]


def with_synthetic_negatives(trials: Sequence[CommandTrial], names: TrainedNames) -> list[CommandTrial]:
    """People never try a craft that fails, so each success is also retold as the failures near it."""
    successes = [trial for trial in trials if trial.worked(names)]
    failures = [(state, trial.command) for trial in successes for state in _spoiled(trial, names)]
    return [*trials, *(CommandTrial(state, command, state) for state, command in failures)]


def _spoiled(trial: CommandTrial, names: TrainedNames) -> Iterator[tuple[int, ...]]:
    state, command, following = trial
    verb, items = names.commands[command][0], len(names.items)
    yield (0,) * items + state[items:]
    if verb.startswith("nearby"):
        yield state[:items] + (0,) * len(names.stations)
    # Any fuel will do, so being short of the one that happened to burn proves nothing.
    if verb != "nearbySmelt":
        for item in range(items):
            if (used := state[item] - following[item]) > 0:
                yield (*state[:item], used - 1, *state[item + 1 :])


def fit_inventory(trials: Sequence[CommandTrial], start: InventoryDynamics) -> InventoryDynamics:
    """Commands that never worked in the trials keep what `start` knows of them."""
    worked = np.array([trial.worked(start.names) for trial in trials], bool)
    if not worked.any():
        return start
    states, commands, following = (np.array(column) for column in zip(*trials, strict=True))
    effects, any_of = start.effects.copy(), start.any_of.copy()
    for command in np.unique(commands[worked]):
        rows = worked & (commands == command)
        effects[command], any_of[command] = _effect(states[rows], following[rows], len(start.names.items))
    known = np.isin(commands, commands[worked])
    start = start._replace(effects=effects, any_of=any_of)
    return _fit_gates(states[known], commands[known], worked[known], start)


def _effect(states: np.ndarray, following: np.ndarray, items: int) -> tuple[np.ndarray, np.ndarray]:
    """The change that nearly all successes share, and the fuels: items of which only some use more."""
    changes = following - states
    low, high = np.quantile(changes, [0.1, 0.9], 0, method="nearest")
    effect = np.clip(0, low, high)
    any_of = ((changes < effect).sum(0) >= 2)[:, None] & (np.arange(LEVELS) == -effect[:, None])
    for station in range(items, len(effect)):
        absent = states[:, station] == 0
        effect[station] = absent.sum() >= 3 and following[absent, station].mean() > 0.5
        any_of[station] = False
    return effect, any_of.ravel()


def _fit_gates(
    states: np.ndarray, commands: np.ndarray, worked: np.ndarray, start: InventoryDynamics
) -> InventoryDynamics:
    # Rare events are weighted up: each command's successes count as much as its failures, and as any other's.
    kinds = 2 * commands + worked
    weights = torch.tensor(1 / np.bincount(kinds)[kinds], dtype=torch.float32)
    lacks, chosen, success = map(torch.from_numpy, (lacking(states), commands[:, None], worked))
    names = start.names
    anchor = InventoryDynamics(names, *map(torch.tensor, start[1:]))
    model = anchor._replace(lacks=anchor.lacks.clone(), none_of=anchor.none_of.clone())
    # Some failures have no cause in the state, such as no room to place a block.
    bad_luck = torch.full((len(names.commands),), 0.1)
    learned = [tensor.requires_grad_() for tensor in (model.lacks, model.none_of, bad_luck)]
    # Where the trials cannot tell, a command needs what it uses up, and no more.
    is_station = torch.arange(len(names.parts)) >= len(names.items)
    used = (torch.arange(LEVELS) < -anchor.effects[..., None]) | is_station[:, None]
    prices = torch.where(used, 1, 25).flatten(1)
    optimiser = torch.optim.Adam(learned, 0.15, (0.8, 0.9), eps=1e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.02, STEPS)
    for _ in range(STEPS):
        hindrance = (model.hindrance(lacks) + bad_luck).gather(1, chosen)[:, 0] + 1e-3
        surprise = torch.where(success, hindrance, -(-(-hindrance).expm1()).log())
        drift = (prices * (model.lacks - anchor.lacks)).norm(1) + 2 * (model.none_of - anchor.none_of).norm(1)
        optimiser.zero_grad()
        (surprise @ weights + SPARSITY * drift).backward()
        optimiser.step()
        schedule.step()
        for tensor in learned:
            tensor.data.clamp_(min=0)
    for costs in (model.lacks, model.none_of):
        costs.data[costs < LEAST_NEED] = 0
    untried = torch.from_numpy(~np.isin(np.arange(len(names.commands)), commands))
    for fitted, kept in zip(model[1:], anchor[1:], strict=True):
        fitted.data[untried] = kept[untried]
    return InventoryDynamics(names, *(tensor.detach().numpy() for tensor in model[1:]))


def inventory_report(dynamics: InventoryDynamics, trials: Sequence[CommandTrial]) -> dict[str, float]:
    names, report = dynamics.names, {}
    if ("craft", "planks") in names.commands:
        command = names.commands.index(("craft", "planks"))
        gates = dynamics.gates([names.state_of({"log": logs}, {}) for logs in (1, 0)])[:, command]
        planks = gates * dynamics.effects[command, names.items.index("planks")]
        report["planks_per_craft"], report["planks_without_log"] = planks.tolist()
    crafts = [trial for trial in trials if names.commands[trial.command][0] != "place"]
    if failed := [trial for trial in crafts if not trial.worked(names)]:
        states, commands, _ = zip(*failed, strict=True)
        gates = dynamics.gates(states)[np.arange(len(failed)), commands]
        sizes = abs(dynamics.effects[commands, : len(names.items)]).sum(1)
        report["failed_craft_error"] = float((gates * sizes).mean())
    return report
