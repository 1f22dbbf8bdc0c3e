"""Coordinators who sign a false record. Each cheat writes rounds 0 to 2 honestly, and round 3 its own way."""

from pathlib import Path

import pytest
import torch
from hedgerow.conf.schema import Strategy
from hedgerow.core.folders import RunFolder
from hedgerow.core.layout import Layout, decode, encode
from hedgerow.core.randomness import derive
from hedgerow.ledger import contract, writer
from hedgerow.ledger.cid import cid_of
from hedgerow.ledger.links import Entry
from hedgerow.ledger.manifest import Verdict, pack_measurement, unpack_measurement
from hedgerow.ledger.signing import Domain, Signer, read_key
from hedgerow.ledger.sources import Source
from support.records import Forger, audit, changed, flipped

STRANGER = Signer(bytes(range(32)))
CHEATS = []


def cheat(reason):
    """Registers a function that gives the changes to round 3, with words from the failure that it must cause."""
    return lambda function: CHEATS.append(pytest.param(function, reason, id=function.__name__)) or function


@pytest.fixture
def forger(original):
    forger = Forger(original)
    forger.copy(0, 1, 2)
    forger.honest = forger.manifests[3]
    forger.used = next(site for site in forger.honest.sites if site.status == "used")
    forger.site_key = Signer(derive(read_key(RunFolder(original).private / "sites.key"), forger.used.site))
    return forger


def listing(forger, verdict=None, **fields):
    """Round 3 with another entry for one site that was used."""
    verdict = changed(verdict or forger.used, site=forger.used.site, **fields)
    return {"sites": tuple(verdict if site is forger.used else site for site in forger.honest.sites)}


def signed(forger, signer, data=None, domain=None, parent=None, epsilon=None):
    data, epsilon = data or forger.record.fetch(forger.used.update), epsilon or forger.used.epsilon
    statement = (domain or forger.ledger.history.domain).update(
        3, parent or forger.honest.parent, cid_of(data), epsilon
    )
    update = forger.ledger.keep_update(data, cid_of(data))
    return listing(forger, update=update, signature=signer.sign(statement), epsilon=epsilon)


def altered(forger):
    return flipped(data := forger.record.fetch(forger.used.update), 8 * len(data) - 32)


def nudged(forger, share):
    """The model with one weight moved by a share of the round's largest change."""
    model, parent = decode(forger.model(3)), decode(forger.model(2))
    name = max(Layout.of(model).shapes, key=lambda name: (model[name] - parent[name]).abs().max())
    model[name].view(-1)[0] += share * (model[name] - parent[name]).abs().max()
    assert encode(model) != forger.model(3)
    return {"model": encode(model)}


def without_one(forger):
    updates = forger.updates(3)
    updates[forger.honest.sites.index(forger.used)] = 0
    return forger.recomputed(3, updates)


@cheat("not what the rule makes")
def swapped_model(forger):
    return {"model": forger.model(4)}


@cheat("not what the rule makes")
def nudged_aggregate(forger):
    return nudged(forger, 1e-3)


@cheat("not what the rule makes")
def model_with_nan(forger):
    return nudged(forger, torch.nan)


@cheat("does not have the tensors")
def model_with_an_extra_tensor(forger):
    return {"model": encode(decode(forger.model(3)) | {"extra": torch.ones(1)})}


@cheat("not a safetensors file")
def model_that_is_no_model(forger):
    return {"model": b"not tensors"}


@cheat("signature is not the site's")
def altered_update(forger):
    return listing(forger, update=forger.ledger.keep_update(data := altered(forger), cid_of(data)))


@cheat("does not hold the content")
def altered_update_under_the_signed_digest(forger):
    stored = forger.ledger.keep_update(data := altered(forger), cid_of(data))
    return listing(forger, update=changed(forger.used.update, cid=stored.cid))


@cheat("signature is not the site's")
def forged_update(forger):
    return signed(forger, forger.signer, altered(forger))


@cheat("signature is not the site's")
def update_replayed_from_the_round_before(forger):
    return listing(forger, forger.manifests[2].verdicts[forger.used.site])


