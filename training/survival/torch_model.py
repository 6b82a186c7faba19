"""The visual model with torch layers, and what it is trained to get right, as named and weighted terms."""

from typing import TypeAlias, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from agentd.models.kinds import Tensors
from agentd.models.survival.names import (
    FLAGS_AT,
    HAZARDS_AT,
    MAPS,
    MASKS,
    MOVES,
    RANGE_AT,
    TARGETS,
    TrainedNames,
    rearranged,
)
from agentd.models.survival.network import LATENT_SIZE, LAYERS, Network, goal_distance
from agentd.training.survival.teacher import DEPTH_STEPS, MASK_STEPS, NO_LOG

Terms: TypeAlias = dict[str, Tensor]
Batch: TypeAlias = dict[str, Tensor]
"""The fields of some examples."""

MASK_WEIGHTS = {"trunk": 8.0, "water": 2.0, "iron_ore": 14.0}
OTHER_MASK_WEIGHT = 5.0
DEPTH_WEIGHT = 1.0
TEACHER_SOFTNESS = 0.2
"""In moves: the teacher likes a move e times less for each such step that it loses."""


class TorchNetwork(nn.Module):
    """The visual world model with torch layers."""

    centroid: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.layers, self.norms = nn.ModuleDict(), nn.ModuleDict()
        for name, (inputs, outputs, kernel, stride, _) in LAYERS.items():
            if kernel:
                self.layers[name] = nn.Conv2d(inputs, outputs, kernel, stride, padding=1, bias=False)
                self.norms[name] = nn.BatchNorm2d(outputs, momentum=0.03)
            else:
                self.layers[name] = nn.Linear(inputs, outputs)
        nn.init.constant_(self.get_parameter("layers.maps.bias"), -3)  # Most pixels show none of the classes.
        self.get_parameter("layers.maps.bias").data[MAPS - 1 :: MAPS] = 1.5
        self.register_buffer("centroid", torch.zeros(LATENT_SIZE))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.wiring = Network(self._apply_layer)

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The maps, scene readouts and latents of uint8 frames."""
        # Without bfloat16 instructions, autocast is several times slower than float32.
        quick = self.training and (frames.is_cuda or torch.cpu._is_avx512_bf16_supported())
        with torch.autocast(frames.device.type, torch.bfloat16, enabled=quick):
            maps, summary = self.wiring.features(frames.to(torch.bfloat16 if quick else torch.float32))
        return maps.float(), *self.wiring.read(summary.float())

    def tensors(self) -> Tensors:
        return {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}

    def load(self, tensors: Tensors, trained_with: TrainedNames) -> None:
        """By name. Outputs that those weights lack stay as they are."""
        own = self.tensors()
        tensors = rearranged(tensors, trained_with, trained_with.with_current_tables(), own)
        self.load_state_dict({name: torch.tensor(tensors[name]) for name in own})

    def _apply_layer(self, name: str, x: Tensor, plus: Tensor | None = None) -> Tensor:
        if name in self.norms:
            y = self.norms[name](self.layers[name](x.permute(0, 3, 1, 2))).relu_().permute(0, 2, 3, 1)
        else:
            y = self.layers[name](x) if plus is None else self.layers[name](x) + plus
            y = y.relu() if LAYERS[name].relu else y
        return cast(Tensor, y)


def perception(maps: Tensor, scene: Tensor, labels: Batch) -> Terms:
    right = labels["scene"]
    flags = functional.binary_cross_entropy_with_logits(scene, right, reduction="none")
    return {
        "maps": _map_loss(maps, labels["maps"]),
        "target": 0.6 * functional.cross_entropy(scene[:, :RANGE_AT], right[:, :RANGE_AT]),
        "range": 2.5 * functional.smooth_l1_loss(scene[:, RANGE_AT], right[:, RANGE_AT].log1p(), beta=0.05),
        "flags": 4 * flags[:, FLAGS_AT:HAZARDS_AT].mean(),
        "hazards": 4 * (flags[:, HAZARDS_AT:] * labels["level"][:, None]).mean(),
    }


def _map_loss(maps: Tensor, right: Tensor) -> Tensor:
    """Cross-entropy on the masks and Huber loss on depth, by their gradients, which is quicker.

    The value is the weighted mean size of the errors.
    """
    with torch.no_grad():
        errors = maps.sigmoid().sub_(right, alpha=1 / MASK_STEPS)
        errors[..., -1] = (10 * (maps[..., -1] - right[..., -1] / DEPTH_STEPS)).clamp_(-1, 1)
        weights = [*(MASK_WEIGHTS.get(name, OTHER_MASK_WEIGHT) for name in MASKS), DEPTH_WEIGHT]
        errors *= maps.new_tensor(weights) / maps[..., 0].numel()
    pull = maps.flatten().dot(errors.flatten())
    size: Tensor = errors.norm(1)
    return pull - pull.detach() + size


def anti_collapse(latents: Tensor) -> Terms:
    covariance = latents.T.cov()
    variances = covariance.diagonal()
    return {
        "variance": (1 - (variances + 1e-4).sqrt()).relu().mean(),
        "covariance": 0.5 * (covariance - variances.diag()).square().mean(),
    }


def world_model(network: TorchNetwork, latents: Tensor, predicted: Tensor, labels: Batch) -> Terms:
    """The batch begins with the frames that were predicted from, and then those that followed them."""
    following = latents[len(predicted) : 2 * len(predicted)]
    shaped = _shaping(network, latents, labels["to_log"])
    return {"prediction": 0.25 * functional.mse_loss(predicted, following), "shaping": shaped}


def imagine(network: TorchNetwork, latents: Tensor, moves: Tensor) -> Tensor:
    predicted: Tensor = network.wiring.predict(latents, functional.one_hot(moves, len(MOVES)).float())
    return predicted


def _shaping(network: TorchNetwork, latents: Tensor, to_log: Tensor) -> Tensor:
    return functional.smooth_l1_loss(goal_distance(latents, network.centroid), to_log.log1p(), beta=0.2)


def foresight(network: TorchNetwork, latents: Tensor, to_log: Tensor, after: Tensor) -> Terms:
    """Every move's imagined distance, and the proposals, against the teacher's."""
    # Frames without a log all teach the same, so a few of them are enough.
    kept = (to_log < NO_LOG) | (torch.rand_like(to_log) < 0.15)
    latents, to_log, after = latents[kept], to_log[kept], after[kept]
    distances = _imagined_distances(network, latents)
    liked = (-after / TEACHER_SOFTNESS).softmax(1)
    in_view = (to_log < NO_LOG).float()
    ranking = -distances * _sharpness(to_log)
    return {
        "foresight": functional.smooth_l1_loss(distances, after.log1p(), beta=0.2),
        "ranking": 0.35 * _cross_entropy(ranking, liked, in_view),
        "policy": 0.35 * _cross_entropy(network.wiring.propose(latents), liked, in_view),
    }


def imitation(
    network: TorchNetwork, scene: Tensor, latents: Tensor, predicted: Tensor, labels: Batch
) -> Terms:
    """The recorded move stands in for the teacher, and a strike that got a log was on a log."""
    pairs, to_log = len(predicted), labels["to_log"]
    moves, firsts = labels["move"][:pairs], latents[:pairs]
    purposeful = (to_log[:pairs] < NO_LOG / 2).float()
    ranking = -_imagined_distances(network, firsts) * _sharpness(to_log[:pairs])
    on_log = scene[:, :RANGE_AT].softmax(1)[:, TARGETS.index("log")]
    sure = ((to_log <= 1) | (to_log > 3)).float()
    return {
        "foresight": _shaping(network, predicted, to_log[pairs:]),
        "ranking": 0.35 * _cross_entropy(ranking, moves, purposeful),
        "policy": 0.5 * _cross_entropy(network.wiring.propose(firsts), moves, purposeful),
        "target": 0.4 * functional.binary_cross_entropy(on_log, (to_log <= 1).float(), sure),
    }


def _cross_entropy(logits: Tensor, right: Tensor, weights: Tensor) -> Tensor:
    return (functional.cross_entropy(logits, right, reduction="none") * weights).mean()


def _imagined_distances(network: TorchNetwork, latents: Tensor) -> Tensor:
    every_move = torch.eye(len(MOVES), device=latents.device)
    futures = network.wiring.predict(latents[:, None].expand(-1, len(MOVES), -1), every_move)
    distances: Tensor = goal_distance(futures, network.centroid)
    return distances


def _sharpness(to_log: Tensor) -> Tensor:
    """The teacher's softness in log(1 + moves), so that the ranking and the distances pull the same way."""
    return ((1 + to_log[:, None]) / TEACHER_SOFTNESS).clamp(max=25)
