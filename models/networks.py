"""The built-in models. A model is any function or class that takes the `Spec` and returns an `nn.Module`."""

import math
from itertools import pairwise
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from ..conf.schema import Spec
from ..core.errors import SettingError
from .calibration import Staged, StageName
from .scattering import Pooling, Scattering

Width = Annotated[int, Field(ge=1, le=8192)]
Stages = Annotated[tuple[StageName, ...], Field(max_length=3)]
_WHITEN: Stages = ("centre", "scale", "decorrelate")
_WIDEST_DECORRELATED = 4096
BIAS_INPUT = 0.3


class Head(nn.Module):
    """A linear layer that starts at zero. Its bias acts through a small constant input.

    Beside inputs of norm 1, a plain bias would take half of each record's clipping budget.
    """

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width + 1, outputs, bias=False)
        nn.init.zeros_(self.linear.weight)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.linear(nn.functional.pad(inputs, (0, 1), value=BIAS_INPUT))
        return outputs


def linear(spec: Spec, *, calibration: Stages = ("centre",)) -> nn.Module:
    """Logistic or linear regression."""
    width = math.prod(spec.shape)
    return _staged(nn.Flatten(), width, calibration, Head(width, len(spec.outputs)))


def mlp(
    spec: Spec,
    *,
    hidden: Annotated[tuple[Width, ...], Field(max_length=16)] = (64,),
    calibration: Stages = ("centre",),
) -> nn.Module:
    """Dense layers with ReLU between them."""
    widths = [math.prod(spec.shape), *hidden]
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    body = nn.Sequential(*layers, nn.Linear(widths[-1], len(spec.outputs)))
    return _staged(nn.Flatten(), widths[0], calibration, body)


def scattering(spec: Spec, *, pooling: Pooling = "rings", calibration: Stages = _WHITEN) -> nn.Module:
    """A linear head on whitened scattering features: few weights, so little noise."""
    return _on_features(Scattering(_channels(spec, "scattering", 1), pooling), spec, calibration)


def backbone(spec: Spec, *, pooling: Pooling = "rings", calibration: Stages = _WHITEN) -> nn.Module:
    """As `scattering`, with the features of a frozen public ResNet-18 added. Downloads 47 MB once."""
    from .backbone import Backbone

    return _on_features(Backbone(_channels(spec, "backbone", 1), pooling), spec, calibration)


def cnn(
    spec: Spec, *, widths: Annotated[tuple[Width, ...], Field(min_length=1, max_length=8)] = (16, 32, 64)
) -> nn.Module:
    """Blocks of 3x3 convolution, pooling, GroupNorm and ReLU, then one dense layer."""
    layers: list[nn.Module] = []
    for before, after in pairwise([_channels(spec, "cnn", 2 ** len(widths)), *widths]):
        norm = nn.GroupNorm(math.gcd(4, after), after)
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.MaxPool2d(2), norm, nn.ReLU()]
    area = math.prod(side >> len(widths) for side in spec.shape[1:])
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(widths[-1] * area, len(spec.outputs)))


def feddpa(spec: Spec) -> nn.Module:
    """The network of FedDPA (Yang, Huang and Ye, 2023)."""
    channels = _channels(spec, "feddpa", 6)
    area = math.prod((side - 4) // 2 for side in spec.shape[1:])
    return nn.Sequential(
        nn.Conv2d(channels, 32, 3),
        nn.ReLU(),
        nn.Conv2d(32, 64, 3),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(64 * area, 128),
        nn.ReLU(),
        nn.Linear(128, len(spec.outputs)),
    )


def resnet18(spec: Spec) -> nn.Module:
    """torchvision's ResNet-18, not pretrained. Under record-level DP its BatchNorm becomes GroupNorm."""
    from torchvision import models

    network: nn.Module = models.resnet18(num_classes=len(spec.outputs))
    if (channels := _channels(spec, "resnet18", 1)) != 3:
        network.conv1 = nn.Conv2d(channels, 64, 7, stride=2, padding=3, bias=False)
    return network


def _channels(spec: Spec, model: str, least: int) -> int:
    if len(spec.shape) != 3 or min(spec.shape[1:]) < least:
        raise SettingError(
            f"model={model} needs images at least {least} pixels wide, and these inputs have shape "
            f"{spec.shape}. Use model=linear or model=mlp."
        )
    return spec.shape[0]


def _on_features(features: nn.Module, spec: Spec, calibration: Stages) -> Staged:
    width = features(torch.zeros(1, *spec.shape)).shape[1]
    return _staged(features, width, calibration, Head(width, len(spec.outputs)))


def _staged(features: nn.Module, width: int, calibration: Stages, body: nn.Module) -> Staged:
    if "decorrelate" in calibration and width > _WIDEST_DECORRELATED:
        raise SettingError(
            f"model.calibration holds decorrelate, which takes at most {_WIDEST_DECORRELATED} inputs, not {width}. "
            "Set model.calibration=[centre]."
        )
    return Staged(features, width, calibration, body)
