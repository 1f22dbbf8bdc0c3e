"""What a device and its site say to each other, format 1.

A device repeats a parcel until the site's receipt comes, and the site sends that only once the readings are on its
disk. So the broker is trusted with nothing but passing messages on, and it stores none.
"""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
from pydantic import Field

from ...conf.schema import Name, Section
from ..tables.dates import read_dates, read_times
from ..tables.encoding import category_codes, identifiers
from ..tables.grid import Dialect, Grid
from ..tables.layout import Table
from ..tables.numbers import read_numbers
from ..tables.schema import Category, Date, Number, Schema

MOST_BYTES = 2**22
MOST_CELLS = 4000
"""In one parcel that a device makes."""
Cell = Annotated[str, Field(max_length=256)] | None
Reading = dict[str, str | None]


def readings_topic(device: str) -> str:
    return f"hedgerow/1/{device}/readings"


def receipts_topic(device: str) -> str:
    return f"hedgerow/1/{device}/receipts"


def digest(payload: bytes) -> str:
    return sha256(payload).hexdigest()


class Parcel(Section):
    """Consecutive readings of one recording."""

    format: Literal[1] = 1
    recording: Name
    first: Annotated[int, Field(ge=0, lt=2**62)]
    """The number of the first reading, counted from 0 in its recording."""
    readings: Annotated[list[dict[str, Cell]], Field(min_length=1, max_length=MOST_CELLS)]


class Receipt(Section):
    format: Literal[1] = 1
    digest: str
    """Of the parcel's bytes."""
    refusal: str | None = None


def sent_columns(schema: Schema) -> list[str]:
    """A device sends these and no others."""
    return schema.needed(schema.label, schema.time, schema.patient, schema.site)


def as_table(
    source: str, first: int, readings: Sequence[Mapping[str, str | None]], schema: Schema, dialect: Dialect
) -> Table:
    """Readings as the rows of `source` that follow its `first`."""
    cells = {
        name: pl.Series(name, [reading.get(name) for reading in readings], pl.String)
        .str.strip_chars()
        .replace("", None)
        for name in sent_columns(schema)
    }
    rows = pl.int_range(first + 1, first + 1 + len(readings), eager=True)
    widths = pl.repeat(len(cells), len(rows), eager=True)
    return Table(Grid(Path(source), pl.DataFrame(cells), rows, widths), cells, dialect)


def canonical(table: Table, schema: Schema) -> pl.DataFrame:
    """Each value in one spelling, as text. Refuses whatever training would, except a missing label."""
    cells = {}
    for name in sent_columns(schema):
        column, marks = schema[name], schema.marks(name)
        if name not in table.cells:
            cells[name] = pl.repeat(None, len(table), eager=True)
        elif name == schema.time:
            cells[name] = read_times(table, name, marks)
        elif isinstance(column, Number):
            cells[name] = read_numbers(table, name, marks)
        elif isinstance(column, Date):
            cells[name] = (read_dates(table, name, marks) * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        elif isinstance(column, Category):
            names = pl.Series([*(value.name for value in column.values), None])
            cells[name] = names.gather(category_codes(table, schema, column))
        else:
            cells[name] = identifiers(table, schema, name)
    return pl.DataFrame(cells).cast(pl.String)
