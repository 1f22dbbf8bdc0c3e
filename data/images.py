"""`data=images`: a folder for each class."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import torch
from pydantic import Field

from ..conf.schema import Spec
from ..core.catalogue import suggest
from ..core.errors import DataError, SettingError
from .medmnist import Size
from .pixels import SUFFIXES, read_images
from .places import Paths, Word, as_sites, children, expand, files_under
from .records import Dataset, Records, patient_ids
from .tables.words import fold

_SPLITS = {"train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


def images(
    *,
    path: Paths | None = None,
    test: Paths | None = None,
    val: Paths | None = None,
    classes: list[Word] | None = None,
    size: Size = 28,
    channels: Literal[1, 3] = 3,
    bits: Annotated[int, Field(ge=8, le=16)] = 16,
    patient: re.Pattern[str] | None = None,
    pool: bool = False,
    local_ids: bool = False,
) -> Dataset:
    """FOLDER/CLASS/*.png is one pool. Several such folders, or a folder of them, are sites.

    Folders named train, val and test are those splits. `patient` finds a patient's identifier in a file's name.
    """
    splits = _splits(expand(path)) | {name: expand(paths) for name, paths in (("val", val), ("test", test)) if paths}
    splits = {name: [site for root in roots for site in _sites(root, classes)] for name, roots in splits.items()}
    folders = {root: _class_folders(root) for roots in splits.values() for root in roots}
    if len({root.resolve() for root in folders}) < sum(map(len, splits.values())):
        raise DataError("One folder is both trained on and evaluated on. Keep data.path, data.val and data.test apart.")
    trained = {fold(folder.name): folder.name for root in splits["train"] for folder in folders[root]}
    names = sorted(trained.values(), key=_natural) if classes is None else classes
    codes = {fold(name): code for code, name in enumerate(names)}
    if len(codes) < max(2, len(names)):
        raise DataError(
            f"The classes are {', '.join(names)}. Give two or more different ones, as in data.classes=[a,b]."
        )

    def read(roots: Sequence[Path]) -> Records:
        labelled = []
        for folder in (folder for root in roots for folder in folders[root]):
            if fold(folder.name) not in codes:
                raise DataError(f"{folder} is not one of the classes. {suggest(folder.name, names)}")
            labelled += [(file, codes[fold(folder.name)]) for file in files_under([folder], SUFFIXES)]
        files, labels = zip(*sorted(labelled, key=lambda pair: _natural(pair[0].name)), strict=True)
        patients = patient and patient_ids([_patient(file, patient) for file in files])
        return Records(read_images(files, spec.shape, bits), torch.tensor(labels), patients)

    spec = Spec(
        shape=(channels, size, size),
        outputs=tuple(names),
        unit="patient" if patient else "record",
        preprocessing={"reader": "images"} | ({} if bits == 16 else {"bits": bits}),
    )
    roots = splits.pop("train")
    train = read(roots) if pool or len(roots) == 1 else {name: read([root]) for name, root in as_sites(roots).items()}
    kept = {name: read(roots) for name, roots in splits.items()}
    dataset = Dataset(spec, train, kept.get("val"), kept.get("test"))
    return dataset if local_ids else dataset.apart()


def _splits(roots: list[Path]) -> dict[str, list[Path]]:
    inside = _class_folders(roots[0]) if len(roots) == 1 else []
    named = {_SPLITS.get(fold(folder.name), ""): [folder] for folder in inside}
    if "train" not in named:
        return {"train": roots}
    if "" in named or len(named) < len(inside):
        raise DataError(
            f"{roots[0]} has a train folder, so it may hold only that, one val and one test. Move the rest."
        )
    return named


def _sites(root: Path, classes: Sequence[str] | None) -> list[Path]:
    """`root` if its folders are classes, or else those folders."""
    inside = _class_folders(root)
    if {fold(folder.name) for folder in inside} <= {fold(name) for name in classes or ()}:
        return [root]
    if any(path.suffix.lower() in SUFFIXES and not path.name.startswith(".") for path in root.glob("*/*")):
        return [root]
    if split := next((folder for folder in inside if fold(folder.name) in _SPLITS), None):
        raise DataError(f"{split} is a split inside a site. Give the folders to train on, as in data.path='*/train'.")
    below = [fold(folder.name) for site in inside for folder in _class_folders(site)]
    if classes is None and len(inside) > 1 and len(set(below)) == len(below):
        raise DataError(f"The folders in {root} may be sites or classes. Name the classes, as in data.classes=[a,b].")
    return inside


def _class_folders(root: Path) -> list[Path]:
    inside = children(root, SUFFIXES) if root.is_dir() else [root]
    if not inside:
        raise DataError(f"{root} holds no images. Arrange them as FOLDER/CLASS/NAME.png.")
    if stray := next((path for path in inside if not path.is_dir()), None):
        raise DataError(f"{stray} is not in the folder of a class. Arrange images as FOLDER/CLASS/NAME.png.")
    return inside


def _patient(file: Path, pattern: re.Pattern[str]) -> str:
    if not (match := pattern.search(file.name)) or not (identifier := match[min(1, pattern.groups)]):
        raise SettingError(f"data.patient={pattern.pattern} finds nothing in the name of {file}. Change either.")
    return fold(identifier)


def _natural(name: str) -> list[tuple[str, int]]:
    """Sorts 2 before 10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", name.casefold())]
