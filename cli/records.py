"""`hedgerow ledger`."""

from argparse import Namespace
from collections import Counter

from ..core.errors import SettingError
from ..ledger import transfer
from ..ledger.signing import write_key
from ..ledger.sources import Source
from .text import table


def source_of(options: Namespace) -> Source:
    return Source(options.path, options.rpc, options.contract, options.ipfs, options.key)


def show(options: Namespace) -> None:
    record = source_of(options).open()
    history = record.history
    rows: list[tuple[object, ...]] = [("round", "model", "rule", "sites")]
    for number, entry in enumerate(history.entries):
        manifest = record.manifest(number)
        counts = Counter(verdict.status for verdict in manifest.sites)
        rule = f"{manifest.rule.name} f={manifest.rule.f}" if manifest.rule else "-"
        rows.append((number, entry.model, rule, ", ".join(f"{count} {status}" for status, count in counts.items())))
    print(f"Contract {history.domain.contract} on chain {history.domain.chain_id}, coordinator {history.coordinator}")
    print(f"{table(rows)}\nHead: {history.heads[-1].hex()}")


def fetch(options: Namespace) -> None:
    number = transfer.fetch_model(source_of(options).open(), options.round, options.out)
    print(f"Saved the model of round {number} as {options.out}")


def export(options: Namespace) -> None:
    print(f"Wrote {transfer.export(source_of(options), options.out)} artifacts and the chain to {options.out}")


def publish(options: Namespace) -> None:
    count = transfer.publish(source_of(options).open(), options.to, public_plaintext=options.public_plaintext)
    print(f"Pinned {count} artifacts")


def key(options: Namespace) -> None:
    if options.path.exists():
        raise SettingError(f"{options.path} exists already, and a key is never replaced. Choose another name.")
    write_key(options.path)
    print(f"Wrote {options.path}. Give it to every site and auditor; without it the record cannot be read.")
