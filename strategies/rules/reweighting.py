"""Rules that find a weighted mean by iteration. They iterate on inner products, not on the updates."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from ...conf.schema import Positive
from .base import Aggregate, Settle, as_measured, needs_sites
from .geometry import combine, gram, shrink_to, square_distances, square_distances_to

Iterations = Annotated[int, Field(ge=1, le=10_000)]


@needs_sites(2, 1)
def geometric_median(
    updates: Tensor, *, f: int = 0, iterations: Iterations = 100, settle: Settle = as_measured
) -> Aggregate:
    """The point with the least sum of distances to the updates, by smoothed Weiszfeld steps from zero.

    Tolerates f attackers when n ≥ 2f + 1 (Pillutla, Kakade and Harchaoui, 2022).
    """
    products = gram(updates, settle)
    smoothing = (1e-6 * products.diagonal().median().sqrt()).clamp(min=1e-100)
    weights = torch.zeros(len(updates), dtype=torch.float64)
    for _ in range(iterations):
        previous, weights = weights, 1 / square_distances_to(products, weights).sqrt().clamp(min=smoothing)
        weights /= weights.sum()
        if ((weights - previous).abs() <= 1e-9 * weights).all():
            break
    return Aggregate(combine(weights, updates), weights, square_distances_to(products, weights).sqrt())


@needs_sites(2, 1)
def centered_clipping(
    updates: Tensor,
    *,
    f: int = 0,
    radius: Positive | None = None,
    iterations: Iterations = 3,
    memory: Tensor | None = None,
    settle: Settle = as_measured,
) -> Aggregate:
    """Move from the last aggregate by the mean of the differences, each clipped to `radius`.

    From Karimireddy, He and Jaggi (2021); needs n ≥ 2f + 1. With no `radius`, the median distance is used.
    """
    start = torch.zeros_like(updates[0]) if memory is None else memory.to(updates)
    products, count = gram(updates, settle, start), len(updates)
    weights = torch.zeros(count + 1, dtype=torch.float64)
    weights[count] = 1
    for _ in range(iterations):
        distances = square_distances_to(products, weights)[:count].sqrt()
        pulls = shrink_to(distances, distances.median() if radius is None else radius) / count
        weights *= 1 - pulls.sum()
        weights[:count] += pulls
    update = combine(weights[:count], updates).add_(start, alpha=float(weights[count]))
    return Aggregate(update, weights[:count], distances, memory=update)


@needs_sites(2, 1)
def caf(updates: Tensor, *, f: int, settle: Settle = as_measured) -> Aggregate:
    """Shrink weights along the direction of most variance, and keep the mean at which that variance was least.

    The covariance-bound agnostic filter. Tolerates f attackers when n ≥ 2f + 1 (Allouah et al., 2025).
    """
    distances, count = square_distances(gram(updates, settle)), len(updates)
    mass = torch.ones(count, dtype=torch.float64)
    best, least = mass / count, torch.inf
    while mass.sum() > count - 2 * f:
        alive = mass > 0
        weights = mass[alive] / mass.sum()
        centring = torch.eye(len(weights), dtype=torch.float64) - weights
        centred = -centring @ distances[alive][:, alive] @ centring.T / 2
        values, vectors = torch.linalg.eigh(weights.sqrt()[:, None] * centred * weights.sqrt())
        if values[-1] < least:
            best, least = mass / mass.sum(), float(values[-1])
        spread = (centred @ (weights.sqrt() * vectors[:, -1])).square()
        if not spread.max() > 0:
            break
        remaining = 1 - spread / spread.max()
        mass[alive] *= remaining * (remaining > 1e-9)
    return Aggregate(combine(best, updates), best, 1 - best / best.max())
