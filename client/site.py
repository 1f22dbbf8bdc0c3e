"""One hospital: it checks each request, trains, charges its account and signs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from ..conf.schema import Spec
from ..core.errors import DeclinedError
from ..core.layout import State, decode, encode
from ..core.randomness import Stream
from ..data.augment import with_views
from ..data.records import Records
from ..ledger.cid import cid_of
from ..ledger.signing import Domain, Signer, rounded_up
from ..privacy.account import Account, Policy
from ..privacy.plan import Budget, Plan
from ..strategies.wire import Claim, Greeting, Introduction, Request
from .attacker import Attacker
from .budgeting import site_plan
from .finishing import write_results
from .scrutiny import Checked, Progress, Trust, scrutinise
from .training import Lesson
from .vault import ACCOUNT, Documents, Vault
from .wiretap import Wiretap
from .workshop import Workshops

_decoded = lru_cache(1)(decode)


@dataclass
class Site:
    """Holds nothing that matters in memory, so any process can serve any request."""

    name: str
    signer: Signer
    vault: Vault
    spec: Spec
    records: Records
    held_out: Records
    trust: Trust
    policy: Policy
    workshops: Workshops
    attacker: Attacker | None = None
    wiretap: Wiretap | None = None
    noise: Callable[[], Stream] = Stream.secret
    """Where DP randomness comes from. Only tests replace it: no setting can."""
    _features: dict[Domain, Records] = field(default_factory=dict)

    def results(self, domain: Domain) -> Path:
        """The folder of this site's personal model and scores for one run."""
        return self.vault.folder / "runs" / str(domain)

    def introduce(self, greeting: Greeting, node: int) -> Introduction:
        return Introduction(site=self.name, signature=self.signer.sign(greeting.domain.hello(node)))

    def train(self, request: Request) -> tuple[Claim, bytes] | None:
        """The signed update, which is on disk with its charge before this returns. None is an attacker's silence."""
        with self.vault.transaction() as documents:
            checked = self._check(request, documents)
            run, progress, account = str(checked.domain), checked.progress, documents.account()
            if checked.round > checked.terms.task.rounds:
                raise DeclinedError("the run has had all the rounds that its terms allow")
            if progress.claim and progress.claim.round == checked.round and (sent := documents.get(f"{run}/update")):
                self._tap(checked, sent)
                return progress.claim, sent
            personal = self._personal(documents, run)
            lesson, budget = self._lesson(request, checked, account)
            if self.attacker and self.attacker.acts_in(checked.round):
                update = self.attacker.update(lesson, checked.terms, self.records, self._features_for(checked, lesson))
                if update is None:
                    documents.put({f"{run}/progress": progress.model_dump_json().encode()})
                    return None
                account = account.model_copy(update={"unprotected": True})
            else:
                account = self._charged(account, run, lesson, budget)
                vector, personal = lesson.release(self._features_for(checked, lesson), personal)
                update = lesson.workshop.network.layout(checked.round).pack(vector)
                self._tap(checked, update)
            spent = rounded_up(account.spent_in(run, lesson.plan.privacy.delta)) if lesson.plan else None
            digest = cid_of(update)
            signature = self.signer.sign(checked.domain.update(checked.round, checked.parent, digest, spent))
            claim = Claim(round=checked.round, epsilon=spent, signature=signature)
            documents.put(
                {
                    ACCOUNT: account.model_dump_json().encode(),
                    f"{run}/progress": progress.model_copy(update={"claim": claim, "digest": digest})
                    .model_dump_json()
                    .encode(),
                    f"{run}/personal": encode(personal) if personal else b"",
                    # Without noise or personal state, training again gives the same bytes.
                    f"{run}/update": update if lesson.plan or personal else b"",
                }
            )
        return claim, update

    def finish(self, request: Request) -> None:
        """Keep the final head, and make the personal model."""
        with self.vault.transaction() as documents:
            checked = self._check(request, documents)
            run = str(checked.domain)
            if checked.round <= checked.terms.task.rounds:
                raise DeclinedError("the run has not reached its last round")
            documents.put({f"{run}/progress": checked.progress.model_dump_json().encode()})
            account, personal = documents.account(), self._personal(documents, run)
        if len(self.held_out) or checked.terms.task.personalization.name != "none":
            lesson, _ = self._lesson(request, checked, account)
            features = self._features_for(checked, lesson)
            write_results(self.results(checked.domain), lesson, features, self.held_out, personal)

    def _check(self, request: Request, documents: Documents) -> Checked:
        stored = documents.get(f"{request.links.domain}/progress")
        checked = scrutinise(request, self.name, self.trust, Progress.model_validate_json(stored) if stored else None)
        member = checked.terms.members.get(self.name)
        if member is None or member.address != self.signer.address:
            raise DeclinedError("it is not a member of this run")
        if checked.terms.spec != self.spec:
            raise DeclinedError("the run's description of the data is not its own schema")
        return checked

    def _personal(self, documents: Documents, run: str) -> State:
        return decode(data) if (data := documents.get(f"{run}/personal")) else {}

    def _lesson(self, request: Request, checked: Checked, account: Account) -> tuple[Lesson, Budget | None]:
        task, units = checked.terms.task, checked.terms.members[self.name].units
        workshop = self.workshops.get(task, self.spec)
        plan, budget = site_plan(checked.terms, units, len(workshop.network.stages), self.policy, account)
        stream = Stream.public(task.seed, self.name, checked.round) if plan is None else self.noise()
        return Lesson(workshop, task, checked.round, _decoded(request.model), plan, units, stream), budget

    def _charged(self, account: Account, run: str, lesson: Lesson, budget: Budget | None) -> Account:
        plan: Plan | None = lesson.plan
        if plan is None or plan.privacy.name == "none":
            return account.model_copy(update={"unprotected": True})
        release = plan.statistics if lesson.workshop.network.calibrating(lesson.round) else plan.training
        account = account.charged(run, release, plan.privacy.name, budget.order if budget else plan.order)
        if budget:
            account.require_within(budget)
        return account

    def _features_for(self, checked: Checked, lesson: Lesson) -> Records:
        """The fixed part of the model's work on the site's records, done once for each run."""
        if checked.domain not in self._features:
            network, views = lesson.workshop.network, with_views(self.records, lesson.task.train.views)
            features = Records(network.features(views.inputs), views.labels, views.patients)
            self._features = {checked.domain: features.to(network.device)}
        return self._features[checked.domain]

    def _tap(self, checked: Checked, update: bytes) -> None:
        if self.wiretap and not self.attacker:
            self.wiretap.hear(checked.round, self.name, update)
