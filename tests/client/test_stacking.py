import pytest
import torch
from hedgerow.client.workshop import Workshop
from hedgerow.conf.schema import Spec
from hedgerow.core.catalogue import Catalogue
from hedgerow.core.errors import SettingError
from hedgerow.core.randomness import Stream
from hedgerow.models.network import Network
from hedgerow.runtime.configure import configure
from hedgerow.runtime.crews import Crews
from support import hedgerow, train
from torch import nn

IMAGES = Spec(shape=(3, 16, 16), outputs=tuple("abc"))
MODELS = ["linear", "mlp", "cnn", "feddpa", "resnet18"]
CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA"))


@pytest.fixture(params=["cpu", CUDA])
def device(request):
    return torch.device(request.param)


@pytest.fixture
def doubles(monkeypatch):
    """In float32, rounding takes a few of ResNet-18's activations across ReLU's kink."""
    normal = Stream.normal
    monkeypatch.setattr(Stream, "normal", lambda *given: normal(*given).double())
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.fixture
def stacks(monkeypatch):
    """How many sites were in each stacked pass."""
    seen, vmap = [], torch.vmap
    monkeypatch.setattr(torch, "vmap", lambda work: lambda *given: seen.append(len(given[0])) or vmap(work)(*given))
    return seen


def built(model, privacy, device):
    return Network.build(
        configure([f"model={model}", f"privacy={privacy}"], Catalogue()).task, IMAGES, Catalogue(), device
    )


def sites(network, counts, stacked):
    """Each with its own weights and records."""
    found = []
    for site, count in enumerate(counts):
        shop, stream = Workshop(network, stacked=stacked), Stream.public(site)
        shop.bench.vector += 0.01 * stream.normal(len(shop.bench.vector)).to(network.device)
        inputs, labels = stream.normal(count, *shop.bench.example.shape[1:]), stream.permutation(count) % 3
        found.append((shop, inputs.to(network.device), labels.to(network.device)))
    return found


def side_by_side(work, jobs):
    crews = Crews(1, len(jobs), lambda: None)
    try:
        return crews.map(lambda job: work(*job), jobs)
    finally:
        crews.close()


def assert_agree(network, counts, work):
    alone = [work(*site) for site in sites(network, counts, False)]
    for stacked, plain in zip(side_by_side(work, sites(network, counts, True)), alone, strict=True):
        assert (stacked - plain).norm() <= 1e-9 * plain.norm()


def clipped_sum(shop, inputs, labels):
    return shop.clipper.clipped_sum((inputs, labels), torch.arange(len(labels)), 0.5)


@pytest.mark.parametrize("model", MODELS)
def test_a_stacked_gradient_is_the_sites_own(model, device, stacks, doubles):
    def gradient(shop, inputs, labels):
        return shop.bench.flat(shop.gradient(inputs, labels)).flatten()

    assert_agree(built(model, "none", device), [12, 11, 12, 12], gradient)
    assert stacks == [3]


def test_each_site_keeps_its_own_batch_statistics(device, stacks, doubles):
    def statistics(shop, inputs, labels):
        shop.gradient(inputs * (1 + shop.bench.vector[0].abs() * 100), labels)
        return torch.cat([buffer.flatten() for buffer in shop.bench.module.buffers()])

    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4, momentum=0.9), nn.Flatten(), nn.Linear(784, 3)
    assert_agree(Network(nn.Sequential(*layers), IMAGES, device), [8, 8, 8], statistics)
    assert stacks == [3]


@pytest.mark.parametrize("model", MODELS)
def test_a_stacked_clipped_sum_is_the_sites_own(model, device, stacks, doubles):
    assert_agree(built(model, "record", device), [5, 0, 9, 1], clipped_sum)
    assert stacks == [3]


def test_patients_are_clipped_whole_in_a_stack(device, stacks, doubles):
    def by_patient(shop, inputs, labels):
        return shop.clipper.clipped_sum(
            (inputs, labels), torch.arange(len(labels)), 0.5, torch.tensor([3, len(labels) - 3])
        )

    assert_agree(built("cnn", "record", device), [5, 9], by_patient)
    assert stacks == [2]


@pytest.mark.parametrize("model", ["mlp", "cnn"])
@pytest.mark.parametrize("value", [torch.nan, 3e38, 1e6])
def test_a_wild_site_changes_no_other_and_stays_within_its_bound(model, value, device):
    network = built(model, "record", device)
    calm = side_by_side(clipped_sum, sites(network, [1, 6], True))
    wild = sites(network, [1, 6], True)
    wild[0][1].fill_(value)
    own, other = side_by_side(clipped_sum, wild)
    assert own.norm() <= 0.5001
    assert torch.equal(other, calm[1])


def test_a_model_with_dropout_trains_alone(stacks):
    network = Network(nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(768, 3)), IMAGES, torch.device("cpu"))
    assert all(total.norm() > 0 for total in side_by_side(clipped_sum, sites(network, [4, 4], True)))
    assert not stacks


def test_a_stacked_run_is_repeatable_and_trains_as_a_plain_one(stacks):
    common = "data=digits", "privacy=none", "model=cnn", "sites=7", "train.lr=0.01"
    first, second = (train(*common, "stack=3", f"runtime.workers={count}", out=count) for count in (1, 3))
    assert stacks
    assert first.model_cid == second.model_cid
    assert first.loss == pytest.approx(train(*common).loss, rel=0.01)


@pytest.mark.parametrize(
    "overrides", ["personalization=fisher attack=adaptive", "model=cnn partition=quantity attack=label_flip"]
)
def test_a_stacked_private_run_verifies(overrides, stacks, capsys):
    summary = train("data=digits", "sites=7", "rounds=5", "stack=4", *overrides.split())
    assert stacks
    assert 7.5 < summary.epsilon <= 8
    assert hedgerow(capsys, "verify", "run")[0] == 0


@pytest.mark.parametrize("other", ["cuda_graphs=true", "runtime=simulation"])
def test_stacks_are_refused_where_they_cannot_run(other):
    with pytest.raises(SettingError, match="stack=2 needs runtime=local and cuda_graphs=false"):
        train("stack=2", other)
