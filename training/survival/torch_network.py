"""The visual world model with torch layers, for training."""

from typing import cast

import torch
from torch import Tensor, nn

from agentd.models.kinds import Tensors
from agentd.models.survival.names import MAPS, TrainedNames, rearranged
from agentd.models.survival.network import LATENT_SIZE, LAYERS, Network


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
