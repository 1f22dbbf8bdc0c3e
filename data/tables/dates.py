"""Dates and time stamps as people write them. Where 01/02/2024 could be either of two, nothing is guessed."""

import polars as pl

from .grid import DateOrder, option
from .layout import Table
from .numbers import try_numbers

_CLEAR = ("%Y-%m-%d", "%d-%b-%Y", "%b-%d-%Y", "%d-%B-%Y", "%B-%d-%Y")
_ORDERS: dict[DateOrder, str] = {"day-first": "%d-%m-%Y", "month-first": "%m-%d-%Y"}
_TIMES = ("", " %H:%M:%S%.f", " %H:%M", " %H:%M:%S%.f%#z", " %I:%M:%S%.f%p", " %I:%M%p")
_YEAR_1800 = -5_364_662_400
_MOST_SECONDS = 1e11


def read_dates(table: Table, name: str, marks: set[str]) -> pl.Series:
    """Seconds since 1970, and null for a missing value. A time without a zone counts as UTC."""
    values, wrong = try_dates(table, name, marks)
    table.refuse(name, wrong, "is not a date with a four-digit year, in the column's order. Write it like 2024-01-31.")
    return values


def read_times(table: Table, name: str, marks: set[str]) -> pl.Series:
    """The seconds of each reading, from a column of seconds or of time stamps."""
    values, wrong = try_numbers(table, name, marks)
    if values.count() < wrong.sum():
        values = read_dates(table, name, marks)
    table.refuse(name, values.is_null(), "is not a time. Give every reading its seconds, or a date and time.")
    table.refuse(name, values.abs() > _MOST_SECONDS, "is too large for seconds. If it is in milliseconds, divide it.")
    return values


def try_dates(table: Table, name: str, marks: set[str]) -> tuple[pl.Series, pl.Series]:
    """The seconds, and which cells hold something else."""
    cells = table.cells[name]
    distinct = cells.drop_nulls().unique()

    def by_row(found: pl.Series) -> pl.Series:
        return cells.replace_strict(distinct, found, default=None, return_dtype=found.dtype)

    text = distinct.set(distinct.str.to_lowercase().is_in(marks).fill_null(False), None)
    text = text.str.replace(r"^(\w+)[-./, ]+(\w+)[-./, ]+(\d+)(T|[, ]+|$)", "${1}-${2}-${3} ").str.strip_chars()
    text = text.str.replace(r"(?i) (am|pm|[+-][\d:]+)$", "${1}")
    either = text.str.contains(r"^\d\d?-\d\d?-").fill_null(False)
    values = _parsed(text.set(either, None), _CLEAR)
    if (rest := text.set(~either, None)).count():
        day, month = (_parsed(rest, (form,)) for form in _ORDERS.values())
        if table.dialect.dates is None and day.count() == month.count():
            remedy = f"Say which, as in {option('dates', 'day-first')} or month-first."
            table.refuse(name, by_row(day != month).fill_null(False), f"has the day or the month first. {remedy}")
        order = table.dialect.dates or ("day-first" if day.count() >= month.count() else "month-first")
        values = values.fill_null(day if order == "day-first" else month)
    return by_row(values), by_row(text.is_not_null() & values.is_null()).fill_null(False)


def _parsed(text: pl.Series, forms: tuple[str, ...]) -> pl.Series:
    values = pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
    for form in (day + time for day in forms for time in _TIMES):
        if text.count():
            seconds = text.str.to_datetime(form, strict=False, time_unit="us").dt.epoch("us") / 1e6
            values = values.fill_null(seconds.set((seconds < _YEAR_1800).fill_null(False), None))
            text = text.set(values.is_not_null(), None)
    return values
