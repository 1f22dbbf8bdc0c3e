from functools import partial

import pytest
import torch
from hedgerow.client.workshop import Workshop
from hedgerow.conf.schema import Spec
from hedgerow.core.catalogue import Catalogue
from hedgerow.core.errors import SettingError
from hedgerow.models.network import Network
from hedgerow.privacy.clipping import Clipper
from hedgerow.privacy.gradients import one_pass
from hedgerow.runtime.configure import configure
from opacus import GradSampleModule
from opacus.optimizers import DPOptimizer
from torch import nn

CPU = torch.device("cpu")
IMAGES = Spec(shape=(3, 16, 16), outputs=tuple("abc"))
ROWS = Spec(shape=(6,), outputs=tuple("abc"))


def built(model):
    return Network.build(configure([f"model={model}"], Catalogue()).task, IMAGES, Catalogue(), CPU)


def batch(workshop, count=9):
    torch.manual_seed(0)
    bench = workshop.bench
    bench.vector += 0.01 * torch.randn_like(bench.vector)
    inputs, labels = torch.randn(count, *bench.example.shape[1:]), torch.randint(3, (count,))
    return inputs, labels, (inputs, labels)


def one_by_one(bench, inputs, labels):
    losses = (bench.losses(inputs[row : row + 1], labels[row : row + 1]).sum() for row in range(len(labels)))
    return torch.stack([bench.flat(torch.autograd.grad(loss, bench.parameters)).flatten() for loss in losses])


def in_one_pass(bench, static=False):
    source = one_pass(bench.module)
    return Clipper(lambda *batch: source(partial(bench.losses, *batch)), bench.sizes, bench.example[0], static=static)


def clipped(rows, bound, emphasis=1):
    return (rows * (bound / (rows * emphasis).norm(dim=1, keepdim=True)).clamp(max=1)).sum(0)


def assert_close(ours, expected):
    assert (ours - expected).norm() <= 2e-3 * expected.norm()


@pytest.mark.parametrize("model", ["linear", "mlp", "cnn", "feddpa", "resnet18"])
def test_clipped_sum_is_that_of_opacus(model):
    network = built(model)
    workshop = Workshop(network)
    assert one_pass(workshop.bench.module) is not None
    inputs, labels, records = batch(workshop, 4 if model == "resnet18" else 9)
    bench, parent = workshop.bench, network.state()
    network.load(moved := network.trained.add(parent, bench.update(parent)))
    bench.load(moved)
    bound = float(one_by_one(bench, inputs, labels).norm(dim=1).median())
    total = workshop.clipper.clipped_sum(records, torch.arange(len(labels)), bound)
    bench.vector += total

    for layer in network.body.modules():
        layer.inplace = False
        if type(layer).__name__ == "BasicBlock":  # Its `+=` breaks Opacus's hooks.
            layer.forward = lambda x, b=layer: (
                b.bn2(b.conv2(b.bn1(b.conv1(x)).relu())) + (b.downsample(x) if b.downsample else x)
            ).relu()
    plain = GradSampleModule(network.body.train(), loss_reduction="sum")
    optimizer = DPOptimizer(
        torch.optim.SGD(plain.parameters(), lr=1), noise_multiplier=0, max_grad_norm=bound, expected_batch_size=1
    )
    nn.functional.cross_entropy(plain(inputs.requires_grad_()), labels, reduction="sum").backward()
    optimizer.clip_and_accumulate()
    assert_close(bench.update(moved), torch.cat([value.summed_grad.flatten() for value in plain.parameters()]))


