"""One run: its settings, its folders, and the coordinator and sites that a runtime hosts."""

import json
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import yaml

from ..client.attacker import Attacker
from ..client.scrutiny import Trust
from ..client.site import Site
from ..client.vault import Vault
from ..client.wiretap import Wiretap
from ..client.workshop import Workshops
from ..conf.schema import Section, Settings
from ..core.catalogue import Catalogue
from ..core.errors import SettingError, StateError
from ..core.files import write_atomically
from ..core.folders import RunFolder
from ..core.randomness import derive
from ..core.results import RoundMetrics
from ..data.records import Dataset
from ..ledger.manifest import Member, Terms
from ..ledger.patience import public_url
from ..ledger.signing import Signer, read_key, write_key
from ..ledger.writer import Ledger
from ..models.network import Network, pick_device
from ..server.coordinator import Coordinator
from ..server.evaluation import Evaluator, RootData
from ..strategies.signed import SignedStrategy
from ..strategies.transition import Transition
from .consortium import Consortium
from .forecast import Forecast, attack_options, simulated_policy

FORMAT = 1


class Saved(Section):
    """`settings.json` in the private folder: what `resume` starts from."""

    format: int = FORMAT
    settings: Settings
    directory: str
    """Where the run was started. Relative paths and the user's own parts are found from there."""


def public_config(settings: Settings) -> bytes:
    """`config.yaml`: the settings, without the paths of keys or the secret parts of URLs."""
    values = settings.model_dump(mode="json")
    ledger = values["ledger"]
    ledger |= {name: ledger[name] and public_url(ledger[name]) for name in ("rpc", "ipfs")}
    ledger |= {name: ledger[name] and "withheld" for name in ("key", "account")}
    return yaml.safe_dump({"format": FORMAT} | values, sort_keys=False, allow_unicode=True).encode()


def make_transition(terms: Terms, dataset: Dataset | None, catalogue: Catalogue) -> Transition:
    transition = Transition(terms, catalogue)
    if "root" in transition.aggregator.needs and dataset is not None and dataset.val is not None:
        transition.root = RootData(transition.network, dataset.val, terms.task.train)
    return transition


def simulated_terms(settings: Settings, consortium: Consortium, seed: bytes) -> Terms:
    """The keys of simulated sites all follow from one secret `seed`."""
    roster = (
        Member(name=name, address=Signer(derive(seed, name)).address, units=max(1, records.units))
        for name, (records, _) in consortium.sites.items()
    )
    return Terms(task=settings.task, spec=consortium.dataset.spec, roster=tuple(roster), keep=settings.ledger.keep)


