"""The compose stack, as processes. One stack serves all these tests, since starting it is most of the cost."""

import json
import re
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from hedgerow.audit.verify import verify
from hedgerow.client.vault import Vault
from hedgerow.core.results import read_metrics, read_summary
from hedgerow.ledger.sources import Source
from hedgerow.runtime.deployment.hub import Hub
from support.compose import Stack
from support.namespaces import eventually

HERE = Path(__file__).parent
SITES = [f"site-0{number}" for number in range(4)]
GATEWAY = "https://gateway:8443"
ROUNDS = 18


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack")) as stack:
        yield stack


def begin(stack, overrides, *profiles):
    """Bring the stack up, and give the folder of its new run on the host."""
    before = set(stack.folder.glob("runs/*/config.yaml"))
    stack.up(overrides, *profiles)

    def started():
        assert stack.processes["coordinator"].poll() is None, stack.logs()
        return set(stack.folder.glob("runs/*/config.yaml")) - before

    [config] = eventually(started, stack.logs)
    return config.parent


def exported(folder):
    return Source(folder / "record.zip", key=Path(f"{folder}.private/consortium.key"))


def vault_of(stack, site, folder):
    return Vault(stack.volume(site) / "state" / "accounts" / folder.name)


@pytest.fixture(scope="module")
def plain(stack, reference):
    folder = begin(stack, " ".join(reference.overrides), "devices")
    stack.wait("coordinator")
    return folder


def test_it_gives_the_model_of_the_local_runtime(stack, plain, reference):
    reference.check(plain, exported(plain))
    assert "VERIFIED: 4 rounds replayed" in stack.log("coordinator")
    assert (plain / "report.html").stat().st_uid == 1000


def test_a_round_is_one_message_for_each_site_that_is_asked(stack, plain):
    rounds = read_metrics(plain / "metrics.jsonl")
    assert [len(row.sites) for row in rounds] == [3] * 4
    for site in SITES:
        assert stack.log(site).count("Answered train") == sum(site in row.sites for row in rounds)


def visit(stack, service, requests):
    given = json.dumps([(stack.volume("tls") / "ca.pem").read_text(), requests])
    done = stack.execute(service, "python", str(HERE / "visitor.py"), input=given)
    assert done.returncode == 0, done.stdout
    return json.loads(done.stdout)


def call(method, *params):
    return json.dumps({"jsonrpc": "2.0", "method": method, "params": params, "id": 1})


def test_the_gateway_passes_no_administration(stack, plain):
    cid = read_summary(plain / "summary.json").model_cid
    paths = [
        "/v1/control/start-run",
        "/v1/control/register-node",
        "/v1/control/list-nodes",
        "/v1/runtime/acquire-task",
        "/v1/fleet/register-node",
        "/v1/fleet/get-fab",
        "/v1/fleet/%2e%2e/control/start-run",
        "/v1/fleet/pull-messages%2f..%2f..%2fcontrol/list-nodes",
        f"/api/v0/pin/rm?arg={cid}",
    ]
    answers = visit(stack, "site-00", {path: (GATEWAY + path, "") for path in paths})
    assert {path: status for path, (status, _) in answers.items()} == dict.fromkeys(paths, 403)
    behind = {
        "nodes": ("https://superlink:9092/v1/control/list-nodes", ""),
        "pin": (f"http://kubo:5001/api/v0/pin/ls?arg={cid}", ""),
    }
    assert [status for status, _ in visit(stack, "coordinator", behind).values()] == [200, 200]


def test_the_gateway_passes_only_readings_of_the_chain(stack, plain):
    def directly(body):
        return json.loads(visit(stack, "coordinator", {"it": ("http://ganache:8545", body)})["it"][1])

    [account], height = directly(call("eth_accounts"))["result"], directly(call("eth_blockNumber"))["result"]
    payment = call("eth_sendTransaction", {"from": account, "to": account, "value": "0x1"})
    forbidden = [
        payment,
        call("eth_accounts"),
        call("personal_unlockAccount", account, "", 0),
        call("evm_mine"),
        call("evm_revert", "0x1"),
        call("evm_setAccountBalance", account, "0x0"),
        call("miner_stop"),
        f"[{call('eth_chainId')}, {call('evm_mine')}]",
        call("eth_chainId")[:-1] + ', "method": "evm_mine"}',
    ]
    answers = visit(stack, "site-00", {body: (f"{GATEWAY}/chain", body) for body in [call("eth_chainId"), *forbidden]})
    assert json.loads(answers.pop(call("eth_chainId"))[1])["result"] == hex(1337)
    assert [body for body, (_, text) in answers.items() if "refused_by_the_gateway" not in text] == []
    assert "authentication needed" in directly(payment)["error"]["message"]
    assert directly(call("eth_blockNumber"))["result"] == height


def test_sites_reach_only_the_gateway_and_only_with_tls_and_a_key(stack, plain):
    ports = {"superlink": 9092, "ganache": 8545, "kubo": 5001}
    requests = {name: (f"http://{stack.addresses[name, 'backend']}:{port}", "") for name, port in ports.items()}
    requests["plaintext"] = "http://gateway:8443/v1/fleet/pull-messages", ""
    requests["unsigned"] = f"{GATEWAY}/v1/fleet/pull-messages", ""
    statuses = {name: status for name, (status, _) in visit(stack, "site-00", requests).items()}
    assert statuses == dict.fromkeys(ports) | {"plaintext": 400, "unsigned": 401}


