"""A personal model as a plain `state_dict`."""

import torch
from torch.nn.functional import pad

from ..core.layout import State
from ..core.randomness import Stream
from .network import OFFSETS, Network
from .networks import BIAS_INPUT


def fold_offsets(network: Network, model: State) -> State:
    """Move the class offsets into the last bias. A model that ends in no such bias keeps its extra key."""
    if OFFSETS not in model:
        return model
    features = network.features(Stream.public(0, "fold").normal(4, *network.spec.shape))
    network.load(model)
    expected, offsets = network.outputs(features), model[OFFSETS]
    plain = {name: value for name, value in model.items() if name != OFFSETS}
    for name, value in plain.items():
        if value.ndim in (1, 2) and len(value) == len(offsets):
            # A `Head` keeps its bias in its last column.
            shift = offsets if value.ndim == 1 else pad(offsets[:, None] / BIAS_INPUT, (value.shape[1] - 1, 0))
            network.load(folded := plain | {name: value + shift})
            if torch.allclose(network.outputs(features), expected, rtol=1e-4, atol=1e-4):
                return folded
    return model
