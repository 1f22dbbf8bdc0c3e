"""What Hedgerow's Flower Grids share, and the one whose nodes are threads of this process."""

import itertools
import time
from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import Executor

from flwr.app import Context, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity

from .crews import Crews

_COORDINATOR = 1
_POLL_SECONDS = 0.02, 0.25


def identify(run: int = _COORDINATOR, node: int = _COORDINATOR, task: int = _COORDINATOR) -> None:
    """Flower builds no `Message` until these ids, which are not public API, are set."""
    TaskIdentity.run_id, TaskIdentity.node_id, TaskIdentity.task_id = run, node, task


def server_context() -> Context:
    return Context(_COORDINATOR, _COORDINATOR, {}, RecordDict(), {})


class PollingGrid(Grid):
    """Notices a reply within a fraction of a second, where Flower's own Grid looks every three."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def set_run(self, run: Run) -> None:
        self._run = run

    @property
    def run(self) -> Run:
        return self._run

    def create_message(
        self, content: RecordDict, message_type: str, dst_node_id: int, group_id: str, ttl: float | None = None
    ) -> Message:
        return Message(content, dst_node_id, message_type, ttl=ttl, group_id=group_id)

    def pull_messages(
        self, reply_to_message_ids: Iterable[str] | None = None, *, message_ids: Iterable[str] | None = None
    ) -> Iterable[Message]:
        requests = message_ids if reply_to_message_ids is None else reply_to_message_ids
        return self.replies_to(None if requests is None else set(requests))

    @abstractmethod
    def replies_to(self, requests: set[str] | None) -> Iterable[Message]:
        """The replies that have come since the last call, to these requests or, for None, to any."""

    def send_and_receive(self, messages: Iterable[Message], *, timeout: float | None = None) -> Iterable[Message]:
        waiting, replies = set(self.push_messages(messages)), []
        start, (pause, longest) = time.monotonic(), _POLL_SECONDS
        while waiting and (timeout is None or time.monotonic() - start < timeout):
            time.sleep(pause := min(1.3 * pause, longest))
            for reply in self.replies_to(set(waiting)):
                waiting.discard(reply.metadata.reply_to_message_id)
                replies.append(reply)
        return replies


class LocalGrid(PollingGrid):
    """Every node answers, so there is no deadline. The nodes in `last` are asked after all others have replied."""

    def __init__(
        self,
        app: ClientApp,
        nodes: Mapping[int, Mapping[str, str | int]],
        pool: Executor | Crews,
        last: Collection[int] = (),
    ) -> None:
        super().__init__(Run.create_empty(_COORDINATOR))
        identify()
        self._app, self._pool, self._last = app, pool, last
        self._contexts = {
            node: Context(_COORDINATOR, node, dict(config), RecordDict(), {}) for node, config in nodes.items()
        }
        self._replies: dict[str, Message] = {}
        self._ids = map(str, itertools.count())

    def get_node_ids(self) -> Iterable[int]:
        return list(self._contexts)

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        named = {next(self._ids): message for message in messages}
        for name, message in named.items():
            message.metadata.__dict__["_message_id"] = name
        self._replies |= {reply.metadata.reply_to_message_id: reply for reply in self.send_and_receive(named.values())}
        return list(named)

    def replies_to(self, requests: set[str] | None) -> Iterable[Message]:
        return [self._replies.pop(name) for name in list(self._replies) if requests is None or name in requests]

    def send_and_receive(self, messages: Iterable[Message], *, timeout: float | None = None) -> Iterable[Message]:
        waves: tuple[list[Message], list[Message]] = [], []
        for message in messages:
            waves[message.metadata.dst_node_id in self._last].append(message)
        return [reply for wave in waves for reply in self._pool.map(self._deliver, wave)]

    def _deliver(self, message: Message) -> Message:
        return self._app(message, self._contexts[message.metadata.dst_node_id])
