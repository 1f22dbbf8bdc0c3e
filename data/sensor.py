"""`data=sensor`: time-stamped readings, one row each, cut into windows."""

from pathlib import Path

import polars as pl

from .places import Paths, Word, entries
from .records import Dataset, Records
from .table import Unlabelled, gather, records_of, spec_of
from .tables.encoding import identifiers, labels_of
from .tables.grid import SUFFIXES, DateOrder, Decimal, Dialect
from .tables.layout import read_table
from .tables.schema import read_schema
from .tables.windows import Windows, timing, window_width
from .tables.words import fold


def sensor(
    *,
    path: Paths | None = None,
    schema: str | None = None,
    test: Paths | None = None,
    val: Paths | None = None,
    pool: bool = False,
    local_ids: bool = False,
    unlabelled: Unlabelled = "refuse",
    encoding: str = Dialect.encoding,
    sheet: Word | None = None,
    decimal: Decimal | None = None,
    dates: DateOrder | None = None,
) -> Dataset:
    """As `table`, but a record is a window, and without a patient column a file is one patient, known by its name.

    Files that are each one patient make sites only if they are in folders; otherwise they are one pool.
    """
    found = entries(path, SUFFIXES)
    agreed, dialect = read_schema(schema), Dialect(encoding, sheet, decimal, dates)
    time, _ = timing(agreed)

    def read(file: Path, by_site: bool) -> dict[str, Records]:
        site = agreed.site if by_site else None
        cells = read_table(file, agreed, agreed.needed(agreed.label, time, agreed.patient, site), dialect)
        windows = Windows.cut(cells, agreed, agreed.patient, site)
        labels, known = windows.labels(*labels_of(cells, agreed, skip=unlabelled == "skip"))
        patients, sites = (
            identifiers(cells, agreed, name)[windows.firsts] if name else None for name in (agreed.patient, site)
        )
        if patients is None:
            patients = pl.repeat(fold(file.stem), len(labels), eager=True)
        return records_of(windows.inputs(), labels, known, patients, sites)

    spec = spec_of(agreed, "sensor", window_width(agreed), "patient" if agreed.patient else "recording")
    pool = pool or not (agreed.patient or agreed.site or any(place.is_dir() for place in found))
    dataset = gather(spec, read, found, agreed.site is not None, pool, val, test)
    return dataset if local_ids else dataset.apart()
