"""Rényi accounting of Poisson-sampled Gaussian releases, on Opacus's analysis."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.machinery import SourceFileLoader
from importlib.metadata import distribution
from types import ModuleType

ORDERS = (
    *(1 + tenth / 10 for tenth in range(1, 50)),
    *map(float, range(6, 64)),
    *(float(round(64 * 2 ** (step / 4))) for step in range(17)),
)


@dataclass(frozen=True)
class Release:
    """`steps` sums over a Poisson sample at `rate`, each with noise of `sigma` times one unit's most effect."""

    sigma: float
    rate: float
    steps: int


@cache
def _analysis() -> ModuleType:
    """Opacus's module of Rényi analysis by itself. Importing the whole package takes two seconds."""
    file, module = distribution("opacus").locate_file("opacus/accountants/analysis/rdp.py"), ModuleType("rdp")
    SourceFileLoader("rdp", str(file)).exec_module(module)
    return module


@lru_cache(maxsize=65536)
def _step_cost(sigma: float, rate: float, order: float) -> float:
    return float(_analysis().compute_rdp(q=rate, noise_multiplier=sigma, steps=1, orders=[order])[0])


def epsilon_at(releases: Sequence[Release], delta: float, order: float) -> float:
    """The ε that one Rényi order proves (Balle et al., 2020, theorem 21)."""
    cost = sum(release.steps * _step_cost(release.sigma, release.rate, order) for release in releases)
    if cost == 0:
        return 0.0
    return max(0.0, cost + math.log1p(-1 / order) - math.log(delta * order) / (order - 1))


def best_order(releases: Sequence[Release], delta: float) -> float:
    """The order that proves the least ε, by bisecting the slope. Any order's bound is valid."""
    low, high = 0, len(ORDERS) - 1
    while low < high:
        middle = (low + high) // 2
        if epsilon_at(releases, delta, ORDERS[middle + 1]) < epsilon_at(releases, delta, ORDERS[middle]):
            low = middle + 1
        else:
            high = middle
    return ORDERS[low]


def epsilon(releases: Sequence[Release], delta: float) -> float:
    """An ε for which all of `releases` together are (ε, δ)-private."""
    return epsilon_at(releases, delta, best_order(releases, delta))


def least_sigma(spent: Callable[[float], float], target: float) -> float:
    """The least σ, within 0.1 %, whose `spent(σ)` is below `target`. Infinite if there is none."""
    low, high = 0.0, 1.0
    while not spent(high) < target - 1e-6:
        low, high = high, high * 4
        if high > 1e7:
            return math.inf
    while high - low > 1e-3 * high:
        middle = (low + high) / 2
        low, high = (low, middle) if spent(middle) < target - 1e-6 else (middle, high)
    return high
