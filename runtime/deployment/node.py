"""A site's SuperNode: one long-lived process that serves Flower's Fleet API with the installed ClientApp.

It never asks for a run's bundle, so there is no way for the coordinator's code to arrive. It opens no port.
"""

import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import httpx
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
from flwr.app import Context, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.common.constant import HEARTBEAT_MIN_INTERVAL, SUPERLINK_NODE_ID
from flwr.proto import fleet_pb2 as fleet
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.message_pb2 import ConfirmMessageReceivedRequest
from flwr.proto.node_pb2 import Node
from flwr.supercore.inflatable.inflatable_object import iterate_object_tree, no_object_id_recompute
from flwr.supercore.inflatable.inflatable_protobuf_utils import (
    make_pull_object_fn_protobuf,
    make_push_object_fn_protobuf,
)
from flwr.supercore.inflatable.inflatable_utils import ObjectPullError, ObjectPushError, pull_objects, push_objects
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from ...core.errors import UnavailableError
from ...core.files import write_atomically
from ...strategies import wire
from ..grid import identify
from .credentials import public_text
from .transport import assemble, beating, cause, dismantle

log = logging.getLogger(__name__)
_POLL_SECONDS = 0.05, 0.5
_RECONNECT_SECONDS = 2
_ABSENCE_SECONDS = 1
_KINDS = (wire.HELLO, wire.TRAIN, wire.FINISH)


class SuperNode:
    def __init__(self, address: str, authority: bytes, key: EllipticCurvePrivateKey, state: Path) -> None:
        self._address, self._public = address, public_text(key.public_key()).encode()
        signing = NodeAuthHttpInterceptor(key, key.public_key())
        self._fleet = FleetHttpClient.from_server_address(address, False, authority, [signing])
        self._fleet._client.follow_redirects = False  # Or the coordinator could aim it at the hospital's own network.
        self._memo, self._alive = state / "node.id", state / "alive"
        self._id = int(text) if self._memo.exists() and (text := self._memo.read_text()).isdecimal() else 0

    def serve(self, app: ClientApp) -> NoReturn:
        """Answer requests until interrupted, through any outage."""
        complaint = None
        while True:
            try:
                self._connect()
                complaint = None
                log.info("Connected to %s.", self._address)
                with beating(self._beat):
                    self._answer_all(app)
            except (httpx.HTTPError, ObjectPullError, ObjectPushError) as error:
                if complaint != (complaint := self._explain(error)):
                    log.warning("%s Trying again.", complaint)
                time.sleep(_RECONNECT_SECONDS)
            except KeyboardInterrupt:
                self._leave()
                raise

    def check(self) -> None:
        """Raises `UnavailableError` unless the SuperLink accepts this key. A running site is not disturbed."""
        try:
            with suppress(httpx.HTTPStatusError):
                self._heartbeat()
                return
            self._activate()
            self._leave()
        except httpx.HTTPError as error:
            raise UnavailableError(self._explain(error)) from None

    def _explain(self, error: Exception) -> str:
        status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
        if status in (502, 503, 504):
            return f"The gateway at {self._address} answers, but its SuperLink is down. Tell the coordinator."
        if isinstance(error, httpx.HTTPStatusError) and (status == 401 or "activate" in error.request.url.path):
            return (
                f"The SuperLink at {self._address} does not accept this site's key ({cause(error)}). Check this "
                "machine's clock, and that the site is enrolled, not revoked and not running elsewhere."
            )
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return f"The certificate of {self._address} is not valid under the charter ({error}). Tell the coordinator."
        return f"The link to {self._address} failed ({cause(error)}). Check the network and the coordinator."

    def _connect(self) -> None:
        # Flower refuses a node that it still takes for online. The short absence also tells the coordinator not
        # to wait for a request that was lost with the last connection.
        if self._leave():
            time.sleep(_ABSENCE_SECONDS)
        self._activate()
        self._alive.touch()

    def _activate(self) -> None:
        request = fleet.ActivateNodeRequest(public_key=self._public, heartbeat_interval=HEARTBEAT_MIN_INTERVAL)
        self._id = self._fleet.ActivateNode(request).node_id
        write_atomically(self._memo, str(self._id).encode())

    def _leave(self) -> bool:
        with suppress(httpx.HTTPError):
            return bool(self._id and self._fleet.DeactivateNode(fleet.DeactivateNodeRequest(node_id=self._id)))
        return False

    def _heartbeat(self) -> None:
        node = Node(node_id=self._id)
        self._fleet.SendNodeHeartbeat(SendNodeHeartbeatRequest(node=node, heartbeat_interval=HEARTBEAT_MIN_INTERVAL))

    def _beat(self) -> None:
        self._heartbeat()
        self._alive.touch()

    def _answer_all(self, app: ClientApp) -> NoReturn:
        pause, longest = _POLL_SECONDS
        while True:
            if (request := self._receive()) is None:
                time.sleep(pause := min(1.3 * pause, longest))
                continue
            start, run = time.perf_counter(), request.metadata.run_id
            identify(run, self._id)
            self._send(app(request, Context(run, self._id, {}, RecordDict(), {})), time.perf_counter() - start)
            if request.metadata.message_type != wire.HELLO:
                log.info("Answered %s in %.1f s.", request.metadata.message_type, time.perf_counter() - start)
            pause = _POLL_SECONDS[0]

    def _receive(self) -> Message | None:
        node = Node(node_id=self._id)
        answer = self._fleet.PullMessages(fleet.PullMessagesRequest(node=node))
        if not answer.messages_list or not answer.message_object_trees:
            return None
        about, tree = answer.messages_list[0].metadata, answer.message_object_trees[0]
        run, pieces = about.run_id, {}
        # The SuperLink also passes on other sites' messages. One could repeat a request, and be sent the reply.
        if about.src_node_id == SUPERLINK_NODE_ID:
            names = [piece.object_id for piece in iterate_object_tree(tree)]
            pull = make_pull_object_fn_protobuf(self._fleet.PullObject, node, run)
            pieces = pull_objects(names, pull, initial_backoff=_POLL_SECONDS[0], backoff_cap=_POLL_SECONDS[1])
        receipt = ConfirmMessageReceivedRequest(node=node, run_id=run, message_object_id=tree.object_id)
        self._fleet.ConfirmMessageReceived(receipt)
        request = assemble(tree.object_id, pieces)
        if request is None or not request.has_content() or request.metadata.message_type not in _KINDS:
            log.warning("Ignored a message that is no request of Hedgerow's.")
            return None
        return request

    def _send(self, reply: Message, seconds: float) -> None:
        node = Node(node_id=self._id)
        with no_object_id_recompute():
            envelope, tree, pieces = dismantle(reply)
            answer = self._fleet.PushMessages(
                fleet.PushMessagesRequest(
                    node=node, messages_list=[envelope], message_object_trees=[tree], clientapp_runtime_list=[seconds]
                )
            )
            push = make_push_object_fn_protobuf(self._fleet.PushObject, node, reply.metadata.run_id, answer.session_id)
            push_objects(pieces, push, object_ids_to_push=set(answer.objects_to_push))
