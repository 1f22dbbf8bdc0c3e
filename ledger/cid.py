"""The CID that Kubo gives a file under `IMPORT_OPTIONS`, computed without Kubo."""

import base64
import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

CHUNK = 1 << 20
LINKS = 1024
IMPORT_OPTIONS = {
    "cid-version": "1",
    "raw-leaves": "true",
    "chunker": f"size-{CHUNK}",
    "max-file-links": str(LINKS),
    "hash": "sha2-256",
}
PATTERN = r"^baf[a-z2-7]{56}$"
_RAW, _DAG_PB = 0x55, 0x70
_THREADS, _CHUNKS_WORTH_THREADS = 4, 8


@dataclass(frozen=True)
class _Block:
    cid: bytes
    content: int
    stored: int


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _address(codec: int, block: bytes | memoryview) -> bytes:
    return bytes([1, codec, 0x12, 32]) + hashlib.sha256(block).digest()


def _parent(children: list[_Block]) -> _Block:
    """A UnixFS file node in DAG-PB."""
    content = sum(child.content for child in children)
    links = b"".join(_field(2, _field(1, child.cid) + _field(2, b"") + _field(3, child.stored)) for child in children)
    file = _field(1, 2) + _field(3, content) + b"".join(_field(4, child.content) for child in children)
    node = links + _field(1, file)
    return _Block(_address(_DAG_PB, node), content, len(node) + sum(child.stored for child in children))


def _leaf(chunk: memoryview) -> _Block:
    return _Block(_address(_RAW, chunk), len(chunk), len(chunk))


def cid_of(data: bytes) -> str:
    chunks = [memoryview(data)[start : start + CHUNK] for start in range(0, len(data) or 1, CHUNK)]
    if len(chunks) < _CHUNKS_WORTH_THREADS:
        level = list(map(_leaf, chunks))
    else:
        with ThreadPoolExecutor(_THREADS, "hash") as pool:
            level = list(pool.map(_leaf, chunks))
    while len(level) > 1:
        level = [_parent(level[start : start + LINKS]) for start in range(0, len(level), LINKS)]
    return "b" + base64.b32encode(level[0].cid).decode().lower().rstrip("=")
