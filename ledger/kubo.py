"""Artifacts pinned in Kubo."""

import io
import ipaddress
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from ipfshttpclient import exceptions
from ipfshttpclient.client import Client

from ..core.errors import RecordError, SettingError, UnavailableError
from .cid import IMPORT_OPTIONS
from .patience import public_url, split_url

_TIMEOUT = 300


class KuboStore:
    def __init__(self, url: str) -> None:
        parts = split_url(url, "ledger.ipfs", 5001)
        # ipfshttpclient passes urllib3 an argument that it ignores. Nothing follows from it for the user.
        warnings.filterwarnings("ignore", "The 'strict' parameter", FutureWarning, "urllib3")
        self.url = public_url(url)
        port = parts.port or {"http": 80, "https": 443}[parts.scheme]
        protocol = "ip6" if ":" in str(parts.hostname) else "dns"
        self._client = Client(
            f"/{protocol}/{parts.hostname}/tcp/{port}/{parts.scheme}",
            base=f"{parts.path.strip('/')}/api/v0".lstrip("/"),
            chunk_size=1 << 20,
            auth=(parts.username, parts.password or "") if parts.username else None,
            timeout=_TIMEOUT,
            session=True,
        )

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (exceptions.Error, OSError) as error:
            cause = error if isinstance(error, exceptions.ErrorResponse) else type(error).__name__
            raise UnavailableError(
                f"Kubo at {self.url} failed ({cause}). Start it (`make services`), or set ledger.ipfs."
            ) from None

    def put(self, cid: str, data: bytes) -> None:
        with self._reaching():
            pinned = self._client.add(io.BytesIO(data), opts=dict(IMPORT_OPTIONS), raw_leaves=True)["Hash"]
        if pinned != cid:
            raise RecordError(f"Kubo pinned {pinned} where {cid} was expected. Reset its Import settings.")

    def get(self, cid: str) -> bytes | None:
        with self._reaching():
            try:
                return b"".join(self._client.cat(cid, offline=True, stream=True))
            except exceptions.ErrorResponse as error:
                if "not found" in str(error) or "could not find" in str(error):
                    return None
                raise

    def is_public(self) -> bool:
        """Whether the node is online with bootstrap peers, or with a peer outside private address ranges."""
        with self._reaching():
            try:
                peers = self._client.swarm.peers()["Peers"] or []
            except exceptions.ErrorResponse as error:
                if "online mode" in str(error):
                    return False
                raise
            bootstrap = self._client.bootstrap.list()["Peers"]
        places = [peer["Addr"].split("/")[1:3] for peer in peers]
        return bool(bootstrap) or any(kind[:2] != "ip" or ipaddress.ip_address(at).is_global for kind, at in places)

    def require_private(self, remedy: str) -> None:
        if self.is_public():
            raise SettingError(
                f"Kubo at {self.url} is on the public IPFS network, where anyone could fetch the models and "
                f"updates. {remedy}"
            )