@cheat("signature is not the site's")
def update_duplicated_under_another_name(forger):
    return listing(forger, next(site for site in forger.honest.sites if site is not forger.used))


@cheat("not the enrolled sites")
def site_listed_twice(forger):
    return {"sites": (forger.honest.sites[0], *forger.honest.sites)}


@cheat("not the enrolled sites")
def site_left_off_the_list(forger):
    return {"sites": forger.honest.sites[1:]}


@cheat("not what the rule makes")
def update_dropped_after_being_listed(forger):
    return {"model": without_one(forger)["model"]}


@cheat("measurements do not follow")
def update_dropped_with_measurements_to_match(forger):
    return without_one(forger)


@cheat("its signed update is valid")
def valid_update_called_refused(forger):
    return listing(forger, status="refused", weight=0.0)


@cheat("yet it has an update or a weight")
def silent_site_with_a_weight(forger):
    return listing(forger, Verdict(site="any", status="silent", weight=0.2))


@cheat("without a signed update")
def update_without_a_signature(forger):
    return listing(forger, signature=None)


@cheat("the terms say to keep all")
def update_withheld(forger):
    return listing(forger, update=changed(forger.used.update, cid=None))


@cheat("was admitted, but")
def malformed_update_admitted(forger):
    return signed(forger, forger.site_key, b"no tensors")


@cheat("the rule makes it used")
def site_called_an_outlier(forger):
    return listing(forger, status="outlier")


@cheat("and the rule gives")
def false_score(forger):
    return listing(forger, score=forger.used.score * 1.001)


@cheat("no quorum")
def round_without_a_quorum(forger):
    sites = forger.honest.sites
    return {"sites": (*sites[:4], *(Verdict(site=site.site, status="silent") for site in sites[4:]))}


@cheat("not those of the terms")
def other_rule(forger):
    return forger.recomputed(3, strategy=Strategy(name="krum"))


@cheat("the rule makes it")
def other_rule_under_the_agreed_name(forger):
    return forger.recomputed(3, strategy=Strategy(name="krum")) | {"rule": forger.honest.rule}


@cheat("the terms give f = 2")
def other_f(forger):
    return forger.recomputed(3, f=1)


@cheat("is listed")
def other_f_under_the_agreed_one(forger):
    return forger.recomputed(3, f=1) | {"rule": forger.honest.rule}


@cheat("not the one committed to")
def other_randomness(forger):
    return {"randomness": bytes(32).hex()}


@cheat("parent is not the model of the round before")
def other_parent(forger):
    return {"parent": forger.manifests[1].model.digest}


@cheat("new terms")
def new_terms(forger):
    return {"terms": forger.terms}


@cheat("signature is not the site's")
def unenrolled_signer(forger):
    return signed(forger, STRANGER)


@cheat("not a member under the terms")
def site_of_its_own_enrolled(forger):
    forger.ledger.enrol([STRANGER.address])
    return {}


@cheat("not the enrolled sites")
def revoked_site_used(forger):
    forger.ledger.revoke(forger.site_key.address)
    return {}


@cheat("signature is not the site's")
def update_signed_for_another_contract(forger):
    return signed(forger, forger.site_key, domain=Domain(forger.ledger.history.domain.chain_id, STRANGER.address))


@cheat("signature is not the site's")
def update_signed_for_another_chain(forger):
    return signed(forger, forger.site_key, domain=Domain(1, forger.ledger.history.domain.contract))


@cheat("signature is not the site's")
def update_of_a_site_that_was_shown_another_model(forger):
    return signed(forger, forger.site_key, parent=forger.manifests[1].model.digest)


@cheat("signature is not the site's")
def understated_epsilon(forger):
    return listing(forger, epsilon=1.0)


@cheat("ε fell")
def refunded_epsilon(forger):
    return signed(forger, forger.site_key, epsilon=1.0)


@cheat("is above the run's")
def overspent_epsilon(forger):
    return signed(forger, forger.site_key, epsilon=9.0)


