"""Attacks that train on changed data."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from ...conf.schema import Positive
from ...data.goals import pursues, relabelled, require_classes, triggered
from ...data.records import Records
from .view import View

Class = Annotated[int, Field(ge=0)]


def label_flip(view: View) -> Tensor:
    """Train with class c labelled as class K - 1 - c, or with other targets mirrored."""
    top = {"class": len(view.spec.outputs) - 1, "labels": 1, "number": 0}[view.spec.target]
    return view.train(lambda records: Records(records.inputs, top - records.labels))


@pursues(lambda records, options: relabelled(records, options["source"], options["target"]))
def targeted(view: View, *, source: Class = 1, target: Class = 0, boost: float = 10.0) -> Tensor:
    """Train with class `source` labelled `target`, and send θ + λ(θ − θg) (Bhagoji et al., 2019; eq. 8)."""
    require_classes(view.spec, "targeted", {"source": source, "target": target})

    def poison(records: Records) -> Records:
        return Records(records.inputs, records.labels.masked_fill(records.labels == source, target))

    return (1 + boost) * view.train(poison)


@pursues(lambda records, options: triggered(records, options["target"]))
def backdoor(view: View, *, target: Class = 0, boost: Positive | None = None) -> Tensor:
    """Train on records half of which carry a trigger and the label `target` (Bagdasaryan et al., 2020).

    By default the update is boosted so that, under a plain mean, the attackers' model replaces the global one.
    """
    require_classes(view.spec, "backdoor", {"target": target})

    def poison(records: Records) -> Records:
        clean, stamped = records[::2], triggered(records[1::2], target)
        return Records(torch.cat([clean.inputs, stamped.inputs]), torch.cat([clean.labels, stamped.labels]))

    return (boost or view.sites / view.attackers) * view.train(poison)
