"""Kernel taps that only ever meet padding.

On small images the late layers of a large network see maps of one or two pixels. Most of their weights then
multiply zeros: 7 of ResNet-18's 11 million at 28 pixels. Leaving them out changes no output and no gradient.
"""

from collections import defaultdict
from types import EllipsisType

import torch
from torch import Tensor, nn

Window = tuple[EllipsisType | slice, ...]


def prune_dead_taps(module: nn.Module, example: Tensor) -> dict[str, Window]:
    """Shrink, in place, each convolution with a one-pixel output. Returns the kept part of each changed weight."""
    seen: dict[nn.Module, set[tuple[int, ...]]] = defaultdict(set)

    def note(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        seen[layer].add((*inputs[0].shape[2:], *output.shape[2:]))

    layers = {name: layer for name, layer in module.named_modules() if type(layer) is nn.Conv2d}
    hooks = [layer.register_forward_hook(note) for layer in layers.values()]
    with torch.no_grad():
        module.eval()(example)
    for hook in hooks:
        hook.remove()
    if len(list(module.parameters())) != len(list(module.named_parameters(remove_duplicate=False))):
        return {}
    windows: dict[str, Window] = {}
    for name, layer in layers.items():
        if len(seen[layer]) != 1 or isinstance(layer.padding, str):
            continue
        height, width, *output = seen[layer].pop()
        if output != [1, 1] or layer.dilation != (1, 1) or layer.padding_mode != "zeros":
            continue
        top, left = layer.padding
        window: Window = (..., slice(top, top + height), slice(left, left + width))
        kept = layer.weight.detach()[window]
        if kept.shape[2:] == (height, width):
            layer.weight = nn.Parameter(kept.clone(), layer.weight.requires_grad)
            layer.kernel_size, layer.padding, layer.stride = (height, width), (0, 0), (1, 1)
            windows[f"{name}.weight".removeprefix(".")] = window
    return windows
