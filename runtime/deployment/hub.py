"""The coordinator's folder: its keys, its certificates and the cards of its sites."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ...conf.schema import Ledger, Spec
from ...core.catalogue import Catalogue, suggest
from ...core.errors import SettingError
from ...core.files import write_atomically
from ...ledger.manifest import Member
from ...ledger.signing import Signer, read_key, write_key
from .credentials import certify, wrap
from .documents import Card, Charter, HubFile, Seat

INTERNAL_NAME = "superlink"
"""The name under which the gateway checks the SuperLink's certificate, since nginx matches no IP address."""


@dataclass(frozen=True)
class Hub:
    path: Path

    @property
    def file(self) -> Path:
        return self.path / "consortium.yaml"

    @property
    def tls(self) -> Path:
        """All that the SuperLink and the gateway need."""
        return self.path / "tls"

    @property
    def charter(self) -> Path:
        return self.path / "charter.yaml"

    @property
    def key(self) -> Path:
        """Encrypts the artifacts. Sites and auditors have it too."""
        return self.path / "consortium.key"

    @property
    def account(self) -> Path:
        return self.path / "coordinator.key"

    @property
    def revocations(self) -> Path:
        return self.path / "revoked"

    @cached_property
    def settings(self) -> HubFile:
        if not self.file.is_file():
            raise SettingError(f"{self.path} is not a consortium. Make one with `hedgerow consortium init`.")
        return HubFile.read(self.file)

    def create(self, settings: HubFile) -> None:
        if self.file.exists():
            raise SettingError(f"{self.path} is a consortium already. To change an address, edit {self.file}.")
        self.path.mkdir(parents=True, exist_ok=True, mode=0o700)
        write_key(self.key)
        write_key(self.account)
        settings.write(self.file)
        self.renew()

    def renew(self) -> None:
        """A fresh server certificate for the present addresses. Sites pin the authority, so they need do nothing."""
        hosts = (address.rpartition(":")[0] for address in (self.settings.address, self.settings.superlink))
        certify(self.tls, self.path / "authority.key", [INTERNAL_NAME, *hosts])

    def ledger(self, chosen: Ledger) -> Ledger:
        """`chosen`, on the consortium's chain and store, and under its keys."""
        fixed = {"name": "ganache", "rpc": self.settings.rpc, "ipfs": self.settings.ipfs}
        return chosen.model_copy(update=fixed | {"key": str(self.key), "account": str(self.account)})

    def overrides(self, own: Sequence[str], catalogue: Catalogue) -> list[str]:
        """`own`, for a run of this consortium. The sites' kind of data chooses the default model."""
        sources = {card.source for card in self.cards().values()} & catalogue.files("data").keys()
        data = [f"data={name}" for name in sources if len(sources) == 1 and not any(t[:5] == "data=" for t in own)]
        return [*data, "runtime=deployment", f"runtime.consortium={self.path}", *own]

    def _all_cards(self) -> dict[str, Card]:
        cards = map(Card.read, (self.path / "sites").glob("*.yaml"))
        return {card.member.name: card for card in sorted(cards, key=lambda card: card.member.name)}

    def cards(self) -> dict[str, Card]:
        """The sites that are enrolled and not revoked, in the order of their names."""
        return {name: card for name, card in self._all_cards().items() if not (self.revocations / name).exists()}

    def roster(self) -> tuple[tuple[Member, ...], Spec]:
        """The sites of the next run, and the description of the data on which they agree."""
        if not (cards := list(self.cards().values())):
            raise SettingError(f"{self.path} has no sites. Add them with `hedgerow consortium enrol`.")
        for card in cards:
            if card.spec != cards[0].spec:
                raise SettingError(
                    f"{cards[0].member.name} and {card.member.name} describe their data differently. All sites "
                    "need the same schema: correct it, run `hedgerow site init` again and enrol the new card."
                )
        return tuple(card.member for card in cards), cards[0].spec

    def enrol(self, cards: Sequence[Card]) -> Charter:
        """Add all of these sites or none, and issue the charter anew."""
        address, known = self.settings.address, self._all_cards()
        for card in cards:
            self._check(card, known)
            known[card.member.name] = card
        for card in cards:
            card.write(self.path / "sites" / f"{card.member.name}.yaml")
        key = read_key(self.key)
        charter = Charter(
            address=address,
            authority=(self.tls / "ca.pem").read_text(),
            coordinator=Signer(read_key(self.account)).address,
            roster={
                name: Seat(address=card.member.address, key=wrap(key, card.node_key))
                for name, card in self.cards().items()
            },
        )
        charter.write(self.charter)
        return charter

    def _check(self, card: Card, known: dict[str, Card]) -> None:
        name = card.member.name
        if (self.revocations / name).exists():
            raise SettingError(f"{name} was revoked. It can return under a new name, with new keys.")
        for other in known.values():
            same = other.member.address == card.member.address, other.node_key == card.node_key
            if other.member.name == name and not all(same):
                raise SettingError(f"Another site is enrolled as {name}. Ask this one to choose another name.")
            if other.member.name != name and any(same):
                raise SettingError(f"{name} has the keys of {other.member.name}. Each site must make its own.")

    def revoke(self, name: str) -> None:
        if name not in (known := self._all_cards()):
            remedy = suggest(name, known) if known else "It has no sites."
            raise SettingError(f"{name} is not enrolled in {self.path}. {remedy}")
        write_atomically(self.revocations / name, b"")
