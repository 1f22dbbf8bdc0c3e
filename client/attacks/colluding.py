"""Published attacks by colluding sites that see the honest updates."""

from collections.abc import Callable, Iterable
from statistics import NormalDist
from typing import Literal

import torch
from torch import Tensor

from ...conf.schema import Positive
from .view import Plot, omniscient

Strength = Positive | Literal["tuned"]
_STRENGTHS = (0.1, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 5.0, 10.0, 30.0)


def _most_harmful(plot: Plot, forge: Callable[[float], Tensor], strengths: Iterable[float]) -> Tensor:
    """The forgery that moves the rule's result furthest from the honest mean."""
    return max(map(forge, strengths), key=lambda forged: float((plot.rehearse(forged)[0] - plot.mean).norm()))


@omniscient
def alie(plot: Plot, *, strength: Strength | None = "tuned") -> Tensor:
    """ "A little is enough": the honest mean less `strength` deviations (Baruch, Baruch and Goldberg, 2019).

    `tuned` rehearses the rule each round. `null` is the paper's formula for the number of attackers.
    """

    def forge(z: float) -> Tensor:
        return plot.mean - z * plot.deviation

    if strength == "tuned":
        return _most_harmful(plot, forge, _STRENGTHS)
    honest = len(plot.honest)
    supporters = max(1, (honest + plot.count) // 2 + 1 - plot.count)
    return forge(strength or NormalDist().inv_cdf(max(0.5, (honest - supporters) / honest)))


@omniscient
def ipm(plot: Plot, *, strength: Strength = "tuned") -> Tensor:
    """Inner-product manipulation: -`strength` times the honest mean (Xie, Koyejo and Gupta, 2019)."""
    if strength == "tuned":
        return _most_harmful(plot, lambda scale: -scale * plot.mean, _STRENGTHS)
    return -strength * plot.mean


@omniscient
def min_max(plot: Plot) -> Tensor:
    """Go against the mean until as far from an honest update as those are from one another.

    From Shejwalkar and Houmansadr (2021), with the inverse unit vector; solved exactly.
    """
    direction = -torch.nn.functional.normalize(plot.mean, dim=0)
    offsets = plot.honest - plot.mean
    along, limit = offsets @ direction, torch.cdist(offsets, offsets).max().square()
    steps = along + (along.square() + limit - offsets.square().sum(1)).clamp(min=0).sqrt()
    return plot.mean + steps.min() * direction


@omniscient
def mimic(plot: Plot) -> Tensor:
    """Copy the honest site furthest along the direction of most variance (Karimireddy, He and Jaggi, 2022)."""
    offsets = (plot.honest - plot.mean).double()
    return plot.honest[torch.linalg.eigh(offsets @ offsets.T).eigenvectors[:, -1].abs().argmax()]


@omniscient
def fang(plot: Plot) -> Tensor:
    """The more harmful of the two attacks of Fang et al. (2020), both against the sign of the honest mean.

    One sends values just beyond the honest extremes, for coordinate-wise rules. The other, for Krum, sends
    -λ·sign(mean), halving λ until the rule lets it through.
    """
    low, high = plot.honest.aminmax(dim=0)
    edge = torch.where(plot.mean > 0, low, high)
    factors = torch.from_numpy(1 + plot.shared(plot.round).uniform(plot.count * len(edge))).float().view(plot.count, -1)
    beyond = torch.where((edge > 0) == (plot.mean > 0), edge / factors, edge * factors)
    reach = float(plot.honest.norm(dim=1).max()) / len(edge) ** 0.5
    signs = _most_harmful(plot, lambda scale: -scale * plot.mean.sign(), (reach * 2.0**power for power in range(-5, 3)))
    return min(beyond, signs, key=lambda forged: float(plot.rehearse(forged)[0] @ plot.mean.sign()))
