"""The result of an audit."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass
class Findings:
    rounds: int = 0
    """The last round on the chain."""
    replayed: int = 0
    """Rounds whose model was recomputed from the signed updates."""
    head: str | None = None
    chain_id: int | None = None
    contract: str | None = None
    coordinator: str | None = None
    epsilon: float | None = None
    failed_round: int | None = None
    """The first bad round. None if nothing failed, or if the fault is not in one round."""
    failure: str | None = None
    unchecked: dict[str, list[int]] = field(default_factory=dict)
    """What could not be checked, and in which rounds."""
    absent: dict[str, dict[str, list[int]]] = field(default_factory=dict)
    """For `silent`, `declined` and `refused`: the rounds of each site."""
    roster_changes: list[str] = field(default_factory=list)

    def skip(self, what: str, round_: int | None = None) -> None:
        self.unchecked.setdefault(what, []).extend([] if round_ is None else [round_])

    @property
    def verdict(self) -> Literal["verified", "failed", "partial"]:
        return "failed" if self.failure else "partial" if self.unchecked else "verified"

    @property
    def exit_code(self) -> int:
        return {"verified": 0, "failed": 1, "partial": 3}[self.verdict]
