"""`runtime=deployment`: the coordinator's ServerApp, for sites that are elsewhere."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ...core.errors import SettingError, UnavailableError
from ...core.files import locked, write_atomically
from ...data.records import Dataset
from ...ledger.manifest import Terms
from ...ledger.patience import patiently
from ...server.app import server_app
from ..conclude import conclude
from ..consortium import load_dataset
from ..forecast import Forecast
from ..grid import server_context
from ..run import Run, make_transition
from .hub import Hub
from .link import LINK_ERRORS, SuperLink
from .transport import cause

log = logging.getLogger(__name__)
_LOSSES_A_ROUND = 5


def superlink_of(hub: Hub) -> SuperLink:
    return SuperLink(hub.settings.superlink, (hub.tls / "ca.pem").read_bytes())


def admit(hub: Hub, link: SuperLink) -> list[str]:
    """Make the SuperLink's nodes the hub's sites. Gives the names of those that are online."""
    names = {card.node_key: name for name, card in hub.cards().items()}
    return sorted(names[key] for key in link.admit(names))


@dataclass
class DeployedRun(Run):
    """Its roster is the hub's at the start. Whatever the settings say, its ledger is the hub's, and encrypted."""

    def __post_init__(self) -> None:
        if (folder := self.settings.runtime.options.get("consortium")) is None:
            raise SettingError("runtime=deployment needs a consortium. Use `hedgerow consortium run FOLDER`.")
        self.hub = Hub(Path(str(folder)).expanduser())
        self.settings = self.settings.model_copy(update={"ledger": self.hub.ledger(self.settings.ledger)})

    @property
    def simulated(self) -> bool:
        return self.hub.settings.simulated

    @property
    def revocations(self) -> list[Path]:
        return [self.folder.revocations, self.hub.revocations]

    def foresee(self) -> Forecast:
        terms, settings = self._present_terms(), self.settings
        if settings.attack.name != "none" and not self.simulated:
            raise SettingError(
                f"attack={settings.attack.name} is not the coordinator's to choose. A site that agrees to play the "
                "attacker says so in its own file."
            )
        if self.dataset is not None and self.dataset.spec != terms.spec:
            raise SettingError(f"data={settings.data.name} does not have the sites' schema. Use the one they use.")
        forecast = Forecast.of(make_transition(terms, self.dataset, self.catalogue))
        patiently(lambda: admit(self.hub, superlink_of(self.hub)), settings.ledger.patience if self.simulated else 0)
        self.terms = terms
        return forecast

    def _present_terms(self) -> Terms:
        roster, spec = self.hub.roster()
        if self.settings.sites not in (None, len(roster)):
            raise SettingError(f"sites={self.settings.sites}, but {len(roster)} sites are enrolled. Leave sites out.")
        return Terms(task=self.settings.task, spec=spec, roster=roster, keep=self.settings.ledger.keep)

    def save(self) -> None:
        write_atomically(self.folder.coordinator / "terms.json", self.terms.encode(), private=True)
        super().save()

    def _prepare_sites(self) -> None:
        """Each has prepared itself."""

    @cached_property
    def terms(self) -> Terms:
        return Terms.decode((self.folder.coordinator / "terms.json").read_bytes())

    @cached_property
    def dataset(self) -> Dataset | None:
        if self.simulated:
            return self.consortium.dataset
        if not self.settings.runtime.options.get("evaluate"):
            return None
        own = load_dataset(self.settings, self.catalogue)
        return own if own.test is not None or isinstance(own.train, Mapping) else replace(own, test=own.train)

    @cached_property
    def attackers(self) -> list[str]:
        return self.consortium.attackers if self.simulated else []


def deployment(run: DeployedRun, *, consortium: str | None = None, evaluate: bool = False) -> None:
    """If the SuperLink is lost, go on from the last recorded round once it is back. `run` has read the options."""
    link, app, losses = superlink_of(run.hub), server_app(lambda _: run.coordinator, conclude), []

    def connect() -> str:
        admit(run.hub, link)
        return link.start_run()

    with locked(run.hub.path):
        strategy = run.coordinator.strategy
        while True:
            try:
                with link.grid(patiently(connect, run.settings.ledger.patience)) as grid:
                    app(grid, server_context())
                return
            except LINK_ERRORS as error:
                losses.append(strategy.last.manifest.round)
                if losses.count(losses[-1]) == _LOSSES_A_ROUND:
                    raise UnavailableError(f"The SuperLink keeps failing ({cause(error)}). See its log.") from None
                log.warning("The SuperLink failed (%s). Connecting again.", cause(error))
