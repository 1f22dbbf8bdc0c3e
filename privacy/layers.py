"""Each record's gradient of a layer's weights, from the layer's input and the gradient at its output.

Weights are flattened as a bench stores them: convolution kernels channels last.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_weight

_LARGEST_SQUARE = 1e20


class PerRecord(Protocol):
    """The gradients of one parameter, one for each record of a batch."""

    def rows(self) -> Tensor:
        """All of them, (records, size)."""

    def squares(self, metric: Tensor | None) -> Tensor:
        """Each one's squared norm, with each coordinate's square weighted by `metric`. Never too low."""

    def add_to(self, total: Tensor, factors: Tensor) -> None:
        """Add their weighted sum to `total`."""

    def select(self, keep: Tensor) -> "PerRecord":
        """Those of the chosen records."""


@dataclass(frozen=True)
class Explicit:
    """Gradients held in full."""

    values: Tensor

    def rows(self) -> Tensor:
        return self.values

    def squares(self, metric: Tensor | None) -> Tensor:
        if metric is not None:
            return self.values.square() @ metric
        squares: Tensor = torch.linalg.vector_norm(self.values, dim=1).square()
        return squares

    def add_to(self, total: Tensor, factors: Tensor) -> None:
        total.addmv_(self.values.T, factors)

    def select(self, keep: Tensor) -> PerRecord:
        return Explicit(self.values[keep])


@dataclass(frozen=True)
class Factored:
    """Gradients held as the products outputsᵀ · inputs, which are never formed (Li et al., 2022)."""

    outputs: Tensor
    """(records, positions, outputs)"""
    inputs: Tensor
    """(records, positions, inputs)"""

    def rows(self) -> Tensor:
        return (self.outputs.mT @ self.inputs).flatten(1)

    def squares(self, metric: Tensor | None) -> Tensor:
        positions = self.inputs.shape[1]
        if metric is not None and positions > 1:
            return Explicit(self.rows()).squares(metric)
        left, right = (torch.linalg.vector_norm(part, dim=(1, 2)).square() for part in (self.outputs, self.inputs))
        squares: Tensor = left * right
        if metric is not None:
            weights = metric.view(self.outputs.shape[2], -1)
            squares = (self.outputs[:, 0].square() * (self.inputs[:, 0].square() @ weights.T)).sum(1)
        elif positions > 1:
            # The sum can cancel, so allow for its rounding.
            squares = 1e-6 * squares + ((self.outputs @ self.outputs.mT) * (self.inputs @ self.inputs.mT)).sum((1, 2))
        # A huge factor could hide the other one's underflow.
        return squares.masked_fill(torch.maximum(left, right) > _LARGEST_SQUARE, torch.inf)

    def add_to(self, total: Tensor, factors: Tensor) -> None:
        scaled = (self.outputs * factors[:, None, None]).flatten(0, 1)
        total.view(scaled.shape[1], -1).addmm_(scaled.T, self.inputs.flatten(0, 1))

    def select(self, keep: Tensor) -> PerRecord:
        return Factored(self.outputs[keep], self.inputs[keep])


Parts = dict[str, PerRecord]


def _product(outputs: Tensor, inputs: Tensor) -> Parts:
    factored = Factored(outputs, inputs)
    positions, height, width = outputs.shape[1], outputs.shape[2], inputs.shape[2]
    weight = factored if positions == 1 or _worth_factoring(positions, height, width) else Explicit(factored.rows())
    return {"weight": weight, "bias": Explicit(outputs.sum(1))}


def _worth_factoring(positions: int, outputs: int, inputs: int) -> bool:
    return 4 * positions * (outputs + inputs) < outputs * inputs


def _linear(layer: nn.Linear, inputs: Tensor, outputs: Tensor) -> Parts:
    count = len(inputs)
    return _product(outputs.reshape(count, -1, layer.out_features), inputs.reshape(count, -1, layer.in_features))


def _convolution(layer: nn.Conv2d, inputs: Tensor, outputs: Tensor) -> Parts:
    count, channels = inputs.shape[:2]
    (height, width), (down, across) = layer.kernel_size, layer.stride
    top, left = map(int, layer.padding)
    positions = outputs.shape[2] * outputs.shape[3]
    if positions <= 64:
        padded = functional.pad(inputs.permute(0, 2, 3, 1), (0, 0, left, left, top, top))
        patches = padded.unfold(1, height, down).unfold(2, width, across).permute(0, 1, 2, 4, 5, 3)
        return _product(outputs.flatten(2).mT, patches.reshape(count, positions, -1))
    # One grouped convolution, with a group for each record.
    kernels = conv2d_weight(
        _side_by_side(inputs),
        (count * layer.out_channels, channels, height, width),
        _side_by_side(outputs),
        layer.stride,
        (top, left),
        groups=count,
    )
    return {
        "weight": Explicit(kernels.permute(0, 2, 3, 1).reshape(count, -1)),
        "bias": Explicit(outputs.sum((2, 3))),
    }


def _side_by_side(maps: Tensor) -> Tensor:
    """One image, channels last, that has the channels of all the records."""
    return maps.permute(2, 3, 0, 1).reshape(1, *maps.shape[2:], -1).permute(0, 3, 1, 2)


def _group_norm(layer: nn.GroupNorm, inputs: Tensor, outputs: Tensor) -> Parts:
    scaled = functional.group_norm(inputs, layer.num_groups, eps=layer.eps).mul_(outputs)
    shape = (*inputs.shape[:2], -1)
    return {"weight": Explicit(scaled.reshape(shape).sum(2)), "bias": Explicit(outputs.reshape(shape).sum(2))}


def rule_for(layer: nn.Module) -> Callable[[Any, Tensor, Tensor], Parts] | None:
    """The function that gives this layer's per-record gradients, if there is one."""
    if type(layer) is nn.Conv2d:
        plain = layer.groups == 1 and layer.dilation == (1, 1) and layer.padding_mode == "zeros"
        return _convolution if plain and not isinstance(layer.padding, str) else None
    rules: dict[type, Callable[[Any, Tensor, Tensor], Parts]] = {
        nn.Linear: _linear,
        nn.GroupNorm: _group_norm,
    }
    return rules.get(type(layer))
