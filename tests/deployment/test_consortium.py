"""The four hospitals of docs/deployment.md, by that page's own commands."""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from hedgerow.core.results import read_metrics, read_summary
from hedgerow.runtime.deployment.hospital import Hospital
from support import ROOT, hedgerow, shared
from support.namespaces import Namespace, environment, eventually, program, tool
from support.services import npm_program

NAMES = ["cleveland", "hungarian", "switzerland", "va"]
SERVICES = """
import pathlib, services, signal
with services.Ganache(pathlib.Path("ganache"), 8545), services.Kubo(pathlib.Path("kubo"), 5001):
    print("ready")
    signal.pause()
"""


@pytest.fixture(scope="module")
def consortium(tmp_path_factory):
    heart, scratch, folder = shared("heart"), tmp_path_factory.mktemp("services"), tmp_path_factory.mktemp("heart")
    npm_program("ganache"), tool("kubo", "ipfs"), program("nginx")
    variables = environment(scratch / "home") | {"HEART": str(heart), "HEDGEROW": str(ROOT)}
    script = "".join(re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs" / "deployment.md").read_text(), re.M | re.S))
    with Namespace() as machine:
        log, tools = scratch / "services.log", variables | {"PYTHONPATH": str(ROOT / "tools")}
        machine.start([sys.executable, "-c", SERVICES], log, cwd=scratch, env=tools)
        eventually(lambda: "ready" in log.read_text(), log.read_text)
        page = scratch / "page.log"
        assert machine.start(["sh", "-ec", script], page, cwd=folder, env=variables).wait(900) == 0, page.read_text()
        yield SimpleNamespace(
            folder=folder,
            printed=page.read_text(),
            hedgerow=lambda words: machine.run(["hedgerow", *words.split()], cwd=folder, env=variables),
        )


def test_each_hospital_trains_on_its_own_file(consortium):
    run = consortium.folder / "runs" / "heart"
    summary, rounds = read_summary(run / "summary.json"), read_metrics(run / "metrics.jsonl")
    assert summary.rounds == 5 and summary.accuracy is None and 5 < summary.epsilon <= 6
    assert all(sorted(name for name, site in row.sites.items() if site.epsilon) == NAMES for row in rounds)
    assert "FIX" not in consortium.printed and "ok  contract" in consortium.printed
    right = held_out = 0
    for name in NAMES:
        hospital = Hospital(consortium.folder / name / "site.yaml")
        [results] = hospital.vault.folder.glob("runs/*")
        scores = json.loads((results / "scores.json").read_text())
        rows = (shared("heart") / f"processed.{name}.data").read_text().split()
        assert hospital.member().units + scores["held_out"] == len(rows)
        assert (results / "personal.safetensors").exists()
        assert [progress.head for progress in hospital.runs().values()] == [summary.head]
        right, held_out = right + scores["personal"]["accuracy"] * scores["held_out"], held_out + scores["held_out"]
    assert right / held_out > 0.6


def test_sites_decline_a_run_without_privacy(consortium):
    done = consortium.hedgerow("consortium run hub privacy=none out=runs/bare")
    assert done.returncode == 1
    assert "its policy requires privacy=record" in done.stdout and "hedgerow resume runs/bare" in done.stdout
    assert read_metrics(consortium.folder / "runs" / "bare" / "metrics.jsonl") == []


def test_a_revoked_site_is_disconnected_and_its_doctor_says_so(consortium, capsys):
    assert hedgerow(capsys, "consortium", "revoke", consortium.folder / "hub", "va")[0] == 0
    with ThreadPoolExecutor() as pool:
        hub, site = pool.map(consortium.hedgerow, ["doctor hub", "doctor va/site.yaml"])
    assert hub.returncode == 0 and "online: cleveland, hungarian, switzerland\n" in hub.stdout, hub.stdout
    assert site.returncode == 1
    assert re.findall(r"^FIX (\w+).*not revoked", site.stdout, re.M) == ["enrolment"], site.stdout
    assert "Hedgerow's contract for the site's runs so far (1)" in site.stdout
