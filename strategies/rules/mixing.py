"""Steps that go in front of any rule. Each is a matrix that maps the updates to new ones."""

import torch
from torch import Tensor

from ...core.memory import allocate
from ...core.randomness import Stream
from .base import Settle, as_measured
from .geometry import gram, shrink_to, square_distances, square_lengths


def _arc_factors(squares: Tensor, f: int) -> Tensor:
    count, norms = len(squares), squares.sqrt()
    clipped = 2 * f * (count - f) // count
    return shrink_to(norms, norms.sort().values[count - clipped - 1])


def arc_matrix(products: Tensor, f: int) -> Tensor:
    return torch.diag(_arc_factors(products.diagonal(), f))


def nnm_matrix(products: Tensor, f: int) -> Tensor:
    keep = len(products) - f
    nearest = square_distances(products).fill_diagonal_(-1).argsort(stable=True)[:, :keep]
    return torch.zeros_like(products).scatter_(1, nearest, 1 / keep)


def bucket_matrix(count: int, size: int, stream: Stream) -> Tensor:
    members = (stream.permutation(count) // size == torch.arange(-(-count // size))[:, None]).double()
    return members / members.sum(1, keepdim=True)


def mix(matrix: Tensor, updates: Tensor, out: Tensor | None = None) -> Tensor:
    """matrix · updates. `out` may be `updates` itself, which saves a second copy of them."""
    result = allocate(len(matrix), updates.shape[1], like=updates) if out is None else out[: len(matrix)]
    weights = matrix.to(updates)
    for block, target in zip(updates.split(2**16, 1), result.split(2**16, 1), strict=True):
        torch.mm(weights, block if out is None else block.clone(), out=target)
    return result


def arc(updates: Tensor, *, f: int) -> Tensor:
    """Adaptive robust clipping: clip the ⌊2f(n - f)/n⌋ longest updates to the next (Allouah et al., 2025)."""
    factors = _arc_factors(square_lengths(updates), f).to(updates)
    return torch.mul(updates, factors[:, None], out=allocate(*updates.shape, like=updates))


def nnm(updates: Tensor, *, f: int, settle: Settle = as_measured) -> Tensor:
    """Nearest-neighbour mixing: each update becomes the mean of its n - f nearest (Allouah et al., 2023)."""
    return mix(nnm_matrix(gram(updates, settle), f), updates)


def bucketing(updates: Tensor, *, size: int = 2, stream: Stream | None = None) -> Tensor:
    """The means of random groups of `size` updates (Karimireddy, He and Jaggi, 2022)."""
    return mix(bucket_matrix(len(updates), size, stream or Stream.secret()), updates)
