"""Any Ethereum JSON-RPC node. No block is ever parsed, so proof-of-authority chains work too."""

import time
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import rlp
from eth_account import Account
from eth_hash.auto import keccak
from web3 import HTTPProvider
from web3.types import RPCEndpoint

from ..core.errors import RecordError, SettingError, UnavailableError
from .node import Log, RevertedError
from .patience import public_url, split_url

_MINING_SECONDS = 120
_BLOCKS_A_QUERY = 2000


class _AnswerError(UnavailableError):
    """The node answered with an error."""


class RpcNode:
    def __init__(self, url: str) -> None:
        split_url(url, "ledger.rpc", 8545)
        self.url = public_url(url)
        # web3's own retries would send a transaction again without looking for it first.
        self._provider = HTTPProvider(url, request_kwargs={"timeout": 30}, exception_retry_configuration=None)

    def _ask(self, method: str, *params: object) -> Any:
        try:
            answer: Any = self._provider.make_request(RPCEndpoint(method), params)
        except (OSError, ValueError) as error:
            raise UnavailableError(
                f"The chain at {self.url} failed ({type(error).__name__}). Start it (`make services`), or set "
                "ledger.rpc."
            ) from None
        failure = answer.get("error") if isinstance(answer, dict) else None
        if not isinstance(failure, dict):
            if isinstance(answer, dict) and "result" in answer:
                return answer["result"]
            raise UnavailableError(f"{self.url} does not answer as an Ethereum JSON-RPC node. Check ledger.rpc.")
        if "revert" in str(failure.get("message")).lower():
            data = failure.get("data")
            data = data.get("result") if isinstance(data, dict) else data
            raise RevertedError(_bytes(str(data)) if str(data).startswith("0x") else b"")
        raise _AnswerError(f"The chain at {self.url} refused {method}: {failure.get('message')}")

    @cached_property
    def chain_id(self) -> int:
        return int(self._ask("eth_chainId"), 16)

    def fees(self, sender: str, to: str | None, data: bytes) -> dict[str, int]:
        call = {"from": sender, "data": f"0x{data.hex()}"} | ({"to": to} if to else {})
        return {
            "gas": int(self._ask("eth_estimateGas", call), 16) * 5 // 4,
            "gasPrice": int(self._ask("eth_gasPrice"), 16) * 2,
            "nonce": int(self._ask("eth_getTransactionCount", sender, "pending"), 16),
        }

    def _afford(self, raw: bytes) -> None:
        """See that the signer of `raw` can pay for it. A development chain gives ether for the asking."""
        account, (price, gas) = Account.recover_transaction(raw), map(int.from_bytes, rlp.decode(raw)[1:3])
        if int(self._ask("eth_getBalance", account, "latest"), 16) >= price * gas:
            return
        for method in ("evm_setAccountBalance", "anvil_setBalance"):
            try:
                self._ask(method, account, hex(10**21))
                return
            except _AnswerError:
                continue
        raise SettingError(
            f"The coordinator's account {account} cannot pay for gas at {self.url}. Send it ether and resume, or "
            "start again with ledger.account=FILE, a funded key."
        )

    def holds(self, raw: bytes) -> bool:
        return self._ask("eth_getTransactionByHash", _name(raw)) is not None

    def submit(self, raw: bytes) -> int:
        name = _name(raw)
        if not self.holds(raw):
            self._afford(raw)
            self._ask("eth_sendRawTransaction", f"0x{raw.hex()}")
        deadline, pause = time.monotonic() + _MINING_SECONDS, 0.005
        while (receipt := self._ask("eth_getTransactionReceipt", name)) is None:
            if time.monotonic() > deadline:
                raise UnavailableError(f"The chain at {self.url} has not mined {name} in {_MINING_SECONDS} s.")
            time.sleep(pause := min(2 * pause, 1))
        if int(receipt["status"], 16) != 1:
            raise RecordError(f"transaction {name} was mined and failed")
        return int(receipt["gasUsed"], 16)

    def call(self, to: str, data: bytes) -> bytes:
        return _bytes(self._ask("eth_call", {"to": to, "data": f"0x{data.hex()}"}, "latest"))

    def code(self, address: str) -> bytes:
        return _bytes(self._ask("eth_getCode", address, "latest"))

    def logs(self, address: str, since: int) -> Iterator[Log]:
        last = int(self._ask("eth_blockNumber"), 16)
        for start in range(since, last + 1, _BLOCKS_A_QUERY):
            span = {"fromBlock": hex(start), "toBlock": hex(min(last, start + _BLOCKS_A_QUERY - 1))}
            for log in self._ask("eth_getLogs", {"address": address} | span):
                yield [_bytes(topic) for topic in log["topics"]], _bytes(log["data"])


def _name(raw: bytes) -> str:
    return f"0x{keccak(raw).hex()}"


def _bytes(text: str) -> bytes:
    return bytes.fromhex(text[2:])
