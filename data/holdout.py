"""A site's own held-out records."""

from hashlib import blake2b

import numpy as np
import torch

from .records import Records


def hold_out(records: Records, share: float, key: bytes) -> tuple[Records, Records]:
    """Split into training and held-out records by a keyed hash of the patient, or else of the record.

    Adding or removing one patient therefore moves nobody else, and no patient is on both sides.
    """
    if share == 0 or not len(records):
        return records, records[:0]
    if records.patients is None:
        rows = records.inputs.flatten(1).contiguous().numpy()
        inverse = torch.arange(len(records))
    else:
        patients, inverse = records.patients.unique(return_inverse=True)
        rows = patients[:, None].numpy()
    hashes = b"".join(blake2b(row.data, key=key, digest_size=8).digest() for row in rows)
    held = torch.from_numpy(np.frombuffer(hashes, "<u8") < share * 2.0**64)[inverse]
    return records[~held], records[held]
