"""New, unlabelled files as a model's inputs, prepared just as its training data were."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from ..conf.schema import Spec
from ..core.errors import DataError
from . import pixels
from .medmnist import images_in, read_arrays
from .places import files_under
from .tables.encoding import inputs_of
from .tables.grid import SUFFIXES, Dialect
from .tables.layout import read_table
from .tables.schema import Number, Schema, Text, checked
from .tables.windows import Windows, timing


@dataclass(frozen=True)
class Batch:
    inputs: Tensor
    origin: pl.DataFrame
    """For each input, where it came from."""


def schema_of(spec: Spec) -> Schema | None:
    """The schema that the model was trained under, if it reads tables."""
    saved: dict[str, Any] = spec.preprocessing
    if saved.get("reader") == "ranges":
        limits = zip(saved["columns"], saved["limits"], strict=True)
        columns = {name: {"type": "number", "range": (0, limit)} for name, limit in limits}
        label = {"label": {"type": "category", "values": list(spec.outputs)}}
        return checked({"label": "label", "columns": columns | label}, "the model's columns")
    return checked(saved.get("schema"), "the model's schema") if saved.get("reader") in ("table", "sensor") else None


def number_of(spec: Spec) -> Number | None:
    """The label's column, if a schema scaled it."""
    schema = schema_of(spec)
    return schema.target if schema and isinstance(schema.target, Number) else None


def read_fresh(spec: Spec, paths: Sequence[Path], dialect: Dialect) -> Iterator[Batch]:
    """Any model takes .npy files of ready inputs. The rest depends on what it was trained on."""
    reader, schema = spec.preprocessing.get("reader"), schema_of(spec)
    suffixes = (*pixels.SUFFIXES, ".npz") if reader == "images" else SUFFIXES if schema else ()
    for file in files_under(paths, (*suffixes, ".npy")):
        if file.suffix.lower() == ".npy":
            yield _numbered(file, _ready(file, spec))
        elif schema:
            yield _rows(file, schema, str(reader), dialect)
        elif reader != "images":
            raise DataError(f"This model's data source saved no way to read {file}. Give its inputs as an .npy file.")
        elif file.suffix.lower() == ".npz":
            yield _numbered(file, _archived(file, spec))
        else:
            yield _numbered(file, pixels.read_images([file], spec.shape, int(str(spec.preprocessing.get("bits", 16)))))


def _named(file: Path, count: int) -> pl.Series:
    return pl.repeat(str(file).encode(errors="surrogateescape").decode(errors="replace"), count, eager=True)


def _numbered(file: Path, inputs: Tensor) -> Batch:
    return Batch(inputs, pl.DataFrame({"file": _named(file, len(inputs)), "index": np.arange(len(inputs))}))


def _rows(file: Path, schema: Schema, reader: str, dialect: Dialect) -> Batch:
    roles = (timing(schema)[0], schema.patient) if reader == "sensor" else ()
    table = read_table(file, schema, schema.needed(*roles), dialect)
    origin = pl.DataFrame({"file": _named(file, len(table)), "row": table.grid.rows})
    texts = [column.name for column in schema.columns if isinstance(column, Text) and column.name in table.cells]
    origin = origin.with_columns(
        table.cells[name].alias(f"input {name}") for name in texts if name in roles or not roles
    )
    if reader == "sensor":
        windows = Windows.cut(table, schema, schema.patient, schema.site if schema.site in table.cells else None)
        origin = origin[windows.firsts].insert_column(2, pl.Series("seconds", windows.seconds))
        return Batch(torch.from_numpy(windows.inputs()), origin)
    inputs = torch.from_numpy(inputs_of(table, schema))
    # A bundled table has no missing values, so its model takes no flags for them.
    return Batch(inputs[:, ::2] if reader == "ranges" else inputs, origin)


def _archived(file: Path, spec: Spec) -> Tensor:
    arrays = read_arrays(file)
    if (name := next((name for name in ("images", "test_images") if name in arrays), None)) is None:
        raise DataError(f"{file} has no array named images or test_images. Save the images under one of those names.")
    images = pixels.resized(images_in(file, name, arrays), spec.shape[1:])
    if images.shape[1] > spec.shape[0]:
        raise DataError(f"{file}: {name} is in colour, and the model was trained on grey images. Convert it.")
    return images.expand(-1, *spec.shape)


def _ready(file: Path, spec: Spec) -> Tensor:
    try:
        inputs = np.lib.format.open_memmap(file, "r")
    except (ValueError, EOFError) as error:
        raise DataError(f"{file} is not a whole .npy file of a plain array ({error}). Save it again.") from None
    if inputs.shape[1:] != spec.shape or inputs.dtype.kind not in "fiu" or not np.isfinite(inputs).all():
        raise DataError(
            f"{file} is {inputs.dtype} of shape {inputs.shape}. The model takes finite numbers of shape "
            f"(count, {', '.join(map(str, spec.shape))})."
        )
    return torch.from_numpy(np.array(inputs, np.uint8 if inputs.dtype == np.uint8 else np.float32))
