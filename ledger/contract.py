"""Reading `HedgerowLedger`, and encoding calls to it."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from eth_abi.abi import decode, encode
from eth_abi.exceptions import DecodingError
from eth_hash.auto import keccak

from ..contracts.build import ARTIFACT
from ..core.errors import RecordError
from .cid import PATTERN
from .links import Entry, first_head, next_head
from .node import BrokenChainError, Node
from .signing import Domain

COMPILED = json.loads(ARTIFACT.read_bytes())
_ITEMS = {item["name"]: item for item in COMPILED["abi"] if "name" in item}


def _types(name: str, side: str = "inputs") -> list[str]:
    return [argument["type"] for argument in _ITEMS[name][side]]


_HASHES = {name: keccak(f"{name}({','.join(_types(name))})".encode()) for name in _ITEMS}
_EVENTS = {_HASHES[name] for name, item in _ITEMS.items() if item["type"] == "event"}


def calldata(function: str, *arguments: object) -> bytes:
    return _HASHES[function][:4] + encode(_types(function), arguments)


def creation(config_digest: bytes) -> bytes:
    return bytes.fromhex(COMPILED["bytecode"]) + config_digest


def explain(revert: bytes) -> str:
    """A custom error as `Name(arguments)`."""
    for name, digest in _HASHES.items():
        if _ITEMS[name]["type"] == "error" and revert[:4] == digest[:4]:
            with suppress(DecodingError):
                return f"{name}({', '.join(map(str, decode(_types(name), revert[4:])))})"
    return f"0x{revert.hex()}"


@dataclass
class History:
    """All that a contract holds."""

    domain: Domain
    coordinator: str
    config_digest: bytes
    entries: list[Entry] = field(default_factory=list)
    heads: list[bytes] = field(default_factory=list)
    """The head before each round, and last the present one."""
    changes: dict[int, list[tuple[str, bool]]] = field(default_factory=dict)
    """The addresses that were enrolled (True) or revoked (False) just before each round."""
    enrolled: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.heads.append(first_head(self.domain, self.config_digest))

    def append(self, entry: Entry) -> None:
        self.entries.append(entry)
        self.heads.append(next_head(self.heads[-1], entry))

    def change(self, address: str, enrolled: bool) -> None:
        self.changes.setdefault(len(self.entries), []).append((address, enrolled))
        (self.enrolled.add if enrolled else self.enrolled.discard)(address)


class Contract:
    def __init__(self, node: Node, address: str) -> None:
        self.node = node
        self.address = address.lower()

    def read(self, function: str, *arguments: object) -> Any:
        return decode(_types(function, "outputs"), self.node.call(self.address, calldata(function, *arguments)))[0]

    def coordinator(self) -> str:
        """The coordinator's address, once the code has proved to be Hedgerow's contract."""
        code = self.node.code(self.address)
        if not code:
            raise RecordError(f"there is no contract at {self.address} on chain {self.node.chain_id}")
        expected = bytearray.fromhex(COMPILED["deployedBytecode"])
        for places in COMPILED["immutablesAt"]:
            for place in places:
                expected[place : place + 32] = code[places[0] : places[0] + 32]
        if len(code) != len(COMPILED["deployedBytecode"]) // 2 or code != expected:
            raise RecordError(f"the code at {self.address} is not Hedgerow's contract")
        return str(self.read("coordinator")).lower()

    def rounds_announced(self) -> int:
        """The number of `RoundRecorded` events, whatever code is at the address."""
        return sum(topics[:1] == [_HASHES["RoundRecorded"]] for topics, _ in self.node.logs(self.address, 0))

    def history(self) -> History:
        """The contract's events, checked against the head in its storage."""
        history = History(Domain(self.node.chain_id, self.address), self.coordinator(), self.read("configDigest"))
        head = self.read("head")
        for topics, data in self.node.logs(self.address, self.read("deployedAt")):
            if len(topics) != 2 or topics[0] not in _EVENTS:
                raise RecordError("the contract has an event that its code cannot emit")
            if topics[0] == _HASHES["RoundRecorded"]:
                history.append(_entry(data, len(history.entries)))
            else:
                history.change(f"0x{topics[1][12:].hex()}", topics[0] == _HASHES["SiteEnrolled"])
        # A running coordinator may have recorded a round between the two readings.
        if head not in history.heads or (head != history.heads[-1] and self.read("head") == head):
            raise RecordError("the contract's events do not lead to its head")
        return history


def _entry(data: bytes, round_: int) -> Entry:
    try:
        entry = Entry(*decode(["string", "string"], data))
        if all(re.fullmatch(PATTERN, cid) for cid in entry):
            return entry
    except DecodingError, UnicodeDecodeError:
        pass
    raise BrokenChainError(f"what the contract holds for round {round_} is not a pair of CIDs", round_)
