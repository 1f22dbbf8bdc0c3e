import json
import re
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
from hedgerow.core.results import read_metrics
from hedgerow.runtime.grid import LocalGrid
from hedgerow.runtime.sweep import Sweep
from support import ROOT, hedgerow, shared, train

SPLITS = "train", "test"


def test_the_demo_trains_reports_and_verifies(capsys):
    code, output = hedgerow(capsys, "run", "experiment=demo", "out=run")
    assert code == 0
    assert re.search(r"round 20/20  accuracy \d+\.\d%  ε \d\.\d\d  rejected 3/10  0 s left", output)
    assert "hedgerow verify run" in output
    summary = json.loads(Path("run/summary.json").read_text())
    assert summary["accuracy"] > 0.8
    assert (summary["rounds"], summary["delta"]) == (20, 1e-5)
    assert 7.9 < summary["epsilon"] <= 8
    assert "body.linear.weight" in safetensors.torch.load_file("run/model.safetensors")
    assert {"config.yaml", "metrics.jsonl", "report.html", "ledger"} <= {path.name for path in Path("run").iterdir()}
    assert hedgerow(capsys, "verify", "run")[0] == 0


def test_the_run_folder_holds_no_secret():
    train("personalization=fisher")
    public = b"".join(path.read_bytes() for path in Path("run").rglob("*") if path.is_file())
    for name in ("coordinator/key", "coordinator/secret", "sites.key"):
        secret = Path("run.private", name).read_text().strip()
        assert secret.encode() not in public
        assert bytes.fromhex(secret) not in public
    personal = list(Path("run.private").rglob("personal.safetensors"))
    assert len(personal) == 4
    assert not any(path.read_bytes() in public for path in personal)
    assert Path("run.private").stat().st_mode & 0o077 == 0


def test_without_dp_the_seed_fixes_the_model_whatever_the_order_of_replies(monkeypatch):
    common = ("privacy=none", "data=digits", "model=cnn", "attack=alie")
    first = train(*common, "runtime.workers=3", out="a")
    deliver = LocalGrid.send_and_receive
    monkeypatch.setattr(LocalGrid, "send_and_receive", lambda *given, **named: list(deliver(*given, **named))[::-1])
    assert train(*common, "runtime.workers=1", out="b").model_cid == first.model_cid
    assert train(*common, "seed=1", out="c").model_cid != first.model_cid
    assert (first.epsilon, first.delta) == (None, None)


def test_with_dp_the_same_seed_gives_another_model():
    assert train(out="a").model_cid != train(out="b").model_cid


def test_sampling_asks_some_sites_in_each_round(capsys):
    train("sites=10", "fraction=0.4", "rounds=6")
    asked = [frozenset(row.sites) for row in read_metrics(Path("run/metrics.jsonl"))]
    assert {len(sites) for sites in asked} == {4}
    assert len(set(asked)) > 1
    assert hedgerow(capsys, "verify", "run")[0] == 0


@pytest.mark.parametrize(
    "overrides",
    [
        "privacy=client personalization=fisher",
        "personalization=fisher personalization.mask=layer model=mlp",
        "privacy=none personalization=fisher train.optimizer=adam train.lr=0.01",
        "data=digits model=cnn train.views=3",
        "data=digits model=feddpa partition=quantity",
        "data=digits model=scattering_grid rounds=4 partition=class_mix",
        "strategy=fedavg strategy.weights=size partition=quantity",
    ],
)
def test_other_settings_run_and_verify(capsys, overrides):
    assert train(*overrides.split()).loss is not None
    assert hedgerow(capsys, "verify", "run")[0] == 0


def test_plan_gives_the_epsilon_that_the_run_spends(capsys):
    _, output = hedgerow(capsys, "plan", "rounds=3", "sites=4", "privacy.epsilon=2")
    assert not list(Path().iterdir())
    assert "1 of 4 sites" in output
    assert "Warning" not in output
    planned = max(float(line.split()[-1]) for line in output.splitlines() if line.startswith("site-"))
    assert train("privacy.epsilon=2").epsilon == pytest.approx(planned, abs=1e-3)


def test_plan_warns_when_noise_will_drown_the_signal(capsys):
    assert "Noise will drown the signal" in hedgerow(capsys, "plan", "privacy=client", "model=mlp")[1]


def test_a_sweep_continues_where_it_stopped(capsys):
    sweep = ("run", "-m", "rounds=3", "sites=4", "strategy=fedavg,median", "seed=0,1", "out=sweep")
    assert hedgerow(capsys, *sweep)[0] == 0
    summaries = sorted(Path("sweep").glob("*/summary.json"))
    before = [path.read_text() for path in summaries]
    assert len(before) == 4
    summaries[0].unlink()
    assert hedgerow(capsys, *sweep)[0] == 0
    assert [path.read_text() for path in summaries] == before
    assert hedgerow(capsys, "verify", summaries[0].parent)[0] == 3
    code, output = hedgerow(capsys, *sweep, "privacy.epsilon=1")
    assert code == 1
    assert "holds a run with other settings" in output


@pytest.mark.parametrize(
    ("experiment", "rounds", "runs"), [("byzantine_paper", 1, 58), ("health_dp_paper", 1, 4), ("health_dp", 4, 4)]
)
def test_an_experiment_runs_and_lists_its_sweep(experiment, rounds, runs):
    random = np.random.default_rng(0)
    arrays = {f"{split}_images": random.integers(256, size=(60, 28, 28, 3), dtype=np.uint8) for split in SPLITS}
    np.savez("tiny.npz", **arrays, **{f"{split}_labels": np.arange(60)[:, None] % 3 for split in SPLITS})
    small = f"experiment={experiment}", "data.path=tiny.npz", "train.epochs=1", f"rounds={rounds}", "ledger.keep=final"
    summary = train(*small, "sites=3")
    assert summary.loss is not None
    assert {"byzantine_paper": None, "health_dp_paper": False, "health_dp": True}[experiment] == (
        summary.epsilon and summary.epsilon <= 8
    )
    assert len(Sweep.of(small).jobs) == runs


def test_house_numbers():
    assert train("data=svhn", f"data.path={shared('svhn_tiny.npz')}", "rounds=6", "privacy=none").accuracy > 0.25


def test_blood_cells_under_attack():
    common = ("data=medmnist", f"data.path={shared('blood.npz')}", "data.split=val", "sites=10", "rounds=20")
    common += ("attack=untargeted", "attack.count=3")
    assert train(*common, out="a").accuracy > 0.85
    assert train(*common, "strategy=fedavg", out="b").accuracy < 0.4


@pytest.mark.parametrize("privacy", ["record", "none"])
def test_hospitals_that_differ_naturally_are_not_left_out(privacy):
    files = f"data.path={shared('heart')}/*.data", f"data.schema={ROOT / 'examples/heart.yaml'}"
    train("data=table", *files, f"privacy={privacy}", "rounds=20")
    rounds = read_metrics(Path("run/metrics.jsonl"))
    assert max(sum(row.sites[site].weight == 0 for row in rounds) for site in rounds[0].sites) < 10
