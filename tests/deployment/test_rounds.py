"""Deadlines and quorum, on a Grid whose sites answer late or never."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hedgerow.audit.verify import verify
from hedgerow.client.app import client_app
from hedgerow.core.errors import UnavailableError
from hedgerow.core.results import read_metrics
from hedgerow.ledger.sources import Source
from hedgerow.runtime.conclude import conclude
from hedgerow.runtime.grid import LocalGrid, PollingGrid, server_context
from hedgerow.runtime.lifecycle import resume, run
from hedgerow.server.app import server_app
from hedgerow.strategies import wire

DEADLINE = 0.5


class Lossy(PollingGrid):
    """Loses the request to train of each node and round for which `lost` holds."""

    def __init__(self, grid, lost):
        super().__init__(grid.run)
        self.grid, self.lost, self.waits = grid, lost, []

    def get_node_ids(self):
        return self.grid.get_node_ids()

    def push_messages(self, messages):
        self.replies, names = [], []
        for number, message in enumerate(messages):
            about = message.metadata
            about.__dict__["_message_id"] = str(number)
            names.append(str(number))
            if about.message_type != wire.TRAIN or not self.lost(about.dst_node_id - 100, int(about.group_id)):
                self.replies += self.grid.send_and_receive([message])
        self.pushed = time.monotonic()
        return names

    def replies_to(self, requests):
        return [reply for reply in self.replies if reply.metadata.reply_to_message_id in requests]

    def send_and_receive(self, messages, *, timeout=None):
        replies = super().send_and_receive(messages := list(messages), timeout=timeout)
        if len(replies) < len(messages):
            assert time.monotonic() - self.pushed >= timeout == DEADLINE
            self.waits.append(int(messages[0].metadata.group_id))
        return replies


def train(lost, grids):
    def host(started):
        sites = [started.site(name) for name in started.consortium.sites]
        app = client_app(lambda context: sites[context.node_id - 100], simulated=True)
        with ThreadPoolExecutor(1) as pool:
            grids.append(Lossy(LocalGrid(app, {100 + number: {} for number in range(4)}, pool), lost))
            server_app(lambda _: started.coordinator, conclude)(grids[0], server_context())

    return run(["sites=4", "rounds=4", "privacy=none", f"deadline={DEADLINE}", "out=run"], host=host)


def silences():
    rounds = read_metrics(Path("run/metrics.jsonl"))
    return [[name for name, site in row.sites.items() if site.status == "silent"] for row in rounds]


def test_a_slow_site_costs_one_deadline_and_rejoins():
    train(lambda site, round_: (site, round_) == (1, 2), grids := [])
    assert grids[0].waits == [2]
    assert silences() == [[], ["site-01"], [], []]
    assert verify(Source(Path("run"))).verdict == "verified"


def test_without_a_quorum_the_round_is_retried_and_then_the_run_stops_resumably():
    with pytest.raises(UnavailableError, match=r"Round 3 has no quorum: 2 of 4 .* `hedgerow resume run`"):
        train(lambda site, round_: site < 2 and round_ == 3, grids := [])
    assert grids[0].waits == [3, 3, 3]
    assert silences() == [[], []]
    assert resume(Path("run")).rounds == 4
    assert silences() == [[]] * 4
    assert verify(Source(Path("run"))).verdict == "verified"
