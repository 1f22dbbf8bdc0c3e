"""The typed schema of every setting."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Epsilon = Annotated[float, Field(ge=0.01, le=1000)]
Delta = Annotated[float, Field(ge=1e-15, lt=1)]


class Section(BaseModel):
    """Immutable values, with no key but the declared ones."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, populate_by_name=True)


class Part(Section):
    """A swappable part. Its further keys are options, checked against the signature of its function."""

    model_config = ConfigDict(extra="allow")
    name: Name

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Strategy(Part):
    f: Annotated[int, Field(ge=0)] | None = None
    before: tuple[Literal["arc", "nnm", "bucketing"], ...] = ()
    bucket_size: Count = 2
    weights: Literal["uniform", "size"] = "uniform"


class Attack(Part):
    count: Annotated[int, Field(ge=0)] | None = None
    start: Count = 1
    probability: Share = 1.0


class Data(Part):
    holdout: Annotated[float, Field(ge=0, le=0.9)] = 0.1
    split: Literal["test", "val"] = "test"


class Privacy(Section):
    name: Literal["record", "client", "none"]
    epsilon: Epsilon = 8.0
    delta: Delta = 1e-5
    clip: Positive = 1.0
    statistics_share: Annotated[float, Field(gt=0, le=0.9)] = 0.2
    noise: Literal["accounted", "feddpa"] = "accounted"


class Personalization(Section):
    name: Name
    mask: Literal["element", "layer", "none"] = "none"
    threshold: Share = 0.4
    personal_pull: Annotated[float, Field(ge=0)] = 0.0
    shared_pull: Annotated[float, Field(ge=0)] = 0.0
    noise_ratio: Annotated[float, Field(ge=0.01, le=1)] = 1.0
    prior: bool = False
    finetune_epochs: Annotated[int, Field(ge=0, le=1000)] = 0


class Train(Section):
    optimizer: Literal["sgd", "adam"] = "sgd"
    lr: Positive = 0.05
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.0
    epochs: Annotated[int, Field(ge=1, le=1000)] = 1
    batch_size: Count = 32
    noise_limit: Positive | None = None
    views: Annotated[int, Field(ge=1, le=64)] = 1
    average: Share = 0.0


class Ledger(Section):
    name: Literal["embedded", "ganache"]
    keep: Literal["all", "models", "final"] = "all"
    key: str | None = None
    rpc: str | None = None
    ipfs: str | None = None
    account: str | None = None
    public_plaintext: bool = False
    patience: Annotated[float, Field(ge=0)] = 60.0


class Task(Section):
    """What sites and auditors are told: plain values and names, never a path or an import."""

    rounds: Annotated[int, Field(ge=1, le=100_000)]
    seed: Annotated[int, Field(ge=0, lt=2**63)]
    fraction: Annotated[float, Field(gt=0, le=1)] = 1.0
    strategy: Strategy
    privacy: Privacy
    personalization: Personalization
    model: Part
    train: Train


class Settings(Task):
    """Everything that one run is started with."""

    sites: Annotated[int, Field(ge=1, le=100_000)] | None = None
    out: str | None = None
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    cuda_graphs: bool = False
    stack: Annotated[int, Field(ge=1, le=128)] = 1
    deadline: Positive = 3600.0
    attack: Attack
    data: Data
    partition: Part
    ledger: Ledger
    runtime: Part

    @property
    def task(self) -> Task:
        return Task(**{key: getattr(self, key) for key in Task.model_fields})


class Spec(Section):
    """The public description of the data, on which all sites agree."""

    shape: tuple[Count, ...]
    outputs: tuple[str, ...]
    """Class names, label names, or the names of the regression targets."""
    target: Literal["class", "labels", "number"] = "class"
    unit: Literal["record", "patient", "recording"] = "record"
    preprocessing: dict[str, JsonValue] = {}
    """What a reader needs in order to turn new raw files into the model's inputs."""
