"""Goal-centroid MPC: imagine short futures in the latent, and head for the one nearest "log obtained"."""

from collections.abc import Collection
from typing import Any, Literal, TypeAlias

import numpy as np

from agentd.models.survival.model import SurvivalModel
from agentd.models.survival.moves import MOVES, STRIKE
from agentd.models.survival.percept import Percept

Planner: TypeAlias = Literal["mpc", "policy"]

FIRST_MOVES, SECOND_MOVES = 8, 3
LATER_WEIGHT, PRIOR_WEIGHT = 0.15, 0.5
TEMPERATURE = 0.1
"""In moves: a future that ends this much further from a log gets e times fewer votes."""


def choose_move(
    model: SurvivalModel, percept: Percept, planner: Planner = "mpc", barred: Collection[int] = ()
) -> tuple[int, dict[str, Any]]:
    """The move to make, and what the choice rested on."""
    prior = model.network.propose(percept.latent[None])[0]
    prior[list(barred)] = -np.inf
    if planner == "policy":
        move = int(prior.argmax())
        return move, {"move": MOVES[move].name}

    firsts = np.argsort(-prior)[: min(FIRST_MOVES, len(MOVES) - len(barred))]
    latents, soon = model.imagine(percept.latent[None].repeat(len(firsts), 0), firsts)
    seconds = np.argsort(-model.network.propose(latents))[:, :SECOND_MOVES]
    later = model.imagine(latents.repeat(SECOND_MOVES, 0), seconds.ravel())[1].reshape(seconds.shape)
    later[firsts == STRIKE] = soon[firsts == STRIKE, None]
    distances = (1 - LATER_WEIGHT) * soon[:, None] + LATER_WEIGHT * later

    # A vote, since the single best future is often the model's largest error.
    lost_moves = (distances - distances.min()) * (1 + percept.moves_to_log)
    votes = np.exp(PRIOR_WEIGHT * (prior[firsts, None] - prior.max()) - lost_moves / TEMPERATURE).sum(1)
    ranked = np.argsort(-votes)[:3]
    candidates = [
        {"move": MOVES[firsts[i]].name, "distance": round(float(distances[i].min()), 3)} for i in ranked
    ]
    return int(firsts[ranked[0]]), {"move": candidates[0]["move"], "candidates": candidates}
