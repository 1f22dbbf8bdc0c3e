"""The Flower strategy of a Hedgerow run: it asks enrolled sites, admits signed updates and applies the rule."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache

import torch
from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.serverapp import Grid

from ..core.errors import DeclinedError, RefusedError, UnavailableError
from ..core.layout import State, decode, encode
from ..core.memory import allocate
from ..core.randomness import derive
from ..ledger.manifest import Manifest, Status, Verdict, commitment_to
from ..ledger.standing import Standing
from ..ledger.writer import Checkpoint, Ledger
from . import wire
from .admission import Gate, Signed
from .rules.base import as_measured
from .training_only import TrainingOnly
from .transition import Step, Transition

log = logging.getLogger(__name__)
_REASONS = {"outlier": "the rule left it out", "down-weighted": "the rule gave it under half an equal share"}


@dataclass(frozen=True)
class Absence:
    """Why a site that was asked is not among the admitted."""

    status: Status
    reason: str
    signed: Signed | None = None


class SignedStrategy(TrainingOnly):
    """Each round leaves a `proposal`, which counts only once the ledger hook has recorded it."""

    def __init__(self, transition: Transition, ledger: Ledger, secret: bytes) -> None:
        self.transition, self.terms, self.ledger = transition, transition.terms, ledger
        self._secret = secret
        self._terms_bytes = self.terms.encode()
        self._manifest_bytes = lru_cache(64)(ledger.manifest_bytes)
        self._buffer = lru_cache(1)(allocate)  # Fresh memory for each round's updates costs more than copying them.
        self.standing = Standing(self.terms)
        self.nodes: dict[str, int] = {}
        """The Flower node of each site that has introduced itself."""
        self.proposal: Checkpoint | None = None
        self.computing_seconds = 0.0
        """The part of the last round that would be spent without a record too: reading updates, and the rule."""
        last = ledger.resume() or self._begin()
        for number in range(1, last.manifest.round):
            self.standing.add(Manifest.decode(ledger.manifest_bytes(number)))
        self.accept(last)

    def _randomness(self, round_: int) -> bytes:
        return derive(self._secret, round_)

    def _manifest(self, round_: int, parent: str | None, model: bytes, **more: object) -> Manifest:
        fields = {
            "round": round_,
            "previous": self.ledger.history.heads[-1].hex(),
            "parent": parent,
            "model": self.ledger.describe(model),
            "randomness": self._randomness(round_).hex(),
            "commitment": commitment_to(self._randomness(round_ + 1)),
        }
        return Manifest.model_validate(fields | more)

    def _begin(self) -> Checkpoint:
        self.ledger.enrol(member.address for member in self.terms.roster)
        model = encode(self.transition.network.state())
        first = Checkpoint(self._manifest(0, None, model, terms=self.terms), model, encode({}))
        self.ledger.commit(first)
        return first

    def accept(self, checkpoint: Checkpoint) -> None:
        """Move on to a round that the contract now holds."""
        self.last = checkpoint
        self.model: State = decode(checkpoint.model)
        self.carried: State = decode(checkpoint.carried)
        self.standing.add(checkpoint.manifest)
        self.proposal = None

    def asked(self) -> list[str]:
        """The sites of the coming round."""
        return self.terms.asked(self.ledger.history.enrolled, self.last.manifest.randomness)

    def requests(self, sites: Iterable[str], kind: str) -> list[Message]:
        """The present model, with what each site needs in order to check it."""
        history, last = self.ledger.history, self.last.manifest.round
        signature = self.ledger.signer.sign(history.domain.head(last, history.heads[-1], history.config_digest))

        @cache
        def content(first: int, *asked: int) -> RecordDict:
            """Sites with the same past share one record, so Flower hashes the model once."""
            links = wire.Links(
                chain_id=history.domain.chain_id,
                contract=history.domain.contract,
                first=first,
                base=history.heads[first].hex(),
                entries=tuple(history.entries[first:]),
                signature=signature,
            )
            manifests = [self._manifest_bytes(number) for number in sorted({*asked, last})]
            return wire.Request(links, self._terms_bytes, manifests, self.last.model).content()

        listed, asked = self.standing.listed, self.standing.asked
        return [
            Message(content(listed[site], *asked[site]), self.nodes[site], kind, group_id=str(last + 1))
            for site in sites
            if site in self.nodes
        ]

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        return self.requests(self.asked(), wire.TRAIN)

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        """Raises `UnavailableError`, having changed nothing, if too few replies are valid."""
        asked, parent = self.asked(), self.last.manifest.model.digest
        gate = Gate(self.terms, self.ledger.history.domain, server_round, parent)
        self.computing_seconds = 0.0
        by_node = defaultdict(list)
        for reply in replies:
            by_node[reply.metadata.src_node_id].append(reply)
        updates = self._buffer(len(asked), self.transition.layout(server_round).size)
        admitted: dict[str, Signed] = {}
        absent: dict[str, Absence] = {}
        for site in asked:
            outcome = self._admit(gate, site, by_node[self.nodes.get(site, -1)], updates[len(admitted)])
            if isinstance(outcome, Signed):
                admitted[site] = outcome
            else:
                absent[site] = outcome
        try:
            f = self.transition.aggregator.round_f(len(asked), len(admitted))
        except UnavailableError as error:
            causes = "; ".join(f"{site} {why.status}: {why.reason}" for site, why in list(absent.items())[:5])
            raise UnavailableError(f"Round {server_round} has no quorum: {error} ({causes}).") from None
        randomness, rows = self._randomness(server_round), updates[: len(admitted)]
        with self._computing():
            sites = list(admitted)
            step = self.transition(server_round, self.model, self.carried, sites, rows, f, randomness, as_measured)
            model = encode(step.model)
        manifest = self._manifest(
            server_round, parent, model, rule=step.rule, sites=self._verdicts(step, admitted, absent)
        )
        self.proposal = Checkpoint(manifest, model, encode(step.carried))
        return wire.blob(model), MetricRecord({"admitted": len(admitted), "f": f})

    @contextmanager
    def _computing(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.computing_seconds += time.perf_counter() - start

    def _admit(self, gate: Gate, site: str, replies: list[Message], out: torch.Tensor) -> Signed | Absence:
        if all(reply.has_content() and not reply.content for reply in replies):
            return Absence("silent", "no update before the deadline")
        if len(replies) > 1:
            return Absence("refused", "the site sent more than one reply")
        signed, layout = None, self.transition.layout(gate.round)
        try:
            signed = gate.open(site, replies[0], layout)
            with self._computing():
                gate.admit(signed, self.standing.signed[site], layout, out)
        except DeclinedError as error:
            return Absence("declined", str(error))
        except RefusedError as error:
            return Absence("refused", str(error), signed)
        return signed

    def _verdicts(self, step: Step, admitted: dict[str, Signed], absent: dict[str, Absence]) -> list[Verdict]:
        """A refused update that was signed is kept too, so that an auditor can confirm the refusal."""
        fields: dict[str, dict[str, object]] = {
            site: {"site": site, "status": status, "reason": _REASONS.get(status, ""), "score": score, "weight": weight}
            for site, (status, score, weight) in zip(admitted, step.verdicts(), strict=True)
        }
        fields |= {site: {"site": site, "status": why.status, "reason": why.reason} for site, why in absent.items()}
        proofs = admitted | {site: why.signed for site, why in absent.items() if why.signed}
        kept = self.ledger.keep_updates([(signed.update, signed.digest) for signed in proofs.values()])
        for (site, signed), update in zip(proofs.items(), kept, strict=True):
            fields[site] |= {"update": update, "signature": signed.signature, "epsilon": signed.epsilon}
        return [Verdict.model_validate(fields[site]) for site in sorted(fields)]

    def summary(self) -> None:
        log.info("%s over %d sites", self.terms.task.strategy.name, len(self.terms.roster))
