"""The models that sites train on. Each thread has one, which all the sites that it serves take turns to use."""

import threading
from functools import cached_property

import torch
from torch import Tensor, nn

from ..conf.schema import Spec, Task
from ..core.catalogue import Catalogue
from ..core.randomness import Stream
from ..models.bench import Bench
from ..models.network import Network, seeded
from ..privacy.clipping import Clipper
from ..privacy.gradients import checked_source


class Workshop:
    def __init__(self, network: Network, *, graphs: bool = False) -> None:
        self.network = network
        self.bench = Bench(network, graphs=graphs)

    @cached_property
    def clipper(self) -> Clipper:
        """Raises `SettingError`, naming the layer, if record-level DP cannot cover the model."""
        bench, stream = self.bench, Stream.public(0, "check")
        direction = stream.normal(len(self.network.spec.outputs)).to(self.network.device)

        def losses(module: nn.Module, rows: slice) -> Tensor:
            values: Tensor = module(bench.example[rows].clone()) @ direction
            return values

        weights = bench.vector.clone()
        bench.vector += 0.01 * stream.normal(len(weights)).to(weights)
        try:
            with seeded(0):
                source = checked_source(bench.module, losses)
        finally:
            bench.vector.copy_(weights)
        return Clipper(source, bench.losses, bench.sizes, bench.example[0], static=bench.replayable)


class Workshops:
    def __init__(self, catalogue: Catalogue, device: torch.device, *, graphs: bool = False) -> None:
        self.catalogue, self.device, self._graphs = catalogue, device, graphs
        self._local = threading.local()

    def get(self, task: Task, spec: Spec) -> Workshop:
        if getattr(self._local, "task", None) != (task, spec):
            self._local.workshop = Workshop(Network.build(task, spec, self.catalogue, self.device), graphs=self._graphs)
            self._local.task = task, spec
        workshop: Workshop = self._local.workshop
        return workshop
