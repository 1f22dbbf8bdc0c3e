import json
import random
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from hedgerow.conf.schema import Ledger as LedgerSettings
from hedgerow.core.errors import RecordError, SettingError, UnavailableError
from hedgerow.ledger import cid
from hedgerow.ledger.cid import CHUNK, cid_of
from hedgerow.ledger.kubo import KuboStore
from hedgerow.ledger.signing import write_key
from hedgerow.ledger.writer import connect
from support import hedgerow, train
from support.services import free_port


@pytest.mark.parametrize("size", [0, 1, CHUNK, CHUNK + 1, 3 * CHUNK, 196_000_000])
def test_cids_are_kubos(kubo, size):
    store, data = KuboStore(kubo.url), (random.Random(size).randbytes(1_000_003) * (size // 10**6 + 1))[:size]
    store.put(cid_of(data), data)  # This compares it with the CID that Kubo gives.
    assert store.get(cid_of(data)) == data


def test_cids_of_deep_trees_are_kubos(kubo, monkeypatch):
    """With the real options a second level takes more than 1 GiB."""
    monkeypatch.setattr(cid, "CHUNK", 100)
    monkeypatch.setattr(cid, "LINKS", 3)
    monkeypatch.setitem(cid.IMPORT_OPTIONS, "chunker", "size-100")
    monkeypatch.setitem(cid.IMPORT_OPTIONS, "max-file-links", "3")
    for size in (301, 900, 901, 2750):
        (store := KuboStore(kubo.url)).put(cid_of(data := random.Random(size).randbytes(size)), data)
        assert store.get(cid_of(data)) == data


def test_another_cid_than_expected_is_an_error(kubo):
    with pytest.raises(RecordError, match="was expected"):
        KuboStore(kubo.url).put(cid_of(b"one"), b"other")


def test_an_offline_node_is_private_and_lacks_what_it_was_not_given(kubo):
    store = KuboStore(kubo.url)
    assert not store.is_public()
    assert [store.get(cid_of(b"?" * size)) for size in (9, CHUNK + 9)] == [None, None]


def test_a_node_that_is_down_is_named_without_its_password():
    with pytest.raises(UnavailableError, match="make services") as caught:
        KuboStore(f"http://user:hunter2@127.0.0.1:{free_port()}").get(cid_of(b""))
    assert "hunter2" not in str(caught.value)


@contextmanager
def pretend_kubo(peers=(), bootstrap=(), failure="block was not found locally (offline)"):
    """Answers as an online Kubo with these peers would. Gives its URL and the commands that it got."""
    answers = {"swarm/peers": {"Peers": [{"Addr": peer} for peer in peers]}, "bootstrap": {"Peers": bootstrap}}
    commands = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            commands.append(command := self.path.partition("?")[0].removeprefix("/api/v0/").removesuffix("/list"))
            self.send_response(200 if command in answers else 500)
            self.end_headers()
            self.wfile.write(json.dumps(answers.get(command, {"Message": failure, "Type": "error"})).encode())

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", commands
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("peers", "bootstrap", "public"),
    [
        ([], [], False),
        (["/ip4/10.0.0.2/tcp/4001", "/ip6/fd00::2/tcp/4001"], [], False),
        ([], ["auto"], True),
        (["/ip4/10.0.0.2/tcp/4001", "/ip4/11.22.33.44/tcp/4001"], [], True),
        (["/dns4/peer.example/tcp/4001"], [], True),
    ],
)
def test_which_nodes_count_as_public(peers, bootstrap, public):
    with pretend_kubo(peers, bootstrap) as (url, _):
        assert KuboStore(url).is_public() is public


def test_a_failing_node_is_not_taken_for_a_pruned_artifact():
    with pretend_kubo(failure="input/output error") as (url, _), pytest.raises(UnavailableError, match="input/output"):
        KuboStore(url).get(cid_of(b""))


def test_a_run_sends_no_plaintext_to_a_public_node_unless_told_to(ganache):
    with pretend_kubo(bootstrap=["auto"]) as (url, commands):
        with pytest.raises(SettingError, match=r"ledger\.key=FILE.*ledger\.public_plaintext=true"):
            train("ledger=ganache", f"ledger.rpc={ganache.url}", f"ledger.ipfs={url}")
        assert "add" not in commands
        assert not Path("run").exists()
        write_key(Path("key"))
        for consent in ({"key": "key"}, {"public_plaintext": True}):
            assert (
                connect(LedgerSettings(name="ganache", rpc=ganache.url, ipfs=url, **consent), Path(), "")[1].url == url
            )


def test_publish_sends_no_plaintext_to_a_public_node_unless_told_to(capsys, monkeypatch):
    write_key(Path("key"))
    train(out="plain")
    train("ledger.key=key", out="sealed")
    sent = []
    monkeypatch.setattr(KuboStore, "put", lambda store, cid, data: sent.append(cid))
    with pretend_kubo(bootstrap=["auto"]) as (url, _):
        code, printed = hedgerow(capsys, "ledger", "publish", "plain", "--to", url)
        assert (code, sent) == (2, [])
        assert "--public-plaintext" in printed
        for arguments in (["plain", "--public-plaintext"], ["sealed"]):
            assert hedgerow(capsys, "ledger", "publish", *arguments, "--to", url) == (0, "Pinned 20 artifacts\n")
    assert len(set(sent)) == 40
