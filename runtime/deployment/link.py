"""The coordinator's side of the SuperLink: registering nodes, opening a Flower run, and that run's Grid."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import httpx
from flwr.app import Message, RecordDict
from flwr.cli.build import build_fab_from_files
from flwr.common.constant import SUPERLINK_NODE_ID, Status, SubStatus
from flwr.common.serde import run_from_proto
from flwr.proto import control_pb2 as control
from flwr.proto import runtime_pb2 as runtime
from flwr.proto.fab_pb2 import Fab
from flwr.proto.message_pb2 import ConfirmMessageReceivedRequest
from flwr.proto.node_pb2 import Node
from flwr.supercore.constant import NodeStatus, TaskType
from flwr.supercore.control import ControlHttpClient
from flwr.supercore.inflatable.inflatable_object import iterate_object_tree, no_object_id_recompute
from flwr.supercore.inflatable.inflatable_protobuf_utils import (
    make_pull_object_fn_protobuf,
    make_push_object_fn_protobuf,
)
from flwr.supercore.inflatable.inflatable_utils import (
    ObjectPullError,
    ObjectPushError,
    ObjectUnavailableError,
    push_objects,
)
from flwr.supercore.interceptors import RuntimeTokenHttpInterceptor
from flwr.supercore.runtime import RuntimeHttpClient

from ...core.errors import UnavailableError
from ..grid import PollingGrid, identify
from .transport import assemble, beating, cause, dismantle

LINK_ERRORS = (httpx.HTTPError, ObjectPushError)
_HERE = Node(node_id=SUPERLINK_NODE_ID)
# Flower opens no run without a bundle. This one holds no code, and nobody ever fetches it.
_BUNDLE = b"""
project = { name = "hedgerow", version = "1.0.0" }
tool.flwr.app.publisher = "hedgerow"
tool.flwr.app.components.serverapp = "hedgerow.runtime.flower_app:server"
tool.flwr.app.components.clientapp = "hedgerow.runtime.flower_app:client"
"""


@dataclass
class _Awaited:
    """The reply to one request, as far as it has arrived."""

    node: int
    name: str = ""
    missing: list[str] = field(default_factory=list)
    pieces: dict[str, bytes] = field(default_factory=dict)


class LinkGrid(PollingGrid):
    """Never waits on one site: a reply that is slow, incomplete or no message at all is that site's silence."""

    def __init__(self, client: RuntimeHttpClient) -> None:
        task = client.PullTaskInput(runtime.PullTaskInputRequest())
        super().__init__(run_from_proto(task.run))
        identify(task.run.run_id, SUPERLINK_NODE_ID, task.task_id)
        self._client = client
        self._pull = make_pull_object_fn_protobuf(client.PullObject, _HERE, task.run.run_id)
        self._awaited: dict[str, _Awaited] = {}

    def get_node_ids(self) -> Iterable[int]:
        return [node.node_id for node in self._client.GetNodes(runtime.GetNodesRequest()).nodes]

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        with no_object_id_recompute():
            if not (parts := [dismantle(message) for message in messages]):
                return []
            envelopes, trees, pieces = zip(*parts, strict=True)
            answer = self._client.PushMessages(
                runtime.PushAppMessagesRequest(messages_list=envelopes, message_object_trees=trees)
            )
            push = make_push_object_fn_protobuf(self._client.PushObject, _HERE, self.run.run_id, answer.session_id)
            merged = {name: piece for some in pieces for name, piece in some.items()}
            push_objects(merged, push, object_ids_to_push=set(answer.objects_to_push))
        sent = zip(answer.message_ids, envelopes, strict=True)
        awaited = {name: _Awaited(envelope.metadata.dst_node_id) for name, envelope in sent if name}
        self._awaited |= awaited
        return list(awaited)

    def send_and_receive(self, messages: Iterable[Message], *, timeout: float | None = None) -> Iterable[Message]:
        replies = super().send_and_receive(messages, timeout=timeout)
        for request in list(self._awaited):
            self._close(request)
        return [reply for reply in replies if reply.metadata.src_node_id != SUPERLINK_NODE_ID]

    def replies_to(self, requests: set[str] | None) -> Iterable[Message]:
        online = set(self.get_node_ids())  # Asked first, so that a node's last reply is not missed.
        self._sort_inbox()
        return [
            self._close(request)
            for request, awaited in list(self._awaited.items())
            if (requests is None or request in requests) and (self._fetch(awaited) or awaited.node not in online)
        ]

    def _sort_inbox(self) -> None:
        """The SuperLink takes any message from any node, and holds it until told to forget it.

        Only the first reply of the node that was asked is kept.
        """
        answer = self._client.PullMessages(runtime.PullAppMessagesRequest())
        for envelope, tree in zip(answer.messages_list, answer.message_object_trees, strict=True):
            awaited = self._awaited.get(envelope.metadata.reply_to_message_id)
            if awaited and not awaited.name and envelope.metadata.src_node_id == awaited.node:
                awaited.name = tree.object_id
                awaited.missing = [piece.object_id for piece in iterate_object_tree(tree)]
            elif not awaited or awaited.name != tree.object_id:
                self._forget(tree.object_id)

    def _fetch(self, awaited: _Awaited) -> bool:
        """Whether there is nothing more to wait for."""
        try:
            while awaited.missing:
                awaited.pieces[awaited.missing[-1]] = self._pull(awaited.missing[-1])
                awaited.missing.pop()
        except ObjectUnavailableError:
            return False
        except ObjectPullError:
            awaited.pieces.clear()
        return bool(awaited.name)

    def _close(self, request: str) -> Message:
        """Without a reply the request is withdrawn, or its site would later spend ε on a round that is over."""
        awaited = self._awaited.pop(request)
        self._forget(awaited.name or request)
        return _reply(request, awaited)

    def _forget(self, message: str) -> None:
        receipt = ConfirmMessageReceivedRequest(node=_HERE, run_id=self.run.run_id, message_object_id=message)
        self._client.ConfirmMessageReceived(receipt)


