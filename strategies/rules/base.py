"""What every rule takes and gives.

A rule is a function of an (n, d) tensor of finite updates, which it leaves untouched. It asks for anything else
by naming a keyword: `f`, `weights`, `allowance`, `settle`, `stream`, `probe`, `parent`, `root`, `memory` or `evidence`.
Its other keywords are its options.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import ParamSpec, Protocol

import torch
from torch import Tensor

from ...core.errors import SettingError

P = ParamSpec("P")


@dataclass(frozen=True)
class Aggregate:
    """A rule's result, with its verdict on each site."""

    update: Tensor
    weights: Tensor
    """Each site's part in the update: 1/n under a plain mean, 0 if left out."""
    scores: Tensor | None = None
    """How far each site stands out, in the rule's own measure. Higher is further."""
    memory: Tensor | None = None
    """Given back to the rule in the next round."""
    evidence: Tensor | None = None
    """A row for each site, given back whenever that site next takes part. Zeros at first."""
    variant: str | None = None


class Settle(Protocol):
    """Fixes measurements that a choice depends on, so that rounding cannot make a replay choose otherwise.

    A run records `values`. A replay checks its own against the record, within a small part of `scale`, and
    continues with the recorded ones. The result is float64 on the CPU.
    """

    def __call__(self, values: Tensor, scale: Tensor) -> Tensor: ...


def as_measured(values: Tensor, scale: Tensor) -> Tensor:
    """The `Settle` of a rule that is called on its own."""
    return values.double().cpu()


@dataclass(frozen=True)
class Root:
    """What a coordinator with data of its own can tell a rule."""

    update: Callable[[], Tensor]
    """The update that training on those data gives."""
    loss: Callable[[Tensor], float]
    """The loss on those data after an update."""


def needs_sites(per_attacker: int, more: int) -> Callable[[Callable[P, Aggregate]], Callable[P, Aggregate]]:
    """State, and check on each call, that a rule needs n ≥ per_attacker · f + more."""

    def decorate(rule: Callable[P, Aggregate]) -> Callable[P, Aggregate]:
        @functools.wraps(rule)
        def checked(*args: P.args, **kwargs: P.kwargs) -> Aggregate:
            updates, f = args[0] if args else kwargs["updates"], kwargs.get("f", 0)
            if not isinstance(updates, Tensor) or updates.ndim != 2 or not updates.is_floating_point():
                raise SettingError(f"{rule.__name__} takes a floating-point tensor of shape (sites, values).")
            if not isinstance(f, int) or not 0 <= f <= largest_f(checked, len(updates)):
                raise SettingError(
                    f"{rule.__name__} needs n ≥ {per_attacker}f + {more} and f ≥ 0, but n = {len(updates)} and "
                    f"f = {f}. Lower f or add sites."
                )
            return rule(*args, **kwargs)

        checked.__dict__["sites_needed"] = per_attacker, more
        return checked

    return decorate


def sites_needed(rule: Callable[..., Aggregate]) -> tuple[int, int]:
    """A rule's precondition. One that states none is taken to need an honest majority."""
    needed: tuple[int, int] = getattr(rule, "sites_needed", (2, 1))
    return needed


def largest_f(rule: Callable[..., Aggregate], sites: int) -> int:
    """The most attackers that the rule allows for among `sites`. Negative if it cannot run at all."""
    per_attacker, more = sites_needed(rule)
    return (sites - more) // per_attacker


def lowest(scores: Tensor, count: int) -> Tensor:
    """Equal weights on the `count` lowest scores. NaN ranks last, and ties go to the earlier site."""
    order = scores.nan_to_num(torch.inf, torch.inf, torch.inf).argsort(stable=True)
    return torch.zeros(len(scores), dtype=torch.float64).index_fill_(0, order[:count], 1 / count)
