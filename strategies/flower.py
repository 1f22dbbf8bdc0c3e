"""The rules as strategies for an existing Flower app: `Guarded()` where it had `FedAvg()`."""

import copy
import io
import logging
import secrets
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import numpy as np
import torch
from flwr.app import Array, ArrayRecord, ConfigRecord, Message, MetricRecord
from flwr.serverapp import Grid
from flwr.serverapp.strategy import FedAvg as FlowerFedAvg
from torch import Tensor, nn

from ..conf.schema import Spec
from ..conf.schema import Strategy as StrategySettings
from ..core.errors import RefusedError, SettingError, UnavailableError
from ..core.layout import Layout, State, require_limits
from ..models.bench import Bench
from ..models.network import Network
from ..models.probe import Probe
from .aggregator import Aggregator, Situation
from .rules.base import Aggregate, Root

log = logging.getLogger("flwr")
_SAMPLING = (
    "fraction_train",
    "fraction_evaluate",
    "min_train_nodes",
    "min_evaluate_nodes",
    "min_available_nodes",
)
_KEYS = ("arrayrecord_key", "configrecord_key")


class Robust(FlowerFedAvg):
    """Flower's sampling and messages, with admission of each reply and a robust `rule`.

    Replies hold whole models, as for Flower's `FedAvg`. Claimed counts are ignored, and metrics are medians.
    `options` are those of `conf/strategy` (`f`, `before`, the rule's own) and `FedAvg`'s sampling arguments.
    A rule that runs the models needs `model` and `input_shape`. One that needs data of the coordinator's own
    needs `root`, which is given the global model.
    """

    rule: ClassVar[Callable[..., Aggregate]]

    def __init__(
        self,
        *,
        model: nn.Module | None = None,
        input_shape: tuple[int, ...] | None = None,
        root: Callable[[State], Root] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**{name: options.pop(name) for name in (*_SAMPLING, *_KEYS) if name in options})
        rule = type(self).rule
        self._aggregator = Aggregator(StrategySettings(name=rule.__name__, **options), rule)
        if self._aggregator.settings.weights == "size":
            raise SettingError("weights='size' needs sizes fixed at enrolment, which a Flower app lacks. Remove it.")
        if (model is None) != (input_shape is None):
            raise SettingError("model= and input_shape= go together. Pass both, as in input_shape=(3, 28, 28).")
        self._bench = None
        if model is not None and input_shape is not None:
            network = Network(copy.deepcopy(model), Spec(shape=input_shape, outputs=()), torch.device("cpu"))
            self._bench = Bench(network)
        self._root = root
        self._carried: State = {}
        self._parent: State = {}
        self._asked: list[int] = []
        self.verdicts: dict[int, str] = {}
        """What became of each node in the last round."""

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        messages = list(super().configure_train(server_round, arrays, config, grid))
        for message in messages:
            message.metadata.group_id = str(server_round)
        self._parent = dict(arrays.to_torch_state_dict())
        self._asked = sorted(message.metadata.dst_node_id for message in messages)
        return messages

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        if not self._parent:
            raise SettingError("There is no global model to compare replies with. Call configure_train first.")
        if not self._asked:
            return None, None
        layout = self._bench.network.trained if self._bench else Layout.of(self._parent)
        replies = sorted(replies, key=lambda reply: reply.metadata.src_node_id)
        counts = Counter(reply.metadata.src_node_id for reply in replies)
        self.verdicts = dict.fromkeys(self._asked, "silent")
        updates, admitted = torch.empty(len(self._asked), layout.size), list[Message]()
        for reply in replies:
            if (node := reply.metadata.src_node_id) in self.verdicts:
                try:
                    if counts[node] > 1:
                        raise RefusedError("the node sent more than one reply")
                    if reply.metadata.group_id not in ("", str(server_round)):
                        raise RefusedError("the reply is for another round")
                    self._read(reply, layout, updates[len(admitted)])
                    admitted.append(reply)
                except RefusedError as error:
                    self.verdicts[node] = f"refused: {error}"
                    log.warning("Node %d is refused in round %d: %s", node, server_round, error)
        try:
            f = self._aggregator.round_f(len(self._asked), len(admitted))
        except UnavailableError as error:
            log.warning("Round %d leaves the model unchanged: %s", server_round, error)
            return None, None
        nodes = [reply.metadata.src_node_id for reply in admitted]
        situation = Situation(
            [str(node) for node in nodes],
            f,
            secrets.token_bytes(32),
            self._carried,
            parent=lambda: layout.flatten(self._parent),
            probe=Probe(self._bench, self._parent) if self._bench else None,
            root=self._root(self._parent) if self._root else None,
        )
        result, self._carried = self._aggregator(updates[: len(admitted)], situation)
        self.verdicts |= {
            node: "used" if weight else "outlier" for node, weight in zip(nodes, result.weights, strict=True)
        }
        model = layout.add(self._parent, result.update)
        return ArrayRecord({name: Array(value.numpy()) for name, value in model.items()}), _medians(admitted)

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> MetricRecord | None:
        one_each = {reply.metadata.src_node_id: reply for reply in replies if reply.has_content()}
        return _medians(list(one_each.values())) or None

    def _read(self, reply: Message, layout: Layout, out: Tensor) -> None:
        if reply.has_error():
            raise RefusedError("the node reported an error")
        records = list(reply.content.array_records.values())
        if len(records) != 1 or list(records[0]) != list(self._parent):
            raise RefusedError("the reply's tensors are not the model's, by name and order")
        views = layout.views(out)
        for name, expected in self._parent.items():
            values = _values(records[0][name].data, name, expected.numpy())
            if name in views:
                with np.errstate(all="ignore"):
                    np.subtract(values, expected.numpy(), out=views[name].numpy(), casting="same_kind")
        require_limits(out)


def _values(data: bytes, name: str, expected: np.ndarray) -> np.ndarray:
    """The array in .npy bytes. Its header is checked before anything is allocated."""
    try:
        file = io.BytesIO(data)
        np.lib.format.read_magic(file)
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
    except Exception:  # NumPy passes on the errors of the tokenizer and the parser.
        raise RefusedError(f"{name} is not a readable array") from None
    if (shape, dtype, len(data) - file.tell()) != (expected.shape, expected.dtype, expected.nbytes):
        raise RefusedError(f"{name} does not have the model's shape, dtype and size")
    return np.frombuffer(data, dtype, offset=file.tell()).reshape(shape, order="F" if fortran else "C")


def _medians(replies: list[Message]) -> MetricRecord:
    """The median of each finite number that most of the replies report."""
    values: dict[str, list[float]] = {}
    for reply in replies:
        reported = {key: value for record in reply.content.metric_records.values() for key, value in record.items()}
        for key, value in reported.items():
            if not isinstance(value, list) and abs(value) < 1e300:
                values.setdefault(key, []).append(float(value))
    return MetricRecord(
        {key: float(np.median(found)) for key, found in values.items() if 2 * len(found) > len(replies)}
    )


def strategy_of(rule: Callable[..., Aggregate], name: str) -> type[Robust]:
    """A Flower strategy class for any rule, your own included."""
    return type(name, (Robust,), {"rule": staticmethod(rule), "__doc__": rule.__doc__})
