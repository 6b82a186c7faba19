"""The builder's Q-network in torch."""

from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn

from agentd.models.builder.model import Design

_ACTIVATIONS = {"elu": nn.ELU, "relu": nn.ReLU, "tanh": nn.Tanh}


class QNetwork(nn.Module):
    def __init__(self, design: Design) -> None:
        super().__init__()
        self.senses = design.senses
        self.dueling = design.network.dueling
        self.activate = _ACTIVATIONS[design.network.activation]()
        self.convolutions = nn.ModuleList(
            nn.Conv3d(shape[-1], layer.filters, layer.kernel)
            for layer, shape in zip(design.network.convolutions, design.sides(), strict=False)
        )
        self.stacks = nn.ModuleDict(
            {
                name: nn.ModuleList(nn.Linear(*widths) for widths in pairwise(sizes))
                for name, sizes in design.stacks().items()
            }
        )

    def forward(self, observations: Tensor) -> Tensor:
        window, coarse = observations.split([self.senses.window_size, self.senses.map_size], dim=1)
        window = window.reshape(-1, *self.senses.window_shape).permute(0, 4, 1, 2, 3)
        for convolution in self.convolutions:
            window = self.activate(convolution(window))
        both = [window.permute(0, 2, 3, 4, 1).flatten(1), self._through("coarse", coarse)]
        features = self._through("dense", torch.cat(both, dim=1))
        advantage = self._through("advantage", features, head=True).float()
        if not self.dueling:
            return advantage
        return self._through("value", features, head=True) + advantage - advantage.mean(dim=1, keepdim=True)

    def _through(self, name: str, x: Tensor, head: bool = False) -> Tensor:
        layers = cast(nn.ModuleList, self.stacks[name])
        for number, layer in enumerate(layers, 1):
            x = layer(x)
            if not head or number < len(layers):
                x = self.activate(x)
        return x
