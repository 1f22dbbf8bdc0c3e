"""Keys, and the EIP-712 statements that sites and the coordinator sign."""

import math
import secrets
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path

from btclib_secp256k1 import keys, recovery
from eth_hash.auto import keccak

from ..core.errors import StateError
from ..core.files import write_atomically

UPDATE = "Update(uint256 round,string parent,string update,uint256 microEpsilon)"
HEAD = "Head(uint256 round,bytes28 head,bytes32 configDigest)"
HELLO = "Hello(uint256 node)"
NO_PRIVACY = 2**256 - 1
_DOMAIN = "EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)"
_HALF_ORDER = 0x7FFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF5D576E7357A4501DDFE92F46681B20A0


@lru_cache(1024)
def _hashed(text: str) -> bytes:
    """Every site of a round signs the same type and the same parent."""
    return keccak(text.encode())


def _struct(kind: str, *values: int | str | bytes) -> bytes:
    words = (
        value.to_bytes(32) if isinstance(value, int) else _hashed(value) if isinstance(value, str) else value
        for value in values
    )
    return keccak(_hashed(kind) + b"".join(word.ljust(32, b"\0") for word in words))


@cache
def _separator(chain_id: int, contract: str) -> bytes:
    return _struct(_DOMAIN, "Hedgerow", "1", chain_id, int(contract, 16))


def rounded_up(epsilon: float) -> float:
    """ε in whole millionths, as it is signed."""
    return math.ceil(epsilon * 1e6) / 1e6


@dataclass(frozen=True)
class Domain:
    """One contract on one chain: one run. A signature made for it is void everywhere else."""

    chain_id: int
    contract: str

    def __str__(self) -> str:
        return f"{self.chain_id}-{self.contract}"

    def _digest(self, kind: str, *values: int | str | bytes) -> bytes:
        return keccak(b"\x19\x01" + _separator(self.chain_id, self.contract) + _struct(kind, *values))

    def update(self, round_: int, parent: str, update: str, epsilon: float | None) -> bytes:
        """What a site signs: its update to this parent model in this round, and its ε so far."""
        return self._digest(UPDATE, round_, parent, update, NO_PRIVACY if epsilon is None else round(epsilon * 1e6))

    def head(self, round_: int, head: bytes, config_digest: bytes) -> bytes:
        """What the coordinator signs: the chain's head after this round."""
        return self._digest(HEAD, round_, head, config_digest)

    def hello(self, node: int) -> bytes:
        """What a site signs to show that a Flower node is its own."""
        return self._digest(HELLO, node)


def _address(uncompressed: bytes) -> str:
    return "0x" + keccak(uncompressed[1:])[12:].hex()


class Signer:
    """A secp256k1 key. Addresses are lower-case everywhere in Hedgerow."""

    def __init__(self, secret: bytes) -> None:
        self.secret = secret

    @cached_property
    def address(self) -> str:
        return _address(keys.pubkey_from_prvkey(self.secret, compressed=False))

    def sign(self, digest: bytes) -> str:
        signature, parity = recovery.sign(digest, self.secret)
        return (signature + bytes([27 + parity])).hex()


def signer_of(digest: bytes, signature: str) -> str | None:
    """The address that signed, or None if `signature` is not a canonical signature."""
    try:
        raw = bytes.fromhex(signature)
        if len(raw) != 65 or raw[64] not in (27, 28) or int.from_bytes(raw[32:64]) > _HALF_ORDER:
            return None
        return _address(recovery.recover(digest, raw[:64], raw[64] - 27, compressed=False))
    except ValueError:
        return None


def write_key(path: Path, key: bytes | None = None) -> bytes:
    """Save a 32-byte key, new unless given, readable by its owner alone. An existing key is never replaced."""
    if path.exists():
        return read_key(path)
    key = key or secrets.token_bytes(32)
    write_atomically(path, f"{key.hex()}\n".encode(), private=True)
    return key


def read_key(path: Path) -> bytes:
    try:
        key = bytes.fromhex(path.expanduser().read_text(encoding="utf-8-sig").strip().removeprefix("0x"))
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not hexadecimal"
        raise StateError(f"The key file {path} cannot be read: {cause}.") from None
    if len(key) != 32:
        raise StateError(f"The key file {path} must hold 64 hexadecimal digits, and it holds {2 * len(key)}.")
    return key
