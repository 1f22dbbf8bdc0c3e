"""Content-addressed artifacts in a folder."""

import zipfile
from pathlib import Path
from typing import Protocol

from ..core.files import PARTIAL, write_atomically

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

    def names(self) -> list[str]:
        files = self.folder.iterdir() if self.folder.exists() else ()
        return [file.name for file in files if not file.name.endswith(PARTIAL)]

    def get(self, cid: str) -> bytes | None:
        path = self.folder / cid
        return path.read_bytes() if path.is_file() else None
