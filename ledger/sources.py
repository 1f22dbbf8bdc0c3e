"""Where a record is: in a run folder, in an exported file, or on a chain and an IPFS node."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

import yaml

from ..core.errors import RecordError, SettingError
from ..core.files import PARTIAL
from .contract import Contract
from .manifest import Pointer
from .reader import Record
from .signing import read_key
from .store import Folder, FolderStore
from .transactions import replay

MOST_MEMBER_BYTES = 8 * 2**30


@dataclass(frozen=True)
class Source:
    """`path`, or all of `rpc`, `contract` and `ipfs`. For a run folder, the URLs default to those of its run."""

    path: Path | None = None
    rpc: str | None = None
    contract: str | None = None
    ipfs: str | None = None
    key: Path | None = None

    def folder(self) -> Folder:
        if self.path is not None and self.path.is_file():
            try:
                archive = zipfile.ZipFile(self.path)
            except zipfile.BadZipFile:
                raise RecordError(f"{self.path} is not a whole file from `hedgerow ledger export`") from None
            for member in archive.infolist():
                if (
                    member.compress_type != zipfile.ZIP_STORED
                    or member.flag_bits & 0x41
                    or member.file_size > MOST_MEMBER_BYTES
                ):
                    raise RecordError(f"{member.filename} in {self.path} is compressed, encrypted or over 8 GiB")
            return zipfile.Path(archive) / "ledger"
        if self.path is None or not (self.path / "ledger").is_dir():
            raise SettingError(
                f"{self.path} holds no ledger. Give a run folder, or a file from `hedgerow ledger export`."
            )
        return self.path / "ledger"

    def open(self) -> Record:
        key = None if self.key is None else read_key(self.key)
        if self.path is None:
            if not (self.rpc and self.ipfs and re.fullmatch(r"0x[0-9a-fA-F]{40}", self.contract or "")):
                raise SettingError(
                    "Give a run folder or an exported file; or --rpc URL, --contract 0x... and --ipfs URL."
                )
            return _remote(self.rpc, self.contract or "", self.ipfs, key)
        folder = self.folder()
        if not (folder / "ledger.json").exists():
            raise RecordError("ledger/ledger.json is missing")
        pointer = Pointer.decode((folder / "ledger.json").read_bytes())
        if self.contract and self.contract.lower() != pointer.contract:
            raise RecordError(f"this is the record of contract {pointer.contract}, not of {self.contract}")
        history = Contract(replay(folder, pointer), pointer.contract).history()
        if pointer.embedded:
            return Record(history, FolderStore(folder / "store"), key)
        record = _remote(self._url("rpc"), pointer.contract, self._url("ipfs"), key)
        # The last saved transaction may not have been sent yet.
        if record.history.heads not in (history.heads, history.heads[:-1]):
            raise RecordError("the contract on the chain does not hold the rounds that this folder's transactions make")
        return record

    def _url(self, name: str) -> str:
        try:
            return getattr(self, name) or str(
                yaml.safe_load(Path(self.path or "", "config.yaml").read_bytes())["ledger"][name]
            )
        except (OSError, yaml.YAMLError, KeyError, TypeError):
            raise SettingError(f"This record is on a chain and in Kubo. Say where with --{name} URL.") from None

    def check_files(self, record: Record) -> None:
        """Check the stored files that no manifest led to, such as those of a round that a crash cut short."""
        if isinstance(record.store, FolderStore) and record.store.folder.exists():
            for file in record.store.folder.iterdir():
                if file.name not in record.checked and not file.name.endswith(PARTIAL):
                    record.stored(file.name)


def _remote(rpc: str, contract: str, ipfs: str, key: bytes | None) -> Record:
    from .kubo import KuboStore
    from .rpc import RpcNode

    return Record(Contract(RpcNode(rpc), contract).history(), KuboStore(ipfs), key)
