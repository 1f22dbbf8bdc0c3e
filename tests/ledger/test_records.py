"""`hedgerow ledger`, encryption and retention, on both ledgers."""

import json
import shutil
import urllib.request
import zipfile
from pathlib import Path

import pytest
import safetensors.torch
import torch
from hedgerow.contracts.build import ARTIFACT
from hedgerow.core.errors import RecordError, SettingError
from hedgerow.ledger.cid import cid_of
from hedgerow.ledger.sealing import MAGIC, seal, unseal
from hedgerow.ledger.signing import Signer, write_key
from hedgerow.ledger.sources import Source
from support import hedgerow, train
from support.pages import follow
from support.records import audit, flipped
from web3 import Web3


@pytest.fixture(params=["embedded", "ganache"])
def ledger(request):
    return request.getfixturevalue("on_services") if request.param == "ganache" else []


def test_plain_web3_and_kubo_give_each_rounds_model(on_services, ganache, kubo):
    summary = train(*on_services, "attack=untargeted", "attack.count=1")
    abi = json.loads(ARTIFACT.read_bytes())["abi"]
    contract = Web3(Web3.HTTPProvider(ganache.url)).eth.contract(Web3.to_checksum_address(summary.contract), abi=abi)
    events = contract.events.RoundRecorded.get_logs(from_block=contract.functions.deployedAt().call())
    assert [event.args.round for event in events] == [0, 1, 2, 3]
    final, same = safetensors.torch.load_file("run/model.safetensors"), []
    for event in events:
        with urllib.request.urlopen(f"{kubo.url}/api/v0/cat?arg={event.args.model}", b"") as answer:
            model = safetensors.torch.load(answer.read())
        same.append(all(torch.equal(model[name], final[name]) for name in final))
    assert same == [False, False, False, True]
    assert events[-1].args.model == summary.model_cid


def test_both_ledgers_give_the_same_model(on_services):
    assert train("privacy=none", out="embedded").model_cid == train("privacy=none", *on_services).model_cid


def test_verify_from_urls_alone(on_services, ganache, kubo, capsys):
    summary = train(*on_services)
    assert audit().verdict == "verified"
    shutil.rmtree("run")
    urls = ["--rpc", ganache.url, "--ipfs", kubo.url, "--contract"]
    code, printed = hedgerow(
        capsys, "verify", *urls, Web3.to_checksum_address(summary.contract), "--expect", summary.head
    )
    assert (code, printed.splitlines()[0]) == (0, "VERIFIED: 3 of 3 rounds replayed")
    assert "there is no contract" in hedgerow(capsys, "verify", *urls, f"0x{'12' * 20}")[1]


def test_an_export_is_checked_against_the_chain_when_one_is_named(on_services, ganache, capsys):
    train(*on_services)
    train(out="elsewhere")
    hedgerow(capsys, "ledger", "export", "run", "-o", "record.zip")
    assert hedgerow(capsys, "verify", "record.zip", "--rpc", ganache.url)[0] == 0
    assert hedgerow(capsys, "verify", "elsewhere", "--rpc", ganache.url)[0] == 1


def test_the_folder_of_a_run_on_a_chain_must_agree_with_it(on_services):
    train(*on_services)
    for file in [*Path("run/ledger/chain").iterdir(), Path("run/ledger/ledger.json")]:
        file.write_bytes(flipped(whole := file.read_bytes(), 300))
        assert audit().exit_code == 1
        file.write_bytes(whole)
    Path("run/ledger/chain/000005.rlp").unlink()
    assert ((findings := audit()).exit_code, findings.failed_round) == (1, 3)


def test_a_funded_account_of_ones_own(on_services):
    address = Signer(write_key(Path("account"))).address
    contracts = {train(*on_services, "ledger.account=account", out=out).contract for out in ("first", "run")}
    assert len(contracts) == 2
    assert ((findings := audit()).verdict, findings.coordinator) == ("verified", address)


