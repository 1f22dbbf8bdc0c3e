"""The apps that pyproject.toml names, for `flwr run .` on a simulation that Flower itself has started."""

import shlex
import time
from pathlib import Path

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from ..core.errors import SettingError
from ..server.app import server_app
from . import lifecycle
from .conclude import conclude
from .run import Run
from .simulation import worker_app

_REGISTRATION_SECONDS = 1


def _overrides(context: Context) -> list[str]:
    return shlex.split(str(context.run_config["overrides"]))


def _folder(context: Context) -> Path:
    given = [text.removeprefix("out=") for text in _overrides(context) if text.startswith("out=")]
    return _STARTED_IN / Path(given[-1] if given else f"runs/flower-{context.run_id}").expanduser()


def _count_nodes(grid: Grid) -> int:
    """Flower registers the nodes while the ServerApp is already running."""
    count = 0
    while count != (count := len(list(grid.get_node_ids()))) or not count:
        time.sleep(_REGISTRATION_SECONDS)
    return count


_STARTED_IN = Path.cwd()
server = ServerApp()
client = worker_app(_folder)


@server.main()
def _main(grid: Grid, context: Context) -> None:
    nodes, folder = _count_nodes(grid), _folder(context)

    def host(run: Run) -> None:
        if len(run.terms.roster) != nodes:
            raise SettingError(f"The run has {len(run.terms.roster)} sites, and Flower started {nodes} SuperNodes.")
        server_app(lambda _: run.coordinator, conclude)(grid, context)

    summary = lifecycle.run([f"sites={nodes}", *_overrides(context), "runtime=simulation", f"out={folder}"], host=host)
    print(f"Finished {summary.rounds} rounds in {folder}")
