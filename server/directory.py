"""Which Flower node is which site. Node ids mean nothing until a site has signed one."""

import logging
import time
from collections.abc import Collection

from flwr.app import Message
from flwr.serverapp import Grid

from ..core.errors import RefusedError
from ..ledger.signing import signer_of
from ..strategies import wire
from ..strategies.signed import SignedStrategy

log = logging.getLogger(__name__)
_QUIET_SECONDS = 15


class Directory:
    def __init__(self, grid: Grid, strategy: SignedStrategy) -> None:
        self._grid, self._strategy = grid, strategy

    def refresh(self, wanted: Collection[str], least: int, seconds: float) -> None:
        """Greet new nodes. Wait up to `seconds` for `least` of the `wanted` sites to be connected."""
        nodes, deadline = self._strategy.nodes, time.monotonic() + seconds
        complain_at = time.monotonic() + _QUIET_SECONDS
        while True:
            online = set(self._grid.get_node_ids())
            for site in [site for site, node in nodes.items() if node not in online]:
                del nodes[site]
            if not nodes.keys() >= set(wanted) and (strangers := online - set(nodes.values())):
                self._greet(strangers, seconds)
            if len(nodes.keys() & set(wanted)) >= least or time.monotonic() >= deadline:
                return
            if time.monotonic() > complain_at:
                absent, complain_at = ", ".join(sorted(set(wanted) - nodes.keys())), deadline
                log.warning("Waiting up to %.0f s more for %s to connect.", deadline - time.monotonic(), absent)
            time.sleep(0.2)

    def _greet(self, strangers: set[int], seconds: float) -> None:
        domain, members = self._strategy.ledger.history.domain, self._strategy.terms.members
        greeting = wire.Greeting(chain_id=domain.chain_id, contract=domain.contract)
        messages = [Message(wire.pack(greeting), node, wire.HELLO) for node in sorted(strangers)]
        for reply in self._grid.send_and_receive(messages, timeout=seconds):
            node = reply.metadata.src_node_id
            try:
                answer = wire.header(reply.content, wire.Introduction) if reply.has_content() else None
            except RefusedError:
                continue
            member = answer and members.get(answer.site)
            if answer and member and signer_of(domain.hello(node), answer.signature) == member.address:
                self._strategy.nodes[member.name] = node