@pytest.mark.parametrize("model", ["mlp", "cnn"])
def test_patients_and_emphasis(model):
    workshop = Workshop(built(model))
    inputs, labels, records = batch(workshop, 12)
    rows, counts = one_by_one(workshop.bench, inputs, labels), torch.tensor([1, 5, 2, 4])
    means = torch.stack([part.mean(0) for part in rows.split(counts.tolist())])
    emphasis = 1 + 3 * (torch.rand(rows.shape[1]) < 0.3)
    engine = workshop.clipper.clipped_sum
    assert_close(engine(records, torch.arange(12), 0.1, counts), clipped(means, 0.1))
    assert_close(engine(records, torch.arange(12), 0.1, None, emphasis.float()), clipped(rows, 0.1, emphasis))
    assert_close(engine(records, torch.arange(12), 0.1, counts, emphasis.float()), clipped(means, 0.1, emphasis))


def test_a_batch_larger_than_one_chunk():
    workshop = Workshop(built("cnn"))
    _, _, records = batch(workshop, 700)
    parts = [workshop.clipper.clipped_sum(records, rows, 0.5) for rows in torch.arange(700).split(100)]
    assert_close(workshop.clipper.clipped_sum(records, torch.arange(700), 0.5), sum(parts))


@pytest.mark.parametrize("model", ["linear", "mlp", "cnn", "feddpa"])
@pytest.mark.parametrize("value", [torch.nan, torch.inf, 3e38, 1e19, -1e12, 1e6])
@pytest.mark.parametrize("counts", [None, torch.tensor([1, 4, 4])])
def test_one_wild_record_stays_within_the_bound(model, value, counts):
    workshop = Workshop(built(model))
    inputs, _, records = batch(workshop)
    without = workshop.clipper.clipped_sum(records, torch.arange(1, 9), 0.5, None if counts is None else counts[1:])
    inputs[0] = value
    assert (workshop.clipper.clipped_sum(records, torch.arange(9), 0.5, counts) - without).norm() <= 0.5001


class Twice(nn.Module):
    def __init__(self):
        super().__init__()
        self.shared, self.head = nn.Linear(6, 6), nn.Linear(6, 3)

    def forward(self, inputs):
        return self.head(self.shared(self.shared(inputs).tanh()))


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(6))

    def forward(self, inputs):
        return inputs * self.scale


@pytest.mark.parametrize(
    "make",
    [
        Twice,
        lambda: nn.Sequential(nn.Linear(6, 8), nn.LayerNorm(8), nn.ReLU(inplace=True), nn.Linear(8, 3)),
        lambda: nn.Sequential(Scaled(), nn.Linear(6, 3)),
        lambda: nn.Sequential(nn.Unflatten(1, (2, 3)), nn.Linear(3, 4), nn.ReLU(True), nn.Flatten(), nn.Linear(8, 3)),
    ],
)
def test_a_users_layers_are_clipped_correctly(make):
    workshop = Workshop(Network(make(), ROWS, CPU))
    inputs, labels, records = batch(workshop)
    expected = clipped(one_by_one(workshop.bench, inputs, labels), 0.3)
    assert_close(workshop.clipper.clipped_sum(records, torch.arange(9), 0.3), expected)


class Residual(nn.Sequential):
    def forward(self, inputs):
        outputs = super().forward(inputs)
        outputs += inputs
        return outputs


class Viewing(nn.Module):
    def forward(self, inputs):
        return inputs.view(len(inputs), -1)


@pytest.mark.parametrize(
    "make",
    [
        Viewing,
        lambda: Residual(nn.Conv2d(4, 4, 3, padding=1, groups=4)),
        lambda: nn.Conv2d(4, 4, 3, padding=1, groups=2),
        lambda: nn.Conv2d(4, 4, 3, padding=2, dilation=2),
        lambda: nn.Conv2d(4, 4, 3, padding="same"),
        lambda: nn.InstanceNorm2d(4, affine=True),
        lambda: nn.LayerNorm([4, 14, 14]),
        lambda: nn.PReLU(4),
    ],
    ids=["view", "residual", "grouped", "dilated", "same", "instance norm", "layer norm", "prelu"],
)
def test_a_users_image_layers_are_clipped_correctly(make):
    layers = nn.Conv2d(3, 4, 3), nn.Tanh(), make(), nn.Flatten(), nn.Linear(784, 3)
    workshop = Workshop(Network(nn.Sequential(*layers), IMAGES, CPU))
    inputs, labels, records = batch(workshop)
    expected = clipped(one_by_one(workshop.bench, inputs, labels), 0.3)
    assert_close(workshop.clipper.clipped_sum(records, torch.arange(9), 0.3), expected)


