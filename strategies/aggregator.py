"""A rule as configured: its f, the steps in front of it, and what it carries from round to round."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from ..conf.schema import Strategy
from ..core.catalogue import check_options, parameters
from ..core.errors import SettingError, UnavailableError
from ..core.layout import State
from ..core.randomness import Stream, derive
from ..models.probe import Probe
from .rules.base import Aggregate, Root, Settle, as_measured, largest_f, sites_needed
from .rules.geometry import gram
from .rules.mixing import arc_matrix, bucket_matrix, mix, nnm_matrix

SUPPLIED = ("f", "weights", "allowance", "settle", "stream", "probe", "parent", "root", "memory", "evidence")


def quorum(asked: int) -> int:
    """The valid replies that a round needs: two thirds of the sites asked."""
    return -(-2 * asked // 3)


@dataclass(frozen=True)
class Situation:
    """What a round can offer a rule beside the updates."""

    sites: Sequence[str]
    f: int
    randomness: bytes
    carried: State = field(default_factory=dict)
    settle: Settle = as_measured
    sizes: Tensor | None = None
    parent: Callable[[], Tensor] | None = None
    probe: Probe | None = None
    root: Root | None = None
    allowance: Tensor | None = None
    """How many times the median length each site's update may have, for its size alone."""


class Aggregator:
    def __init__(self, settings: Strategy, rule: Callable[..., Aggregate]) -> None:
        self.settings = settings
        self._rule = rule
        self._options = check_options(rule, "strategy", settings.options, SUPPLIED)
        self.needs = set(parameters(rule)).intersection(SUPPLIED)
        if settings.weights == "size" and ("weights" not in self.needs or settings.before):
            raise SettingError(
                f"strategy.weights=size works with a plain weighted rule such as fedavg, not with "
                f"strategy={settings.name} or strategy.before. Set strategy.weights=uniform."
            )

    def _largest_f(self, sites: int) -> int:
        """Negative if the rule cannot run on this many sites."""
        rows = sites
        for step in self.settings.before:
            rows = -(-rows // self.settings.bucket_size) if step == "bucketing" else rows
        most = largest_f(self._rule, rows)
        if "f" not in self.needs and not self.settings.before:
            return min(most, 0)
        return min(most, (sites - 1) // 2)

    def planned_f(self, asked: int) -> int:
        """`strategy.f`; by default the largest value below a third of the sites that the rule allows."""
        most, wanted, name = self._largest_f(asked), self.settings.f, self.settings.name
        per_attacker, more = sites_needed(self._rule)
        if most < 0:
            raise SettingError(
                f"strategy={name} needs at least {more} updates, and a round has {asked} sites. "
                "Raise sites, or choose strategy=guarded."
            )
        if wanted is None or ("f" not in self.needs and not self.settings.before):
            return min(most, (asked - 1) // 3)
        if wanted > most:
            raise SettingError(
                f"strategy.f={wanted} is too large: strategy={name} needs n ≥ {per_attacker}f + {more}, and a round "
                f"has {asked} sites. Set strategy.f={most} or less, or raise sites."
            )
        return wanted

    def round_f(self, asked: int, admitted: int) -> int:
        """The f for a round in which some sites were silent or refused. Each of those counts as one fault."""
        if admitted < quorum(asked):
            raise UnavailableError(f"{admitted} of {asked} sites gave a valid update, and {quorum(asked)} are needed")
        planned = self.planned_f(asked)
        f = min(planned, self._largest_f(admitted))
        if f < max(0, planned - (asked - admitted)):
            raise UnavailableError(f"{admitted} valid updates are too few for strategy={self.settings.name}")
        return f

    def __call__(self, updates: Tensor, situation: Situation) -> tuple[Aggregate, State]:
        """The rule's result, and the state to carry on. Steps in front of the rule overwrite `updates`."""
        mixing, rows = self._mixed(updates, situation)
        by_site = "bucketing" not in self.settings.before
        supplies: dict[str, Callable[[], Any]] = {
            "f": lambda: situation.f,
            "weights": lambda: situation.sizes if self.settings.weights == "size" else None,
            "allowance": lambda: situation.allowance if by_site else None,
            "settle": lambda: situation.settle,
            "stream": lambda: Stream(derive(situation.randomness, "rule")),
            "probe": lambda: situation.probe,
            "parent": lambda: situation.parent and situation.parent(),
            "root": lambda: situation.root,
            "memory": lambda: situation.carried.get("memory"),
            "evidence": lambda: _evidence(situation) if by_site else None,
        }
        result = self._rule(rows, **self._options, **{name: supplies[name]() for name in self.needs})
        if not isinstance(result, Aggregate) or (result.update.shape, len(result.weights)) != (
            rows.shape[1:],
            len(rows),
        ):
            raise SettingError(
                f"strategy={self.settings.name} must return an Aggregate with one update and a weight for each site."
            )
        carried = dict(situation.carried)
        if result.memory is not None:
            carried["memory"] = result.memory.clone()
        if result.evidence is not None and by_site:
            carried |= {
                f"evidence/{site}": row.clone() for site, row in zip(situation.sites, result.evidence, strict=True)
            }
        if mixing is not None:
            result = replace(
                result, weights=result.weights.double() @ mixing, scores=result.scores if by_site else None
            )
        return result, carried

    def _mixed(self, updates: Tensor, situation: Situation) -> tuple[Tensor | None, Tensor]:
        if not self.settings.before:
            return None, updates
        products = gram(updates, situation.settle)
        mixing = torch.eye(len(updates), dtype=torch.float64)
        stream = Stream(derive(situation.randomness, "buckets"))
        for step in self.settings.before:
            if step == "bucketing":
                matrix = bucket_matrix(len(products), self.settings.bucket_size, stream)
            else:
                matrix = (arc_matrix if step == "arc" else nnm_matrix)(products, situation.f)
            mixing, products = matrix @ mixing, matrix @ products @ matrix.T
        return mixing, mix(mixing, updates, out=updates)


def _evidence(situation: Situation) -> Tensor | None:
    rows = [situation.carried.get(f"evidence/{site}") for site in situation.sites]
    known = [row for row in rows if row is not None]
    return torch.stack([torch.zeros_like(known[0]) if row is None else row for row in rows]) if known else None
