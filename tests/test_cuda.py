from pathlib import Path

import pytest
import torch
from hedgerow.client.workshop import Workshop
from hedgerow.conf.schema import Spec, Train
from hedgerow.core.catalogue import Catalogue
from hedgerow.core.randomness import Stream
from hedgerow.core.results import read_metrics
from hedgerow.models.network import Network, pick_device
from hedgerow.privacy.mechanisms import Units, noisy_gradients
from hedgerow.runtime.configure import configure
from hedgerow.runtime.lifecycle import foresee
from support import hedgerow, train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
IMAGES = Spec(shape=(3, 28, 28), outputs=tuple("abcd"))


def workshop(model, device, privacy="record", graphs=True):
    task = configure([f"model={model}", f"privacy={privacy}"], Catalogue()).task
    return Workshop(Network.build(task, IMAGES, Catalogue(), pick_device(device)), graphs=graphs)


def records(bench, count):
    inputs, labels = Stream.public(0).normal(count, *bench.example.shape[1:]), torch.arange(count) % 4
    return inputs.to(bench.vector.device), labels.to(bench.vector.device)


@pytest.fixture
def replays(monkeypatch):
    seen, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: seen.append(replay(graph)))
    return seen


@pytest.mark.parametrize("model", ["linear", "mlp", "cnn", "feddpa", "resnet18"])
def test_replayed_clipping_is_that_of_the_cpu(model, replays, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    shops, stream = [workshop(model, device) for device in ("cpu", "cuda")], Stream.public(1)
    for step, count in enumerate([9, 12, 40, 7, 45, 50, 10, 11, 12]):
        rows, move, sums = stream.permutation(60)[:count], 0.003 * stream.normal(len(shops[0].bench.vector)), []
        for shop in shops:
            inputs, labels = records(shop.bench, 60)
            inputs[[rows[0], -1]] = torch.nan
            shop.bench.vector += (moved := move.to(inputs.device))
            emphasis = 1.0 + (moved > 0) if step > 5 and model != "resnet18" else None
            sums.append(shop.clipper.clipped_sum((inputs, labels), rows, 0.5, None, emphasis).cpu())
        assert (sums[0] - sums[1]).norm() <= 0.01 * sums[0].norm()
    assert len(replays) >= 6


@pytest.mark.parametrize("model", ["mlp", "cnn", "feddpa"])
@pytest.mark.parametrize("value", [torch.inf, 3e38, 1e19, 1e6])
def test_one_wild_record_stays_within_the_bound(model, value):
    shop = workshop(model, "cuda")
    inputs, labels = records(shop.bench, 9)
    inputs[0] = value
    for _ in range(3):
        assert shop.clipper.clipped_sum((inputs, labels), torch.arange(1), 0.5).norm() <= 0.5001


@pytest.mark.parametrize("model", ["cnn", "resnet18"])
def test_replayed_training_is_plain_training(model, replays):
    def update(graphs):
        bench = workshop(model, "cuda", "none", graphs).bench
        recipe = Train(lr=1e-3, epochs=2, batch_size=16, momentum=0.5)
        return bench.train(bench.network.state(), *records(bench, 62), recipe, Stream.public(1))

    replayed = update(True)
    assert (replayed - update(False)).norm() <= 1e-4 * replayed.norm()
    assert len(replays) == 6


def test_each_replayed_step_draws_fresh_noise(replays):
    plan = next(iter(foresee(configure(["data=digits", "model=cnn"], Catalogue()), Catalogue())[1].plans.values()))
    shop = workshop("cnn", "cuda")
    inputs, labels = records(shop.bench, 20)
    steps = [
        noise * plan.training.rate * 20
        for _ in range(4)
        for noise in noisy_gradients(shop.clipper, (inputs * torch.nan, labels), Units(20, None), plan, Stream.secret())
    ]
    noise = torch.stack(steps) / (plan.training.sigma * plan.privacy.clip)
    assert replays
    torch.testing.assert_close(noise.cov().cpu(), torch.eye(len(noise)), atol=0.05, rtol=0)


def test_the_seed_fixes_the_model():
    common = "privacy=none", "data=digits", "model=resnet18", "device=cuda", "cuda_graphs=true"
    assert train(*common, out="a").model_cid == train(*common, "runtime.workers=1", out="b").model_cid


@pytest.mark.parametrize(
    "overrides",
    [
        "experiment=demo",
        "model=cnn personalization=fisher attack=backdoor",
        "model=cnn train.views=2 train.epochs=1",
        "privacy=none model=cnn attack=adaptive strategy=fltrust",
        "privacy=client model=mlp personalization=fisher",
    ],
)
def test_a_run_on_the_gpu_verifies_on_the_cpu(overrides, capsys):
    train("data=digits", "device=cuda", "cuda_graphs=true", "sites=7", "rounds=6", *overrides.split())
    assert len(read_metrics(Path("run/metrics.jsonl"))) == 6
    assert hedgerow(capsys, "verify", "run")[0] == (3 if "fltrust" in overrides else 0)
