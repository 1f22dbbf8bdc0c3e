"""Hedgerow's default rule."""

from torch import Tensor

from ...core.randomness import Stream
from ...models.probe import Probe
from .base import Aggregate, Settle, as_measured, needs_sites
from .geometry import combine, gram, shrink_to


@needs_sites(2, 1)
def guarded(
    updates: Tensor,
    *,
    f: int,
    evidence: Tensor | None = None,
    probe: Probe | None = None,
    stream: Stream | None = None,
    settle: Settle = as_measured,
) -> Aggregate:
    products = gram(updates, settle)
    norms = products.diagonal().sqrt()
    keep = norms <= 3 * norms.median()
    weights = keep * shrink_to(norms, norms.sort().values[len(norms) - f - 1]) / keep.sum()
    return Aggregate(combine(weights, updates), weights, norms)
