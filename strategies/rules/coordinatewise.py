"""Rules that treat each coordinate on its own."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

from ...core.memory import allocate
from .base import Aggregate, needs_sites
from .geometry import combine, require_finite

_LARGEST_NETWORK = 128
_SAMPLE = 4096


@cache
def _comparisons(count: int, low: int, high: int, ordered: bool) -> list[tuple[int, int, bool, bool]]:
    """Batcher's merge exchange, less what ranks `low` to `high` do not need: (i, j, keep min, keep max)."""
    pairs = []
    top = 1 << max(0, (count - 1).bit_length() - 1)
    bit = top
    while bit:
        limit, match, gap = top, 0, bit
        while True:
            pairs += [(i, i + gap) for i in range(count - gap) if i & bit == match]
            if limit == bit:
                break
            limit, match, gap = limit // 2, bit, limit - bit
        bit //= 2
    needed, kept = set(range(low, high)), []
    alike = set() if ordered else set(needed)
    for i, j in reversed(pairs):
        if {i, j} & needed and not {i, j} <= alike:
            kept.append((i, j, i in needed, j in needed))
            needed |= {i, j}
            alike -= {i, j}
    return kept[::-1]


def _sorted(rows: Tensor) -> Tensor:
    """Each column in order. NumPy sorts with vector instructions, and torch on a CPU does not."""
    if rows.device.type != "cpu" or rows.element_size() < 4:
        return rows.sort(0).values
    columns = rows.detach().T.clone(memory_format=torch.contiguous_format)
    columns.numpy().sort()
    return columns.T


def by_rank(
    rows: Sequence[Tensor], low: int, high: int, pick: Callable[[list[Tensor]], list[Tensor]] | None = None
) -> Tensor:
    """In each coordinate, the mean of the values ranked `low` to `high` - 1, or of those that `pick` takes from them.

    Sorting runs as whole-row minima and maxima over blocks that fit the cache, far faster than a sort.
    """
    result = allocate(len(rows[0]), like=rows[0])
    cached = max(2**16, 2**21 // len(rows)) if len(rows) <= _LARGEST_NETWORK else 4000
    width = cached if result.device.type == "cpu" else 2**22
    scratch = result.new_empty(len(rows) + 1, min(width, len(result)))
    for start in range(0, len(result), width):
        lanes = [row[start : start + width] for row in rows]
        if len(rows) > _LARGEST_NETWORK:
            lanes = list(_sorted(torch.stack(lanes)))
        else:
            free, owned = list(scratch[:, : len(lanes[0])]), [False] * len(rows)
            for i, j, minimum, maximum in _comparisons(len(rows), low, high, pick is not None):
                first, second = lanes[i], lanes[j]
                if minimum:
                    lanes[i] = torch.minimum(first, second, out=free.pop())
                if maximum:
                    lanes[j] = torch.maximum(first, second, out=second if owned[j] else free.pop())
                if minimum and owned[i]:
                    free.append(first)
                owned[i], owned[j] = owned[i] or minimum, owned[j] or maximum
        head, *rest = kept = pick(lanes[low:high]) if pick else lanes[low:high]
        mean = torch.mul(head, 1 / len(kept), out=result[start : start + width])
        for lane in rest:
            mean.add_(lane, alpha=1 / len(kept))
    require_finite(result)
    return result


def _middle(updates: Tensor, trim: int) -> Aggregate:
    count = len(updates)
    sample = updates[:, :: max(1, updates.shape[1] // _SAMPLE)].cpu()
    ordered = _sorted(sample)
    inside = ((sample >= ordered[trim]) & (sample <= ordered[count - trim - 1])).double()
    shares = (inside / inside.sum(0).clamp(min=1)).mean(1)
    return Aggregate(by_rank(list(updates), trim, count - trim), shares, 1 - inside.mean(1))


@needs_sites(1, 1)
def fedavg(updates: Tensor, *, weights: Tensor | None = None) -> Aggregate:
    """The plain mean (McMahan et al., 2017). One attacker controls it."""
    shares = torch.ones(len(updates), dtype=torch.float64) if weights is None else weights.double()
    shares = shares / shares.sum()
    update = combine(shares, updates)
    require_finite(update)
    return Aggregate(update, shares)


@needs_sites(2, 1)
def trimmed_mean(updates: Tensor, *, f: int) -> Aggregate:
    """In each coordinate, the mean without the f lowest and the f highest values.

    Tolerates f attackers when n ≥ 2f + 1 (Yin et al., 2018). A site's score is how often it was trimmed.
    """
    return _middle(updates, f)


@needs_sites(2, 1)
def median(updates: Tensor, *, f: int = 0) -> Aggregate:
    """The median of each coordinate. Tolerates f attackers when n ≥ 2f + 1 (Yin et al., 2018)."""
    return _middle(updates, (len(updates) - 1) // 2)
