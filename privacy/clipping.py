"""The clipping engine: the sum of a batch's gradients, in which no unit counts for more than the bound."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

from ..core.replay import Replayed
from .layers import Explicit, PerRecord

_CHUNK_VALUES = 400_000
_MOST_EXPLICIT = 2**25
_FEWEST_PADDED = 32

Gradients = Callable[[Tensor, Tensor], list[PerRecord]]
"""Gives the per-record gradients of each trained parameter, for inputs and their labels."""
Batch = tuple[Tensor, Tensor]
"""Inputs and labels."""


class Clipper:
    """Works through a batch in cache-sized pieces, so any batch size fits in memory.

    With `static`, pieces are padded to a few sizes and no step depends on a value, so a GPU can replay them.
    """

    def __init__(self, gradients: Gradients, sizes: list[int], example: Tensor, *, static: bool = False) -> None:
        self._gradients, self._sizes, self._device = gradients, sizes, example.device
        self._chunk = max(16, _CHUNK_VALUES * (16 if example.is_cuda else 1) // example.numel())
        self._static = static
        self._replay = Replayed(self._piece, self._device) if static and example.is_cuda else self._piece

    def clipped_sum(
        self, records: Batch, rows: Tensor, bound: float, counts: Tensor | None = None, emphasis: Tensor | None = None
    ) -> Tensor:
        """Σ over units of g · min(1, bound / ‖emphasis ⊙ g‖), as a flat vector.

        A unit is one of `rows`; or, given `counts`, that many consecutive rows, whose gradients are averaged.
        A unit whose gradient is not finite adds nothing.
        """
        total = torch.zeros(sum(self._sizes), device=self._device)
        metric = None if emphasis is None else emphasis.square()
        if counts is None and self._static:
            for chunk in self._chunks(rows):
                padded = _padded(chunk).to(self._device, non_blocking=True)
                total += self._replay(records[0][padded], records[1][padded], padded >= 0, bound, metric)
        else:
            for parts in self._records(records, rows) if counts is None else self._units(records, rows, counts):
                self._add(total, parts, None, bound, metric)
        return total

    def _piece(self, inputs: Tensor, labels: Tensor, real: Tensor, bound: float, metric: Tensor | None) -> Tensor:
        total = torch.zeros(sum(self._sizes), device=self._device)
        self._add(total, self._gradients(inputs, labels), real, bound, metric)
        return total

    def _add(
        self, total: Tensor, parts: list[PerRecord], real: Tensor | None, bound: float, metric: Tensor | None
    ) -> None:
        metrics = [None] * len(parts) if metric is None else metric.split_with_sizes(self._sizes)
        squares = torch.stack([part.squares(weights) for part, weights in zip(parts, metrics, strict=True)]).sum(0)
        keep = squares.isfinite()
        if real is not None or not keep.all():
            keep = keep if real is None else keep & real
            parts, squares = [part.only(keep) for part in parts], squares.where(keep, 0)
        factors = squares.clamp_(min=0).sqrt_().add_(1e-6).reciprocal_().mul_(bound).clamp_(max=1)
        for part, target in zip(parts, total.split_with_sizes(self._sizes), strict=True):
            part.add_to(target, factors)

    def _chunks(self, rows: Tensor, most: int | None = None) -> tuple[Tensor, ...]:
        return rows.tensor_split(-(-len(rows) // min(self._chunk, most or self._chunk))) if len(rows) else ()

    def _records(self, records: Batch, rows: Tensor, most: int | None = None) -> Iterator[list[PerRecord]]:
        for chunk in self._chunks(rows.to(self._device), most):
            yield self._gradients(*(part.index_select(0, chunk) for part in records))

    def _units(self, records: Batch, rows: Tensor, counts: Tensor) -> Iterator[list[PerRecord]]:
        most = max(1, _MOST_EXPLICIT // sum(self._sizes))
        start = 0
        for group in counts.split(most) if len(counts) else ():
            owners = torch.repeat_interleave(group).to(self._device)
            sums = [torch.zeros(len(group), size, device=self._device) for size in self._sizes]
            done = 0
            for parts in self._records(records, rows[start : start + len(owners)], most):
                found = [part.rows() for part in parts]
                for target, values in zip(sums, found, strict=True):
                    target.index_add_(0, owners[done : done + len(values)], values)
                done += len(found[0])
            start += len(owners)
            yield [Explicit(values.div_(group.to(self._device)[:, None])) for values in sums]


def _padded(rows: Tensor) -> Tensor:
    """All of `rows`, then -1 up to the next of four sizes in each doubling."""
    step = max(_FEWEST_PADDED, 2 ** len(rows).bit_length() // 8)
    return nn.functional.pad(rows, (0, -len(rows) % step), value=-1)
