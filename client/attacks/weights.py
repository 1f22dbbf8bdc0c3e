"""Attacks on the weights, by a site that sees only the global model."""

import math

import torch
from torch import Tensor

from ...conf.schema import Positive
from .view import View


def untargeted(view: View, *, eta: float = 10.0) -> Tensor:
    """Send the model η(θ′ − θ) with θ′ standard normal (Cao and Gong, 2022; eq. 9 of Lee, Park and Kang)."""
    return eta * (view.stream.normal(view.layout.size) - view.parent) - view.parent


def sign_flip(view: View, *, scale: Positive = 1.0) -> Tensor:
    """Train, and send the opposite."""
    return -scale * view.train(None)


def gaussian(view: View, *, deviation: Positive = 1.0) -> Tensor:
    """Send noise."""
    return deviation * view.stream.normal(view.layout.size)


def free_rider(view: View, *, deviation: Positive = 1e-4) -> Tensor:
    """Do no work, and send the global model back with a little noise."""
    return deviation * view.stream.normal(view.layout.size)


def silent(view: View) -> None:
    """Never answer."""


def _layers(view: View) -> list[list[str]]:
    """The names of each layer's weight and bias, in order."""
    layers: dict[str, list[str]] = {}
    for name in view.layout.shapes:
        layer, _, kind = name.rpartition(".")
        if not kind.startswith("running_"):
            layers.setdefault(layer, []).append(name)
    return list(layers.values())


def _scaled(view: View, factors: dict[str, float]) -> Tensor:
    model = view.parent + view.train(None)
    tensors = view.layout.views(model)
    for name, factor in factors.items():
        tensors[name] *= factor
    return model - view.parent


def head_flip(view: View, *, factor: float = -100.0) -> Tensor:
    """Train, then multiply the last layer, which a score on features never sees."""
    return _scaled(view, dict.fromkeys(_layers(view)[-1], factor))


def feature_inflation(view: View, *, factor: Positive = 100.0) -> Tensor:
    """Train, then inflate the features, which the contrastive score rewards without bound."""
    layers = _layers(view)
    return _scaled(view, dict.fromkeys(layers[max(0, len(layers) - 2)], factor))


def buffer_poison(view: View, *, size: Positive = 100.0) -> Tensor:
    """Train, then send wild running means and negative running variances; or wild calibration statistics."""
    update = view.train(None)
    for name, tensor in view.layout.views(update).items():
        if name.endswith("running_var"):
            tensor.fill_(-size)
        elif name.endswith(("running_mean", "statistic")):
            tensor.copy_(size * view.stream.normal(*tensor.shape))
    return update


def malformed(view: View) -> bytes:
    """Send a different kind of broken update each round."""
    layout, zeros = view.layout, torch.zeros(view.layout.size)
    whole = layout.pack(zeros)
    kinds = [
        lambda: layout.pack(zeros + math.nan),
        lambda: layout.pack(zeros + math.inf),
        lambda: layout.pack(zeros + 1e38),
        lambda: whole[:-4],
        lambda: whole * 3,
        lambda: whole.replace(b"F32", b"I32", 1),
        lambda: type(layout)({f"x{name}": shape for name, shape in layout.shapes.items()}).pack(zeros),
        lambda: view.stream.uniform(len(whole)).tobytes()[: len(whole)],
    ]
    return kinds[view.round % len(kinds)]()
