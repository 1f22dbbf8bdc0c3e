"""A record as one file: an uncompressed ZIP archive whose comment holds its format and its checksum."""

import hashlib
import os
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from ..core.errors import RecordError
from ..core.files import staged

MARK, FORMAT = b"hedgerow-export-", b"1 "
_DIGITS = 64
_TAIL = len(MARK) + len(FORMAT) + _DIGITS


def _checksum(file: BinaryIO) -> bytes:
    """The SHA-256 of all but the file's last digits. It leaves the position at those."""
    digest, left = hashlib.sha256(), file.seek(-_DIGITS, os.SEEK_END)
    file.seek(0)
    while block := file.read(min(left, 1 << 20)):
        digest.update(block)
        left -= len(block)
    return digest.hexdigest().encode()


def write_archive(path: Path, members: Iterable[tuple[str, bytes]]) -> list[str]:
    """Gives the names written. Equal members give equal bytes."""
    with staged(path) as file:
        with zipfile.ZipFile(file, "w") as archive:
            archive.comment = MARK + FORMAT + bytes(_DIGITS)
            for name, data in members:
                member = zipfile.ZipInfo(name)
                member.external_attr = 0o644 << 16
                archive.writestr(member, data)
        checksum = _checksum(file)
        file.seek(-_DIGITS, os.SEEK_END)
        file.write(checksum)
    return archive.namelist()


def open_archive(path: Path) -> zipfile.Path:
    """The checksum catches damage to the packaging. Signatures and CIDs vouch for the contents."""
    foreign = RecordError(f"{path} is not a whole file from `hedgerow ledger export`")
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL))
        if len(tail := file.read()) < _TAIL or not tail.startswith(MARK):
            raise foreign
        if not tail.startswith(MARK + FORMAT):
            raise RecordError(f"{path} is damaged, or has a format that needs a newer Hedgerow")
        if _checksum(file) != tail[-_DIGITS:]:
            raise RecordError(f"{path} is damaged: it fails its checksum")
    try:
        archive = zipfile.ZipFile(path)
        for member in archive.infolist():
            if member.compress_type != zipfile.ZIP_STORED:
                raise foreign
            archive.open(member).close()
    except zipfile.BadZipFile, RuntimeError, ValueError:
        raise foreign from None
    return zipfile.Path(archive)
