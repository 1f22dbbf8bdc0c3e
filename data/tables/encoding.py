"""From cells to a model's inputs and labels. Each row's result depends on that row and the schema alone."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...core.errors import DataError
from .dates import read_dates
from .grid import log
from .layout import Table
from .numbers import read_numbers
from .schema import Category, Date, Number, Schema
from .words import fold

MOST_VALUES = 2**30
Floats = NDArray[np.float32]


def require_room(table: Table, values: int) -> None:
    if values > MOST_VALUES:
        raise DataError(
            f"{table.grid.file} makes {values:,} input values, and the limit is {MOST_VALUES:,}. "
            "Use fewer rows, or fewer columns and category values in the schema."
        )


def inputs_of(table: Table, schema: Schema) -> Floats:
    require_room(table, len(table) * schema.width)
    inputs, at = np.zeros((schema.width, len(table)), np.float32), 0
    for column in schema.inputs:
        if isinstance(column, Category):
            codes = category_codes(table, schema, column)
            inputs[at : at + column.width] = np.arange(column.width)[:, None] == codes
        else:
            scaled = _scaled(table, schema, column)
            inputs[at], inputs[at + 1] = np.nan_to_num(scaled), np.isnan(scaled)
        at += column.width
    return np.ascontiguousarray(inputs.T)


def labels_of(table: Table, schema: Schema, *, skip: bool) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Class indices or one scaled column, and which rows have a label. All must, unless the others are to `skip`."""
    labels: NDArray[Any]
    if isinstance(target := schema.target, Category):
        labels = category_codes(table, schema, target)
        known = labels >= 0
    else:
        labels = _scaled(table, schema, target).astype(np.float32)[:, None]
        known = ~np.isnan(labels[:, 0])
    if not skip:
        table.refuse(target.name, pl.Series(~known), "is no label. Give it one, or add data.unlabelled=skip.")
    elif not known.all():
        log.warning(f"{table.place(target.name, pl.Series(~known))} is no label, so the row is skipped.")
    return labels, known


def identifiers(table: Table, schema: Schema, name: str) -> pl.Series:
    """A folded text for each row."""
    text = table.cells[name].fill_null("")
    odd = text.filter(text.str.contains("[^A-Za-z0-9_-]")).unique()  # To the others, `fold` only lowers the case.
    folded = text.replace_strict(odd, [fold(word) for word in odd], default=text.str.to_lowercase())
    table.refuse(name, folded.is_in({"", *schema.marks(name)}), f"names nobody. Give every row its {name}.")
    return folded


def unscaled(outputs: Floats, target: Number) -> NDArray[np.float64]:
    """A regression's outputs in the label's own unit."""
    low, high = target.range
    return np.interp(outputs, (-1, 1), (low, high))


def category_codes(table: Table, schema: Schema, column: Category) -> NDArray[np.int64]:
    """The index of each cell's value, or -1 where it is missing."""
    known = dict.fromkeys({"", *schema.marks(column.name)}, -1) | column.codes
    text = table.cells[column.name].fill_null("")
    distinct = text.unique()
    codes = text.replace_strict(distinct, pl.Series([known.get(fold(word), -2) for word in distinct]))
    names = ", ".join(value.name for value in column.values[:12]) + ", ..." * (column.width > 12)
    table.refuse(column.name, codes == -2, f"is not one of {names}. Correct it, or add it to the schema.")
    return codes.to_numpy(writable=True)


def _scaled(table: Table, schema: Schema, column: Number | Date) -> NDArray[np.float64]:
    """In [-1, 1], or NaN where it is missing."""
    read = read_numbers if isinstance(column, Number) else read_dates
    values, (low, high) = read(table, column.name, schema.marks(column.name)), column.bounds
    if (outside := ~values.is_between(low, high).fill_null(True)).any():
        limits = " to ".join(str(limit).removesuffix(".0") for limit in column.range)
        log.warning(f"{table.place(column.name, outside)} is outside {limits}, and counts as the nearer end.")
    scaled: NDArray[np.float64] = (values.to_numpy().clip(low, high) - low) / (high - low) * 2 - 1
    return scaled
