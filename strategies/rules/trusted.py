"""Rules that need data of the coordinator's own."""

import torch
from torch import Tensor

from ...core.errors import SettingError
from .base import Aggregate, Root, Settle, as_measured, lowest, needs_sites
from .geometry import combine, cosines, gram, square_distances
from .selection import distance_trimmed_weights


def require_root(rule: str, root: Root | None) -> Root:
    if root is None:
        raise SettingError(
            f"strategy={rule} needs validation data at the coordinator, and there are none. "
            "Use data with a `val` split, or strategy=guarded."
        )
    return root


@needs_sites(2, 2)
def fang(updates: Tensor, *, f: int, root: Root | None = None, settle: Settle = as_measured) -> Aggregate:
    """Drop the f updates whose presence raises the loss of the distance-trimmed mean most.

    The loss-based rejection of Fang et al. (2020), as Lee, Park and Kang use it. Needs n ≥ 2f + 2.
    """
    loss, count = require_root("fang", root).loss, len(updates)
    distances = square_distances(gram(updates, settle))
    losses = [loss(combine(distance_trimmed_weights(distances, f), updates))]
    for site in range(count):
        others = torch.arange(count) != site
        weights = torch.zeros(count, dtype=torch.float64)
        weights[others] = distance_trimmed_weights(distances[others][:, others], f)
        losses.append(loss(combine(weights, updates)))
    measured = torch.tensor(losses, dtype=torch.float64).nan_to_num(1e30, 1e30)
    settled = settle(measured, 10 * measured)
    scores = settled[0] - settled[1:]
    weights = lowest(scores, count - f)
    return Aggregate(combine(weights, updates), weights, scores)


@needs_sites(1, 1)
def fltrust(updates: Tensor, *, f: int = 0, root: Root | None = None, settle: Settle = as_measured) -> Aggregate:
    """Weigh each update by its cosine with the coordinator's own, and give it that one's norm.

    The result is never longer than the coordinator's update, whatever f is (Cao et al., 2021).
    """
    products = gram(updates, settle, require_root("fltrust", root).update())
    agreement, norms = cosines(products)[-1, :-1], products.diagonal().sqrt()
    trust = agreement.clamp(min=0)
    weights = torch.where(trust > 0, trust / trust.sum() * norms[-1] / norms[:-1], 0.0)
    return Aggregate(combine(weights, updates), weights, 1 - agreement)
