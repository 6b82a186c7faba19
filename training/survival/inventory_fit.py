"""Fits the inventory dynamics to trials: a state, a command, and the state that followed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from agentd.models.survival.inventory import COMMANDS, LEVELS, PARTS, InventoryDynamics, lacking
from agentd.worlds.survival import ITEMS

COUNTS = len(ITEMS)
STEPS = 250
LEAST_NEED = 0.6
"""A lack that does not close the gate by half is noise."""
SPARSITY = 2e-3
"""Keeps each command's needs as few as the trials allow, or as near those of the model it started from."""


class Trial(NamedTuple):
    state: tuple[int, ...]
    command: int
    following: tuple[int, ...]

    @property
    def worked(self) -> bool:
        item = ITEMS.index(COMMANDS[self.command][1])
        return self.state[item] != self.following[item]


def with_synthetic_negatives(trials: Sequence[Trial]) -> list[Trial]:
    """People never try a craft that fails, so each success is also retold as the failures near it."""
    failures = [
        Trial(state, trial.command, state) for trial in trials if trial.worked for state in _spoiled(trial)
    ]
    return [*trials, *failures]


def _spoiled(trial: Trial) -> Iterator[tuple[int, ...]]:
    state, command, following = trial
    verb = COMMANDS[command][0]
    yield (0,) * COUNTS + state[COUNTS:]
    if verb.startswith("nearby"):
        yield state[:COUNTS] + (0,) * (len(PARTS) - COUNTS)
    # Any fuel will do, so being short of the one that happened to burn proves nothing.
    if verb != "nearbySmelt":
        for item in range(COUNTS):
            if (used := state[item] - following[item]) > 0:
                yield (*state[:item], used - 1, *state[item + 1 :])


def fit_inventory(trials: Sequence[Trial], start: InventoryDynamics) -> InventoryDynamics:
    """Commands that never worked in the trials keep what `start` knows of them."""
    worked = np.array([trial.worked for trial in trials], bool)
    if not worked.any():
        return start
    states, commands, following = (np.array(column) for column in zip(*trials, strict=True))
    effects, any_of = start.effects.copy(), start.any_of.copy()
    for command in np.unique(commands[worked]):
        rows = worked & (commands == command)
        effects[command], any_of[command] = _effect(states[rows], following[rows])
    known = np.isin(commands, commands[worked])
    return _fit_gates(
        states[known], commands[known], worked[known], start._replace(effects=effects, any_of=any_of)
    )


def _effect(states: np.ndarray, following: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The change that nearly all successes share, and the fuels: items of which only some use more."""
    changes = following - states
    low, high = np.quantile(changes, [0.1, 0.9], 0, method="nearest")
    effect = np.clip(0, low, high)
    any_of = ((changes < effect).sum(0) >= 2)[:, None] & (np.arange(LEVELS) == -effect[:, None])
    for station in range(COUNTS, len(PARTS)):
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
    lacks, chosen, success = (
        torch.from_numpy(lacking(states)),
        torch.from_numpy(commands)[:, None],
        torch.from_numpy(worked),
    )
    anchor = InventoryDynamics(*map(torch.tensor, start))
    model = anchor._replace(lacks=anchor.lacks.clone(), none_of=anchor.none_of.clone())
    # Some failures have no cause in the state, such as no room to place a block.
    bad_luck = torch.full((len(COMMANDS),), 0.1)
    learned = [tensor.requires_grad_() for tensor in (model.lacks, model.none_of, bad_luck)]
    # Where the trials cannot tell, a command needs what it uses up, and no more.
    used = (torch.arange(LEVELS) < -anchor.effects[..., None]) | (torch.arange(len(PARTS)) >= COUNTS)[:, None]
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
    untried = torch.from_numpy(~np.isin(np.arange(len(COMMANDS)), commands))
    for fitted, kept in zip(model, anchor, strict=True):
        fitted.data[untried] = kept[untried]
    return InventoryDynamics(*(tensor.detach().numpy() for tensor in model))
