"""The rounds of a run, from wherever its record stands."""

import logging
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from flwr.app import ArrayRecord, ConfigRecord
from flwr.serverapp import Grid

from ..core.errors import UnavailableError
from ..core.files import write_atomically
from ..core.folders import RunFolder
from ..core.results import RoundMetrics, SiteMetrics, Summary, read_metrics
from ..models.evaluation import Scores
from ..strategies import wire
from ..strategies.aggregator import quorum
from ..strategies.hook import Recorded
from ..strategies.signed import SignedStrategy
from .directory import Directory
from .evaluation import Evaluator

log = logging.getLogger(__name__)
ATTEMPTS = 3


@dataclass
class Coordinator:
    strategy: SignedStrategy
    folder: RunFolder
    deadline: float
    """The seconds that sites have to answer."""
    revocations: Sequence[Path] = ()
    """Folders in which a file named after a site takes that site off the roster before the next round."""
    evaluator: Evaluator | None = None
    goal: Evaluator | None = None
    """Inputs labelled as a simulated attacker wants them."""
    attackers: Sequence[str] = ()
    observe: Callable[[RoundMetrics], None] = lambda metrics: None

    def run(self, grid: Grid) -> Summary:
        strategy, hook, directory = self.strategy, Recorded(self.strategy), Directory(grid, self.strategy)
        self._catch_up()
        if strategy.last.manifest.round < strategy.terms.task.rounds:
            self._revoke()
            directory.refresh(asked := strategy.asked(), len(asked), self.deadline)
        for number in range(strategy.last.manifest.round + 1, strategy.terms.task.rounds + 1):
            start = time.perf_counter()
            self._round(number, grid, hook, directory)
            metrics = self._measure(start, hook)
            with self.folder.metrics.open("a") as file:
                file.write(metrics.model_dump_json() + "\n")
                file.flush()
                os.fsync(file.fileno())
            self.observe(metrics)
        enrolled = [
            member.name for member in strategy.terms.roster if member.address in strategy.ledger.history.enrolled
        ]
        directory.refresh(enrolled, quorum(len(enrolled)), self.deadline)
        list(grid.send_and_receive(strategy.requests(enrolled, wire.FINISH), timeout=self.deadline))
        write_atomically(self.folder.model, strategy.last.model)
        return self._summary()

    def _revoke(self) -> None:
        for name in sorted(path.name for folder in self.revocations for path in folder.glob("*")):
            if member := self.strategy.terms.members.get(name):
                self.strategy.ledger.revoke(member.address)

    def _round(self, number: int, grid: Grid, hook: Recorded, directory: Directory) -> None:
        strategy = self.strategy
        self._revoke()
        for attempt in range(1, ATTEMPTS + 1):
            asked = strategy.asked()
            # After a failure, the sites that are missing get one deadline to come back.
            directory.refresh(asked, quorum(len(asked)) if attempt == 1 else len(asked), self.deadline)
            messages = hook.configure_train(number, ArrayRecord(), ConfigRecord(), grid)
            try:
                hook.aggregate_train(number, grid.send_and_receive(messages, timeout=self.deadline))
                return
            except UnavailableError as error:
                # With a proposal, it was the ledger that failed. That round must be finished, not repeated.
                if attempt == ATTEMPTS or strategy.proposal is not None:
                    raise
                log.warning("%s Trying again.", error)

    def _catch_up(self) -> None:
        """Make the metrics end where the record does."""
        last = self.strategy.last.manifest.round
        rows = [row for row in read_metrics(self.folder.metrics) if row.round <= last]
        if last and (not rows or rows[-1].round < last):
            rows.append(self._measure())
        write_atomically(self.folder.metrics, "".join(row.model_dump_json() + "\n" for row in rows).encode())

    def _measure(self, start: float | None = None, hook: Recorded | None = None) -> RoundMetrics:
        strategy = self.strategy
        manifest = strategy.last.manifest
        scores = self.evaluator(strategy.model) if self.evaluator else Scores()
        return RoundMetrics(
            round=manifest.round,
            calibration=strategy.transition.network.calibrating(manifest.round),
            accuracy=scores.accuracy,
            loss=scores.loss,
            attack_success=self.goal(strategy.model).accuracy if self.goal else None,
            epsilon=strategy.standing.epsilon(),
            rejected=sum(verdict.weight == 0 for verdict in manifest.sites),
            seconds=None if start is None else time.perf_counter() - start,
            ledger_seconds=hook.seconds if hook else None,
            gas=strategy.ledger.gas if hook else None,
            artifact_bytes=manifest.model.size + sum(site.update.size for site in manifest.sites if site.update),
            sites={site.site: SiteMetrics.model_validate(site, from_attributes=True) for site in manifest.sites},
        )

    def _summary(self) -> Summary:
        history, privacy = self.strategy.ledger.history, self.strategy.terms.task.privacy
        rows = read_metrics(self.folder.metrics)
        last = rows[-1]
        return Summary(
            rounds=last.round,
            accuracy=last.accuracy,
            loss=last.loss,
            best_accuracy=max((row.accuracy for row in rows if row.accuracy is not None), default=None),
            attack_success=last.attack_success,
            epsilon=last.epsilon,
            delta=None if privacy.name == "none" else privacy.delta,
            model_cid=history.entries[-1].model,
            head=history.heads[-1].hex(),
            chain_id=history.domain.chain_id,
            contract=history.domain.contract,
            attackers=list(self.attackers),
        )
