"""MedMNIST's 2D sets (Yang et al., 2023), and any .npz file in their layout."""

import hashlib
import json
import os
import urllib.request
import zipfile
import zlib
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from ..conf.schema import Spec
from ..core.catalogue import suggest
from ..core.errors import DataError, SettingError
from ..core.files import write_atomically
from .pixels import resized
from .records import Dataset, Records

SOURCE = "https://zenodo.org/records/10519652/files"
SETS = json.loads(Path(__file__).with_suffix(".json").read_bytes())
MOST_BYTES = 16 * 2**30
MOST_CLASSES = 10_000
Size = Annotated[int, Field(ge=4, le=512)]


def cache_folder() -> Path:
    """Where downloaded data sets are kept."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hedgerow"


def medmnist(*, path: str | None = None, subset: str | None = None, size: Size | None = None) -> Dataset:
    """The file at `path`, or else `subset` (BloodMNIST by default), downloaded and checked.

    `size` shrinks the images, for quick experiments.
    """
    if subset is not None and subset not in SETS:
        raise SettingError(f"data.subset={subset} is not a 2D MedMNIST set. {suggest(subset, SETS)}")
    file = _download(subset or "bloodmnist") if path is None else Path(path).expanduser()
    arrays = read_arrays(file)
    splits = {
        split: _records(file, split, arrays, size)
        for split in ("train", "val", "test")
        if split == "train" or len(arrays.get(f"{split}_images", ()))
    }
    train = splits["train"]
    for split, records in splits.items():
        if (records.inputs.shape[1:], records.labels.shape[1:]) != (
            train.inputs.shape[1:],
            train.labels.shape[1:],
        ):
            raise DataError(f"{file}: the {split} images or labels have another shape than the train ones.")
    several = train.labels.ndim == 2
    count = train.labels.shape[1] if several else max(int(part.labels.max()) for part in splits.values()) + 1
    names = SETS.get(subset or file.stem, {}).get("classes", ())
    spec = Spec(
        shape=tuple(train.inputs.shape[1:]),
        outputs=tuple(names if len(names) >= count else map(str, range(max(count, 2)))),
        target="labels" if several else "class",
        preprocessing={"reader": "images"},
    )
    return Dataset(spec, train, splits.get("val"), splits.get("test"))


def _download(subset: str) -> Path:
    file = cache_folder() / f"{subset}.npz"
    if not file.exists():
        url = f"{SOURCE}/{subset}.npz?download=1"
        remedy = "Fetch the file another way and pass data.path=FILE."
        try:
            with urllib.request.urlopen(url, timeout=60) as response:
                content = response.read()
        except OSError as error:
            raise DataError(f"{url} could not be downloaded ({error}). {remedy}") from None
        if hashlib.md5(content, usedforsecurity=False).hexdigest() != SETS[subset]["md5"]:
            raise DataError(f"The download from {url} does not have MedMNIST's checksum. {remedy}")
        write_atomically(file, content)
    return file


def read_arrays(file: Path) -> dict[str, NDArray[Any]]:
    if not file.is_file():
        raise DataError(f"data.path={file} is not a file. Give the path of an .npz file.")
    try:
        with zipfile.ZipFile(file) as archive:
            if (size := sum(member.file_size for member in archive.infolist())) > MOST_BYTES:
                raise DataError(f"{file} unpacks to {size / 2**30:.0f} GiB. The limit is {MOST_BYTES >> 30} GiB.")
        with np.load(file) as arrays:
            return {name: arrays[name] for name in arrays.files if name.endswith(("images", "labels"))}
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
        raise DataError(f"{file} is not a whole .npz file of plain arrays ({error}).") from None


def images_in(file: Path, name: str, arrays: dict[str, NDArray[Any]]) -> Tensor:
    """The array `name`, channels first."""
    images = arrays[name][..., None] if arrays[name].ndim == 3 else arrays[name]
    if images.dtype != np.uint8 or images.ndim != 4 or images.shape[-1] not in (1, 3) or not images.size:
        raise DataError(
            f"{file}: {name} is {images.dtype} of shape {arrays[name].shape}. "
            "Save uint8 images as (count, height, width) or (count, height, width, 3)."
        )
    return torch.from_numpy(images).permute(0, 3, 1, 2)


def _records(file: Path, split: str, arrays: dict[str, NDArray[Any]], size: int | None) -> Records:
    for name in (f"{split}_images", f"{split}_labels"):
        if name not in arrays:
            raise DataError(f"{file} has no array {name}. MedMNIST files hold train_images, train_labels, ...")
    images, labels = images_in(file, f"{split}_images", arrays), arrays[f"{split}_labels"]
    if labels.ndim not in (1, 2) or len(labels) != len(images):
        raise DataError(f"{file}: {split}_labels has shape {labels.shape} for {len(images)} images.")
    labels = labels.reshape(len(labels), -1)
    classes = MOST_CLASSES if labels.shape[1] == 1 else 2
    if labels.dtype.kind not in "biuf" or not np.isin(labels, np.arange(classes)).all():
        raise DataError(f"{file}: {split}_labels must hold whole numbers from 0 to {classes - 1}.")
    inputs = images if size is None else resized(images, (size, size))
    targets = torch.from_numpy(labels.astype(np.int64))
    return Records(inputs.contiguous(), targets[:, 0] if labels.shape[1] == 1 else targets.float())
