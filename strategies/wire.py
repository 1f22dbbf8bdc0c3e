"""The messages between the coordinator and a site: JSON, and safetensors bytes that are never unpickled."""

from dataclasses import dataclass
from typing import Annotated

from flwr.app import Array, ArrayRecord, ConfigRecord, RecordDict
from pydantic import Field, ValidationError

from ..conf.schema import Name, Section
from ..core.errors import RefusedError
from ..ledger.manifest import Address, Cid, Hex
from ..ledger.signing import Domain

HELLO, TRAIN, FINISH = "query.hello", "train", "query.finish"
_MOST_JSON = 20_000_000


class Greeting(Section):
    chain_id: Annotated[int, Field(ge=1, lt=2**63)]
    contract: Address

    @property
    def domain(self) -> Domain:
        return Domain(self.chain_id, self.contract)


class Introduction(Section):
    site: Name
    signature: Hex


class Links(Greeting):
    """The chain from a head that the site has seen to the present one, which the coordinator signs."""

    first: Annotated[int, Field(ge=0, lt=2**32)]
    base: Hex
    """The head before round `first`."""
    entries: Annotated[tuple[tuple[Cid, Cid], ...], Field(min_length=1)]
    signature: Hex

    @property
    def last(self) -> int:
        return self.first + len(self.entries) - 1


class Claim(Section):
    """What a site signs about its update; or, with no signature, why it declines."""

    round: Annotated[int, Field(ge=0, lt=2**32)] = 0
    epsilon: Annotated[float, Field(ge=0, le=1e30)] | None = None
    signature: Hex | None = None
    declined: Annotated[str, Field(max_length=200)] | None = None


@dataclass(frozen=True)
class Request:
    links: Links
    terms: bytes
    manifests: list[bytes]
    """Of each round since `links.first` in which the site was asked, and of the last round."""
    model: bytes

    def content(self) -> RecordDict:
        content = pack(self.links, self.model)
        content["documents"] = ConfigRecord({"terms": self.terms, "manifests": self.manifests})
        return content

    @classmethod
    def read(cls, content: RecordDict) -> Request:
        documents = content.config_records.get("documents", ConfigRecord())
        terms, listed = documents.get("terms"), documents.get("manifests")
        manifests = [item for item in listed if isinstance(item, bytes)] if isinstance(listed, list) else []
        if not isinstance(terms, bytes) or not manifests:
            raise RefusedError("the request lacks the terms or the manifests")
        return cls(header(content, Links), terms, manifests, payload(content))


def blob(data: bytes) -> ArrayRecord:
    return ArrayRecord({"safetensors": Array("uint8", (len(data),), "safetensors", data)})


def pack(fields: Section, data: bytes | None = None) -> RecordDict:
    content = RecordDict({"header": ConfigRecord({"json": fields.model_dump_json()})})
    if data is not None:
        content["payload"] = blob(data)
    return content


def header[S: Section](content: RecordDict, kind: type[S]) -> S:
    record = content.get("header")
    text = record.get("json") if isinstance(record, ConfigRecord) else None
    if not isinstance(text, str) or len(text) > _MOST_JSON:
        raise RefusedError("the message has no header")
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        raise RefusedError(f"the message's header is malformed ({error.errors()[0]['type']})") from None


def payload(content: RecordDict) -> bytes:
    record = content.get("payload")
    if not isinstance(record, ArrayRecord) or list(record) != ["safetensors"]:
        raise RefusedError("the message holds no tensors")
    return record["safetensors"].data
