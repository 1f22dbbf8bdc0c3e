"""Every Flower strategy class against every kind of bad reply."""

import io

import numpy as np
import pytest
import torch
from flwr.app import Array, ArrayRecord, ConfigRecord, Error, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp.strategy import FedAvg as FlowerFedAvg
from hedgerow import strategies
from hedgerow.core.errors import SettingError
from hedgerow.core.layout import Layout, decode
from hedgerow.runtime.grid import LocalGrid
from hedgerow.strategies import Root
from support import hedgerow
from torch import nn

NODES, BAD = range(100, 112), 100
STEP = 0.1
CLASSES = sorted(strategies._RULES)


def network():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3), nn.ReLU(), nn.Linear(3, 2))


PARENT = network().state_dict()
LAYOUT = Layout.of(PARENT)


def root(parent):
    return Root(lambda: torch.full([LAYOUT.size], STEP), lambda update: float((update - STEP).norm()))


def build(name, **options):
    return getattr(strategies, name)(model=network(), input_shape=(4,), root=root, **options)


def ask(strategy, number=1, parent=PARENT):
    grid = LocalGrid(ClientApp(), {node: {} for node in NODES}, None)
    messages = strategy.configure_train(number, ArrayRecord(parent), ConfigRecord(), grid)
    return {message.metadata.dst_node_id: message for message in messages}


def trained(node, parent=PARENT):
    noise = torch.randn(LAYOUT.size, generator=torch.Generator().manual_seed(node))
    return {name: value.numpy() for name, value in LAYOUT.add(parent, STEP + 0.005 * noise).items()}


def reply(message, arrays=None, metrics=None):
    arrays = trained(message.metadata.dst_node_id) if arrays is None else arrays
    record = ArrayRecord({name: one if isinstance(one, Array) else Array(one) for name, one in arrays.items()})
    metrics = MetricRecord({"num-examples": 10, "loss": 0.5} if metrics is None else metrics)
    return Message(RecordDict({"arrays": record, "metrics": metrics}), reply_to=message)


def changed(change):
    return lambda message: [reply(message, trained(BAD) | {"0.weight": change(trained(BAD)["0.weight"])})]


def raw(change):
    return changed(lambda weight: Array("float32", weight.shape, "numpy.ndarray", change(Array(weight).data)))


def saved(array):
    np.save(file := io.BytesIO(), array, allow_pickle=True)
    return file.getvalue()


def two_models(message):
    answer = reply(message)
    answer.content["more"] = ArrayRecord(PARENT)
    return [answer]


REFUSED = {
    "wrong shape": changed(lambda weight: weight[:2]),
    "transposed": changed(lambda weight: weight.T),
    "missing key": lambda message: [reply(message, dict(list(trained(BAD).items())[1:]))],
    "extra key": lambda message: [reply(message, trained(BAD) | {"extra": np.zeros(1)})],
    "reordered keys": lambda message: [reply(message, dict(reversed(trained(BAD).items())))],
    "float64": changed(lambda weight: weight.astype(np.float64)),
    "int32": changed(lambda weight: weight.astype(np.int32)),
    "NaN": changed(lambda weight: np.full_like(weight, np.nan)),
    "Inf": changed(lambda weight: np.full_like(weight, np.inf)),
    "1e38": changed(lambda weight: np.full_like(weight, 1e38)),
    "corrupt bytes": raw(lambda data: data[::-1]),
    "corrupt header": raw(lambda data: data.replace(b"{", b"(")),
    "no bytes": raw(lambda data: b""),
    "cut short": raw(lambda data: data[:-1]),
    "oversized": raw(lambda data: data + bytes(1_000_000)),
    "huge claimed shape": raw(lambda data: data.replace(b"(3, 4), }" + b" " * 12, b"(3, 4000000000000), }")),
    "pickled objects": raw(lambda data: saved(np.full((3, 4), None))),
    "no model": lambda message: [Message(RecordDict(), reply_to=message)],
    "two models": two_models,
    "error": lambda message: [Message(Error(1, "failed"), reply_to=message)],
    "stale round": lambda message: [reply(ask(build("FedAvg"), 1)[BAD])],
    "second reply": lambda message: [reply(message), reply(message)],
}
IGNORED = {
    "no metrics": {},
    "NaN metric": {"num-examples": 10, "loss": float("nan")},
    "list metric": {"num-examples": [1, 2], "loss": [0.5]},
    "own metric": {"num-examples": 10, "loss": 0.5, "mine": 1.0},
    "huge count": {"num-examples": 10**400, "loss": 10**200},
    "negative count": {"num-examples": -110, "loss": float("inf")},
}


