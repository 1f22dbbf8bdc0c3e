"""The chain or the store fails, a receipt is lost, or two processes want one folder."""

import shutil
import signal
import threading
from pathlib import Path

import pytest
from hedgerow.core.errors import HedgerowError, SettingError, UnavailableError
from hedgerow.core.folders import RunFolder
from hedgerow.ledger.rpc import RpcNode
from hedgerow.ledger.sources import Source
from hedgerow.ledger.store import FolderStore
from hedgerow.runtime.lifecycle import Observer, resume, run
from support import hedgerow, train
from support.crashes import assert_whole, history_of
from support.records import audit
from support.services import Ganache, Kubo, installed

PLAIN = ["rounds=3", "sites=4", "privacy=none"]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    run([*PLAIN, f"out={(path := tmp_path_factory.mktemp('undisturbed') / 'run')}"])
    return history_of(path)


def after_round_1(action):
    return Observer(round=lambda metrics: action() if metrics.round == 1 else None)


@pytest.mark.parametrize(("kind", "setting"), [(Ganache, "rpc"), (Kubo, "ipfs")], ids=["ganache", "kubo"])
def test_a_killed_service(kind, setting, on_services, undisturbed, capsys):
    with installed(kind, Path.cwd() / "service") as service:
        overrides = [*PLAIN, *on_services, f"ledger.{setting}={service.url}"]
        with pytest.raises(UnavailableError, match=rf"{service.url}.*hedgerow resume run"):
            run([*overrides, "ledger.patience=0.2", "out=run"], after_round_1(lambda: service.stop(signal.SIGKILL)))
        assert hedgerow(capsys, "verify", "run")[0] == 2
        service.start()
        assert audit().rounds == 1
        resume(Path("run"))
        assert_whole(Path("run"), undisturbed)

        restart = threading.Timer(0.3, service.start)
        run([*overrides, "out=patient"], after_round_1(lambda: (service.stop(signal.SIGKILL), restart.start())))
        restart.join()
        assert_whole(Path("patient"), undisturbed)


def test_a_chain_that_lost_its_blocks_is_given_them_again(on_services, undisturbed):
    with installed(Ganache, Path.cwd() / "service") as service:
        overrides = [*PLAIN, *on_services, f"ledger.rpc={service.url}", "ledger.patience=0", "out=run"]
        with pytest.raises(UnavailableError):
            run(overrides, after_round_1(service.stop))
        shutil.rmtree(service.folder)
        service.start()
        resume(Path("run"))
        assert_whole(Path("run"), undisturbed)


@pytest.mark.parametrize("lost", ["request", "answer", "receipt"])
@pytest.mark.parametrize("patience", [0, 60], ids=["resumed", "waited"])
def test_no_transaction_is_sent_twice(lost, patience, on_services, undisturbed, monkeypatch):
    ask, arrived, failures = RpcNode._ask, [], {0, 3}  # The deployment, and round 1.

    def lossy(node, method, *params):
        number, sending = len(arrived), method == "eth_sendRawTransaction"
        if sending and not (lost == "request" and number in failures):
            arrived.append(params[0])
            answer = ask(node, method, *params)
        if lost == "receipt":
            number -= 1
        if number in failures and method == (
            "eth_getTransactionReceipt" if lost == "receipt" else "eth_sendRawTransaction"
        ):
            failures.remove(number)
            raise UnavailableError("The connection broke.")
        return answer if sending else ask(node, method, *params)

    monkeypatch.setattr(RpcNode, "_ask", lossy)
    overrides = [*PLAIN, *on_services, f"ledger.patience={patience}", "out=run"]
    if patience:
        run(overrides)
    else:
        for attempt in (lambda: run(overrides), lambda: resume(Path("run"))):
            with pytest.raises(UnavailableError, match="connection broke"):
                attempt()
        assert audit().exit_code == 3
        resume(Path("run"))
    assert (failures, len(arrived), len(set(arrived))) == (set(), 6, 6)
    assert_whole(Path("run"), undisturbed)


def test_a_node_that_gives_no_ether_names_the_account_to_fund(on_services, undisturbed, monkeypatch):
    ask = RpcNode._ask
    with monkeypatch.context() as patch:
        patch.setattr(RpcNode, "_ask", lambda node, name, *rest: ask(node, name.replace("_set", "_unknown"), *rest))
        with pytest.raises(SettingError, match=r"account 0x\w{40} cannot pay"):
            run([*PLAIN, *on_services, "out=run"])
    resume(Path("run"))
    assert_whole(Path("run"), undisturbed)


def test_a_folder_in_use_is_locked_but_can_be_audited():
    seen = []

    def intrude():
        with pytest.raises(HedgerowError, match="in use by another"):
            resume(Path("run"))
        seen.append(audit())

    run([*PLAIN, "out=run"], after_round_1(intrude))
    assert [(findings.exit_code, findings.replayed) for findings in seen] == [(3, 1)]
    assert audit().verdict == "verified"


def test_a_run_is_never_overwritten():
    head = train().head
    with pytest.raises(SettingError, match="never overwritten"):
        train()
    assert resume(Path("run")).head == Source(Path("run")).open().history.heads[-1].hex() == head


def test_the_secrets_of_a_deleted_run_are_kept():
    train()
    key = Path("run.private/coordinator/key").read_text()
    shutil.rmtree("run")
    train()
    assert Path("run.private.1/coordinator/key").read_text() == key != Path("run.private/coordinator/key").read_text()


def test_a_run_killed_before_it_saved_its_settings_can_be_started_again():
    RunFolder(Path("run")).create()
    train()
    assert audit().verdict == "verified"


def test_a_round_whose_model_is_not_stored_is_not_recorded(undisturbed, monkeypatch):
    put, model = FolderStore.put, undisturbed[2][2]

    def failing(store, cid, data):
        if cid == model:
            raise UnavailableError("The store is down.")
        put(store, cid, data)

    with monkeypatch.context() as patch, pytest.raises(UnavailableError, match="store is down"):
        patch.setattr(FolderStore, "put", failing)
        run([*PLAIN, "ledger.patience=0", "out=run"])
    assert ((findings := audit()).exit_code, findings.rounds) == (3, 1)
    resume(Path("run"))
    assert_whole(Path("run"), undisturbed)
