"""Writing a record. A round happened if and only if the contract holds it."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from ..conf.schema import Ledger as LedgerSettings
from ..core.errors import RecordError, SettingError, StateError
from ..core.files import remove_partial, write_atomically
from .cid import cid_of
from .contract import Contract, calldata, creation
from .embedded import EmbeddedNode
from .links import Entry
from .manifest import Artifact, Manifest, Pointer
from .node import Node
from .patience import patiently
from .reader import Record
from .sealing import seal, stored_cid
from .signing import Signer, read_key
from .store import FolderStore, Store
from .transactions import Sender, created_address

_ENROLMENTS_A_TRANSACTION = 100
_PINS_AT_ONCE = 4


@dataclass(frozen=True)
class Checkpoint:
    """All that a coordinator needs to go on after a round."""

    manifest: Manifest
    model: bytes
    carried: bytes = b""
    """The rule's state. An auditor recomputes it, so it is no part of the record."""


def connect(settings: LedgerSettings, folder: Path, account: str, patience: float = 0) -> tuple[Node, Store]:
    """The chain and the store that `settings` name, both answering and fit to use."""
    if settings.name == "embedded":
        return EmbeddedNode(account), FolderStore(folder / "store")
    from .kubo import KuboStore
    from .rpc import RpcNode

    if not (settings.rpc and settings.ipfs):
        raise SettingError(f"ledger={settings.name} needs both ledger.rpc and ledger.ipfs. Give their URLs.")
    node, store = RpcNode(settings.rpc), KuboStore(settings.ipfs)
    patiently(lambda: (node.chain_id, store.get(cid_of(b"absent"))), patience)
    if settings.key is None and not settings.public_plaintext:
        store.require_private("Encrypt with ledger.key=FILE, or allow it with ledger.public_plaintext=true.")
    return node, store


class Ledger:
    """Deploys the contract, or picks up where an earlier process stopped.

    `folder` is public. `journal` is private: a round is written there, whole, before anything reveals its
    randomness, so after a crash that same round is finished and never computed anew.
    """

    def __init__(
        self,
        settings: LedgerSettings,
        folder: Path,
        journal: Path,
        signer: Signer,
        config_digest: bytes,
        rounds: int,
    ) -> None:
        self.signer = signer
        self._settings, self._journal, self._rounds = settings, journal, rounds
        self._key = None if settings.key is None else read_key(Path(settings.key))
        node, self._store = connect(settings, folder, signer.address, settings.patience)
        remove_partial(folder)
        remove_partial(journal)
        self._sender = Sender(node, signer, folder, settings.patience)
        deployment = self._sender.catch_up() or self._sender.send(None, creation(config_digest))[0]
        self._address = created_address(signer.address, deployment)
        pointer = Pointer(
            chain_id=node.chain_id,
            contract=self._address,
            coordinator=signer.address,
            embedded=settings.name == "embedded",
        )
        self.history = patiently(Contract(node, self._address).history, settings.patience)
        if self.history.config_digest != config_digest:
            raise RecordError("the contract was deployed for other terms than this run's")
        write_atomically(folder / "ledger.json", pointer.encode())
        self._record = Record(self.history, self._store, self._key)
        self.gas = 0
        """What the last round's transaction used."""

    def manifest_bytes(self, round_: int) -> bytes:
        return patiently(lambda: self._record.manifest_bytes(round_), self._settings.patience)

    def enrol(self, addresses: Iterable[str]) -> None:
        missing = [address for address in addresses if address not in self.history.enrolled]
        for start in range(0, len(missing), _ENROLMENTS_A_TRANSACTION):
            batch = missing[start : start + _ENROLMENTS_A_TRANSACTION]
            self._sender.send(self._address, calldata("enrol", batch))
            for address in batch:
                self.history.change(address, True)

    def revoke(self, address: str) -> None:
        if address in self.history.enrolled:
            self._sender.send(self._address, calldata("revoke", address))
            self.history.change(address, False)

    def describe(self, model: bytes) -> Artifact:
        """A model's entry in a manifest. `commit` stores it."""
        digest = cid_of(model)
        return Artifact(digest=digest, cid=stored_cid(model, digest, self._key), size=len(model))

    def keep_update(self, update: bytes, digest: str) -> Artifact:
        cid = None
        if self._settings.keep == "all":
            cid, stored = self._sealed(update, digest)
            self._pin(cid, stored)
        return Artifact(digest=digest, cid=cid, size=len(update))

    def keep_updates(self, updates: Sequence[tuple[bytes, str]]) -> list[Artifact]:
        """`keep_update` for several at once, since most of the time goes in waiting for a disk or for Kubo."""
        with ThreadPoolExecutor(_PINS_AT_ONCE, "pin") as pool:
            return list(pool.map(lambda update: self.keep_update(*update), updates))

    def _sealed(self, data: bytes, digest: str) -> tuple[str, bytes]:
        stored = seal(data, digest, self._key)
        return digest if stored is data else cid_of(stored), stored

    def _pin(self, cid: str, stored: bytes) -> None:
        patiently(lambda: self._store.put(cid, stored), self._settings.patience)

    def commit(self, checkpoint: Checkpoint) -> None:
        number = checkpoint.manifest.round
        write_atomically(self._journal / f"{number}.model", checkpoint.model, private=True)
        write_atomically(self._journal / f"{number}.carried", checkpoint.carried, private=True)
        write_atomically(self._journal / f"{number}.manifest", checkpoint.manifest.encode(), private=True)
        self._publish(checkpoint)

    def _publish(self, checkpoint: Checkpoint) -> None:
        manifest, data = checkpoint.manifest, checkpoint.manifest.encode()
        cid, stored = self._sealed(data, cid_of(data))
        entry, artifacts = Entry(manifest.model.cid or "", cid), {cid: stored}
        if self._settings.keep != "final" or manifest.round == self._rounds:
            artifacts[entry.model] = seal(checkpoint.model, manifest.model.digest, self._key)
        # The chain is asked for its fees while the store works.
        with ThreadPoolExecutor(_PINS_AT_ONCE, "pin") as pool:
            pins = [pool.submit(self._pin, *artifact) for artifact in artifacts.items()]
            _, self.gas = self._sender.send(self._address, calldata("record", manifest.round, *entry), pins)
        self.history.append(entry)
        for path in self._journal.iterdir():
            if path.stem != str(manifest.round):
                path.unlink()

    def resume(self) -> Checkpoint | None:
        """The last round, after finishing one that was journalled but not recorded. None before round 0."""
        following = len(self.history.entries)
        if (self._journal / f"{following}.manifest").exists():
            self._publish(self._journalled(following))
        if not self.history.entries:
            return None
        checkpoint = self._journalled(last := len(self.history.entries) - 1)
        if checkpoint.manifest.encode() != self.manifest_bytes(last):
            raise StateError(f"The journal {self._journal} does not match round {last} on the chain.")
        return checkpoint

    def _journalled(self, number: int) -> Checkpoint:
        try:
            manifest, model, carried = (
                (self._journal / f"{number}.{part}").read_bytes() for part in ("manifest", "model", "carried")
            )
        except FileNotFoundError as error:
            raise StateError(
                f"The chain's last round is {number}, but {error.filename} is missing. Restore the run's private "
                "folder, or the chain's data, from a backup."
            ) from None
        checkpoint = Checkpoint(Manifest.decode(manifest), model, carried)
        if checkpoint.manifest.model.digest != cid_of(model):
            raise StateError(f"{self._journal / f'{number}.model'} is damaged. Restore it from a backup.")
        return checkpoint
