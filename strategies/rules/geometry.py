"""Inner products of updates. One pass over the data gives all that distance-based rules need."""

import torch
from torch import Tensor

from ...core.errors import SettingError
from ...core.memory import allocate
from .base import Settle

_BLOCK = 4096


def _products(left: Tensor, right: Tensor) -> Tensor:
    """left · rightᵀ, summed over blocks in float64 so that rounding does not grow with the model."""
    total = torch.zeros(len(left), len(right), dtype=torch.float64, device=left.device)
    if left.device.type != "cpu":  # Reduced-precision float32 products may be switched on there.
        for a, b in zip(left.split(64 * _BLOCK, 1), right.split(64 * _BLOCK, 1), strict=True):
            total += a.double() @ b.double().T
        return total
    span = _BLOCK * max(1, 2**20 // total.numel())
    for a, b in zip(left.split(span, 1), right.split(span, 1), strict=True):
        whole = a.shape[1] // _BLOCK * _BLOCK
        first, second = (part[:, :whole].unflatten(1, (-1 if whole else 0, _BLOCK)).transpose(0, 1) for part in (a, b))
        total += torch.bmm(first, second.mT).sum(0, dtype=torch.float64) + a[:, whole:] @ b[:, whole:].T
    if left.dtype != torch.float64 and not total.isfinite().all():
        return _products(left.double(), right.double())
    return total


def gram(updates: Tensor, settle: Settle, extra: Tensor | None = None) -> Tensor:
    """The settled matrix of inner products of the rows, and of `extra` as one more row."""
    products = _products(updates, updates)
    if extra is not None:
        row = extra.to(updates)[None]
        border = _products(updates, row)
        products = torch.cat([torch.cat([products, border], 1), torch.cat([border.T, _products(row, row)], 1)])
    require_finite(products)
    norms = products.diagonal().sqrt()
    rows, columns = torch.triu_indices(*products.shape)
    settled = torch.empty(products.shape, dtype=torch.float64)
    settled[rows, columns] = settled[columns, rows] = settle(products[rows, columns], norms[rows] * norms[columns])
    return settled


def square_lengths(updates: Tensor) -> Tensor:
    """The diagonal of `gram`, in float64, for a part of the work."""
    parts = torch.stack([torch.linalg.vector_norm(block, dim=1) for block in updates.split(16 * _BLOCK, 1)])
    if parts.dtype != torch.float64 and not parts.isfinite().all():
        return square_lengths(updates.double())
    require_finite(parts)
    return parts.double().square().sum(0).cpu()


def require_finite(values: Tensor) -> None:
    if not torch.stack(values.aminmax()).isfinite().all():
        raise SettingError("An update holds NaN or infinity. Leave it out, as Hedgerow's strategies do.")


def square_distances(products: Tensor) -> Tensor:
    squares = products.diagonal()
    return (squares[:, None] + squares - 2 * products).clamp(min=0)


def square_distances_to(products: Tensor, weights: Tensor) -> Tensor:
    """From each row to the combination of the rows with these weights."""
    pulled = products @ weights
    return (products.diagonal() - 2 * pulled + weights @ pulled).clamp(min=0)


def cosines(products: Tensor) -> Tensor:
    norms = products.diagonal().sqrt().clamp(min=1e-150)
    return (products / torch.outer(norms, norms)).clamp(-1, 1)


def shrink_to(norms: Tensor, radius: Tensor | float) -> Tensor:
    """The factors that bring each norm down to `radius` at most."""
    return torch.where(norms > radius, radius / norms, 1.0)


def combine(weights: Tensor, updates: Tensor) -> Tensor:
    """Σ weights · updates, in a fixed order, reading only the rows that count."""
    total = allocate(updates.shape[1], like=updates)
    used = [(row, weight) for row, weight in enumerate(weights.tolist()) if weight]
    for block, part in zip(updates.split(2**18, 1), total.split(2**18), strict=True):
        part.zero_()
        for row, weight in used:
            part.add_(block[row], alpha=weight)
    return total
