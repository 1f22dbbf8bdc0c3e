"""One site of a real run sends another bad reply each round. Each is refused on the record, and the run goes on."""

from dataclasses import dataclass

import pytest
import torch
from flwr.app import ConfigRecord, Error, Message, MetricRecord, RecordDict
from hedgerow.core.layout import Layout, decode
from hedgerow.ledger.cid import cid_of
from hedgerow.ledger.manifest import ADMITTED, Manifest
from hedgerow.ledger.signing import Signer
from hedgerow.ledger.sources import Source
from hedgerow.runtime.grid import LocalGrid
from hedgerow.runtime.run import Run
from hedgerow.strategies import wire
from support import train
from support.records import audit, flipped

BAD = "site-03"


@dataclass
class Turn:
    """The site's honest reply to `message`, and its key with which to make others."""

    message: Message
    honest: Message
    signer: Signer
    earlier: Message | None

    @property
    def update(self):
        return wire.payload(self.honest.content)

    @property
    def shapes(self):
        """In the order of the honest update."""
        tensors = decode(self.update)
        names = sorted(tensors, key=lambda name: self.update.index(f'"{name}"'.encode()))
        return {name: tuple(tensors[name].shape) for name in names}

    def signed(self, data, signer=None, **claimed):
        request, claim = wire.Request.read(self.message.content), wire.header(self.honest.content, wire.Claim)
        claim, parent = claim.model_copy(update=claimed), Manifest.decode(request.manifests[-1]).model.digest
        statement = request.links.domain.update(claim.round, parent, cid_of(data), claim.epsilon)
        claim = claim.model_copy(update={"signature": (signer or self.signer).sign(statement)})
        return [Message(wire.pack(claim, data), reply_to=self.message)]

    def shaped(self, shapes, value=0.0):
        layout = Layout(dict(shapes))
        return self.signed(layout.pack(torch.full([layout.size], value)))

    def holding(self, **records):
        """The honest reply with other records, or without those given as None."""
        kept = {name: record for name, record in {**self.honest.content, **records}.items() if record is not None}
        return [Message(RecordDict(kept), reply_to=self.message)]

    def claiming(self, old, new):
        return self.holding(header=ConfigRecord({"json": self.honest.content["header"]["json"].replace(old, new)}))