@dataclass
class Run:
    """Everything is loaded when first needed, so a process that only hosts sites never builds a coordinator."""

    settings: Settings
    folder: RunFolder
    catalogue: Catalogue
    observe: Callable[[RoundMetrics], None] = lambda metrics: None

    @classmethod
    def saved(cls, folder: RunFolder) -> Saved:
        file = folder.coordinator / "settings.json"
        if not file.is_file():
            raise StateError(f"{folder.path} cannot be resumed: {file} is missing. It belongs beside the run folder.")
        try:
            if (version := json.loads(file.read_bytes())["format"]) != FORMAT:
                raise StateError(f"{file} has format {version}, and this Hedgerow reads {FORMAT}. Upgrade Hedgerow.")
            return Saved.model_validate_json(file.read_bytes())
        except ValueError, KeyError, TypeError:
            raise StateError(f"{file} is damaged. Restore it from a backup.") from None

    def save(self) -> None:
        saved = Saved(settings=self.settings, directory=str(Path.cwd()))
        write_atomically(self.folder.coordinator / "settings.json", saved.model_dump_json().encode(), private=True)

    def foresee(self) -> Forecast:
        """Check the settings against the data, without writing anything."""
        terms = simulated_terms(self.settings, self.consortium, secrets.token_bytes(32))
        return Forecast.of(make_transition(terms, self.dataset, self.catalogue))

    def prepare(self) -> None:
        """Make keys and accounts, unless that was done: after that, a missing one is an error."""
        folder, settings = self.folder, self.settings
        if not (done := folder.coordinator / "prepared").exists():
            if any(folder.ledger.iterdir()):
                raise StateError(f"{done} is missing, though the run has begun. Restore {folder.private}.")
            write_atomically(folder.config, public_config(settings))
            write_key(
                folder.coordinator / "key",
                read_key(Path(account)) if (account := settings.ledger.account) else None,
            )
            public = self.simulated and settings.privacy.name == "none"
            write_key(
                folder.coordinator / "secret",
                derive(str(settings.seed).encode(), "secret") if public else None,
            )
            self._prepare_sites()
            write_atomically(done, self.terms.digest.hex().encode(), private=True)
        if done.read_text() != self.terms.digest.hex():
            raise SettingError(f"The data are not those that {folder.path} was started with. Put those back to resume.")

    def _prepare_sites(self) -> None:
        write_key(self.folder.private / "sites.key")
        for name in self.consortium.sites:
            Vault(self.folder.site(name)).create()

    @property
    def simulated(self) -> bool:
        """Whether one person owns all the sites and their data."""
        return True

    @property
    def revocations(self) -> list[Path]:
        return [self.folder.revocations]

    @cached_property
    def consortium(self) -> Consortium:
        return Consortium.simulate(self.settings, self.catalogue)

    @cached_property
    def signer(self) -> Signer:
        return Signer(read_key(self.folder.coordinator / "key"))

    @cached_property
    def _site_seed(self) -> bytes:
        return read_key(self.folder.private / "sites.key")

    @cached_property
    def terms(self) -> Terms:
        return simulated_terms(self.settings, self.consortium, self._site_seed)

    @cached_property
    def dataset(self) -> Dataset | None:
        """The coordinator's own data, if it has any."""
        return self.consortium.dataset

    @cached_property
    def attackers(self) -> list[str]:
        return self.consortium.attackers

    @cached_property
    def coordinator(self) -> Coordinator:
        settings, folder, terms, dataset = self.settings, self.folder, self.terms, self.dataset
        ledger = Ledger(settings.ledger, folder.ledger, folder.journal, self.signer, terms.digest, settings.rounds)
        transition = make_transition(terms, dataset, self.catalogue)
        strategy = SignedStrategy(transition, ledger, read_key(folder.coordinator / "secret"))
        coordinator = Coordinator(
            strategy, folder, settings.deadline, self.revocations, attackers=self.attackers, observe=self.observe
        )
        if dataset is not None and (records := getattr(dataset, settings.data.split)) is not None:
            network = Network.build(terms.task, terms.spec, self.catalogue, pick_device(settings.device))
            coordinator.evaluator = Evaluator(network, records)
            attack = None if settings.attack.name == "none" else self.catalogue.find("attack", settings.attack.name)
            if (goal := getattr(attack, "goal", None)) and terms.spec.target == "class":
                coordinator.goal = Evaluator(network, goal(records, attack_options(settings, self.catalogue)))
        return coordinator

    @cached_property
    def _shared(self) -> tuple[Trust, Workshops]:
        key = self.settings.ledger.key
        roster = frozenset(member.address for member in self.terms.roster)
        trust = Trust(self.signer.address, roster, None if key is None else read_key(Path(key)))
        device, graphs = pick_device(self.settings.device), self.settings.cuda_graphs
        return trust, Workshops(self.catalogue, device, graphs=graphs, stacked=self.settings.stack > 1)

    def site(self, name: str, wiretap: Wiretap | None = None) -> Site:
        """A simulated site."""
        settings, attacker = self.settings, None
        if name in self.attackers:
            attack = settings.attack.model_copy(update={"count": len(self.attackers)})
            attacker = Attacker(name, attack, self.catalogue, settings.seed, wiretap)
        trust, workshops = self._shared
        signer, vault = Signer(derive(self._site_seed, name)), Vault(self.folder.site(name))
        records, held_out = self.consortium.sites[name]
        policy = simulated_policy(settings.task)
        return Site(
            name,
            signer,
            vault,
            self.terms.spec,
            records,
            held_out,
            trust,
            policy,
            workshops,
            attacker,
            wiretap,
        )
