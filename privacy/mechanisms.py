"""The Gaussian mechanisms through which everything leaves a site."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ..core.randomness import Stream
from .accounting import Release
from .clipping import Batch, Clipper
from .plan import Plan


class Units:
    """The things that are sampled and clipped: records, or patients with all their records."""

    def __init__(self, records: int, patients: Tensor | None, declared: int | None = None) -> None:
        self._counts: Tensor | None = None
        self.count = records
        self.weights = torch.ones(records)
        """Each record's share of its unit."""
        if patients is not None:
            _, inverse, counts = patients.unique(return_inverse=True, return_counts=True)
            self._counts, self.count = counts, len(counts)
            self._order, self._starts = inverse.argsort(stable=True), counts.cumsum(0) - counts
            self.weights = 1 / counts[inverse]
        self.declared = declared or max(self.count, 1)
        """The public size, by which sums are divided."""

    def sample(self, rate: float, stream: Stream) -> tuple[Tensor, Tensor | None]:
        """The rows of a Poisson sample, and how many belong to each patient."""
        chosen = stream.poisson_sample(self.count, rate)
        if self._counts is None:
            return chosen, None
        counts = self._counts[chosen]
        shifts = torch.repeat_interleave(self._starts[chosen] - (counts.cumsum(0) - counts), counts)
        return self._order[shifts + torch.arange(len(shifts))], counts


def add_noise(total: Tensor, deviation: float, stream: Stream, emphasis: Tensor | None = None) -> Tensor:
    """Add, in place, noise of `deviation` / `emphasis`.

    Whatever was clipped as ‖emphasis ⊙ g‖ ≤ C thus goes through one Gaussian mechanism with σ = deviation / C.
    """
    noise = stream.normal(*total.shape).to(total.device, non_blocking=True)
    return total.add_(noise if emphasis is None else noise.div_(emphasis), alpha=deviation)


def noisy_gradients(
    clipper: Clipper,
    records: Batch,
    units: Units,
    plan: Plan,
    stream: Stream,
    emphasis: Tensor | None = None,
) -> Iterator[Tensor]:
    """One round of DP-SGD gradients. An empty sample gives pure noise, and the divisor is the expected size."""
    release, bound = plan.training, plan.privacy.clip
    for _ in range(release.steps):
        rows, counts = units.sample(release.rate, stream)
        total = clipper.clipped_sum(records, rows, bound, counts, emphasis)
        yield add_noise(total, release.sigma * bound, stream, emphasis).div_(release.rate * units.declared)


def noisy_vector(
    vector: Tensor, bound: float, release: Release, stream: Stream, emphasis: Tensor | None = None
) -> Tensor:
    """A release that hides a whole site. Changing its data can move a clipped vector by twice the bound."""
    norm = float((vector if emphasis is None else vector * emphasis).norm(dtype=torch.float64))
    clipped = vector * min(1.0, bound / (norm + 1e-12)) if norm < torch.inf else torch.zeros_like(vector)
    return add_noise(clipped, 2 * bound * release.sigma, stream, emphasis)
