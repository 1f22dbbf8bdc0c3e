from hedgerow.conf.schema import Spec
from hedgerow.core.replay import replayable
from hedgerow.models import networks
from torch import nn

IMAGES = Spec(shape=(3, 16, 16), outputs=tuple("abc"))


class Linear(nn.Linear):
    """A user's layer, under a familiar name."""


def test_built_in_models_are_replayable():
    bodies = networks.cnn(IMAGES), networks.feddpa(IMAGES), networks.resnet18(IMAGES), networks.linear(IMAGES).body
    assert all(map(replayable, bodies))


def test_what_may_differ_between_calls_is_not_replayed():
    hooked = nn.ReLU()
    hooked.register_forward_hook(lambda *_: None)
    for layer in (Linear(2, 2), nn.Dropout(), nn.BatchNorm2d(2, momentum=None), hooked):
        assert not replayable(nn.Sequential(nn.Linear(2, 2), layer))
