"""`runtime=simulation`: Flower's simulation runtime, whose Ray workers take turns to serve the sites."""

import os
import threading
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, Any

import torch
from flwr.app import Context, Message
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from pydantic import Field

from ..client.app import client_app
from ..client.site import Site
from ..conf.schema import Positive
from ..core.catalogue import Catalogue
from ..core.errors import UnavailableError
from ..core.folders import RunFolder
from ..server.app import server_app
from .cluster import cluster, worker_resources
from .conclude import conclude
from .grid import PollingGrid
from .run import Run


@lru_cache(1)
def _sites(folder: Path) -> list[Callable[[], Site]]:
    """A worker's view of a run. All that a site remembers is on disk, so it does not matter which worker serves it."""
    saved = Run.saved(RunFolder(folder))
    os.chdir(saved.directory)
    torch.set_flush_denormal(True)
    run = Run(saved.settings, RunFolder(folder), Catalogue(Path(saved.directory)))
    return [lru_cache(1)(partial(run.site, name)) for name in run.consortium.sites]


def _site_of(folder_of: Callable[[Context], Path], context: Context) -> Site:
    return _sites(folder_of(context))[int(context.node_config["partition-id"])]()


def worker_app(folder_of: Callable[[Context], Path]) -> ClientApp:
    """The ClientApp of the simulated run in the folder that `folder_of` gives."""
    return client_app(partial(_site_of, folder_of), simulated=True)


class _Stoppable(PollingGrid):
    """Flower runs the ServerApp in a thread, and would leave it waiting out its deadline after the workers end."""

    def __init__(self, grid: Grid, stopped: threading.Event) -> None:
        super().__init__(grid.run)
        self._inner, self._stopped = grid, stopped

    @property
    def _grid(self) -> Grid:
        if self._stopped.is_set():
            raise InterruptedError
        return self._inner

    def get_node_ids(self) -> Iterable[int]:
        return self._grid.get_node_ids()

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        return self._grid.push_messages(messages)

    def replies_to(self, requests: set[str] | None) -> Iterable[Message]:
        return self._grid.pull_messages(requests)


def simulation(
    run: Run,
    *,
    address: str | None = None,
    cpus: Positive | None = None,
    gpus: Annotated[float, Field(ge=0)] | None = None,
    ray: dict[str, Any] | None = None,
) -> None:
    """`ray` holds further arguments of `ray.init`. A cluster that is joined must see this machine's files."""
    from flwr.simulation.run_simulation import _run_simulation
    from flwr.supercore.telemetry import EventType

    folder, sites = run.folder.path.resolve(), len(run.terms.roster)
    app, stopped, busy = ServerApp(), threading.Event(), threading.Lock()

    @app.main()
    def main(grid: Grid, context: Context) -> None:
        with busy:
            server_app(lambda _: run.coordinator, conclude)(_Stoppable(grid, stopped), context)

    with cluster(address, ray or {}) as machines:
        resources = worker_resources(machines, sites, cpus, 0 if run.settings.device == "cpu" else gpus)
        try:
            _run_simulation(
                sites,
                EventType.PYTHON_API_RUN_SIMULATION_LEAVE,
                worker_app(lambda _: folder),
                app,
                backend_config={"client_resources": dict(resources)},
            )
        finally:
            stopped.set()
            with busy:  # The run's lock must outlast its coordinator.
                pass
    if not run.folder.summary.exists():
        raise UnavailableError("Flower's simulation runtime stopped before the last round.")
