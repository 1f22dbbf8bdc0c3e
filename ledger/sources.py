"""Where a record is: in a run folder, in an exported file, or on a chain and an IPFS node."""

import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from ..core.errors import RecordError, SettingError
from .archive import open_archive
from .contract import Contract, History
from .manifest import Pointer
from .node import BrokenChainError
from .reader import Record
from .signing import read_key
from .store import Folder, FolderStore, Store
from .transactions import replay


@dataclass(frozen=True)
class Source:
    """`path`, or all of `rpc`, `contract` and `ipfs`.

    A run folder's URLs default to those of its run. Given with an embedded or exported record, `rpc` is a chain
    that must hold the same rounds, and `ipfs` is where the artifacts are read from.
    """

    path: Path | None = None
    rpc: str | None = None
    contract: str | None = None
    ipfs: str | None = None
    key: Path | None = None

    def folder(self) -> Folder:
        if self.path is not None and self.path.is_file():
            return open_archive(self.path) / "ledger"
        if self.path is None or not (self.path / "ledger").is_dir():
            cause = "No run is named" if self.path is None else f"{self.path} holds no ledger"
            raise SettingError(f"{cause}. Give a run folder, or a file from `hedgerow ledger export`.")
        return self.path / "ledger"

    def open(self) -> Record:
        key = None if self.key is None else read_key(self.key)
        if self.path is None:
            if not (self.rpc and self.ipfs and re.fullmatch(r"0x[0-9a-fA-F]{40}", self.contract or "")):
                raise SettingError(
                    "Give a run folder or an exported file; or --rpc URL, --contract 0x... and --ipfs URL."
                )
            return Record(_on_chain(self.rpc, self.contract or ""), _kubo(self.ipfs), key)
        folder = self.folder()
        if not (folder / "ledger.json").exists():
            raise RecordError("ledger/ledger.json is missing")
        pointer = Pointer.decode((folder / "ledger.json").read_bytes())
        if self.contract and self.contract.lower() != pointer.contract:
            raise RecordError(f"this is the record of contract {pointer.contract}, not of {self.contract}")
        history = replayed(folder, pointer)
        if self.rpc or not pointer.embedded:
            saved, history = history, _on_chain(self._url("rpc"), pointer.contract)
            least = len(saved.heads) - 1  # The last saved transaction may not have been sent yet.
            if len(history.heads) > len(saved.heads):  # A running coordinator has gone on meanwhile.
                saved = replayed(folder, pointer)
            shared = sum(ours == theirs for ours, theirs in zip(saved.heads, history.heads, strict=False))
            if shared < max(least, len(history.heads)):
                message = "the contract on the chain does not hold the rounds that the saved transactions make"
                raise BrokenChainError(message, max(shared - 1, 0))
        store = _kubo(self._url("ipfs")) if self.ipfs or not pointer.embedded else FolderStore(folder / "store")
        return Record(history, store, key)

    def _url(self, name: str) -> str:
        try:
            return getattr(self, name) or str(
                yaml.safe_load(Path(self.path or "", "config.yaml").read_bytes())["ledger"][name]
            )
        except OSError, yaml.YAMLError, KeyError, TypeError:
            raise SettingError(f"This record is on a chain and in Kubo. Say where with --{name} URL.") from None

    def check_files(self, record: Record) -> None:
        """Check the stored files that no manifest led to, such as those of a round that a crash cut short."""
        if isinstance(record.store, FolderStore):
            for name in sorted(set(record.store.names()) - record.checked):
                record.stored(name)


def replayed(folder: Folder, pointer: Pointer) -> History:
    """What the contract holds after the folder's transactions."""
    return Contract(replay(folder, pointer), pointer.contract).history()


def _on_chain(url: str, contract: str) -> History:
    from .rpc import RpcNode

    return Contract(RpcNode(url), contract).history()


def _kubo(url: str) -> Store:
    from .kubo import KuboStore

    return KuboStore(url)
