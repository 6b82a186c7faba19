"""Trains the visual model, a batch at a time."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from agentd.training.survival import losses
from agentd.training.survival.kernels.jitter import Jitter
from agentd.training.survival.scenes import Scenes
from agentd.training.survival.torch_network import TorchNetwork

PAIRS, STILLS = 16, 32
KEPT_EXAMPLES = 20_000
USES_PER_EXAMPLE = 2.5
WARM_UP = 0.02


class VisionLearner:
    def __init__(self, network: TorchNetwork, random: np.random.Generator, learning_rate: float) -> None:
        self.network = network
        self.scenes = Scenes(random, KEPT_EXAMPLES)
        self.optimiser = torch.optim.AdamW(
            network.parameters(), learning_rate, (0.9, 0.98), weight_decay=0.03, fused=True
        )
        self._learning_rate = learning_rate
        self._jitter = Jitter(random)
        self._used = 0

    def simulated_terms(self) -> losses.Terms:
        network, rows = self.network, self.simulated_batch()
        labels = self.tensors(rows)
        maps, scene, latents = network(labels["frame"])
        self.follow_centroid(latents[labels["to_log"] == 0])
        predicted = losses.imagine(network, latents[:PAIRS], labels["move"][:PAIRS])
        # Imagined latents get the labels of the frames they stand for, so that plans can go on from them.
        real_and_imagined = torch.cat([latents, predicted])
        to_log, after = (
            torch.cat([labels[key], labels[key][PAIRS : 2 * PAIRS]]) for key in ("to_log", "after")
        )
        return (
            losses.perception(maps, scene, labels)
            | losses.anti_collapse(latents)
            | losses.prediction(predicted, latents[PAIRS : 2 * PAIRS])
            | losses.shaping(network, latents, labels["to_log"])
            | losses.foresight(network, real_and_imagined, to_log, after)
        )

    def simulated_batch(self) -> NDArray[np.void]:
        scenes = self.scenes
        self._used += 2 * PAIRS + STILLS
        while scenes.chopping.added + scenes.stills.added < 2000 + self._used / USES_PER_EXAMPLE:
            scenes.stage_world()
        return np.concatenate([scenes.chopping.pairs(PAIRS), scenes.stills.singles(STILLS)])

    def tensors(self, rows: NDArray[np.void], *, jitter: bool = True) -> dict[str, Tensor]:
        arrays = {name: np.ascontiguousarray(rows[name]) for name in rows.dtype.names or ()}
        if jitter:
            self._jitter(arrays["frame"])
        return {
            name: torch.from_numpy(array).to(self.network.centroid.device) for name, array in arrays.items()
        }

    def follow_centroid(self, goal_latents: Tensor) -> None:
        """The centroid is the running mean latent of the frames in which a log gives way."""
        if len(goal_latents):
            share = 1 - 0.99 ** len(goal_latents)
            self.network.centroid = self.network.centroid.lerp(goal_latents.detach().mean(0), share)

    def descend(self, terms: losses.Terms, spent: float) -> dict[str, float]:
        """One step down the sum of `terms`, at the rate for this share of the budget."""
        rate = self._learning_rate * min(0.02 + spent / WARM_UP, 1, 0.01 + (1 - spent) / 0.7)
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.zero_grad()
        values = torch.stack(list(terms.values()))
        values.sum().backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 4.0, foreach=True)
        self.optimiser.step()
        return dict(zip(terms, values.tolist(), strict=True))
