"""Several views of each image, for augmentation multiplicity (De et al., 2022)."""

import torch
from torch.nn import functional

from ..core.errors import SettingError
from .records import Records

_SHIFTS = sorted(((y, x) for y in range(-4, 5) for x in range(-4, 5)), key=lambda at: at[0] ** 2 + at[1] ** 2)


def with_views(records: Records, views: int) -> Records:
    """Each image and its `views` - 1 nearest shifts. The views of one record count as one patient's records."""
    if views == 1:
        return records
    if records.inputs.ndim != 4:
        raise SettingError(f"train.views={views} shifts images, and these data are not images. Set train.views=1.")
    height, width = records.inputs.shape[2:]
    padded = functional.pad(records.inputs, (4, 4, 4, 4), mode="replicate")
    shifted = [padded[..., 4 + y : 4 + y + height, 4 + x : 4 + x + width] for y, x in _SHIFTS[:views]]
    patients = torch.arange(len(records)) if records.patients is None else records.patients
    return Records(torch.cat(shifted), torch.cat([records.labels] * views), patients.repeat(views))
