from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch
from hedgerow.runtime import forecast, local, run
from support import hedgerow, train
from support.second_device import DEVICE, SecondDevice

pytestmark = pytest.mark.filterwarnings("ignore:for .* copying from a non-meta parameter")


@pytest.fixture
def device(monkeypatch):
    for module in (forecast, run):
        monkeypatch.setattr(module, "pick_device", lambda _: DEVICE)
    monkeypatch.setattr(local, "_crews", lambda *_: nullcontext(SimpleNamespace(map=map)))  # The mode is per thread.
    return SecondDevice()


def test_a_tensor_left_behind_is_noticed(device):
    with device, pytest.raises(AssertionError, match="mixes devices"):
        torch.ones(2).to(DEVICE) + torch.ones(2)


@pytest.mark.parametrize(
    "overrides",
    [
        "personalization=fisher attack=untargeted",
        "model=scattering attack=backdoor",
        "model=cnn train.views=2 attack=alie",
        "privacy=none model=cnn attack=adaptive train.optimizer=adam",
        "privacy=none model=resnet18 attack=head_flip rounds=1",
        "privacy=client model=mlp personalization=fisher attack=feature_inflation",
    ],
)
def test_a_run_on_another_device_verifies_on_the_cpu(overrides, device, capsys):
    with device:
        train("data=digits", "rounds=5", "train.epochs=1", "train.batch_size=256", *overrides.split())
    assert device.operations
    assert hedgerow(capsys, "verify", "run")[0] == 0


def test_it_trains_as_the_cpu_does(device):
    common = "data=digits", "privacy=none", "model=cnn"
    with device:
        there = train(*common, out="there")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run, "pick_device", lambda _: torch.device("cpu"))
        assert there.loss == pytest.approx(train(*common, out="here").loss, rel=0.01)
