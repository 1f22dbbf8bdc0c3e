"""The models that sites train on. Each thread has one, which all the sites that it serves take turns to use."""

import threading
from functools import cached_property, partial

import torch
from torch import Tensor, nn

from ..conf.schema import Spec, Task
from ..core.catalogue import Catalogue
from ..core.randomness import Stream
from ..core.replay import replayable
from ..models.bench import Bench, Gradient
from ..models.network import Network, seeded
from ..privacy.clipping import Clipper
from ..privacy.gradients import OnePass, checked_source
from .stacking import StackedRecords, stacked_gradient


class Workshop:
    """With `stacked`, a model of layers that are known to allow it shares its passes with the sites at its meeting."""

    def __init__(self, network: Network, *, graphs: bool = False, stacked: bool = False) -> None:
        self.network = network
        self.bench = Bench(network, graphs=graphs)
        self._stacked = stacked and replayable(self.bench.module)

    def gradient(self, inputs: Tensor, labels: Tensor) -> Gradient:
        """For an honest site. Attackers wait for each other, so they use the bench's and never join a stack."""
        return stacked_gradient(self.bench, inputs, labels) if self._stacked else self.bench.gradient(inputs, labels)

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
        gradients = (
            StackedRecords(bench, source)
            if self._stacked and isinstance(source, OnePass)
            else lambda inputs, labels: source(partial(bench.losses, inputs, labels))
        )
        return Clipper(gradients, bench.sizes, bench.example[0], static=bench.replayable)


class Workshops:
    def __init__(
        self, catalogue: Catalogue, device: torch.device, *, graphs: bool = False, stacked: bool = False
    ) -> None:
        self.catalogue, self.device = catalogue, device
        self._workshop = partial(Workshop, graphs=graphs, stacked=stacked)
        self._local = threading.local()

    def get(self, task: Task, spec: Spec) -> Workshop:
        if getattr(self._local, "task", None) != (task, spec):
            self._local.workshop = self._workshop(Network.build(task, spec, self.catalogue, self.device))
            self._local.task = task, spec
        workshop: Workshop = self._local.workshop
        return workshop
