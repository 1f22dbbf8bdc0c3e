"""Stacked sites: one forward and backward pass for several sites, each with its own weights and batch.

Only the gradients are computed together. Each site samples, clips, adds noise and steps by itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ..core.meeting import together
from ..models.bench import Bench, Gradient
from ..models.evaluation import losses
from ..models.network import as_float
from ..privacy.gradients import OnePass
from ..privacy.layers import PerRecord

Pass = tuple[Tensor, list[Tensor]]


@dataclass(frozen=True)
class _Batch:
    bench: Bench
    inputs: Tensor
    labels: Tensor


def stacked_gradient(bench: Bench, inputs: Tensor, labels: Tensor) -> Gradient:
    """`Bench.gradient`, with the sites whose batches are of the same size: padding would change BatchNorm."""
    return together(_gradients, _Batch(bench, inputs, labels), len(labels))


def _gradients(batches: Sequence[_Batch]) -> list[Gradient]:
    if len(batches) == 1:
        return [batches[0].bench.gradient(batches[0].inputs, batches[0].labels)]
    vectors = torch.stack([batch.bench.vector for batch in batches]).requires_grad_()
    values, _ = _forward(batches, vectors, {})
    return [[row] for row in torch.autograd.grad(values.mean(1).sum(), vectors)[0]]


class StackedRecords:
    """What `source` gives for one site's batch. Shorter batches are padded, and the padding is thrown away."""

    def __init__(self, bench: Bench, source: OnePass) -> None:
        self._bench, self._source = bench, source
        self._shapes: dict[nn.Module, torch.Size] = {}

        def note(layer: nn.Module, given: object, output: Tensor) -> None:
            self._shapes[layer] = output.shape[1:]

        hooks = [layer.register_forward_hook(note) for layer in source.layers]
        bench.module(bench.example)
        for hook in hooks:
            hook.remove()

    def __call__(self, inputs: Tensor, labels: Tensor) -> list[PerRecord]:
        return together(self._work, (self, _Batch(self._bench, inputs, labels)))

    @staticmethod
    def _work(jobs: Sequence[tuple[StackedRecords, _Batch]]) -> list[list[PerRecord]]:
        first, batches = jobs[0][0], [batch for _, batch in jobs]
        if len(batches) == 1:
            return [first._source(partial(first._bench.losses, batches[0].inputs, batches[0].labels))]
        vectors = torch.stack([batch.bench.vector for batch in batches])
        longest, zero = max(len(batch.labels) for batch in batches), vectors.new_zeros(())
        # Autograd cannot reach a layer's output inside vmap. The gradient of a zero added to it is the same.
        taps = {
            layer: zero.expand(len(batches), longest, *first._shapes[layer]).requires_grad_()
            for layer in first._source.layers
        }
        values, inputs = _forward(batches, vectors, taps)
        outputs = torch.autograd.grad(values.sum(), list(taps.values()))
        parts = first._source.parts(*([each.detach().flatten(0, 1) for each in side] for side in (inputs, outputs)))
        return [
            [part.of(slice(site * longest, site * longest + len(batch.labels))) for part in parts]
            for site, batch in enumerate(batches)
        ]


def _forward(batches: Sequence[_Batch], vectors: Tensor, taps: dict[nn.Module, Tensor]) -> Pass:
    """Each site's loss on each record, and the input of each layer to whose output a tap was added."""
    bench = batches[0].bench
    names = [name for name, _ in bench.module.named_buffers()]
    own = list(zip(*(batch.bench.module.buffers() for batch in batches), strict=True))
    buffers = [torch.stack(each) for each in own]

    def one_site(vector: Tensor, kept: list[Tensor], inputs: Tensor, added: list[Tensor]) -> Pass:
        seen: dict[nn.Module, Tensor] = {}

        def note(tap: Tensor, layer: nn.Module, given: tuple[Tensor], output: Tensor) -> Tensor:
            seen[layer] = given[0]
            return output + tap

        hooks = [layer.register_forward_hook(partial(note, tap)) for layer, tap in zip(taps, added, strict=True)]
        state = dict(zip([*bench.names, *names], [*bench.views(vector), *kept], strict=True))
        try:
            return torch.func.functional_call(bench.module, state, inputs), [seen[layer] for layer in taps]
        finally:
            for hook in hooks:
                hook.remove()

    inputs = as_float(pad_sequence([batch.inputs for batch in batches], batch_first=True)).contiguous()
    labels = pad_sequence([batch.labels for batch in batches], batch_first=True)
    outputs, seen = torch.vmap(one_site)(vectors, buffers, inputs, list(taps.values()))
    for targets, values in zip(own, buffers, strict=True):
        torch._foreach_copy_(targets, values.unbind())
    return losses(outputs.flatten(0, 1), labels.flatten(0, 1), bench.network.spec).view(len(batches), -1), seen
