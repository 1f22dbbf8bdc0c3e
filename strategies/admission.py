"""The checks that a signed update passes before a rule sees it. An auditor repeats them."""

from dataclasses import dataclass

from flwr.app import Message
from torch import Tensor

from ..core.errors import DeclinedError, RefusedError
from ..core.layout import Layout
from ..ledger.cid import cid_of
from ..ledger.manifest import Terms
from ..ledger.signing import Domain, signer_of
from .wire import Claim, header, payload


@dataclass(frozen=True)
class Signed:
    """An update that its site has provably sent for this round."""

    update: bytes
    digest: str
    signature: str
    epsilon: float | None


@dataclass(frozen=True)
class Gate:
    """One round's conditions. Every check raises `RefusedError`."""

    terms: Terms
    domain: Domain
    round: int
    parent: str

    def open(self, site: str, reply: Message, layout: Layout) -> Signed:
        """The signed update in a reply. Raises `DeclinedError` if the site chose to send none."""
        if reply.has_error():
            raise RefusedError("the site reported an error")
        claim = header(reply.content, Claim)
        if claim.signature is None:
            raise DeclinedError("".join(filter(str.isprintable, claim.declined or "")))
        if set(reply.content) != {"header", "payload"}:
            raise RefusedError("the reply holds something other than one header and one update")
        if claim.round != self.round:
            raise RefusedError(f"the reply is for round {claim.round}")
        update = payload(reply.content)
        if len(update) > 2 * (len(layout.header) + 4 * layout.size):
            raise RefusedError(f"the update is oversized: {len(update)} bytes")
        digest = cid_of(update)
        self.check_signature(site, digest, claim.signature, claim.epsilon)
        return Signed(update, digest, claim.signature, claim.epsilon)

    def check_signature(self, site: str, digest: str, signature: str, epsilon: float | None) -> None:
        if epsilon is not None and round(epsilon * 1e6) / 1e6 != epsilon:
            raise RefusedError("the signature cannot cover ε, which is not in whole millionths")
        statement = self.domain.update(self.round, self.parent, digest, epsilon)
        if signer_of(statement, signature) != self.terms.members[site].address:
            raise RefusedError("the signature is not the site's, for this update, round, parent model and contract")

    def check_epsilon(self, epsilon: float | None, before: float) -> None:
        """`before` is the ε that the site signed last."""
        privacy = self.terms.task.privacy
        if (epsilon is None) != (privacy.name == "none"):
            raise RefusedError(f"the signed ε does not fit privacy={privacy.name}")
        if epsilon is not None and epsilon < before:
            raise RefusedError(f"the signed ε fell from {before:g} to {epsilon:g}")
        if epsilon is not None and privacy.noise == "accounted" and epsilon > privacy.epsilon:
            raise RefusedError(f"the signed ε, {epsilon:g}, is above the run's {privacy.epsilon:g}")

    def admit(self, signed: Signed, before: float, layout: Layout, out: Tensor) -> None:
        self.check_epsilon(signed.epsilon, before)
        layout.unpack(signed.update, out)
