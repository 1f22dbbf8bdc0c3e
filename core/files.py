"""Files that are either whole or absent, whenever the process or the machine stops."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from .errors import HedgerowError

PARTIAL = ".partial"


def write_atomically(path: Path, data: bytes, *, private: bool = False) -> None:
    """Replace `path` with `data`, durably. A private file is readable by its owner alone."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700 if private else 0o777)
    handle, name = tempfile.mkstemp(dir=path.parent, suffix=PARTIAL)
    staged = Path(name)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(handle)
        if not private:
            staged.chmod(path.parent.stat().st_mode & 0o666)
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def remove_partial(folder: Path) -> None:
    """Delete what interrupted writes left under `folder`."""
    for path in folder.rglob(f"*{PARTIAL}"):
        path.unlink()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold `folder` for this process alone."""
    lock = FileLock(folder / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise HedgerowError(f"{folder} is in use by another Hedgerow process. Let it finish or stop it.") from None
    try:
        yield
    finally:
        lock.release()
