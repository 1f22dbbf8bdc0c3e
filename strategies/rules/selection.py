"""Rules that choose whole updates by their distances to one another."""

import torch
from torch import Tensor

from ...conf.schema import Count
from ...core.errors import SettingError
from .base import Aggregate, Settle, as_measured, lowest, needs_sites
from .coordinatewise import by_rank
from .geometry import combine, gram, square_distances


def _krum_scores(distances: Tensor, f: int) -> Tensor:
    neighbours = max(1, len(distances) - f - 2)
    return distances.sort().values[:, 1 : neighbours + 1].sum(1)


@needs_sites(2, 3)
def multi_krum(updates: Tensor, *, f: int, keep: Count | None = None, settle: Settle = as_measured) -> Aggregate:
    """Average the `keep` updates (n - f by default) closest to their n - f - 2 nearest neighbours.

    Tolerates f attackers when n ≥ 2f + 3 (Blanchard et al., 2017). Never keeps more than n - f.
    """
    if keep is not None and keep < 1:
        raise SettingError(f"multi_krum cannot keep {keep} updates. Keep at least 1.")
    scores = _krum_scores(square_distances(gram(updates, settle)), f)
    weights = lowest(scores, min(keep or len(updates), len(updates) - f))
    return Aggregate(combine(weights, updates), weights, scores)


@needs_sites(2, 3)
def krum(updates: Tensor, *, f: int, settle: Settle = as_measured) -> Aggregate:
    """The update closest to its n - f - 2 nearest neighbours.

    Tolerates f attackers when n ≥ 2f + 3 (Blanchard et al., 2017).
    """
    return multi_krum(updates, f=f, keep=1, settle=settle)


def distance_trimmed_weights(distances: Tensor, f: int) -> Tensor:
    """Equal weights on all but the f lowest and the f highest sums of square distances."""
    kept = distances.sum(1).argsort(stable=True)[f : len(distances) - f]
    return torch.zeros(len(distances), dtype=torch.float64).index_fill_(0, kept, 1 / len(kept))


@needs_sites(2, 1)
def distance_trimmed_mean(updates: Tensor, *, f: int, settle: Settle = as_measured) -> Aggregate:
    """Drop the f most central and the f most distant updates, and average the rest.

    Needs n ≥ 2f + 1. This is the "trimmed mean" of Lee, Park and Kang (eq. 3 and 4).
    """
    distances = square_distances(gram(updates, settle))
    weights = distance_trimmed_weights(distances, f)
    return Aggregate(combine(weights, updates), weights, distances.sum(1))


@needs_sites(4, 3)
def bulyan(updates: Tensor, *, f: int, settle: Settle = as_measured) -> Aggregate:
    """Pick n - 2f updates by repeated Krum; in each coordinate, average the n - 4f nearest their median.

    Tolerates f attackers when n ≥ 4f + 3 (El Mhamdi, Guerraoui and Rouault, 2018).
    """
    distances = square_distances(gram(updates, settle))
    left, chosen = list(range(len(updates))), list[int]()
    while len(chosen) < len(updates) - 2 * f:
        chosen.append(left.pop(int(_krum_scores(distances[left][:, left], f).argmin())))
    count, keep = len(chosen), len(chosen) - 2 * f

    def nearest_the_median(lanes: list[Tensor]) -> list[Tensor]:
        # The nearest values are consecutive, and they hold exactly one of lanes i, i + keep, i + 2·keep, ...
        twice = lanes[(count - 1) // 2] + lanes[count // 2]
        picked = lanes[:keep]
        for rank in range(keep, count):
            nearer = (twice - lanes[rank - keep]).sub_(lanes[rank]).gt_(0)
            picked[rank % keep] = torch.lerp(picked[rank % keep], lanes[rank], nearer)
        return picked

    weights = torch.zeros(len(updates), dtype=torch.float64).index_fill_(0, torch.tensor(chosen), 1 / count)
    update = by_rank([updates[row] for row in chosen], 0, count, nearest_the_median)
    return Aggregate(update, weights, _krum_scores(distances, f))
