"""What a data source returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
import torch
from torch import Tensor

from ..conf.schema import Spec
from ..core.errors import DataError


@dataclass(frozen=True)
class Records:
    """Inputs with their labels, one row a record.

    Inputs are float32 in about [-1, 1], or uint8 images (channels first), which models scale to that range.
    Labels are class indices, or float32 columns for the other targets.
    """

    inputs: Tensor
    labels: Tensor
    patients: Tensor | None = None
    """An int64 for each record that depends on its patient's identifier alone: see `patient_ids`."""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Tensor | slice) -> Records:
        return Records(self.inputs[rows], self.labels[rows], None if self.patients is None else self.patients[rows])

    @property
    def units(self) -> int:
        """How many patients there are; without a patient column, how many records."""
        return len(self) if self.patients is None else len(self.patients.unique())

    def to(self, device: torch.device) -> Records:
        """Inputs and labels on `device`. Patients stay on the CPU, where sampling happens."""
        return Records(self.inputs.to(device), self.labels.to(device), self.patients)


@dataclass(frozen=True)
class Dataset:
    """One pool of records to partition, or the records of each named site.

    `val` and `test` are public or the coordinator's own: figures measured on them go into the run folder.
    """

    spec: Spec
    train: Records | Mapping[str, Records]
    val: Records | None = None
    test: Records | None = None

    def apart(self) -> Dataset:
        """This data set, once it is sure that each patient is in one place only.

        A patient of two sites would be charged two budgets, and one who is evaluated on must not be trained on.
        """
        sites = self.train.items() if isinstance(self.train, Mapping) else [("", self.train)]
        places = {f"site {name}" if name else "the training data": records for name, records in sites}
        owners: dict[int, str] = {}
        for place, records in [*places.items(), ("data.val", self.val), ("data.test", self.test)]:
            patients = [] if records is None or records.patients is None else records.patients.unique().tolist()
            if shared := [owners[patient] for patient in patients if patient in owners]:
                raise DataError(
                    f"{shared.count(shared[0]):,} of the patients in {place} are also in {shared[0]}. Keep each "
                    "patient in one place. If they are different people who share a number, add data.local_ids=true."
                )
            if place in places:
                owners |= dict.fromkeys(patients, place)
        return self


def patient_ids(identifiers: Sequence[str]) -> Tensor:
    """A stable int64 for each identifier."""
    digests = b"".join([blake2b(text.encode(), digest_size=8).digest() for text in identifiers])
    return torch.from_numpy(np.frombuffer(digests, ">i8").astype(np.int64))


def joined(parts: Sequence[Records]) -> Records:
    """The records of all `parts`, which are at least one."""
    if len(parts) == 1:
        return parts[0]
    patients = [part.patients for part in parts if part.patients is not None]
    inputs, labels = torch.cat([part.inputs for part in parts]), torch.cat([part.labels for part in parts])
    return Records(inputs, labels, torch.cat(patients) if patients else None)
