"""The record's documents, format 1. Each has exactly one byte form."""

import base64
import hashlib
import json
from collections.abc import Collection
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
import torch
from pydantic import Field, JsonValue, ValidationError, model_validator
from torch import Tensor

from ..conf.schema import Count, Name, Section, Spec, Task
from ..core.errors import RecordError
from ..core.randomness import Stream, derive
from .cid import PATTERN

FORMAT = 1
Cid = Annotated[str, Field(pattern=PATTERN)]
Address = Annotated[str, Field(pattern=r"^0x[0-9a-f]{40}$")]
Hex = Annotated[str, Field(pattern=r"^([0-9a-f]{2})*$", max_length=130)]
Keep = Literal["all", "models", "final"]
Status = Literal["used", "down-weighted", "outlier", "refused", "declined", "silent"]
ADMITTED = ("used", "down-weighted", "outlier")


class Document(Section):
    format: Literal[1] = 1

    def encode(self) -> bytes:
        return self.model_dump_json().encode()

    @classmethod
    def decode(cls, data: bytes) -> Self:
        name = cls.__name__.lower()
        try:
            document = cls.model_validate_json(data)
        except ValidationError as error:
            first = error.errors()[0]
            if first["loc"] == ("format",):
                raise RecordError(f"the {name} has format {first['input']}; this Hedgerow reads {FORMAT}") from None
            raise RecordError(f"the {name} is malformed: {'.'.join(map(str, first['loc']))} {first['msg']}") from None
        if document.encode() != data:
            raise RecordError(f"the {name} is not in its canonical form")
        return document


class Pointer(Document):
    """`ledger/ledger.json`: which contract holds the run."""

    chain_id: Annotated[int, Field(ge=1, lt=2**63)]
    contract: Address
    coordinator: Address
    embedded: bool


class Member(Section):
    name: Name
    address: Address
    units: Count
    """The site's declared, public number of records or patients."""


class Terms(Document):
    """What everyone agrees on before round 1. The contract holds its digest."""

    task: Task
    spec: Spec
    roster: tuple[Member, ...]
    keep: Keep

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        names = [member.name for member in self.roster]
        if names != sorted(set(names)) or len({member.address for member in self.roster}) != len(names):
            raise ValueError("the roster must be sorted by name, with no name or key twice")
        return self

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.encode()).digest()

    @cached_property
    def members(self) -> dict[str, Member]:
        return {member.name: member for member in self.roster}

    def asked(self, enrolled: Collection[str], randomness: str) -> list[str]:
        """The sites that a round asks, given the enrolled addresses and the last round's randomness."""
        names = [member.name for member in self.roster if member.address in enrolled]
        count = max(1, round(self.task.fraction * len(names)))
        order = Stream(derive(bytes.fromhex(randomness), "sites")).permutation(len(names))
        return sorted(names[index] for index in order[:count].tolist())


class Artifact(Section):
    digest: Cid
    """The CID of the plaintext. Signatures cover this."""
    cid: Cid | None
    """Where it is stored, encrypted or not. None for an update that is not kept."""
    size: int


class Verdict(Section):
    """What became of one site that was asked. An outlier is unusual, not proven dishonest."""

    site: Name
    status: Status
    reason: Annotated[str, Field(max_length=300)] = ""
    update: Artifact | None = None
    signature: Hex | None = None
    epsilon: Annotated[float, Field(ge=0, le=1e30)] | None = None
    score: float | None = None
    weight: float = 0.0


class RuleRecord(Section):
    name: Name
    f: int
    before: tuple[str, ...]
    options: dict[str, JsonValue]
    variant: str | None
    measurements: tuple[str, ...]
    """What the rule settled, in order: base64 of little-endian float64."""


class Manifest(Document):
    """One round. Round 0 holds the terms and the initial model; a foreign strategy's rounds hold models only."""

    round: int
    previous: Hex
    """The contract's head before this round."""
    parent: Cid | None
    model: Artifact
    randomness: Hex = ""
    commitment: Hex = ""
    """The SHA-256 of the next round's randomness."""
    terms: Terms | None = None
    rule: RuleRecord | None = None
    sites: tuple[Verdict, ...] = ()

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        return {verdict.site: verdict for verdict in self.sites}


FOREIGN_DIGEST = hashlib.sha256(json.dumps({"format": FORMAT, "terms": None}).encode()).digest()


def commitment_to(randomness: bytes) -> str:
    return hashlib.sha256(randomness).hexdigest()


def pack_measurement(values: Tensor) -> str:
    return base64.b64encode(values.numpy().astype("<f8").tobytes()).decode()


def unpack_measurement(text: str) -> Tensor:
    try:
        return torch.from_numpy(np.frombuffer(base64.b64decode(text, validate=True), "<f8").copy())
    except ValueError:
        raise RecordError("a measurement in the manifest is not base64 of float64 values") from None
