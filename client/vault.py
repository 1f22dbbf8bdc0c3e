"""A site's durable state for one data set: its account, its place in each run, and its personal tensors."""

import hashlib
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from ..core.errors import StateError
from ..core.files import write_atomically
from ..privacy.account import Account

FORMAT = 1
ACCOUNT = "account"


def _seal(key: str, value: bytes) -> bytes:
    digest = hashlib.sha256(key.encode())
    digest.update(value)
    return digest.digest()


@cache
def _blank() -> bytes:
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        database.execute(f"PRAGMA user_version = {FORMAT}")
        database.execute("CREATE TABLE documents (key TEXT PRIMARY KEY, value BLOB NOT NULL, sha256 BLOB NOT NULL)")
        Documents(database, Path()).put({ACCOUNT: Account().model_dump_json().encode()})
        return database.serialize()


class Documents:
    """The vault's contents, within one transaction."""

    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self._database, self._path = database, path

    def get(self, key: str) -> bytes | None:
        row = self._database.execute("SELECT value, sha256 FROM documents WHERE key = ?", (key,)).fetchone()
        if row is not None and (not isinstance(row[0], bytes) or _seal(key, row[0]) != row[1]):
            raise _damaged(self._path, f"{key} fails its checksum")
        return None if row is None else bytes(row[0])

    def put(self, values: Mapping[str, bytes]) -> None:
        rows = [(key, value, _seal(key, value)) for key, value in values.items()]
        self._database.executemany("INSERT OR REPLACE INTO documents VALUES (?, ?, ?)", rows)

    def account(self) -> Account:
        if (data := self.get(ACCOUNT)) is None:
            raise _damaged(self._path, "it holds no account")
        return Account.model_validate_json(data)


class Vault:
    """One SQLite file. It is made once, on purpose: a missing one never reads as "nothing spent"."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / "state.sqlite"

    def create(self) -> None:
        if not self.path.exists():
            write_atomically(self.path, _blank(), private=True)

    @contextmanager
    def transaction(self) -> Iterator[Documents]:
        """Exclusive use. What was put is on disk, all of it or none, when the block ends."""
        if not self.path.is_file():
            raise _damaged(self.path, "the file is missing")
        try:
            with closing(sqlite3.connect(self.path, timeout=3600, isolation_level=None)) as database:
                database.execute("PRAGMA synchronous = EXTRA")
                database.execute("BEGIN IMMEDIATE")
                if (version := database.execute("PRAGMA user_version").fetchone()[0]) != FORMAT:
                    raise _damaged(self.path, f"it has format {version}, and this Hedgerow reads {FORMAT}")
                yield Documents(database, self.path)
                database.execute("COMMIT")
        except sqlite3.Error as error:
            if error.sqlite_errorcode & 0xFF in (
                sqlite3.SQLITE_FULL,
                sqlite3.SQLITE_IOERR,
                sqlite3.SQLITE_CANTOPEN,
            ):
                raise StateError(f"{self.path} cannot be written ({error}). Free some disk space.") from None
            raise _damaged(self.path, str(error)) from None


def _damaged(path: Path, cause: str) -> StateError:
    return StateError(
        f"The privacy account {path} cannot be used: {cause}. Restore it from a backup. Without it, what these "
        "data have already spent is unknown."
    )
