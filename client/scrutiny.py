"""What a site checks before it believes a request."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Literal

from ..conf.schema import Section
from ..core.errors import DeclinedError, RecordError
from ..ledger.cid import cid_of
from ..ledger.contract import Contract
from ..ledger.links import Entry, first_head, next_head
from ..ledger.manifest import ADMITTED, Manifest, Terms
from ..ledger.node import Node
from ..ledger.sealing import stored_cid
from ..ledger.signing import Domain, signer_of
from ..strategies.wire import Claim, Request

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trust:
    """What the site's operator agreed to. None of it comes from the network."""

    coordinator: str
    roster: frozenset[str]
    """The addresses of the consortium's sites. A run may use some of them, and no others."""
    key: bytes | None = None
    """The consortium's key, if artifacts are encrypted."""
    on_chain: Callable[[Domain], tuple[str, bytes]] | None = None
    """Reads a contract's coordinator and head through the site's own RPC URL."""


def reading_from(node: Node) -> Callable[[Domain], tuple[str, bytes]]:
    """`Trust.on_chain` for a site that has a node of its own to ask."""

    def read(domain: Domain) -> tuple[str, bytes]:
        if node.chain_id != domain.chain_id:
            raise DeclinedError("the run is not on the chain that it agreed to")
        contract = Contract(node, domain.contract)
        try:
            return contract.coordinator(), contract.read("head")
        except RecordError:
            raise DeclinedError("the chain does not have Hedgerow's contract at the run's address") from None

    return read


class Progress(Section):
    """A site's place in one run."""

    format: Literal[1] = 1
    terms: str
    seen: int
    head: str
    """The head after round `seen`. `hedgerow verify --expect` takes it."""
    claim: Claim | None = None
    digest: str | None = None
    """The digest of the update that `claim` is about."""
    unlisted: tuple[int, ...] = ()
    """Rounds in which the site sent an update that the record does not show as admitted."""


@dataclass(frozen=True)
class Checked:
    terms: Terms
    domain: Domain
    parent: str
    progress: Progress

    @property
    def round(self) -> int:
        """The coming round."""
        return self.progress.seen + 1


# Simulated sites share a process, and each is sent the same documents.
_signer_of = lru_cache(4)(signer_of)
_head_statement = lru_cache(4)(Domain.head)
_model_cids = lru_cache(1)(lambda model, key: (digest := cid_of(model), stored_cid(model, digest, key)))
_next_head = lru_cache(4096)(next_head)


@lru_cache(4)
def _terms(data: bytes, roster: frozenset[str]) -> Terms:
    terms = Terms.decode(data)
    if not roster.issuperset(member.address for member in terms.roster):
        raise DeclinedError("the run has a site that is not on the roster that it agreed to")
    return terms


@lru_cache(64)
def _manifest(data: bytes, key: bytes | None) -> tuple[Manifest, str]:
    return Manifest.decode(data), stored_cid(data, cid_of(data), key)


def scrutinise(request: Request, site: str, trust: Trust, known: Progress | None) -> Checked:
    """Raises `DeclinedError` unless the request continues the one history that this site has seen."""
    try:
        terms = _terms(request.terms, trust.roster)
        listed = [_manifest(data, trust.key) for data in request.manifests]
    except RecordError:
        raise DeclinedError("the terms or a manifest are malformed") from None
    links, domain = request.links, request.links.domain
    entries = [Entry(*entry) for entry in links.entries]
    heads = list(accumulate(entries, _next_head, initial=bytes.fromhex(links.base)))
    if _signer_of(_head_statement(domain, links.last, heads[-1], terms.digest), links.signature) != trust.coordinator:
        raise DeclinedError("the ledger entry is not signed by the coordinator that it agreed to")
    seen, head = (known.seen, bytes.fromhex(known.head)) if known else (-1, first_head(domain, terms.digest))
    if not links.first - 1 <= seen <= links.last or heads[seen + 1 - links.first] != head:
        raise DeclinedError("the ledger entry does not continue the history that it has seen")
    if known and known.terms != terms.digest.hex():
        raise DeclinedError("the terms have changed since the run began")
    manifests = {}
    for manifest, cid in listed:
        if not links.first <= manifest.round <= links.last or entries[manifest.round - links.first].manifest != cid:
            raise DeclinedError("a manifest is not the one in its ledger entry, or the consortium's key differs")
        manifests[manifest.round] = manifest
    digest, cid = _model_cids(request.model, trust.key)
    if links.last not in manifests or (manifests[links.last].model.digest, entries[-1].model) != (digest, cid):
        raise DeclinedError("the model is not the one in the ledger entry")
    if trust.on_chain and trust.on_chain(domain) != (trust.coordinator, heads[-1]):
        raise DeclinedError("the contract does not hold the ledger entry that it was shown")
    progress = known or Progress(terms=terms.digest.hex(), seen=0, head="")
    if progress.claim and seen < progress.claim.round <= links.last:
        progress = _check_listing(progress, progress.claim.round, manifests, site)
    return Checked(terms, domain, digest, progress.model_copy(update={"seen": links.last, "head": heads[-1].hex()}))


def _check_listing(progress: Progress, round_: int, manifests: dict[int, Manifest], site: str) -> Progress:
    verdict = manifests[round_].verdicts.get(site) if round_ in manifests else None
    if verdict is None or (
        verdict.status in ADMITTED and (verdict.update and verdict.update.digest) != progress.digest
    ):
        raise DeclinedError(f"its update of round {round_} is not listed in that round's manifest")
    if verdict.status in ADMITTED:
        return progress
    # A late reply looks the same as a suppressed one, so the site goes on, and keeps the fact.
    log.info("%s sent an update in round %d, but the record says: %s", site, round_, verdict.status)
    return progress.model_copy(update={"unlisted": (*progress.unlisted, round_)})
