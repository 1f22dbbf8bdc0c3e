"""A data source is a function that returns a `Dataset`. This one invents its patients."""

import torch
from hedgerow.conf.schema import Spec
from hedgerow.data.records import Dataset, Records

CLINICS = ("east", "north", "south", "west")
RISK = torch.tensor([2.0, -1.5, 1.0, 0.0, 0.5, -1.0])


def clinics(*, patients: int = 500) -> Dataset:
    """Six measurements of each patient, in [-1, 1]. Each clinic sees a slightly different population."""
    generator = torch.Generator().manual_seed(0)

    def records(shift: float) -> Records:
        inputs = (0.5 * torch.randn(patients, len(RISK), generator=generator) + shift).clamp(-1, 1)
        return Records(inputs, (inputs @ RISK + 0.3 * torch.randn(patients, generator=generator) > 0).long())

    return Dataset(
        Spec(shape=(len(RISK),), outputs=("well", "at risk")),
        train={name: records(0.1 * index - 0.15) for index, name in enumerate(CLINICS)},
        test=records(0.0),
    )
