"""Mine-JEPA's published recipe, as a baseline: plain JEPA on demonstrations, and uniform random shooting.

Its losses, actions, centroid and planner are kept. The networks are agentd's, since its own take some
five seconds a decision on a CPU, and the demonstrations are agentd's play in place of people's.
"""

import time

import numpy as np
import torch

from agentd.models.provider import Models
from agentd.models.survival.inventory import InventoryDynamics
from agentd.models.survival.model import SurvivalModel, settings_for
from agentd.models.survival.names import RELEASED
from agentd.runtime.events import Ticked
from agentd.runtime.loop import play
from agentd.skills.agent import Agent
from agentd.skills.registry import Steps
from agentd.skills.survival.looking import MOVING, model_of, see
from agentd.skills.survival.sparing import survival_skill
from agentd.training.survival.torch_model import TorchNetwork, imagine
from agentd.trees.loader import load_tree
from agentd.worlds.sim.survival_world import SurvivalWorld

HELD = ["", "forward", "back", "left", "right", "jump", "attack", "forward attack", "forward jump"]
ACTIONS = [
    *(dict.fromkeys(keys.split(), 1) for keys in HELD),
    *({"camera": turn} for turn in ([-10, 0], [10, 0], [0, -10], [0, 10])),
    {"sprint": 1, "forward": 1},
    {"sprint": 1, "forward": 1, "attack": 1},
    *({"forward": 1, "camera": [0, yaw]} for yaw in (-5, 5)),
]
CANDIDATES, HORIZON, REPEAT = 512, 12, 4
WINDOW, WINDOWS = 8, 8


def label(action):
    for number in (14, 13, 7, 1, 6):
        if all(action.get(key) for key in ACTIONS[number]):
            return number
    yaw = action.get("camera", (0, 0))[1]
    return 0 if abs(yaw) <= 2 else 11 + (yaw > 0)


def train(minutes=4, episodes=40, ticks=1000):
    events, world, models = [], SurvivalWorld(), Models()
    for seed in range(episodes):
        play(load_tree("chop_trees.yaml", {"task.max_ticks": ticks}), world, seed, models, [events.append])
    steps = [event for event in events if isinstance(event, Ticked)]
    frames = torch.from_numpy(np.array([step.state.obs["pov"] for step in steps]))
    labels = torch.tensor([label(step.action or {}) for step in steps])
    starts = torch.tensor(
        [i for i in range(0, len(steps) - WINDOW, 4) if steps[i + WINDOW].state.tick >= WINDOW]
    )

    torch.manual_seed(0)
    network = TorchNetwork()
    optimiser = torch.optim.Adam(network.parameters(), 3e-4, weight_decay=1e-5)
    began = time.process_time()
    while (spent := (time.process_time() - began) / 60 / minutes) < 1:
        optimiser.param_groups[0]["lr"] = 1.5e-4 * (1 + np.cos(np.pi * spent))
        windows = starts[torch.randint(len(starts), (WINDOWS, 1))] + torch.arange(WINDOW)
        latents = network(frames[windows.flatten()])[2]
        covariance, latents = latents.T.cov(), latents.view(WINDOWS, WINDOW, -1)
        error = (imagine(network, latents[:, :-1], labels[windows[:, :-1]]) - latents[:, 1:]).square().mean()
        variances = covariance.diagonal()
        spread = (
            10 * (1 - (variances + 1e-4).sqrt()).relu().mean()
            + (covariance - variances.diag()).square().mean()
        )
        optimiser.zero_grad()
        (error + spread).backward()
        optimiser.step()
    with torch.no_grad():
        network.centroid = network.eval()(frames[[step.state.reward > 0 for step in steps]])[2].mean(0)
    inventory = InventoryDynamics.untrained(RELEASED.with_current_tables())
    return SurvivalModel(network.tensors() | inventory.tensors(), settings_for(inventory.names))


@survival_skill((*MOVING, "sprint"))
def random_shooting(agent: Agent) -> Steps:
    """Mine-JEPA's chopping planner."""
    while True:
        plans = agent.random.integers(len(ACTIONS), size=(HORIZON, CANDIDATES))
        latents = see(agent).latent[None].repeat(CANDIDATES, 0)
        for actions in plans:
            latents, distances = model_of(agent).imagine(latents, actions)
        yield from [ACTIONS[plans[0, distances.argmin()]]] * REPEAT
