"""The one seam through which simulated attackers see honest updates. Only the local runtime has it."""

import threading
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..core.layout import Layout
from ..strategies.rules.base import Aggregate

Rehearsal = Callable[[Sequence[str], Tensor], Aggregate]
"""What the coordinator's rule, in its present state, makes of these sites' updates under other randomness."""


class Wiretap:
    """Honest sites must have answered before any attacker is asked."""

    def __init__(self, rehearsal: Rehearsal, attackers: Callable[[], list[str]]) -> None:
        self._rehearsal = rehearsal
        self.attackers = attackers
        """The attackers among this round's sites."""
        self._lock = threading.RLock()
        self._round = 0
        self._heard: dict[str, bytes] = {}
        self._plot: tuple[int, Tensor] | None = None

    def hear(self, round_: int, site: str, update: bytes) -> None:
        with self._lock:
            if round_ != self._round:
                self._round, self._heard = round_, {}
            self._heard[site] = update

    def honest(self, round_: int, layout: Layout) -> Tensor:
        """This round's honest updates, in the order of their sites' names."""
        heard = self._heard if round_ == self._round else {}
        updates = torch.empty(len(heard), layout.size)
        for site, row in zip(sorted(heard), updates, strict=True):
            layout.unpack(heard[site], row)
        return updates

    def rehearse(self, honest: Tensor, forged: Tensor) -> tuple[Tensor, Tensor]:
        """The aggregate if the attackers sent `forged`, and the weight that each of them would get."""
        sites = [*sorted(self._heard), *self.attackers()]
        order = sorted(range(len(sites)), key=sites.__getitem__)
        result = self._rehearsal([sites[row] for row in order], torch.cat([honest, forged])[order])
        return result.update, result.weights[torch.tensor(order).argsort()][len(honest) :]

    def once(self, round_: int, plot: Callable[[], Tensor]) -> Tensor:
        """What `plot` gives the first attacker who asks in this round."""
        with self._lock:
            if self._plot is None or self._plot[0] != round_:
                self._plot = round_, plot()
            return self._plot[1]
