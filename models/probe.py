"""What models do on inputs that no site has seen."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..core.layout import State
from .bench import Bench
from .network import as_float, seeded


@dataclass(frozen=True)
class Responses:
    """One row for each model: the parent first, then the parent moved by each update."""

    features: Tensor | None
    """What enters the last linear layer. None if nothing is trained before that layer."""
    logits: Tensor


class Probe:
    """Runs the parent model, and each site's, on dummy inputs."""

    def __init__(self, bench: Bench, parent: State) -> None:
        self._bench = bench
        self._parent = parent
        self.shape = tuple(bench.example.shape[1:])

    def __call__(self, updates: Tensor, dummies: Tensor, *, batch_statistics: bool = False) -> Responses:
        """With `batch_statistics`, the sites' BatchNorm layers ignore their buffers."""
        bench = self._bench
        owners = [layer for layer in bench.module.modules() if next(layer.parameters(False), None) is not None]
        heads = [layer for layer in owners[1:] if isinstance(layer, nn.Linear)][-1:]
        norms = [layer for layer in bench.module.modules() if isinstance(layer, nn.modules.batchnorm._BatchNorm)]
        inputs = as_float(dummies.to(bench.network.device))
        features: dict[int, Tensor] = {}
        logits: list[Tensor] = []
        hooks = [
            head.register_forward_pre_hook(lambda _, given: features.update({len(logits): given[0].flatten(1)}))
            for head in heads
        ]
        bench.module.eval()
        try:
            with torch.no_grad(), seeded(0):
                for update in [None, *updates]:
                    bench.load(self._parent, update)
                    logits.append(bench.module(inputs))
                    for norm in norms:
                        norm.train(batch_statistics)
        finally:
            bench.module.train()
            for hook in hooks:
                hook.remove()
        return Responses(torch.stack([*features.values()]).cpu() if features else None, torch.stack(logits).cpu())
