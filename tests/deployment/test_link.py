"""The coordinator's Grid and two sites' nodes on a real SuperLink. The test takes each node's steps by hand."""

import subprocess
from contextlib import suppress
from types import SimpleNamespace

import pytest
from flwr.app import Message, RecordDict
from flwr.common.constant import SUPERLINK_NODE_ID
from flwr.proto.runtime_pb2 import PullAppMessagesRequest
from hedgerow.core.errors import UnavailableError
from hedgerow.runtime.deployment.credentials import certify, private_key, public_text
from hedgerow.runtime.deployment.link import SuperLink
from hedgerow.runtime.deployment.node import SuperNode
from hedgerow.runtime.deployment.serving import program, superlink_arguments
from hedgerow.runtime.grid import identify
from hedgerow.strategies import wire
from support.namespaces import environment, eventually
from support.services import free_port


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("link"), str(free_port())
    certify(folder / "tls", folder / "authority.key", ["127.0.0.1"])
    reach = f"127.0.0.1:{port}", (folder / "tls" / "ca.pem").read_bytes()
    keys = [private_key(folder / f"{name}.key", create=True) for name in "ab"]
    command = [program("flower-superlink"), *superlink_arguments(folder / "tls", "127.0.0.1", port)]

    def admitted():
        with suppress(UnavailableError):
            return [SuperLink(*reach).admit([public_text(key.public_key()) for key in keys])]

    with subprocess.Popen(command, env=environment(folder / "home")) as process:
        try:
            eventually(admitted, lambda: "the SuperLink did not start")
            yield SimpleNamespace(reach=reach, keys=keys)
        finally:
            process.kill()


@pytest.fixture
def nodes(served, tmp_path):
    nodes = [SuperNode(*served.reach, key, tmp_path / str(number)) for number, key in enumerate(served.keys)]
    for node in nodes:
        node._activate()
    yield nodes
    for node in nodes:
        node._leave()


@pytest.fixture
def grid(served):
    link = SuperLink(*served.reach)
    with link.grid(link.start_run()) as grid:
        yield grid


def request(grid, source, target):
    identify(grid.run.run_id, source)
    return Message(RecordDict(), target, wire.TRAIN)


def ask(grid, node):
    return grid.push_messages([request(grid, SUPERLINK_NODE_ID, node._id)])


def answer(node, asked, text):
    reply = Message(wire.pack(wire.Claim(declined=text)), reply_to=asked)
    reply.metadata.__dict__["_src_node_id"] = node._id
    node._send(reply, 0)


def texts(replies):
    return [wire.header(reply.content, wire.Claim).declined for reply in replies]


def held_for(grid):
    return len(grid._client.PullMessages(PullAppMessagesRequest()).messages_list)


def test_only_the_first_reply_of_the_node_that_was_asked_counts(grid, nodes):
    names, (honest, other) = ask(grid, nodes[0]), nodes
    answer(other, asked := honest._receive(), "forged")
    other._send(request(grid, other._id, SUPERLINK_NODE_ID), 0)
    assert held_for(grid) == 2
    assert not grid.pull_messages(names)
    answer(honest, asked, "first")
    answer(honest, asked, "second")
    assert texts(grid.pull_messages(names)) == ["first"]
    assert held_for(grid) == 0


def test_a_node_takes_requests_from_the_coordinator_alone(grid, nodes):
    nodes[1]._send(request(grid, nodes[1]._id, nodes[0]._id), 0)
    names = ask(grid, nodes[0])
    assert nodes[0]._receive() is None
    assert [nodes[0]._receive().metadata.message_id] == names


def test_a_node_that_leaves_ends_the_wait_but_its_last_reply_counts(grid, nodes):
    names = [name for node in nodes for name in ask(grid, node)]
    answer(nodes[0], nodes[0]._receive(), "last")
    for node in nodes:
        node._leave()
    last, silence = grid.pull_messages(names)
    assert texts([last]) == ["last"]
    assert (silence.metadata.src_node_id, silence.metadata.reply_to_message_id) == (SUPERLINK_NODE_ID, names[1])


def test_a_request_is_withdrawn_at_its_deadline(grid, nodes):
    assert not grid.send_and_receive([request(grid, SUPERLINK_NODE_ID, nodes[0]._id)], timeout=0.1)
    assert nodes[0]._receive() is None
