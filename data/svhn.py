"""Street View House Numbers (Netzer et al., 2011), for non-commercial use only."""

from pathlib import Path

import torch
from torchvision.datasets import SVHN

from ..conf.schema import Spec
from ..core.errors import DataError
from .medmnist import cache_folder, medmnist
from .records import Dataset, Records


def svhn(*, path: str | None = None) -> Dataset:
    """SVHN through torchvision, downloaded into the folder `path`; or a .npz in MedMNIST's layout.

    The last tenth of the training images is the validation set.
    """
    if path is not None and path.endswith(".npz"):
        return medmnist(path=path)
    root = cache_folder() if path is None else Path(path).expanduser()
    try:
        splits = [SVHN(root, split, download=True) for split in ("train", "test")]
    except (OSError, RuntimeError) as error:
        raise DataError(
            f"SVHN could not be downloaded ({error}). Put train_32x32.mat and test_32x32.mat in {root}."
        ) from None
    train, test = (Records(torch.from_numpy(part.data), torch.from_numpy(part.labels)) for part in splits)
    spec = Spec(shape=(3, 32, 32), outputs=tuple("0123456789"), preprocessing={"reader": "images"})
    cut = len(train) * 9 // 10
    return Dataset(spec, train[:cut], train[cut:], test)
