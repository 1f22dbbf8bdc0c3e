"""What a site has spent on one data set, and what it allows."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

from ..conf.schema import Delta, Epsilon, Section
from ..core.errors import DeclinedError
from .accounting import Release, epsilon, epsilon_at
from .plan import Budget


class Policy(Section):
    """A site's own limits, over all runs. They outrank whatever a coordinator asks."""

    epsilon: Epsilon = 8.0
    delta: Delta = 1e-5
    unit: Literal["record", "client", "none"] = "record"
    """The kind of privacy that a run must use. `none` sets no limit at all."""


class Account(Section):
    """Every release so far, by run."""

    format: Literal[1] = 1
    unit: Literal["record", "client"] | None = None
    order: float | None = None
    """Fixed before the first release. Runs chosen adaptively compose at a fixed order (Feldman and Zrnic, 2021)."""
    runs: dict[str, tuple[Release, ...]] = {}
    unprotected: bool = False
    """Whether anything has left that the releases above do not cover."""

    def spent_in(self, run: str, delta: float) -> float:
        return epsilon(self.runs.get(run, ()), delta)

    def spent(self, delta: float) -> float:
        """The ε of all runs together."""
        if self.unprotected:
            return float("inf")
        releases = _merged(release for run in self.runs.values() for release in run)
        return 0.0 if self.order is None else epsilon_at(releases, delta, self.order)

    def charged(self, run: str, release: Release, unit: Literal["record", "client"], order: float) -> Account:
        """This account with one more release."""
        return Account(
            unit=unit,
            order=self.order or order,
            runs={**self.runs, run: _merged([*self.runs.get(run, ()), release])},
            unprotected=self.unprotected or self.unit not in (None, unit),
        )

    def require_within(self, budget: Budget) -> None:
        if not self.spent(budget.delta) <= budget.epsilon:
            raise DeclinedError(f"its privacy budget (ε = {budget.epsilon:g}) does not cover another round")


def _merged(releases: Iterable[Release]) -> tuple[Release, ...]:
    steps: dict[Release, int] = {}
    for release in releases:
        kind = replace(release, steps=0)
        steps[kind] = steps.get(kind, 0) + release.steps
    return tuple(replace(kind, steps=count) for kind, count in steps.items())
