"""A chain in this process: py-evm runs the real bytecode on the coordinator's signed transactions.

The transactions are the whole record. Block headers would add only unsigned fields that nobody could check.
"""

from collections.abc import Iterator
from typing import Any

import rlp
from eth.constants import BLANK_ROOT_HASH, ZERO_ADDRESS, ZERO_HASH32
from eth.db.atomic import AtomicDB
from eth.exceptions import VMError
from eth.vm.execution_context import ExecutionContext
from eth.vm.forks.shanghai import ShanghaiVM
from eth.vm.forks.shanghai.transactions import ShanghaiLegacyTransaction
from eth.vm.message import Message
from eth_hash.auto import keccak
from eth_typing import Address, BlockNumber
from eth_utils.exceptions import ValidationError

from ..core.errors import RecordError
from .node import Log, RevertedError
from .signing import signer_of

CHAIN_ID = int.from_bytes(b"Hedge")
_GAS = 30_000_000


def _raw(address: str) -> Address:
    return Address(bytes.fromhex(address[2:]))


class _Transaction(ShanghaiLegacyTransaction):
    """py-evm would recover the sender in pure Python, which takes longer than the rest of a small record."""

    def check_signature_validity(self) -> None:
        _ = self.sender

    def get_sender(self) -> Address:
        signature = f"{self.r:064x}{self.s:064x}{27 + self.y_parity:02x}"
        if (sender := signer_of(keccak(self.get_message_for_signing()), signature)) is None:
            raise ValidationError("Invalid signature")
        return _raw(sender)


class EmbeddedNode:
    """Accepts transactions from one account, in the order of their nonces."""

    def __init__(self, account: str, chain_id: int = CHAIN_ID) -> None:
        self.chain_id = chain_id
        self._account = _raw(account)
        context = ExecutionContext(ZERO_ADDRESS, 0, BlockNumber(0), 0, ZERO_HASH32, _GAS, [], chain_id, 0)
        self._state = ShanghaiVM.get_state_class()(AtomicDB(), context, BLANK_ROOT_HASH)
        self._state.set_balance(self._account, 2**200)
        self._logs: list[tuple[bytes, Log]] = []
        self._mined: set[bytes] = set()

    def fees(self, sender: str, to: str | None, data: bytes) -> dict[str, int]:
        if to is not None:
            self._try(_raw(sender), to, data)
        return {"nonce": self._state.get_nonce(_raw(sender)), "gas": _GAS, "gasPrice": 0}

    def holds(self, raw: bytes) -> bool:
        return keccak(raw) in self._mined

    def submit(self, raw: bytes) -> int:
        try:
            transaction: Any = rlp.decode(raw, _Transaction)
            transaction.validate()
            signed = (transaction.sender, transaction.chain_id) == (self._account, self.chain_id)
        except Exception as error:  # py-evm and rlp each have errors of their own.
            raise RecordError(f"it is not a signed transaction ({type(error).__name__})") from None
        if not signed or transaction.encode() != raw:
            raise RecordError("it is not signed by the coordinator for this chain")
        if transaction.nonce < self._state.get_nonce(self._account):
            raise RecordError("it is repeated or out of order")
        if transaction.gas > _GAS or transaction.max_fee_per_gas > 2**128 or transaction.value:
            raise RecordError("its gas, its price or its value is impossible")
        # On a shared chain the account may have sent other transactions in between.
        self._state.set_nonce(self._account, transaction.nonce)
        self._state.lock_changes()
        try:
            computation = self._state.apply_transaction(transaction)
        except (ValidationError, VMError) as error:
            raise RecordError(f"no chain would take it ({error})") from None
        if computation.is_error:
            raise RevertedError(computation.output)
        for address, topics, data in computation.get_log_entries():
            self._logs.append((address, ([topic.to_bytes(32) for topic in topics], data)))
        self._mined.add(keccak(raw))
        return ShanghaiVM.finalize_gas_used(transaction, computation)

    def _try(self, sender: Address, to: str, data: bytes) -> bytes:
        state = self._state
        message = Message(_GAS, _raw(to), sender, 0, data, state.get_code(_raw(to)))
        snapshot = state.snapshot()
        try:
            result = state.computation_class.apply_message(
                state, message, state.get_transaction_context_class()(0, sender)
            )
        finally:
            state.revert(snapshot)
        if result.is_error:
            raise RevertedError(result.output)
        return result.output

    def call(self, to: str, data: bytes) -> bytes:
        return self._try(ZERO_ADDRESS, to, data)

    def code(self, address: str) -> bytes:
        return self._state.get_code(_raw(address))

    def logs(self, address: str, since: int) -> Iterator[Log]:
        return (log for source, log in self._logs if source == _raw(address))
