"""What a site catches by itself, before it trains."""

from dataclasses import replace
from pathlib import Path

import pytest
from hedgerow.client.scrutiny import reading_from, scrutinise
from hedgerow.core.errors import DeclinedError
from hedgerow.ledger.embedded import EmbeddedNode
from hedgerow.ledger.manifest import Pointer, Verdict
from hedgerow.ledger.signing import Signer
from hedgerow.ledger.sources import Source
from hedgerow.ledger.transactions import replay
from hedgerow.strategies import wire
from hedgerow.strategies.signed import SignedStrategy
from support import train
from support.records import Forger, audit, changed

STRANGER = Signer(bytes(range(32)))


class Visit:
    """One site's check before round 3, with any of its arguments replaced."""

    def __init__(self, honest):
        self.checks = honest[1]
        self.request, self.site, self.trust, self.known = self.checks[min(self.checks)[0], 2]

    def check(self, request=None, trust=None, known=None):
        return scrutinise(request or self.request, self.site, trust or self.trust, known or self.known)

    def declines(self, reason, *arguments, **keywords):
        with pytest.raises(DeclinedError, match=reason):
            self.check(*arguments, **keywords)

    def request_from(self, forger):
        """The request that goes with the forger's chain, signed as the coordinator would."""
        history, record = forger.ledger.history, Source(Path("forged")).open()
        statement = history.domain.head(2, history.heads[-1], history.config_digest)
        links = changed(self.request.links, entries=history.entries[2:], signature=forger.signer.sign(statement))
        model = record.fetch(record.manifest(2).model)
        return replace(self.request, links=links, manifests=[record.manifest_bytes(2)], model=model)

    def told(self, forger, verdict):
        """The request after a round 2 that lists `verdict`, or nothing, for this site."""
        others = tuple(site for site in forger.manifests[2].sites if site.site != self.site)
        forger.write(2, sites=others if verdict is None else (changed(verdict, site=self.site), *others))
        return self.request_from(forger)


@pytest.fixture
def visit(honest):
    return Visit(honest)


@pytest.fixture
def forger(original):
    forger = Forger(original)
    forger.copy(0, 1)
    return forger


def chain_of(run):
    return replay(run / "ledger", Pointer.decode((run / "ledger/ledger.json").read_bytes()))


def test_an_honest_request_passes(visit, forger):
    forger.copy(2)
    checked = visit.check(visit.request_from(forger))
    assert (checked.round, checked.progress.head) == (3, forger.record.history.heads[3].hex())
    assert checked.progress.unlisted == ()


def test_every_site_is_sent_the_final_head(visit, original):
    finals = [scrutinise(*arguments).progress.head for (_, last), arguments in visit.checks.items() if last == 4]
    assert finals == 7 * [audit(original).head]


def test_a_model_other_than_the_entrys(visit, forger):
    visit.declines("model is not the one in the ledger entry", replace(visit.request, model=forger.model(1)))


def test_a_manifest_other_than_the_entrys(visit, forger):
    manifest = changed(forger.manifests[2], randomness="00").encode()
    visit.declines("manifest is not the one", replace(visit.request, manifests=[manifest]))


def test_a_malformed_manifest(visit):
    visit.declines("malformed", replace(visit.request, manifests=[b"{}"]))


def test_another_coordinator(visit):
    visit.declines("not signed by the coordinator", trust=replace(visit.trust, coordinator=STRANGER.address))


def test_a_roster_that_it_did_not_agree_to(visit):
    visit.declines("not on the roster", trust=replace(visit.trust, roster=frozenset(sorted(visit.trust.roster)[1:])))


def test_changed_terms(visit, forger):
    terms = changed(forger.terms, task=changed(forger.terms.task, rounds=400))
    request = replace(visit.request, terms=terms.encode())
    visit.declines("not signed", request)
    statement = request.links.domain.head(2, forger.record.history.heads[3], type(terms).decode(terms.encode()).digest)
    links = changed(request.links, signature=forger.signer.sign(statement))
    visit.declines("terms have changed", replace(request, links=links))


def test_plaintext_where_it_expects_encryption(visit):
    visit.declines("key differs", trust=replace(visit.trust, key=bytes(32)))


def test_an_earlier_round_asked_again(visit):
    visit.declines("does not continue", visit.checks[visit.site, 0][0], known=visit.check().progress)


def test_its_update_left_off_the_list(visit, forger):
    visit.declines("update of round 2 is not listed", visit.told(forger, None))


def test_another_update_listed_as_its_own(visit, forger):
    visit.declines("update of round 2 is not listed", visit.told(forger, forger.manifests[2].sites[-1]))


def test_being_called_silent_is_remembered(visit, forger):
    assert visit.check(visit.told(forger, Verdict(site="any", status="silent"))).progress.unlisted == (2,)


def test_a_fork_made_for_one_site_shows_in_the_next_round_and_in_its_head(visit, forger, original):
    forger.write(2, forger.model(1))
    misled = visit.check(visit.request_from(forger)).progress
    visit.declines("does not continue", visit.checks[visit.site, 3][0], known=misled)
    findings = audit(original, expect=f"{misled.seen}:{misled.head}")
    assert (findings.exit_code, findings.failed_round) == (1, 2)


def test_a_site_that_reads_the_chain_sees_the_fork_at_once(visit, forger, original):
    trust = replace(visit.trust, on_chain=reading_from(chain_of(original)))
    final, _, _, known = visit.checks[visit.site, 4]
    assert visit.check(final, trust, known).round == 5
    forger.write(2, forger.model(1))
    visit.declines("contract does not hold", visit.request_from(forger), trust)


@pytest.mark.parametrize(("chain", "reason"), [((), "does not have Hedgerow's contract"), ((1,), "not on the chain")])
def test_a_run_that_is_not_on_its_chain(visit, chain, reason):
    node = EmbeddedNode(STRANGER.address, *chain)
    visit.declines(reason, trust=replace(visit.trust, on_chain=reading_from(node)))


def test_in_a_run_the_site_that_is_shown_another_model_declines_on_the_record(monkeypatch):
    requests, first = SignedStrategy.requests, {}

    def two_faced(strategy, sites, kind):
        messages = requests(strategy, sites, kind)
        first.setdefault("model", strategy.last.model)
        if strategy.last.manifest.round == 1:
            messages[0].content = replace(wire.Request.read(messages[0].content), model=first["model"]).content()
        return messages

    monkeypatch.setattr(SignedStrategy, "requests", two_faced)
    train()
    verdict = Source(Path("run")).open().manifest(2).sites[0]
    assert verdict.reason == "the model is not the one in the ledger entry"
    assert audit().absent == {"declined": {verdict.site: [2]}}
