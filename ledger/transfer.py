"""Taking a record elsewhere: one model, one file, or another store."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from ..core.errors import RecordError, SettingError
from ..core.files import write_atomically
from .archive import write_archive
from .manifest import Pointer
from .reader import Record
from .sealing import MAGIC
from .sources import Source, replayed
from .store import FolderStore
from .transactions import saved


def _require_new(path: Path) -> None:
    if path.exists():
        raise SettingError(f"{path} exists already. Choose another name.")


def fetch_model(record: Record, round_: int | None, out: Path) -> int:
    """Save the model of a round, by default the last, and give that round's number."""
    number = record.rounds if round_ is None else round_
    if not 0 <= number <= record.rounds:
        raise SettingError(f"--round {number} is not in the record. Choose from 0 to {record.rounds}.")
    _require_new(out)
    if (model := record.fetch(record.manifest(number).model)) is None:
        raise RecordError(f"the model of round {number} is not kept: the record has only its digest")
    write_atomically(out, model)
    return number


def _artifacts(record: Record) -> Iterator[tuple[str, bytes]]:
    """All that the store holds of the record, as stored."""
    if isinstance(record.store, FolderStore):  # This way needs no key.
        cids = set(record.store.names())
    else:
        cids = {cid for entry in record.history.entries for cid in entry}
        for number in range(record.rounds + 1):
            cids |= {site.update.cid for site in record.manifest(number).sites if site.update and site.update.cid}
    return ((cid, data) for cid in sorted(cids) if (data := record.stored(cid)) is not None)


def export(source: Source, out: Path) -> int:
    """Write a run's whole record as one uncompressed ZIP file that verifies offline. Gives the artifact count."""
    _require_new(out)
    folder = source.folder()
    transactions, record = list(saved(folder)), source.open()
    pointer = Pointer.decode((folder / "ledger.json").read_bytes()).model_copy(update={"embedded": True})
    if record.history.heads != replayed(folder, pointer).heads:
        raise SettingError(f"{source.path} is in the middle of a round. Let it finish, or resume it, then export.")
    members = chain(
        [("ledger/ledger.json", pointer.encode())],
        ((f"ledger/chain/{name}", raw) for name, raw in transactions),
        ((f"ledger/store/{cid}", data) for cid, data in _artifacts(record)),
    )
    return len(write_archive(out, members)) - len(transactions) - 1


def publish(record: Record, ipfs: str, *, public_plaintext: bool = False) -> int:
    """Pin a record's artifacts in Kubo under the same CIDs, and give their number."""
    from .kubo import KuboStore

    store, count, allowed = KuboStore(ipfs), 0, public_plaintext
    for cid, data in _artifacts(record):
        if not allowed and not data.startswith(MAGIC):
            store.require_private("Use a private node, or allow it with --public-plaintext.")
            allowed = True
        store.put(cid, data)
        count += 1
    return count
