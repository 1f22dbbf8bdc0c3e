"""`hedgerow verify`: recompute a record, and name the first thing in it that is false."""

import re
import zipfile
from pathlib import Path

import yaml
from pydantic import ValidationError

from ..conf.schema import Task
from ..core.catalogue import Catalogue
from ..core.errors import RecordError, SettingError
from ..core.folders import RunFolder
from ..core.results import read_summary
from ..ledger.cid import cid_of
from ..ledger.manifest import FOREIGN_DIGEST, Manifest, Terms
from ..ledger.node import BrokenChainError
from ..ledger.reader import Record
from ..ledger.sealing import SealedError
from ..ledger.sources import Source
from .findings import Findings
from .rounds import Replay, check_links


def verify(source: Source, *, expect: str | None = None, parts: Path | None = None) -> Findings:
    """Audit a record. `expect` is a kept `HEAD` or `ROUND:HEAD`; `parts` holds the auditor's own rules and models."""
    findings, expected = Findings(), None if expect is None else _expected(expect)
    try:
        record = source.open()
        history = record.history
        findings.rounds, findings.head = max(record.rounds, 0), history.heads[-1].hex()
        findings.chain_id, findings.contract = history.domain.chain_id, history.domain.contract
        findings.coordinator = history.coordinator
        try:
            terms, last = _check_rounds(record, Catalogue(parts), findings)
        except SealedError:
            findings.failed_round = None
            findings.skip("everything but the chain, since the artifacts are encrypted. Pass --key FILE")
        else:
            if source.path is not None and source.path.is_dir():
                _check_folder(RunFolder(source.path), record, terms, last, findings)
        source.check_files(record)
        if expected:
            _check_head(history.heads[1:], *expected, findings)
    except BrokenChainError as error:
        findings.failed_round, findings.failure = error.round, str(error)
    except RecordError as error:
        findings.failure = str(error)
    except (zipfile.BadZipFile, EOFError) as error:
        findings.failure = f"the exported file is damaged ({error})"
    return findings


def _expected(text: str) -> tuple[int | None, bytes]:
    if not (match := re.fullmatch(r"(?:([0-9]{1,9}):)?(?:0x)?([0-9a-f]{56})", text.strip().lower())):
        raise SettingError(f"--expect {text} is not a head. Give its 56 hexadecimal digits, or ROUND:HEAD.")
    return int(match[1]) if match[1] else None, bytes.fromhex(match[2])


def _check_head(heads: list[bytes], round_: int | None, head: bytes, findings: Findings) -> None:
    """`heads` are those after each round."""
    if head not in (heads if round_ is None else heads[round_ : round_ + 1]):
        findings.failed_round = None if round_ is None else min(round_, len(heads))
        when = "" if round_ is None else f" after round {round_}"
        raise RecordError(f"the chain never had the head {head.hex()}{when}")


def _check_rounds(record: Record, catalogue: Catalogue, findings: Findings) -> tuple[Terms | None, Manifest]:
    previous, findings.failed_round = None, 0
    if record.rounds < 0:
        raise RecordError("the contract holds no initial model")
    first = record.manifest(0)
    if (first.terms.digest if first.terms else FOREIGN_DIGEST) != record.history.config_digest:
        raise RecordError("the terms are not those whose digest the contract holds")
    replay = first.terms and Replay(record, first.terms, catalogue, findings)
    for number in range(record.rounds + 1):
        findings.failed_round = number
        manifest = record.manifest(number) if number else first
        check_links(record, number, manifest, previous)
        if replay:
            replay.check(manifest, previous)
        elif record.fetch(manifest.model) is None:
            findings.skip("models that the store does not hold", number)
        previous = manifest
    if replay:
        findings.failed_round = record.rounds + 1
        replay.follow_roster(record.rounds + 1)
    findings.failed_round = None
    if replay and first.terms:
        findings.epsilon = replay.standing.epsilon()
        if record.rounds < first.terms.task.rounds:
            findings.skip(
                f"rounds {record.rounds + 1} to {first.terms.task.rounds}, which the record does not have yet"
            )
    else:
        findings.skip("how each model was made, since the strategy recorded model CIDs only")
    return first.terms, previous or first


def _check_folder(folder: RunFolder, record: Record, terms: Terms | None, last: Manifest, findings: Findings) -> None:
    """The files that people read must say what the record says."""
    if folder.summary.exists():
        summary, history = read_summary(folder.summary), record.history
        if summary.rounds > record.rounds:
            findings.failed_round = record.rounds + 1
            raise RecordError(f"summary.json reports {summary.rounds} rounds, and the chain ends at {record.rounds}")
        private = terms is not None and terms.task.privacy.name != "none"
        facts = {
            "rounds": record.rounds,
            "model_cid": history.entries[-1].model,
            "head": findings.head,
            "epsilon": findings.epsilon,
            "delta": terms.task.privacy.delta if terms and private else None,
            "contract": history.domain.contract,
            "chain_id": history.domain.chain_id,
        }
        for name, fact in facts.items():
            if getattr(summary, name) != fact:
                raise RecordError(f"summary.json gives {name} as {getattr(summary, name)}, and the record gives {fact}")
        if not folder.model.exists():
            raise RecordError("model.safetensors is missing")
    if folder.model.exists() and cid_of(folder.model.read_bytes()) != last.model.digest:
        findings.failed_round = last.round
        raise RecordError(f"model.safetensors is not the model of round {last.round}")
    if terms and folder.config.exists():
        try:
            values = yaml.safe_load(folder.config.read_bytes())
            same = Task.model_validate({key: values[key] for key in Task.model_fields}) == terms.task
        except yaml.YAMLError, ValidationError, KeyError, TypeError:
            same = False
        if not same:
            raise RecordError("config.yaml does not hold the settings in the run's terms")