LENGTH, HEADER, VALUES = "where the model needs", "names, shapes, dtypes or their order", "NaN, infinity or a value"
EXTRAS, FORGED = "something other than one header and one update", "signature is not the site's"
REPLIES = {
    "wrong shape": (lambda turn: turn.shaped(dict.fromkeys(turn.shapes, (1,))), LENGTH),
    "transposed": (lambda turn: turn.shaped({name: shape[::-1] for name, shape in turn.shapes.items()}), HEADER),
    "missing key": (lambda turn: turn.shaped(list(turn.shapes.items())[1:]), LENGTH),
    "extra key": (lambda turn: turn.shaped(turn.shapes | {"extra": (1,)}), LENGTH),
    "reordered keys": (lambda turn: turn.shaped(reversed(turn.shapes.items())), "the model"),
    "wrong dtype": (lambda turn: turn.signed(turn.update.replace(b"F32", b"I32")), HEADER),
    "NaN": (lambda turn: turn.shaped(turn.shapes, torch.nan), VALUES),
    "Inf": (lambda turn: turn.shaped(turn.shapes, -torch.inf), VALUES),
    "1e38": (lambda turn: turn.shaped(turn.shapes, 1e38), VALUES),
    "corrupt bytes": (lambda turn: turn.signed(turn.update[::-1]), HEADER),
    "no bytes": (lambda turn: turn.signed(b""), LENGTH),
    "oversized": (lambda turn: turn.signed(turn.update * 1000), "oversized"),
    "odd metrics": (lambda turn: turn.holding(metrics=MetricRecord({"loss": [float("nan")]})), EXTRAS),
    "false count": (lambda turn: turn.holding(metrics=MetricRecord({"num-examples": 10**12})), EXTRAS),
    "false count in the header": (lambda turn: turn.claiming("{", '{"units":1000000,'), "extra_forbidden"),
    "stale round": (lambda turn: [Message(turn.earlier.content, reply_to=turn.message)], "is for round"),
    "second reply": (lambda turn: [turn.honest, *turn.shaped(turn.shapes)], "more than one reply"),
    "error": (lambda turn: [Message(Error(1, "failed"), reply_to=turn.message)], "reported an error"),
    "no header": (lambda turn: turn.holding(header=None), "no header"),
    "header of another type": (lambda turn: turn.holding(header=ConfigRecord({"json": [1]})), "no header"),
    "header that is not JSON": (lambda turn: turn.claiming("{", "[" * 10_000), "malformed"),
    "header that is not Unicode": (lambda turn: turn.claiming("null", '"\ud800"'), "malformed"),
    "no update": (lambda turn: turn.holding(payload=None), EXTRAS),
    "update of another type": (lambda turn: turn.holding(payload=ConfigRecord()), "no tensors"),
    "changed after signing": (lambda turn: turn.holding(payload=wire.blob(flipped(turn.update, 9))), FORGED),
    "another key": (lambda turn: turn.signed(turn.update, Signer(bytes(range(32)))), FORGED),
    "no ε": (lambda turn: turn.signed(turn.update, epsilon=None), "does not fit privacy=record"),
    "falling ε": (lambda turn: turn.signed(turn.update, epsilon=0.0), "ε fell"),
    "ε above the limit": (lambda turn: turn.signed(turn.update, epsilon=1e9), "is above the run's"),
}
FIRST = 2
LAST = FIRST + len(REPLIES)
"""The site is honest before the bad replies, and in the last round signs an update of its own making."""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path, make_site, ask = tmp_path_factory.mktemp("admission") / "run", Run.site, LocalGrid.send_and_receive
    plays = dict(enumerate((play for play, _ in REPLIES.values()), FIRST))
    plays[LAST] = lambda turn: turn.shaped(turn.shapes)
    seen = {}

    def site(run, name, wiretap=None):
        seen["run"], seen[name] = run, make_site(run, name, wiretap)
        return seen[name]

    def meddle(grid, messages, **options):
        replies = ask(grid, messages, **options)
        if messages[-1].metadata.message_type != wire.TRAIN:
            return replies
        assert messages[-1].metadata.dst_node_id == seen["run"].coordinator.strategy.nodes[BAD]
        turn, seen["reply"] = Turn(messages[-1], replies[-1], seen[BAD].signer, seen.get("reply")), replies[-1]
        return replies[:-1] + plays.get(int(messages[-1].metadata.group_id), lambda turn: [turn.honest])(turn)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Run, "site", site)
        patch.setattr(LocalGrid, "send_and_receive", meddle)
        summary = train(f"rounds={LAST}", "model=mlp", "personalization=none", out=path)
    return summary, path, Source(path).open()


@pytest.mark.parametrize(("number", "kind"), list(enumerate(REPLIES, FIRST)), ids=list(REPLIES))
def test_it_is_refused_with_a_recorded_reason(run, number, kind):
    *others, verdict = run[2].manifest(number).sites
    assert (verdict.site, verdict.status, verdict.weight) == (BAD, "refused", 0)
    assert REPLIES[kind][1] in verdict.reason
    assert [other.status in ADMITTED for other in others] == [True] * 3


def test_the_run_learns_and_verifies_and_the_site_may_come_back(run):
    summary, path, record = run
    assert summary.accuracy > 0.8
    assert record.manifest(LAST).verdicts[BAD].status in ADMITTED
    findings = audit(path)
    assert (findings.verdict, findings.absent) == ("verified", {"refused": {BAD: list(range(FIRST, LAST))}})
