"""Each record's gradient of a layer's weights, from the layer's input and the gradient at its output.

Weights are flattened as a bench stores them: convolution kernels channels last.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

_LARGEST_SQUARE = 1e20
_PATCH_VALUES = 2**22


class PerRecord(Protocol):
    """The gradients of one parameter, one for each record of a batch."""

    def rows(self) -> Tensor:
        """All of them, (records, size)."""

    def squares(self, metric: Tensor | None) -> Tensor:
        """Each one's squared norm, with each coordinate's square weighted by `metric`. Never too low."""

    def add_to(self, total: Tensor, factors: Tensor) -> None:
        """Add their weighted sum to `total`."""

    def only(self, keep: Tensor) -> PerRecord:
        """With zeros for the records that are not chosen."""

    def of(self, records: slice) -> PerRecord:
        """Those of some of the records."""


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

    def only(self, keep: Tensor) -> PerRecord:
        return Explicit(self.values.where(keep[:, None], 0))

    def of(self, records: slice) -> PerRecord:
        return Explicit(self.values[records])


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

    def only(self, keep: Tensor) -> PerRecord:
        return Factored(*(part.where(keep[:, None, None], 0) for part in (self.outputs, self.inputs)))

    def of(self, records: slice) -> PerRecord:
        return Factored(self.outputs[records], self.inputs[records])


Parts = dict[str, PerRecord]
Rule = Callable[[Any, Tensor, Tensor], Parts]


def _product(outputs: Tensor, inputs: Tensor) -> Parts:
    factored = Factored(outputs, inputs)
    positions, height, width = outputs.shape[1], outputs.shape[2], inputs.shape[2]
    weight = factored if _worth_factoring(positions, height, width) else Explicit(factored.rows())
    return {"weight": weight, "bias": Explicit(outputs.sum(1))}


def _worth_factoring(positions: int, outputs: int, inputs: int) -> bool:
    return positions == 1 or 4 * positions * (outputs + inputs) < outputs * inputs


def _linear(layer: nn.Linear, inputs: Tensor, outputs: Tensor) -> Parts:
    count = len(inputs)
    return _product(outputs.reshape(count, -1, layer.out_features), inputs.reshape(count, -1, layer.in_features))


def _convolution(layer: nn.Conv2d, inputs: Tensor, outputs: Tensor) -> Parts:
    line, outputs, rows = outputs.shape[3], outputs.flatten(2).mT, layer.kernel_size[0]
    (count, positions, height), width = outputs.shape, layer.weight[0].numel()
    if _worth_factoring(positions, height, width):
        return _product(outputs, _patches(layer, inputs, rows))
    kernels = outputs.new_empty(count, height, width)
    step = max(1, _PATCH_VALUES * (256 if inputs.is_cuda else 1) // (positions * width))
    for some, gradients, out in zip(inputs.split(step), outputs.split(step), kernels.split(step), strict=True):
        if layer.stride[0] > 1 or positions <= height:
            torch.bmm(gradients.mT, _patches(layer, some, rows), out=out)
            continue
        # Each row of the kernel meets what the row above it meets a line later, so one row's patches serve all.
        patches = _patches(layer, some, 1)
        for row, part in enumerate(out.chunk(rows, 2)):
            part.copy_(torch.bmm(patches[:, row * line : row * line + positions].mT, gradients).mT)
    return {"weight": Explicit(kernels.flatten(1)), "bias": Explicit(outputs.sum(1))}


def _patches(layer: nn.Conv2d, inputs: Tensor, rows: int) -> Tensor:
    """What that many `rows` of the kernel meet at each position: (records, positions, rows · width · channels)."""
    width, (down, across), (top, left) = layer.kernel_size[1], layer.stride, map(int, layer.padding)
    few = layer.in_channels < 8  # Then rows of pixels are the longer runs to copy.
    padded = functional.pad(inputs.contiguous() if few else inputs, (left, left, top, top))
    windows, size = padded.unfold(2, rows, down).unfold(3, width, across), rows * width * layer.in_channels
    if few:
        return windows.permute(0, 4, 5, 1, 2, 3).reshape(len(inputs), size, -1).mT
    return windows.permute(0, 2, 3, 4, 5, 1).reshape(len(inputs), -1, size)


def _group_norm(layer: nn.GroupNorm, inputs: Tensor, outputs: Tensor) -> Parts:
    scaled = functional.group_norm(inputs, layer.num_groups, eps=layer.eps).mul_(outputs)
    shape = (*inputs.shape[:2], -1)
    return {"weight": Explicit(scaled.reshape(shape).sum(2)), "bias": Explicit(outputs.reshape(shape).sum(2))}


def rule_for(layer: nn.Module) -> Rule | None:
    """The function that gives this layer's per-record gradients, if there is one."""
    if type(layer) is nn.Conv2d:
        plain = layer.groups == 1 and layer.dilation == (1, 1) and layer.padding_mode == "zeros"
        return _convolution if plain and not isinstance(layer.padding, str) else None
    rules: dict[type, Rule] = {nn.Linear: _linear, nn.GroupNorm: _group_norm}
    return rules.get(type(layer))
