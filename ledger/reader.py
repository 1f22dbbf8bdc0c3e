"""Reading a record's manifests and artifacts."""

from dataclasses import dataclass, field

from ..core.errors import RecordError, SettingError
from .cid import cid_of
from .contract import History
from .manifest import Artifact, Manifest
from .sealing import unseal
from .store import Store


@dataclass(frozen=True)
class Record:
    """A contract's history and the store of its artifacts. Every artifact is checked against its CID."""

    history: History
    store: Store
    key: bytes | None = None
    checked: set[str] = field(default_factory=set)
    """The CIDs that have been read."""

    @property
    def rounds(self) -> int:
        """The number of the last round; -1 before the initial model is recorded."""
        return len(self.history.entries) - 1

    def stored(self, cid: str) -> bytes | None:
        data = self.store.get(cid)
        if data is not None and cid_of(data) != cid:
            raise RecordError(f"the artifact stored as {cid} does not have that CID")
        self.checked.add(cid)
        return data

    def manifest_bytes(self, round_: int) -> bytes:
        cid = self.history.entries[round_].manifest
        if (data := self.stored(cid)) is None:
            raise RecordError(f"the manifest of round {round_}, {cid}, is not in the store")
        try:
            return unseal(data, self.key)
        except RecordError:
            if round_:
                raise
            raise SettingError("The key given is not the one that this record was encrypted with.") from None

    def manifest(self, round_: int) -> Manifest:
        return Manifest.decode(self.manifest_bytes(round_))

    def fetch(self, artifact: Artifact) -> bytes | None:
        """The plaintext of an artifact, or None if it is not kept."""
        if artifact.cid is None or (stored := self.stored(artifact.cid)) is None:
            return None
        # A refused update can be any bytes, so only the CIDs say whether it was encrypted.
        data = stored if artifact.cid == artifact.digest else unseal(stored, self.key)
        if (artifact.cid if data is stored else cid_of(data), len(data)) != (artifact.digest, artifact.size):
            raise RecordError(f"the artifact {artifact.cid} does not hold the content {artifact.digest}")
        return data
