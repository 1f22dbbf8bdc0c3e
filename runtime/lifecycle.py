"""Start and resume runs. This is the Python API behind `hedgerow run` and `hedgerow resume`."""

import errno
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..conf.schema import Settings
from ..core.catalogue import Catalogue
from ..core.errors import UnavailableError
from ..core.files import locked, remove_partial
from ..core.folders import RunFolder
from ..core.results import RoundMetrics, Summary, read_summary
from ..ledger.signing import read_key
from ..ledger.writer import connect
from .cluster import require_ray
from .configure import configure
from .consortium import Consortium
from .forecast import Forecast, check_parts
from .run import Run


@dataclass(frozen=True)
class Observer:
    """Told of a run as it goes."""

    begun: Callable[[Settings, RunFolder, list[str]], None] = lambda settings, folder, warnings: None
    round: Callable[[RoundMetrics], None] = lambda metrics: None


UNOBSERVED = Observer()


def foresee(settings: Settings, catalogue: Catalogue) -> tuple[Consortium, Forecast]:
    """Check everything that can be checked without writing or training."""
    check_parts(settings, catalogue)
    imagined = Run(settings, RunFolder(Path()), catalogue)
    return imagined.consortium, imagined.foresee()


def _assemble(settings: Settings, folder: RunFolder, catalogue: Catalogue, observer: Observer) -> Run:
    if settings.runtime.name == "simulation":
        require_ray()
    if settings.runtime.name != "deployment":
        return Run(settings, folder, catalogue, observer.round)
    from .deployment.hosting import DeployedRun

    return DeployedRun(settings, folder, catalogue, observer.round)


def new_folder(settings: Settings) -> RunFolder:
    name = f"runs/{time.strftime('%Y-%m-%d-%H%M%S')}-{secrets.token_hex(2)}"
    folder = RunFolder(Path(settings.out or name).expanduser())
    folder.require_unused()
    return folder


def run(
    overrides: Sequence[str] = (), observer: Observer = UNOBSERVED, host: Callable[[Run], None] | None = None
) -> Summary:
    """Train with these Hydra overrides. Parts under ./conf are available beside the built-in ones.

    `host` stands in for the runtime, where someone else has started one.
    """
    catalogue = Catalogue(Path.cwd())
    settings = configure(overrides, catalogue)
    folder = new_folder(settings)
    check_parts(settings, catalogue)
    started = _assemble(settings, folder, catalogue, observer)
    settings, forecast = started.settings, started.foresee()
    forecast.require_disk(folder.path)
    for key in filter(None, (settings.ledger.key, settings.ledger.account)):
        read_key(Path(key))
    connect(settings.ledger, folder.ledger, f"0x{0:040}")
    folder.create()
    with locked(folder.private), resumably(folder):
        started.save()
        observer.begun(settings, folder, forecast.warnings)
        return _host(started, host)


def resume(path: Path, observer: Observer = UNOBSERVED) -> Summary:
    """Continue from the last round that the contract holds. A finished run is left as it is."""
    folder = RunFolder(path.resolve())
    if folder.summary.exists():
        return read_summary(folder.summary)
    saved = Run.saved(folder)
    directory = Path(saved.directory) if Path(saved.directory).is_dir() else Path.cwd()
    with locked(folder.private), chdir(directory), resumably(RunFolder(path)):
        remove_partial(folder.path)
        observer.begun(saved.settings, RunFolder(path), [])
        return _host(_assemble(saved.settings, folder, Catalogue(directory), observer))


def _host(started: Run, host: Callable[[Run], None] | None = None) -> Summary:
    runtime = started.settings.runtime
    started.prepare()
    (host or started.catalogue.bind("runtime", runtime.name, runtime.options))(started)
    return read_summary(started.folder.summary)


@contextmanager
def resumably(folder: RunFolder) -> Iterator[None]:
    """Add the way forward to whatever stops a run from outside."""
    remedy = f"Nothing is lost: continue with `hedgerow resume {folder.path}`."
    try:
        yield
    except UnavailableError as error:
        raise UnavailableError(f"{error} {remedy}") from None
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"Stopped. {remedy}") from None
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise UnavailableError(f"The disk is full. Free some space. {remedy}") from None
