"""A rule is a pure function from the (sites, values) tensor of updates to an `Aggregate`."""

from hedgerow.strategies import Aggregate, needs_sites
from torch import Tensor


@needs_sites(2, 1)
def median_clip(updates: Tensor, *, f: int, slack: float = 1.0) -> Aggregate:
    """Shorten each update to `slack` times the median length, then average. Needs n ≥ 2f + 1."""
    lengths = updates.double().norm(dim=1)
    weights = (slack * lengths.median() / lengths).nan_to_num(1).clamp(max=1) / len(updates)
    return Aggregate(update=weights.float() @ updates, weights=weights, scores=lengths)