def test_a_refusal_names_the_layer_without_a_formula():
    layers = nn.Conv2d(3, 4, 3, dilation=2), Residual(nn.PReLU(4)), nn.Flatten(), nn.Linear(576, 3)
    with pytest.raises(SettingError, match=r"layer 1\.0 "):
        _ = Workshop(Network(nn.Sequential(*layers), IMAGES, CPU)).clipper


def test_dropout_is_allowed():
    workshop = Workshop(Network(nn.Sequential(nn.Linear(6, 8), nn.Dropout(0.5), nn.Linear(8, 3)), ROWS, CPU))
    _, _, records = batch(workshop)
    assert 0 < workshop.clipper.clipped_sum(records, torch.arange(1), 0.01).norm() <= 0.01
    assert workshop.bench.module[1].p == 0.5


class Centred(nn.Module):
    def forward(self, inputs):
        return inputs - inputs.mean(0)


class Borrowed(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = nn.Linear(6, 6)

    def forward(self, inputs):
        return self.inner(inputs) @ self.inner.weight


@pytest.mark.parametrize(
    ("layer", "named"),
    [
        (Centred(), "layer 1 makes one record"),
        (nn.BatchNorm1d(6, affine=False), "layer 1 keeps statistics"),
        (nn.BatchNorm1d(6, affine=False, track_running_stats=False), "layer 1 makes one record"),
        (Borrowed(), "layer 1.inner.weight has no per-record gradient"),
    ],
)
def test_a_model_that_dp_cannot_cover_is_refused_by_layer(layer, named):
    workshop = Workshop(Network(nn.Sequential(nn.Linear(6, 6), layer, nn.Linear(6, 3)), ROWS, CPU))
    with pytest.raises(SettingError, match=named):
        _ = workshop.clipper


def test_batch_norm_is_converted_under_record_privacy():
    kinds = {type(layer) for layer in built("resnet18").module.modules()}
    assert nn.GroupNorm in kinds
    assert nn.BatchNorm2d not in kinds


@pytest.mark.parametrize("model", ["mlp", "cnn", "feddpa"])
@pytest.mark.parametrize("count", [0, 1, 32, 33, 300])
def test_padding_changes_nothing(model, count):
    workshop = Workshop(built(model))
    bench, (inputs, _, records) = workshop.bench, batch(workshop, 301)
    inputs[[5, -1]] = torch.nan  # Padding repeats the last record.
    padding = in_one_pass(bench, static=True)
    rows = torch.arange(count)
    assert_close(padding.clipped_sum(records, rows, 0.5), workshop.clipper.clipped_sum(records, rows, 0.5))


@pytest.mark.parametrize(
    "second", [((1, 3), (1, 2), (0, 2)), ((3, 2), (1, 2), (2, 0)), ((4, 1), 1, 0), ((2, 3), 3, 1)], ids=str
)
def test_uneven_convolutions_in_several_pieces(second, monkeypatch):
    monkeypatch.setattr("hedgerow.privacy.layers._PATCH_VALUES", 4000)
    layers = nn.Conv2d(3, 8, (3, 2), (2, 1), (1, 0)), nn.Tanh(), nn.Conv2d(8, 4, *second)
    width = nn.Sequential(*layers)(torch.zeros(1, *IMAGES.shape)).numel()
    workshop = Workshop(Network(nn.Sequential(*layers, nn.Flatten(), nn.Linear(width, 3)), IMAGES, CPU))
    bench, (inputs, labels, records) = workshop.bench, batch(workshop)
    fast = in_one_pass(bench)
    assert_close(fast.clipped_sum(records, torch.arange(9), 0.3), clipped(one_by_one(bench, inputs, labels), 0.3))
