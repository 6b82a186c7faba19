"""Figures that say whether the world model has learned anything. Play says more."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from agentd.models.survival.inventory import COMMANDS, InventoryDynamics, state_of
from agentd.models.survival.moves import MOVES
from agentd.training.survival.inventory_fit import COUNTS, Trial
from agentd.training.survival.losses import imagine
from agentd.training.survival.torch_network import TorchNetwork
from agentd.worlds.survival import ITEMS


@torch.no_grad()
def vision_report(network: TorchNetwork, pairs: dict[str, Tensor]) -> dict[str, float]:
    latents = torch.cat([network(frames)[2] for frames in pairs["frame"].split(128)])
    before, after = latents.chunk(2)
    moves = pairs["move"][: len(before)]
    other_moves = (moves + torch.randint_like(moves, 1, len(MOVES))) % len(MOVES)
    error, other_error = (
        (imagine(network, before, made) - after).square().mean(1) for made in (moves, other_moves)
    )
    spectrum = torch.linalg.svdvals(latents - latents.mean(0))
    return {
        "prediction_copy_ratio": float(error.mean() / (before - after).square().mean()),
        "wrong_action_error_ratio": float(other_error.mean() / error.mean()),
        "true_action_wins": float((error < other_error).float().mean()),
        "effective_rank": float(torch.special.entr(spectrum / spectrum.sum()).sum().exp()),
    }


def inventory_report(dynamics: InventoryDynamics, trials: Sequence[Trial]) -> dict[str, float]:
    changes = dynamics.gates([state_of({"log": 1}, {}), state_of({}, {})])[..., None] * dynamics.effects
    with_log, without = changes[:, COMMANDS.index(("craft", "planks")), ITEMS.index("planks")].tolist()
    report = {"planks_per_craft": with_log, "planks_without_log": without}
    if failed := [trial for trial in trials if not trial.worked and COMMANDS[trial.command][0] != "place"]:
        states, commands, _ = zip(*failed, strict=True)
        gates = dynamics.gates(states)[np.arange(len(failed)), commands]
        report["failed_craft_error"] = float((gates * abs(dynamics.effects[commands, :COUNTS]).sum(1)).mean())
    return report
