"""Honest runs verify, or say exactly what could not be checked."""

import json
import shutil
from pathlib import Path

import pytest
from hedgerow.core.catalogue import Catalogue
from hedgerow.core.folders import RunFolder
from hedgerow.core.layout import Layout
from hedgerow.ledger.sealing import MAGIC
from hedgerow.ledger.sources import Source
from hedgerow.runtime.lifecycle import Observer
from hedgerow.runtime.lifecycle import run as start
from support import hedgerow, train
from support.records import audit

NEED_PRIVATE_DATA = ("fang", "fltrust")
QUICK = ("privacy=none", "personalization=none")
OWN_RULE = """
import torch
from hedgerow.strategies import Aggregate

def halved(updates):
    return Aggregate(updates.mean(0) / 2, torch.full((len(updates),), 1 / len(updates)))
"""


@pytest.mark.parametrize("before", ["", "arc,bucketing,nnm"], ids=["alone", "mixed"])
@pytest.mark.parametrize("rule", Catalogue().files("strategy"))
def test_every_rule(rule, before):
    train(*QUICK, f"strategy={rule}", f"strategy.before=[{before}]", "sites=10", "attack=sign_flip", "attack.count=1")
    findings = audit()
    if rule in NEED_PRIVATE_DATA:
        assert findings.exit_code == 3
        assert findings.unchecked == {f"the rule, since {rule} needs the coordinator's private data": [2, 3]}
    else:
        assert (findings.verdict, findings.replayed) == ("verified", 3), findings


@pytest.mark.parametrize(
    "overrides",
    [
        ("privacy=client",),
        ("fraction=0.5", "sites=8", "rounds=6"),
        ("train.average=0.7", "rounds=5", *QUICK),
        ("strategy=fedavg", "strategy.weights=size", "partition=quantity", *QUICK),
        ("strategy=dummy_contrastive", "strategy.variant=code", "model=mlp", *QUICK),
    ],
    ids=lambda overrides: overrides[0],
)
def test_other_settings(overrides):
    summary, findings = train(*overrides), audit()
    assert (findings.verdict, findings.replayed, findings.epsilon) == ("verified", summary.rounds, summary.epsilon)


@pytest.mark.parametrize(("attack", "status"), [("silent", "silent"), ("malformed", "refused")])
def test_absent_sites_are_listed(attack, status, capsys):
    (site,) = train(*QUICK, f"attack={attack}", "attack.count=1", "attack.start=2").attackers
    code, printed = hedgerow(capsys, "verify", "run")
    assert code == 0
    assert f"{status.capitalize()}: {site} in rounds 2-3" in printed


def test_a_site_cannot_make_the_record_look_encrypted(monkeypatch):
    pack, lies = Layout.pack, [MAGIC + bytes(64)]
    monkeypatch.setattr(Layout, "pack", lambda layout, update: lies.pop() if lies else pack(layout, update))
    train(*QUICK, "+runtime.workers=1")
    assert ((findings := audit()).verdict, list(findings.absent)) == ("verified", ["refused"])


def test_roster_changes_are_listed():
    gone = []

    def revoke(metrics):
        if metrics.round == 1:
            gone.append(min(metrics.sites))
            (folder := RunFolder(Path("run")).revocations).mkdir(exist_ok=True)
            (folder / gone[0]).touch()

    start([*QUICK, "rounds=3", "sites=4", "out=run"], Observer(round=revoke))
    assert ((findings := audit()).verdict, findings.roster_changes) == (
        "verified",
        [f"{gone[0]} revoked before round 2"],
    )


def test_a_rule_of_ones_own_runs_only_when_the_auditor_supplies_it():
    Path("conf/strategy").mkdir(parents=True)
    Path("conf/strategy/halved.yaml").write_text("_target_: audited_rule.halved\nname: halved\n")
    Path("audited_rule.py").write_text(OWN_RULE)
    train(*QUICK, "strategy=halved")
    assert ((findings := audit()).exit_code, findings.replayed) == (3, 0)
    assert audit(parts=Path.cwd()).verdict == "verified"


def test_a_pruned_update_leaves_only_its_round_unchecked(run):
    (run / "ledger/store" / Source(run).open().manifest(2).sites[0].update.cid).unlink()
    findings = audit()
    assert (findings.exit_code, findings.replayed, list(findings.unchecked.values())) == (3, 3, [[2]])


def test_the_ledger_alone_is_enough(original):
    shutil.copytree(original / "ledger", "run/ledger")
    assert audit().verdict == "verified"


def test_json_and_expected_heads(run, capsys):
    heads = [head.hex() for head in Source(run).open().history.heads]
    code, printed = hedgerow(capsys, "verify", run, "--json", "--expect", f"0x{heads[2].upper()}")
    findings = json.loads(printed)
    assert (code, findings["verdict"], findings["replayed"], findings["head"]) == (0, "verified", 4, heads[-1])
    assert hedgerow(capsys, "verify", run, "--expect", f"1:{heads[2]}")[0] == 0
    assert hedgerow(capsys, "verify", run, "--expect", f"2:{heads[2]}")[1].startswith("FAILED at round 2")
    assert hedgerow(capsys, "verify", run, "--expect", "ab" * 28)[0] == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "Give a run folder"),
        (("nowhere",), "holds no ledger"),
        (("run", "--expect", "abc"), "is not a head"),
        (("run", "--key", "absent"), "cannot be read"),
        (("run", "--rpc", "localhost"), "is not a URL"),
        (("run", "--ipfs", "http://127.0.0.1:port"), "is not a URL"),
    ],
)
def test_a_mistake_in_the_command_does_not_accuse_the_record(run, capsys, arguments, words):
    code, printed = hedgerow(capsys, "verify", *arguments)
    assert code == 2
    assert words in printed
