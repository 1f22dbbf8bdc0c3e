"""A file as a grid of text, before anything is known of its header or its types."""

import csv
import logging
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Literal, TextIO

import fastexcel
import polars as pl

from ...core.errors import DataError

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".data", ".dat", "", ".parquet", *WORKBOOKS)
MOST_BYTES = 2 * 2**30
MOST_COLUMNS = 20_000
MOST_CELLS = 300_000_000
_SEPARATORS = "\t;|,"
"""Of two that fit a file equally well, the earlier: its commas are then decimal commas."""
_BLOCK, _BATCH = 2**23, 2000
"""How many characters, or rows for `csv`, are read at a time."""
log = logging.getLogger("hedgerow")

Decimal = Literal["point", "comma"]
DateOrder = Literal["day-first", "month-first"]
Rows = pl.Series | list[list[str]]
"""Lines that are still whole, or the fields of each row."""


@dataclass(frozen=True)
class Dialect:
    """What a site may have to say about its own files. None of it is shared."""

    encoding: str = "utf-8-sig"
    sheet: str | None = None
    decimal: Decimal | None = None
    dates: DateOrder | None = None


def option(name: str, value: str) -> str:
    """How a remedy names a part of the dialect."""
    return f"data.{name}={value} (outside a run: --{name} {value})"


@dataclass(frozen=True)
class Grid:
    """The rows of a file that are not empty."""

    file: Path
    cells: pl.DataFrame
    """Text without surrounding spaces; null where there is none."""
    rows: pl.Series
    """The number of each row, as a spreadsheet shows it."""
    widths: pl.Series
    """How many fields each row has."""
    separator: str | None = None

    def __getitem__(self, rows: slice) -> Grid:
        return Grid(self.file, self.cells[rows], self.rows[rows], self.widths[rows], self.separator)


def read_grid(file: Path, dialect: Dialect) -> Grid:
    _limit(file, file.stat().st_size, MOST_BYTES, "bytes")
    suffix, separator, widths, first = file.suffix.lower(), None, None, 1
    try:
        if suffix in WORKBOOKS:
            cells = _workbook(file, dialect.sheet)
        elif suffix == ".parquet":
            cells, first = _parquet(file), 0
        else:
            cells, widths, separator = _delimited(file, dialect.encoding)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
        raise DataError(f"{file} is not a whole {suffix} file ({str(error).splitlines()[0]}). Save it again.") from None
    cells = cells.select(pl.all().str.strip_chars().replace("", None))
    if cells.is_empty() or not (used := cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()).any():
        raise DataError(f"{file} is empty. Export it again.")
    widths = pl.repeat(cells.width, cells.height, eager=True) if widths is None else widths
    rows = pl.int_range(first, first + cells.height, eager=True)
    return Grid(file, cells.filter(used), rows.filter(used), widths.filter(used), separator)


def _limit(file: Path, count: int, most: int, what: str) -> None:
    if count > most:
        raise DataError(f"{file} has over {most:,} {what}, which is the limit. Export only what the schema needs.")


def _workbook(file: Path, sheet: str | None) -> pl.DataFrame:
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            _limit(file, sum(member.file_size for member in archive.infolist()), MOST_BYTES, "bytes when unpacked")
    book = fastexcel.read_excel(file)
    names = book.sheet_names
    if sheet is not None and sheet not in names:
        raise DataError(f"{file} has no sheet {sheet!r}. Choose from: {', '.join(map(repr, names))}.")
    if sheet is None and len(names) > 1:
        log.warning(f"{file}: only the first sheet, {names[0]!r}, is read. Choose with {option('sheet', 'NAME')}.")
    return book.load_sheet(sheet or 0, header_row=None, skip_rows=0, dtypes="string").to_polars()


def _parquet(file: Path) -> pl.DataFrame:
    """The names are row 0."""
    scan = pl.scan_parquet(file.resolve(), glob=False)
    types = scan.collect_schema()
    _limit(file, scan.select(pl.len()).collect().item() * len(types), MOST_CELLS, "cells")
    cells = scan.select(
        (pl.lit(str(kind)) if kind.is_nested() or kind == pl.Binary else pl.nth(at).cast(pl.String)).alias(str(at))
        for at, kind in enumerate(types.dtypes())
    ).collect()
    return pl.concat([pl.DataFrame([types.names()], cells.schema, orient="row"), cells])


def _delimited(file: Path, encoding: str) -> tuple[pl.DataFrame, pl.Series, str]:
    blocks, widths, width, height = [pl.DataFrame()], pl.Series([], dtype=pl.UInt32), 0, 0
    try:
        with file.open(encoding=encoding, newline="") as text:
            sample = text.readlines(2**16)
            separator = max(_SEPARATORS, key=lambda mark: _fit(sample, mark))
            text.seek(0)
            for rows, counts in _blocks(file, text, separator):
                width, height = max(width, int(counts.to_numpy().max(initial=0))), height + len(counts)
                _limit(file, width, MOST_COLUMNS, "columns")
                _limit(file, width * height, MOST_CELLS, "cells")
                blocks.append(_columns(rows, separator, width))
                widths.append(counts)
    except UnicodeError:
        if file.suffix.lower() not in SUFFIXES:
            raise DataError(f"{file} is not a table. Give a CSV, TSV, Excel or Parquet file.") from None
        raise DataError(
            f"{file} is not {encoding.removesuffix('-sig')} text. Save it as CSV UTF-8, or name its encoding, as in "
            f"{option('encoding', 'cp1252')}."
        ) from None
    except LookupError:
        raise DataError(f"{encoding} is not a text encoding. Use one such as cp1252 or utf-16.") from None
    return pl.concat(blocks, how="diagonal"), widths, separator


def _fit(sample: list[str], separator: str) -> int:
    """How many rows this separator cuts into the same number of fields, two or more."""
    try:
        widths = Counter(len(row) for row in csv.reader(sample, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return 0
    return max((count for width, count in widths.items() if width > 1), default=0)


def _blocks(file: Path, text: TextIO, separator: str) -> Iterator[tuple[Rows, pl.Series]]:
    """Some rows at a time, and how many fields each has.

    While no quotation marks hold a separator or a line end, a row is a line, which polars cuts up far faster.
    """
    field, above = f'("[^"{separator}]*"|[^"{separator}]*)', 0
    while lines := text.readlines(_BLOCK):
        rows = pl.Series(lines)
        if rows.str.contains('"', literal=True).any():
            if not rows.str.contains(rf"^{field}([{separator}]{field})*[\r\n]*$").all():
                break
            rows = rows.str.replace_all('"', "", literal=True)
        above += len(lines)
        yield rows, rows.str.count_matches(separator, literal=True) + 1
    # Strictly, since a quote that is never closed would swallow the rows below it.
    reader = csv.reader(chain(lines, text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        while batch := list(islice(reader, _BATCH)):
            yield batch, pl.Series(list(map(len, batch)), dtype=pl.UInt32)
    except csv.Error as error:
        raise DataError(
            f"{file}, line {above + reader.line_num}: {error}. Look there or above for a quotation mark that is not "
            "closed, or that is followed by more text."
        ) from None


def _columns(rows: Rows, separator: str, width: int) -> pl.DataFrame:
    """Null where a row is short."""
    if isinstance(rows, pl.Series):
        return rows.str.split_exact(separator, width - 1).struct.unnest()
    columns = zip_longest([None], *rows)
    return pl.DataFrame([pl.Series(f"field_{at}", cells[1:], pl.String) for at, cells in enumerate(columns)])
