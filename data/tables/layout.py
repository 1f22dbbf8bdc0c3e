"""Finding the header, the data and the schema's columns in a grid."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import polars as pl

from ...core.errors import DataError
from .grid import Dialect, Grid, log, read_grid
from .schema import Schema
from .words import fold, fold_name, is_numeral, shown

HEADER_ROWS = 50
"""How far down a header may be."""


@dataclass(frozen=True)
class Table:
    """The data rows of one file, as text under the schema's names."""

    grid: Grid
    cells: dict[str, pl.Series]
    dialect: Dialect

    def __len__(self) -> int:
        return len(self.grid.rows)

    def place(self, column: str, chosen: pl.Series) -> str:
        """The first chosen cell, with its value, and how many more there are."""
        first, more = chosen.arg_true()[0], int(chosen.sum()) - 1
        others = f" (and {more:,} more)" if more else ""
        row, value = self.grid.rows[first], shown(self.cells[column][first])
        return f"{self.grid.file}, row {row}, column {column}: {value}{others}"

    def refuse(self, column: str, chosen: pl.Series, cause: str) -> None:
        if chosen.any():
            raise DataError(f"{self.place(column, chosen)} {cause}")


def read_table(file: Path, schema: Schema, needed: Collection[str], dialect: Dialect) -> Table:
    """Every `needed` column, and the schema's others where the file has them."""
    grid = read_grid(file, dialect)
    names = [column.name for column in schema.columns]
    wanted = {fold_name(name) for name in needed}
    top = [[fold_name(cell or "") for cell in row] for row in grid.cells.head(HEADER_ROWS).iter_rows()]
    at = max(range(len(top)), key=lambda row: len(wanted.intersection(top[row])))
    if len(wanted.intersection(top[at])) * 2 >= len(wanted):
        places = _by_name(grid[at:], top[at], names, needed)
        data = body(grid, at, headed=True)
    else:
        data = body(grid, first_row(grid), headed=False)
        places = _by_position(data, schema, needed)
    return Table(data, {name: data.cells.to_series(place) for name, place in places.items()}, dialect)


def first_row(grid: Grid) -> int:
    """The first row that is no title: it starts with a number, or has at least half as many values as the fullest."""
    rows = [[cell for cell in row if cell is not None] for row in grid.cells.head(HEADER_ROWS).iter_rows()]
    most = max(map(len, rows))
    return next(at for at, row in enumerate(rows) if len(row) >= max(min(2, most), most / 2) or is_numeral(row[0]))


def body(grid: Grid, top: int, *, headed: bool) -> Grid:
    """The data rows of a table that starts at `top`. All have the same fields, so none has slipped sideways."""
    file, data = grid.file, grid[top + headed :]
    if top:
        log.warning(f"{file}: what is above row {grid.rows[top]} is taken for a title, and is not read.")
    if data.rows.is_empty():
        raise DataError(f"{file} has a header and no data. Export it again.")
    usual = grid.widths[top] if headed and grid.widths[top] in data.widths else data.widths.mode().sort()[-1]
    odd = data.widths != usual
    if headed and usual != (width := grid.widths[top]):
        # Only a separator at the end of the header, or of every other line, is harmless.
        beyond = grid[top:].cells[:, min(usual, width) :]
        if beyond.count().sum_horizontal().item():
            odd, usual = data.widths != width, width
    if odd.any():
        at = odd.arg_true()[0]
        raise DataError(
            f"{file}, row {data.rows[at]} has {data.widths[at]} fields where the table has {usual}. Complete or remove "
            f"the row, and put quotes around any value that holds {grid.separator!r}."
        )
    if fold(next(cell for cell in data.cells.row(-1) if cell)).rstrip(":") in ("total", "totals", "grand total", "sum"):
        raise DataError(f"{file}, row {data.rows[-1]} is a row of totals, not a record. Remove it.")
    return data


def _by_name(grid: Grid, header: Sequence[str], names: Sequence[str], needed: Collection[str]) -> dict[str, int]:
    places, where = {}, f"{grid.file}, row {grid.rows[0]}"
    for name in names:
        if (count := header.count(fold_name(name))) == 1:
            places[name] = header.index(fold_name(name))
        elif count and name in needed:
            raise DataError(f"{where}: the header has {count} columns named {name}. Rename or remove all but one.")
        elif name in needed:
            close = get_close_matches(fold_name(name), set(header) - set(map(fold_name, names)), n=1)
            remedy = f"If it is {shown(close[0])}, rename that." if close else "Add it, even if it is empty."
            raise DataError(f"{where}: the header has no column {name}, which the schema needs. {remedy}")
    return places


def _by_position(data: Grid, schema: Schema, needed: Collection[str]) -> dict[str, int]:
    names = [column.name for column in schema.columns]
    filled = max(at for at, column in enumerate(data.cells, 1) if column.count())
    layouts = [names] if schema.label in needed else [names, [name for name in names if name != schema.label]]
    for layout in layouts:
        if filled <= len(layout) and data.widths[0] - len(layout) in (0, 1):
            return {name: at for at, name in enumerate(layout)}
    raise DataError(
        f"{data.file} has no header with the schema's columns, and row {data.rows[0]} has {data.widths[0]} fields "
        f"where a file without a header needs {len(names)}. Add a header with: {', '.join(names)}."
    )
