"""Local training as a competent user of PyTorch and Opacus writes it, with the records held as tensors."""

import copy
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch
from opacus import PrivacyEngine
from opacus.grad_sample import conv
from opacus.utils.tensor_utils import unfold2d
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

MODES = "hooks", "ghost", "ew"
warnings.filterwarnings("ignore", "Secure RNG turned off|Full backward hook is firing|grad and param do not obey")
# Opacus reads a channels-last input as if it were contiguous, and gets wrong gradients. This keeps that layout in play.
conv.unfold2d = lambda inputs, **shape: unfold2d(inputs.contiguous(), **shape)


@dataclass(frozen=True)
class Style:
    """`mode` is one of Opacus's, or None for no DP."""

    mode: str | None
    channels_last: bool

    @property
    def layout(self) -> torch.memory_format:
        return torch.channels_last if self.channels_last else torch.contiguous_format

    def __str__(self) -> str:
        return f"{self.mode or 'PyTorch'}{', channels last' * self.channels_last}"


def stepper(
    template: nn.Module, style: Style, lr: float, batch: int, sigma: float = 1.0, clip: float = 1.0
) -> tuple[nn.Module, Callable[[Tensor, Tensor], None]]:
    """A copy of the model, and a function that takes one SGD step on it."""
    model = wrapped = copy.deepcopy(template).train().to(memory_format=style.layout)
    optimizer, criterion = torch.optim.SGD(model.parameters(), lr), nn.CrossEntropyLoss()
    if style.mode:
        wrapped, optimizer, *rest = PrivacyEngine().make_private(
            module=model,
            optimizer=optimizer,
            criterion=criterion,
            data_loader=DataLoader(TensorDataset(torch.zeros(batch)), batch),
            noise_multiplier=sigma,
            max_grad_norm=clip,
            grad_sample_mode=style.mode,
            poisson_sampling=False,
        )
        criterion = rest[0] if style.mode == "ghost" else criterion

    def step(inputs: Tensor, labels: Tensor) -> None:
        optimizer.zero_grad()
        inputs = inputs.contiguous(memory_format=style.layout) if inputs.ndim == 4 else inputs
        criterion(wrapped(inputs), labels).backward()
        optimizer.step()

    return model, step


def without_in_place(model: nn.Module) -> nn.Module:
    """Opacus's hooks fail on in-place operations, and torchvision's ResNet has two kinds."""
    from torchvision.models.resnet import BasicBlock

    class Block(BasicBlock):
        def forward(self, inputs: Tensor) -> Tensor:
            outputs = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(inputs)))))
            return self.relu(outputs + (self.downsample(inputs) if self.downsample else inputs))

    model = copy.deepcopy(model)
    for layer in model.modules():
        if isinstance(layer, nn.ReLU):
            layer.inplace = False
        elif isinstance(layer, BasicBlock):
            layer.__class__ = Block
    return model
