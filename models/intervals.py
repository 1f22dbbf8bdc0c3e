"""95 % intervals. Sizes are effective ones, so they need not be whole."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..core.assessment import Estimate

Z = 1.959964
Values = NDArray[np.float64]
_GRID = np.linspace(0, 1, 2001)


def effective_size(patients: NDArray[np.int64]) -> float:
    """How many independent records these are worth if a patient's records all say the same (Kish, 1965)."""
    counts = np.bincount(patients)
    return float(len(patients) ** 2 / max(1, int(np.square(counts).sum())))


def wilson(share: float, size: float) -> Estimate:
    """The score interval of a proportion (Wilson, 1927)."""
    shift = Z**2 / size
    centre, half = share + shift / 2, math.sqrt(shift * share * (1 - share) + shift**2 / 4)
    low, high = (centre - half) / (1 + shift), (centre + half) / (1 + shift)
    return Estimate(value=share, low=max(0, min(share, low)), high=min(1, max(share, high)))


def area_interval(area: float, positives: float, negatives: float) -> Estimate:
    """The score interval of an AUROC, which stays wide at 1 for few records (Newcombe, 2006)."""
    others = (positives + negatives) / 2 - 1
    factor = 1 + others * ((1 - _GRID) / (2 - _GRID) + _GRID / (1 + _GRID))
    inside = _GRID[(area - _GRID) ** 2 <= Z**2 * _GRID * (1 - _GRID) * factor / (positives * negatives)]
    return Estimate(value=area, low=inside.min(initial=area), high=inside.max(initial=area))


def mean_interval(values: Values, patients: NDArray[np.int64]) -> Estimate | None:
    """Student's interval of a mean, with each patient's records as one cluster. None with a single patient."""
    from scipy.special import stdtrit

    if (units := len(np.unique(patients))) < 2 or not np.isfinite(values).all():
        return None
    mean = values.mean()
    totals = np.bincount(patients, values - mean)
    half = stdtrit(units - 1, 0.975) * math.sqrt(totals @ totals * units / (units - 1)) / len(values)
    return Estimate(value=mean, low=mean - half, high=mean + half)


def average(parts: Sequence[Estimate | None], *, independent: bool) -> Estimate | None:
    """The mean of estimates, undefined if one is. Independent errors add in squares (Zou and Donner, 2008)."""
    rows = np.array([(part.value, part.low, part.high) for part in parts if part])
    if not len(rows) or len(rows) < len(parts):
        return None
    value = rows[:, 0].mean()
    below, above = np.linalg.norm(rows[:, 1:] - rows[:, :1], 2 if independent else 1, axis=0) / len(rows)
    return Estimate(value=value, low=max(0, value - below), high=min(1, value + above))
