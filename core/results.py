"""`metrics.jsonl` and `summary.json`, format 1. Every figure in them is public or covered by ε."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from .errors import RecordError


class SiteMetrics(BaseModel):
    status: str
    reason: str = ""
    score: float | None = None
    weight: float = 0.0
    epsilon: float | None = None


class RoundMetrics(BaseModel):
    format: Literal[1] = 1
    round: int
    calibration: bool
    accuracy: float | None
    loss: float | None
    attack_success: float | None
    epsilon: float | None
    rejected: int
    """Sites that were asked and had no part in the model."""
    seconds: float | None
    """Times and gas are None for a round that a crash cut short."""
    ledger_seconds: float | None
    gas: int | None
    artifact_bytes: int
    sites: dict[str, SiteMetrics]


class Summary(BaseModel):
    format: Literal[1] = 1
    rounds: int
    accuracy: float | None
    loss: float | None
    best_accuracy: float | None
    """The highest of any round. It was picked on the evaluation data, so it flatters the run."""
    attack_success: float | None
    epsilon: float | None
    delta: float | None
    model_cid: str
    head: str
    chain_id: int
    contract: str
    attackers: list[str] = []
    """The sites that a simulation made attack."""


def read_metrics(path: Path) -> list[RoundMetrics]:
    """The whole lines of a metrics file. A crash may have cut the last one short."""
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    try:
        return [RoundMetrics.model_validate_json(line) for line in lines]
    except ValidationError as error:
        raise RecordError(f"{path} is damaged: {error.errors()[0]['msg']}") from None


def read_summary(path: Path) -> Summary:
    try:
        return Summary.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        raise RecordError(f"{path.parent} is not a finished run. Continue it with `hedgerow resume`.") from None
    except ValidationError as error:
        raise RecordError(f"{path} is damaged: {error.errors()[0]['msg']}") from None
