"""From one global model to the next. The coordinator and the auditor both run exactly this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from ..conf.schema import Strategy
from ..core.catalogue import Catalogue
from ..core.errors import SettingError
from ..core.layout import Layout, State
from ..ledger.manifest import RuleRecord, Status, Terms, pack_measurement
from ..models.bench import Bench
from ..models.network import Network
from ..models.probe import Probe
from .aggregator import Aggregator, Situation
from .rules.base import Aggregate, Root, Settle
from .rules.guarded import guarded

RootFor = Callable[[State, bytes], Root]
"""The coordinator's own data as seen from a parent model, given the round's randomness."""


@dataclass(frozen=True)
class Step:
    """The outcome of a round."""

    model: State
    carried: State
    aggregate: Aggregate
    rule: RuleRecord

    def verdicts(self) -> list[tuple[Status, float | None, float]]:
        """Each admitted site's status, score and weight."""
        weights, scores = self.aggregate.weights.tolist(), self.aggregate.scores
        values = [None] * len(weights) if scores is None else scores.double().nan_to_num(1e300, 1e300, -1e300).tolist()
        full = 0.5 / len(weights) if self.rule.name != "fedavg" else 0.0
        return [
            ("outlier" if weight == 0 else "used" if weight >= full else "down-weighted", value, weight)
            for weight, value in zip(weights, values, strict=True)
        ]


class Transition:
    """Runs on the CPU whatever the sites train on, so that any auditor's machine gives the same result."""

    def __init__(self, terms: Terms, catalogue: Catalogue, root: RootFor | None = None) -> None:
        self.terms, self.root = terms, root
        task = terms.task
        self.network = Network.build(task, terms.spec, catalogue, torch.device("cpu"))
        if task.rounds <= (stages := len(self.network.stages)):
            raise SettingError(
                f"rounds={task.rounds} leaves no round for training: model={task.model.name} first calibrates for "
                f"{stages}. Set rounds={stages + 1} or more."
            )
        self.aggregator = Aggregator(task.strategy, catalogue.find("strategy", task.strategy.name))
        self._calibrator = self.aggregator
        if self.aggregator.needs & {"probe", "root"} and task.strategy.name != "guarded":
            self._calibrator = Aggregator(Strategy(name="guarded"), guarded)
        self._averaged = max(1, round(task.train.average * (task.rounds - stages)))

    @cached_property
    def _bench(self) -> Bench:
        return Bench(self.network)

    def layout(self, round_: int) -> Layout:
        return self.network.layout(round_)

    def aggregator_for(self, round_: int) -> Aggregator:
        """Calibration rounds carry statistics, not models, so there `guarded` stands in for a rule that runs models."""
        return self._calibrator if self.network.calibrating(round_) else self.aggregator

    @property
    def carries_state(self) -> bool:
        """Whether a round depends on more of the past than its parent model."""
        return self._averaged > 1 or bool(self.aggregator.needs & {"memory", "evidence"})

    def __call__(
        self,
        round_: int,
        parent: State,
        carried: State,
        sites: Sequence[str],
        updates: Tensor,
        f: int,
        randomness: bytes,
        settle: Settle,
    ) -> Step:
        """Apply the rule to the admitted `updates`, which may be overwritten."""
        measurements: list[str] = []

        def recording(values: Tensor, scale: Tensor) -> Tensor:
            settled = settle(values, scale)
            measurements.append(pack_measurement(settled))
            return settled

        layout, training = self.layout(round_), not self.network.calibrating(round_)
        aggregator = self.aggregator_for(round_)
        sizes = torch.tensor([self.terms.members[site].units for site in sites], dtype=torch.float64)
        # A large site takes more steps, and under DP a small one adds more noise.
        ratios = sizes / sizes.median()
        allowance = ratios.sqrt().maximum(1 / ratios if self.terms.task.privacy.name == "record" else ratios**0)
        situation = Situation(
            sites,
            f,
            randomness,
            carried,
            recording,
            sizes,
            lambda: layout.flatten(parent),
            Probe(self._bench, parent) if training and "probe" in aggregator.needs else None,
            self.root(parent, randomness) if training and self.root and "root" in aggregator.needs else None,
            allowance,
        )
        aggregate, carried = aggregator(updates, situation)
        model = layout.add(parent, aggregate.update)
        if training:
            model = self._average(round_, layout, model, carried)
        else:
            carried.pop("memory", None)
        settings = aggregator.settings
        rule = RuleRecord(
            name=settings.name,
            f=f,
            before=settings.before,
            options=settings.options,
            variant=aggregate.variant,
            measurements=tuple(measurements),
        )
        return Step(model, carried, aggregate, rule)

    def _average(self, round_: int, layout: Layout, model: State, carried: State) -> State:
        """The last model is the mean of those of the last `train.average` of the rounds, which has less noise."""
        remaining = self.terms.task.rounds - round_
        if self._averaged == 1 or remaining >= self._averaged:
            return model
        flat = layout.flatten(model)
        carried["average"] = carried.get("average", flat).lerp(flat, 1 / (self._averaged - remaining))
        return model if remaining else layout.add(model, carried["average"] - flat)
