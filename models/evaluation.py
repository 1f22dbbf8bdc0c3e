"""Losses, and figures that describe a model's outputs."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ..conf.schema import Spec


def losses(outputs: Tensor, labels: Tensor, spec: Spec) -> Tensor:
    """The loss of each record."""
    if spec.target == "class":
        return functional.cross_entropy(outputs, labels, reduction="none")
    if spec.target == "labels":
        return functional.binary_cross_entropy_with_logits(outputs, labels, reduction="none").mean(1)
    return (outputs - labels).square().mean(1) / 2


@dataclass(frozen=True)
class Scores:
    """A figure is None where it is undefined: no records, no finite loss, or accuracy in regression."""

    accuracy: float | None = None
    loss: float | None = None


def score(outputs: Tensor, labels: Tensor, spec: Spec) -> Scores:
    if not len(labels):
        return Scores()
    labels = labels.to(outputs.device)
    loss = losses(outputs, labels, spec).mean().item()
    accuracy = None
    if spec.target != "number":
        right = outputs.argmax(1) == labels if spec.target == "class" else (outputs > 0) == labels.bool()
        accuracy = right.to(torch.float64).mean().item()
    return Scores(accuracy, loss if math.isfinite(loss) else None)


def confusion(outputs: Tensor, labels: Tensor, spec: Spec) -> list[list[int]] | None:
    """Counts with a row for each true class and a column for each predicted one. None for other targets."""
    if spec.target != "class":
        return None
    classes = len(spec.outputs)
    cells = labels.cpu() * classes + outputs.argmax(1).cpu()
    return cells.bincount(minlength=classes**2).view(classes, classes).tolist()
