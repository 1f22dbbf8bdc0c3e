"""A site's account and policy, through the real ClientApp."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch
from flwr.app import Context, RecordDict
from hedgerow.client.app import client_app
from hedgerow.client.site import Site
from hedgerow.client.training import Lesson
from hedgerow.client.vault import Vault
from hedgerow.core.catalogue import Catalogue
from hedgerow.core.errors import StateError
from hedgerow.core.folders import RunFolder
from hedgerow.core.layout import decode
from hedgerow.core.randomness import Stream
from hedgerow.core.results import read_metrics
from hedgerow.privacy.account import Policy
from hedgerow.runtime.configure import configure
from hedgerow.runtime.grid import identify
from hedgerow.runtime.run import Run
from hedgerow.strategies import wire
from support import train


def begin(*overrides, out="run"):
    """A site, and the coordinator's first request to it."""
    identify()
    (folder := RunFolder(Path(out))).create()
    run = Run(configure(["rounds=3", "sites=4", "model.calibration=[]", *overrides], Catalogue()), folder, Catalogue())
    run.prepare()
    run.coordinator.strategy.nodes["site-00"] = 7
    return run.site("site-00"), run.coordinator.strategy.requests(["site-00"], wire.TRAIN)[0]


def ask(site, message):
    return client_app(lambda _: site)(message, Context(1, 7, {}, RecordDict(), {}))


def claim(reply):
    return wire.header(reply.content, wire.Claim)


def spent(site):
    with site.vault.transaction() as documents:
        return documents.account().spent(1e-5)


def test_a_repeated_request_gets_the_same_bytes_uncharged():
    site, request = begin("personalization=fisher")
    first, charged = ask(site, request), spent(site)
    again = ask(replace(site, vault=Vault(site.vault.folder), _features={}), request)
    assert wire.payload(again.content) == wire.payload(first.content)
    assert claim(again) == claim(first)
    assert spent(site) == charged >= claim(first).epsilon > 0


def test_a_reply_holds_nothing_but_the_update_and_its_signature():
    reply = ask(*begin())
    assert set(reply.content) == {"header", "payload"}
    assert set(claim(reply).model_dump(exclude_none=True)) == {"round", "epsilon", "signature"}


def test_a_failure_charges_nothing_and_sends_no_text(monkeypatch):
    site, request = begin()

    def fail(*_):
        raise ValueError("patient 17 has no age")

    monkeypatch.setattr(Lesson, "release", fail)
    reply = ask(site, request)
    assert "patient" not in reply.error.reason
    assert spent(site) == 0


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        ("privacy=none", "requires privacy=record"),
        ("privacy=client", "requires privacy=record"),
        ("privacy=client privacy.noise=feddpa", "requires privacy=record"),
    ],
)
def test_the_policy_outranks_the_coordinator(overrides, reason):
    site, request = begin(*overrides.split())
    assert reason in claim(ask(replace(site, policy=Policy()), request)).declined


def test_a_real_site_refuses_the_papers_noise():
    site, request = begin("privacy=client", "privacy.noise=feddpa")
    assert "refuses privacy.noise=feddpa" in claim(ask(replace(site, policy=Policy(unit="client")), request)).declined


def with_first_site(monkeypatch, **changes):
    real = Run.site

    def site(run, name, *rest):
        made: Site = real(run, name, *rest)
        return replace(made, **changes) if name == "site-00" else made

    monkeypatch.setattr(Run, "site", site)


def test_an_account_spans_runs_and_an_exhausted_site_declines(monkeypatch):
    (vault := Vault(Path("hospital"))).create()
    with_first_site(monkeypatch, vault=vault, policy=Policy(epsilon=2))
    train(out="a")
    first = [row.sites["site-00"] for row in read_metrics(Path("a/metrics.jsonl"))]
    assert 1.9 < first[-1].epsilon <= 2
    assert train(out="b").rounds == 3
    second = [row.sites["site-00"] for row in read_metrics(Path("b/metrics.jsonl"))]
    assert {(verdict.status, "budget" in verdict.reason) for verdict in second} == {("declined", True)}
    with vault.transaction() as documents:
        assert documents.account().spent(1e-5) <= 2


@pytest.mark.parametrize("harm", ["delete", "empty", "truncate", "edit"])
def test_a_missing_or_damaged_account_never_reads_as_nothing_spent(harm):
    site, request = begin()
    ask(site, request)
    data = site.vault.path.read_bytes()
    site.vault.path.unlink()
    if harm != "delete":
        site.vault.path.write_bytes(
            {"empty": b"", "truncate": data[:5000], "edit": data.replace(b'"steps":4', b'"steps":0')}[harm]
        )
    with pytest.raises(StateError, match="cannot be used"):
        spent(site)
    assert ask(site, request).has_error()


def update(site, request, seed=0):
    (vault := Vault(site.vault.folder / f"copy-{len(list(site.vault.folder.iterdir()))}")).create()
    fresh = replace(site, vault=vault, noise=lambda: Stream.public(seed), _features={})
    return decode(wire.payload(ask(fresh, request).content))["body.linear.weight"]


def test_an_empty_site_still_sends_the_planned_noise():
    site, request = begin("data=digits", "train.lr=1", "train.epochs=1", "train.batch_size=100")
    sent = update(replace(site, records=site.records[:0]), request)
    ask(site, request)
    with site.vault.transaction() as documents:
        [[release]] = documents.account().runs.values()
    expected = release.sigma * release.steps**0.5 / (release.rate * len(site.records))
    assert float(sent.std()) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("value", [torch.nan, 1e30, 1e6])
def test_one_wild_record_moves_an_update_by_the_clipping_bound_at_most(value):
    site, request = begin("train.lr=1", "train.epochs=1")
    wild = replace(site.records, inputs=site.records.inputs.clone())
    wild.inputs[-1] = value
    without, with_it = (update(replace(site, records=records), request) for records in (wild[:-1], wild))
    assert with_it.abs().sum() > 0
    assert (with_it - without).norm() <= 1.001 / len(wild)


def test_a_patient_counts_once_however_many_records_they_have():
    site, request = begin("train.lr=1", "train.epochs=1")
    patients = torch.arange(len(site.records)).clamp(max=20)
    records = replace(site.records, patients=patients)
    without, with_them = (update(replace(site, records=part), request) for part in (records[:20], records))
    assert 0 < (with_them - without).norm() <= 1.001 / len(records)
