"""Layers that standardise features with statistics that the sites estimate together, one layer a round.

Private training needs centred, decorrelated inputs, yet no statistic may leave a site outside its account. So
each layer defines a contribution of norm at most 1 for each record. Sites release its noised mean as their
update, the rule aggregates those like any other, and the result is the layer's only state.
"""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

StageName = Literal["centre", "scale", "decorrelate"]


def _bounded(rows: Tensor) -> Tensor:
    """`rows` shrunk to norm 1 at most. A row with NaN or an overflowing norm becomes zero."""
    return torch.nan_to_num(rows / rows.norm(dim=1, keepdim=True).clamp(min=1), 0, 0, 0)


def _directions(rows: Tensor) -> Tensor:
    return _bounded(functional.normalize(rows, dim=1))


class Stage(nn.Module):
    """A layer that is the identity, up to scale, until its `statistic` is set."""

    statistic: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.register_buffer("statistic", torch.zeros(shape))

    def total(self, inputs: Tensor, weights: Tensor) -> Tensor:
        """The weighted sum of the records' contributions, each of norm at most 1."""
        raise NotImplementedError


class Centre(Stage):
    """Subtracts the mean of inputs that lie in about [-1, 1]."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.radius = 0.7 * width**0.5

    def total(self, inputs: Tensor, weights: Tensor) -> Tensor:
        return weights @ _bounded(inputs / self.radius)

    def forward(self, inputs: Tensor) -> Tensor:
        centred: Tensor = inputs - self.radius * self.statistic
        return centred


class Scale(Stage):
    """Centres the direction of each input once more, and divides each feature by its mean size."""

    def __init__(self, width: int) -> None:
        super().__init__(2, width)

    def total(self, inputs: Tensor, weights: Tensor) -> Tensor:
        directions = _directions(inputs)
        return torch.stack([weights @ directions, weights @ directions.abs()]) / 2**0.5

    def forward(self, inputs: Tensor) -> Tensor:
        mean, size = self.statistic * 2**0.5
        floor = 0.1 / len(size) ** 0.5
        return functional.normalize((_directions(inputs) - mean) / (size.clamp(min=0) + floor), dim=1)


class Decorrelate(Stage):
    """Whitens with the second moments, as far as their noise allows, and gives each record norm 1."""

    def __init__(self, width: int) -> None:
        super().__init__(width, width)
        self._cached: tuple[Tensor, Tensor] | None = None

    def total(self, inputs: Tensor, weights: Tensor) -> Tensor:
        directions = _directions(inputs)
        return (directions * weights[:, None]).T @ directions

    def forward(self, inputs: Tensor) -> Tensor:
        return functional.normalize(_directions(inputs) @ self._whitening(), dim=1)

    def _whitening(self) -> Tensor:
        moments = self.statistic
        if self._cached is None or not torch.equal(self._cached[0], moments):
            values, vectors = torch.linalg.eigh((moments + moments.T).double() / 2)
            # True second moments have no negative eigenvalue, so the lowest one measures the noise.
            ridge = (-values[0]).clamp(min=0.3 / len(values))
            matrix = (vectors * (values.clamp(min=0) + ridge).rsqrt()) @ vectors.T
            self._cached = moments.clone(), matrix.float()
        return self._cached[1]


STAGES: dict[StageName, type[Stage]] = {"centre": Centre, "scale": Scale, "decorrelate": Decorrelate}


class Staged(nn.Module):
    """Fixed `features`, then calibration layers, then the only trained part, `body`."""

    def __init__(self, features: nn.Module, width: int, stages: tuple[StageName, ...], body: nn.Module) -> None:
        super().__init__()
        self.features = features
        self.calibration = nn.Sequential(*(STAGES[name](width) for name in stages))
        self.body = body

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.body(self.calibration(self.features(inputs)))
        return outputs
