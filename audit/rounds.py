"""Checks each round of a record in turn, holding one round in memory."""

import torch

from ..core.catalogue import Catalogue
from ..core.errors import RecordError, RefusedError, SettingError, UnavailableError
from ..core.layout import State, decode
from ..ledger.manifest import ADMITTED, Manifest, Terms, Verdict, commitment_to
from ..ledger.reader import Record
from ..ledger.standing import Standing
from ..strategies.admission import Gate, Signed
from ..strategies.transition import Step, Transition
from .findings import Findings
from .tolerance import Replayed, close, require_same_model, tensors_of


def check_links(record: Record, number: int, manifest: Manifest, previous: Manifest | None) -> None:
    """The manifest belongs at this place in this contract's chain."""
    if manifest.round != number:
        raise RecordError(f"the manifest is that of round {manifest.round}")
    if manifest.previous != record.history.heads[number].hex():
        raise RecordError("the manifest belongs to another contract or another history")
    if manifest.model.cid != record.history.entries[number].model:
        raise RecordError("the model on the chain is not the one in the manifest")
    if manifest.parent != (previous and previous.model.digest):
        raise RecordError("the parent is not the model of the round before")


class Replay:
    """Raises `RecordError` at the first thing that is false. What it cannot check goes into `findings`."""

    def __init__(self, record: Record, terms: Terms, catalogue: Catalogue, findings: Findings) -> None:
        self._record, self._terms, self._findings = record, terms, findings
        self.standing = Standing(terms)
        self._names = {member.address: member.name for member in terms.roster}
        self._enrolled: set[str] = set()
        self._model: State | None = None
        self._carried: State | None = {}
        self._transition: Transition | None = None
        try:
            self._transition = Transition(terms, catalogue)
        except SettingError as error:
            findings.skip(f"the rule and the model: {error} Supply your own copy with --parts FOLDER")
        self._tensors = self._transition and tensors_of(self._transition.network.state())

    def check(self, manifest: Manifest, previous: Manifest | None) -> None:
        number = manifest.round
        self.follow_roster(number)
        if number > self._terms.task.rounds:
            raise RecordError(f"the terms allow only {self._terms.task.rounds} rounds")
        data = self._record.fetch(manifest.model)
        parent, self._model = self._model, None if data is None else decode(data)
        if data is None:
            self._findings.skip("models that the store does not hold", number)
        self._check_tensors()
        if previous is None:
            if manifest.rule or manifest.sites:
                raise RecordError("the initial model comes with a rule or with updates")
            return
        if manifest.terms is not None or manifest.rule is None:
            raise RecordError("the manifest has new terms, or no rule")
        if commitment_to(bytes.fromhex(manifest.randomness)) != previous.commitment:
            raise RecordError("the randomness is not the one committed to in the round before")
        if [verdict.site for verdict in manifest.sites] != self._terms.asked(self._enrolled, previous.randomness):
            raise RecordError("the sites listed are not the enrolled sites that this round had to ask")
        gate = Gate(self._terms, self._record.history.domain, number, previous.model.digest)
        for verdict in manifest.sites:
            self._check_signed(gate, verdict)
        self._replay(manifest, gate, parent)
        self.standing.add(manifest)

    def follow_roster(self, number: int) -> None:
        """Apply the enrolments and revocations that came just before round `number`."""
        names = self._names
        for address, enrolled in self._record.history.changes.get(number, ()):
            if address not in names:
                raise RecordError(f"{address} was enrolled, and it is not a member under the terms")
            (self._enrolled.add if enrolled else self._enrolled.discard)(address)
            if number:
                change = "enrolled" if enrolled else "revoked"
                self._findings.roster_changes.append(f"{names[address]} {change} before round {number}")
        if number == 0 and len(self._enrolled) != len(self._terms.roster):
            raise RecordError("not every member under the terms was enrolled")

    def _check_tensors(self) -> None:
        """The initial weights are not compared with the seed's, as initialisation differs between torch versions."""
        if self._tensors is not None and self._model is not None and tensors_of(self._model) != self._tensors:
            raise RecordError(f"the model does not have the tensors of model={self._terms.task.model.name}")

    def _check_signed(self, gate: Gate, verdict: Verdict) -> None:
        admitted = verdict.status in ADMITTED
        if not admitted:
            self._findings.absent.setdefault(verdict.status, {}).setdefault(verdict.site, []).append(gate.round)
            if verdict.weight or (verdict.status != "refused" and verdict.update):
                raise RecordError(f"{verdict.site} is listed as {verdict.status}, yet it has an update or a weight")
        if verdict.update is None or verdict.signature is None:
            if admitted or verdict.update:
                raise RecordError(f"{verdict.site} is listed as {verdict.status} without a signed update")
            return
        if verdict.update.cid is None and self._terms.keep == "all":
            raise RecordError(f"the update of {verdict.site} was not kept, though the terms say to keep all")
        try:
            gate.check_signature(verdict.site, verdict.update.digest, verdict.signature, verdict.epsilon)
            if admitted:
                gate.check_epsilon(verdict.epsilon, self.standing.signed[verdict.site])
        except RefusedError as error:
            raise RecordError(f"{verdict.site}: {error}") from None

    def _replay(self, manifest: Manifest, gate: Gate, parent: State | None) -> None:
        transition, number, carried = self._transition, manifest.round, self._carried
        if transition is None or manifest.rule is None:
            return
        updates = self._updates(manifest, gate, transition)
        admitted = [verdict for verdict in manifest.sites if verdict.status in ADMITTED]
        try:
            f = transition.aggregator.round_f(len(manifest.sites), len(admitted))
        except (UnavailableError, SettingError) as error:
            raise RecordError(f"the round had no quorum: {error}") from None
        declared = transition.aggregator_for(number)
        rule, settings = manifest.rule, declared.settings
        if (rule.name, rule.before, rule.options) != (settings.name, settings.before, settings.options):
            raise RecordError(f"the rule recorded, {rule.name}, or its options, are not those of the terms")
        if rule.f != f:
            raise RecordError(f"the rule ran with f = {rule.f}, and the terms give f = {f}")
        if transition.carries_state or declared.needs & {"memory", "evidence"}:
            self._carried = None
        if updates is None:
            self._findings.skip("the rule, since the store does not hold the updates", number)
        elif "root" in declared.needs:
            self._findings.skip(f"the rule, since {rule.name} needs the coordinator's private data", number)
        elif parent is None or self._model is None or carried is None:
            self._findings.skip("the rule, since a model or an earlier round that it builds on is missing", number)
        else:
            typical = float(updates.norm(dim=1).median()) / updates.shape[1] ** 0.5
            sites, randomness = [verdict.site for verdict in admitted], bytes.fromhex(manifest.randomness)
            step = transition(number, parent, carried, sites, updates, f, randomness, Replayed(rule.measurements))
            if step.rule != rule:
                raise RecordError("the recorded variant or measurements are not the rule's")
            _require_same_verdicts(admitted, step)
            require_same_model(self._model, step.model, parent, transition.layout(number), typical)
            self._carried = step.carried
            self._findings.replayed += 1

    def _updates(self, manifest: Manifest, gate: Gate, transition: Transition) -> torch.Tensor | None:
        """The admitted updates, or None if any is not kept. Each kept one must get the verdict of admission again."""
        layout = transition.layout(manifest.round)
        updates, count, complete = torch.empty(len(manifest.sites), layout.size), 0, True
        for verdict in manifest.sites:
            admitted = verdict.status in ADMITTED
            if verdict.update is None or (data := self._record.fetch(verdict.update)) is None:
                complete = complete and not admitted
                if verdict.update and not admitted:
                    self._findings.skip("refusals of updates that the store does not hold", manifest.round)
                continue
            signed = Signed(data, verdict.update.digest, verdict.signature or "", verdict.epsilon)
            try:
                gate.admit(signed, self.standing.signed[verdict.site], layout, updates[count])
            except RefusedError as error:
                if admitted:
                    raise RecordError(f"{verdict.site} was admitted, but {error}") from None
            else:
                if not admitted:
                    raise RecordError(f"{verdict.site} is listed as refused, but its signed update is valid")
                count += 1
        return updates[:count] if complete else None


def _require_same_verdicts(admitted: list[Verdict], step: Step) -> None:
    for verdict, (status, score, weight) in zip(admitted, step.verdicts(), strict=True):
        on_the_line = close(weight, 0.5 / len(admitted)) and verdict.status != "outlier"
        if (verdict.status != status and not on_the_line) or not close(verdict.weight, weight):
            raise RecordError(
                f"{verdict.site} is listed as {verdict.status} with weight {verdict.weight:.4g}, and the rule "
                f"makes it {status} with weight {weight:.4g}"
            )
        if not close(verdict.score, score):
            raise RecordError(f"{verdict.site} is listed with score {verdict.score}, and the rule gives {score}")
