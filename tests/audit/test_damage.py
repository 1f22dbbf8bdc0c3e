"""Damaged files fail with a message."""

import json
import random
import zipfile
from pathlib import Path

import pytest
from hedgerow.ledger.archive import write_archive
from hedgerow.ledger.sources import Source
from hedgerow.ledger.transfer import export
from support import hedgerow
from support.records import audit, flipped


def assert_flips_fail(file, bits, target="run"):
    whole = file.read_bytes()
    for bit in bits:
        file.write_bytes(flipped(whole, bit))
        assert audit(target).exit_code == 1, (file, bit)
    file.write_bytes(whole)


def some_bits(file, count):
    return random.Random(file.name).sample(range(8 * file.stat().st_size), count)


def test_a_flipped_bit_in_any_file(run):
    files = [run / "model.safetensors", *(path for path in (run / "ledger").rglob("*") if path.is_file())]
    assert len(files) == 2 + 7 + 5 * 2 + 4 * 7  # Model and pointer, transactions, models and manifests, updates.
    for file in files:
        assert_flips_fail(file, some_bits(file, 1))
    assert audit().verdict == "verified"


@pytest.mark.parametrize("name", ["ledger.json", "chain/000000.rlp", "chain/000003.rlp"])
def test_flipped_bits_in_the_files_that_have_no_cid(run, name):
    file = run / "ledger" / name
    size = 8 * file.stat().st_size
    assert_flips_fail(file, [*range(0, 128, 7), *some_bits(file, 30), *range(size - 68 * 8, size, 37)])


def test_flipped_bits_in_an_exported_file(run):
    export(Source(run), file := Path("record.zip"))
    size = 8 * file.stat().st_size
    assert_flips_fail(file, [*range(0, 400, 3), *some_bits(file, 100), *range(size - 2000, size, 3)], file)


def test_the_round_of_a_damaged_artifact_is_named(run, capsys):
    file = run / "ledger/store" / Source(run).open().manifest(2).sites[3].update.cid
    file.write_bytes(flipped(file.read_bytes(), 100))
    code, printed = hedgerow(capsys, "verify", run)
    assert (code, printed) == (1, f"FAILED at round 2: the artifact stored as {file.name} does not have that CID\n")


def test_a_removed_transaction(run):
    (run / "ledger/chain/000004.rlp").unlink()
    assert ((findings := audit()).failed_round, findings.failure) == (2, "chain/000004.rlp is missing")


def test_reordered_transactions(run):
    files = [run / f"ledger/chain/00000{number}.rlp" for number in (4, 5)]
    for file, raw in zip(files, [file.read_bytes() for file in reversed(files)], strict=True):
        file.write_bytes(raw)
    assert (findings := audit()).failed_round == 2
    assert "WrongRound(3, 2)" in findings.failure


def test_the_last_transaction_removed(run):
    (run / "ledger/chain/000006.rlp").unlink()
    assert ((findings := audit()).exit_code, findings.failed_round) == (1, 4)


@pytest.mark.parametrize("name", ["model.safetensors", "ledger/ledger.json"])
def test_a_missing_file(run, name):
    (run / name).unlink()
    assert audit().failure == f"{name} is missing"


@pytest.mark.parametrize(("name", "value"), [("epsilon", 1.0), ("delta", None), ("rounds", 2), ("model_cid", "other")])
def test_a_summary_that_misreports(run, name, value):
    file = run / "summary.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {name: value}))
    assert audit().failure.startswith(f"summary.json gives {name} as {value}")


def test_a_config_that_misreports(run):
    (file := run / "config.yaml").write_text(file.read_text().replace("multi_krum", "median"))
    assert "config.yaml" in audit().failure


def test_a_newer_format(run):
    (file := run / "ledger/ledger.json").write_text(file.read_text().replace('"format":1', '"format":2'))
    assert "has format 2" in audit().failure


def test_files_that_are_no_export(run):
    Path("empty").touch()
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.writestr("ledger/ledger.json", "{}")
    write_archive(Path("hollow.zip"), [])
    assert "not a whole file" in audit("empty").failure
    assert "not a whole file" in audit("other.zip").failure
    assert "ledger.json is missing" in audit("hollow.zip").failure
