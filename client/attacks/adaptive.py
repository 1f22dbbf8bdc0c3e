"""The attack built against `guarded`."""

import math
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import normalize

from .view import Plot, omniscient

Aim = Literal["stall", "drift", "skew", "unlearn"]
_TILTS = (0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.1)


@omniscient
def adaptive(plot: Plot, *, aim: Aim = "stall") -> Tensor:
    """Look like distinct honest sites, and lean towards `aim` as far as the rule lets it count.

    Each round it rehearses the rule, with its present evidence, on every disguise and tilt, and sends whichever
    moves the model furthest along the aim. It knows everything but the round's secret randomness. The aims are to
    oppose the honest mean (`stall`), to push within the honest spread (`drift`), to pull towards one site
    (`skew`), and to shrink the model (`unlearn`).
    """
    direction = normalize(_direction(plot, aim), dim=0)
    length = plot.honest.norm(dim=1).max()
    candidates = (
        length * normalize(math.cos(tilt) * normalize(disguise, dim=1) + math.sin(tilt) * direction, dim=1)
        for disguise in _disguises(plot, direction)
        for tilt in _TILTS
    )
    best: Tensor = max(candidates, key=lambda forged: float(plot.rehearse(forged)[0] @ direction))
    return best


def _direction(plot: Plot, aim: Aim) -> Tensor:
    if aim == "stall":
        return -plot.mean
    if aim == "drift":
        return -plot.deviation
    if aim == "unlearn":
        return -plot.parent
    return plot.honest[0] - plot.mean


def _disguises(plot: Plot, direction: Tensor) -> list[Tensor]:
    """Updates that agree with the honest ones about as well as those agree with each other."""
    units = normalize(plot.honest, dim=1)
    centre = units.mean(0)
    noise = normalize(plot.shared(plot.round).normal(plot.count, len(centre)) * plot.deviation, dim=1)
    helpful = (units @ direction).argsort(descending=True)[torch.arange(plot.count) % len(units)]
    return [noise, centre + noise * (1 - centre.square().sum()).clamp(min=0).sqrt(), units[helpful]]
