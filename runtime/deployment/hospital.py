"""A site on its own machine: its file, its keys, and the `Site` that follows from them and from nothing else."""

import logging
from collections.abc import Mapping
from contextlib import chdir
from functools import cached_property
from pathlib import Path
from typing import NoReturn

import torch
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey

from ...client.app import client_app
from ...client.attacker import Attacker
from ...client.scrutiny import Progress, Trust
from ...client.site import Site
from ...client.vault import Vault
from ...client.workshop import Workshops
from ...conf.schema import Spec
from ...core.catalogue import Catalogue
from ...core.errors import DataError, SettingError
from ...core.files import locked, write_atomically
from ...data.holdout import hold_out
from ...data.records import Dataset, Records
from ...ledger.manifest import Member
from ...ledger.signing import Signer, read_key, write_key
from ...models.network import pick_device
from ...privacy.account import Account
from .chain import ChainReader
from .credentials import private_key, public_text, unwrap
from .documents import Card, Charter, SiteFile
from .node import SuperNode
from .shares import read_share

log = logging.getLogger(__name__)


class Hospital:
    def __init__(self, file: Path) -> None:
        self.file, self.settings = file, SiteFile.read(file)
        self.home = file.resolve().parent
        self.state = self.home / Path(self.settings.state).expanduser()
        self.catalogue = Catalogue(self.home)
        self.vault = Vault(self.state / "accounts" / self.settings.dataset)
        self.card = self.home / f"{self.settings.name}.card.yaml"
        self.authority = self.state / "ca.pem"

    def create(self) -> Card:
        """Make whichever of the keys and the account do not exist yet, and write the card."""
        settings, new = self.settings, not (self.state / "holdout.key").exists()
        if new:
            self.state.mkdir(parents=True, exist_ok=True, mode=0o700)
            write_key(self.state / "signing.key")
            private_key(self.state / "node.key", create=True)
            write_key(self.state / "holdout.key")
        spec = self.data[0]
        if not self.vault.folder.exists():
            self.vault.create()
        card = Card(
            member=self.member(),
            node_key=public_text(self.node_key.public_key()),
            source=settings.data.name if settings.data else "share",
            spec=spec,
        )
        card.write(self.card)
        return card

    def member(self) -> Member:
        units = self.settings.units or self.data[1].units or 1
        return Member(name=self.settings.name, address=self.signer.address, units=units)

    def join(self, charter: Charter) -> None:
        """Pin the coordinator and the roster."""
        self._consortium_key(charter)
        write_atomically(self.authority, charter.authority.encode())
        charter.write(self.state / "charter.yaml")

    def _made(self, name: str) -> Path:
        if not self.state.is_dir():
            raise SettingError(f"{self.state} does not exist. For a new site, run `hedgerow site init {self.file}`.")
        return self.state / name

    @cached_property
    def signer(self) -> Signer:
        return Signer(read_key(self._made("signing.key")))

    @cached_property
    def node_key(self) -> EllipticCurvePrivateKey:
        return private_key(self._made("node.key"))

    @cached_property
    def charter(self) -> Charter:
        if not (path := self._made("charter.yaml")).exists():
            raise SettingError(f"The site has joined no consortium. Run `hedgerow site join {self.file} CHARTER`.")
        return Charter.read(path)

    def _consortium_key(self, charter: Charter) -> bytes:
        seat = charter.roster.get(self.settings.name)
        if seat is None or seat.address != self.signer.address:
            raise SettingError(f"The charter does not list this site. Ask the coordinator to enrol {self.card.name}.")
        return unwrap(seat.key, self.node_key)

    @cached_property
    def data(self) -> tuple[Spec, Records, Records]:
        """The description of the site's data, its training records and its held-out records."""
        if (source := self.settings.data) is None:
            return read_share(self.home / str(self.settings.share))
        with chdir(self.home):
            dataset = self.catalogue.bind("data", source.name, source.options)()
        if not isinstance(dataset, Dataset):
            raise SettingError(f"data={source.name} gave a {type(dataset).__name__}. Return a Dataset.")
        records = dataset.train.get(self.settings.name) if isinstance(dataset.train, Mapping) else dataset.train
        if not records:
            raise DataError(f"The data that {self.file} names hold no records of {self.settings.name}. Check them.")
        return dataset.spec, *hold_out(records, source.holdout, read_key(self._made("holdout.key")))

    def account(self) -> Account:
        if not self._made("accounts").joinpath(self.settings.dataset).exists():
            raise SettingError(
                f"dataset: {self.settings.dataset} has no privacy account in {self.state}. If these data have never "
                f"been used, open one with `hedgerow site init {self.file}`. Otherwise restore it from a backup."
            )
        with self.vault.transaction() as documents:
            return documents.account()

    def spending(self) -> str:
        policy, spent = self.settings.policy, self.account().spent(self.settings.policy.delta)
        limit = "the policy sets no limit" if policy.unit == "none" else f"the policy allows {policy.epsilon:g}"
        return f"{self.settings.dataset} has spent ε = {spent:.3f} at δ = {policy.delta:g}; {limit}"

    def runs(self) -> dict[str, Progress]:
        """The site's place in each run that has cost privacy or that it has seen finish."""
        names = {*self.account().runs, *(path.name for path in self.vault.folder.glob("runs/*"))}
        with self.vault.transaction() as documents:
            stored = {name: documents.get(f"{name}/progress") for name in sorted(names)}
        return {name: Progress.model_validate_json(data) for name, data in stored.items() if data}

    def node(self) -> SuperNode:
        return SuperNode(self.charter.address, self.charter.authority.encode(), self.node_key, self.state)

    def serve(self) -> NoReturn:
        site = self.site()
        log.info("%s: %s.", site.name, self.spending())
        if self.settings.attack:
            log.warning("This site plays an attacker, as %s tells it to. Its data get no privacy.", self.file)
        torch.set_flush_denormal(True)
        with locked(self.state):
            self.node().serve(client_app(lambda _: site))

    @cached_property
    def chain(self) -> ChainReader:
        if self.settings.rpc:
            return ChainReader(self.settings.rpc)
        return ChainReader(f"https://{self.charter.address}/chain", self.authority)

    def site(self) -> Site:
        settings, charter = self.settings, self.charter
        self.account()
        roster = frozenset(seat.address for seat in charter.roster.values())
        trust = Trust(charter.coordinator, roster, self._consortium_key(charter), self.chain)
        workshops = Workshops(self.catalogue, pick_device(settings.device))
        attacker = None
        if settings.attack:
            if getattr(self.catalogue.find("attack", settings.attack.name), "omniscient", False):
                raise SettingError(f"attack={settings.attack.name} must see honest updates. Choose another attack.")
            attacker = Attacker(settings.name, settings.attack, self.catalogue, settings.attack_seed)
        return Site(settings.name, self.signer, self.vault, *self.data, trust, settings.policy, workshops, attacker)
