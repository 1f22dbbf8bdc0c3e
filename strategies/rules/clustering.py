"""FLAME: cluster, clip, add noise."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from ...core.randomness import Stream
from .base import Aggregate, Settle, as_measured, needs_sites
from .geometry import combine, cosines, gram, shrink_to


@needs_sites(2, 1)
def flame(
    updates: Tensor,
    *,
    f: int = 0,
    noise: Annotated[float, Field(ge=0)] = 0.001,
    parent: Tensor | None = None,
    stream: Stream | None = None,
    settle: Settle = as_measured,
) -> Aggregate:
    """Keep the majority cluster of models by cosine distance, clip to the median norm, and add noise.

    From Nguyen et al. (2022); needs n ≥ 2f + 1. Its HDBSCAN, with one sample and a least cluster of n/2 + 1,
    gives the first group of that size that single linkage forms, which is what this computes.
    """
    count = len(updates)
    products = gram(updates, settle, torch.zeros_like(updates[0]) if parent is None else parent)
    models = products[:-1, :-1] + products[:-1, -1:] + products[-1:, :-1] + products[-1, -1]
    reach = (1 - cosines(models)).fill_diagonal_(0)
    for via in range(count):
        reach = torch.minimum(reach, torch.maximum(reach[:, via, None], reach[via]))
    scores = reach.sort().values[:, count // 2]
    kept = scores <= scores.min()
    norms = products.diagonal()[:-1].sqrt()
    radius = norms.quantile(0.5)
    weights = kept * shrink_to(norms, radius) / kept.sum()
    draws = (stream or Stream.secret()).normal(updates.shape[1]).to(updates)
    return Aggregate(combine(weights, updates).add_(draws, alpha=noise * float(radius)), weights, scores)