def _reply(request: str, awaited: _Awaited) -> Message:
    """The node's reply; or else an empty one from the SuperLink itself, which only ends the wait."""
    reply = assemble(awaited.name, awaited.pieces)
    if reply is None or (reply.metadata.src_node_id, reply.metadata.reply_to_message_id) != (awaited.node, request):
        reply = Message(RecordDict(), SUPERLINK_NODE_ID, "system")
        reply.metadata.__dict__["_reply_to_message_id"] = request
    return reply


class SuperLink:
    """Its Control and Runtime APIs take no credentials, so only the coordinator may be able to reach `address`."""

    def __init__(self, address: str, authority: bytes) -> None:
        self._address, self._authority = address, authority
        self._control = ControlHttpClient.from_server_address(address, False, authority, [])

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPError as error:
            raise UnavailableError(
                f"The SuperLink at {self._address} failed ({cause(error)}). Start it with `hedgerow consortium serve`."
            ) from None

    def admit(self, keys: Collection[str]) -> set[str]:
        """Make these public keys, and no others, the registered nodes. Gives those that are online."""
        with self._reaching():
            listed = self._control.ListNodes(control.ListNodesRequest()).nodes_info
            nodes = {node.public_key.decode(): node for node in listed if node.status != NodeStatus.UNREGISTERED}
            for key in nodes.keys() ^ set(keys):
                with suppress(httpx.HTTPStatusError):  # `serve` and a run both do this, so the other may be first.
                    if key in nodes:
                        self._control.UnregisterNode(control.UnregisterNodeRequest(node_id=nodes[key].node_id))
                    else:
                        self._control.RegisterNode(control.RegisterNodeRequest(public_key=key.encode()))
        return {key for key in keys if key in nodes and nodes[key].status == NodeStatus.ONLINE}

    def start_run(self) -> str:
        """Open a Flower run for this process to host, ending any that a killed coordinator left. Gives its token."""
        with self._reaching():
            for number, old in self._control.ListRuns(control.ListRunsRequest()).run_dict.items():
                if old.status.status != Status.FINISHED:
                    self._control.StopRun(control.StopRunRequest(run_id=number))
            bundle, _ = build_fab_from_files({"pyproject.toml": _BUNDLE})
            self._control.StartRun(control.StartRunRequest(fab=Fab(content=bundle)))
            with RuntimeHttpClient.from_server_address(self._address, False, self._authority, []) as client:
                task = client.AcquireTask(runtime.AcquireTaskRequest(supported_task_types=[TaskType.SERVER_APP]))
        if not task.token:
            raise UnavailableError(
                f"The SuperLink at {self._address} gave the run to another process. Start it with "
                "`--isolation process`, and with no SuperExec."
            )
        return task.token

    @contextmanager
    def grid(self, token: str) -> Iterator[LinkGrid]:
        """Its methods raise one of `LINK_ERRORS` once the SuperLink, or its memory of the run, is gone."""
        signing = [RuntimeTokenHttpInterceptor(token)]
        with RuntimeHttpClient.from_server_address(self._address, False, self._authority, signing) as client:
            try:
                with beating(lambda: client.SendTaskHeartbeat(runtime.SendTaskHeartbeatRequest())):
                    yield LinkGrid(client)
            finally:
                with suppress(httpx.HTTPError):
                    client.PushTaskOutput(runtime.PushTaskOutputRequest(sub_status=SubStatus.COMPLETED))