def test_sites_ignore_the_bundle_of_a_run_and_an_outsider_cannot_join(stack, plain):
    for site in SITES:
        stack.wait_until_healthy(site)
    done = stack.execute("coordinator", "python", str(HERE / "foreign_run.py"))
    assert done.returncode == 0, done.stdout
    found = json.loads(done.stdout.splitlines()[-1])
    assert found["answered"] == SITES
    assert "does not accept this site's key" in found["outsider"]


def test_the_devices_profile_stores_what_a_device_sends(stack, plain):
    script = """
        hedgerow gateway enrol /srv/devices/gateway watch -o /srv/devices/watch
        hedgerow device /srv/devices/watch --host broker
    """
    reading = {"frontal": 0.2, "vertical": 1.0, "lateral": 0.0, "antenna": 1, "rssi": -60, "activity": 1}
    lines = "".join(json.dumps(reading | {"time": second}) + "\n" for second in range(3))
    done = stack.execute("collector", "sh", "-ec", script, input=lines)
    assert "The site has all 3 readings of watch." in done.stdout, stack.logs()


class Watched:
    """A run in progress."""

    def __init__(self, stack, folder):
        self.stack, self.folder = stack, folder

    def rounds(self):
        return read_metrics(self.folder / "metrics.jsonl")

    def until(self, condition):
        """The first round from now on that meets `condition`."""
        seen = len(self.rounds())

        def found():
            ended = self.stack.processes["coordinator"].poll() is not None
            rows = [row for row in self.rounds()[seen:] if condition(row)]
            assert rows or not ended, self.stack.logs()
            return rows

        return eventually(found, self.stack.logs)[0]

    def until_all_reply(self):
        return self.until(lambda row: all(site.epsilon is not None for site in row.sites.values()))

    @contextmanager
    def held(self):
        """site-02 cannot open its vault, so the round waits for it, as for any slow site."""
        with vault_of(self.stack, "site-02", self.folder).transaction():
            yield

    def state(self, site):
        with vault_of(self.stack, site, self.folder).transaction() as documents:
            [run] = documents.account().runs
            return documents.account().spent_in(run, 1e-5), documents.get(f"{run}/personal")

    @contextmanager
    def then_logged(self, service, text):
        """After the block, wait until `service` has logged `text` since it began."""
        start = len(self.stack.log(service))
        yield
        eventually(lambda: text in self.stack.log(service)[start:], self.stack.logs)


@pytest.fixture(scope="module")
def ordeal(stack, plain):
    """The stack's default run, with DP and its attacker, through one fault after another."""
    run, seen = Watched(stack, begin(stack, f"rounds={ROUNDS} deadline=150")), SimpleNamespace()
    run.until(lambda row: row.round >= 2)

    with run.held(), run.then_logged("site-00", "Connected to"):
        stack.kill("site-00")
        seen.before = run.state("site-00")
        stack.start("site-00")
    seen.restarted = run.until_all_reply()

    with ExitStack() as later:
        with run.then_logged("site-01", "Trying again"):
            stack.plug("site-01", connected=False)
            seen.cut = run.until(lambda row: row.sites["site-01"].status == "silent")
            later.enter_context(run.held())
        with run.then_logged("site-01", "Connected to"):
            stack.plug("site-01", connected=True)
    seen.rejoined = run.until_all_reply()

    with run.then_logged("coordinator", "The SuperLink failed"):
        stack.kill("superlink")
        stack.start("superlink")
    seen.relinked = run.until_all_reply()

    stack.kill("coordinator")
    stack.start("coordinator")
    seen.resumed = run.until_all_reply()

    Hub(stack.volume("hub")).revoke("site-03")
    stack.wait("coordinator")
    seen.run, seen.rounds, seen.findings = run, run.rounds(), verify(exported(run.folder))
    return seen


def test_a_run_survives_a_killed_superlink_and_a_killed_coordinator(ordeal):
    assert ordeal.rejoined.round < ordeal.relinked.round < ordeal.resumed.round < ROUNDS
    assert [row.round for row in ordeal.rounds] == list(range(1, ROUNDS + 1))
    assert (ordeal.findings.verdict, ordeal.findings.replayed) == ("verified", ROUNDS)


def test_a_restarted_site_keeps_its_account_and_its_personal_model(stack, ordeal):
    spent, personal = ordeal.before
    signed = [row.sites["site-00"].epsilon for row in ordeal.rounds if row.sites["site-00"].epsilon]
    assert personal and float(re.findall(r"has spent ε = ([\d.]+)", stack.log("site-00"))[-1]) >= spent - 0.001
    assert 0 < spent <= ordeal.restarted.sites["site-00"].epsilon
    assert signed == sorted(set(signed)) and signed[-1] <= 8
    assert ordeal.run.state("site-00")[0] == pytest.approx(signed[-1], abs=1e-5)
    assert list(vault_of(stack, "site-00", ordeal.run.folder).folder.glob("runs/*/personal.safetensors"))


def test_a_partitioned_site_rejoins(ordeal):
    assert ordeal.cut.round < ordeal.rejoined.round
    assert ordeal.rejoined.sites["site-01"].weight > 0


def test_the_attacker_is_outvoted_until_it_is_revoked(ordeal):
    weights = [row.sites["site-03"].weight for row in ordeal.rounds if "site-03" in row.sites]
    assert ordeal.resumed.round <= len(weights) < ROUNDS
    assert max(weights[1:]) < 0.01
    assert sorted(ordeal.rounds[-1].sites) == SITES[:3]
    assert ordeal.rounds[-1].accuracy > 0.7
