"""Encryption of artifacts to a consortium's key."""

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ..core.errors import RecordError, SettingError
from ..core.randomness import derive
from .cid import cid_of

MAGIC = b"hedgerow-sealed-1\n"
_NONCE = bytes(12)


def seal(data: bytes, digest: str, key: bytes | None) -> bytes:
    """`data`, whose CID is `digest`, as it is stored: AES-256-GCM under `key`, or unchanged without one.

    Each content gets a key of its own, so the nonce can be fixed and a resumed round stores the same bytes.
    """
    if key is None:
        return data
    salt = derive(key, "salt", digest)
    return MAGIC + salt + AESGCM(derive(key, "content", salt.hex())).encrypt(_NONCE, data, MAGIC)


def stored_cid(data: bytes, digest: str, key: bytes | None) -> str:
    """The CID under which `data` is stored."""
    return digest if key is None else cid_of(seal(data, digest, key))


class SealedError(SettingError):
    """An artifact is encrypted, and its key was not given."""


def unseal(stored: bytes, key: bytes | None) -> bytes:
    if not stored.startswith(MAGIC):
        return stored
    if key is None:
        raise SealedError("This record is encrypted. Pass the consortium's key with --key FILE.")
    salt, body = stored[len(MAGIC) : len(MAGIC) + 32], memoryview(stored)[len(MAGIC) + 32 :]
    try:
        return AESGCM(derive(key, "content", salt.hex())).decrypt(_NONCE, body, MAGIC)
    except InvalidTag:
        raise RecordError("an artifact does not decrypt with the key that was given") from None
