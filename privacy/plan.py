"""One plan gives the sampler, the optimiser and the accountant their rate, noise and steps."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from ..conf.schema import Privacy, Task, Train
from ..core.errors import SettingError
from .accounting import Release, best_order, epsilon, epsilon_at, least_sigma


@dataclass(frozen=True)
class Budget:
    """The most that a site will ever spend, and the Rényi order at which its runs are composed."""

    epsilon: float
    delta: float
    order: float


@dataclass(frozen=True)
class Plan:
    """What one site releases in a run. It depends only on public values."""

    privacy: Privacy
    statistics: Release
    """The release of a calibration round."""
    training: Release
    """The release of a training round."""
    stages: int
    rounds: int

    @property
    def releases(self) -> list[Release]:
        """Everything, for a site that is asked in every round."""
        rounds = self.rounds - self.stages
        return [
            replace(self.statistics, steps=self.stages),
            replace(self.training, steps=self.training.steps * rounds),
        ]

    @property
    def epsilon(self) -> float:
        return epsilon(self.releases, self.privacy.delta)

    @property
    def order(self) -> float:
        return best_order(self.releases, self.privacy.delta)

    def step_noise(self, units: int) -> float:
        """The deviation of the noise in each coordinate of one DP-SGD step's gradient."""
        return self.training.sigma * self.privacy.clip / (self.training.rate * units)

    def recipe(self, train: Train, units: int) -> Train:
        """`train`, its learning rate lowered until a weight's noise over the run is within `noise_limit`."""
        if train.noise_limit is None or train.optimizer != "sgd" or self.privacy.name != "record":
            return train
        walk = self.step_noise(units) * math.sqrt(self.releases[1].steps) / (1 - train.momentum)
        return train.model_copy(update={"lr": min(train.lr, train.noise_limit / walk)})


def make_plan(task: Task, units: int, stages: int, budget: Budget | None = None) -> Plan:
    """The least noise that keeps a site of `units` records or patients within the task's ε, and `budget`."""
    batches = -(-units // task.train.batch_size)
    return _plan(task.privacy, task.rounds, stages, batches, task.train.epochs, budget)


@lru_cache(maxsize=4096)
def _plan(privacy: Privacy, rounds: int, stages: int, batches: int, epochs: int, budget: Budget | None) -> Plan:
    def solve(releases: Callable[[float], Sequence[Release]], limit: Budget | None = None) -> float:
        if limit is None:
            sigma = least_sigma(lambda s: epsilon(releases(s), privacy.delta), privacy.epsilon)
        else:
            sigma = least_sigma(lambda s: epsilon_at(releases(s), limit.delta, limit.order), limit.epsilon)
        if math.isinf(sigma):
            raise SettingError(
                f"privacy.epsilon={privacy.epsilon:g} cannot be reached at privacy.delta={privacy.delta:g}. "
                "Raise one of them."
            )
        return sigma

    if budget is not None:
        free = _plan(privacy, rounds, stages, batches, epochs, None)
        if epsilon_at(free.releases, budget.delta, budget.order) <= budget.epsilon:
            return free

        def scaled(factor: float) -> Plan:
            parts = [replace(part, sigma=part.sigma * factor) for part in (free.statistics, free.training)]
            return Plan(privacy, parts[0], parts[1], stages, rounds)

        return scaled(max(1.0, solve(lambda factor: scaled(factor).releases, budget)))

    whole = solve(lambda sigma: [Release(sigma, 1.0, 1)])
    statistics = Release(whole * math.sqrt(max(stages, 1) / privacy.statistics_share), 1.0, 1)
    rate, steps = (1 / batches, batches * epochs) if privacy.name == "record" else (1.0, 1)

    def with_sigma(sigma: float) -> Plan:
        return Plan(privacy, statistics, Release(sigma, rate, steps), stages, rounds)

    return with_sigma(solve(lambda sigma: with_sigma(sigma).releases))


def feddpa_plan(task: Task, units: int, stages: int, sites: int) -> Plan:
    """The noise of FedDPA's code, accounted as what it is. Its `epsilon` is far above the nominal one.

    That code sizes σ for sampled steps on records, then adds σC/√K to whole, unsampled, visible updates.
    """
    nominal = task.model_copy(update={"privacy": task.privacy.model_copy(update={"name": "record"})})
    sigma = make_plan(nominal, units, 0).training.sigma
    release = Release(sigma / math.sqrt(sites) / 2, 1.0, 1)
    return Plan(task.privacy, release, release, stages, task.rounds)
