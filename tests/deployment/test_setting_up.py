"""The compose file, and the commands that form a consortium, with no server running."""

import shutil
from pathlib import Path

import pytest
from hedgerow.core.catalogue import Catalogue
from hedgerow.core.folders import RunFolder
from hedgerow.runtime.configure import configure
from hedgerow.runtime.deployment.compose import compose_file
from hedgerow.runtime.deployment.hosting import DeployedRun
from hedgerow.runtime.deployment.hub import Hub
from support import ROOT, hedgerow
from support.compose import configuration
from support.services import free_port


def test_the_committed_compose_file_is_the_generated_one():
    assert (ROOT / "docker-compose.yml").read_text() == compose_file(4)


def test_services_are_confined(tmp_path):
    (tmp_path / "docker-compose.yml").write_text(compose_file(12, gpu=True))
    stack = configuration(tmp_path, """data.path='a b' out=$(id)""")
    services = stack["services"]
    assert services["coordinator"]["environment"]["HEDGEROW_OVERRIDES"] == """data.path='a b' out=$(id)"""
    assert [name for name, service in services.items() if service["user"] != "1000:1000"] == ["setup"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    assert stack["networks"]["backend"]["internal"]
    sites = {name: service for name, service in services.items() if name.startswith("site-")}
    assert len(sites) == 12
    for name, site in sites.items():
        assert [mount["source"] for mount in site["volumes"]] == [name]
        assert list(site["networks"]) == ["sites"]
        assert site["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]


def site_file(name, more="", data="breast_cancer"):
    Path(name).mkdir(exist_ok=True)
    Path(name, "site.yaml").write_text(f"name: {name}\ndata: {{name: {data}}}\n{more}")
    return f"{name}/site.yaml"


@pytest.fixture
def says(capsys):
    def says(words, code=0):
        given, printed = hedgerow(capsys, *words.split())
        assert given == code, printed
        return printed

    return says


@pytest.fixture
def hub(says):
    """Sites a and b are enrolled and have joined. Nothing listens at any of its addresses."""
    gateway, link, chain, store = (f"127.0.0.1:{free_port()}" for _ in range(4))
    says(f"consortium init hub --address {gateway} --superlink {link} --rpc http://{chain} --ipfs http://{store}")
    for name in "ab":
        says(f"site init {site_file(name)}")
    says("consortium enrol hub a/a.card.yaml b/b.card.yaml")
    for name in "ab":
        says(f"site join {name}/site.yaml hub/charter.yaml")


def test_what_is_exchanged_holds_no_secret_and_the_rest_is_private(hub):
    exchanged = Path("a/a.card.yaml").read_text() + Path("hub/charter.yaml").read_text()
    keys = [*Path("hub").rglob("*.key"), *Path("a").rglob("*.key")]
    assert len(keys) == 7
    for key in keys:
        assert max(key.read_text().splitlines(), key=len) not in exchanged
        assert key.stat().st_mode & 0o077 == 0


def test_keys_are_never_replaced(hub, says):
    card = Path("a/a.card.yaml").read_text()
    says("site init a/site.yaml")
    assert Path("a/a.card.yaml").read_text() == card
    assert "is a consortium already" in says("consortium init hub --address 127.0.0.1:1", 2)


def test_a_lost_account_never_reads_as_nothing_spent(hub, says):
    Path("a/state/accounts/main/state.sqlite").unlink()
    says("site init a/site.yaml")
    assert "Restore it from a backup" in says("site status a/site.yaml", 1)


def test_a_name_or_a_key_is_enrolled_once(hub, says):
    shutil.copytree("a", "c")
    says(f"site init {site_file('c')}")
    assert "c has the keys of a" in says("consortium enrol hub c/c.card.yaml", 2)
    says(f"site init {site_file('a', 'state: other')}")
    assert "Another site is enrolled as a" in says("consortium enrol hub a/a.card.yaml", 2)
    says("consortium revoke hub b")
    assert "b was revoked" in says("consortium enrol hub b/b.card.yaml", 2)


def test_a_site_joins_only_the_charter_that_it_expects(hub, says):
    assert "has the fingerprint" in says("site join a/site.yaml hub/charter.yaml --fingerprint 0000", 2)
    says(f"site init {site_file('c')}")
    assert "does not list this site" in says("site join c/site.yaml hub/charter.yaml", 2)


def test_a_run_that_cannot_work_is_refused_before_it_starts(hub, says):
    assert "not the coordinator's to choose" in says("consortium run hub attack=untargeted", 2)
    assert "hedgerow consortium serve" in says("consortium run hub", 1)
    says(f"site init {site_file('c', data='digits')}")
    says("consortium enrol hub c/c.card.yaml")
    assert "a and c describe their data differently" in says("consortium run hub", 2)
    assert not Path("runs").exists()


def test_the_superlink_is_never_served_beyond_loopback(says, monkeypatch):
    says("consortium init hub --address 127.0.0.1:8443 --superlink 0.0.0.0:9092")
    monkeypatch.setattr("hedgerow.cli.consortium.run_as_daemon", lambda: None)
    monkeypatch.setattr("hedgerow.runtime.deployment.serving.program", pytest.fail)
    assert "is not on loopback" in says("consortium serve hub", 2)


def test_the_coordinator_scores_rounds_only_on_records_that_it_names(hub):
    def dataset(*own):
        catalogue = Catalogue(Path.cwd())
        settings = configure(Hub(Path("hub")).overrides(own, catalogue), catalogue)
        return DeployedRun(settings, RunFolder(Path("run")), catalogue).dataset

    assert dataset() is None
    Path("own.csv").write_text("x,y\n1,no\n2,yes\n3,no\n")
    columns = "{x: {type: number, range: [0, 9]}, y: {type: category, values: [no, yes]}}"
    Path("s.yaml").write_text(f"format: 1\nlabel: y\ncolumns: {columns}")
    assert len(dataset("runtime.evaluate=true", "data=table", "data.path=own.csv", "data.schema=s.yaml").test) == 3


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("polcy: {epsilon: 1}", "policy"),
        ("policy: {epsilon: -1}", "policy.epsilon=-1 is not allowed"),
        ("format: 2", "format=2 is not allowed"),
        ("state: [", "not valid YAML"),
    ],
)
def test_a_mistake_in_a_sites_file_is_named(says, more, cause):
    assert cause in says(f"site init {site_file('a', more)}", 2)


def verdicts(printed):
    return {line[4:15].strip(): line.startswith("ok") for line in printed.splitlines()}


def test_the_doctor_tells_what_works_from_what_is_down(hub, says):
    working = dict.fromkeys(["data", "account", "DP step"], True)
    assert verdicts(says("doctor a/site.yaml", 1)) == working | dict.fromkeys(
        ["gateway", "enrolment", "contract"], False
    )
    down = dict.fromkeys(["gateway", "sites", "contract", "store"], False)
    assert verdicts(says("doctor hub", 1)) == {"roster": True} | down
