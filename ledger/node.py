"""What the ledger needs from a chain."""

from collections.abc import Iterator
from typing import Protocol

from ..core.errors import RecordError

Log = tuple[list[bytes], bytes]
"""An event's topics and data."""


class RevertedError(RecordError):
    """The contract refused a call. `data` is its encoded error, if the node gave one."""

    def __init__(self, data: bytes) -> None:
        super().__init__(f"the contract refused a transaction (0x{data.hex()})")
        self.data = data


class BrokenChainError(RecordError):
    """The chain cannot be followed into round `round`."""

    def __init__(self, message: str, round_: int) -> None:
        super().__init__(message)
        self.round = round_


class Node(Protocol):
    @property
    def chain_id(self) -> int: ...

    def fees(self, sender: str, to: str | None, data: bytes) -> dict[str, int]:
        """The `nonce`, `gas` and `gasPrice` for this transaction. Raises `RevertedError` if it would fail."""

    def holds(self, raw: bytes) -> bool:
        """Whether a signed transaction has reached the chain."""

    def submit(self, raw: bytes) -> int:
        """See a signed transaction mined exactly once, and give the gas that it used."""

    def call(self, to: str, data: bytes) -> bytes: ...

    def code(self, address: str) -> bytes: ...

    def logs(self, address: str, since: int) -> Iterator[Log]: ...
