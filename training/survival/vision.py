"""Trains the visual model, a batch at a time."""

from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim import AdamW

from agentd.models.survival.names import MOVES
from agentd.training.survival import torch_model
from agentd.training.survival.demonstrations import DemoExamples
from agentd.training.survival.examples import Jitter
from agentd.training.survival.scenes import Scenes
from agentd.training.survival.torch_model import Batch, Terms, TorchNetwork

PAIRS, STILLS = 14, 36
SIMULATED = 2 * PAIRS + STILLS
KEPT_EXAMPLES = 20_000
FIRST_EXAMPLES, USES_PER_EXAMPLE = 2000, 2.5
USES_PER_RECORDED_EXAMPLE = 8
WARM_UP, COOL_DOWN = 0.02, 0.7


class VisionLearner:
    """With demonstrations, each batch still has its simulated part, which keeps the perception head whole."""

    def __init__(
        self,
        network: TorchNetwork,
        random: np.random.Generator,
        rate: float,
        demos: DemoExamples | None = None,
    ) -> None:
        self.network = network
        self.optimiser = AdamW(network.parameters(), rate, (0.9, 0.98), weight_decay=0.03, fused=True)
        self._random, self._learning_rate, self._demos = random, rate, demos
        self._jitter = Jitter(random)
        self._batches = 0

    def learn(self, spent: float) -> dict[str, float]:
        """One step of gradient descent, at the rate for this share of the budget. Gives the loss's terms."""
        terms = self._terms(self._tensors(self._next_batch()))
        rate = self._learning_rate * min(0.02 + spent / WARM_UP, 1, 0.01 + (1 - spent) / COOL_DOWN)
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.zero_grad()
        values = torch.stack(list(terms.values()))
        values.sum().backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 4.0, foreach=True)
        self.optimiser.step()
        return dict(zip(terms, values.tolist(), strict=True))

    def unseen_pairs(self) -> Batch:
        scenes = Scenes(self._random, FIRST_EXAMPLES)
        while scenes.chopping.added < FIRST_EXAMPLES / 2:
            scenes.stage_world()
        return self._tensors(scenes.chopping.pairs(400))

    @cached_property
    def _scenes(self) -> Scenes:
        return Scenes(self._random, KEPT_EXAMPLES)

    def _next_batch(self) -> NDArray[np.void]:
        scenes, demos = self._scenes, self._demos
        self._batches += 1
        wanted = FIRST_EXAMPLES + self._batches * SIMULATED / USES_PER_EXAMPLE
        while scenes.chopping.added + scenes.stills.added < wanted:
            scenes.stage_world()
        parts = [scenes.chopping.pairs(PAIRS), scenes.stills.singles(STILLS)]
        if demos:
            wanted = FIRST_EXAMPLES + self._batches * 2 * PAIRS / USES_PER_RECORDED_EXAMPLE
            while demos.examples.added < wanted or not demos.examples.has_pairs:
                demos.read_more()
            parts.append(demos.examples.pairs(PAIRS))
        return np.concatenate(parts)

    def _tensors(self, rows: NDArray[np.void]) -> Batch:
        arrays = {name: np.ascontiguousarray(rows[name]) for name in rows.dtype.names or ()}
        self._jitter(arrays["frame"])
        device = self.network.centroid.device
        return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}

    def _terms(self, batch: Batch) -> Terms:
        network = self.network
        maps, scene, latents = network(batch["frame"])
        self._follow_centroid(latents[batch["to_log"] == 0])
        own, labels, predicted = self._part(latents, batch, slice(SIMULATED))
        terms = torch_model.perception(maps[:SIMULATED], scene[:SIMULATED], labels)
        terms |= torch_model.world_model(network, own, predicted, labels)
        # Imagined latents get the labels of the frames they stand for, so that plans can go on from them.
        ahead = (torch.cat([labels[key], labels[key][PAIRS : 2 * PAIRS]]) for key in ("to_log", "after"))
        terms |= torch_model.foresight(network, torch.cat([own, predicted]), *ahead)
        if self._demos:
            own, labels, predicted = self._part(latents, batch, slice(SIMULATED, None))
            recorded = torch_model.world_model(network, own, predicted, labels)
            recorded |= torch_model.imitation(network, scene[SIMULATED:], own, predicted, labels)
            terms |= {f"demo_{name}": term for name, term in recorded.items()}
        return terms | torch_model.anti_collapse(latents)

    def _part(self, latents: Tensor, batch: Batch, part: slice) -> tuple[Tensor, Batch, Tensor]:
        """Its latents and labels, and the latents that its first frames' moves are predicted to lead to."""
        latents, labels = latents[part], {key: batch[key][part] for key in batch}
        return latents, labels, torch_model.imagine(self.network, latents[:PAIRS], labels["move"][:PAIRS])

    def _follow_centroid(self, goal_latents: Tensor) -> None:
        """The centroid is the running mean latent of the frames in which a log gives way."""
        if len(goal_latents):
            share = 1 - 0.99 ** len(goal_latents)
            self.network.centroid = self.network.centroid.lerp(goal_latents.detach().mean(0), share)


@torch.no_grad()
def vision_report(network: TorchNetwork, pairs: Batch) -> dict[str, float]:
    """Figures that say whether the model has learned anything. Play says more."""
    latents = torch.cat([network(frames)[2] for frames in pairs["frame"].split(128)])
    before, after = latents.chunk(2)
    moves = pairs["move"][: len(before)]
    other_moves = (moves + torch.randint_like(moves, 1, len(MOVES))) % len(MOVES)
    guesses = (torch_model.imagine(network, before, made) for made in (moves, other_moves))
    error, other_error = ((guess - after).square().mean(1) for guess in guesses)
    spectrum = torch.linalg.svdvals(latents - latents.mean(0))
    return {
        "prediction_copy_ratio": float(error.mean() / (before - after).square().mean()),
        "wrong_action_error_ratio": float(other_error.mean() / error.mean()),
        "true_action_wins": float((error < other_error).float().mean()),
        "effective_rank": float(torch.special.entr(spectrum / spectrum.sum()).sum().exp()),
    }
