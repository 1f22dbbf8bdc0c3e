"""`runtime=local`: the coordinator and all sites in this process."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from ..client.app import client_app
from ..client.wiretap import Wiretap
from ..conf.schema import Count
from ..core.memory import keep_freed_memory
from ..core.randomness import derive
from ..models.network import pick_device
from ..server.app import server_app
from ..strategies.rules.base import Aggregate, as_measured
from .conclude import conclude
from .crews import Crews
from .grid import LocalGrid, server_context
from .run import Run

_FIRST_NODE = 100
_MOST_STREAMS = 16


def local(run: Run, *, workers: Count | None = None) -> None:
    """`workers` sites, or stacks of sites, train at once: by default one for each core, or for each CUDA stream."""
    keep_freed_memory()
    wiretap = _wiretap(run)
    sites = {name: run.site(name, wiretap) for name in run.consortium.sites}
    nodes = {node: {"site": name} for node, name in enumerate(sites, _FIRST_NODE)}
    last = {node for node, config in nodes.items() if wiretap and config["site"] in run.attackers}
    app = client_app(lambda context: sites[str(context.node_config["site"])], simulated=True)
    device = pick_device(run.settings.device)
    streams = device if run.settings.cuda_graphs and device.type == "cuda" else None
    with _crews(streams, workers, run.settings.stack) as crews:
        server_app(lambda _: run.coordinator, conclude)(LocalGrid(app, nodes, crews, last), server_context())


@contextmanager
def _crews(streams: torch.device | None, workers: int | None, stack: int) -> Iterator[Crews]:
    """Each site computes on one core, so its result does not depend on how many the machine has."""
    cores = torch.get_num_threads()

    def settle_in() -> None:
        torch.get_num_threads()  # torch sets a thread up on first use, which would undo the next line.
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        if streams:
            torch.cuda.set_stream(torch.cuda.Stream(streams))

    crews = Crews(workers or (_MOST_STREAMS if streams else cores), stack, settle_in)
    try:
        yield crews
    finally:
        crews.close()
        torch.set_num_threads(cores)


def _wiretap(run: Run) -> Wiretap | None:
    attack = run.settings.attack.name
    if not run.attackers or not getattr(run.catalogue.find("attack", attack), "omniscient", False):
        return None

    def rehearsal(sites: Sequence[str], updates: Tensor) -> Aggregate:
        strategy = run.coordinator.strategy
        number = strategy.last.manifest.round + 1
        f = strategy.transition.aggregator.round_f(len(sites), len(sites))
        guess = derive(str(run.settings.seed).encode(), "rehearsal", number)
        return strategy.transition(
            number, strategy.model, strategy.carried, sites, updates, f, guess, as_measured
        ).aggregate

    return Wiretap(rehearsal, lambda: [site for site in run.coordinator.strategy.asked() if site in run.attackers])