def assert_caught(round_, reason):
    findings = audit("forged")
    assert (findings.exit_code, findings.failed_round) == (1, round_), findings
    assert reason in findings.failure


@pytest.mark.parametrize(("changes", "reason"), CHEATS)
def test_a_false_round_is_named(forger, changes, reason):
    forger.write(3, **changes(forger))
    forger.copy(4)
    assert_caught(3, reason)


def test_the_forgers_tools_alone_change_nothing(forger):
    forger.write(3, **forger.recomputed(3) | signed(forger, forger.site_key))
    forger.copy(4)
    findings = audit("forged")
    assert (findings.verdict, findings.head) == ("verified", forger.record.history.heads[-1].hex())


def test_rounding_is_tolerated(forger):
    forger.copy(3)
    model, rule = decode(forger.model(4)), forger.manifests[4].rule
    parent = decode(forger.model(3))
    model = {name: value if value.equal(parent[name]) else value.nextafter(value + 1) for name, value in model.items()}
    measurements = tuple(pack_measurement(unpack_measurement(text) * (1 + 1e-7)) for text in rule.measurements)
    forger.write(4, encode(model), rule=changed(rule, measurements=measurements))
    assert audit("forged").verdict == "verified"


@pytest.mark.parametrize("order", [(4, 3), (4,), (2, 3)], ids=["reordered", "removed", "doubled"])
def test_rounds_out_of_place(forger, order):
    forger.copy(*order)
    assert_caught(3, "parent is not the model of the round before")


def test_a_round_beyond_the_terms(forger):
    forger.copy(3, 4)
    forger.write(4, parent=forger.manifests[4].model.digest)
    assert_caught(5, "only 4 rounds")


def test_the_chain_names_another_model_than_the_manifest(forger, monkeypatch):
    monkeypatch.setattr(writer, "Entry", lambda model, manifest: Entry(forger.manifests[1].model.cid, manifest))
    forger.copy(3)
    assert_caught(3, "not the one in the manifest")


def test_a_path_in_place_of_a_cid(forger, monkeypatch):
    monkeypatch.setattr(writer, "Entry", lambda model, manifest: Entry(model, "../ledger.json"))
    forger.copy(3)
    assert_caught(3, "not a pair of CIDs")


def test_the_rounds_copied_to_another_contract(original):
    Forger(original, STRANGER).copy(0, 1, 2, 3, 4)
    assert_caught(1, "signature is not the site's")


def test_other_terms_than_the_contract_holds(original):
    forger = Forger(original)
    forger.write(0, terms=changed(forger.terms, keep="final"))
    assert_caught(0, "not those whose digest")


def test_a_contract_with_other_code(original, monkeypatch):
    selector = contract.calldata("revoke", STRANGER.address)[:4].hex()
    record = Source(original).open()
    with monkeypatch.context() as patch:
        patch.setattr(Source, "open", lambda source: record)
        for part in ("bytecode", "deployedBytecode"):
            patch.setitem(contract.COMPILED, part, contract.COMPILED[part].replace(selector, "deadbeef"))
        Forger(original).copy(0, 1, 2, 3, 4)
    assert_caught(None, "not Hedgerow's contract")


def test_a_record_cut_short_is_partial_and_a_kept_head_exposes_it(forger):
    assert audit("forged").exit_code == 3
    findings = audit("forged", expect=f"4:{forger.record.history.heads[-1].hex()}")
    assert (findings.exit_code, findings.failed_round) == (1, 3)


def test_a_rule_named_by_the_record_is_never_imported(original):
    Path("planted.py").write_text("open('ran', 'w')")
    terms = Forger(original).terms
    terms = changed(terms, task=changed(terms.task, strategy=Strategy(name="planted", _target_="planted.rule")))
    terms = type(terms).decode(terms.encode())
    Path("forged").rename("unused")
    Forger(original, terms=terms).write(0, terms=terms)
    findings = audit("forged")
    assert findings.exit_code == 3
    assert any("strategy=planted is not installed" in what for what in findings.unchecked)
    assert not Path("ran").exists()
