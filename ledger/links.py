"""The hash chain of rounds, computed as the contract computes it."""

from typing import NamedTuple

from eth_hash.auto import keccak

from .signing import Domain


class Entry(NamedTuple):
    """One round on the chain: the CIDs of its model and of its manifest."""

    model: str
    manifest: str


def first_head(domain: Domain, config_digest: bytes) -> bytes:
    """The head before round 0."""
    return keccak(domain.chain_id.to_bytes(32) + int(domain.contract, 16).to_bytes(32) + config_digest)[:28]


def next_head(head: bytes, entry: Entry) -> bytes:
    return keccak(head.ljust(32, b"\0") + keccak(entry.model.encode()) + keccak(entry.manifest.encode()))[:28]
