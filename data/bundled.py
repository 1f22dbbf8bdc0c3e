"""The data sets that come with scikit-learn and need no download."""

import numpy as np
import torch
from sklearn import datasets

from ..conf.schema import Spec
from .records import Dataset, Records

# Round upper limits for the ten measurements, as their mean, their standard error and their worst value.
# They are fixed here so that no scaling statistic comes from a site's records.
_TUMOUR_LIMITS = [
    [30, 40, 200, 2500, 0.2, 0.4, 0.5, 0.2, 0.3, 0.1],
    [3, 5, 20, 500, 0.03, 0.15, 0.4, 0.05, 0.08, 0.03],
    [40, 50, 250, 4000, 0.25, 1, 1.25, 0.3, 0.7, 0.2],
]


def breast_cancer() -> Dataset:
    """Breast Cancer Wisconsin (Wolberg, Street and Mangasarian): 569 tumours, 30 measurements."""
    bunch = datasets.load_breast_cancer()
    limits = np.ravel(_TUMOUR_LIMITS)
    spec = Spec(
        shape=(30,),
        outputs=tuple(map(str, bunch.target_names)),
        preprocessing={
            "reader": "ranges",
            "columns": bunch.feature_names.tolist(),
            "limits": limits.tolist(),
        },
    )
    inputs = torch.from_numpy(np.clip(bunch.data / limits, 0, 1) * 2 - 1).float()
    return _split(spec, Records(inputs, torch.from_numpy(bunch.target)))


def digits() -> Dataset:
    """Handwritten digits (Alpaydin and Kaynak): 1,797 grey images of 8 by 8 pixels."""
    bunch = datasets.load_digits()
    spec = Spec(shape=(1, 8, 8), outputs=tuple("0123456789"), preprocessing={"reader": "images"})
    inputs = torch.from_numpy(np.round(bunch.images[:, None] * 255 / 16).astype(np.uint8))
    return _split(spec, Records(inputs, torch.from_numpy(bunch.target)))


def _split(spec: Spec, records: Records) -> Dataset:
    """70 % to train, 10 % to validate and 20 % to test: the same records whatever the run's seed."""
    order = torch.from_numpy(np.random.RandomState(0).permutation(len(records)))
    test, val, train = order.tensor_split([len(order) // 5, len(order) * 3 // 10])
    return Dataset(spec, records[train], records[val], records[test])
