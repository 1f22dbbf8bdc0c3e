"""The coordinator's signed transactions. Each is saved before it is sent, so none is ever signed twice."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

import rlp
from eth_hash.auto import keccak

from ..core.errors import RecordError
from ..core.files import write_atomically
from .contract import Contract, explain
from .embedded import EmbeddedNode
from .manifest import Pointer
from .node import BrokenChainError, Node, RevertedError
from .patience import patiently
from .signing import Signer
from .store import Folder


def saved(folder: Folder) -> Iterator[tuple[str, bytes]]:
    """The names and bytes of the transactions in a ledger's folder, in order."""
    chain = folder / "chain"
    names = sorted(path.name for path in chain.iterdir() if path.name.endswith(".rlp")) if chain.exists() else []
    for number, name in enumerate(names):
        if name != f"{number:06}.rlp":
            raise RecordError(f"chain/{number:06}.rlp is missing")
        yield name, (chain / name).read_bytes()


def replay(folder: Folder, pointer: Pointer) -> EmbeddedNode:
    """The chain that the saved transactions build."""
    node = EmbeddedNode(pointer.coordinator, pointer.chain_id)
    try:
        for name, raw in saved(folder):
            try:
                node.submit(raw)
            except RevertedError as error:
                raise RecordError(f"chain/{name} is refused by the contract: {explain(error.data)}") from None
            except RecordError as error:
                raise RecordError(f"chain/{name} is damaged: {error}") from None
    except RecordError as error:
        raise BrokenChainError(str(error), Contract(node, pointer.contract).rounds_announced()) from None
    return node


def created_address(sender: str, raw: bytes) -> str:
    """The address of the contract that the transaction `raw` deploys."""
    return f"0x{keccak(rlp.encode([bytes.fromhex(sender[2:]), rlp.decode(raw)[0]]))[12:].hex()}"


class Sender:
    """Signs, saves and submits. On an embedded chain, saving is the commit."""

    def __init__(self, node: Node, signer: Signer, folder: Path, patience: float) -> None:
        self._node, self._signer, self._folder, self._patience = node, signer, folder, patience
        self.count = 0

    def catch_up(self) -> bytes | None:
        """See that the chain has every saved transaction. Returns the first, which is the deployment."""
        raws = [raw for _, raw in saved(self._folder)]
        self.count = len(raws)
        # A node may never have got the last one, or have lost its newest blocks. An embedded one starts empty.
        held = len(raws)
        while held and not patiently(partial(self._node.holds, raws[held - 1]), self._patience):
            held -= 1
        for raw in raws[max(held - 1, 0) :]:  # The last that it holds may not be mined yet.
            self._submit(raw)
        return raws[0] if raws else None

    def send(self, to: str | None, data: bytes, after: Iterable[Future[None]] = ()) -> tuple[bytes, int]:
        """The signed transaction, and the gas that it used. Nothing is signed until all of `after` have succeeded."""
        # An embedded chain forgets whatever is not saved, so there the transaction is its own trial run.
        embedded = isinstance(self._node, EmbeddedNode)
        try:
            trial = partial(self._node.fees, self._signer.address, None if embedded else to, data)
            fees = patiently(trial, self._patience)
            for work in after:
                work.result()
            raw = self._signed(to, data, fees)
            gas = self._submit(raw) if embedded else None
        except RevertedError as error:
            raise RecordError(f"the contract refuses the transaction: {explain(error.data)}") from None
        write_atomically(self._folder / "chain" / f"{self.count:06}.rlp", raw)
        self.count += 1
        return raw, gas or self._submit(raw)

    def _signed(self, to: str | None, data: bytes, fees: dict[str, int]) -> bytes:
        chain_id = self._node.chain_id
        fields: list[Any] = [fees["nonce"], fees["gasPrice"], fees["gas"], bytes.fromhex((to or "")[2:]), 0, data]
        signature = bytes.fromhex(self._signer.sign(keccak(rlp.encode([*fields, chain_id, 0, 0]))))
        parity, r, s = signature[64] - 27, int.from_bytes(signature[:32]), int.from_bytes(signature[32:64])
        raw: bytes = rlp.encode([*fields, 2 * chain_id + 35 + parity, r, s])  # EIP-155
        return raw

    def _submit(self, raw: bytes) -> int:
        return patiently(lambda: self._node.submit(raw), self._patience)
