"""The Flower ServerApp, the same on every runtime."""

from collections.abc import Callable

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from ..core.results import Summary
from .coordinator import Coordinator


def server_app(
    coordinator_of: Callable[[Context], Coordinator], conclude: Callable[[Coordinator, Summary], None]
) -> ServerApp:
    """The app that takes `coordinator_of(context)` through its remaining rounds, then calls `conclude`."""
    app = ServerApp()

    @app.main()
    def main(grid: Grid, context: Context) -> None:
        coordinator = coordinator_of(context)
        conclude(coordinator, coordinator.run(grid))

    return app
