import copy

import pytest
import torch
from hedgerow.conf.schema import Spec, Train
from hedgerow.core.catalogue import Catalogue
from hedgerow.core.errors import SettingError
from hedgerow.core.randomness import Stream
from hedgerow.models.bench import Bench
from hedgerow.models.calibration import STAGES
from hedgerow.models.network import Network
from hedgerow.runtime.configure import configure
from torch import nn

CPU = torch.device("cpu")
IMAGES = Spec(shape=(3, 28, 28), outputs=tuple("abcd"))


def built(model, spec=IMAGES):
    return Network.build(configure([f"model={model}", "privacy=none"], Catalogue()).task, spec, Catalogue(), CPU)


@pytest.mark.parametrize(
    ("model", "recipe", "optimizer"),
    [
        ("resnet18", Train(lr=1e-4, batch_size=16), lambda weights: torch.optim.SGD(weights, 1e-4)),
        (
            "cnn",
            Train(lr=0.01, momentum=0.9, epochs=3, batch_size=16),
            lambda weights: torch.optim.SGD(weights, 0.01, 0.9),
        ),
        (
            "mlp",
            Train(optimizer="adam", lr=1e-3, epochs=3, batch_size=16),
            lambda weights: torch.optim.Adam(weights, 1e-3),
        ),
    ],
)
def test_training_is_that_of_plain_pytorch(model, recipe, optimizer):
    network = built(model)
    parent, plain = network.state(), copy.deepcopy(network.module).train()
    images, labels = Stream.public(0).normal(16, *IMAGES.shape), torch.arange(16) % 4
    update = Bench(network).train(parent, network.features(images), labels, recipe, Stream.public(1))
    stepper = optimizer(plain.parameters())
    for _ in range(recipe.epochs):
        stepper.zero_grad()
        nn.functional.cross_entropy(plain(images), labels).backward()
        stepper.step()
    expected = {name: plain.state_dict()[name] - parent[name] for name in network.trained.shapes}
    for kind in ("weight", "running_var"):
        pairs = [(ours, expected[name]) for name, ours in network.trained.views(update).items() if name.endswith(kind)]
        error = sum((ours - theirs).square().sum() for ours, theirs in pairs)
        assert error <= 0.03**2 * sum(theirs.square().sum() for _, theirs in pairs)


def test_taps_that_only_meet_padding_are_left_out():
    network = built("resnet18")
    bench = Bench(network)
    assert len(bench.vector) < 0.4 * network.trained.size
    bench.load(network.state())
    torch.testing.assert_close(bench.module.eval()(bench.example), network.module(bench.example))


def test_dropout_follows_the_stream():
    network = Network(nn.Sequential(nn.Dropout(), nn.Linear(5, 2)), Spec(shape=(5,), outputs=("a", "b")), CPU)
    first, second, third = (
        Bench(network).train(network.state(), torch.ones(4, 5), torch.zeros(4).long(), Train(), Stream.public(seed))
        for seed in (0, 0, 1)
    )
    assert torch.equal(first, second)
    assert not torch.equal(first, third)


@pytest.mark.parametrize("name", STAGES)
@pytest.mark.parametrize("value", [0.0, 0.3, 50.0, 1e30, torch.nan, torch.inf])
def test_one_record_moves_a_calibration_statistic_by_one_at_most(name, value):
    record = Stream.public(0).normal(1, 12) * value
    assert STAGES[name](12).total(record, torch.ones(1)).norm() <= 1 + 1e-6


@pytest.mark.parametrize("model", ["scattering", "scattering_grid"])
@pytest.mark.parametrize("shape", [(3, 28, 28), (1, 8, 8), (3, 33, 50)])
def test_fixed_features_depend_on_their_own_record_alone(model, shape):
    network = built(model, IMAGES.model_copy(update={"shape": shape}))
    images = (Stream.public(0).normal(5, *shape).sigmoid() * 255).byte()
    torch.testing.assert_close(network.features(images)[:2], network.features(images[:2]), atol=1e-4, rtol=0)


def test_an_image_model_is_refused_on_a_table():
    with pytest.raises(SettingError, match="model=cnn needs images"):
        built("cnn", Spec(shape=(30,), outputs=("a", "b")))


class Viewing(nn.Module):
    def __init__(self, first, width):
        super().__init__()
        self.first, self.head = first, nn.Linear(width, 2)

    def forward(self, inputs):
        return self.head(self.first(inputs).view(len(inputs), -1))


@pytest.mark.parametrize(("channels", "convolves"), [(1, True), (3, True), (3, False)])
def test_a_model_may_flatten_images_with_view(channels, convolves):
    module = Viewing(nn.Conv2d(channels, 4, 3), 144) if convolves else Viewing(nn.Identity(), 192)
    images, labels = Stream.public(0).normal(5, channels, 8, 8), torch.arange(5) % 2
    expected = module(images)
    gradient = torch.autograd.grad(nn.functional.cross_entropy(expected, labels), list(module.parameters()))
    network = Network(module, Spec(shape=images.shape[1:], outputs=("a", "b")), torch.device("cpu"))
    torch.testing.assert_close(network.outputs(images), expected)
    torch.testing.assert_close(Bench(network).gradient(images, labels), gradient)
