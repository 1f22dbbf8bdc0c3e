"""Taking a record elsewhere: one model, one file, or another store."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

from ..core.errors import RecordError, SettingError
from ..core.files import PARTIAL, write_atomically
from .manifest import Pointer
from .reader import Record
from .sealing import MAGIC
from .sources import Source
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
        cids = {file.name for file in record.store.folder.iterdir() if not file.name.endswith(PARTIAL)}
    else:
        cids = {cid for entry in record.history.entries for cid in entry}
        for number in range(record.rounds + 1):
            cids |= {site.update.cid for site in record.manifest(number).sites if site.update and site.update.cid}
    return ((cid, data) for cid in sorted(cids) if (data := record.stored(cid)) is not None)


def export(source: Source, out: Path) -> int:
    """Write a run's whole record as one uncompressed ZIP file that verifies offline. Gives the artifact count."""
    _require_new(out)
    folder, record = source.folder(), source.open()
    pointer = Pointer.decode((folder / "ledger.json").read_bytes()).model_copy(update={"embedded": True})
    out.parent.mkdir(parents=True, exist_ok=True)
    staged, count = out.with_name(out.name + PARTIAL), 0
    try:
        with zipfile.ZipFile(staged, "w") as archive:
            archive.writestr("ledger/ledger.json", pointer.encode())
            for name, raw in saved(folder):
                archive.writestr(f"ledger/chain/{name}", raw)
            for cid, data in _artifacts(record):
                archive.writestr(f"ledger/store/{cid}", data)
                count += 1
        staged.replace(out)
    finally:
        staged.unlink(missing_ok=True)
    return count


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
