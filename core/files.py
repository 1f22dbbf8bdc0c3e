"""Files that are either whole or absent, whenever the process or the machine stops."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from .errors import HedgerowError

PARTIAL = ".partial"


def _sync(folder: Path) -> None:
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def _make_folder(folder: Path, mode: int) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent, mode)
        folder.mkdir(mode, exist_ok=True)
        _sync(folder.parent)


@contextmanager
def staged(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """A file that replaces `path`, durably, if the block ends well. A private one is its owner's alone."""
    partial = path.with_name(secrets.token_hex(8) + PARTIAL)
    _make_folder(path.parent, 0o700 if private else 0o777)
    try:
        with open(partial, "x+b", opener=lambda name, flags: os.open(name, flags, 0o600 if private else 0o666)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)
    _sync(path.parent)


def write_atomically(path: Path, data: bytes, *, private: bool = False) -> None:
    """Replace `path` with `data`, durably."""
    with staged(path, private=private) as file:
        file.write(data)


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
