"""The clipping engine: the sum of a batch's gradients, in which no unit counts for more than the bound."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

from .gradients import Source
from .layers import Explicit, PerRecord

_CHUNK_VALUES = 200_000
_MOST_EXPLICIT = 2**25

BatchLosses = Callable[[nn.Module, Tensor], Tensor]
"""Runs a module on the records at these rows and gives each one's loss."""


class Clipper:
    """Works through a batch in cache-sized pieces, so any batch size fits in memory."""

    def __init__(self, source: Source, sizes: list[int], record_size: int, device: torch.device) -> None:
        self._source = source
        self._sizes = sizes
        self._device = device
        self._chunk = max(16, _CHUNK_VALUES * (1 if device.type == "cpu" else 16) // record_size)

    def clipped_sum(
        self,
        losses: BatchLosses,
        rows: Tensor,
        bound: float,
        counts: Tensor | None = None,
        emphasis: Tensor | None = None,
    ) -> Tensor:
        """Σ over units of g · min(1, bound / ‖emphasis ⊙ g‖), as a flat vector.

        A unit is one of `rows`; or, given `counts`, that many consecutive rows, whose gradients are averaged.
        A unit whose gradient is not finite adds nothing.
        """
        total = torch.zeros(sum(self._sizes), device=self._device)
        totals = total.split(self._sizes)
        metrics = [None] * len(totals) if emphasis is None else emphasis.square().split(self._sizes)
        for parts in self._records(losses, rows) if counts is None else self._units(losses, rows, counts):
            squares = torch.stack([part.squares(metric) for part, metric in zip(parts, metrics, strict=True)]).sum(0)
            if not (finite := squares.isfinite()).all():
                if not finite.any():
                    continue
                parts, squares = [part.select(finite) for part in parts], squares[finite]
            factors = (bound / (squares.clamp(min=0).sqrt() + 1e-6)).clamp(max=1)
            for part, target in zip(parts, totals, strict=True):
                part.add_to(target, factors)
        return total

    def _records(self, losses: BatchLosses, rows: Tensor, most: int | None = None) -> Iterator[list[PerRecord]]:
        if len(rows):
            for chunk in rows.to(self._device).tensor_split(-(-len(rows) // min(self._chunk, most or self._chunk))):
                yield self._source(lambda module, chunk=chunk: losses(module, chunk))  # type: ignore[misc]

    def _units(self, losses: BatchLosses, rows: Tensor, counts: Tensor) -> Iterator[list[PerRecord]]:
        most = max(1, _MOST_EXPLICIT // sum(self._sizes))
        start = 0
        for group in counts.split(most) if len(counts) else ():
            owners = torch.repeat_interleave(group).to(self._device)
            sums = [torch.zeros(len(group), size, device=self._device) for size in self._sizes]
            done = 0
            for parts in self._records(losses, rows[start : start + len(owners)], most):
                found = [part.rows() for part in parts]
                for target, values in zip(sums, found, strict=True):
                    target.index_add_(0, owners[done : done + len(values)], values)
                done += len(found[0])
            start += len(owners)
            yield [Explicit(values.div_(group.to(self._device)[:, None])) for values in sums]
