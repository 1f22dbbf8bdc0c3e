"""Content-addressed artifacts in a folder."""

import zipfile
from pathlib import Path
from typing import Protocol

from ..core.files import write_atomically

Folder = Path | zipfile.Path
"""A ledger's folder, on disk or inside an exported file."""


class Store(Protocol):
    def put(self, cid: str, data: bytes) -> None:
        """Keep `data`, whose CID is `cid`, durably."""

    def get(self, cid: str) -> bytes | None:
        """What is kept under `cid`, unchecked, or None."""


class FolderStore:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder

    def put(self, cid: str, data: bytes) -> None:
        path = Path(str(self.folder)) / cid
        if not path.exists():
            write_atomically(path, data)

    def get(self, cid: str) -> bytes | None:
        path = self.folder / cid
        return path.read_bytes() if path.exists() else None
