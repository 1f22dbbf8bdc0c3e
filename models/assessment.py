"""Balanced accuracy, AUROC and the other figures of a model's outputs, each with its interval."""

import math
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from ..conf.schema import Spec
from ..core.assessment import Assessment, Estimate, OutputFigures
from .evaluation import confusion
from .intervals import Values, Z, area_interval, average, effective_size, mean_interval, wilson

Flags = NDArray[np.bool_]
Patients = NDArray[np.int64]


class Labelled(Protocol):
    """What an assessment reads of a set of records."""

    @property
    def labels(self) -> Tensor: ...

    @property
    def patients(self) -> Tensor | None: ...

    @property
    def units(self) -> int: ...


def assess(outputs: Tensor, records: Labelled, spec: Spec) -> Assessment:
    """Only the counts are given where there are no records or the outputs are not finite."""
    counts = Assessment(records=len(records.labels), units=records.units)
    if not counts.records or not outputs.isfinite().all():
        return counts
    outputs, labels, patients = outputs.cpu().double(), records.labels.cpu(), _patients(records)
    if spec.target == "number":
        errors = (outputs - labels).numpy()
        counts.mean_absolute_error = _transformed(mean_interval(np.abs(errors).mean(1), patients), 1)
        counts.root_mean_square_error = _transformed(mean_interval(np.square(errors).mean(1), patients), 0.5)
        return counts
    if spec.target == "class":
        classes = np.arange(len(spec.outputs))
        truth, said = labels.numpy()[:, None] == classes, outputs.argmax(1).numpy()[:, None] == classes
        scores = outputs.log_softmax(1).numpy()
    else:
        truth, said, scores = labels.bool().numpy(), (outputs > 0).numpy(), outputs.numpy()
    each = [_figures(*columns, patients) for columns in zip(truth.T, said.T, scores.T, strict=True)]
    if spec.target == "class":
        balanced = average([one.recall for one in each], independent=records.patients is None)
    else:
        halves = [average([one.recall, one.specificity], independent=records.patients is None) for one in each]
        balanced = average(halves, independent=False)
    return Assessment(
        records=counts.records,
        units=counts.units,
        accuracy=wilson(1 - float(_errors(outputs, labels, spec).mean()), effective_size(patients)),
        balanced_accuracy=balanced,
        auroc=average([one.auroc for one in each], independent=False),
        outputs=each,
        confusion=confusion(outputs, labels, spec),
    )


def gain(outputs: Tensor, baseline: Tensor, records: Labelled, spec: Spec) -> Estimate | None:
    """How much less error `outputs` make than `baseline` on the same records: in accuracy, or in absolute error."""
    if not (outputs.isfinite().all() and baseline.isfinite().all()):
        return None
    labels, patients = records.labels.cpu(), _patients(records)
    saved = _errors(baseline.cpu(), labels, spec) - _errors(outputs.cpu(), labels, spec)
    if spec.target == "number":
        return mean_interval(saved, patients)
    # Two imagined records, one a tie, keep few records from looking certain (Agresti and Min, 2005).
    size, value = effective_size(patients), float(saved.mean())
    centre, square = value * size / (size + 2), (np.square(saved).mean() * size + 1) / (size + 2)
    half = Z * math.sqrt((square - centre**2) / (size + 2))
    return Estimate(value=value, low=max(-1, min(value, centre - half)), high=min(1, max(value, centre + half)))


def _patients(records: Labelled) -> Patients:
    """A small index for each record's patient."""
    if records.patients is None:
        return np.arange(len(records.labels))
    return np.unique(records.patients.numpy(), return_inverse=True)[1]


def _errors(outputs: Tensor, labels: Tensor, spec: Spec) -> Values:
    if spec.target == "class":
        return (outputs.argmax(1) != labels).double().numpy()
    wrong = (outputs - labels).abs() if spec.target == "number" else (outputs > 0) != labels.bool()
    return wrong.double().mean(1).numpy()


def _transformed(error: Estimate | None, power: float) -> Estimate | None:
    return error and Estimate(**{name: max(0, value) ** power for name, value in error})


def _figures(truth: Flags, said: Flags, scores: Values, patients: Patients) -> OutputFigures:
    positives, negatives = effective_size(patients[truth]), effective_size(patients[~truth])
    return OutputFigures(
        count=int(truth.sum()),
        recall=wilson(float(said[truth].mean()), positives) if positives else None,
        specificity=wilson(1 - float(said[~truth].mean()), negatives) if negatives else None,
        auroc=area_interval(_area(truth, scores), positives, negatives) if positives and negatives else None,
    )


def _area(truth: Flags, scores: Values) -> float:
    """The chance that a positive record scores above a negative one. Ties count half."""
    negative, positive = np.sort(scores[~truth]), scores[truth]
    below = negative.searchsorted(positive, "left") + negative.searchsorted(positive, "right")
    return float(below.mean() / 2 / len(negative))
