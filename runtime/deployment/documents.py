"""The files that people write or exchange to form a consortium. None of them holds a secret in the clear."""

import hashlib
from pathlib import Path
from typing import Annotated, Literal, Self

import yaml
from pydantic import AfterValidator, Field, ValidationError, model_validator

from ...conf.schema import Attack, Count, Data, Name, Section, Spec
from ...core.errors import SettingError
from ...core.files import write_atomically
from ...ledger.manifest import Address, Member
from ...privacy.account import Policy
from ..configure import problems
from .credentials import public_key, public_text


def _with_port(address: str) -> str:
    if not 0 < int(address.rpartition(":")[2]) < 2**16:
        raise ValueError("the port must be from 1 to 65535")
    return address


HostPort = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9.-]*:\d{1,5}$"), AfterValidator(_with_port)]
Url = Annotated[str, Field(pattern=r"^https?://[A-Za-z0-9._~:@/%=?&+-]+$")]
NodeKey = Annotated[str, AfterValidator(lambda text: public_text(public_key(text)))]


class Paper(Section):
    """A versioned YAML file."""

    format: Literal[1] = 1

    @classmethod
    def of(cls, values: object, origin: object) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            lines = [
                line if problem["loc"] else problem["msg"].removeprefix("Value error, ")
                for line, problem in zip(problems(error, cls), error.errors(), strict=True)
            ]
            raise SettingError("\n".join(f"{origin}: {line}" for line in lines)) from None

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.of(yaml.safe_load(path.read_bytes()), path)
        except OSError as error:
            raise SettingError(f"{path} cannot be read: {error.strerror}. Check the name.") from None
        except yaml.YAMLError as error:
            raise SettingError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None

    def write(self, path: Path) -> None:
        values = self.model_dump(mode="json", exclude_none=True)
        write_atomically(path, yaml.safe_dump(values, sort_keys=False, allow_unicode=True).encode())

    @property
    def fingerprint(self) -> str:
        """For two people to compare over a channel that they trust."""
        digest = hashlib.sha256(self.model_dump_json().encode()).hexdigest()
        return "-".join(digest[start : start + 4] for start in range(0, 32, 4))


class HubFile(Paper):
    """`consortium.yaml`: where the coordinator's services are."""

    address: HostPort
    """The gateway, as sites reach it."""
    listen: HostPort
    superlink: HostPort = "127.0.0.1:9092"
    rpc: Url = "http://127.0.0.1:8545"
    ipfs: Url = "http://127.0.0.1:5001"
    simulated: bool = False
    """Whether the sites hold shares of a data set that the coordinator has too, as in the compose stack."""


class SiteFile(Paper):
    """`site.yaml`: all that a hospital decides. Paths are relative to the file."""

    name: Name
    data: Data | None = None
    share: str | None = None
    """Instead of `data`: records that the compose stack has dealt to this site."""
    dataset: Name = "main"
    """The name of the privacy account. Data about the same people must always go by the same name."""
    policy: Policy = Policy()
    state: str = "state"
    units: Count | None = None
    """The number of records or patients to declare in public. By default, the true one."""
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    rpc: Url | None = None
    """The site's own node of the chain. By default it reads the chain through the coordinator's gateway."""
    attack: Attack | None = None
    attack_seed: Annotated[int, Field(ge=0)] = 0

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.data is None) == (self.share is None):
            raise ValueError("it must name the site's data once, as in `data: {name: table, path: ..., schema: ...}`.")
        return self


class Card(Paper):
    """The public half of a site."""

    member: Member
    node_key: NodeKey
    source: Name
    spec: Spec


class Seat(Section):
    address: Address
    key: tuple[str, str]
    """The consortium's key, wrapped for this site."""


class Charter(Paper):
    """What each site pins: where the coordinator is, who it is, and who else takes part."""

    address: HostPort
    authority: str
    coordinator: Address
    roster: dict[Name, Seat]
