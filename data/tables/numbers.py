"""Numbers as people write them. Where 1,234 could be either of two, nothing is guessed."""

import polars as pl

from .grid import Decimal, option
from .layout import Table

_MARKS: dict[Decimal, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}


def read_numbers(table: Table, name: str, marks: set[str]) -> pl.Series:
    """Finite numbers, and null for a cell that is empty or among the folded `marks`."""
    values, wrong = try_numbers(table, name, marks)
    table.refuse(name, wrong, "is not a number. Correct it, or list it under `missing` in the schema.")
    return values


def try_numbers(table: Table, name: str, marks: set[str]) -> tuple[pl.Series, pl.Series]:
    """The numbers, and which cells hold something else."""
    text, stated = table.cells[name], table.dialect.decimal
    # Workbooks and Parquet hold real numbers, which arrive with a point whatever the site's habit.
    plain = table.grid.separator is None or stated == "point" or (stated is None and table.grid.separator != ";")
    if stated != "point" and _has_decimal_commas(text):
        text = text.str.replace(",", ".", literal=True)
        plain = True
    values = text.cast(pl.Float64, strict=False)
    wrong = _unread(text, values, marks)
    if wrong.any() or (not plain and text.str.contains(".", literal=True).any()):
        values = _localised(table, name)
        wrong = _unread(table.cells[name], values, marks)
    codes = pl.Series(sorted(marks)).cast(pl.Float64, strict=False).drop_nulls().to_list()
    return values.set((~values.is_finite() | values.is_in(codes)).fill_null(False), None), wrong


def _has_decimal_commas(text: pl.Series) -> bool:
    """A shortcut for the usual European column: no point, and an early comma that cannot be between thousands."""
    early = text.head(1000).str.contains(r"^-?\d+,(\d{1,2}|\d{4,})$").any()
    return early and not text.str.contains(".", literal=True).any()


def _unread(text: pl.Series, values: pl.Series, marks: set[str]) -> pl.Series:
    unread = text.is_not_null() & ~values.is_finite().fill_null(False)
    return unread & ~text.str.to_lowercase().is_in(marks).fill_null(False) if unread.any() else unread


def _localised(table: Table, name: str) -> pl.Series:
    text = table.cells[name]
    readings = _readings(text)
    point, comma = readings["point"], readings["comma"]
    if (unclear := (point != comma).fill_null(False)).any():
        shown = {table.dialect.decimal} if table.dialect.decimal else _evidence(readings)
        if not shown:
            shown = set().union(*(_evidence(_readings(other)) for other in table.cells.values()))
        if len(shown) != 1:
            remedy = f"Say which is the decimal mark, as in {option('decimal', 'comma')} or point."
            table.refuse(name, unclear, f"has a decimal mark or a mark between thousands. {remedy}")
        if shown == {"comma"}:
            return comma.fill_null(point)
    return point.fill_null(comma)


def _readings(text: pl.Series) -> dict[Decimal, pl.Series]:
    """The value of each cell with either decimal mark; null where it is no number that way."""
    text = text.str.normalize("NFKC").str.replace("−", "-", literal=True)
    readings = {}
    for decimal, (mark, other) in _MARKS.items():
        fits = text.str.contains(rf"^[+-]?(\d*|[1-9]\d{{0,2}}([{other} ']\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?$")
        bare = text.str.replace_many([other, " ", "'", mark], ["", "", "", "."])
        readings[decimal] = bare.cast(pl.Float64, strict=False).set(~fits.fill_null(False), None)
    return readings


def _evidence(readings: dict[Decimal, pl.Series]) -> set[Decimal]:
    """The decimal marks without which some cell is no number."""
    neither = readings["point"].is_null() | readings["comma"].is_null()
    return {decimal for decimal, values in readings.items() if (values.is_not_null() & neither).any()}
