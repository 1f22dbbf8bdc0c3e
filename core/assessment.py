"""How well a model does on some records, with 95 % intervals. A figure is None where it is undefined."""

from typing import Literal

from pydantic import BaseModel


class Estimate(BaseModel):
    value: float
    low: float
    high: float


class OutputFigures(BaseModel):
    """One class, or one label of a multi-label target."""

    count: int
    """The records that have it."""
    recall: Estimate | None
    specificity: Estimate | None
    auroc: Estimate | None


class Assessment(BaseModel):
    records: int
    units: int
    """Patients, where the data name them."""
    accuracy: Estimate | None = None
    balanced_accuracy: Estimate | None = None
    auroc: Estimate | None = None
    mean_absolute_error: Estimate | None = None
    root_mean_square_error: Estimate | None = None
    outputs: list[OutputFigures] = []
    confusion: list[list[int]] | None = None
    """Rows are true classes, and columns predicted ones."""


class Benefit(BaseModel):
    """`benefit.json`: whether joining helped one site. It describes the site's own records, so it stays there."""

    format: Literal[1] = 1
    site: str
    trained_on: int
    models: dict[str, Assessment]
    """By name: `alone`, `global`, and where the run has them `alone_private` and `personal`."""
    gains: dict[str, Estimate | None]
    """How much less error each other model makes than `alone`, on the same held-out records."""
