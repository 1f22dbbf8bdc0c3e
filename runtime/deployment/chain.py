"""A site's own look at the contract."""

from pathlib import Path

from web3 import HTTPProvider

from ...client.scrutiny import reading_from
from ...core.errors import DeclinedError, UnavailableError
from ...ledger.patience import patiently
from ...ledger.rpc import RpcNode
from ...ledger.signing import Domain

_PATIENCE = 20


class ChainReader(RpcNode):
    """A node whose certificate, given `authority`, must come from the consortium's own."""

    def __init__(self, url: str, authority: Path | None = None) -> None:
        super().__init__(url)
        if authority:
            options = {"timeout": 30, "verify": str(authority), "allow_redirects": False}
            self._provider = HTTPProvider(url, request_kwargs=options, exception_retry_configuration=None)

    def __call__(self, domain: Domain) -> tuple[str, bytes]:
        """The contract's coordinator and its present head."""
        try:
            return patiently(lambda: reading_from(self)(domain), _PATIENCE)
        except UnavailableError:
            raise DeclinedError("it cannot reach the chain to check the request") from None