def test_show_fetch_and_export(ledger, capsys):
    summary, record = train(*ledger), Source(Path("run")).open()
    rows = hedgerow(capsys, "ledger", "show", "run")[1].splitlines()
    assert [row.split()[:2] for row in rows[2:-1]] == [[str(n), e.model] for n, e in enumerate(record.history.entries)]
    assert rows[-1] == f"Head: {summary.head}"

    assert hedgerow(capsys, "ledger", "export", "run", "-o", "record.zip")[0] == 0
    assert hedgerow(capsys, "ledger", "export", "record.zip", "-o", "again.zip")[0] == 0
    assert Path("again.zip").read_bytes() == Path("record.zip").read_bytes()
    assert zipfile.ZipFile("record.zip").testzip() is None
    shutil.rmtree("run")
    assert ((findings := audit("record.zip")).verdict, findings.head) == ("verified", summary.head)

    for choice, number in [((), 3), (("--round", 0), 0), (("--round", 2), 2)]:
        assert hedgerow(capsys, "ledger", "fetch", "record.zip", *choice, "-o", number)[0] == 0
        assert cid_of(Path(str(number)).read_bytes()) == record.history.entries[number].model
    for mistake, words in [
        (("fetch", "record.zip", "--round", 4, "-o", "new"), "Choose from 0 to 3"),
        (("fetch", "record.zip", "-o", "3"), "exists already"),
        (("export", "record.zip", "-o", "again.zip"), "exists already"),
        (("export", "-o", "new"), "Give a run folder"),
    ]:
        code, printed = hedgerow(capsys, "ledger", *mistake)
        assert (code, words in printed) == (2, True), printed


def test_publish_keeps_the_cids(kubo, capsys):
    train()
    assert hedgerow(capsys, "ledger", "publish", "run", "--to", kubo.url) == (0, "Pinned 20 artifacts\n")
    shutil.rmtree("run/ledger/store")
    assert hedgerow(capsys, "verify", "run", "--ipfs", kubo.url)[0] == 0


def test_encryption(ledger, capsys):
    assert hedgerow(capsys, "ledger", "key", "key")[0] == 0
    assert hedgerow(capsys, "ledger", "key", "key")[0] == 2
    write_key(Path("wrong"))
    train(*ledger, "ledger.key=key")
    assert audit(key="key").verdict == "verified"
    assert ((findings := audit()).exit_code, "--key" in next(iter(findings.unchecked))) == (3, True)
    with pytest.raises(SettingError, match="not the one that this record was encrypted with"):
        audit(key="wrong")

    hedgerow(capsys, "ledger", "export", "run", "--key", "key", "-o", "record.zip")
    stored = [file.read_bytes() for file in zipfile.Path("record.zip", "ledger/store/").iterdir()]
    assert len(stored) == 20
    assert all(data.startswith(MAGIC) and b"dtype" not in data and b"round" not in data for data in stored)
    assert audit("record.zip", key="key").verdict == "verified"
    hedgerow(capsys, "ledger", "fetch", "record.zip", "--key", "key", "-o", "model")
    assert Path("model").read_bytes() == Path("run/model.safetensors").read_bytes()


def test_no_key_is_in_the_run_folder():
    write_key(Path("key"))
    train("ledger.key=key")
    public = b"".join(path.read_bytes() for path in Path("run").rglob("*") if path.is_file())
    for name in ("key", "run.private/sites.key", "run.private/coordinator/key", "run.private/coordinator/secret"):
        digits = Path(name).read_text().strip()
        assert digits.encode() not in public
        assert bytes.fromhex(digits) not in public


def test_sealing_is_repeatable_and_authenticated():
    key, data = bytes(range(32)), b"an update"
    sealed = seal(data, cid_of(data), key)
    assert (seal(data, cid_of(data), key), unseal(sealed, key)) == (sealed, data)
    for bit in range(8 * len(MAGIC), 8 * len(sealed)):
        with pytest.raises(RecordError, match="does not decrypt"):
            unseal(flipped(sealed, bit), key)


@pytest.mark.parametrize(("keep", "models", "lacking"), [("models", 4, []), ("final", 1, [[0, 1, 2]])])
def test_retention(keep, models, lacking, ledger, capsys):
    train(*ledger, f"ledger.keep={keep}", "model=mlp", f"seed={77 + models}")  # Kubo may hold other runs' models.
    findings = audit()
    assert (findings.exit_code, sorted(findings.unchecked.values())) == (3, [*lacking, [1, 2, 3]])
    assert f"Wrote {4 + models} artifacts" in hedgerow(capsys, "ledger", "export", "run", "-o", "record.zip")[1]
    assert audit("record.zip").unchecked == findings.unchecked
    assert hedgerow(capsys, "ledger", "fetch", "run", "-o", "last")[0] == 0
    assert ("is not kept" in hedgerow(capsys, "ledger", "fetch", "run", "--round", 1, "-o", "one")[1]) == bool(lacking)


def test_a_run_that_would_not_fit_on_the_disk_does_not_start(monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(SettingError, match=r"ledger\.keep=models"):
        train()
    assert not Path("run").exists()


def test_the_manual_works(capsys):
    assert follow(capsys, "ledger.md").count("VERIFIED") == 3
