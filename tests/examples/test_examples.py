"""The examples, used as docs/extending.md says."""

import re
import runpy
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from flwr.serverapp.strategy import FedAvg
from hedgerow.runtime.grid import LocalGrid, server_context
from support import ROOT, hedgerow, train
from support.pages import follow


@pytest.fixture(autouse=True)
def examples(tmp_path):
    return shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("runs"))


def test_the_manual_works(capsys):
    printed = follow(capsys, "extending.md")
    assert "VERIFIED: 6 of 6" in printed
    assert float(re.search(r"Accuracy: ([\d.]+)%", printed)[1]) > 85
    assert hedgerow(capsys, "verify", "examples/own_parts/runs/own")[0] == 3
    assert hedgerow(capsys, "verify", "runs/flower")[0] == 3


def test_the_own_rule_stops_the_own_attack(examples, monkeypatch):
    monkeypatch.chdir(examples / "own_parts")
    common = "data=clinics", "model=gated", "model.width=8", "attack=undo", "privacy=none", "rounds=4"
    defended, plain = train(*common, "strategy=median_clip", out="a"), train(*common, "strategy=fedavg", out="b")
    assert defended.accuracy > 0.85
    assert plain.accuracy < 0.7


def test_the_hostile_node_breaks_the_flower_app_without_the_rule(examples, monkeypatch, capsys):
    monkeypatch.setattr("hedgerow.strategies.Guarded", FedAvg)
    app = runpy.run_path(str(examples / "flower_app" / "app.py"))
    with ThreadPoolExecutor(1) as pool:
        nodes = {100 + index: {"partition-id": index} for index in range(app["NODES"])}
        app["server"](LocalGrid(app["client"], nodes, pool), server_context())
    assert float(re.search(r"Accuracy: ([\d.]+)%", capsys.readouterr().out)[1]) < 30


def test_the_manual_quotes_the_examples(examples):
    manual = (ROOT / "docs" / "extending.md").read_text()
    assert (examples / "own_parts/conf/strategy/median_clip.yaml").read_text() in manual
    for line in re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1].splitlines():
        assert line in (examples / "flower_app/app.py").read_text()