def play(strategy, misbehave):
    messages = ask(strategy, 2)
    replies = misbehave(messages.pop(BAD)) + [reply(message) for message in messages.values()]
    arrays, metrics = strategy.aggregate_train(2, replies)
    return arrays.to_torch_state_dict(), dict(metrics)


def assert_honest_step(model):
    assert [(name, value.dtype, value.shape) for name, value in model.items()] == [
        (name, value.dtype, value.shape) for name, value in PARENT.items()
    ]
    assert (LAYOUT.flatten(model) - LAYOUT.flatten(PARENT) - STEP).abs().max() < 0.03


@pytest.mark.parametrize("name", CLASSES)
def test_a_bad_reply_is_refused_with_a_reason_and_the_round_goes_on(name):
    for kind, misbehave in REFUSED.items():
        strategy = build(name)
        model, _ = play(strategy, misbehave)
        assert [node for node, verdict in strategy.verdicts.items() if verdict.startswith("refused: ")] == [BAD], kind
        assert_honest_step(model)


@pytest.mark.parametrize("name", CLASSES)
def test_odd_metrics_and_false_counts_change_nothing(name, monkeypatch):
    monkeypatch.setattr("hedgerow.strategies.flower.secrets.token_bytes", bytes)
    expected, _ = play(build(name), lambda message: [reply(message)])
    for kind, claimed in IGNORED.items():
        model, metrics = play(build(name), lambda message, claimed=claimed: [reply(message, metrics=claimed)])
        assert metrics == {"num-examples": 10, "loss": 0.5}, kind
        assert torch.equal(LAYOUT.flatten(model), LAYOUT.flatten(expected)), kind


@pytest.mark.parametrize("name", CLASSES)
def test_buffers_stay_valid(name):
    poison = {"1.running_var": np.full(3, -1000, np.float32), "1.num_batches_tracked": np.array(-7)}
    model, _ = play(build(name), lambda message: [reply(message, trained(BAD) | poison)])
    assert model["1.running_var"].min() >= 0
    assert torch.equal(model["1.num_batches_tracked"], PARENT["1.num_batches_tracked"])


def test_a_silent_node_is_a_fault_and_too_many_leave_the_model_alone():
    strategy = build("Guarded")
    assert_honest_step(play(strategy, lambda message: [])[0])
    assert strategy.verdicts[BAD] == "silent"
    assert strategy.aggregate_train(3, [reply(message) for message in ask(strategy, 3).values()][:7]) == (None, None)


def test_one_node_cannot_outvote_the_others_in_evaluation():
    messages = ask(strategy := build("Median"))
    replies = [reply(messages[BAD], metrics={"loss": 9.0})] * 50 + [reply(message) for message in messages.values()]
    assert strategy.aggregate_evaluate(1, replies)["loss"] == 0.5


@pytest.mark.parametrize(
    ("attempt", "remedy"),
    [
        (lambda: strategies.Krum(ff=1), "not a setting"),
        (lambda: strategies.FedAvg(weights="size"), "Remove it"),
        (lambda: strategies.Guarded(model=network()), "input_shape"),
        (lambda: strategies.Guarded().aggregate_train(1, []), "configure_train"),
        (lambda: play(strategies.FLTrust(), lambda message: []), "validation data"),
        (lambda: strategies.Recorded(FlowerFedAvg()), "needs a folder"),
    ],
)
def test_misuse_names_the_remedy(attempt, remedy):
    with pytest.raises(SettingError, match=remedy):
        attempt()


def test_the_hook_records_each_model_of_a_foreign_strategy(tmp_path, capsys):
    strategy = strategies.Recorded(FlowerFedAvg(), "record")
    arrays, _ = strategy.aggregate_train(1, [reply(message) for message in ask(strategy).values()])
    ask(strategy, 2)
    assert strategy.aggregate_train(2, []) == (None, None)
    for number, expected in enumerate([PARENT, arrays.to_torch_state_dict(), arrays.to_torch_state_dict()]):
        assert hedgerow(capsys, "ledger", "fetch", "record", "--round", number, "-o", f"{number}.bin")[0] == 0
        assert torch.equal(LAYOUT.flatten(decode((tmp_path / f"{number}.bin").read_bytes())), LAYOUT.flatten(expected))
    assert hedgerow(capsys, "verify", "record")[0] == 3
