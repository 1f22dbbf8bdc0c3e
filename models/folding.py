"""A personal model as a plain `state_dict`."""

import torch

from ..core.layout import State
from ..core.randomness import Stream
from .network import OFFSETS, Network


def fold_offsets(network: Network, model: State) -> State:
    """Move the class offsets into the last bias. A model that ends in no such bias keeps its extra key."""
    if OFFSETS not in model:
        return model
    features = network.features(Stream.public(0, "fold").normal(4, *network.spec.shape))
    network.load(model)
    expected, offsets = network.outputs(features), model[OFFSETS]
    plain = {name: value for name, value in model.items() if name != OFFSETS}
    for name in plain:
        if name.endswith("bias") and plain[name].shape == offsets.shape:
            network.load(folded := plain | {name: plain[name] + offsets})
            if torch.allclose(network.outputs(features), expected, rtol=1e-4, atol=1e-4):
                return folded
    return model
