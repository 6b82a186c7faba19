"""What the visual model is trained to get right. Each function gives named terms, already weighted."""

from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

from agentd.models.survival.names import FLAGS_AT, HAZARDS_AT, MASKS, MOVES, RANGE_AT, TARGETS
from agentd.models.survival.network import goal_distance
from agentd.training.survival.teacher import DEPTH_STEPS, MASK_STEPS, NO_LOG
from agentd.training.survival.torch_network import TorchNetwork

Terms: TypeAlias = dict[str, Tensor]

MASK_WEIGHTS = {"trunk": 8.0, "water": 2.0, "iron_ore": 14.0}
OTHER_MASK_WEIGHT = 5.0
DEPTH_WEIGHT = 1.0
TEACHER_SOFTNESS = 0.2
"""In moves: the teacher likes a move e times less for each such step that it loses."""


def perception(maps: Tensor, scene: Tensor, labels: dict[str, Tensor]) -> Terms:
    right = labels["scene"]
    flags = functional.binary_cross_entropy_with_logits(
        scene[:, FLAGS_AT:], right[:, FLAGS_AT:], reduction="none"
    )
    return {
        "maps": _map_loss(maps, labels["maps"]),
        "target": 0.6 * functional.cross_entropy(scene[:, :RANGE_AT], right[:, :RANGE_AT]),
        "range": 2.5 * functional.smooth_l1_loss(scene[:, RANGE_AT], right[:, RANGE_AT].log1p(), beta=0.05),
        "flags": 4 * flags[:, : HAZARDS_AT - FLAGS_AT].mean(),
        "hazards": 4 * (flags[:, HAZARDS_AT - FLAGS_AT :] * labels["level"][:, None]).mean(),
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


def imagine(network: TorchNetwork, latents: Tensor, moves: Tensor) -> Tensor:
    predicted: Tensor = network.wiring.predict(latents, functional.one_hot(moves, len(MOVES)).float())
    return predicted


def prediction(predicted: Tensor, following: Tensor) -> Terms:
    return {"prediction": 0.25 * functional.mse_loss(predicted, following)}


def shaping(network: TorchNetwork, latents: Tensor, to_log: Tensor) -> Terms:
    distances = goal_distance(latents, network.centroid)
    return {"shaping": functional.smooth_l1_loss(distances, to_log.log1p(), beta=0.2)}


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
    network: TorchNetwork, scene: Tensor, latents: Tensor, predicted: Tensor, labels: dict[str, Tensor]
) -> Terms:
    """The recorded move stands in for the teacher, and a strike that got a log was on a log."""
    pairs, to_log = len(predicted), labels["to_log"]
    moves, firsts = labels["move"][:pairs], latents[:pairs]
    purposeful = (to_log[:pairs] < NO_LOG / 2).float()
    ranking = -_imagined_distances(network, firsts) * _sharpness(to_log[:pairs])
    on_log = scene[:, :RANGE_AT].softmax(1)[:, TARGETS.index("log")]
    sure = ((to_log <= 1) | (to_log > 3)).float()
    return {
        "foresight": shaping(network, predicted, to_log[pairs:])["shaping"],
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
