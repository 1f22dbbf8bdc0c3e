"""What an attack is given.

An attack is a function of a `View`, with its options as keywords. It returns an update, raw bytes to send in
its place, or None to stay silent.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Concatenate

import torch
from torch import Tensor

from ...conf.schema import Spec
from ...core.errors import SettingError
from ...core.layout import Layout
from ...core.randomness import Stream
from ...data.records import Records
from ..wiretap import Wiretap

Poison = Callable[[Records], Records]


@dataclass(frozen=True)
class View:
    site: str
    round: int
    layout: Layout
    parent: Tensor
    """The global model, in `layout`."""
    spec: Spec
    sites: int
    """How many sites a round asks."""
    attackers: int
    stream: Stream
    shared: Callable[[object], Stream]
    """A stream for each label, the same for all attackers in all rounds."""
    train: Callable[[Poison | None], Tensor]
    """Train without DP on the site's records, changed by a `Poison`, and give the update."""
    wiretap: Wiretap | None


@dataclass(frozen=True)
class Plot:
    """What colluding attackers know when they can see the honest updates."""

    honest: Tensor
    parent: Tensor
    count: int
    """How many updates they send."""
    round: int
    shared: Callable[[object], Stream]
    rehearse: Callable[[Tensor], tuple[Tensor, Tensor]]
    """The aggregate for these (count, d) updates, and their weights in it."""

    @functools.cached_property
    def mean(self) -> Tensor:
        return self.honest.mean(0)

    @functools.cached_property
    def deviation(self) -> Tensor:
        return (self.honest - self.mean).square().sum(0).div(max(1, len(self.honest) - 1)).sqrt()


def omniscient[**P](attack: Callable[Concatenate[Plot, P], Tensor]) -> Callable[Concatenate[View, P], Tensor]:
    """Mark an attack that takes a `Plot` and gives one update for all attackers, or one for each."""

    @functools.wraps(attack)
    def share(view: View, /, *args: P.args, **kwargs: P.kwargs) -> Tensor:
        if (wiretap := view.wiretap) is None:
            raise SettingError(f"attack={attack.__name__} must see honest updates. Set runtime=local.")
        attackers = wiretap.attackers()

        def conspire() -> Tensor:
            honest = wiretap.honest(view.round, view.layout)
            if not len(honest):
                return torch.zeros(len(attackers), view.layout.size)

            def rehearse(forged: Tensor) -> tuple[Tensor, Tensor]:
                return wiretap.rehearse(honest, forged.expand(len(attackers), -1))

            plot = Plot(honest, view.parent, len(attackers), view.round, view.shared, rehearse)
            return attack(plot, *args, **kwargs).expand(len(attackers), -1)

        return wiretap.once(view.round, conspire)[attackers.index(view.site)]

    share.__dict__["omniscient"] = True
    return share
